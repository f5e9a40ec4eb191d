//! Deciding, on the device, which passes run.
//!
//! The host queues a fixed list of passes, each from one fixed buffer to another; the plan gives
//! each a digit or lets it return at once.
//!
//! | Slot | From | To |
//! |---|---|---|
//! | 0 | input | output |
//! | 1 | input | spare |
//! | 2, 4, … | spare | output |
//! | 3, 5, … | output | spare |
//!
//! An odd number of passes starts in slot 0 and goes on from slot 3; an even number starts in slot
//! 1. Digits that are the same in all keys get no pass.
//!
//! If the histograms suggest that a few leading digits already split the keys into buckets that fit
//! in shared memory, only those get passes, in the *leading* slots, and [`super::in_tiles`] finishes.
//! [`find_bounds`] then checks the guess. Where it was wrong, the *trailing* slots sort by all digits.
//! Every step is stable, so the wasted ones do no harm.

use super::bin_counts::{Count, bind_count};
use super::pieces::Pieces;
use crate::block::BINS;
use crate::device::ordering::{Key, KeyBlock, Ordering};
use crate::fold::Fold;
use crate::operator::Operator;
use crate::warp::{self, Bracket};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Length, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;

/// The words of a plan: how many tiles finish the sort, 0 if none do.
pub(super) const FINISH_TILES: usize = 0;
/// The distance between those tiles' nominal starts.
const STRIDE: usize = 1;
/// The lowest bit that the leading passes sort by.
pub(super) const BUCKET_SHIFT: usize = 2;
/// Set if a bucket turned out too large.
const FAILED: usize = 3;
/// Then, for each slot, its [`Step`] and two counters from which its blocks draw tiles.
const SLOTS: usize = 4;
const SLOT_WORDS: usize = 3;

/// The fields of a step's word; 0 is no pass.
const RUNS: u32 = 1 << 16;
const ONLY_IF_FAILED: u32 = 1 << 17;
const ODD: u32 = 1 << 18;
/// The digit of a pass that only copies, to get the keys into the right buffer.
pub(super) const NO_DIGIT: u32 = 255;

/// The slots of one sort.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    /// The most digits that are sorted ahead of finishing in tiles; 0 if the sort never does.
    pub most_leading: u32,
    pub leading: u32,
    pub all: u32,
}

impl Slots {
    pub fn new(digits: u32, most_leading: u32) -> Self {
        let leading = 3 + most_leading.saturating_sub(1) / 2 * 2;
        let trailing = if most_leading > 0 { digits } else { digits.saturating_sub(1) / 2 * 2 };
        Self { most_leading, leading, all: leading + trailing.next_multiple_of(2) }
    }

    pub fn plan_bytes(self) -> usize {
        4 * (SLOTS + SLOT_WORDS * self.all as usize)
    }
}

/// What one pass does.
#[derive(CubeType)]
pub(super) struct Step {
    pub runs: bool,
    pub digit: u32,
    /// The keys are already in order by the digits from this one up to `digit`.
    pub first_sorted_digit: u32,
    /// Alternates among the passes that run, starting at 1.
    pub parity: u32,
}

#[cube]
pub(super) fn step_of(plan: &[u32], slot: u32) -> Step {
    let word = plan[SLOTS + SLOT_WORDS * slot as usize];
    Step {
        runs: (word & RUNS != 0) & ((word & ONLY_IF_FAILED == 0) | (plan[FAILED] != 0)),
        digit: word & 255,
        first_sorted_digit: (word >> 8) & 255,
        parity: (word & ODD != 0) as u32,
    }
}

/// Where in the plan a slot's first or second counter is.
#[cube]
pub(super) fn counter_of(slot: u32, #[comptime] second: bool) -> usize {
    SLOT_WORDS * slot as usize + comptime!(SLOTS + 1 + second as usize)
}

#[cube]
pub(super) fn finishes_in_tiles(plan: &[u32]) -> bool {
    (plan[FINISH_TILES] != 0) & (plan[FAILED] == 0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    /// A warp for each.
    pub key_size: u32,
    pub lanes: u32,
    pub wide_counts: bool,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.key_size * self.lanes
    }

    fn bind_types(&self, scope: &Scope) {
        bind_count(scope, self.wide_counts);
    }
}

