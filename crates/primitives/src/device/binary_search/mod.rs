//! Many searches in one sorted array.
//!
//! A plain search reads a cache line for nearly every step. With many needles it pays to first build
//! a tree of samples, each level holding the last of every 64 bytes of the one below. The top level
//! is searched in shared memory, and each further level takes one read.

mod search;
mod tree;

use super::arguments::{check_as_long, check_index_type};
use super::tiling;
use crate::comparison::{Comparison, Relation};
use crate::fused::{Expression, InPlace, Sink, Source, check_apart};
use search::{Spec, search_needles};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use tree::{Shape, TreeSpec, sample_haystack};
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
        shape: Shape {
            fanout: fanout as u32,
            levels,
            top_capacity: top_capacity as u32,
            is_aligned: levels == 0 || haystack.is_aligned_to(16),
        },
    };
    if levels > 0 {
        let spec = TreeSpec { threads: tiling::threads_of(8, capabilities), ..spec.of_tree() };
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
        tiling::check_shared(self.top_kib as usize * (1024 + 40) + 256, device)
    }
}
