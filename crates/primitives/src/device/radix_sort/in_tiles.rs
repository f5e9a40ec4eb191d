//! Sorting stretches that fit in shared memory: whole rows, or what the passes leave to do.
//!
//! A tile's keys are dealt into about as many bins as there are keys, by where they lie between the
//! least and the greatest. If that spreads them well, each then finds its place among the few of
//! its bin, whatever the width of the keys. If not, the tile is sorted digit by digit.

use super::Job;
use super::keys::{Columns, Key, KeyFormat, Limb, Ordering, Pairs, Payload, Value};
use super::plan::{FINISH_TILES, finishes_in_tiles};
use crate::block::{self, BINS, Digits, RadixRank};
use crate::device::tiling;
use crate::fold::Fold;
use crate::operator::Operator;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::{Length, LengthOf, block_index, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, RawBuffer, Result};

/// Digits are cheaper once a key shares its bin with more keys than this on average.
const MOST_BIN_MATES: u32 = 16;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TileConfig {
    threads_per_block: u32,
    items_per_thread: u32,
    blocks_per_multiprocessor: u32,
}

impl Config for TileConfig {
    const KERNEL: &str = "radix_sort_tile";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let threads_per_block = tiling::threads_of(16, device);
        let sized = |(items_per_thread, blocks_per_multiprocessor)| Self {
            threads_per_block,
            items_per_thread,
            blocks_per_multiprocessor,
        };
        let preferred = [(16, 2), (16, 1), (8, 1), (4, 1)]
            .map(sized)
            .into_iter()
            .find(|config| config.check(device, problem).is_ok());
        preferred.unwrap_or(sized((2, 1)))
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let shapes = [
            (16, 16, 2),
            (16, 16, 3),
            (16, 20, 2),
            (16, 24, 2),
            (24, 12, 2),
            (32, 8, 1),
            (32, 8, 2),
            (32, 12, 1),
            (32, 16, 1),
            (8, 32, 3),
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
        if !self.items_per_thread.is_multiple_of(2) {
            return Err("items_per_thread is even, as bins come two to a word".into());
        }
        let tile = (self.threads_per_block * self.items_per_thread) as usize;
        let counters = (2 * tile).max((self.threads_per_block / device.lanes * BINS * 4) as usize);
        let pair = problem.element.size() + problem.second.map_or(0, |value| value.size());
        tiling::check_shared(
            (tile * (pair + 2) + counters + 2048) * self.blocks_per_multiprocessor as usize,
            device,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    format: KeyFormat,
    threads: u32,
    items: u32,
    blocks_per_multiprocessor: u32,
}

impl Spec {
    pub fn new(job: &Job, format: KeyFormat) -> Result<Self> {
        let TileConfig {
            threads_per_block: threads,
            items_per_thread: items,
            blocks_per_multiprocessor,
        } = job.device.config(job.problem)?;
        Ok(Self { format, threads, items, blocks_per_multiprocessor })
    }

    pub fn tile_len(&self) -> u32 {
        self.threads * self.items
    }

    /// Whether equal keys must be put in their first order, which takes remembering it.
    fn tracks_origins(&self) -> bool {
        self.format.ties_matter || self.format.merges_floats
    }

    fn shared_len(&self, is_needed: bool) -> usize {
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
    let lanes = job.device.capabilities().lanes;
    while job.row_len <= spec.tile_len() as usize / 2 {
        if spec.items > 8 && spec.items.is_multiple_of(4) {
            spec.items /= 2;
        } else if spec.threads > lanes && spec.threads.is_power_of_two() {
            spec.threads /= 2;
            spec.blocks_per_multiprocessor = (2 * spec.blocks_per_multiprocessor).min(16);
        } else {
            break;
        }
    }
    Ok(Some(spec))
}

pub(super) fn sort_rows(job: &Job, spec: Spec) -> Result {
    let arguments = (job.source, job.target, LengthOf(job.source.keys), job.mask, job.row_len);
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
    if len != 0 {
        Tile::new(spec).sort(source, target, block_index() * row_len, len, ordering);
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
    let mut tile = Tile::new(spec);
    if finishes_in_tiles(plan) {
        let mut index = CUBE_POS_X as usize;
        let count = plan[FINISH_TILES] as usize;
        while index < count {
            let first = bounds[index] as usize;
            let len = (bounds[index + 1] as usize - first) as u32;
            if len > 1 {
                tile.sort(source, target, first, len, ordering);
            }
            index += CUBE_COUNT_X as usize;
        }
    }
}

/// A block's shared memory.
#[derive(CubeType)]
struct Tile {
    keys: Shared<[Key]>,
    values: Shared<[Value]>,
    /// Where in the tile each key was at first.
    origins: Shared<[u16]>,
    /// Its counters double as the bins' 16-bit ones.
    ranker: RadixRank,
    #[cube(comptime)]
    spec: Spec,
}

/// One thread's pairs: item `i` is number `first + i * lanes()` of the tile.
#[derive(CubeType)]
struct Held {
    keys: Array<Key>,
    values: Array<Value>,
    first: u32,
    /// The items that any thread has.
    rounds: u32,
    /// The end of this warp's items.
    end: u32,
}

#[cube]
impl Held {
    fn place(&self, #[comptime] item: u32) -> u32 {
        let lanes = lanes();
        self.first + comptime!(item * lanes)
    }

    fn has(&self, #[comptime] item: u32) -> bool {
        self.place(item) < self.end
    }
}

/// Maps the ordinals between a least and a greatest one onto bins, in order.
#[derive(CubeType)]
struct Spread {
    least: Limb,
    /// Shifts the greatest difference up to the top bit.
    headroom: u32,
    scale: u32,
}

#[cube]
impl Spread {
    fn new(
        least: Limb,
        range: Limb,
        #[comptime] bins: u32,
        #[comptime] format: KeyFormat,
    ) -> Spread {
        let headroom = Limb::leading_zeros(range | Limb::from_int(1));
        let top = top_word(range << Limb::cast_from(headroom), format) | 0x8000_0000u32;
        // Two less than the quotient, which makes up for any rounding.
        let scale = (comptime!(bins as f32 * 4_294_967_296.0) / top as f32) as u32 - 2;
        Spread { least, headroom, scale }
    }

    fn bin(&self, ordinal: Limb, #[comptime] format: KeyFormat) -> u32 {
        let top = top_word((ordinal - self.least) << Limb::cast_from(self.headroom), format);
        ((top as u64 * self.scale as u64) >> 32) as u32
    }
}

#[cube]
fn top_word(limb: Limb, #[comptime] format: KeyFormat) -> u32 {
    u32::cast_from(limb >> Limb::cast_from(comptime!(format.limb_bits() - 32)))
}

#[cube]
impl Tile {
    fn new(#[comptime] spec: Spec) -> Tile {
        Tile {
            keys: Shared::<[Key]>::new_slice(comptime!(spec.shared_len(true))),
            values: Shared::<[Value]>::new_slice(comptime!(
                spec.shared_len(spec.format.has_values())
            )),
            origins: Shared::<[u16]>::new_slice(comptime!(spec.shared_len(spec.tracks_origins()))),
            ranker: RadixRank::new(spec.threads, comptime!(spec.tile_len() / 2)),
            spec,
        }
    }

    /// Sorts the `len` pairs from `first` on, at least one. It may be called again at once.
    fn sort(
        &mut self,
        source: &Pairs,
        target: &mut Pairs,
        first: usize,
        len: u32,
        ordering: &Ordering,
    ) {
        let spec = self.spec;
        let format = spec.format;
        let mut held = load(source, first, len, spec);
        // The last call may still be reading.
        sync_cube();
        if comptime!(format.is_wide()) {
            self.sort_by_digits(&mut held, ordering, 0u32, 128u32);
            self.deliver_as_is(target, first, len);
        } else {
            #[unroll]
            for word in 0..comptime!(spec.items / 2) {
                self.ranker.counters
                    [UNIT_POS_X as usize + comptime!((word * spec.threads) as usize)] = 0;
            }
            let (least, greatest) = extremes(&held, ordering, spec);
            let spread = Spread::new(least, greatest - least, comptime!(spec.tile_len()), format);
            if self.deal_into_bins(&held, len, ordering, &spread) {
                self.deliver_from_bins(target, first, len, ordering, &spread);
            } else {
                let end = comptime!(format.limb_bits())
                    - Limb::leading_zeros((least ^ greatest) | Limb::from_int(1));
                self.sort_by_digits(&mut held, ordering, u32::min(ordering.begin, end - 1), end);
                self.deliver_as_is(target, first, len);
            }
        }
    }

    /// Puts the pairs into shared memory by bin, in any order within a bin, unless bins are crowded.
    fn deal_into_bins(
        &mut self,
        held: &Held,
        len: u32,
        ordering: &Ordering,
        spread: &Spread,
    ) -> bool {
        let spec = self.spec;
        // Each item's bin, above its number within the bin.
        let mut tickets = Array::<u32>::new(comptime!(spec.items as usize));
        let mut mates = 0u32;
        #[unroll]
        for item in 0..spec.items {
            if held.has(item) {
                let bin = spread
                    .bin(ordering.ordinal(held.keys[item as usize], spec.format), spec.format);
                let half = bin % 2 * 16;
                let number =
                    (fetch_add::<u32>(&mut self.ranker.counters, bin as usize / 2, 1u32 << half)
                        >> half)
                        & 0xffff;
                tickets[item as usize] = (bin << 16) | number;
                mates += number;
            }
        }
        // Each pair of mates was counted once.
        let pairs = block::reduce::<u32>(mates, spec.threads, spec.threads, Operator::SUM).value;
        let is_spread = pairs <= len * comptime!(MOST_BIN_MATES / 2);
        if is_spread {
            self.counts_to_starts();
            #[unroll]
            for item in 0..spec.items {
                if held.has(item) {
                    let ticket = tickets[item as usize];
                    let place = self.bin_start(ticket >> 16) + (ticket & 0xffff);
                    self.put(place, held, item);
                    if comptime!(spec.tracks_origins()) {
                        self.origins[place as usize] = held.place(item) as u16;
                    }
                }
            }
            sync_cube();
        }
        is_spread
    }

    fn counts_to_starts(&mut self) {
        let spec = self.spec;
        let words = comptime!(spec.items as usize / 2);
        let first = UNIT_POS_X as usize * words;
        let mut counts = Sequence::<u32>::new();
        let mut sums = 0u32;
        #[unroll]
        for word in 0..words {
            counts.push(self.ranker.counters[first + word]);
            sums += counts[word];
        }
        let own = Fold::<u32>::of((sums & 0xffff) + (sums >> 16));
        let before =
            block::scan::<u32>(own, spec.threads, spec.threads, false, Operator::SUM).before;
        let mut next = select(before.exists, before.value, 0u32);
        #[unroll]
        for word in 0..words {
            let second = next + (counts[word] & 0xffff);
            self.ranker.counters[first + word] = next | (second << 16);
            next = second + (counts[word] >> 16);
        }
        sync_cube();
    }

    fn bin_start(&self, bin: u32) -> u32 {
        (self.ranker.counters[bin as usize / 2] >> (bin % 2 * 16)) & 0xffff
    }

    fn put(&mut self, place: u32, held: &Held, #[comptime] item: u32) {
        self.keys[place as usize] = held.keys[item as usize];
        if comptime!(self.spec.format.has_values()) {
            self.values[place as usize] = held.values[item as usize];
        }
    }

    fn value(&self, place: u32) -> Value {
        if comptime!(self.spec.format.has_values()) {
            self.values[place as usize]
        } else {
            Value::cast_from(0u32)
        }
    }

    fn origin(&self, place: u32) -> u32 {
        if comptime!(self.spec.tracks_origins()) {
            self.origins[place as usize] as u32
        } else {
            place
        }
    }

    /// Neighbouring lanes have neighbouring keys, so reads hardly conflict and writes coalesce.
    fn deliver_from_bins(
        &self,
        target: &mut Pairs,
        first: usize,
        len: u32,
        ordering: &Ordering,
        spread: &Spread,
    ) {
        let format = self.spec.format;
        let mut place = UNIT_POS_X;
        while place < len {
            let key = self.keys[place as usize];
            let ordinal = ordering.ordinal(key, format);
            let origin = self.origin(place);
            let bin = spread.bin(ordinal, format);
            // The last bin is always empty, so it marks the end of the one before.
            let end = self.bin_start(bin + 1);
            let mut mate = self.bin_start(bin);
            let mut rank = mate;
            while mate < end {
                let other = ordering.ordinal(self.keys[mate as usize], format);
                rank += ((other < ordinal) | ((other == ordinal) & (self.origin(mate) < origin)))
                    as u32;
                mate += 1;
            }
            target.deliver(first + rank as usize, key, self.value(place), format);
            place += self.spec.threads;
        }
    }

    /// Leaves the pairs in shared memory, sorted by the bits `begin..end` and maybe a few above.
    fn sort_by_digits(&mut self, held: &mut Held, ordering: &Ordering, begin: u32, end: u32) {
        let spec = self.spec;
        let mut shift = begin;
        loop {
            // Places past the end get the last digit, and so stay at the end.
            let mut digits = Digits::zeroed(spec.items);
            let window = ordering.digit(shift, spec.format);
            self.ranker.clear();
            #[unroll]
            for item in 0..spec.items {
                if held.rounds > item {
                    digits.insert(
                        item,
                        select(
                            held.has(item),
                            window.read_digit(held.keys[item as usize], spec.format),
                            255u32,
                        ),
                    );
                    self.ranker.count(&digits, item);
                }
            }
            self.ranker.offsets();
            digits.repack();
            #[unroll]
            for item in 0..spec.items {
                if held.rounds > item {
                    let rank = self.ranker.rank(&digits, item);
                    self.put(rank, &*held, item);
                }
            }
            sync_cube();
            shift += 8;
            if shift >= end {
                break;
            }
            #[unroll]
            for item in 0..spec.items {
                if held.rounds > item {
                    held.keys[item as usize] = self.keys[held.place(item) as usize];
                    held.values[item as usize] = self.value(held.place(item));
                }
            }
        }
    }

    fn deliver_as_is(&self, target: &mut Pairs, first: usize, len: u32) {
        let mut place = UNIT_POS_X;
        while place < len {
            target.deliver(
                first + place as usize,
                self.keys[place as usize],
                self.value(place),
                self.spec.format,
            );
            place += self.spec.threads;
        }
    }
}

/// Warps share the items evenly, however few they are.
#[cube]
fn load(source: &Pairs, first: usize, len: u32, #[comptime] spec: Spec) -> Held {
    let lanes = lanes();
    let rounds = (len + spec.threads - 1) / spec.threads;
    let warp_first = warp_index() * rounds * lanes;
    let mut held = Held {
        keys: Array::<Key>::new(comptime!(spec.items as usize)),
        values: Array::<Value>::new(comptime!(spec.items as usize)),
        first: warp_first + lane(),
        rounds,
        end: u32::min(warp_first + rounds * lanes, len),
    };
    #[unroll]
    for item in 0..spec.items {
        if held.has(item) {
            let place = held.first as usize + comptime!((item * lanes) as usize);
            held.keys[item as usize] = source.keys[first + place];
            if comptime!(spec.format.has_values()) {
                held.values[item as usize] = source.value(first, place, spec.format);
            }
        }
    }
    held
}

/// The least and the greatest ordinal of the tile. Two barriers.
#[cube]
fn extremes(held: &Held, ordering: &Ordering, #[comptime] spec: Spec) -> (Limb, Limb) {
    let mut least = Limb::max_value();
    let mut greatest = Limb::from_int(0);
    #[unroll]
    for item in 0..spec.items {
        if held.has(item) {
            let ordinal = ordering.ordinal(held.keys[item as usize], spec.format);
            least = min(least, ordinal);
            greatest = max(greatest, ordinal);
        }
    }
    let least = !block::reduce::<Limb>(!least, spec.threads, spec.threads, Operator::MAX).value;
    (least, block::reduce::<Limb>(greatest, spec.threads, spec.threads, Operator::MAX).value)
}
