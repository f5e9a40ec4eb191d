//! Reductions and scans of the items that a block's threads hold in arrays.
//!
//! Each thread folds its own items, and one warp *rakes* those folds: each of its lanes takes a few
//! from shared memory. That takes far fewer instructions than shuffles in every warp do.

use super::scans::share;
use crate::fold::Fold;
use crate::operator::Operator;
use crate::team::Tile;
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::words::size_of_type;
use warpsmith_runtime::kernel::{lane, lanes, place_in_group, warp_index};

/// Folds the first `count` of the block's blocked `items`, in order. The first thread holds the
/// result, and the others an empty fold. One barrier.
#[cube]
pub fn reduce_items<V: CubePrimitive>(
    items: &Array<V>,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let lanes = lanes();
    let folds = post_folds::<V>(items, count, threads, operator);
    let mut total = V::cast_from(0u32);
    if warp_index() == 0 {
        let rake = Rake::<V>::new(&folds, holders(count, items.len()), threads, operator);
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
    let lanes = lanes();
    let mut folds = post_folds::<V>(&*items, count, threads, operator);
    // The first warps of all blocks would share one scheduler.
    if warp_index() == any_below(CUBE_POS_X, comptime!(threads / lanes)) {
        let mut rake = Rake::<V>::new(&folds, holders(count, items.len()), threads, operator);
        let scanned = warp::scan_lanes::<V>(rake.fold, rake.lanes, lanes, false, operator);
        let before = initial.then(scanned.before, operator);
        let through = scan_own::<V>(&mut rake.folds, rake.count, before, false, operator);
        #[unroll]
        for index in 0..rake.folds.len() {
            folds[raked_slot::<V>(index, threads)] = rake.folds[index];
        }
        if lane() + 1 == u32::max(rake.lanes, 1) {
            folds[comptime!(threads as usize)] = through.value;
        }
    }
    sync_cube();
    let before =
        Fold::<V>::new(folds[own_slot::<V>(threads)], initial.exists | (UNIT_POS_X != 0), false);
    let each = items.len();
    scan_own::<V>(
        items,
        own_items(count, comptime!(each as u32), threads),
        before,
        inclusive,
        operator,
    );
    Fold::<V>::new(folds[comptime!(threads as usize)], initial.exists | (count != 0), false)
}

/// A number that follows no pattern in `seed`.
#[cube]
fn any_below(seed: u32, #[comptime] end: u32) -> u32 {
    (((seed * 0x9e37_79b1u32) >> 16) * end) >> 16
}

/// One lane's share of the threads' folds.
#[derive(CubeType)]
struct Rake<V: CubePrimitive> {
    folds: Array<V>,
    /// How many of those exist, and their fold.
    count: u32,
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
        let mut folds = Array::<V>::new(each);
        #[unroll]
        for index in 0..each {
            folds[index] = posted[raked_slot::<V>(index, threads)];
        }
        let size = comptime!(each as u32);
        let own_count = select(count >= threads, size, share(count, lane() * size, size));
        let fold = fold_own::<V>(&folds, own_count, operator);
        Rake::<V> { folds, count: own_count, fold, lanes: holders(count, each) }
    }
}

/// Each thread's fold, and room for one more. One barrier.
#[cube]
fn post_folds<V: CubePrimitive>(
    items: &Array<V>,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<V>,
) -> Shared<[V]> {
    let each = items.len();
    let mut folds = Shared::<[V]>::new_aligned_slice(comptime!(threads as usize + 1), 32usize);
    folds[own_slot::<V>(threads)] =
        fold_own::<V>(items, own_items(count, comptime!(each as u32), threads), operator).value;
    sync_cube();
    folds
}

#[cube]
fn own_slot<V: CubePrimitive>(#[comptime] threads: u32) -> usize {
    let group = group_len::<V>(threads);
    (swizzled::<V>(UNIT_POS_X >> comptime!(group.ilog2()), threads) + place_in_group(group))
        as usize
}

/// The slot of one of the folds that this lane rakes.
#[cube]
fn raked_slot<V: CubePrimitive>(#[comptime] index: usize, #[comptime] threads: u32) -> usize {
    let (lanes, group) = (lanes(), group_len::<V>(threads));
    let number = lane() * comptime!(threads / lanes / group) + comptime!(index as u32 / group);
    swizzled::<V>(number, threads) as usize + comptime!(index % group as usize)
}

/// The folds that one access of a raking lane moves.
#[cube]
fn group_len<V: CubePrimitive>(#[comptime] threads: u32) -> comptime_type!(u32) {
    let (lanes, size) = (lanes(), size_of_type::<V>());
    comptime!(Tile::of_block(lanes, threads / lanes).access_len(size))
}

/// Where a group starts. Each lane's groups change places, so that eight lanes use all the banks.
#[cube]
fn swizzled<V: CubePrimitive>(number: u32, #[comptime] threads: u32) -> u32 {
    let (lanes, group) = (lanes(), group_len::<V>(threads));
    let bits = comptime!((threads / lanes / group).trailing_zeros());
    (number ^ ((number >> comptime!(bits.max(3))) & comptime!((1u32 << bits.min(3)) - 1))) * group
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

/// Returns the fold of `before` and the items.
#[cube]
fn scan_own<V: CubePrimitive>(
    items: &mut Array<V>,
    count: u32,
    before: Fold<V>,
    #[comptime] inclusive: bool,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let mut fold = Fold::<V>::new(before.value, before.exists, false);
    #[unroll]
    for item in 0..items.len() {
        let after =
            fold.then(Fold::<V>::new(items[item], count > comptime!(item as u32), false), operator);
        items[item] = if inclusive { after.value } else { fold.value };
        fold = after;
    }
    fold
}
