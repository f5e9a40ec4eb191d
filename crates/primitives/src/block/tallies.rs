//! A histogram in shared memory.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::memory::fetch_add;
use warpsmith_runtime::kernel::{lane, place_in_group};

/// A block's count for each bin.
///
/// All threads [`clear`](Self::clear) it; after a barrier, any may [`add`](Self::add); after another,
/// any may read a [`total`](Self::total). To count bytes by sorting them, see [`super::RadixRank`].
#[derive(CubeType)]
pub struct Tallies {
    pub(crate) counts: Shared<[u32]>,
    #[cube(comptime)]
    bins: u32,
    #[cube(comptime)]
    copies: u32,
    #[cube(comptime)]
    threads: u32,
}

#[cube]
impl Tallies {
    /// Takes four bytes for each of the `copies` of each bin. Neighbouring lanes count into separate
    /// copies, a power of two up to a warp's width; with that many, no two lanes ever share a bank.
    pub fn new(
        #[comptime] bins: u32,
        #[comptime] copies: u32,
        #[comptime] threads: u32,
    ) -> Tallies {
        let counts = Shared::<[u32]>::new_slice(comptime!((bins * copies) as usize));
        Tallies { counts, bins, copies, threads }
    }

    /// Sets all counts to zero.
    pub fn clear(&mut self) {
        let words = comptime!(self.bins * self.copies);
        #[unroll]
        for round in 0..comptime!(words.div_ceil(self.threads)) {
            let word = UNIT_POS_X + comptime!(round * self.threads);
            if (word < words) | comptime!((round + 1) * self.threads <= words) {
                self.counts[word as usize] = 0;
            }
        }
    }

    /// Counts one item.
    pub fn add(&mut self, bin: u32) {
        let word = place_in_group(self.copies) + bin * self.copies;
        fetch_add::<u32>(&mut self.counts, word as usize, 1u32);
    }

    /// The items in a bin.
    pub fn total(&self, bin: u32) -> u32 {
        let mut total = 0u32;
        #[unroll]
        for copy in 0..self.copies {
            // Each lane starts at another copy, and so in another bank.
            let copy = (lane() + copy) & comptime!(self.copies - 1);
            total += self.counts[(bin * self.copies + copy) as usize];
        }
        total
    }
}
