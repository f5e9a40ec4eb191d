//! A search in which each lane looks at another place.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::ballot;
use warpsmith_runtime::kernel::{lane, lanes};

/// The places `low..=high`, among which is the first at which a test no longer holds.
///
/// While it is open, the warp tests at each lane's probe, and narrows it by the answers.
#[derive(CubeType)]
pub(crate) struct Bracket {
    pub low: usize,
    high: usize,
}

#[cube]
impl Bracket {
    pub fn new(low: usize, high: usize) -> Bracket {
        Bracket { low, high }
    }

    pub fn is_open(&self) -> bool {
        self.low < self.high
    }

    /// Always below `high`.
    pub fn probe(&self) -> usize {
        usize::min(self.low + lane() as usize * self.step(), self.high - 1)
    }

    pub fn narrow(&mut self, holds: bool) {
        let (low, step) = (self.low, self.step());
        let is_within = low + lane() as usize * step < self.high;
        let passed = u32::count_ones(ballot(holds & is_within)) as usize;
        let first_failed = low + passed * step;
        self.high = usize::min(self.high, first_failed);
        self.low = select(passed == 0, low, first_failed + 1 - step);
    }

    fn step(&self) -> usize {
        let lanes = lanes();
        (self.high - self.low + comptime!(lanes as usize - 1)) / comptime!(lanes as usize)
    }
}
