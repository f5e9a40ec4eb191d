//! One read of the keys that counts the values of all their digits.

use super::bin_counts::{Count, bind_count};
use super::pieces::{Pieces, TILES};
use crate::block::{BINS, Layout, Runs, Tallies};
use crate::device::ordering::{Key, KeyFormat, Limb, Ordering, Window};
use crate::device::tiling::{self, items_from};
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::instructions::byte_of;
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::words::to_words;
use warpsmith_runtime::kernel::{Length, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct HistogramConfig {
    pub threads_per_block: u32,
    pub runs_per_thread: u32,
    /// Lanes count into separate copies, in separate banks, so that no distribution makes them wait.
    pub copies: u32,
    pub blocks_per_multiprocessor: u32,
}

impl Config for HistogramConfig {
    const KERNEL: &str = "radix_sort_histogram";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let fitting = device.max_shared_bytes / (problem.element.size() * BINS as usize * 4);
        let (warps, runs_per_thread, copies) = match problem.size_class {
            ..=18 => (8, 1, 2),
            20..=22 => (32, 2, 8),
            _ => (32, 4, 32),
        };
        let copies = device.lanes.min(copies).min(1 << fitting.max(1).ilog2());
        Self {
            threads_per_block: tiling::threads_of(warps, device),
            runs_per_thread,
            copies,
            blocks_per_multiprocessor: 1,
        }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let mut candidates = Vec::new();
        for (warps, blocks_per_multiprocessor) in [(8, 1), (16, 1), (32, 1), (32, 2)] {
            for (runs_per_thread, copies) in
                [(1, 1), (2, 4), (2, 8), (4, 8), (4, 16), (4, 32), (8, 32)]
            {
                candidates.push(Self {
                    threads_per_block: warps * device.lanes,
                    runs_per_thread,
                    copies,
                    blocks_per_multiprocessor,
                });
            }
        }
        candidates
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        tiling::check_range("runs_per_thread", self.runs_per_thread, 16)?;
        tiling::check_range("blocks_per_multiprocessor", self.blocks_per_multiprocessor, 32)?;
        if !self.copies.is_power_of_two() || self.copies > device.lanes {
            return Err(format!("copies is a power of two up to {}", device.lanes));
        }
        tiling::check_shared(problem.element.size() * (BINS * self.copies) as usize * 4, device)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub format: KeyFormat,
    pub wide_counts: bool,
    pub threads: u32,
    pub layout: Layout,
    pub copies: u32,
}

impl Spec {
    fn bins(self) -> u32 {
        self.format.key_size() as u32 * BINS
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
        bind_count(scope, self.wide_counts);
    }
}

/// Adds to `counts`, by digit and bin. Also zeroes `look_back`, which the passes use.
///
/// A block counts fewer than 2^32 keys.
#[cube]
pub(super) fn count_digits(
    keys: &[Key],
    counts: &mut [Count],
    look_back: &mut [Vector<u32, Const<4>>],
    length: &mut Length,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let mut tallies = Tallies::new(comptime!(spec.bins()), spec.copies, spec.threads);
    tallies.clear();
    let words = look_back.len();
    zero(look_back, words, spec);
    sync_cube();
    let share = Share { first: 0usize, len: length.get(), turn: CUBE_POS_X, turns: CUBE_COUNT_X };
    tally_share(&mut tallies, keys, &share, ordering, spec);
    hand_in(&tallies, counts, 0u32, spec);
}

/// [`count_digits`] for each long segment. A block takes neighbouring tiles, so it meets few segments.
#[cube]
pub(super) fn count_listed_digits(
    keys: &[Key],
    counts: &mut [Count],
    look_back: &mut [Vector<u32, Const<4>>],
    pieces: &mut Pieces,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let mut tallies = Tallies::new(comptime!(spec.bins()), spec.copies, spec.threads);
    let tiles = pieces.count(TILES);
    let quads_per_tile = comptime!(BINS as usize / if spec.wide_counts { 2 } else { 4 });
    zero(look_back, tiles as usize * quads_per_tile, spec);
    let each = (tiles + CUBE_COUNT_X - 1) / CUBE_COUNT_X;
    let mut number = CUBE_POS_X * each;
    let end = u32::min(number + each, tiles);
    while number < end {
        let tile = pieces.get(TILES, number);
        number = u32::min(number + tile.parts - tile.part, end);
        let last = pieces.get(TILES, number - 1);
        let len = last.first + last.len as usize - tile.first;
        tallies.clear();
        sync_cube();
        let share = Share { first: tile.first, len, turn: 0u32, turns: 1u32 };
        tally_share(&mut tallies, keys, &share, ordering, spec);
        hand_in(&tallies, counts, tile.row, spec);
        sync_cube();
    }
}

#[cube]
fn zero(quads: &mut [Vector<u32, Const<4>>], count: usize, #[comptime] spec: Spec) {
    let threads = comptime!(spec.threads as usize);
    let first = CUBE_POS_X as usize * threads + UNIT_POS_X as usize;
    for quad in range_stepped(first, count, CUBE_COUNT_X as usize * threads) {
        quads[quad] = Vector::new(0u32);
    }
}

/// Keys at which several blocks take turns, and this block's turn.
#[derive(CubeType)]
struct Share {
    first: usize,
    len: usize,
    turn: u32,
    turns: u32,
}

/// One barrier, at the end.
#[cube]
fn tally_share(
    tallies: &mut Tallies,
    keys: &[Key],
    share: &Share,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let warps = comptime!(spec.threads / layout.width);
    let stretch = comptime!(layout.items() as usize);
    let mut next = (share.turn * warps + warp_index()) as usize * stretch;
    while next < share.len {
        let count = items_from(share.len, next, comptime!(layout.items()));
        let held = Runs::<Key>::load(keys, share.first + next, count, layout);
        if count == comptime!(layout.items()) {
            tally(tallies, &held, count, ordering, true, spec);
        } else {
            tally(tallies, &held, count, ordering, false, spec);
        }
        next += (share.turns * warps) as usize * stretch;
    }
    sync_cube();
}

#[cube]
fn hand_in(tallies: &Tallies, counts: &mut [Count], row: u32, #[comptime] spec: Spec) {
    for bin in range_stepped(UNIT_POS_X, comptime!(spec.bins()), spec.threads) {
        let total = tallies.total(bin);
        if total != 0 {
            let word = row as usize * comptime!(spec.bins() as usize) + bin as usize;
            fetch_add::<Count>(counts, word, Count::cast_from(total));
        }
    }
}

#[cube]
fn tally(
    tallies: &mut Tallies,
    keys: &Runs<Key>,
    count: u32,
    ordering: &Ordering,
    #[comptime] is_whole: bool,
    #[comptime] spec: Spec,
) {
    let format = spec.format;
    let digits = comptime!(format.key_size());
    let mut windows = Sequence::<Window>::new();
    #[unroll]
    for limb in 0..comptime!(digits.div_ceil(8) as u32) {
        // Digits past the bit range are never read, so any shift within the key will do for them.
        windows.push(ordering.window(
            (ordering.begin + comptime!(64 * limb)) % comptime!(8 * digits as u32),
            format,
        ));
    }
    #[unroll]
    for run in 0..spec.layout.runs {
        #[unroll]
        for item in 0..spec.layout.run_len {
            let exists = if is_whole { true.runtime() } else { keys.place(run) + item < count };
            if exists {
                let key = keys.get(run, item);
                #[unroll]
                for limb in 0..comptime!(digits.div_ceil(8)) {
                    let words = to_words::<Limb>(windows.index(limb).read(key, format));
                    #[unroll]
                    for digit in 0..comptime!(digits.min(8)) {
                        let bin = byte_of(words[comptime!(digit / 4)], comptime!(digit as u32 % 4));
                        tallies.add(bin + comptime!((8 * limb + digit) as u32 * BINS));
                    }
                }
            }
        }
    }
}
