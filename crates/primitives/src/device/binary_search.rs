//! Many searches in one sorted array.
//!
//! A plain search reads a cache line for nearly every step. With many needles it pays to first build
//! a tree of samples, each level holding the last of every 64 bytes of the one below. The top level
//! is searched in shared memory, and each further level takes one read.

use super::arguments::{check_as_long, check_index_type};
use super::tiling::{self, Key, Output, items_from};
use crate::block::{Layout, Runs};
use crate::comparison::{Comparison, Relation, relates};
use crate::fused::{
    Expression, InPlace, Reader, Recipe, Sink, Source, Writer, check_apart, shapes,
};
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Length, Slot, block_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, Element, Result};

/// Looks each of the `needles` up in a sorted `haystack`. The output has an item for each needle, and
/// may be the needles' buffer. Indices are `u32` or `u64`.
///
/// Where there are many needles, it takes scratch memory of about a fifteenth of a haystack of
/// 4-byte items, and a seventh of one of 8-byte items.
///
/// ```
/// use warpsmith_primitives::BinarySearch;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (haystack, needles) = (device.upload(&[1.0f32, 2.0, 2.0, 5.0])?, device.upload(&[2.0f32, 9.0])?);
/// let places = device.alloc::<u32>(2)?;
/// BinarySearch::new().upper_bounds(&device, &haystack, &needles, &places)?;
/// assert_eq!(device.download(&places)?, [3, 4]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct BinarySearch<T> {
    order: Relation,
    needles_are_sorted: bool,
    element: PhantomData<T>,
}

impl<T: Element> Default for BinarySearch<T> {
    fn default() -> Self {
        Self { order: Relation::Less, needles_are_sorted: false, element: PhantomData }
    }
}

impl<T: Element> BinarySearch<T> {
    /// For a haystack in ascending order, as the sorts leave it.
    pub fn new() -> Self {
        Self::default()
    }

    /// For a haystack in that order.
    pub fn order(self, order: Comparison<T::Value>) -> Self {
        Self { order: order.relation, ..self }
    }

    /// A hint that neighbouring needles lie near each other, which makes a plain search the fastest.
    pub fn sorted_needles(self) -> Self {
        Self { needles_are_sorted: true, ..self }
    }

    /// Queues finding, for each needle, the first item that does not go before it.
    pub fn lower_bounds<Index: Element>(
        &self,
        device: &Device,
        haystack: impl Into<Source<T>>,
        needles: impl Into<Source<T>>,
        indices: impl Into<Sink<Index>>,
    ) -> Result {
        self.run(
            device,
            [haystack.into().raw, needles.into().raw, indices.into().raw],
            Answer::Lower,
        )
    }

    /// Queues finding, for each needle, the first item that goes after it.
    pub fn upper_bounds<Index: Element>(
        &self,
        device: &Device,
        haystack: impl Into<Source<T>>,
        needles: impl Into<Source<T>>,
        indices: impl Into<Sink<Index>>,
    ) -> Result {
        self.run(
            device,
            [haystack.into().raw, needles.into().raw, indices.into().raw],
            Answer::Upper,
        )
    }

    /// Queues finding, for each needle, whether the haystack has it.
    pub fn contains(
        &self,
        device: &Device,
        haystack: impl Into<Source<T>>,
        needles: impl Into<Source<T>>,
        found: impl Into<Sink<bool>>,
    ) -> Result {
        self.run(
            device,
            [haystack.into().raw, needles.into().raw, found.into().raw],
            Answer::Contains,
        )
    }

