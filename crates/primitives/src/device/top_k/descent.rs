//! Top-k by one block for each row or segment, which goes down the pyramid of [`super::summaries`].
//!
//! The `k` best keys lie in the `k` groups whose best keys are best. So the block chooses among the
//! entries of a level that fits in shared memory, then among the children of those, and so on down to
//! the keys. Entries stay in order and the earlier of equal ones win, so that holds for ties too.
//!
//! A segment's first and last group may reach beyond it. They count as the best there can be, and two
//! more are chosen for their sake. No distribution of the keys changes how many are read.

use super::Job;
use super::field::{Field, entries_of};
use super::listing::{count_listed, listed_segment};
use super::results::{Grouping, Rows, Span};
use super::summaries::{self, LEAST_GROUP, level_start};
use crate::block::BINS;
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, Ordering};
use crate::device::tiling;
use crate::fused::shapes;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::any::Any;
use warpsmith_runtime::kernel::wait_for_previous_kernel;
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, RawBuffer, Result};

const MOST_CANDIDATES: usize = 1 << 14;
const SEGMENT_CANDIDATES: usize = 1 << 11;
/// Rows up to so long get no pyramid: if there are many, and if there are too few to fill the device.
const SHORT_ROWS: [usize; 2] = [1 << 10, 1 << 13];
/// Up to so many results, and no more than it has threads, a block sorts them itself.
pub(super) const MOST_SORTED: u32 = 256;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The most candidates on any level.
    capacity: usize,
    pub group_bits: u32,
    levels: u32,
}

impl Shape {
    /// `None` if the keys are too wide, or the children of `k` groups too many.
    pub fn of(job: &Job) -> Option<Self> {
        Self::with_groups_from(LEAST_GROUP, 0, job)
    }

    /// For segments that there are mostly none of, so that the launches for the levels are all that they cost.
    pub fn of_listed(job: &Job) -> Option<Self> {
        Self::with_groups_from(4 * LEAST_GROUP, 0, job)
    }

    /// For a block that needs so many bytes of shared memory for other work.
    pub fn beside(bytes: usize, job: &Job) -> Option<Self> {
        Self::with_groups_from(LEAST_GROUP, bytes, job)
    }

    /// The bytes of its pyramid.
    pub fn scratch_bytes(self, job: &Job) -> usize {
        level_start(job.keys.len(), self.group_bits, self.levels + 1) * job.format.key_size()
    }

    pub fn spec(self, job: &Job, threads: u32) -> Spec {
        Spec {
            grouping: Grouping::of(job),
            threads,
            capacity: self.capacity as u32,
            has_pyramid: self.levels != 0,
            is_listed: false,
            are_few: job.rows > 1 && are_few(job),
            sorts: job.is_sorted && job.k <= MOST_SORTED.min(threads) as usize,
        }
    }

    fn with_groups_from(least_group: usize, taken_bytes: usize, job: &Job) -> Option<Self> {
        let device = job.device.capabilities();
        let candidate_bytes = job.format.limb_bits() as usize / 8 + 2 + 16 / LEAST_GROUP;
        let fitting = device.max_shared_bytes.checked_sub(4096 + taken_bytes)? / candidate_bytes;
        let most = MOST_CANDIDATES.min(1 << fitting.checked_ilog2()?);
        let rounded = |len: usize| len.next_power_of_two().max(BINS as usize);
        let chosen = job.k + 2;
        let short = SHORT_ROWS[usize::from(are_few(job))].max(2 * LEAST_GROUP * chosen);
        let mean = job.mean_len();
        if job.format.is_wide() || most < BINS as usize {
            return None;
        }
        if job.longest <= short.min(most) {
            return Some(Self { capacity: rounded(job.longest), group_bits: 0, levels: 0 });
        }
        let greatest = summaries::greatest_group(job).min(most / chosen);
        if greatest < LEAST_GROUP {
            return None;
        }
        // With one level, this makes its entries as many as the children of the chosen.
        let balanced = (2 * mean / chosen).isqrt();
        // Segments need levels for the longest that there could be, and each level is a launch.
        let least = if job.segments.is_some() { SEGMENT_CANDIDATES / chosen } else { 0 };
        let group_bits = balanced.max(least).max(least_group).min(greatest).ilog2();
        let children = chosen << group_bits;
        let top = ((mean >> group_bits) + 2).min(2 * children);
        let capacity = rounded(children.max(top)).min(most);
        let entries = |level: u32| (job.longest >> (level * group_bits)) + 2;
        let levels = (1..).find(|&level| entries(level) <= capacity)?;
        Some(Self { capacity, group_bits, levels })
    }
}

pub(super) fn are_few(job: &Job) -> bool {
    job.rows <= job.device.capabilities().multiprocessors as usize
}

pub(super) fn launch(job: &Job, shape: Shape) -> Result {
    launch_on(job, shape, None)
}

/// For the segments in a [list](super::listing).
pub(super) fn launch_listed(job: &Job, shape: Shape, list: &RawBuffer) -> Result {
    launch_on(job, shape, Some(list))
}

