//! Sorting stretches that fit in shared memory: whole rows or segments, or what the passes leave to do.

use super::Job;
use super::pieces::{GAP, Lists, Pieces};
use super::plan::{BUCKET_SHIFT, FINISH_TILES, finishes_in_tiles};
use super::tile_sort::{Held, Range, TileSort};
use crate::block::BINS;
use crate::device::columns::{Columns, Pairs};
use crate::device::ordering::{KeyFormat, Limb, Ordering, Payload, Value};
use crate::device::tiling;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::{Length, block_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, ElementType, RawBuffer, Result};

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
        let pair = (problem.element, problem.second);
        let bytes = shared_bytes(self.threads_per_block, self.items_per_thread, pair, device);
        tiling::check_shared(bytes * self.blocks_per_multiprocessor as usize, device)
    }
}

fn shared_bytes(
    threads: u32,
    items: u32,
    (key, value): (ElementType, Option<ElementType>),
    device: &Capabilities,
) -> usize {
    let tile = (threads * items) as usize;
    let counters = (4 * tile).max((threads / device.lanes * BINS * 4) as usize);
    let pair = key.size() + value.map_or(0, |value| value.size());
    let origin = if value.is_some() || key.is_float() { 2 } else { 0 };
    tile * (pair + origin) + counters + 1536
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::device) struct Spec {
    pub format: KeyFormat,
    pub threads: u32,
    pub items: u32,
    blocks_per_multiprocessor: u32,
    /// Whether a tile's keys mostly agree in their leading digits.
    has_narrow_range: bool,
}

impl Spec {
    pub fn new(device: &Device, problem: Problem, format: KeyFormat) -> Result<Self> {
        let problem = Problem { second: second_of(format), ..problem };
        let TileConfig {
            threads_per_block: threads,
            items_per_thread: items,
            blocks_per_multiprocessor,
        } = device.config(problem)?;
        Ok(Self { format, threads, items, blocks_per_multiprocessor, has_narrow_range: false })
    }

    /// A block that has its multiprocessor to itself, with as many threads as `len` items keep busy.
    pub fn holding(
        format: KeyFormat,
        len: usize,
        least_threads: u32,
        device: &Capabilities,
    ) -> Option<Self> {
        let most = (len.div_ceil(4).next_power_of_two() as u32)
            .clamp(least_threads, tiling::threads_of(32, device));
        // Its caller may keep that much beside the tile.
        let mut device = *device;
        device.max_shared_bytes -= 2048;
        let problem = Problem::new(format.element, second_of(format), len);
        [most, most / 2, most / 4].into_iter().filter(|&threads| threads >= least_threads).find_map(
            |threads| {
                let items = (len as u32).div_ceil(threads).next_multiple_of(4);
                let config = TileConfig {
                    threads_per_block: threads,
                    items_per_thread: items,
                    blocks_per_multiprocessor: 1,
                };
                let fits = config.check(&device, &problem).is_ok();
                fits.then_some(Self {
                    format,
                    threads,
                    items,
                    blocks_per_multiprocessor: 1,
                    has_narrow_range: false,
                })
            },
        )
    }

    pub fn shared_bytes(self, device: &Capabilities) -> usize {
        shared_bytes(
            self.threads,
            self.items,
            (self.format.element, second_of(self.format)),
            device,
        )
    }

    /// See [`KeyFormat::stored`].
    pub fn stored(self) -> Self {
        Self { format: self.format.stored(), ..self }
    }

    pub fn spreads_by_value(self) -> bool {
        self.format.element == ElementType::F32 && !self.has_narrow_range
    }

    pub fn tile_len(&self) -> u32 {
        self.threads * self.items
    }

    /// The smallest block, up to this one, for each of so many `rows` of `len` items.
    pub fn fitted(self, len: usize, rows: usize, device: &Device) -> Option<Self> {
        if len > self.tile_len() as usize / 2 {
            return (len <= self.tile_len() as usize).then_some(self);
        }
        // Few rows all run at once, even with only four items for each thread.
        let each = rows.div_ceil(device.capabilities().multiprocessors as usize);
        let are_many =
            each > 1 && each * len > 4 * tiling::threads_of(32, device.capabilities()) as usize;
        Some(self.narrowed(len, are_many, device))
    }

