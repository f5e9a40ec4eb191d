//! Where a rank's signals, counters and rings lie.
//!
//! Each rank has a block of words in device memory and, with a proxy, one in pinned memory. Both
//! start with the contexts, laid out alike. A *tally* (a signal, a counter, or one rank's arrivals at
//! a barrier) is the sum of its two words: kernels add to the first, and only the rank's own proxy to
//! the second. So no word needs atomics that cross the PCI bus.

use crate::Options;
use crate::proxy::ring::slot_words;
use crate::request::WORDS;
use warpsmith_runtime::{Result, require};

/// Words that different parties write lie this far apart, so that they share no cache line.
const LINE: u32 = 16;
const MAX_WORDS: u64 = 1 << 27;

/// Places are in words: those of a context from its start, the others from the block's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub options: Options,
    pub ranks: u32,
}

impl Layout {
    pub fn new(options: Options, ranks: usize) -> Result<Self> {
        options.check()?;
        let Options { contexts, signals, counters, barriers, ring_depth, .. } = options;
        let ring = u64::from(ring_depth) * slot_words(WORDS) as u64;
        let tallies = u64::from(signals + counters) + u64::from(barriers) * (ranks as u64 + 1);
        let words = u64::from(contexts) * (tallies + ring);
        require!(
            words <= MAX_WORDS,
            "{contexts} contexts of that size take {} MiB; the limit is {}",
            words >> 17,
            MAX_WORDS >> 17
        );
        Ok(Self { options, ranks: ranks as u32 })
    }

    /// The signals come before them.
    pub fn counters(self) -> u32 {
        self.options.signals.next_multiple_of(LINE)
    }

    /// For each barrier, how often each rank has arrived.
    pub fn arrivals(self) -> u32 {
        self.counters() + self.options.counters.next_multiple_of(LINE)
    }

    /// For each barrier, how often this rank has entered it. Not a tally, and in device memory only.
    pub fn entries(self) -> u32 {
        self.arrivals() + self.options.barriers * self.ranks
    }

    /// The ticket of the ring's next request, in device memory only.
    pub fn next_ticket(self) -> u32 {
        (self.entries() + self.options.barriers).next_multiple_of(LINE)
    }

    /// The ticket of the first request that is not done. Kernels keep a copy, which may be behind.
    pub fn done(self) -> u32 {
        self.next_ticket() + LINE
    }

    pub fn context_words(self) -> u32 {
        self.done() + LINE
    }

    /// Not zero once a wait or the proxy has failed. In pinned memory only, like all after it.
    pub fn broken(self) -> u32 {
        self.options.contexts * self.context_words()
    }

    /// A ring for each context.
    pub fn rings(self) -> u32 {
        self.broken() + LINE
    }

    pub fn ring_words(self) -> u32 {
        self.options.ring_depth * slot_words(WORDS) as u32
    }

    pub fn host_words(self, has_proxy: bool) -> u32 {
        self.rings() + if has_proxy { self.options.contexts * self.ring_words() } else { 0 }
    }
}
