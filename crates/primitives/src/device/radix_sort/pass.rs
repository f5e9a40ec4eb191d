//! One pass: every pair moves to where one digit of its key puts it.
//!
//! Blocks draw tiles in order. A block ranks its tile, sorts it in shared memory so that its writes
//! coalesce, and learns from the earlier tiles how many keys they have in each bin.
//!
//! For that each tile has a word per bin: a count, whether the count includes all earlier tiles of
//! the row, and the parity of the pass. Every pass rewrites every word, so the other parity means
//! "not yet". A tile posts its own counts before it waits for anything, and waits only for tiles
//! that were drawn before it, so the wait ends.

use super::keys::{Key, KeyFormat, Limb, Ordering, Pairs, Payload, Value, is_ambiguous};
use super::plan::{NO_DIGIT, Step, counter_of, step_of};
use crate::block::{self, BINS, Bins, Digits, RadixRank};
use crate::device::tiling::{self, items_from};
use crate::fold::Fold;
use crate::operator::Operator;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::instructions::{
    ballot, load_relaxed, shuffle, shuffle_xor, store_relaxed,
};
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::{Length, block_index, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType, Result};

// A number of keys in a row: u32, or u64 where that would leave no two bits for flags.
define_scalar!(pub(super) Count);

pub(super) fn bind_count(scope: &Scope, wide: bool) {
    scope.register_type::<Count>(if wide { ElementType::U64 } else { ElementType::U32 }.stored().0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct PassConfig {
    pub threads_per_block: u32,
    pub items_per_thread: u32,
    pub blocks_per_multiprocessor: u32,
    /// The earlier tiles that a thread asks at once.
    pub look_back: u32,
    /// Whether the sort may stop after a few leading digits and finish in shared memory.
    pub finish_in_tiles: bool,
}

impl Config for PassConfig {
    const KERNEL: &str = "radix_sort";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let pair = problem.element.size() + problem.second.map_or(0, |value| value.size());
        let fitting = (128 / pair.max(8)).max(2) as u32;
        let (warps, items) = match problem.size_class {
            ..=18 => (16, 4),
            20 => (16, 8),
            _ => (16, 16),
        };
        let sized = |(warps, blocks_per_multiprocessor)| Self {
            threads_per_block: tiling::threads_of(warps, device),
            items_per_thread: fitting.min(items),
            blocks_per_multiprocessor,
            look_back: 8,
            finish_in_tiles: problem.size_class >= 22,
        };
        let preferred = [(warps, 2), (warps, 1), (8, 1)]
            .map(sized)
            .into_iter()
            .find(|config| config.check(device, problem).is_ok());
        preferred.unwrap_or(sized((4, 1)))
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let generic = Self::generic(device, problem);
        let mut candidates = vec![Self { finish_in_tiles: !generic.finish_in_tiles, ..generic }];
        let items: &[u32] =
            if problem.size_class <= 20 { &[2, 4, 8, 12, 16] } else { &[8, 12, 16, 20, 24, 32] };
        for (warps, blocks_per_multiprocessor) in
            [(8, 3), (8, 4), (12, 2), (12, 3), (16, 1), (16, 2), (32, 1)]
        {
            let threads_per_block = warps * device.lanes;
            candidates.extend(items.iter().map(|&items_per_thread| Self {
                threads_per_block,
                items_per_thread,
                blocks_per_multiprocessor,
                ..generic
            }));
        }
        candidates
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        check_ranking_block(self.threads_per_block, self.blocks_per_multiprocessor, device)?;
        tiling::check_range("items_per_thread", self.items_per_thread, 64)?;
        tiling::check_range("look_back", self.look_back, 32)?;
        let pair = problem.element.size() + problem.second.map_or(0, |value| value.size());
        let counters = (self.threads_per_block / device.lanes * BINS * 4) as usize;
        tiling::check_shared(
            (self.tile_len() as usize * pair + counters + 3072)
                * self.blocks_per_multiprocessor as usize,
            device,
        )
    }
}

impl PassConfig {
    pub fn tile_len(&self) -> u32 {
        self.threads_per_block * self.items_per_thread
    }
}

/// Checks a block that uses [`RadixRank`].
pub(super) fn check_ranking_block(
    threads: u32,
    blocks: u32,
    device: &Capabilities,
) -> Result<(), String> {
    tiling::check_block(threads, device)?;
    tiling::check_range("blocks_per_multiprocessor", blocks, 2048 / threads)?;
    (threads >= BINS || BINS.is_multiple_of(threads))
        .then_some(())
        .ok_or(format!("{threads} threads cannot share {BINS} bins evenly"))
}

/// Where a tile learns about the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// By looking back, in the one launch.
    Alone,
    /// Nowhere: the first of three launches only posts each tile's counts.
    PostCounts,
    /// From [`accumulate_counts`], which ran in between.
    ReadCounts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub format: KeyFormat,
    pub wide_counts: bool,
    pub stage: Stage,
    pub config: PassConfig,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.config.threads_per_block
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(self.config.blocks_per_multiprocessor)
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
        bind_count(scope, self.wide_counts);
    }
}

