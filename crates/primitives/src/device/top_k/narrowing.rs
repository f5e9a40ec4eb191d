//! Finding the key of a given rank in one long row, a digit at a time from the top.
//!
//! Each block keeps to one *chunk* of the row. In each round it learns, from the counts that all
//! blocks added up in the last, which digit the key has; then it counts the next digit of those of its
//! keys that still match. Once these are few it sets them aside, and later rounds read only them.
//! At the end each block knows how many keys of its chunk are less and equal, as [`super::split`] needs.

use super::{Job, split};
use crate::block::{self, Layout, Runs, Tallies};
use crate::device::ordering::{Key, KeyFormat, Limb, Ordering};
use crate::device::radix_select::find_bucket;
use crate::device::tiling;
use crate::operator::Operator;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::warp_index;
use warpsmith_runtime::launch::{Argument, Arguments, Specialization};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType, Result, parameter_struct};

const DIGIT_BITS: u32 = 11;
const BINS: u32 = 1 << DIGIT_BITS;
/// One block sorts so many keys in less time than the rounds take to launch.
const FEW_KEYS: usize = 1 << 13;
/// A block has room to set one in so many of its keys aside.
const SET_ASIDE: usize = 128;

/// A block's words of state: the digits found so far;
pub(super) const PREFIX: usize = 0;
/// the key's rank among those of all blocks that have them;
pub(super) const RANK: usize = 1;
/// its own keys with lesser digits, and with those;
pub(super) const LESS: usize = 2;
pub(super) const EQUAL: usize = 3;
/// and how many it has set aside, if any.
const ASIDE: usize = 4;
pub(super) const STATE_WORDS: usize = 5;

pub(super) fn suits(job: &Job) -> bool {
    let is_one_row = job.rows == 1 && job.segments.is_none() && job.keys.count().is_none();
    is_one_row && job.longest > FEW_KEYS && !job.format.is_wide()
}

