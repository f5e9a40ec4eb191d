//! Reduction across the lanes of a warp.

use crate::fold::Fold;
use crate::operator::{Operator, combine};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::shuffle_down;
use warpsmith_runtime::kernel::place_in_group;

/// Folds, in lane order, the values of the first `count` lanes of each logical warp of `width`
/// lanes, a power of two. The first lane of each holds the result.
#[cube]
pub fn reduce<V: CubePrimitive>(
    value: V,
    count: u32,
    #[comptime] width: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let place = place_in_group(width);
    let mut folded = value;
    #[unroll]
    for step in 0..comptime!(width.ilog2()) {
        let distance = comptime!(1u32 << step);
        let above = shuffle_down::<V>(folded, distance);
        if place + distance < count {
            folded = combine::<V>(folded, above, operator);
        }
    }
    Fold::<V>::new(folded, count != 0, false)
}
