//! Sorting stretches that fit in shared memory: whole rows, or what the passes leave to do.

use super::Job;
use super::keys::{Columns, Key, KeyFormat, Limb, Ordering, Pairs, Payload, Value};
use super::plan::{BUCKET_SHIFT, FINISH_TILES, finishes_in_tiles};
use super::tile_sort::{Held, Range, TileSort};
use crate::block::BINS;
use crate::device::tiling;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::memory::prefetch_range;
use warpsmith_runtime::kernel::{Length, block_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType, RawBuffer, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TileConfig {
    threads_per_block: u32,
    items_per_thread: u32,
    blocks_per_multiprocessor: u32,
}

impl Config for TileConfig {
    const KERNEL: &str = "radix_sort_tile";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let sized =
            |&(warps, items_per_thread, blocks_per_multiprocessor): &(u32, u32, u32)| Self {
                threads_per_block: tiling::threads_of(warps, device),
                items_per_thread,
                blocks_per_multiprocessor,
            };
        // An odd number of quads keeps the scan of the counters free of bank conflicts.
        let shapes = [(16, 28, 2), (16, 16, 2), (32, 12, 1), (16, 12, 1), (16, 4, 1), (8, 4, 1)];
        let skipped = if problem.second.is_some() { 2 } else { 0 };
        let mut preferred = shapes[skipped..].iter().map(sized);
        preferred.find(|config| config.check(device, problem).is_ok()).unwrap_or(sized(&(4, 4, 1)))
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let shapes = [
            (12, 20, 3),
            (12, 28, 2),
            (16, 12, 2),
            (16, 16, 2),
            (16, 20, 2),
            (16, 28, 2),
            (32, 8, 1),
            (32, 12, 1),
            (32, 16, 1),
            (32, 20, 1),
            (32, 28, 1),
        ];
        let sized = |(warps, items_per_thread, blocks_per_multiprocessor): (u32, _, _)| Self {
            threads_per_block: warps * device.lanes,
            items_per_thread,
            blocks_per_multiprocessor,
        };
        shapes.map(sized).into()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        super::pass_config::check_ranking_block(
            self.threads_per_block,
            self.blocks_per_multiprocessor,
            device,
        )?;
        tiling::check_range("items_per_thread", self.items_per_thread, 32)?;
        if !self.items_per_thread.is_multiple_of(4) {
            return Err("items_per_thread is a multiple of 4".into());
        }
        let tile = (self.threads_per_block * self.items_per_thread) as usize;
        let counters = (4 * tile).max((self.threads_per_block / device.lanes * BINS * 4) as usize);
        let pair = problem.element.size() + problem.second.map_or(0, |value| value.size());
        let origin = if problem.second.is_some() || problem.element.is_float() { 2 } else { 0 };
        tiling::check_shared(
            (tile * (pair + origin) + counters + 1536) * self.blocks_per_multiprocessor as usize,
            device,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub format: KeyFormat,
    pub threads: u32,
    pub items: u32,
    blocks_per_multiprocessor: u32,
}

impl Spec {
    pub fn new(job: &Job, format: KeyFormat) -> Result<Self> {
        // A bit range makes ties matter, which takes room; the smallest value stands in for that.
        let stand_in = format.ties_matter.then_some(ElementType::U8);
        let problem = Problem { second: job.problem.second.or(stand_in), ..job.problem };
        let TileConfig {
            threads_per_block: threads,
            items_per_thread: items,
            blocks_per_multiprocessor,
        } = job.device.config(problem)?;
        Ok(Self { format, threads, items, blocks_per_multiprocessor })
    }

    pub fn tile_len(&self) -> u32 {
        self.threads * self.items
    }

    /// Whether equal keys must be put in their first order, which takes remembering it.
    pub fn tracks_origins(&self) -> bool {
        self.format.ties_matter || self.format.merges_floats
    }

    pub fn shared_len(&self, is_needed: bool) -> usize {
        if is_needed { self.tile_len() as usize } else { 1 }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(self.blocks_per_multiprocessor)
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
    }
}

/// The smallest block that holds a row, if any does.
pub(super) fn spec_for_rows(job: &Job) -> Result<Option<Spec>> {
    let mut spec = Spec::new(job, job.format)?;
    if job.row_len > spec.tile_len() as usize {
        return Ok(None);
    }
    if job.row_len <= spec.tile_len() as usize / 2 {
        // Few rows want many threads each; many rows want the least work.
        let lanes = job.device.capabilities().lanes as usize;
        let items =
            if job.rows < job.device.capabilities().multiprocessors as usize { 4 } else { 16 };
        let most_threads = 1 << spec.threads.ilog2();
        let threads =
            job.row_len.div_ceil(items).next_power_of_two().clamp(lanes, most_threads) as u32;
        let items = (job.row_len as u32).div_ceil(threads).next_multiple_of(4);
        let blocks_per_multiprocessor =
            (spec.blocks_per_multiprocessor * spec.threads / threads).min(16);
        spec = Spec { threads, items, blocks_per_multiprocessor, ..spec };
    }
    Ok(Some(spec))
}

pub(super) fn sort_rows(job: &Job, spec: Spec) -> Result {
    let arguments = (job.source, job.target, job.source.keys.extent(), job.mask, job.row_len);
    // SAFETY: a row fits the tile, and its one block reads all of it before writing any.
    unsafe { job.device.launch(sort_each_row::expand, job.rows, arguments, spec) }
}

/// Sorts, in place, each stretch between two neighbouring `bounds`, if the plan says so.
pub(super) fn finish(
    job: &Job,
    pairs: Columns,
    plan: &RawBuffer,
    bounds: &RawBuffer,
    spec: Spec,
) -> Result {
    debug_assert!(
        !matches!(spec.format.payload, Payload::Indices(_)),
        "the passes have made the indices"
    );
    let blocks =
        (job.device.capabilities().multiprocessors * spec.blocks_per_multiprocessor) as usize;
    // SAFETY: unless the plan was marked as failed, the bounds are in order and a tile apart at most.
    unsafe {
        job.device.launch(
            finish_tiles::expand,
            blocks.min(bounds.len()),
            (pairs, pairs, plan, bounds, job.mask),
            spec,
        )
    }
}

#[cube]
fn sort_each_row(
    source: &Pairs,
    target: &mut Pairs,
    length: &mut Length,
    ordering: &Ordering,
    row_len: usize,
    #[comptime] spec: Spec,
) {
    let len = usize::min(row_len, length.get()) as u32;
    let first = block_index() * row_len;
    if len != 0 {
        let mut held = Held::load(source, first, len, spec);
        let range = held.range(ordering);
        TileSort::new(spec).sort(&mut held, &range, target, first, ordering);
    }
}

#[cube]
fn finish_tiles(
    source: &Pairs,
    target: &mut Pairs,
    plan: &[u32],
    bounds: &[u64],
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let mut sorter = TileSort::new(spec);
    let count = select(finishes_in_tiles(plan), plan[FINISH_TILES], 0u32);
    let within_bucket =
        (Limb::from_int(1) << Limb::cast_from(plan[BUCKET_SHIFT])) - Limb::from_int(1);
    let mut index = CUBE_POS_X;
    let mut next_first = bound(bounds, index, count);
    let mut next_end = bound(bounds, index + 1, count);
    while index < count {
        let first = next_first;
        let len = (next_end - first) as u32;
        index += CUBE_COUNT_X;
        next_first = bound(bounds, index, count);
        next_end = bound(bounds, index + 1, count);
        if len > 1 {
            let mut held = Held::load(source, first, len, spec);
            // The tile is in order by bucket, so its ends tell its range well enough.
            let range = Range {
                least: ordering.ordinal(source.keys[first], spec.format) & !within_bucket,
                greatest: ordering.ordinal(source.keys[first + len as usize - 1], spec.format)
                    | within_bucket,
            };
            // The last tile may still be being read.
            sync_cube();
            if UNIT_POS_X == 0 {
                prefetch_range::<Key>(&source.keys, next_first, (next_end - next_first) as u32);
                if comptime!(spec.format.has_values()) {
                    prefetch_range::<Value>(
                        &source.values,
                        next_first,
                        (next_end - next_first) as u32,
                    );
                }
            }
            sorter.sort(&mut held, &range, target, first, ordering);
        }
    }
}

#[cube]
fn bound(bounds: &[u64], index: u32, count: u32) -> usize {
    bounds[u32::min(index, count) as usize] as usize
}
