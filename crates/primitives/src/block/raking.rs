//! Reductions and scans of the items that a block's threads hold in arrays.
//!
//! Each thread folds its own items, and one warp *rakes* those folds: each of its lanes takes a few
//! from shared memory. That takes far fewer instructions than shuffles in every warp do.

use super::scans::share;
use crate::fold::{Fold, Scanned};
use crate::operator::Operator;
use crate::team::Tile;
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::words::size_of_type;
use warpsmith_runtime::kernel::{lane, lanes, warp_index};

/// Folds the first `count` of the block's blocked `items`, in order. The first thread holds the
/// result, and the others an empty fold. One barrier.
#[cube]
pub fn reduce_items<V: CubePrimitive>(
    items: &Array<V>,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let (lanes, each) = (lanes(), items.len());
    let own = fold_own::<V>(items, own_items(count, comptime!(each as u32), threads), operator);
    let folds = post::<V>(own.value, threads);
    let mut total = V::cast_from(0u32);
    if warp_index() == 0 {
        let rake = Rake::<V>::new(&folds, holders(count, each), threads, operator);
        total = warp::reduce::<V>(rake.fold.value, rake.lanes, lanes, operator).value;
    }
    Fold::<V>::new(total, (UNIT_POS_X == 0) & (count != 0), false)
}

/// Scans the first `count` of a block's blocked `items` in place, from `initial` on, and gives every
/// thread the fold of both. An exclusive scan leaves the first item arbitrary if `initial` is empty.
/// Two barriers.
#[cube]
pub fn scan_items<V: CubePrimitive>(
    items: &mut Array<V>,
    count: u32,
    initial: Fold<V>,
    #[comptime] inclusive: bool,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let each = items.len();
    let own_count = own_items(count, comptime!(each as u32), threads);
    let own = fold_own::<V>(&*items, own_count, operator);
    let scanned = scan_by_raking::<V>(own.value, holders(count, each), initial, threads, operator);
    scan_own::<V>(items, own_count, scanned.before, inclusive, operator);
    scanned.total
}

/// Of the first `count` threads' values, from `initial` on. Two barriers.
#[cube]
fn scan_by_raking<V: CubePrimitive>(
    own: V,
    count: u32,
    initial: Fold<V>,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<V>,
) -> Scanned<V> {
    let (lanes, mut folds) = (lanes(), post::<V>(own, threads));
    // The first warps of all blocks would share one scheduler.
    if warp_index() == any_below(CUBE_POS_X, comptime!(threads / lanes)) {
        let rake = Rake::<V>::new(&folds, count, threads, operator);
        let scanned = warp::scan_lanes::<V>(rake.fold, rake.lanes, lanes, false, operator);
        let before = initial.then(scanned.before, operator);
        #[unroll]
        for index in 0..rake.running.len() {
            let own = Fold::<V>::new(rake.running[index], rake.fold.exists, false);
            folds[raked_slot::<V>(index, threads)] = before.then(own, operator).value;
        }
    }
    sync_cube();
    Scanned::<V> {
        before: fold_before::<V>(&folds, UNIT_POS_X, initial, threads),
        total: fold_before::<V>(&folds, count, initial, threads),
    }
}

/// The fold of `initial` and all threads before that one, among the raked `folds`.
#[cube]
fn fold_before<V: CubePrimitive>(
    folds: &[V],
    thread: u32,
    initial: Fold<V>,
    #[comptime] threads: u32,
) -> Fold<V> {
    let (is_first, previous) = (thread == 0, folds[slot::<V>(thread, true, threads)]);
    let value = select(is_first & initial.exists, initial.value, previous);
    Fold::<V>::new(value, initial.exists | !is_first, false)
}

/// A number that follows no pattern in `seed`.
#[cube]
fn any_below(seed: u32, #[comptime] end: u32) -> u32 {
    (((seed * 0x9e37_79b1u32) >> 16) * end) >> 16
}

/// One lane's share of the threads' folds.
#[derive(CubeType)]
struct Rake<V: CubePrimitive> {
    /// The fold up to each of them, and that of all.
    running: Array<V>,
    fold: Fold<V>,
    /// The lanes that have any.
    lanes: u32,
}