/// One block turns the `counts` into the `starts` of the bins, zeroes them again, and writes the
/// plan. `tile_len` is that of the finishing tiles.
#[cube]
pub(super) fn make_plan(
    counts: &mut [Count],
    starts: &mut [Count],
    plan: &mut [u32],
    length: &mut Length,
    ordering: &Ordering,
    digits: u32,
    most_leading: u32,
    leading_slots: u32,
    tile_len: u32,
    in_place: u32,
    #[comptime] spec: Spec,
) {
    let mut fullest = Shared::<[Count]>::new_slice(comptime!(spec.key_size as usize));
    let bins = own_bins(&*counts, 0u32, spec);
    #[unroll]
    for bin in 0..bins.starts.len() {
        counts[bins.first + bin] = Count::from_int(0);
        starts[bins.first + bin] = bins.starts[bin];
    }
    if lane() == 0 {
        fullest[warp_index() as usize] = bins.most;
    }
    clear(plan);

    if UNIT_POS_X == 0 {
        let len = length.get();
        let mut varying = 0u32;
        for digit in 0..digits {
            if usize::cast_from(fullest[digit as usize]) != len {
                varying |= 1u32 << digit;
            }
        }
        let guess = guess_buckets(&fullest, len, varying, most_leading, tile_len, in_place != 0);
        if guess.digits != 0 {
            let stride = tile_len - guess.room;
            plan[FINISH_TILES] = ((len + stride as usize - 1) / stride as usize) as u32;
            plan[STRIDE] = stride;
            plan[BUCKET_SHIFT] = ordering.begin + 8 * u32::trailing_zeros(guess.digits);
            let passes = schedule(plan, guess.digits, 0u32, 0u32, in_place != 0, 0u32);
            schedule(plan, varying, leading_slots, passes, true, ONLY_IF_FAILED);
        } else {
            schedule(plan, varying, 0u32, 0u32, in_place != 0, 0u32);
        }
    }
}

/// Turns the counts of each long segment into the starts of its bins, and notes which digits vary.
#[cube]
pub(super) fn find_listed_starts(
    counts: &mut [Count],
    pieces: &mut Pieces,
    #[comptime] spec: Spec,
) {
    let mut varies = false;
    for row in range_stepped(CUBE_POS_X, pieces.long_rows(), CUBE_COUNT_X) {
        let bins = own_bins(&*counts, row, spec);
        #[unroll]
        for bin in 0..bins.starts.len() {
            counts[bins.first + bin] = bins.starts[bin];
        }
        varies |= bins.most != bins.total;
    }
    if varies & (lane() == 0) {
        pieces.mark_varying(warp_index());
    }
}

/// The plan for long segments, which never finish in tiles. One block.
#[cube]
pub(super) fn make_listed_plan(
    plan: &mut [u32],
    pieces: &mut Pieces,
    digits: u32,
    in_place: u32,
    #[comptime] _spec: Spec,
) {
    clear(plan);
    if (UNIT_POS_X == 0) & (pieces.long_rows() != 0) {
        let varying = pieces.varying() & ((1u32 << digits) - 1);
        schedule(plan, varying, 0u32, 0u32, in_place != 0, 0u32);
    }
}

/// One barrier.
#[cube]
fn clear(plan: &mut [u32]) {
    for word in range_stepped(UNIT_POS_X as usize, plan.len(), CUBE_DIM_X as usize) {
        plan[word] = 0;
    }
    sync_storage();
    sync_cube();
}

/// A thread's neighbouring bins of its warp's digit.
#[derive(CubeType)]
struct OwnBins {
    first: usize,
    starts: Array<Count>,
    /// The keys in the digit's fullest bin, and in all.
    most: Count,
    total: Count,
}

#[cube]
fn own_bins(counts: &[Count], row: u32, #[comptime] spec: Spec) -> OwnBins {
    let owned = comptime!((BINS / spec.lanes) as usize);
    let threads = comptime!((spec.key_size * spec.lanes) as usize);
    let first = (row as usize * threads + UNIT_POS_X as usize) * owned;
    let mut starts = Array::<Count>::new(owned);
    let mut sum = Count::from_int(0);
    let mut most = Count::from_int(0);
    #[unroll]
    for bin in 0..owned {
        let count = counts[first + bin];
        starts[bin] = sum;
        sum += count;
        most = max(most, count);
    }
    let scanned =
        warp::scan::<Count>(Fold::<Count>::of(sum), spec.lanes, spec.lanes, false, Operator::SUM);
    #[unroll]
    for bin in 0..owned {
        starts[bin] += select(scanned.before.exists, scanned.before.value, Count::from_int(0));
    }
    let most = warp::reduce_to_all::<Count>(most, spec.lanes, Operator::MAX);
    OwnBins { first, starts, most, total: scanned.total.value }
}

/// The largest bucket that is planned for. Tiles start at least the rest of a tile apart.
#[cube]
pub(super) fn largest_bucket(tile_len: u32) -> u32 {
    tile_len * 5 / 8
}

#[derive(CubeType)]
struct Guess {
    /// A bit for each digit to sort by first; none if finishing in tiles does not promise to pay.
    digits: u32,
    /// What a tile must keep free for a bucket that starts in it.
    room: u32,
}

