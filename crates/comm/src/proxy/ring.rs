//! The ring through which many threads of a GPU pass requests to one thread of the host.
//!
//! A producer draws a *ticket* from a counter. It has *credit* once fewer than `depth` requests
//! before its own are not done, and then writes slot `ticket % depth`. The highest bit of each word
//! marks the lap. Every lap writes every word, so a word has either this lap's mark or the last
//! one's, and the words may arrive in any order. Nothing is ever cleared.
//!
//! Two pairs of release and acquire order the rest. The producer's fence, and the consumer's reading
//! of the words, put the source's bytes before the transfer. The consumer's writing of `done`, and a
//! producer's reading of it, put the transfer before the next use of the slot and of the source.
//!
//! `model/` checks this file with loom, whose atomics it gets from its parent module there.

use super::AtomicU64;
use std::sync::atomic::Ordering;

pub const MARK: u64 = 1 << 63;

/// The distance between slots: whole cache lines, for a request's six words.
pub const fn slot_words(words: usize) -> usize {
    words.next_power_of_two()
}

/// A view of a ring whose requests have `N` words. A new ring is all zeros.
pub struct Ring<'a, const N: usize> {
    pub slots: &'a [AtomicU64],
    /// The ticket of the first request that is not done.
    pub done: &'a AtomicU64,
}

impl<const N: usize> Ring<'_, N> {
    /// The request with that ticket, if all of it has arrived. The one a lap before is done.
    pub fn read(&self, ticket: u64) -> Option<[u64; N]> {
        let (mut words, mark) = ([0; N], self.mark(ticket));
        for (word, cell) in words.iter_mut().zip(self.slot(ticket)) {
            *word = cell.load(Ordering::Acquire) ^ mark;
            if *word & MARK != 0 {
                return None;
            }
        }
        Some(words)
    }

    /// Says that all requests before that ticket are done.
    pub fn finish_before(&self, ticket: u64) {
        self.done.store(ticket, Ordering::Release);
    }

    /// What `Context::post` does in a kernel. Writes nothing, and says so, if there is no credit.
    #[cfg(test)]
    pub fn try_write(&self, ticket: u64, words: [u64; N]) -> bool {
        if ticket.wrapping_sub(self.done.load(Ordering::Acquire)) >= self.depth() {
            return false;
        }
        super::fence(Ordering::Release);
        for (word, cell) in words.into_iter().zip(self.slot(ticket)).rev() {
            cell.store(word | self.mark(ticket), Ordering::Relaxed);
        }
        true
    }

    /// Leaves the ring as the requests before that ticket would have.
    #[cfg(test)]
    pub fn skip_to(&self, ticket: u64) {
        for earlier in (1..=self.depth()).map(|back| ticket.wrapping_sub(back)) {
            let mark = |cell: &AtomicU64| cell.store(self.mark(earlier), Ordering::Relaxed);
            self.slot(earlier).iter().for_each(mark);
        }
        self.finish_before(ticket);
    }

    fn depth(&self) -> u64 {
        (self.slots.len() / slot_words(N)) as u64
    }

    fn mark(&self, ticket: u64) -> u64 {
        if ticket & self.depth() == 0 { MARK } else { 0 }
    }

    fn slot(&self, ticket: u64) -> &[AtomicU64] {
        &self.slots[(ticket & (self.depth() - 1)) as usize * slot_words(N)..][..N]
    }
}