/// A tile, by its number among all rows' tiles.
#[derive(CubeType)]
struct Tile {
    number: u32,
    row: u32,
    /// Its number within the row.
    part: u32,
    /// Where the row starts, and where the tile does within the row.
    row_first: usize,
    first: usize,
    len: u32,
}

#[cube]
fn locate(number: u32, tiles_per_row: u32, row_len: usize, #[comptime] config: PassConfig) -> Tile {
    let row = number / tiles_per_row;
    let part = number - row * tiles_per_row;
    let first = part as usize * comptime!(config.tile_len() as usize);
    Tile {
        number,
        row,
        part,
        row_first: row as usize * row_len,
        first,
        len: items_from(row_len, first, comptime!(config.tile_len())),
    }
}

/// The place in the tile of a thread's first item; the next are a warp's width apart.
#[cube]
fn own_place(#[comptime] config: PassConfig) -> u32 {
    let lanes = lanes();
    warp_index() * comptime!(lanes * config.items_per_thread) + lane()
}

#[cube]
fn load<T: CubePrimitive>(
    source: &[T],
    items: &mut Array<T>,
    tile: &Tile,
    #[comptime] config: PassConfig,
) {
    let lanes = lanes();
    let place = own_place(config);
    let first = tile.row_first + tile.first + place as usize;
    if tile.len == comptime!(config.tile_len()) {
        #[unroll]
        for item in 0..config.items_per_thread {
            items[item as usize] = source[first + comptime!((item * lanes) as usize)];
        }
    } else {
        #[unroll]
        for item in 0..config.items_per_thread {
            items[item as usize] = T::cast_from(0u32);
            if place + comptime!(item * lanes) < tile.len {
                items[item as usize] = source[first + comptime!((item * lanes) as usize)];
            }
        }
    }
}

