//! How a tile learns how many keys the earlier tiles of its row have in each bin.
//!
//! Each tile has a word per bin: a count, whether the count includes all earlier tiles of the row,
//! and the parity of the pass. Every pass rewrites every word, so the other parity means "not yet".
//! A tile posts its own counts before it waits for anything, and waits only for tiles that were
//! drawn before it, so the wait ends.

use crate::block::{self, BINS};
use crate::fold::Fold;
use crate::operator::Operator;
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::memory::{load_relaxed, store_relaxed};

// A number of keys: u32, or u64 where that would leave no two bits for the flags.
define_scalar!(pub(super) Count);

pub(super) fn bind_count(scope: &Scope, wide: bool) {
    scope.register_type::<Count>(if wide { ElementType::U64 } else { ElementType::U32 }.stored().0);
}

const INCLUSIVE: u32 = 1;
const PARITY: u32 = 2;

#[cube]
pub(super) fn word_of(tile: u32, bin: u32) -> usize {
    tile as usize * comptime!(BINS as usize) + bin as usize
}

#[cube]
pub(super) fn post(words: &mut [Count], word: usize, count: Count, parity: u32, inclusive: bool) {
    let flags = parity * PARITY + select(inclusive, INCLUSIVE, 0u32);
    store_relaxed::<Count>(words, word, (count << Count::from_int(2)) | Count::cast_from(flags));
}

/// The sum of the counts in the `earlier` tiles before the one of `own_word`, asking `window` at once.
#[cube]
pub(super) fn look_back(
    words: &[Count],
    own_word: usize,
    earlier: u32,
    parity: u32,
    #[comptime] window: u32,
) -> Count {
    let this_pass = Count::cast_from(parity * PARITY);
    let mut total = Count::from_int(0);
    let mut left = earlier;
    let mut word = own_word;
    while left != 0 {
        let mut seen = Sequence::<Count>::new();
        #[unroll]
        for back in 1..comptime!(window + 1) {
            let mut posted = Count::from_int(0);
            if left >= back {
                posted = load_relaxed::<Count>(words, word - comptime!((back * BINS) as usize));
            }
            seen.push(posted ^ this_pass);
        }
        // Take words up to the first with a flag. The row's first tile always has one.
        let mut taken = 0u32;
        let mut last = Count::from_int(0);
        #[unroll]
        for index in 0..comptime!(window as usize) {
            if u32::cast_from(last) & (INCLUSIVE | PARITY) == 0 {
                total += last >> Count::from_int(2);
                last = seen[index];
                taken += 1;
            }
        }
        if u32::cast_from(last) & PARITY != 0 {
            taken -= 1;
        } else {
            total += last >> Count::from_int(2);
            taken = select(u32::cast_from(last) & INCLUSIVE != 0, left, taken);
        }
        left -= taken;
        word -= taken as usize * comptime!(BINS as usize);
    }
    total
}

/// The stand-in where blocks must not wait: one block replaces the counts that an earlier launch
/// posted for one bin of one row by the sums of those before them.
#[cube]
pub(super) fn accumulate(
    words: &mut [Count],
    first_tile: u32,
    tiles: u32,
    bin: u32,
    #[comptime] threads: u32,
) {
    let mut carry = Count::from_int(0);
    for first in range_stepped(0u32, tiles, threads) {
        let word = word_of(first_tile + u32::min(first + UNIT_POS_X, tiles - 1), bin);
        let own = Fold::<Count>::of(words[word] >> Count::from_int(2));
        let scanned = block::scan::<Count>(own, threads, threads, false, Operator::SUM);
        if first + UNIT_POS_X < tiles {
            words[word] =
                carry + select(scanned.before.exists, scanned.before.value, Count::from_int(0));
        }
        carry += scanned.total.value;
        sync_cube();
    }
}