    /// A smaller block for stretches of `len` items. Few want many threads each; many want the least work.
    pub fn narrowed(self, len: usize, are_many: bool, device: &Device) -> Self {
        let (lanes, most_threads) =
            (device.capabilities().lanes as usize, 1 << self.threads.ilog2());
        let threads = len.div_ceil(if are_many { self.items.max(16) as usize } else { 4 });
        let threads = threads.next_power_of_two().clamp(lanes, most_threads) as u32;
        let items = (len as u32).div_ceil(threads).next_multiple_of(4);
        let blocks_per_multiprocessor =
            (self.blocks_per_multiprocessor * self.threads / threads).min(16);
        Self { threads, items, blocks_per_multiprocessor, ..self }
    }

    fn resident(self, device: &Device) -> usize {
        (device.capabilities().multiprocessors * self.blocks_per_multiprocessor) as usize
    }

    pub fn shared_len(&self, is_needed: bool) -> usize {
        if is_needed { self.tile_len() as usize } else { 1 }
    }
}

/// A bit range makes ties matter, which takes room; the smallest value stands in for that.
fn second_of(format: KeyFormat) -> Option<ElementType> {
    format.payload.element().or(format.ties_matter.then_some(ElementType::U8))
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

pub(super) fn sort_rows(job: &Job, spec: Spec) -> Result {
    let arguments = (job.source, job.target, job.source.keys.extent(), job.mask, job.row_len);
    // SAFETY: a row fits the tile, and its one block reads all of it before writing any.
    unsafe { job.device.launch(sort_each_row::expand, job.rows, arguments, spec) }
}

pub(super) fn sort_listed(job: &Job, lists: Lists, list: u32, spec: Spec) -> Result {
    let blocks = lists.sizes[list as usize].capacity.min(spec.resident(job.device));
    let arguments = (job.source, job.target, lists, job.mask, list);
    // SAFETY: the pieces fit the tile and do not overlap, and one block reads all of each before writing any.
    unsafe { job.device.launch(sort_each_piece::expand, blocks, arguments, spec) }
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
    // SAFETY: unless the plan was marked as failed, the bounds are in order and a tile apart at most.
    unsafe {
        job.device.launch(
            finish_tiles::expand,
            spec.resident(job.device).min(bounds.len()),
            (pairs, pairs, plan, bounds, job.mask),
            Spec { has_narrow_range: true, ..spec },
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
fn sort_each_piece(
    source: &Pairs,
    target: &mut Pairs,
    pieces: &mut Pieces,
    ordering: &Ordering,
    list: u32,
    #[comptime] spec: Spec,
) {
    let mut sorter = TileSort::new(spec);
    let count = pieces.count(list);
    for number in range_stepped(CUBE_POS_X, count, CUBE_COUNT_X) {
        let piece = pieces.get(list, number);
        if piece.row == GAP {
            let before = piece.part as usize * comptime!(spec.tile_len() as usize);
            for place in range_stepped(UNIT_POS_X, piece.len, spec.threads) {
                let index = piece.first + place as usize;
                let mut value = Value::cast_from(0u32);
                if comptime!(spec.format.has_values()) {
                    value =
                        source.value(piece.first - before, before + place as usize, spec.format);
                }
                target.deliver(index, source.keys[index], value, spec.format);
            }
        } else {
            let mut held = Held::load(source, piece.first, piece.len, spec);
            // Its barrier also ends the reading of the last tile.
            let range = held.range(ordering);
            let next = pieces.get(list, u32::min(number + CUBE_COUNT_X, count - 1));
            prefetch(source, next.first, next.len, spec.format);
            sorter.sort(&mut held, &range, target, piece.first, ordering);
        }
    }
}

#[cube]
fn prefetch(source: &Pairs, first: usize, len: u32, #[comptime] format: KeyFormat) {
    if UNIT_POS_X == 0 {
        source.prefetch(first, len, format);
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
            prefetch(source, next_first, (next_end - next_first) as u32, spec.format);
            sorter.sort(&mut held, &range, target, first, ordering);
        }
    }
}

#[cube]
fn bound(bounds: &[u64], index: u32, count: u32) -> usize {
    bounds[u32::min(index, count) as usize] as usize
}
