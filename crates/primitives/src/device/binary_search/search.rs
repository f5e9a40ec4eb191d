//! The kernel that looks the needles up.

use super::Answer;
use super::tree::{Shape, TreeSpec, has_only_top, level_start};
use crate::block::{Layout, Runs};
use crate::comparison::{Relation, relates};
use crate::device::tiling::{Key, Output, items_from};
use crate::fused::{Reader, Recipe, Writer, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, Slot, block_index};
use warpsmith_runtime::launch::Specialization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    /// Of the haystack, the needles and the output.
    pub recipes: [Recipe; 3],
    pub answer: Answer,
    pub order: Relation,
    pub threads: u32,
    pub needles_per_thread: u32,
    pub shape: Shape,
}

impl Spec {
    pub fn of_tree(self) -> TreeSpec {
        let Self { recipes: [haystack, ..], order, threads, shape, .. } = self;
        TreeSpec { haystack, order, threads, shape }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    /// With a tree, there are only as many blocks as fill the device evenly.
    fn needs_idle_device(&self) -> bool {
        self.shape.levels != 0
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
pub(super) fn search_needles(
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

    let bisects = has_only_top(haystack, len, comptime!(spec.of_tree()));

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
        if bisects {
            bisect(haystack, &mut places, &sought, len, shape.levels, spec);
        } else {
            // An unaligned node would take a load for each of its items.
            let bisected = comptime!(u32::from(!shape.is_aligned));
            #[unroll]
            for step in 0..comptime!(shape.levels - bisected) {
                let level = comptime!(shape.levels - 1 - step);
                #[unroll]
                for own in 0..each {
                    places[own] = descend(
                        haystack,
                        tree,
                        places[own],
                        sought[own],
                        len,
                        capacity,
                        level,
                        spec,
                    );
                }
            }
            bisect(haystack, &mut places, &sought, len, bisected, spec);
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

/// From the samples that each needle passes in `level`, to the items.
#[cube]
fn bisect(
    haystack: &Reader<Key>,
    places: &mut Array<usize>,
    sought: &Array<Key>,
    len: usize,
    #[comptime] level: u32,
    #[comptime] spec: Spec,
) {
    let bits = comptime!(spec.shape.shift(level));
    for step in 0..bits {
        let shift = bits - 1 - step;
        #[unroll]
        for own in 0..comptime!(spec.needles_per_thread as usize) {
            let probe = ((2 * places[own] + 1) << shift) - 1;
            let item = haystack.get(usize::min(probe, len - 1));
            places[own] =
                2 * places[own] + ((probe < len) & is_passed(item, sought[own], spec)) as usize;
        }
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
