//! Counting in shared memory.
//!
//! If the bins do not fit there, neighbouring blocks each take a *window* of them and read the same
//! samples, which then mostly come from the L2 cache. Bytes are counted as they are, and put into
//! their bins at the end.

use super::binning::{Binner, Binning, Method};
use crate::block::{Layout, Runs, Tallies};
use crate::device::tiling::{Key, items_from};
use crate::fused::{Reader, Recipe, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::words::{from_words, to_words};
use warpsmith_runtime::kernel::{Length, Slot, block_index, warp_index};
use warpsmith_runtime::launch::Specialization;

define_scalar!(pub(super) Count);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    /// Of the samples and the edges.
    pub recipes: [Recipe; 2],
    pub count: ElementType,
    pub method: Method,
    pub channels: u32,
    pub counted: u32,
    /// The counters in shared memory; 0 if samples are counted in device memory.
    pub window: u32,
    pub copies: u32,
    pub threads: u32,
    pub layout: Layout,
}

impl Spec {
    fn element(self) -> ElementType {
        self.recipes[0].element()
    }

    fn counts_bytes(self) -> bool {
        self.element().size() == 1
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    /// Clearing so many counts fills the device, and no shared memory keeps two blocks apart.
    fn needs_idle_device(&self) -> bool {
        self.window == 0
    }

    fn bind_types(&self, scope: &Scope) {
        Key::bind(scope, self.element());
        Binning::bind_types(scope, self.element());
        scope.register_type::<Count>(self.count.stored().0);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
pub(super) fn count_samples(
    samples: &Reader<Key>,
    binner: &Binner,
    counts: &mut [Count],
    length: &mut Length,
    parts: u32,
    windows: u32,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    // Atomics cannot be predicated, so samples of no concern go to one more counter.
    let mut tallies = Tallies::new(comptime!(spec.window + 1), spec.copies, spec.threads);
    tallies.clear();
    sync_cube();

    let all = length.get();
    let first_counter = block_index() as u32 % windows * spec.window;
    let (warps, stretch) = comptime!((spec.threads / layout.width, layout.items() as usize));
    let mut first = (block_index() as u32 / windows * warps + warp_index()) as usize * stretch;
    while first < all {
        let len = items_from(all, first, comptime!(layout.items()));
        let held = samples.load(first, len, layout);
        // Written twice so that whole stretches compile without checks.
        if len == comptime!(layout.items()) {
            tally(&mut tallies, counts, &held, binner, first, len, first_counter, true, spec);
        } else {
            tally(&mut tallies, counts, &held, binner, first, len, first_counter, false, spec);
        }
        first += (parts * warps) as usize * stretch;
    }
    sync_cube();

    for own in range_stepped(UNIT_POS_X, spec.window, spec.threads) {
        let total = tallies.total(own);
        let mut counter = first_counter + own;
        if comptime!(spec.counts_bytes()) {
            let mut byte = Sequence::<u32>::new();
            byte.push(own);
            counter = counter_of(from_words::<Key>(&byte, 0usize), own / 256, binner, spec);
        }
        if (total != 0) & ((counter as usize) < counts.len()) {
            fetch_add::<Count>(counts, counter as usize, Count::cast_from(total));
        }
    }
}

/// Past all counters for a sample that has none.
#[cube]
fn counter_of(sample: Key, channel: u32, binner: &Binner, #[comptime] spec: Spec) -> u32 {
    let bin = binner.bin(sample, comptime!(spec.element()), spec.method);
    if comptime!(spec.channels == 1) {
        bin
    } else {
        select(bin < binner.bins, channel * binner.bins + bin, u32::MAX)
    }
}

#[cube]
fn tally(
    tallies: &mut Tallies,
    counts: &mut [Count],
    held: &Runs<Key>,
    binner: &Binner,
    first: usize,
    len: u32,
    first_counter: u32,
    #[comptime] is_whole: bool,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    // In device memory, each stretch of a lane's samples with one counter takes one addition.
    let mut pending = 0u32;
    let mut repeats = 0u32;
    #[unroll]
    for run in 0..layout.runs {
        let first_channel = if comptime!(layout.run_len % spec.channels == 0) {
            0u32.runtime()
        } else {
            ((first % comptime!(spec.channels as usize)) as u32 + held.place(run)) % spec.channels
        };
        #[unroll]
        for item in 0..layout.run_len {
            let exists = (held.place(run) + item < len) | is_whole;
            let channel = if comptime!(spec.channels == 1) {
                first_channel
            } else {
                (first_channel + item) % spec.channels
            };
            let is_skipped = comptime!(
                layout.run_len % spec.channels == 0 && item % spec.channels >= spec.counted
            );
            if comptime!(!is_skipped) {
                let sample = held.get(run, item);
                let counter = if comptime!(spec.counts_bytes()) {
                    let bits = to_words::<Key>(sample);
                    channel * 256 + bits[0]
                } else {
                    counter_of(sample, channel, binner, spec)
                };
                let counter = select(exists, counter, u32::MAX);
                if comptime!(spec.window != 0) {
                    tallies.add(u32::min(counter - first_counter, spec.window));
                } else {
                    if counter != pending {
                        hand_in(counts, pending, repeats);
                    }
                    repeats = select(counter == pending, repeats + 1, 1u32);
                    pending = counter;
                }
            }
        }
    }
    hand_in(counts, pending, repeats);
}

#[cube]
fn hand_in(counts: &mut [Count], counter: u32, samples: u32) {
    if (samples != 0) & ((counter as usize) < counts.len()) {
        fetch_add::<Count>(counts, counter as usize, Count::cast_from(samples));
    }
}
