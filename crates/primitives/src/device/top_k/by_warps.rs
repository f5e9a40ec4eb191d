//! Top-k by one warp for each short row or segment, where `k` is at most its lanes.
//!
//! The lanes hold the best keys so far, in order. Of each warp's width of further keys, those that
//! beat the last of them go in, best first, so no order of the keys takes more than `k` steps for it.
//! Segments that turn out too long are [listed](super::listing).

use super::listing::{self, enlist};
use super::results::{Grouping, Rows};
use super::{Job, descent};
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, Limb, Ordering, Value};
use crate::device::tiling::threads_of;
use crate::fused::shapes;
use crate::operator::Operator;
use crate::warp;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle, shuffle_up};
use warpsmith_runtime::kernel::{block_index, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;

/// Keys that a lane has in flight.
const BATCH: u32 = 8;
const NO_PLACE: u32 = u32::MAX;

/// The longest row that a warp takes. It waits for each batch, which only other warps can hide.
fn most_keys(job: &Job) -> usize {
    let device = job.device.capabilities();
    let batches = if job.rows >= 16 * device.multiprocessors as usize { 16 } else { 4 };
    (batches * BATCH * device.lanes) as usize
}

pub(super) fn suits(job: &Job) -> bool {
    let are_mostly_short = job.segments.is_some() && 2 * job.mean_len() <= most_keys(job);
    let are_short = job.longest <= most_keys(job) || are_mostly_short;
    job.k <= job.device.capabilities().lanes as usize && are_short && !job.leaves_blocks_idle()
}

/// `shape` is that for the long segments.
pub(super) fn launch(job: &Job, shape: descent::Shape) -> Result {
    let (device, most_keys) = (job.device, most_keys(job));
    let spec = Spec {
        grouping: Grouping::of(job),
        threads: threads_of(4, device.capabilities()),
        enlists: job.longest > most_keys,
    };
    let blocks = job.rows.div_ceil((spec.threads / device.capabilities().lanes) as usize);
    listing::launch(job, most_keys, spec.enlists.then_some(shape), |list| {
        let arguments = (job.keys, job.target, list, job, job.mask(), most_keys);
        // SAFETY: offsets are clamped to the keys, the list to its length, and the outputs have `k`
        // places for each row.
        unsafe { device.launch(keep_best::expand, blocks, arguments, spec) }
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    grouping: Grouping,
    threads: u32,
    enlists: bool,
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
fn keep_best(
    keys: &[Key],
    target: &mut Pairs,
    list: &mut [u64],
    rows: &mut Rows,
    ordering: &Ordering,
    most_keys: usize,
    #[comptime] spec: Spec,
) {
    let (lanes, format) = (lanes(), comptime!(spec.grouping.format));
    let wanted = block_index() * comptime!((spec.threads / lanes) as usize) + warp_index() as usize;
    let row = usize::min(wanted, rows.count - 1);
    let span = rows.span(row, spec.grouping);
    let is_long = span.end - span.start > most_keys;
    if spec.enlists {
        if is_long & (row == wanted) & (lane() == 0) {
            enlist(list, row, span.end);
        }
    }
    if !is_long & (row == wanted) {
        let len = (span.end - span.start) as u32;
        let mut leaders = Leaders::new(rows.k as u32);
        for first in range_stepped(0u32, len, comptime!(BATCH * lanes)) {
            let mut batch = Sequence::<Key>::new();
            #[unroll]
            for item in 0..BATCH {
                let place = u32::min(first + comptime!(item * lanes) + lane(), len - 1);
                batch.push(keys[span.start + place as usize]);
            }
            #[unroll]
            for item in 0..BATCH {
                let start = first + comptime!(item * lanes);
                if start < len {
                    let ordinal = ordering.ordinal(batch[comptime!(item as usize)], format);
                    leaders.admit(ordinal, start, start + lane() < len);
                }
            }
        }
        let output = row * rows.k + lane() as usize;
        if lane() < u32::min(leaders.k, len) {
            let key = keys[span.start + leaders.place as usize];
            target.deliver(output, key, Value::cast_from(leaders.place), format);
        } else if lane() < leaders.k {
            rows.pad(target, output, format);
        }
    }
}

/// The best keys so far: lane `i` has the one of rank `i`.
#[derive(CubeType)]
struct Leaders {
    ordinal: Limb,
    place: u32,
    /// The ordinal of rank `k - 1`.
    bar: Limb,
    admitted: u32,
    k: u32,
}

#[cube]
impl Leaders {
    fn new(k: u32) -> Leaders {
        let worst = Limb::max_value();
        Leaders { ordinal: worst, place: NO_PLACE, bar: worst, admitted: 0u32, k }
    }

    /// The lanes' keys are those from place `first` on, which follows all that were offered before.
    fn admit(&mut self, ordinal: Limb, first: u32, exists: bool) {
        let lanes = lanes();
        let mut waits = exists & ((ordinal < self.bar) | (self.admitted < self.k));
        while ballot(waits) != 0 {
            let offered = select(waits, ordinal, Limb::max_value());
            let best = warp::reduce_to_all::<Limb>(offered, lanes, Operator::MIN);
            let owner = u32::trailing_zeros(ballot(waits & (ordinal == best)));
            let ahead = shuffle_up::<Limb>(self.ordinal, 1u32);
            let place_ahead = shuffle_up::<u32>(self.place, 1u32);
            let yields = (self.ordinal > best) | (lane() >= self.admitted);
            let follows = ((ahead > best) & (lane() != 0)) | (lane() > self.admitted);
            self.ordinal = select(follows, ahead, select(yields, best, self.ordinal));
            self.place = select(follows, place_ahead, select(yields, first + owner, self.place));
            self.admitted += 1;
            self.bar = shuffle::<Limb>(self.ordinal, self.k - 1);
            waits &= (lane() != owner) & ((ordinal < self.bar) | (self.admitted < self.k));
        }
    }
}
