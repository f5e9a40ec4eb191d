//! Reduction across the lanes of a warp.

use crate::fold::Fold;
use crate::operator::{Operator, Rule, combine};
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::instructions::{
    ballot, fold_across_warp, shuffle_down, shuffle_xor,
};
use warpsmith_runtime::kernel::{element_of, has_ptx, lane, lanes, place_in_group};

/// Folds, in lane order, the values of the first `count` lanes of each logical warp. The first lane
/// of each holds the result.
#[cube]
pub fn reduce<V: CubePrimitive>(
    value: V,
    count: u32,
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let folded = if has_instruction::<V>(width, operator) {
        by_instruction::<V>(value, lane() < count, operator)
    } else {
        // In a whole warp, no operand of the first lane is missing, and the others do not matter.
        let is_unchecked = (count >= width) & comptime!(operator.is_total());
        let reach = select(is_unchecked, width, count - u32::min(place_in_group(width), count));
        fold_upwards::<V>(value, reach, width, operator)
    };
    Fold::<V>::new(folded, count != 0, false)
}

/// Folds, in lane order, the values of each logical warp. All its lanes hold the same result.
#[cube]
pub fn reduce_to_all<V: CubePrimitive>(
    value: V,
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> V {
    if has_instruction::<V>(width, operator) {
        by_instruction::<V>(value, true, operator)
    } else {
        let mut folded = value;
        #[unroll]
        for step in 0..comptime!(width.ilog2()) {
            let distance = comptime!(1u32 << step);
            let other = shuffle_xor::<V>(folded, distance);
            let is_upper = (UNIT_POS_X & distance != 0) & comptime!(!operator.commutes());
            let first = select(is_upper, other, folded);
            folded = combine::<V>(first, select(is_upper, folded, other), operator);
        }
        folded
    }
}

/// Folds, in lane order, each segment of each logical warp. A segment starts at its warp's first lane
/// and where `is_head` holds, and that lane holds its result.
#[cube]
pub fn reduce_segments<V: CubePrimitive>(
    value: V,
    is_head: bool,
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> V {
    let later_heads = ballot(is_head) >> 1 >> lane();
    let end = 1u32 << (comptime!(width - 1) - place_in_group(width));
    fold_upwards::<V>(value, u32::trailing_zeros(later_heads | end) + 1, width, operator)
}

/// The fold of `reach` lanes from this one on, for a lane that the one below does not reach.
#[cube]
fn fold_upwards<V: CubePrimitive>(
    value: V,
    reach: u32,
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> V {
    let mut folded = value;
    #[unroll]
    for step in 0..comptime!(width.ilog2()) {
        let distance = comptime!(1u32 << step);
        let above = shuffle_down::<V>(folded, distance);
        if reach > distance {
            folded = combine::<V>(folded, above, operator);
        }
    }
    folded
}

#[cube]
fn has_instruction<V: CubePrimitive>(
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> comptime_type!(bool) {
    let element = element_of::<V>();
    let lanes = lanes();
    let is_new_enough = has_ptx(80u32);
    comptime!(is_new_enough && width == lanes && instruction(operator.rule, element).is_some())
}

/// Its name, and the value that changes nothing.
fn instruction(rule: Rule, element: ElementType) -> Option<(&'static str, u32)> {
    match (rule, element.is_signed_integer()) {
        _ if !element.is_integer() || element.size() > 4 => None,
        (Rule::Sum, _) => Some(("add.u32", 0)),
        (Rule::Min, false) => Some(("min.u32", u32::MAX)),
        (Rule::Max, false) => Some(("max.u32", 0)),
        (Rule::Min, true) => Some(("min.s32", i32::MAX.cast_unsigned())),
        (Rule::Max, true) => Some(("max.s32", i32::MIN.cast_unsigned())),
        (Rule::Custom { .. }, _) => None,
    }
}

#[cube]
fn by_instruction<V: CubePrimitive>(
    value: V,
    exists: bool,
    #[comptime] operator: Operator<V>,
) -> V {
    let element = element_of::<V>();
    let found = comptime!(instruction(operator.rule, element).unwrap_or_default());
    let word = select(exists, u32::cast_from(value), comptime!(found.1));
    V::cast_from(fold_across_warp(word, comptime!(found.0)))
}
