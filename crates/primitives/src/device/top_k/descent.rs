//! Top-k by one block for each row or segment, which goes down the pyramid of [`super::summaries`].
//!
//! The `k` best keys lie in the `k` groups whose best keys are best. So the block chooses among the
//! entries of a level that fits in shared memory, then among the children of those, and so on down to
//! the keys. Entries stay in order and the earlier of equal ones win, so that holds for ties too.
//!
//! A segment's first and last group may reach beyond it. They count as the best there can be, and two
//! more are chosen for their sake. No distribution of the keys changes how many are read.

use super::Job;
use super::bucket::find_bucket;
use super::results::{Grouping, Rows, Span};
use super::summaries::{self, LEAST_GROUP, level_start};
use crate::block::{self, BINS, Tallies};
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, Limb, Ordering, Value};
use crate::device::radix_sort::count_before;
use crate::device::tiling;
use crate::fold::Fold;
use crate::fused::shapes;
use crate::operator::Operator;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::any::Any;
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Result};

const MOST_CANDIDATES: usize = 1 << 14;
/// Rows up to so long get no pyramid: if there are many, and if there are too few to fill the device.
const SHORT_ROWS: [usize; 2] = [1 << 10, 1 << 13];
/// Up to so many results, and no more than it has threads, a block sorts them itself.
const MOST_SORTED: u32 = 256;
/// Candidates that a thread has in flight.
const BATCH: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The most candidates on any level.
    capacity: usize,
    group_bits: u32,
    levels: u32,
}

impl Shape {
    /// `None` if the keys are too wide, or the children of `k` groups too many.
    pub fn of(job: &Job) -> Option<Self> {
        let device = job.device.capabilities();
        let candidate_bytes = job.format.limb_bits() as usize / 8 + 2 + 16 / LEAST_GROUP;
        let fitting = (device.max_shared_bytes - 4096) / candidate_bytes;
        let most = MOST_CANDIDATES.min(1 << fitting.ilog2());
        let rounded = |len: usize| len.next_power_of_two().max(BINS as usize);
        let chosen = job.k + 2;
        let short = SHORT_ROWS[usize::from(are_few(job))].max(2 * LEAST_GROUP * chosen);
        if job.format.is_wide() {
            return None;
        }
        if job.longest <= short.min(most) {
            return Some(Self { capacity: rounded(job.longest), group_bits: 0, levels: 0 });
        }
        let greatest = summaries::greatest_group(job).min(most / chosen);
        if greatest < LEAST_GROUP {
            return None;
        }
        // With one level, this makes its entries as many as the children of the chosen.
        let mean = job.keys.len() / job.rows;
        let group_bits = (2 * mean / chosen).isqrt().clamp(LEAST_GROUP, greatest).ilog2();
        let children = chosen << group_bits;
        let top = ((mean >> group_bits) + 2).min(2 * children);
        let capacity = rounded(children.max(top)).min(most);
        let entries = |level: u32| (job.longest >> (level * group_bits)) + 2;
        let levels = (1..).find(|&level| entries(level) <= capacity)?;
        Some(Self { capacity, group_bits, levels })
    }
}

fn are_few(job: &Job) -> bool {
    job.rows <= job.device.capabilities().multiprocessors as usize
}