#[cube]
pub(super) fn move_by_digit(
    source: &Pairs,
    target: &mut Pairs,
    plan: &mut [u32],
    starts: &[Count],
    look_back: &mut [Count],
    length: &mut Length,
    ordering: &Ordering,
    row_len: usize,
    rows: u32,
    slot: u32,
    #[comptime] spec: Spec,
) {
    let (config, format) = comptime!((spec.config, spec.format));
    let tile_len = comptime!(config.tile_len() as usize);
    let items = comptime!(config.items_per_thread as usize);
    let mut staged = Staged {
        keys: Shared::<[Key]>::new_slice(tile_len),
        values: Shared::<[Value]>::new_slice(comptime!(if format.has_values() {
            tile_len
        } else {
            1
        })),
        moves: Shared::<[Count]>::new_slice(comptime!(BINS as usize)),
    };
    let mut ranker = RadixRank::new(config.threads_per_block, 0u32);
    let mut drawn = Shared::<[u32]>::new_slice(1usize);

    let step = step_of(&*plan, slot);
    let row_len = usize::min(row_len, length.get());
    let tiles_per_row = u32::max(((row_len + tile_len - 1) / tile_len) as u32, 1);
    let tiles = select(step.runs, rows * tiles_per_row, 0u32);
    let counter = counter_of(slot, comptime!(spec.stage == Stage::ReadCounts));
    let draws = UNIT_POS_X == comptime!(config.threads_per_block - 1);
    if draws {
        drawn[0] = fetch_add::<u32>(plan, counter, 1u32);
    }
    sync_cube();
    let mut number = drawn[0];
    let mut keys = Array::<Key>::new(items);
    if number < tiles {
        load::<Key>(
            &source.keys,
            &mut keys,
            &locate(number, tiles_per_row, row_len, config),
            config,
        );
    }

    let digit = Digit::of(&step, ordering);
    while number < tiles {
        let tile = locate(number, tiles_per_row, row_len, config);
        let digits = digits_of(&keys, tile.len, &digit, ordering, spec);
        let mut values = Array::<Value>::new(items);
        if comptime!(format.has_values() && spec.stage != Stage::PostCounts) {
            load_values(source, &mut values, &tile, slot, spec);
        }
        ranker.clear();
        #[unroll]
        for item in 0..config.items_per_thread {
            ranker.count(&digits, item);
        }
        let bins = ranker.offsets();
        if comptime!(spec.stage != Stage::ReadCounts) {
            post_counts(look_back, &bins, &tile, step.parity, config);
        }
        if comptime!(spec.stage != Stage::PostCounts) {
            staged.fill(
                &mut ranker,
                &keys,
                &values,
                &digits,
                may_rank_in_any_order(&keys, &digits, tile.len, &step, ordering, spec),
                spec,
            );
        }
        if draws {
            drawn[0] = fetch_add::<u32>(plan, counter, 1u32);
        }
        if comptime!(spec.stage != Stage::PostCounts) {
            staged.find_moves(starts, look_back, &bins, &tile, &step, spec);
        }
        sync_cube();

        // The next keys arrive while these leave.
        number = drawn[0];
        if number < tiles {
            load::<Key>(
                &source.keys,
                &mut keys,
                &locate(number, tiles_per_row, row_len, config),
                config,
            );
        }
        if comptime!(spec.stage != Stage::PostCounts) {
            if tile.len == comptime!(config.tile_len()) {
                #[unroll]
                for item in 0..config.items_per_thread {
                    staged.write(
                        target,
                        UNIT_POS_X as usize + comptime!((item * config.threads_per_block) as usize),
                        tile.row_first,
                        &digit,
                        ordering,
                        format,
                    );
                }
            } else {
                for place in range_stepped(UNIT_POS_X, tile.len, config.threads_per_block) {
                    staged.write(target, place as usize, tile.row_first, &digit, ordering, format);
                }
            }
        }
    }
}

/// Which bits of an ordinal this pass sorts by.
#[derive(CubeType)]
struct Digit {
    shift: u32,
    mask: u32,
}

#[cube]
impl Digit {
    fn of(step: &Step, ordering: &Ordering) -> Digit {
        let copies = step.digit == NO_DIGIT;
        Digit {
            shift: select(copies, 0u32, ordering.begin + 8 * step.digit),
            mask: select(copies, 0u32, 255u32),
        }
    }

    fn read(&self, key: Key, ordering: &Ordering, #[comptime] format: KeyFormat) -> u32 {
        u32::cast_from(ordering.bits_from(key, self.shift, format)) & self.mask
    }
}

/// Places past the end get the last digit, and so stay at the end. Only a row's last tile has
/// them, and no tile reads its counts.
#[cube]
fn digits_of(
    keys: &Array<Key>,
    len: u32,
    digit: &Digit,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) -> Digits {
    let config = spec.config;
    let lanes = lanes();
    let mut digits = Digits::zeroed(config.items_per_thread);
    #[unroll]
    for item in 0..config.items_per_thread {
        digits.insert(item, digit.read(keys[item as usize], ordering, spec.format));
    }
    if len != comptime!(config.tile_len()) {
        #[unroll]
        for item in 0..config.items_per_thread {
            digits.insert(
                item,
                select(own_place(config) + comptime!(item * lanes) < len, 0u32, 255u32),
            );
        }
    }
    digits
}

/// Indices are made up by the pass that reads the input, which is in slot 0 or 1.
#[cube]
fn load_values(
    source: &Pairs,
    values: &mut Array<Value>,
    tile: &Tile,
    slot: u32,
    #[comptime] spec: Spec,
) {
    let lanes = lanes();
    let makes_indices = if comptime!(matches!(spec.format.payload, Payload::Indices(_))) {
        slot < 2
    } else {
        false.runtime()
    };
    if makes_indices {
        #[unroll]
        for item in 0..spec.config.items_per_thread {
            values[item as usize] = Value::cast_from(
                tile.first + (own_place(spec.config) + comptime!(item * lanes)) as usize,
            );
        }
    } else {
        load::<Value>(&source.values, values, tile, spec.config);
    }
}