fn launch_on(job: &Job, shape: Shape, list: Option<&RawBuffer>) -> Result {
    let Shape { capacity, group_bits, levels } = shape;
    let (device, capabilities) = (job.device, job.device.capabilities());
    let (_scratch, [pyramid]) = device.scratch([shape.scratch_bytes(job)])?;
    let pyramid = pyramid.reinterpret(job.keys.element())?;
    summaries::build(job, &pyramid, group_bits, levels)?;

    let config: DescentConfig = device.config(job.problem)?;
    let items = config.items_per_thread / if are_few(job) { 2 } else { 1 };
    let warps = (capacity as u32 / items / capabilities.lanes).clamp(1, 32);
    let threads = tiling::threads_of(warps, capabilities);
    let spec = Spec { is_listed: list.is_some(), ..shape.spec(job, threads) };
    // A list is usually short or empty.
    let waves = if spec.is_listed { (128 / warps as usize).min(16) } else { 128 };
    let blocks = job.rows.min(waves * capabilities.multiprocessors as usize);
    let arguments =
        (job.keys, &pyramid, list.unwrap_or(&pyramid), job.target, job, job.mask(), group_bits);
    // SAFETY: offsets are clamped to the keys; the pyramid has a level at which any segment fits the
    // capacity, as do the children of the chosen; and the outputs have `k` places for each.
    unsafe { device.launch(descend::expand, blocks, arguments, spec) }?;
    if spec.sorts { Ok(()) } else { job.sort_results() }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct DescentConfig {
    /// Candidates for each thread, which gives the block's size. Few rows get twice the threads.
    items_per_thread: u32,
}

impl Config for DescentConfig {
    const KERNEL: &str = "top_k";

    fn generic(_: &Capabilities, _: &Problem) -> Self {
        Self { items_per_thread: 8 }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        [4, 8, 16, 32].map(|items_per_thread| Self { items_per_thread }).into()
    }

    fn check(&self, _: &Capabilities, _: &Problem) -> Result<(), String> {
        let is_legal = self.items_per_thread >= 2 && self.items_per_thread.is_power_of_two();
        is_legal.then_some(()).ok_or("items_per_thread is a power of two from 2 up".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub grouping: Grouping,
    pub threads: u32,
    pub capacity: u32,
    pub has_pyramid: bool,
    is_listed: bool,
    /// Whether there are several rows, and a multiprocessor for each.
    are_few: bool,
    pub sorts: bool,
}

impl Spec {
    pub fn most_parents(self) -> usize {
        if self.has_pyramid { self.capacity as usize / LEAST_GROUP } else { 1 }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    /// Blocks that start beside the pyramid's would crowd together if they took fewer registers.
    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        self.are_few.then_some(1)
    }

    /// A short segment need not wait for the pyramid.
    fn ignores_previous_kernel(&self) -> bool {
        self.has_pyramid
    }

    fn bind_types(&self, scope: &Scope) {
        self.grouping.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.grouping.offsets)
    }
}

#[cube]
fn descend(
    keys: &[Key],
    pyramid: &[Key],
    list: &[u64],
    target: &mut Pairs,
    rows: &mut Rows,
    ordering: &Ordering,
    group_bits: u32,
    #[comptime] spec: Spec,
) {
    let count = if spec.is_listed { count_listed(list) } else { rows.count };
    for turn in range_stepped(CUBE_POS_X as usize, count, CUBE_COUNT_X as usize) {
        let row = if spec.is_listed {
            usize::min(listed_segment(list, turn), rows.count - 1)
        } else {
            turn
        };
        let span = rows.span(row, spec.grouping);
        if span.start < span.end {
            let level = top_level(&span, group_bits, spec);
            if (level != 0) & spec.has_pyramid {
                wait_for_previous_kernel();
            }
            let results = Span { start: row * rows.k, end: (row + 1) * rows.k };
            go_down(keys, pyramid, target, &span, &results, ordering, (level, group_bits), spec);
        }
        rows.pad_from(target, row, span.end - span.start, spec.grouping.format, spec.threads);
        sync_cube();
    }
}

/// The lowest level at which a block can hold the entries of a span that has keys.
#[cube]
pub(super) fn top_level(span: &Span, group_bits: u32, #[comptime] spec: Spec) -> u32 {
    let mut level = 0u32;
    if spec.has_pyramid {
        while entries_of(span, level * group_bits) > comptime!(spec.capacity as usize) {
            level += 1;
        }
    }
    level
}

/// Writes the best keys of `span` to the places of the `results`, from its top level. For a whole block.
#[cube]
pub(super) fn go_down(
    keys: &[Key],
    pyramid: &[Key],
    target: &mut Pairs,
    span: &Span,
    results: &Span,
    ordering: &Ordering,
    level_and_group_bits: (u32, u32),
    #[comptime] spec: Spec,
) {
    let (top, group_bits) = level_and_group_bits;
    let k = usize::min(results.end - results.start, comptime!(spec.capacity as usize)) as u32;
    let (mut level, mut field) = (top, Field::new(span, top * group_bits, group_bits, spec));
    loop {
        if level == 0 {
            field.load(keys, 0usize, span, ordering);
        } else if spec.has_pyramid {
            field.load(pyramid, level_start(keys.len(), group_bits, level), span, ordering);
        }
        let chosen = u32::min(field.len, select(level == 0, k, k + 2));
        field.choose(chosen);
        if (level == 0) | comptime!(!spec.has_pyramid) {
            break;
        }
        field.go_down(chosen, span);
        level -= 1;
    }
    field.deliver(keys, target, results.start, u32::min(field.len, k), span);
}