pub(super) fn launch(job: &Job, Shape { capacity, group_bits, levels }: Shape) -> Result {
    let (device, capabilities) = (job.device, job.device.capabilities());
    let entries = level_start(job.keys.len(), group_bits, levels + 1);
    let (_scratch, [pyramid]) = device.scratch([entries * job.format.key_size()])?;
    let pyramid = pyramid.reinterpret(job.keys.element())?;
    summaries::build(job, &pyramid, group_bits, levels)?;

    let config: DescentConfig = device.config(job.problem)?;
    let items = config.items_per_thread / if are_few(job) { 2 } else { 1 };
    let warps = (capacity as u32 / items / capabilities.lanes).clamp(1, 32);
    let threads = tiling::threads_of(warps, capabilities);
    let spec = Spec {
        grouping: Grouping::of(job),
        threads,
        capacity: capacity as u32,
        has_pyramid: levels != 0,
        sorts: job.is_sorted && job.k <= MOST_SORTED.min(threads) as usize,
    };
    let blocks = job.rows.min(128 * capabilities.multiprocessors as usize);
    let arguments = (job.keys, &pyramid, job.target, job, job.mask(), group_bits);
    // SAFETY: offsets are clamped to the keys; the pyramid has a level at which any segment fits the
    // capacity, as do the children of the chosen; and the outputs have `k` places for each.
    unsafe { device.launch(descend::expand, blocks, arguments, spec) }?;
    if spec.sorts { Ok(()) } else { job.sort_results() }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct DescentConfig {
    /// Candidates for each thread, which gives the block's size. Few rows get twice the threads.
    items_per_thread: u32,
}

impl Config for DescentConfig {
    const KERNEL: &str = "top_k";

    fn generic(_: &Capabilities, _: &Problem) -> Self {
        Self { items_per_thread: 8 }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        [4, 8, 16, 32].map(|items_per_thread| Self { items_per_thread }).into()
    }

    fn check(&self, _: &Capabilities, _: &Problem) -> Result<(), String> {
        let is_legal = self.items_per_thread >= 2 && self.items_per_thread.is_power_of_two();
        is_legal.then_some(()).ok_or("items_per_thread is a power of two from 2 up".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    grouping: Grouping,
    threads: u32,
    capacity: u32,
    has_pyramid: bool,
    sorts: bool,
}

impl Spec {
    fn most_parents(self) -> usize {
        if self.has_pyramid { self.capacity as usize / LEAST_GROUP } else { 1 }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.grouping.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.grouping.offsets)
    }
}

#[cube]
fn descend(
    keys: &[Key],
    pyramid: &[Key],
    target: &mut Pairs,
    rows: &mut Rows,
    ordering: &Ordering,
    group_bits: u32,
    #[comptime] spec: Spec,
) {
    let k = usize::min(rows.k, comptime!(spec.capacity as usize)) as u32;
    for row in range_stepped(CUBE_POS_X as usize, rows.count, CUBE_COUNT_X as usize) {
        let span = rows.span(row, spec.grouping);
        let first = row * rows.k;
        if span.start < span.end {
            let mut level = 0u32;
            if spec.has_pyramid {
                while entries_of(&span, level * group_bits) > comptime!(spec.capacity as usize) {
                    level += 1;
                }
            }
            let mut field = Field::new(&span, level * group_bits, group_bits, spec);
            loop {
                if level == 0 {
                    field.load(keys, 0usize, &span, ordering);
                } else if spec.has_pyramid {
                    let start = level_start(keys.len(), group_bits, level);
                    field.load(pyramid, start, &span, ordering);
                }
                let chosen = u32::min(field.len, select(level == 0, k, k + 2));
                field.choose(chosen);
                if (level == 0) | comptime!(!spec.has_pyramid) {
                    break;
                }
                field.go_down(chosen, &span);
                level -= 1;
            }
            field.deliver(keys, target, first, u32::min(field.len, k), &span);
        }
        let unfilled = span.end - span.start + UNIT_POS_X as usize;
        for place in range_stepped(unfilled, rows.k, comptime!(spec.threads as usize)) {
            rows.pad(target, first + place, spec.grouping.format);
        }
        sync_cube();
    }
}

/// How many groups of `2^shift` keys a span touches.
#[cube]
fn entries_of(span: &Span, shift: u32) -> usize {
    ((span.end - 1) >> shift as usize) + 1 - (span.start >> shift as usize)
}

/// The candidates of one level, in order.
#[derive(CubeType)]
struct Field {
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
    len: u32,
    /// An entry stands for `2^shift` keys.
    shift: u32,
    group_bits: u32,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Field {
    fn new(span: &Span, shift: u32, group_bits: u32, #[comptime] spec: Spec) -> Field {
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
    fn load(&mut self, entries: &[Key], start: usize, span: &Span, ordering: &Ordering) {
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
    fn choose(&mut self, count: u32) {
        let spec = self.spec;
        let mut tallies = Tallies::new(BINS, 1u32, spec.threads);
        // Candidates whose leading digits are below `prefix` are chosen, as are `ties` that have it.
        let mut prefix = Limb::from_int(0);
        let mut ties = count;
        let mut shift = comptime!(8 * spec.grouping.format.key_size() as u32).runtime();
        loop {
            shift -= 8;
            tallies.clear();
            sync_cube();
            for candidate in range_stepped(UNIT_POS_X, self.len, spec.threads) {
                let digits = self.ordinals[candidate as usize] >> Limb::cast_from(shift);
                if digits >> Limb::from_int(8) == prefix {
                    tallies.add(u32::cast_from(digits) & 255);
                }
            }
            sync_cube();
            let bucket = find_bucket::<u32>(&tallies.counts, 0usize, ties - 1, BINS, spec.threads);
            prefix = prefix * Limb::from_int(256) + Limb::cast_from(bucket.digit);
            ties -= bucket.before;
            if (shift == 0) | (ties == bucket.len) {
                break;
            }
        }
        self.list(prefix, shift, ties);
    }

    fn list(&mut self, prefix: Limb, shift: u32, ties: u32) {
        let threads = self.spec.threads;
        // An odd number for each thread keeps the threads in separate banks.
        let each = ((self.len + threads - 1) / threads) | 1;
        let start = u32::min(UNIT_POS_X * each, self.len);
        let end = u32::min(start + each, self.len);
        let mut own = 0u32;
        for candidate in start..end {
            let digits = self.ordinals[candidate as usize] >> Limb::cast_from(shift);
            own += (digits < prefix) as u32 + select(digits == prefix, 0x1_0000u32, 0u32);
        }
        let earlier =
            block::scan::<u32>(Fold::<u32>::of(own), threads, threads, false, Operator::SUM).before;
        let earlier = select(earlier.exists, earlier.value, 0u32);
        let mut ties_left = ties - u32::min(earlier >> 16, ties);
        let mut place = (earlier & 0xffff) + ties - ties_left;
        for candidate in start..select(own == 0, start, end) {
            let digits = self.ordinals[candidate as usize] >> Limb::cast_from(shift);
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
    fn go_down(&mut self, count: u32, span: &Span) {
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
    fn deliver(&self, keys: &[Key], target: &mut Pairs, first: usize, count: u32, span: &Span) {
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
