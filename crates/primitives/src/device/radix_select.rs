//! A block's radix selection: from the counts of a digit's values to the one that a rank falls in.

use super::ordering::{KeyFormat, Limb};
use crate::block::{self, BINS, Tallies};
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

/// Ordinals whose digits from `shift` up are below the `prefix` are chosen, as are the first `ties` that have it.
#[derive(CubeType)]
pub(super) struct Threshold {
    pub prefix: Limb,
    shift: u32,
    pub ties: u32,
}

#[cube]
impl Threshold {
    pub fn digits_of(&self, ordinal: Limb) -> Limb {
        ordinal >> Limb::cast_from(self.shift)
    }
}

/// That of the `count` least of `len` ordinals in shared memory, at least one. It starts with a barrier.
#[cube]
pub(super) fn find_threshold(
    ordinals: &[Limb],
    len: u32,
    count: u32,
    #[comptime] format: KeyFormat,
    #[comptime] threads: u32,
) -> Threshold {
    let mut tallies = Tallies::new(BINS, 1u32, threads);
    let mut prefix = Limb::from_int(0);
    let mut ties = count;
    let mut shift = comptime!(8 * format.key_size() as u32).runtime();
    loop {
        shift -= 8;
        tallies.clear();
        sync_cube();
        for place in range_stepped(UNIT_POS_X, len, threads) {
            let digits = ordinals[place as usize] >> Limb::cast_from(shift);
            if digits >> Limb::from_int(8) == prefix {
                tallies.add(u32::cast_from(digits) & 255);
            }
        }
        sync_cube();
        let bucket = find_bucket::<u32>(&tallies.counts, 0usize, ties - 1, BINS, threads);
        prefix = prefix * Limb::from_int(256) + Limb::cast_from(bucket.digit);
        ties -= bucket.before;
        if (shift == 0) | (ties == bucket.len) {
            break;
        }
    }
    Threshold { prefix, shift, ties }
}
