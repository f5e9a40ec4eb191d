//! Reduction across the threads of a block.

use super::scans::{scan_warps, share};
use crate::fold::Fold;
use crate::operator::Operator;
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{lanes, warp_index};

/// Folds, in thread order, the values of the first `count` of the block's `threads`. Every thread
/// holds the result. One barrier.
#[cube]
pub fn reduce<V: CubePrimitive>(
    value: V,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let lanes = lanes();
    let in_warp = select(count >= threads, lanes, share(count, warp_index() * lanes, lanes));
    let within = warp::reduce::<V>(value, in_warp, lanes, operator);
    reduce_warps::<V>(within.value, (count + lanes - 1) / lanes, threads, operator)
}

/// [`reduce`] with one value for each of the first `count` warps, which its first lane holds.
#[cube]
pub fn reduce_warps<V: CubePrimitive>(
    value: V,
    count: u32,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    scan_warps::<V>(Fold::<V>::of(value), count, threads, false, operator).total
}
