//! One block's choice among the candidates of a level, in shared memory; see [`super::descent`].

use super::descent::{MOST_SORTED, Spec};
use super::results::Span;
use crate::block;
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, Limb, Ordering, Value};
use crate::device::radix_select::find_threshold;
use crate::device::radix_sort::count_before;
use crate::fold::Fold;
use crate::operator::Operator;
use cubecl::prelude::*;

/// Candidates that a thread has in flight.
const BATCH: u32 = 8;

/// How many groups of `2^shift` keys a span touches.
#[cube]
pub(super) fn entries_of(span: &Span, shift: u32) -> usize {
    ((span.end - 1) >> shift as usize) + 1 - (span.start >> shift as usize)
}

/// The candidates of one level, in order.
#[derive(CubeType)]
pub(super) struct Field {
    ordinals: Shared<[Limb]>,
    /// The numbers of the chosen candidates.
    chosen: Shared<[u16]>,
    /// The entries that were chosen one level up, in one half or the other.
    parents: Shared<[u64]>,
    half: u32,
    /// Whether the candidates are those entries' children, and not all entries of the span.
    has_parents: bool,
    /// The children of the first parent that lie before the span.
    skipped: u32,
    pub len: u32,
    /// An entry stands for `2^shift` keys.
    shift: u32,
    group_bits: u32,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Field {
    pub fn new(span: &Span, shift: u32, group_bits: u32, #[comptime] spec: Spec) -> Field {
        let capacity = comptime!(spec.capacity as usize);
        Field {
            ordinals: Shared::<[Limb]>::new_slice(capacity),
            chosen: Shared::<[u16]>::new_slice(capacity),
            parents: Shared::<[u64]>::new_slice(comptime!(2 * spec.most_parents())),
            half: 0u32,
            has_parents: false,
            skipped: 0u32,
            len: entries_of(span, shift) as u32,
            shift,
            group_bits,
            spec,
        }
    }

    fn entry(&self, candidate: u32, span: &Span) -> usize {
        let mut entry = (span.start >> self.shift as usize) + candidate as usize;
        if comptime!(self.spec.has_pyramid) {
            if self.has_parents {
                let child = candidate + self.skipped;
                let parent =
                    self.parents[(self.half + (child >> self.group_bits)) as usize] as usize;
                let within = child & ((1u32 << self.group_bits) - 1);
                entry = (parent << self.group_bits as usize) + within as usize;
            }
        }
        entry
    }

    /// From the level whose entries begin at `start`.
    pub fn load(&mut self, entries: &[Key], start: usize, span: &Span, ordering: &Ordering) {
        let spec = self.spec;
        let batch = comptime!(BATCH.min(spec.capacity.div_ceil(spec.threads)));
        for first in range_stepped(UNIT_POS_X, self.len, comptime!(batch * spec.threads)) {
            let mut keys = Sequence::<Key>::new();
            #[unroll]
            for item in 0..batch {
                let candidate = u32::min(first + comptime!(item * spec.threads), self.len - 1);
                keys.push(entries[start + self.entry(candidate, span)]);
            }
            #[unroll]
            for item in 0..batch {
                let candidate = first + comptime!(item * spec.threads);
                if candidate < self.len {
                    let key = keys[comptime!(item as usize)];
                    self.ordinals[candidate as usize] = ordering.ordinal(key, spec.grouping.format);
                }
            }
        }
        if spec.has_pyramid {
            self.favour_if_partial(0u32, span);
            self.favour_if_partial(self.len - 1, span);
        }
    }

    /// By the thread that loaded the candidate.
    fn favour_if_partial(&mut self, candidate: u32, span: &Span) {
        let (entry, shift) = (self.entry(candidate, span), self.shift as usize);
        let is_partial = (entry << shift < span.start) | ((entry + 1) << shift > span.end);
        if is_partial & (candidate % self.spec.threads == UNIT_POS_X) {
            self.ordinals[candidate as usize] = Limb::from_int(0);
        }
    }

    /// Lists the `count` best in `chosen`, in order. It starts and ends with a barrier.
    pub fn choose(&mut self, count: u32) {
        let (format, threads) = comptime!((self.spec.grouping.format, self.spec.threads));
        let threshold = find_threshold(&self.ordinals, self.len, count, format, threads);
        let (prefix, ties) = (threshold.prefix, threshold.ties);
        // An odd number for each thread keeps the threads in separate banks.
        let each = ((self.len + threads - 1) / threads) | 1;
        let start = u32::min(UNIT_POS_X * each, self.len);
        let end = u32::min(start + each, self.len);
        let mut own = 0u32;
        for candidate in start..end {
            let digits = threshold.digits_of(self.ordinals[candidate as usize]);
            own += (digits < prefix) as u32 + select(digits == prefix, 0x1_0000u32, 0u32);
        }
        let earlier =
            block::scan::<u32>(Fold::<u32>::of(own), threads, threads, false, Operator::SUM).before;
        let earlier = select(earlier.exists, earlier.value, 0u32);
        let mut ties_left = ties - u32::min(earlier >> 16, ties);
        let mut place = (earlier & 0xffff) + ties - ties_left;
        for candidate in start..select(own == 0, start, end) {
            let digits = threshold.digits_of(self.ordinals[candidate as usize]);
            let is_taken_tie = (digits == prefix) & (ties_left != 0);
            if (digits < prefix) | is_taken_tie {
                self.chosen[place as usize] = candidate as u16;
                place += 1;
                ties_left -= is_taken_tie as u32;
            }
        }
        sync_cube();
    }

    /// Makes the children of the `count` chosen the candidates. One barrier.
    pub fn go_down(&mut self, count: u32, span: &Span) {
        let half = comptime!(self.spec.most_parents() as u32) - self.half;
        for place in range_stepped(UNIT_POS_X, count, self.spec.threads) {
            let entry = self.entry(self.chosen[place as usize] as u32, span);
            self.parents[(half + place) as usize] = entry as u64;
        }
        sync_cube();
        let (bits, shift) = (self.group_bits as usize, self.shift - self.group_bits);
        let first = (self.parents[half as usize] as usize) << bits;
        let end = (self.parents[(half + count - 1) as usize] as usize + 1) << bits;
        let span_end = ((span.end - 1) >> shift as usize) + 1;
        self.skipped = (usize::max(span.start >> shift as usize, first) - first) as u32;
        self.len =
            (count << self.group_bits) - self.skipped - (end - usize::min(end, span_end)) as u32;
        self.half = half;
        self.has_parents = count != 0;
        self.shift = shift;
    }

    /// Writes the `count` chosen keys from `first` on.
    pub fn deliver(&self, keys: &[Key], target: &mut Pairs, first: usize, count: u32, span: &Span) {
        let spec = self.spec;
        let room = comptime!(if spec.sorts { MOST_SORTED.min(spec.threads) as usize } else { 1 });
        let mut finalists = Shared::<[Limb]>::new_aligned_slice(room, 32usize);
        let quads = (count + 3) / 4;
        if spec.sorts {
            if UNIT_POS_X < 4 * quads {
                let candidate = self.chosen[u32::min(UNIT_POS_X, count - 1) as usize];
                let ordinal = self.ordinals[candidate as usize];
                finalists[UNIT_POS_X as usize] =
                    select(UNIT_POS_X < count, ordinal, Limb::max_value());
            }
            sync_cube();
        }
        for place in range_stepped(UNIT_POS_X, count, spec.threads) {
            let index = self.entry(self.chosen[place as usize] as u32, span);
            let key = keys[index];
            let mut rank = place;
            if spec.sorts {
                rank = count_before(&finalists, 0u32, quads, finalists[place as usize], place);
            }
            let within = Value::cast_from(index - span.start);
            target.deliver(first + rank as usize, key, within, spec.grouping.format);
        }
    }
}