/// Whether this warp can do without a stable ranking, and gains by it.
///
/// Stability serves to keep the order that earlier passes made, and to keep equal keys in order.
/// Neither shows if the warp's keys agree in the digits sorted so far and equal keys are identical.
#[cube]
fn may_rank_in_any_order(
    keys: &Array<Key>,
    digits: &Digits,
    len: u32,
    step: &Step,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) -> bool {
    let (config, format) = comptime!((spec.config, spec.format));
    if comptime!(format.ties_matter || format.is_wide()) {
        false.runtime()
    } else {
        let lanes = lanes();
        // The keys are in order by those digits, so it is enough to compare with the last.
        let last = shuffle::<Key>(
            keys[comptime!(config.items_per_thread as usize - 1)],
            comptime!(lanes - 1),
        );
        let difference = ordering.ordinal(keys[0], format) ^ ordering.ordinal(last, format);
        let below = (Limb::from_int(1)
            << Limb::cast_from(8 * step.digit % comptime!(format.limb_bits())))
            - Limb::from_int(1);
        let sorted_from =
            Limb::cast_from(8 * step.first_sorted_digit % comptime!(format.limb_bits()));
        let mut shows = (difference & below) >> sorted_from != Limb::from_int(0);
        #[unroll]
        for item in 0..comptime!(config.items_per_thread as usize) {
            shows |= is_ambiguous(keys[item], format);
        }
        // Atomic additions to one counter take turns.
        let digit = digits.get(0u32);
        let crowded = u32::count_ones(ballot(digit == shuffle_xor::<u32>(digit, 1u32)))
            > comptime!(lanes / 4);
        (ballot(shows) == 0)
            & !crowded
            & (len == comptime!(config.tile_len()))
            & (step.digit != NO_DIGIT)
    }
}

const INCLUSIVE: u32 = 1;

#[cube]
fn word_of(tile: u32, bin: u32) -> usize {
    tile as usize * comptime!(BINS as usize) + bin as usize
}

#[cube]
fn post(look_back: &mut [Count], word: usize, count: Count, parity: u32, inclusive: bool) {
    store_relaxed::<Count>(
        look_back,
        word,
        (count << Count::from_int(2)) | Count::cast_from(2 * parity + inclusive as u32),
    );
}

#[cube]
fn post_counts(
    look_back: &mut [Count],
    bins: &Bins,
    tile: &Tile,
    parity: u32,
    #[comptime] config: PassConfig,
) {
    if bins.first < BINS {
        #[unroll]
        for bin in 0..comptime!(Bins::owned(config.threads_per_block)) {
            post(
                look_back,
                word_of(tile.number, bins.first) + bin,
                Count::cast_from(bins.counts[bin]),
                parity,
                tile.part == 0,
            );
        }
    }
}

/// The keys that the row's earlier tiles have in a bin, if there are such tiles.
#[cube]
fn count_earlier(
    look_back: &[Count],
    tile: &Tile,
    bin: u32,
    parity: u32,
    #[comptime] window: u32,
) -> Count {
    let mut total = Count::from_int(0);
    let mut left = tile.part;
    let mut word = word_of(tile.number, bin);
    while left != 0 {
        let mut seen = Sequence::<Count>::new();
        #[unroll]
        for back in 1..comptime!(window + 1) {
            let mut posted = Count::from_int(0);
            if left >= back {
                posted = load_relaxed::<Count>(look_back, word - comptime!((back * BINS) as usize));
            }
            seen.push(posted);
        }
        // The row's first tile posts an inclusive count, so nothing past it is taken.
        let mut goes_on = true;
        let mut taken = 0u32;
        #[unroll]
        for index in 0..comptime!(window as usize) {
            let flags = u32::cast_from(seen[index]) ^ (2 * parity);
            if goes_on & (flags & 2 == 0) {
                total += seen[index] >> Count::from_int(2);
                taken = select(flags & INCLUSIVE != 0, left, comptime!(index as u32 + 1).runtime());
            }
            goes_on &= flags & 3 == 0;
        }
        left -= taken;
        word -= (taken * BINS) as usize;
    }
    total
}

