//! Scans across the lanes of a warp.

use crate::fold::{Fold, Scanned};
use crate::operator::{Operator, Rule, combine, subtract};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{
    add_from_below, ballot, can_add_from_below, lanes_below, shuffle, shuffle_up,
};
use warpsmith_runtime::kernel::{element_of, lane, lanes};

/// The fold of this lane's value and those of the `reach` lanes below it.
///
/// `reach` is `lane()` for the whole warp, `lane() % width` for narrower logical warps, the distance
/// to the segment's first lane for segments, and 0 for a lane without an item. It is below `width`.
#[cube]
pub fn inclusive_scan<V: CubePrimitive>(
    value: V,
    reach: u32,
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> V {
    let mut folded = value;
    #[unroll]
    for step in 0..comptime!(width.next_power_of_two().ilog2()) {
        let distance = comptime!(1u32 << step);
        let below = shuffle_up::<V>(folded, distance);
        if reach >= distance {
            folded = combine::<V>(below, folded, operator);
        }
    }
    folded
}

/// [`inclusive_scan`] without this lane's own value.
#[cube]
pub fn exclusive_scan<V: CubePrimitive>(
    value: V,
    reach: u32,
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let inclusive = inclusive_scan::<V>(value, reach, width, operator);
    Fold::<V>::new(without_own::<V>(inclusive, value, operator), reach != 0, false)
}

/// The previous lane's `inclusive` value, for a lane that continues its fold.
#[cube]
fn without_own<V: CubePrimitive>(inclusive: V, own: V, #[comptime] operator: Operator<V>) -> V {
    let element = element_of::<V>();
    if comptime!(operator.rule == Rule::Sum && element.is_integer()) {
        subtract::<V>(inclusive, own)
    } else {
        shuffle_up::<V>(inclusive, 1u32)
    }
}

/// Gives each lane that takes part the fold of the lanes below it, and every lane the total.
///
/// The first `count` lanes take part, `width` at most; `own.exists` is not read, and `own.closed`
/// only if `segmented`. The association of the operands depends on nothing but the lane numbers.
#[cube]
pub fn scan<V: CubePrimitive>(
    own: Fold<V>,
    count: u32,
    #[comptime] width: u32,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) -> Scanned<V> {
    let scanned = scan_lanes::<V>(own, count, width, segmented, operator);
    let lanes = lanes();
    let total = shuffle::<V>(scanned.total.value, (count + lanes - 1) % lanes);
    let total = Fold::<V>::new(total, scanned.total.exists, scanned.total.closed);
    Scanned::<V> { before: scanned.before, total }
}

/// [`scan`], but only the last lane that takes part has the total's value.
#[cube]
pub(crate) fn scan_lanes<V: CubePrimitive>(
    own: Fold<V>,
    count: u32,
    #[comptime] width: u32,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) -> Scanned<V> {
    let takes_part = lane() < count;
    let mut starts = 0u32;
    let mut reach = lane();
    if segmented {
        starts = ballot(own.closed & takes_part);
        let up_to_here = starts & (lanes_below() * 2 + 1);
        reach -= 31 - u32::leading_zeros(up_to_here | 1);
    }
    let can_add = can_add_from_below::<V>();
    let mut inclusive = own.value;
    if comptime!(can_add && !segmented && operator.rule == Rule::Sum) {
        #[unroll]
        for step in 0..comptime!(width.next_power_of_two().ilog2()) {
            inclusive = add_from_below::<V>(inclusive, comptime!(1u32 << step));
        }
    } else {
        inclusive =
            inclusive_scan::<V>(own.value, select(takes_part, reach, 0u32), width, operator);
    }
    let before = if segmented {
        shuffle_up::<V>(inclusive, 1u32)
    } else {
        without_own::<V>(inclusive, own.value, operator)
    };
    Scanned::<V> {
        before: Fold::<V>::new(before, (lane() != 0) & takes_part, starts & lanes_below() != 0),
        total: Fold::<V>::new(inclusive, count != 0, starts != 0),
    }
}
