//! One pass: every pair moves to where one digit of its key puts it.
//!
//! Blocks draw tiles in order. A block ranks its tile, sorts it in shared memory so that its writes
//! coalesce, and learns from the earlier tiles how many keys they have in each bin.
//!
//! Two tiles overlap: one is counted before the last is written out. So a tile's counts are posted
//! long before any tile asks for them. Blocks that asked sooner would wait, post late in turn, and
//! soon all move at the pace of the slowest.

use super::bin_counts::{self, Count, bind_count, word_of};
use super::pass_config::PassConfig;
use super::pieces::{Piece, Pieces, TILES};
use super::plan::{NO_DIGIT, Step, counter_of, step_of};
use crate::block::{BINS, Bins, Digits, RadixRank};
use crate::device::columns::Pairs;
use crate::device::ordering::{
    Key, KeyFormat, Limb, Ordering, Payload, Value, Window, is_ambiguous,
};
use crate::device::tiling::items_from;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle, shuffle_xor};
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::{Length, block_index, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;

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
    /// Whether the tiles are those of long segments, and not those of all keys.
    pub is_listed: bool,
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

#[cube]
pub(super) fn move_by_digit(
    source: &Pairs,
    target: &mut Pairs,
    plan: &mut [u32],
    starts: &[Count],
    counts: &mut [Count],
    length: &mut Length,
    pieces: &mut Pieces,
    ordering: &Ordering,
    slot: u32,
    #[comptime] spec: Spec,
) {
    let step = step_of(&*plan, slot);
    if step.runs {
        let config = spec.config;
        let moves_pairs = comptime!(spec.stage != Stage::PostCounts);
        let items = comptime!(config.items_per_thread as usize);
        let counter = counter_of(slot, comptime!(spec.stage == Stage::ReadCounts));
        let digit = digit_of(&step, ordering, spec.format);
        let mut staged = Staged::new(spec);
        let mut ranker = RadixRank::new(config.threads_per_block, 0u32);
        let mut tile = Tile::new();
        let mut keys = Array::<Key>::new(items);
        let mut values = Array::<Value>::new(items);
        let mut staged_len = 0u32;
        tile.draw(plan, counter, length, &*pieces, spec);
        sync_cube();
        let mut len = tile.load(source, &mut keys, &mut values, slot, spec);
        while len != 0 {
            let place = tile.place();
            let mut digits = digits_of(&keys, len, &digit, spec);
            ranker.clear();
            #[unroll]
            for item in 0..config.items_per_thread {
                ranker.count(&digits, item);
            }
            let bins = ranker.offsets();
            digits.repack();
            if comptime!(spec.stage != Stage::ReadCounts) {
                post_counts(counts, &bins, &place, step.parity, config);
            }
            tile.draw(plan, counter, length, &*pieces, spec);
            if moves_pairs {
                staged.write_all(target, staged_len, &digit);
                let in_any_order =
                    may_rank_in_any_order(&keys, &digits, len, &step, ordering, spec);
                sync_cube();
                staged.fill(&mut ranker, &keys, &values, &digits, in_any_order);
                staged.find_moves(starts, counts, &bins, &place, &step);
                staged_len = len;
            } else {
                sync_cube();
            }
            len = tile.load(source, &mut keys, &mut values, slot, spec);
        }
        if moves_pairs {
            sync_cube();
            staged.write_all(target, staged_len, &digit);
        }
    }
}

/// The middle one of three launches. A group of blocks, one for each bin, takes a row at a time.
#[cube]
pub(super) fn accumulate_counts(
    counts: &mut [Count],
    plan: &[u32],
    length: &mut Length,
    pieces: &mut Pieces,
    slot: u32,
    groups: u32,
    #[comptime] spec: Spec,
) {
    let tiles = if spec.is_listed { pieces.count(TILES) } else { 1u32.runtime() };
    let tiles = select(step_of(plan, slot).runs, tiles, 0u32);
    let (group, bin) = (block_index() as u32 / BINS, block_index() as u32 % BINS);
    for number in range_stepped(group, tiles, groups) {
        let tile = locate(number, length, &*pieces, spec);
        let parts = select(tile.part == 0, tile.parts, 0u32);
        bin_counts::accumulate(counts, number, parts, bin, spec.config.threads_per_block);
    }
}

/// The tile of that number; past the last, one without keys.
#[cube]
fn locate(number: u32, length: &mut Length, pieces: &Pieces, #[comptime] spec: Spec) -> Piece {
    if spec.is_listed {
        let count = pieces.count(TILES);
        let tile = pieces.get(TILES, u32::min(number, u32::max(count, 1) - 1));
        let len = select(number < count, tile.len, 0u32);
        Piece { first: tile.first, len, part: tile.part, parts: tile.parts, row: tile.row }
    } else {
        let (all, tile_len) = (length.get(), comptime!(spec.config.tile_len() as usize));
        let first = number as usize * tile_len;
        let len = items_from(all, first, comptime!(spec.config.tile_len()));
        Piece {
            first,
            len,
            part: number,
            parts: ((all + tile_len - 1) / tile_len) as u32,
            row: 0u32,
        }
    }
}

/// The tile that the block has drawn. One thread works out where it is, for all.
#[derive(CubeType)]
struct Tile {
    /// Its length, 0 if there are no more; then the numbers of its [`Place`].
    numbers: Shared<[u32]>,
    /// Where its row starts, and where it does.
    firsts: Shared<[Count]>,
}

#[derive(CubeType)]
struct Place {
    /// The tile's number among all rows' tiles, and within its row.
    number: u32,
    part: u32,
    row: u32,
    row_first: Count,
}

#[cube]
impl Tile {
    fn new() -> Tile {
        Tile {
            numbers: Shared::<[u32]>::new_aligned_slice(4usize, 16usize),
            firsts: Shared::<[Count]>::new_slice(2usize),
        }
    }

    /// All threads see the new tile after the next barrier, and must be done with the old one.
    fn draw(
        &mut self,
        plan: &mut [u32],
        counter: usize,
        length: &mut Length,
        pieces: &Pieces,
        #[comptime] spec: Spec,
    ) {
        if UNIT_POS_X == comptime!(spec.config.threads_per_block - 1) {
            let number = fetch_add::<u32>(plan, counter, 1u32);
            let tile = locate(number, length, pieces, spec);
            let before = tile.part as usize * comptime!(spec.config.tile_len() as usize);
            self.numbers[0] = tile.len;
            self.numbers[1] = number;
            self.numbers[2] = tile.part;
            self.numbers[3] = tile.row;
            self.firsts[0] = Count::cast_from(tile.first - before);
            self.firsts[1] = Count::cast_from(tile.first);
        }
    }

    /// Starts loading this thread's pairs, and returns the tile's length.
    fn load(
        &self,
        source: &Pairs,
        keys: &mut Array<Key>,
        values: &mut Array<Value>,
        slot: u32,
        #[comptime] spec: Spec,
    ) -> u32 {
        let (len, first) = (self.numbers[0], self.firsts[1]);
        load::<Key>(&source.keys, keys, first, len, spec.config);
        if comptime!(spec.format.has_values() && spec.stage != Stage::PostCounts) {
            // Indices are made up by the pass that reads the input, which is in slot 0 or 1.
            let has_indices = comptime!(matches!(spec.format.payload, Payload::Indices(_)));
            if (slot < 2) & has_indices {
                make_indices(values, usize::cast_from(first - self.firsts[0]), spec.config);
            } else {
                load::<Value>(&source.values, values, first, len, spec.config);
            }
        }
        len
    }

    fn place(&self) -> Place {
        Place {
            number: self.numbers[1],
            part: self.numbers[2],
            row: self.numbers[3],
            row_first: self.firsts[0],
        }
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
    tile_first: Count,
    len: u32,
    #[comptime] config: PassConfig,
) {
    let lanes = lanes();
    let first = usize::cast_from(tile_first + Count::cast_from(own_place(config)));
    if len == comptime!(config.tile_len()) {
        #[unroll]
        for item in 0..config.items_per_thread {
            items[item as usize] = source[first + comptime!((item * lanes) as usize)];
        }
    } else {
        let left = len - u32::min(own_place(config), len);
        #[unroll]
        for item in 0..config.items_per_thread {
            items[item as usize] = T::cast_from(0u32);
            if left > comptime!(item * lanes) {
                items[item as usize] = source[first + comptime!((item * lanes) as usize)];
            }
        }
    }
}

#[cube]
fn digit_of(step: &Step, ordering: &Ordering, #[comptime] format: KeyFormat) -> Window {
    let copies = step.digit == NO_DIGIT;
    let digit = ordering.digit(select(copies, 0u32, ordering.begin + 8 * step.digit), format);
    Window {
        shift: digit.shift,
        flipped: digit.flipped,
        kept: select(copies, Limb::from_int(0), digit.kept),
    }
}

/// Places past the end get the last digit, and so stay at the end. Only a row's last tile has
/// them, and no tile reads its counts.
#[cube]
fn digits_of(keys: &Array<Key>, len: u32, digit: &Window, #[comptime] spec: Spec) -> Digits {
    let config = spec.config;
    let lanes = lanes();
    let mut digits = Digits::zeroed(config.items_per_thread);
    #[unroll]
    for item in 0..config.items_per_thread {
        digits.insert(item, digit.read_digit(keys[item as usize], spec.format));
    }
    if len != comptime!(config.tile_len()) {
        let left = len - u32::min(own_place(config), len);
        #[unroll]
        for item in 0..config.items_per_thread {
            digits.insert(item, select(left > comptime!(item * lanes), 0u32, 255u32));
        }
    }
    digits.repack();
    digits
}

#[cube]
fn make_indices(values: &mut Array<Value>, tile_first: usize, #[comptime] config: PassConfig) {
    let lanes = lanes();
    #[unroll]
    for item in 0..config.items_per_thread {
        values[item as usize] =
            Value::cast_from(tile_first + (own_place(config) + comptime!(item * lanes)) as usize);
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
        // The last step is a vote, from which the assembler sees that the warp stays together.
        ballot(shows | crowded | (len != comptime!(config.tile_len())) | (step.digit == NO_DIGIT))
            == 0
    }
}

#[cube]
fn post_counts(
    counts: &mut [Count],
    bins: &Bins,
    place: &Place,
    parity: u32,
    #[comptime] config: PassConfig,
) {
    if bins.first < BINS {
        #[unroll]
        for bin in 0..comptime!(Bins::owned(config.threads_per_block)) {
            bin_counts::post(
                counts,
                word_of(place.number, bins.first) + bin,
                Count::cast_from(bins.counts[bin]),
                parity,
                place.part == 0,
            );
        }
    }
}

/// Atomic additions that a thread has in flight.
const RANKS_AT_ONCE: u32 = 8;

/// A tile in shared memory, sorted by the digit.
#[derive(CubeType)]
struct Staged {
    keys: Shared<[Key]>,
    values: Shared<[Value]>,
    /// For each bin, how far its pairs are from their places in the target, modulo the type's range.
    moves: Shared<[Count]>,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Staged {
    fn new(#[comptime] spec: Spec) -> Staged {
        let tile_len = comptime!(spec.config.tile_len() as usize);
        Staged {
            keys: Shared::<[Key]>::new_slice(tile_len),
            values: Shared::<[Value]>::new_slice(comptime!(if spec.format.has_values() {
                tile_len
            } else {
                1
            })),
            moves: Shared::<[Count]>::new_slice(comptime!(BINS as usize)),
            spec,
        }
    }

    fn fill(
        &mut self,
        ranker: &mut RadixRank,
        keys: &Array<Key>,
        values: &Array<Value>,
        digits: &Digits,
        in_any_order: bool,
    ) {
        let spec = self.spec;
        let items = spec.config.items_per_thread;
        if in_any_order {
            #[unroll]
            for batch in 0..comptime!(items.div_ceil(RANKS_AT_ONCE)) {
                let first = comptime!(batch * RANKS_AT_ONCE);
                let mut ranks = Sequence::<u32>::new();
                #[unroll]
                for item in first..comptime!(items.min(first + RANKS_AT_ONCE)) {
                    ranks.push(ranker.rank_in_any_order(digits, item));
                }
                #[unroll]
                for index in 0..ranks.len() {
                    self.keys[ranks[index] as usize] = keys[comptime!(first as usize + index)];
                }
            }
        } else {
            #[unroll]
            for item in 0..items {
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
        counts: &mut [Count],
        bins: &Bins,
        place: &Place,
        step: &Step,
    ) {
        let spec = self.spec;
        if bins.first < BINS {
            #[unroll]
            for owned in 0..comptime!(Bins::owned(spec.config.threads_per_block)) {
                let bin = bins.first + comptime!(owned as u32);
                let mut start = Count::from_int(0);
                if step.digit != NO_DIGIT {
                    start = starts[word_of(
                        place.row * comptime!(spec.format.key_size() as u32) + step.digit,
                        bin,
                    )];
                }
                let word = word_of(place.number, bin);
                let earlier = if comptime!(spec.stage == Stage::Alone) {
                    let earlier = bin_counts::look_back(
                        &*counts,
                        word,
                        place.part,
                        step.parity,
                        spec.config.look_back,
                    );
                    bin_counts::post(
                        counts,
                        word,
                        earlier + Count::cast_from(bins.counts[owned]),
                        step.parity,
                        true,
                    );
                    earlier
                } else {
                    counts[word]
                };
                self.moves[bin as usize] =
                    place.row_first + start + earlier - Count::cast_from(bins.starts[owned]);
            }
        }
    }

    fn write_all(&self, target: &mut Pairs, len: u32, digit: &Window) {
        let config = self.spec.config;
        if len == comptime!(config.tile_len()) {
            #[unroll]
            for item in 0..config.items_per_thread {
                self.write(
                    target,
                    UNIT_POS_X as usize + comptime!((item * config.threads_per_block) as usize),
                    digit,
                );
            }
        } else {
            for place in range_stepped(UNIT_POS_X, len, config.threads_per_block) {
                self.write(target, place as usize, digit);
            }
        }
    }

    fn write(&self, target: &mut Pairs, place: usize, digit: &Window) {
        let format = self.spec.format;
        let key = self.keys[place];
        let index = usize::cast_from(
            self.moves[digit.read_digit(key, format) as usize] + Count::cast_from(place),
        );
        target.keys[index] = key;
        if comptime!(format.has_values()) {
            target.values[index] = self.values[place];
        }
    }
}
