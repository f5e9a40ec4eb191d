//! A context, and its signals and counters.

use super::bulk::reserve_staging;
use super::{COUNTER_BITS, Link, Peer, Then};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::Fault;
use warpsmith_runtime::kernel::remote::{Reach, load, load_acquire, store};

/// A channel to all ranks, with signals, counters and barriers of its own. Any number of threads and
/// blocks may use one at a time. Nothing is ordered between two contexts.
///
/// A call that names something that does not exist, or bytes outside a window, does nothing, and the
/// next sync returns an error.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Context {
    pub(super) link: Link,
    /// 0 in place of one that does not exist.
    pub(super) number: u32,
    pub(super) exists: bool,
    /// The address in shared memory of what bulk copies pass through.
    pub(super) staging: u32,
}

#[cube]
impl Context {
    pub(super) fn new(link: &Link, number: u32) -> Context {
        let exists = number < comptime!(link.wiring.layout.options.contexts);
        let staging = reserve_staging(comptime!(link.wiring.has_bulk_copies));
        Context { link: *link, number: select(exists, number, 0u32), exists, staging }
    }

    /// A signal's value. What its additions released is visible to this thread.
    pub fn read_signal(&self, signal: u32) -> u64 {
        let mut value = 0u64;
        if self.has_signal(signal) {
            value = self.tally(signal);
        }
        value
    }

    /// A counter's value, which wraps at [`COUNTER_BITS`].
    pub fn read_counter(&self, counter: u32) -> u64 {
        let mut value = 0u64;
        if self.has_counter(counter) {
            value = self.tally(self.counter_place(counter));
        }
        value & comptime!((1u64 << COUNTER_BITS) - 1)
    }

    /// Sets a signal to 0. No addition to it may be under way.
    pub fn reset_signal(&self, signal: u32) {
        if self.has_signal(signal) {
            self.reset(signal);
        }
    }

    /// Sets a counter to 0. No addition to it may be under way.
    pub fn reset_counter(&self, counter: u32) {
        if self.has_counter(counter) {
            self.reset(self.counter_place(counter));
        }
    }

    /// The address of one of this context's words, in the block that starts at `block`.
    pub(super) fn word(&self, block: u64, place: u32) -> u64 {
        block
            + (self.number * comptime!(self.link.wiring.layout.context_words()) + place) as u64 * 8
    }

    pub(super) fn counter_place(&self, counter: u32) -> u32 {
        counter + comptime!(self.link.wiring.layout.counters())
    }

    pub(super) fn tally(&self, place: u32) -> u64 {
        let reach = comptime!(self.link.wiring.reach);
        load_acquire(self.word(self.link.state, place), 64u32, reach) + self.proxy_share(place)
    }

    pub(super) fn proxy_share(&self, place: u32) -> u64 {
        if comptime!(self.link.wiring.has_proxy) {
            load_acquire(self.word(self.link.control, place), 64u32, Reach::System)
        } else {
            0u64.runtime()
        }
    }

    /// Only the proxy writes its share, so ours is set to cancel it.
    fn reset(&self, place: u32) {
        let reach = comptime!(self.link.wiring.reach);
        store(self.word(self.link.state, place), 0u64 - self.proxy_share(place), 64u32, reach);
    }

    /// One of this rank's own words, which no other rank uses.
    pub(super) fn own_word(&self, #[comptime] place: u32) -> u64 {
        load(self.word(self.link.state, place.runtime()), Reach::Gpu)
    }

    pub(super) fn has_signal(&self, signal: u32) -> bool {
        self.has(signal < comptime!(self.link.wiring.layout.options.signals))
    }

    pub(super) fn has_counter(&self, counter: u32) -> bool {
        self.has(counter < comptime!(self.link.wiring.layout.options.counters))
    }

    /// Whether the context and what a call names in it exist. If not, that is reported.
    pub(super) fn has(&self, named: bool) -> bool {
        self.link.expect(self.exists & named, Fault::NoSuchChannel)
    }

    /// Whether all that a transfer names exists.
    pub(super) fn has_all(&self, peer: &Peer, then: &Then) -> bool {
        let options = comptime!(self.link.wiring.layout.options);
        let signal = !then.has_signal | (then.signal < options.signals);
        let counter = !then.has_counter | (then.counter < options.counters);
        self.exists & (peer.rank < self.link.ranks()) & signal & counter
    }

    /// Whether a transfer [has all](Self::has_all), and its bytes are within their windows. If not, that is reported.
    pub(super) fn admits(&self, peer: &Peer, then: &Then, is_within: bool) -> bool {
        let named = self.has_all(peer, then);
        let is_fine = named & is_within;
        if !is_fine {
            if named {
                self.link.report(Fault::OutsideWindow);
            } else {
                self.link.report(Fault::NoSuchChannel);
            }
        }
        is_fine
    }
}
