//! The tree of samples: its shape, and the kernel that builds it.

use crate::block;
use crate::comparison::{Relation, relates};
use crate::device::tiling::Key;
use crate::fused::{Reader, Recipe, shapes};
use crate::operator::Operator;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, Slot, block_index};
use warpsmith_runtime::launch::Specialization;

/// The places of the haystack that are looked at for long runs.
const PROBES: u32 = 32;

/// The tree: the haystack is level 0, and the top is level `levels`. No capacity means no tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub fanout: u32,
    pub levels: u32,
    pub top_capacity: u32,
    /// If not, the haystack's nodes are bisected.
    pub is_aligned: bool,
}

impl Shape {
    pub fn shift(self, level: u32) -> usize {
        (level * self.fanout.ilog2()) as usize
    }
}

/// Where a level above the haystack starts, in a tree for `capacity` items.
#[cube]
pub(super) fn level_start(
    capacity: usize,
    #[comptime] level: u32,
    #[comptime] shape: Shape,
) -> usize {
    let fanout = comptime!(shape.fanout as usize);
    let mut start = 0usize;
    #[unroll]
    for below in 1..level {
        start += ((capacity >> comptime!(shape.shift(below))) + fanout - 1) / fanout * fanout;
    }
    start
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TreeSpec {
    pub haystack: Recipe,
    pub order: Relation,
    pub threads: u32,
    pub shape: Shape,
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
pub(super) fn sample_haystack(
    haystack: &Reader<Key>,
    tree: &mut [Key],
    length: &mut Length,
    capacity: usize,
    #[comptime] spec: TreeSpec,
) {
    let shape = spec.shape;
    let sample = block_index() * comptime!(spec.threads as usize) + UNIT_POS_X as usize;
    let end = (sample + 1) << comptime!(shape.shift(1));
    let (len, is_on_top) =
        (length.get(), end & comptime!((1usize << shape.shift(shape.levels)) - 1) == 0);
    if (end <= len) & (is_on_top | !has_only_top(haystack, len, spec)) {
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

/// Whether only the top of the tree is built and used, because half of the haystack is long runs of equal
/// items. Searches then take so few paths that these stay in the caches. For a whole block; one barrier.
#[cube]
pub(super) fn has_only_top(haystack: &Reader<Key>, len: usize, #[comptime] spec: TreeSpec) -> bool {
    let mut in_runs = 0u32;
    if comptime!(spec.shape.levels != 0) {
        // Bisecting also repays itself on more paths where the last level is bisected anyway.
        let run_len = len / comptime!(if spec.shape.is_aligned { 128usize } else { 4096 });
        for probe in range_stepped(UNIT_POS_X, select(run_len == 0, 0u32, PROBES), spec.threads) {
            // Steps of the golden ratio fall in with no period of the runs.
            let share = ((probe + 1) * 40_503) & 0xffff;
            let first = (((len - run_len) as u64 * share as u64) >> 16) as usize;
            let (item, later) = (haystack.get(first), haystack.get(first + run_len));
            let element = comptime!(spec.haystack.element());
            in_runs += !relates::<Key>(item, later, element, spec.order) as u32;
        }
        in_runs = block::reduce::<u32>(in_runs, spec.threads, spec.threads, Operator::SUM).value;
    }
    in_runs >= comptime!(PROBES / 2)
}