#[cube]
impl<V: CubePrimitive> Rake<V> {
    fn new(
        posted: &[V],
        count: u32,
        #[comptime] threads: u32,
        #[comptime] operator: Operator<V>,
    ) -> Rake<V> {
        let lanes = lanes();
        let each = comptime!((threads / lanes) as usize);
        let mut running = Array::<V>::new(each);
        #[unroll]
        for index in 0..each {
            running[index] = posted[raked_slot::<V>(index, threads)];
        }
        let size = comptime!(each as u32);
        let own_count = select(count >= threads, size, share(count, lane() * size, size));
        scan_own::<V>(&mut running, own_count, Fold::<V>::empty(), true, operator);
        let fold = Fold::<V>::new(running[comptime!(each - 1)], own_count != 0, false);
        Rake::<V> { running, fold, lanes: holders(count, each) }
    }
}

/// Each thread's value. One barrier.
#[cube]
fn post<V: CubePrimitive>(own: V, #[comptime] threads: u32) -> Shared<[V]> {
    let rows = rows::<V>(threads);
    let mut folds = Shared::<[V]>::new_aligned_slice(comptime!(rows.slots as usize), 32usize);
    folds[slot::<V>(UNIT_POS_X, false, threads)] = own;
    sync_cube();
    folds
}

/// The threads' folds in shared memory, in a row for each raking lane.
#[derive(Clone, Copy)]
struct Rows {
    len: u32,
    /// The slots before the first row, of which the first thread may read the last.
    margin: u32,
    /// A gap of one access follows every few rows, so that eight lanes use all the banks.
    gap: u32,
    rows_per_gap: u32,
    slots: u32,
}

impl Rows {
    fn new(threads: u32, lanes: u32, size: usize) -> Self {
        let len = threads / lanes;
        let access = Tile::of_block(lanes, len).access_len(size);
        let shared_bits = (len / access).trailing_zeros().min(3);
        let (gap, rows_per_gap) = (if shared_bits == 0 { 0 } else { access }, 8 >> shared_bits);
        let margin = 2 * access;
        Self {
            len,
            margin,
            gap,
            rows_per_gap,
            slots: margin + threads + lanes / rows_per_gap * gap,
        }
    }
}

#[cube]
fn rows<V: CubePrimitive>(#[comptime] threads: u32) -> comptime_type!(Rows) {
    let (lanes, size) = (lanes(), size_of_type::<V>());
    comptime!(Rows::new(threads, lanes, size))
}

/// The slot of a thread's fold, or of the one before it.
#[cube]
fn slot<V: CubePrimitive>(
    thread: u32,
    #[comptime] is_previous: bool,
    #[comptime] threads: u32,
) -> usize {
    let rows = rows::<V>(threads);
    let between_gaps = comptime!(rows.len * rows.rows_per_gap);
    // Counted from one gap earlier, so that nothing is negative.
    let gaps = (thread + comptime!(between_gaps - is_previous as u32)) / between_gaps;
    (thread + gaps * rows.gap + comptime!(rows.margin - rows.gap - is_previous as u32)) as usize
}

/// The slot of one of the folds that this lane rakes.
#[cube]
fn raked_slot<V: CubePrimitive>(#[comptime] index: usize, #[comptime] threads: u32) -> usize {
    let rows = rows::<V>(threads);
    (lane() * rows.len + lane() / rows.rows_per_gap * rows.gap) as usize
        + comptime!(rows.margin as usize + index)
}

/// The threads that have any of the first `count` blocked items.
#[cube]
fn holders(count: u32, #[comptime] each: usize) -> u32 {
    (count + comptime!(each as u32 - 1)) / comptime!(each as u32)
}

/// How many of the first `count` blocked items are this thread's.
#[cube]
pub(super) fn own_items(count: u32, #[comptime] each: u32, #[comptime] threads: u32) -> u32 {
    select(count >= comptime!(each * threads), each, share(count, UNIT_POS_X * each, each))
}

#[cube]
fn fold_own<V: CubePrimitive>(
    items: &Array<V>,
    count: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let mut fold = Fold::<V>::empty();
    #[unroll]
    for item in 0..items.len() {
        fold =
            fold.then(Fold::<V>::new(items[item], count > comptime!(item as u32), false), operator);
    }
    fold
}

#[cube]
fn scan_own<V: CubePrimitive>(
    items: &mut Array<V>,
    count: u32,
    before: Fold<V>,
    #[comptime] inclusive: bool,
    #[comptime] operator: Operator<V>,
) {
    let mut fold = Fold::<V>::new(before.value, before.exists, false);
    #[unroll]
    for item in 0..items.len() {
        let after =
            fold.then(Fold::<V>::new(items[item], count > comptime!(item as u32), false), operator);
        items[item] = if inclusive { after.value } else { fold.value };
        fold = after;
    }
}