/// Takes digits from the top until the fullest bucket would fit, if the digits were independent.
#[cube]
fn guess_buckets(
    fullest: &[Count],
    len: usize,
    varying: u32,
    most_leading: u32,
    tile_len: u32,
    in_place: bool,
) -> Guess {
    let limit = largest_bucket(tile_len) as f32;
    let even_share = len as f32 / comptime!(BINS as f32);
    let mut bucket = len as f32;
    let mut even_bucket = len as f32;
    let mut digits = 0u32;
    let mut rest = varying;
    let mut fits = false;
    // Copies of one key stay in one bucket, and stand out in the histogram of every digit.
    let mut copies = len as f32;
    while rest != 0 {
        let digit = 31 - u32::leading_zeros(rest);
        rest ^= 1u32 << digit;
        let most = f32::cast_from(fullest[digit as usize]);
        copies = f32::min(copies, most - even_share - 4.0 * f32::sqrt(even_share));
        // In place, the passes come in twos.
        if !fits | (in_place & (u32::count_ones(digits) % 2 == 1)) {
            digits |= 1u32 << digit;
            bucket *= most / len as f32;
            even_bucket /= comptime!(BINS as f32);
            fits = with_chance(bucket) <= limit;
        }
    }
    let largest = with_chance(bucket) + f32::max(copies, 0.0);
    let count = u32::count_ones(digits);
    let pays =
        (largest <= limit) & (count <= most_leading) & (count + 2 <= u32::count_ones(varying));
    // Digits of unevenly spread keys are seldom quite independent.
    let is_even = bucket <= 1.25 * even_bucket;
    Guess {
        digits: select(pays, digits, 0u32),
        room: f32::min(select(is_even, largest, 2.0 * largest), limit) as u32,
    }
}

/// What the fullest of many buckets may hold if they hold `mean` on average.
#[cube]
fn with_chance(mean: f32) -> f32 {
    mean + 6.0 * f32::sqrt(mean) + 16.0
}

/// Gives the `digits` a pass each, lowest first, ending in the output. Returns the passes so far.
///
/// `first_slot` is 0 to start from the input, else a slot that starts from the output.
#[cube]
fn schedule(
    plan: &mut [u32],
    digits: u32,
    first_slot: u32,
    passes_before: u32,
    in_twos: bool,
    flags: u32,
) -> u32 {
    let mut count = u32::max(u32::count_ones(digits), 1);
    if in_twos {
        count += count % 2;
    }
    let mut rest = digits;
    let first_digit = u32::trailing_zeros(digits) & 255;
    for pass in 0..count {
        let digit = select(rest == 0, NO_DIGIT, u32::trailing_zeros(rest));
        rest &= rest - 1;
        let mut slot = first_slot + pass;
        if first_slot == 0 {
            slot += select(count % 2 == 0, 1u32, select(pass == 0, 0u32, 2u32));
        }
        let parity = select((passes_before + pass) % 2 == 0, ODD, 0u32);
        plan[SLOTS + SLOT_WORDS * slot as usize] =
            RUNS | flags | parity | (first_digit << 8) | digit;
    }
    passes_before + count
}

/// Moves each finishing tile's nominal start forward to the start of a bucket, a warp for each.
/// If that is so far that the tile before would overflow, the plan has failed.
#[cube]
pub(super) fn find_bounds(
    keys: &[Key],
    bounds: &mut [u64],
    plan: &mut [u32],
    length: &mut Length,
    ordering: &Ordering,
    tile_len: u32,
    #[comptime] spec: KeyBlock,
) {
    let lanes = lanes();
    let len = length.get();
    let tiles = plan[FINISH_TILES];
    let stride = plan[STRIDE];
    let leading = ordering.window(plan[BUCKET_SHIFT], spec.format);
    let warps = comptime!(spec.threads / lanes);
    for tile in range_stepped(
        CUBE_POS_X * warps + warp_index(),
        tiles + u32::min(tiles, 1),
        CUBE_COUNT_X * warps,
    ) {
        let nominal = usize::min(tile as usize * stride as usize, len);
        let slack = tile_len - stride;
        // A bucket that ends one past the slack means failure.
        let most = select(tile == 0, 0usize, usize::min(len - nominal, slack as usize + 1));
        let mut end = Bracket::new(nominal, nominal + most);
        let bucket = leading.read(keys[usize::max(nominal, 1) - 1], spec.format);
        while end.is_open() {
            let is_inside = leading.read(keys[end.probe()], spec.format) == bucket;
            end.narrow(is_inside);
        }
        if lane() == 0 {
            bounds[tile as usize] = end.low as u64;
            if end.low > nominal + slack as usize {
                plan[FAILED] = 1;
            }
        }
    }
}