/// Queues writing the first `nth + 1` keys of the sort, in the order of the input. Or, if the job
/// `keeps_rest`: key number `nth` in its place, and on each side the keys that the sort puts there.
pub(super) fn split_at(job: &Job, nth: usize, keeps_rest: bool) -> Result {
    let Job { device, keys, format, .. } = *job;
    let (config, capabilities) =
        (device.config::<NarrowingConfig>(job.problem)?, device.capabilities());
    let run_len = Layout::longest_run(&[format.key_size()]).min(8);
    let layout = Layout { width: capabilities.lanes, runs: config.runs_per_thread, run_len };
    let spec = Spec { format, threads: config.threads_per_block, layout };
    let wanted = (capabilities.multiprocessors * config.blocks_per_multiprocessor) as usize;
    let chunk_len =
        keys.len().div_ceil(wanted).min(1 << 31).next_multiple_of(spec.tile_len() as usize);
    let blocks = keys.len().div_ceil(chunk_len);
    let room = (chunk_len / SET_ASIDE).next_multiple_of(16);
    let key_bits = 8 * format.key_size() as u32;
    let rounds = key_bits.div_ceil(DIGIT_BITS);
    let (_scratch, [totals, counts, states, aside]) = device.scratch([
        (rounds * BINS) as usize * size_of::<u64>(),
        blocks * BINS as usize * size_of::<u32>(),
        blocks * STATE_WORDS * size_of::<u64>(),
        blocks * room * format.key_size(),
    ])?;
    device.fill_bytes(&totals, 0)?;
    let (states, aside) =
        (states.reinterpret(ElementType::U64)?, aside.reinterpret(keys.element())?);

    let bits_left = |round: u32| key_bits.saturating_sub(round * DIGIT_BITS);
    for round in 0..=rounds {
        let found_bits = bits_left(round.saturating_sub(1)) - bits_left(round);
        let digit =
            Digit { round, found_bits, above: bits_left(round), shift: bits_left(round + 1) };
        let arguments =
            (keys, &aside, &totals, &counts, &states, job.mask(), digit, chunk_len, room, nth);
        let spec = Spec { format: format.bare(), ..spec };
        // SAFETY: each block keeps to its chunk, counts and state, and sets keys aside only if it has
        // counted that they fit.
        unsafe { device.launch(narrow::expand, blocks, arguments, spec) }?;
    }
    let arguments = (keys, job.target, &states, job.mask(), chunk_len, nth);
    // SAFETY: by the states, the places up to `nth` are each given once, as are all others if the
    // rest is kept; and then the output is as long as the keys.
    unsafe {
        device.launch(
            split::split::expand,
            blocks,
            arguments,
            split::Spec { chunks: spec, keeps_rest },
        )
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct NarrowingConfig {
    threads_per_block: u32,
    runs_per_thread: u32,
    blocks_per_multiprocessor: u32,
}

impl Config for NarrowingConfig {
    const KERNEL: &str = "nth_element";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        Self {
            threads_per_block: tiling::threads_of(16, device),
            runs_per_thread: if problem.size_class <= 20 { 1 } else { 4 },
            blocks_per_multiprocessor: if problem.size_class <= 22 { 1 } else { 2 },
        }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let with_runs = |(warps, blocks_per_multiprocessor): (u32, u32)| {
            [1, 2, 4].map(|runs_per_thread| Self {
                threads_per_block: warps * device.lanes,
                runs_per_thread,
                blocks_per_multiprocessor,
            })
        };
        [(8, 4), (16, 1), (16, 2), (16, 3), (32, 1), (32, 2)]
            .into_iter()
            .flat_map(with_runs)
            .collect()
    }

    fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        // The split counts a tile's keys in 16 bits.
        tiling::check_range("runs_per_thread", self.runs_per_thread, 4)?;
        tiling::check_range("blocks_per_multiprocessor", self.blocks_per_multiprocessor, 32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub format: KeyFormat,
    pub threads: u32,
    pub layout: Layout,
}

impl Spec {
    fn tile_len(self) -> u32 {
        self.threads * self.layout.runs * self.layout.run_len
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
    }
}

/// A round counts the bits `shift..above`, which in the last round are none.
#[derive(CubeType, Clone, Copy)]
struct Digit {
    round: u32,
    /// The bits that the round before counted.
    found_bits: u32,
    above: u32,
    shift: u32,
}

parameter_struct!(DigitExpand { round, found_bits, above, shift });

impl Argument<'_, &'static DigitExpand> for Digit {
    fn push(self, arguments: &mut Arguments) {
        for number in [self.round, self.found_bits, self.above, self.shift] {
            arguments.scalar(number.into());
        }
    }
}

/// `totals` has the counts of all blocks for each round, and `counts` each block's of the last.
#[cube]
fn narrow(
    keys: &[Key],
    aside: &mut [Key],
    totals: &mut [u64],
    counts: &mut [u32],
    states: &mut [u64],
    ordering: &Ordering,
    digit: &Digit,
    chunk_len: usize,
    room: usize,
    nth: usize,
    #[comptime] spec: Spec,
) {
    let (block, bins) = (CUBE_POS_X as usize, comptime!(BINS as usize));
    let (state, own) = (block * STATE_WORDS, block * bins);
    let len = usize::min(keys.len() - block * chunk_len, chunk_len) as u32;
    let mut prefix = 0u64;
    let mut rank = nth as u64;
    let mut less = 0u64;
    let mut equal = len;
    let mut set_aside = 0u32;
    if digit.round != 0 {
        let last = (u32::max(digit.round, 1) - 1) as usize * bins;
        let bucket = find_bucket::<u64>(&*totals, last, states[state + RANK], BINS, spec.threads);
        prefix = (states[state + PREFIX] << digit.found_bits as u64) + bucket.digit as u64;
        rank = states[state + RANK] - bucket.before;
        equal = counts[own + bucket.digit as usize];
        set_aside = states[state + ASIDE] as u32;
        less = states[state + LESS];
        let mut below = 0u32;
        for bin in range_stepped(UNIT_POS_X, bucket.digit, spec.threads) {
            below += counts[own + bin as usize];
        }
        less += block::reduce::<u32>(below, spec.threads, spec.threads, Operator::SUM).value as u64;
    }

    let sets_aside = (set_aside == 0) & (equal as usize <= room) & (digit.shift != 0);
    if digit.above != 0 {
        let mut sieve = Sieve::new(Limb::cast_from(prefix), digit, sets_aside, spec);
        let mut tallies = Tallies::new(BINS, 1u32, spec.threads);
        tallies.clear();
        // It also ends the reading of the block's state and counts.
        sync_storage();
        sync_cube();
        let own_start = warp_index() * comptime!(spec.layout.items());
        let tile_len = comptime!(spec.tile_len());
        if set_aside == 0 {
            let left = select(equal == 0, 0u32, len);
            for next in range_stepped(own_start, left, tile_len) {
                let held = Runs::<Key>::load(
                    keys,
                    block * chunk_len + next as usize,
                    left - next,
                    spec.layout,
                );
                sieve.sift(&held, left - next, ordering, &mut tallies, aside, block * room);
            }
        } else {
            for next in range_stepped(own_start, set_aside, tile_len) {
                let held = Runs::<Key>::load(
                    &*aside,
                    block * room + next as usize,
                    set_aside - next,
                    spec.layout,
                );
                sieve.sift(&held, set_aside - next, ordering, &mut tallies, aside, block * room);
            }
        }
        sync_cube();
        for bin in range_stepped(UNIT_POS_X, BINS, spec.threads) {
            let total = tallies.total(bin);
            counts[own + bin as usize] = total;
            if total != 0 {
                fetch_add::<u64>(totals, digit.round as usize * bins + bin as usize, total as u64);
            }
        }
    }
    if UNIT_POS_X == 0 {
        states[state + PREFIX] = prefix;
        states[state + RANK] = rank;
        states[state + LESS] = less;
        states[state + EQUAL] = equal as u64;
        states[state + ASIDE] = select(sets_aside, equal, set_aside) as u64;
    }
}

/// Lets through the keys that have the digits found so far.
#[derive(CubeType)]
struct Sieve {
    prefix: Limb,
    shift: u32,
    bits: u32,
    sets_aside: bool,
    /// The keys set aside in this round.
    cursor: Shared<[u32]>,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Sieve {
    /// Ready after a barrier.
    fn new(prefix: Limb, digit: &Digit, sets_aside: bool, #[comptime] spec: Spec) -> Sieve {
        let mut cursor = Shared::<[u32]>::new_slice(1usize);
        if UNIT_POS_X == 0 {
            cursor[0] = 0;
        }
        Sieve {
            prefix,
            shift: digit.shift,
            bits: digit.above - digit.shift,
            sets_aside,
            cursor,
            spec,
        }
    }

    /// Counts the next digit of those among the first `count` keys, and may set them aside from `first` on.
    fn sift(
        &mut self,
        keys: &Runs<Key>,
        count: u32,
        ordering: &Ordering,
        tallies: &mut Tallies,
        aside: &mut [Key],
        first: usize,
    ) {
        let spec = self.spec;
        #[unroll]
        for run in 0..spec.layout.runs {
            #[unroll]
            for item in 0..spec.layout.run_len {
                let key = keys.get(run, item);
                let digits = ordering.ordinal(key, spec.format) >> Limb::cast_from(self.shift);
                let matches = digits >> Limb::cast_from(self.bits) == self.prefix;
                if matches & (keys.place(run) + item < count) {
                    tallies.add(u32::cast_from(digits) & ((1u32 << self.bits) - 1));
                    if self.sets_aside {
                        aside[first + fetch_add::<u32>(&mut self.cursor, 0usize, 1u32) as usize] =
                            key;
                    }
                }
            }
        }
    }
}