    fn run(&self, device: &Device, arrays: [Expression; 3], answer: Answer) -> Result {
        launch(device, &arrays, answer, self.order, self.needles_are_sorted)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Answer {
    Lower,
    Upper,
    Contains,
}

fn launch(
    device: &Device,
    [haystack, needles, output]: &[Expression; 3],
    answer: Answer,
    order: Relation,
    needles_are_sorted: bool,
) -> Result {
    check_as_long(needles, output, "the output")?;
    check_apart(device, &[needles, output], InPlace::Allowed)?;
    check_apart(device, &[haystack, output], InPlace::Refused)?;
    if answer != Answer::Contains {
        check_index_type(output.element(), haystack.len + 1)?;
    }
    let (capabilities, size) = (device.capabilities(), haystack.element().size());
    let config: SearchConfig = device.config(tiling::problem_of(needles, None))?;
    let fanout = (64 / size).min(32);
    let builds_tree = config.top_kib != 0
        && !needles_are_sorted
        && size <= 16
        && needles.len >= haystack.len * size / 256;
    let top_capacity = if builds_tree { config.top_kib as usize * 1024 / size } else { 0 };
    let level_len = |level: u32| haystack.len / fanout.pow(level);
    let levels = (0..).find(|&level| !builds_tree || level_len(level) <= top_capacity).unwrap_or(0);
    // The kernels do not know these lengths until they have read a count, but where each level starts.
    let tree_len =
        (1..=levels).map(|level| level_len(level).next_multiple_of(fanout)).sum::<usize>();
    let (_scratch, [tree]) = device.scratch([tree_len * size])?;
    let tree = tree.reinterpret(haystack.element())?;

    let spec = Spec {
        recipes: [haystack.recipe, needles.recipe, output.recipe],
        answer,
        order,
        threads: if builds_tree {
            config.threads_per_block
        } else {
            tiling::threads_of(8, capabilities)
        },
        needles_per_thread: config.needles_per_thread,
        shape: Shape { fanout: fanout as u32, levels, top_capacity: top_capacity as u32 },
    };
    if levels > 0 {
        let spec = TreeSpec {
            haystack: haystack.recipe,
            threads: tiling::threads_of(8, capabilities),
            shape: spec.shape,
        };
        let (blocks, arguments) = (
            level_len(1).div_ceil(spec.threads as usize),
            (haystack, &tree, haystack.extent(), haystack.len),
        );
        // SAFETY: each level has room for the samples of a full haystack.
        unsafe { device.launch(sample_haystack::expand, blocks, arguments, spec) }?;
    }
    let tiles = needles.len.div_ceil((spec.threads * spec.needles_per_thread) as usize);
    let resident = (capabilities.multiprocessors * config.blocks_per_multiprocessor) as usize;
    let blocks = if builds_tree { tiles.min(resident) } else { tiles };
    let arguments = (
        haystack,
        needles,
        output,
        &tree,
        haystack.extent(),
        needles.extent(),
        haystack.len,
        blocks,
    );
    // SAFETY: whatever the order of the items, each step stays within its level.
    unsafe { device.launch(search_needles::expand, blocks, arguments, spec) }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SearchConfig {
    threads_per_block: u32,
    needles_per_thread: u32,
    blocks_per_multiprocessor: u32,
    /// The shared memory for the top of the tree; 0 for no tree.
    top_kib: u32,
}

impl Config for SearchConfig {
    const KERNEL: &str = "binary_search";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let most_kib = if device.max_shared_bytes >= 96 << 10 { 64 } else { 16 };
        Self {
            threads_per_block: tiling::threads_of(32, device),
            needles_per_thread: if problem.size_class >= 22 { 2 } else { 1 },
            blocks_per_multiprocessor: 1,
            top_kib: if problem.size_class >= 20 { most_kib } else { 0 },
        }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let shapes = [(8, 1, 0), (16, 1, 64), (32, 1, 64), (32, 2, 64), (32, 1, 16), (32, 2, 16)]
            .into_iter();
        let with_needles = |(warps, blocks_per_multiprocessor, top_kib): (u32, u32, u32)| {
            let threads_per_block = warps * device.lanes;
            [1, 2, 4].map(|needles_per_thread| Self {
                threads_per_block,
                needles_per_thread,
                blocks_per_multiprocessor,
                top_kib,
            })
        };
        shapes.flat_map(with_needles).collect()
    }

    fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        tiling::check_range("needles_per_thread", self.needles_per_thread, 8)?;
        tiling::check_range("blocks_per_multiprocessor", self.blocks_per_multiprocessor, 32)?;
        tiling::check_shared(self.top_kib as usize * (1024 + 40), device)
    }
}

/// The tree: the haystack is level 0, and the top is level `levels`. No capacity means no tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Shape {
    fanout: u32,
    levels: u32,
    top_capacity: u32,
}

impl Shape {
    fn shift(self, level: u32) -> usize {
        (level * self.fanout.ilog2()) as usize
    }
}

/// Where a level above the haystack starts, in a tree for `capacity` items.
#[cube]
fn level_start(capacity: usize, #[comptime] level: u32, #[comptime] shape: Shape) -> usize {
    let fanout = comptime!(shape.fanout as usize);
    let mut start = 0usize;
    #[unroll]
    for below in 1..level {
        start += ((capacity >> comptime!(shape.shift(below))) + fanout - 1) / fanout * fanout;
    }
    start
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct TreeSpec {
    haystack: Recipe,
    threads: u32,
    shape: Shape,
}

impl Specialization for TreeSpec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Key::bind(scope, self.haystack.element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&[self.haystack])
    }
}