/// A tile in shared memory, sorted by the digit.
#[derive(CubeType)]
struct Staged {
    keys: Shared<[Key]>,
    values: Shared<[Value]>,
    /// For each bin, how far its pairs are from their places in the row, modulo the type's range.
    moves: Shared<[Count]>,
}

#[cube]
impl Staged {
    fn fill(
        &mut self,
        ranker: &mut RadixRank,
        keys: &Array<Key>,
        values: &Array<Value>,
        digits: &Digits,
        in_any_order: bool,
        #[comptime] spec: Spec,
    ) {
        if in_any_order {
            #[unroll]
            for item in 0..spec.config.items_per_thread {
                self.keys[ranker.rank_in_any_order(digits, item) as usize] = keys[item as usize];
            }
        } else {
            #[unroll]
            for item in 0..spec.config.items_per_thread {
                let rank = ranker.rank(digits, item) as usize;
                self.keys[rank] = keys[item as usize];
                if comptime!(spec.format.has_values()) {
                    self.values[rank] = values[item as usize];
                }
            }
        }
    }

    fn find_moves(
        &mut self,
        starts: &[Count],
        look_back: &mut [Count],
        bins: &Bins,
        tile: &Tile,
        step: &Step,
        #[comptime] spec: Spec,
    ) {
        if bins.first < BINS {
            #[unroll]
            for owned in 0..comptime!(Bins::owned(spec.config.threads_per_block)) {
                let bin = bins.first + comptime!(owned as u32);
                let mut start = Count::from_int(0);
                if step.digit != NO_DIGIT {
                    start = starts[word_of(
                        tile.row * comptime!(spec.format.key_size() as u32) + step.digit,
                        bin,
                    )];
                }
                let word = word_of(tile.number, bin);
                let earlier = if comptime!(spec.stage == Stage::Alone) {
                    let earlier =
                        count_earlier(&*look_back, tile, bin, step.parity, spec.config.look_back);
                    post(
                        look_back,
                        word,
                        earlier + Count::cast_from(bins.counts[owned]),
                        step.parity,
                        true,
                    );
                    earlier
                } else {
                    look_back[word]
                };
                self.moves[bin as usize] = start + earlier - Count::cast_from(bins.starts[owned]);
            }
        }
    }

    fn write(
        &self,
        target: &mut Pairs,
        place: usize,
        row_first: usize,
        digit: &Digit,
        ordering: &Ordering,
        #[comptime] format: KeyFormat,
    ) {
        let key = self.keys[place];
        let index = row_first
            + usize::cast_from(
                self.moves[digit.read(key, ordering, format) as usize] + Count::cast_from(place),
            );
        target.keys[index] = key;
        if comptime!(format.has_values()) {
            target.values[index] = self.values[place];
        }
    }
}

/// The stand-in for looking back: a block for each row and bin replaces the tiles' own counts by
/// those of the tiles before them.
#[cube]
pub(super) fn accumulate_counts(
    look_back: &mut [Count],
    plan: &[u32],
    length: &mut Length,
    row_len: usize,
    slot: u32,
    #[comptime] spec: Spec,
) {
    let threads = spec.config.threads_per_block;
    let tile_len = comptime!(spec.config.tile_len() as usize);
    let tiles = u32::max(((usize::min(row_len, length.get()) + tile_len - 1) / tile_len) as u32, 1);
    let (row, bin) = (block_index() as u32 / BINS, block_index() as u32 % BINS);
    let mut carry = Count::from_int(0);
    for first in range_stepped(0u32, select(step_of(plan, slot).runs, tiles, 0u32), threads) {
        let word = word_of(row * tiles + u32::min(first + UNIT_POS_X, tiles - 1), bin);
        let own = Fold::<Count>::of(look_back[word] >> Count::from_int(2));
        let scanned = block::scan::<Count>(own, threads, threads, false, Operator::SUM);
        if first + UNIT_POS_X < tiles {
            look_back[word] =
                carry + select(scanned.before.exists, scanned.before.value, Count::from_int(0));
        }
        carry += scanned.total.value;
        sync_cube();
    }
}
