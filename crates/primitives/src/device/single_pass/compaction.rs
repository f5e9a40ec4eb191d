//! Writing a warp's marked items side by side.

use super::Tiling;
use crate::block::{Layout, Runs};
use crate::device::marks::Marks;
use crate::fused::Writer;
use crate::operator::Operator;
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{shuffle, sync_warp};
use warpsmith_runtime::kernel::memory::{append_if, cursor_at};
use warpsmith_runtime::kernel::words::{from_words, to_words, word_count};
use warpsmith_runtime::kernel::{Fault, Faults, lane, lanes, warp_index};

/// For each of this lane's runs, the marks in the warp before it.
#[derive(CubeType)]
pub(in crate::device) struct Ranks {
    before_run: Sequence<u32>,
    /// All marks of the warp.
    pub total: u32,
}

#[cube]
impl Ranks {
    /// The counts of several runs share a word, and so one scan.
    pub fn of(marks: &Marks, #[comptime] layout: Layout) -> Ranks {
        let bits = comptime!(if layout.round_len() < 256 { 8u32 } else { 16 });
        let mask = comptime!((1u32 << bits) - 1);
        let mut before_run = Sequence::<u32>::new();
        let mut total = 0u32;
        #[unroll]
        for word in 0..comptime!(layout.runs.div_ceil(32 / bits)) {
            let first = comptime!(word * (32 / bits));
            let fields = comptime!((layout.runs - first).min(32 / bits));
            let mut own = 0u32;
            #[unroll]
            for field in 0..fields {
                own += u32::count_ones(marks.of_run(comptime!(first + field)))
                    << comptime!(field * bits);
            }
            let inclusive = warp::inclusive_scan::<u32>(own, lane(), layout.width, Operator::SUM);
            let rounds = shuffle::<u32>(inclusive, comptime!(layout.width - 1));
            #[unroll]
            for field in 0..fields {
                before_run.push(total + (((inclusive - own) >> comptime!(field * bits)) & mask));
                total += (rounds >> comptime!(field * bits)) & mask;
            }
        }
        Ranks { before_run, total }
    }

    /// From the ranks of the heads of runs to those of their tails. An item that is not among the
    /// `starts` has one tail fewer before it than heads. A run that `comes_in` from the warp before
    /// has no head here, and one that `goes_on` no tail.
    pub fn of_tails(&self, starts: &Marks, comes_in: u32, goes_on: u32) -> Ranks {
        let mut before_run = Sequence::<u32>::new();
        #[unroll]
        for run in 0..self.before_run.len() {
            let is_within = !starts.get(comptime!(run as u32), 0u32);
            before_run.push(self.before_run[run] + comes_in - is_within as u32);
        }
        Ranks { before_run, total: self.total + comes_in - goes_on }
    }
}

/// Stores that a lane has in flight.
const BATCH: u32 = 4;

/// Shared memory for each warp's stretch, in slots of type `S`. Items may be narrower than that.
#[derive(CubeType)]
pub(in crate::device) struct Staging<S: CubePrimitive> {
    slots: Shared<[S]>,
    #[cube(comptime)]
    layout: Layout,
}

#[cube]
impl<S: CubePrimitive> Staging<S> {
    pub fn new(#[comptime] is_used: bool, #[comptime] tiling: Tiling) -> Staging<S> {
        let len = comptime!(if is_used { tiling.tile_len() as usize } else { 1 });
        Staging::<S> {
            slots: Shared::<[S]>::new_aligned_slice(len, 32usize),
            layout: tiling.layout,
        }
    }

    /// Puts the marked items in order into the warp's slots from `first` on.
    pub fn fill<T: CubePrimitive>(
        &mut self,
        items: &Runs<T>,
        marks: &Marks,
        ranks: &Ranks,
        first: u32,
    ) {
        #[unroll]
        for run in 0..comptime!(self.layout.runs) {
            let mut own = Sequence::<T>::new();
            #[unroll]
            for item in 0..comptime!(self.layout.run_len) {
                own.push(items.get(run, item));
            }
            self.fill_run::<T>(&own, marks, ranks, first, run);
        }
    }

    /// [`fill`](Self::fill) for one run.
    pub fn fill_run<T: CubePrimitive>(
        &mut self,
        items: &Sequence<T>,
        marks: &Marks,
        ranks: &Ranks,
        first: u32,
        #[comptime] run: u32,
    ) {
        let slot = self.own(first) + ranks.before_run[comptime!(run as usize)];
        let mut cursor = cursor_at::<S>(&self.slots, slot);
        #[unroll]
        for item in 0..comptime!(self.layout.run_len) {
            let staged = resized::<T, S>(items[comptime!(item as usize)]);
            cursor = append_if::<S>(&mut self.slots, cursor, staged, marks.bit(run, item));
        }
    }

    /// Writes `count` of the warp's slots, from `first` on, to `target` from `start` on, or else
    /// backwards from just before it. They are then free again.
    pub fn flush<T: CubePrimitive>(
        &self,
        first: u32,
        count: u32,
        target: &Writer<T>,
        start: usize,
        faults: &mut Faults,
        #[comptime] backwards: bool,
    ) {
        let lanes = lanes();
        let room = if backwards { start } else { usize::max(target.len, start) - start };
        let kept = usize::min(count as usize, room) as u32;
        if kept != count {
            faults.report(Fault::OutputFull);
        }
        let lowest = if backwards { start - kept as usize } else { start };
        // Each round of stores starts on a line of the target.
        let skew = lowest as u32 % lanes;
        sync_warp();
        for round in range_stepped(0u32, kept + skew, comptime!(BATCH * lanes)) {
            #[unroll]
            for step in 0..BATCH {
                let place = round + lane() + comptime!(step * lanes) - skew;
                if place < kept {
                    let slot = self.own(first) + if backwards { kept - 1 - place } else { place };
                    target.put(lowest + place as usize, resized::<S, T>(self.slots[slot as usize]));
                }
            }
        }
        sync_warp();
    }

    fn own(&self, slot: u32) -> u32 {
        warp_index() * comptime!(self.layout.items()) + slot
    }
}

/// The low bits of `value`, with zeros above them.
#[cube]
fn resized<A: CubePrimitive, B: CubePrimitive>(value: A) -> B {
    let mut words = to_words::<A>(value);
    let (have, need) = (word_count::<A>(), word_count::<B>());
    #[unroll]
    for _ in 0..comptime!(need.saturating_sub(have)) {
        words.push(0u32.runtime());
    }
    from_words::<B>(&words, 0usize)
}
