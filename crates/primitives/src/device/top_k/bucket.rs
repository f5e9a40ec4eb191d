//! The step of a radix selection: from the counts of a digit's values to the one that a rank falls in.

use crate::block;
use crate::fold::Fold;
use crate::operator::Operator;
use cubecl::prelude::*;

/// The keys that have one value of a digit.
#[derive(CubeType)]
pub(super) struct Bucket<C: Int> {
    pub digit: u32,
    /// The keys with a lesser digit, and with this one.
    pub before: C,
    pub len: C,
}

/// The bucket of key number `rank`, which exists, by the `bins` counts from `first` on. For a whole
/// block. Two barriers, after which the counts are free.
#[cube]
pub(super) fn find_bucket<C: Int>(
    counts: &[C],
    first: usize,
    rank: C,
    #[comptime] bins: u32,
    #[comptime] threads: u32,
) -> Bucket<C> {
    let owned = comptime!(bins.div_ceil(threads));
    let zero = C::from_int(0);
    let mut own = Array::<C>::new(comptime!(owned as usize));
    let mut sum = C::from_int(0);
    #[unroll]
    for bin in 0..owned {
        let digit = UNIT_POS_X * owned + bin;
        let count = counts[first + u32::min(digit, comptime!(bins - 1)) as usize];
        own[bin as usize] =
            select((digit < bins) | comptime!(owned * threads == bins), count, zero);
        sum += own[bin as usize];
    }
    let scanned = block::scan::<C>(Fold::<C>::of(sum), threads, threads, false, Operator::SUM);
    let mut before = select(scanned.before.exists, scanned.before.value, zero);
    let mut found = Shared::<[C]>::new_slice(3usize);
    if (before <= rank) & (rank < before + sum) {
        #[unroll]
        for bin in 0..owned {
            if (before <= rank) & (rank < before + own[bin as usize]) {
                found[0] = C::cast_from(UNIT_POS_X * owned + bin);
                found[1] = before;
                found[2] = own[bin as usize];
            }
            before += own[bin as usize];
        }
    }
    sync_cube();
    Bucket::<C> { digit: u32::cast_from(found[0]), before: found[1], len: found[2] }
}
