//! Scans across the threads of a block.

use crate::fold::{Fold, Scanned};
use crate::operator::Operator;
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::shuffle;
use warpsmith_runtime::kernel::{lane, lanes, warp_index};

/// How many of `count` things fall into the `size` places from `first` on.
#[cube]
pub(crate) fn share(count: u32, first: u32, #[comptime] size: u32) -> u32 {
    u32::min(u32::max(count, first) - first, size)
}

/// Gives each thread that takes part the fold of those before it, and every thread the total. One barrier.
///
/// The first `count` of the block's `threads` take part; see [`warp::scan`] for the rest.
#[cube]
pub fn scan<V: CubePrimitive>(
    own: Fold<V>,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) -> Scanned<V> {
    let lanes = lanes();
    let in_warp = select(count >= threads, lanes, share(count, warp_index() * lanes, lanes));
    let within = warp::scan_lanes::<V>(own, in_warp, lanes, segmented, operator);
    let warps = (count + lanes - 1) / lanes;
    let across =
        across_warps::<V>(within.total, lane() + 1 == in_warp, warps, threads, segmented, operator);
    Scanned::<V> { before: across.before.then(within.before, operator), total: across.total }
}

/// [`scan`] with one fold for each of the first `count` warps, which its first lane holds.
#[cube]
pub fn scan_warps<V: CubePrimitive>(
    own: Fold<V>,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) -> Scanned<V> {
    across_warps::<V>(own, lane() == 0, count, threads, segmented, operator)
}

/// Up to so many warps, each thread folds their totals by itself, which takes no shuffles.
const FEW_WARPS: u32 = 8;

/// In each of the first `count` warps, the one lane that `holds` its fold passes it on.
#[cube]
fn across_warps<V: CubePrimitive>(
    own: Fold<V>,
    holds: bool,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) -> Scanned<V> {
    let lanes = lanes();
    let warps = comptime!(threads / lanes);
    let mut values = Shared::<[V]>::new_aligned_slice(comptime!(warps as usize), 32usize);
    let mut closed = Shared::<[u32]>::new_slice(comptime!(warps as usize));
    if holds {
        values[warp_index() as usize] = own.value;
        if segmented {
            closed[warp_index() as usize] = own.closed as u32;
        }
    }
    sync_cube();

    let mut before = Fold::<V>::empty();
    let mut total = Fold::<V>::empty();
    let is_serial = comptime!(warps <= FEW_WARPS && !segmented);
    #[unroll]
    for warp in 0..comptime!(if is_serial { warps } else { 0 }) {
        before.value = select(warp_index() == warp, total.value, before.value);
        total = total.then(Fold::<V>::new(values[warp as usize], count > warp, false), operator);
    }
    if is_serial {
        before.exists = (warp_index() != 0) & (warp_index() < count);
    }
    // One round, unless the block has more warps than a warp has lanes.
    #[unroll]
    for round in 0..comptime!(if is_serial { 0 } else { warps.div_ceil(lanes) }) {
        let first = comptime!(round * lanes);
        let width = comptime!(lanes.min(warps - first));
        let source = (first + u32::min(lane(), comptime!(width - 1))) as usize;
        let is_closed = if segmented { closed[source] != 0 } else { false.runtime() };
        let fold = Fold::<V>::new(values[source], true, is_closed);
        let scanned = warp::scan::<V>(fold, share(count, first, width), width, segmented, operator);
        let place = warp_index() - first;
        let value = shuffle::<V>(scanned.before.value, place);
        let is_closed = if segmented {
            shuffle::<u32>(scanned.before.closed as u32, place) != 0
        } else {
            false.runtime()
        };
        if place < width {
            before = total.then(
                Fold::<V>::new(value, (place != 0) & (warp_index() < count), is_closed),
                operator,
            );
        }
        total = total.then(scanned.total, operator);
    }
    Scanned::<V> { before, total }
}