#[cube]
fn sample_haystack(
    haystack: &Reader<Key>,
    tree: &mut [Key],
    length: &mut Length,
    capacity: usize,
    #[comptime] spec: TreeSpec,
) {
    let shape = spec.shape;
    let sample = block_index() * comptime!(spec.threads as usize) + UNIT_POS_X as usize;
    let end = (sample + 1) << comptime!(shape.shift(1));
    if end <= length.get() {
        let key = haystack.get(end - 1);
        #[unroll]
        for level in 1..comptime!(shape.levels + 1) {
            let shift = comptime!(shape.shift(level));
            if end & comptime!((1usize << shift) - 1) == 0 {
                tree[level_start(capacity, level, shape) + (end >> shift) - 1] = key;
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    /// Of the haystack, the needles and the output.
    recipes: [Recipe; 3],
    answer: Answer,
    order: Relation,
    threads: u32,
    needles_per_thread: u32,
    shape: Shape,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Key::bind(scope, self.recipes[0].element());
        Output::bind(scope, self.recipes[2].element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

/// Whether the bound lies past `item`.
#[cube]
fn is_passed(item: Key, needle: Key, #[comptime] spec: Spec) -> bool {
    let element = comptime!(spec.recipes[0].element());
    if comptime!(spec.answer == Answer::Upper) {
        !relates::<Key>(needle, item, element, spec.order)
    } else {
        relates::<Key>(item, needle, element, spec.order)
    }
}

/// Spreads the probes of a search, which are powers of two apart, over the banks.
#[cube]
fn slot_of(index: u32) -> usize {
    (index + (index >> 5) + (index >> 10)) as usize
}

#[cube]
fn search_needles(
    haystack: &Reader<Key>,
    needles: &Reader<Key>,
    output: &Writer<Output>,
    tree: &[Key],
    haystack_length: &mut Length,
    needle_length: &mut Length,
    capacity: usize,
    blocks: usize,
    #[comptime] spec: Spec,
) {
    let (shape, each) = comptime!((spec.shape, spec.needles_per_thread as usize));
    let (len, count) = (haystack_length.get(), needle_length.get());
    let has_tree = comptime!(shape.top_capacity != 0);
    let top_len = len >> comptime!(shape.shift(shape.levels));
    let room = comptime!(shape.top_capacity as usize);
    let mut top = Shared::<[Key]>::new_slice(comptime!(room + room / 32 + room / 1024 + 1));
    if has_tree {
        for index in range_stepped(UNIT_POS_X, top_len as u32, spec.threads) {
            top[slot_of(index)] = if comptime!(shape.levels == 0) {
                haystack.get(index as usize)
            } else {
                tree[level_start(capacity, shape.levels, shape) + index as usize]
            };
        }
        sync_cube();
    }

    let threads = comptime!(spec.threads as usize);
    let mut first = block_index() * comptime!(each * threads) + UNIT_POS_X as usize;
    while first < count {
        let mut sought = Array::<Key>::new(each);
        let mut places = Array::<usize>::new(each);
        #[unroll]
        for own in 0..each {
            let index = first + comptime!(own * threads);
            sought[own] = needles.get(select(index < count, index, first));
        }
        // Each step leaves as many items either way, so that all needles take the same number.
        let mut left = top_len;
        while left != 0 {
            let half = (left + 1) / 2;
            #[unroll]
            for own in 0..each {
                let probe = places[own] + half - 1;
                let item = if has_tree { top[slot_of(probe as u32)] } else { haystack.get(probe) };
                places[own] += select(is_passed(item, sought[own], spec), left - left / 2, 0usize);
            }
            left /= 2;
        }
        #[unroll]
        for step in 0..shape.levels {
            let level = comptime!(shape.levels - 1 - step);
            #[unroll]
            for own in 0..each {
                places[own] =
                    descend(haystack, tree, places[own], sought[own], len, capacity, level, spec);
            }
        }
        #[unroll]
        for own in 0..each {
            let index = first + comptime!(own * threads);
            if index < count {
                output.put(index, answer(haystack, places[own], sought[own], len, spec));
            }
        }
        first += blocks * comptime!(each * threads);
    }
}

/// From the samples that are passed in the level above, to those in `level`.
#[cube]
fn descend(
    haystack: &Reader<Key>,
    tree: &[Key],
    passed: usize,
    needle: Key,
    len: usize,
    capacity: usize,
    #[comptime] level: u32,
    #[comptime] spec: Spec,
) -> usize {
    let shape = spec.shape;
    let layout = comptime!(Layout { width: 1, runs: 1, run_len: shape.fanout });
    let first = passed << comptime!(shape.shift(1));
    let count = items_from(len >> comptime!(shape.shift(level)), first, shape.fanout);
    let node = if comptime!(level == 0) {
        haystack.load(first, count, layout)
    } else {
        Runs::<Key>::load(tree, level_start(capacity, level, shape) + first, count, layout)
    };
    let mut within = 0u32;
    if count != 0 {
        // The last item of a whole node is the sample that was not passed, and a part is padded.
        #[unroll]
        for item in 0..comptime!(shape.fanout - 1) {
            within += is_passed(node.get(0u32, item), needle, spec) as u32;
        }
    }
    first + u32::min(within, count) as usize
}

#[cube]
fn answer(
    haystack: &Reader<Key>,
    place: usize,
    needle: Key,
    len: usize,
    #[comptime] spec: Spec,
) -> Output {
    if comptime!(spec.answer == Answer::Contains) {
        let mut is_there = false;
        if place < len {
            let element = comptime!(spec.recipes[0].element());
            is_there = !relates::<Key>(needle, haystack.get(place), element, spec.order);
        }
        Output::cast_from(is_there as u32)
    } else {
        Output::cast_from(place)
    }
}
