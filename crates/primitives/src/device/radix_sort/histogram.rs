//! One read of the keys that counts the values of all their digits.

use super::bin_counts::{Count, bind_count};
use super::keys::{Key, KeyFormat, Limb, Ordering, Window};
use crate::block::{BINS, Layout, Runs, Tallies};
use crate::device::tiling::{self, items_from};
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::instructions::byte_of;
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::words::to_words;
use warpsmith_runtime::kernel::{Length, block_index, warp_index};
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

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
        bind_count(scope, self.wide_counts);
    }
}

/// Adds to `counts`, by row, digit and bin. Also zeroes `look_back`, which the passes use.
///
/// A block counts fewer than 2^32 keys.
#[cube]
pub(super) fn count_digits(
    keys: &[Key],
    counts: &mut [Count],
    look_back: &mut [Vector<u32, Const<4>>],
    length: &mut Length,
    ordering: &Ordering,
    row_len: usize,
    blocks_per_row: u32,
    blocks: usize,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let digits = comptime!(spec.format.key_size() as u32);
    let mut tallies = Tallies::new(comptime!(digits * BINS), spec.copies, spec.threads);
    tallies.clear();
    let threads = comptime!(spec.threads as usize);
    for word in range_stepped(
        block_index() * threads + UNIT_POS_X as usize,
        look_back.len(),
        blocks * threads,
    ) {
        look_back[word] = Vector::new(0u32);
    }
    sync_cube();

    let len = usize::min(row_len, length.get());
    let row = (block_index() as u32 / blocks_per_row) as usize;
    let warps = comptime!(spec.threads / layout.width);
    let stretch = comptime!(layout.items() as usize);
    let mut next =
        (block_index() as u32 % blocks_per_row * warps + warp_index()) as usize * stretch;
    while next < len {
        let count = items_from(len, next, comptime!(layout.items()));
        let held = Runs::<Key>::load(keys, row * row_len + next, count, layout);
        if count == comptime!(layout.items()) {
            tally(&mut tallies, &held, count, ordering, true, spec);
        } else {
            tally(&mut tallies, &held, count, ordering, false, spec);
        }
        next += (blocks_per_row * warps) as usize * stretch;
    }
    sync_cube();

    for bin in range_stepped(UNIT_POS_X, comptime!(digits * BINS), spec.threads) {
        let total = tallies.total(bin);
        if total != 0 {
            fetch_add::<Count>(
                counts,
                row * comptime!((digits * BINS) as usize) + bin as usize,
                Count::cast_from(total),
            );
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
