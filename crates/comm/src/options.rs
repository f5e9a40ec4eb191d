//! What a communicator is made with.

use serde::{Deserialize, Serialize};
use warpsmith_runtime::{Result, require};

/// How bytes get to another rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Transport {
    /// The kernel loads and stores in the other rank's memory.
    Direct,
    /// The kernel posts a request, and a host thread carries it out.
    Proxy,
}

/// The settings of a [`Communicator`](crate::Communicator), which all ranks give alike.
///
/// ```
/// let options = warpsmith_comm::Options { contexts: 32, ..Default::default() };
/// assert!(options.check().is_ok());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// The transport to all ranks. By default it is direct where that is possible.
    pub transport: Option<Transport>,
    /// Independent channels to all ranks (4).
    pub contexts: u32,
    /// The signals of each context (16).
    pub signals: u32,
    /// The counters of each context (16).
    pub counters: u32,
    /// The barriers of each context (1).
    pub barriers: u32,
    /// The requests that a context's ring holds, a power of two (1024).
    pub ring_depth: u32,
    /// Whether a request waits for room in its ring (yes). If not, the kernel must flush before it
    /// has posted more than the ring holds; requests are else lost or mixed up.
    pub checks_credits: bool,
    /// Whether accesses are ordered for the whole system even if all ranks share a GPU (no).
    pub system_scope: bool,
    /// Whether one thread's large copies use the bulk copy engine where there is one, for 32 KiB of
    /// each block's shared memory (yes).
    pub bulk_copies: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            transport: None,
            contexts: 4,
            signals: 16,
            counters: 16,
            barriers: 1,
            ring_depth: 1024,
            checks_credits: true,
            system_scope: false,
            bulk_copies: true,
        }
    }
}

impl Options {
    /// Fails, with the reason, if a setting passes its limit.
    pub fn check(&self) -> Result {
        let limits = [
            ("contexts", self.contexts, 1..=8192),
            ("signals", self.signals, 0..=4096),
            ("counters", self.counters, 0..=4096),
            ("barriers", self.barriers, 0..=4096),
            ("requests in a ring", self.ring_depth, 2..=65_536),
        ];
        for (what, count, range) in limits {
            let (least, most) = (range.start(), range.end());
            require!(range.contains(&count), "there can be {least} to {most} {what}, not {count}");
        }
        let depth = self.ring_depth;
        require!(depth.is_power_of_two(), "a ring's depth is a power of two, not {depth}");
        Ok(())
    }
}
