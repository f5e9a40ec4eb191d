//! Adding up the sums of tiles or of ranks, and the device's test for convergence.

use crate::exchange::SUMS;
use crate::stencil::{Precision, Real, THREADS};
use cubecl::prelude::*;
use warpsmith_primitives::{Operator, block};
use warpsmith_runtime::kernel::{Literal, block_index};

/// A block for each iteration adds up its sums in so many lists, in a fixed order, so that all ranks
/// get the same bits. It stops the solve if that total is at most the `limit`.
#[cube]
pub(super) fn add_up(
    sums: &[Real],
    lists: usize,
    totals: &mut [Real],
    first_total: usize,
    has_stopped: &mut [u32],
    limit: &Literal,
    #[comptime] _precision: Precision,
) {
    let step = block_index();
    let mut own = Real::from_int(0);
    for list in range_stepped(UNIT_POS_X as usize, lists, THREADS as usize) {
        own += sums[list * SUMS + step];
    }
    let total = block::reduce::<Real>(own, THREADS, THREADS, Operator::<Real>::SUM).value;
    if UNIT_POS_X == 0 {
        totals[first_total + step] = total;
        if total <= limit.get::<Real>() {
            has_stopped[0] = 1;
        }
    }
}
