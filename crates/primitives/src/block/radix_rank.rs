//! Ranking a tile of items by an 8-bit digit.

use super::scans::scan;
use crate::fold::Fold;
use crate::operator::Operator;
use crate::warp::match_byte;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{afresh, byte_of, lanes_below, sync_warp};
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::{lane, lanes, warp_index};

/// The values of a digit.
pub const BINS: u32 = 256;

/// One thread's digits, four to a register.
#[derive(CubeType)]
pub struct Digits {
    words: Array<u32>,
}

#[cube]
impl Digits {
    /// `count` zeros.
    pub fn zeroed(#[comptime] count: u32) -> Digits {
        Digits { words: Array::<u32>::new(comptime!(count.div_ceil(4) as usize)) }
    }

    /// Sets the bits of `digit` in an item's digit. So 255 replaces any other.
    pub fn insert(&mut self, #[comptime] item: u32, digit: u32) {
        self.words[comptime!(item as usize / 4)] |= digit << comptime!(item % 4 * 8);
    }

    /// Call it between counting and ranking, so that the digits wait packed.
    pub fn repack(&mut self) {
        #[unroll]
        for word in 0..self.words.len() {
            self.words[word] = afresh(self.words[word]);
        }
    }

    /// An item's digit.
    pub fn get(&self, #[comptime] item: u32) -> u32 {
        byte_of(self.words[comptime!(item as usize / 4)], comptime!(item % 4))
    }
}

/// The bins that a thread looks after: [`Bins::owned`] neighbours from [`Bins::first`] on.
#[derive(CubeType)]
pub struct Bins {
    /// The first of them; [`BINS`] or more for a thread that has none.
    pub first: u32,
    /// The rank of the first item in each.
    pub starts: Array<u32>,
    /// The items in each.
    pub counts: Array<u32>,
}

impl Bins {
    /// How many bins each thread of such a block looks after.
    pub const fn owned(threads: u32) -> usize {
        BINS.div_ceil(threads) as usize
    }
}

/// Gives each item its place in the tile as sorted by digit.
///
/// Items are ordered by warp, then by item number, then by lane. Call [`clear`](Self::clear);
/// [`count`](Self::count) for each item; [`offsets`](Self::offsets); and then a `rank` method for
/// each item in turn. Only `offsets` needs the whole block; warps may clear again when they are done.
/// The block has [`BINS`] threads or more, or a number that divides it.
#[derive(CubeType)]
pub struct RadixRank {
    /// For each warp and bin: first a count, then the next free rank. Lent to the caller otherwise.
    pub counters: Shared<[u32]>,
    #[cube(comptime)]
    threads: u32,
}

#[cube]
impl RadixRank {
    /// Takes a KiB of shared memory for each warp, or `least_words` if that is more.
    pub fn new(#[comptime] threads: u32, #[comptime] least_words: u32) -> RadixRank {
        let lanes = lanes();
        let words = comptime!((threads / lanes * BINS).max(least_words) as usize);
        RadixRank { counters: Shared::<[u32]>::new_aligned_slice(words, 16usize), threads }
    }

    /// Forgets this warp's items.
    pub fn clear(&mut self) {
        let lanes = lanes();
        let first = (warp_index() * BINS + lane() * 4) as usize;
        sync_warp();
        #[unroll]
        for index in 0..comptime!((BINS / lanes) as usize) {
            self.counters[first + comptime!(index / 4 * 4 * lanes as usize + index % 4)] = 0;
        }
        sync_warp();
    }

    /// Counts one item.
    pub fn count(&mut self, digits: &Digits, #[comptime] item: u32) {
        fetch_add::<u32>(&mut self.counters, counter(digits, item), 1u32);
    }

    /// Turns the counts into ranks. Three barriers.
    pub fn offsets(&mut self) -> Bins {
        let lanes = lanes();
        let threads = self.threads;
        let owned = comptime!(Bins::owned(threads));
        let first = UNIT_POS_X * comptime!(owned as u32);
        let mut bins =
            Bins { first, starts: Array::<u32>::new(owned), counts: Array::<u32>::new(owned) };
        let mut own_total = 0u32;
        sync_cube();
        if first < BINS {
            #[unroll]
            for bin in 0..owned {
                #[unroll]
                for warp in 0..comptime!(threads / lanes) {
                    bins.counts[bin] +=
                        self.counters[first as usize + comptime!(bin + (warp * BINS) as usize)];
                }
                own_total += bins.counts[bin];
            }
        }
        let before =
            scan::<u32>(Fold::<u32>::of(own_total), threads, threads, false, Operator::SUM).before;
        if first < BINS {
            let mut next = select(before.exists, before.value, 0u32);
            #[unroll]
            for bin in 0..owned {
                bins.starts[bin] = next;
                #[unroll]
                for warp in 0..comptime!(threads / lanes) {
                    let index = first as usize + comptime!(bin + (warp * BINS) as usize);
                    let count = self.counters[index];
                    self.counters[index] = next;
                    next += count;
                }
            }
        }
        sync_cube();
        bins
    }

    /// The item's rank. Items with equal digits keep their order.
    pub fn rank(&mut self, digits: &Digits, #[comptime] item: u32) -> u32 {
        let peers = match_byte(digits.words[comptime!(item as usize / 4)], comptime!(item % 4));
        let counter = counter(digits, item);
        let rank = self.counters[counter] + u32::count_ones(peers & lanes_below());
        sync_warp();
        if peers >> lane() == 1 {
            self.counters[counter] = rank + 1;
        }
        sync_warp();
        rank
    }

    /// The item's rank, if this warp's items with equal digits may come in any order. Several times
    /// cheaper, unless many lanes have the same digit.
    pub fn rank_in_any_order(&mut self, digits: &Digits, #[comptime] item: u32) -> u32 {
        fetch_add::<u32>(&mut self.counters, counter(digits, item), 1u32)
    }
}

#[cube]
fn counter(digits: &Digits, #[comptime] item: u32) -> usize {
    (warp_index() * BINS) as usize + digits.get(item) as usize
}
