//! The proxy's ring under loom, which tries the interleavings and the stale reads that atomics allow.
#![cfg(test)]

#[path = "../../src/proxy/ring.rs"]
mod ring;

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicU64, Ordering, fence};
use loom::thread;

/// Enough for a request to be torn.
const WORDS: usize = 2;

struct Shared {
    slots: Vec<AtomicU64>,
    done: AtomicU64,
    next: AtomicU64,
    /// The sources of the puts. Loom reports a race on one.
    sources: Vec<UnsafeCell<u64>>,
}

impl Shared {
    fn ring(&self) -> ring::Ring<'_, WORDS> {
        ring::Ring { slots: &self.slots, done: &self.done }
    }

    /// If it `flushes`, it writes one source again and again; else only credits hold it back.
    fn produce(&self, producer: u64, puts: u64, flushes: bool) {
        for put in 0..puts {
            let content = 10 * (producer + 1) + put;
            let source = producer * puts + if flushes { 0 } else { put };
            // SAFETY: the protocol under test says so.
            self.sources[source as usize].with_mut(|source| unsafe { *source = content });
            let ticket = self.next.fetch_add(1, Ordering::Relaxed);
            while !self.ring().try_write(ticket, [source, content]) {
                thread::yield_now();
            }
            while flushes
                && put + 1 < puts
                && self.done.load(Ordering::Acquire) != ticket.wrapping_add(1)
            {
                thread::yield_now();
            }
        }
    }

    /// The contents of so many requests, each of which must be whole and match its source.
    fn consume(&self, first: u64, requests: u64) -> Vec<u64> {
        let take = |ticket: u64| loop {
            let Some([source, content]) = self.ring().read(ticket) else {
                thread::yield_now();
                continue;
            };
            // SAFETY: as above.
            assert_eq!(self.sources[source as usize].with(|source| unsafe { *source }), content);
            self.ring().finish_before(ticket.wrapping_add(1));
            break content;
        };
        (0..requests).map(|request| take(first.wrapping_add(request))).collect()
    }
}

/// Each request must be read exactly once.
fn check(depth: usize, first: u64, producers: u64, puts: u64, flushes: bool) {
    let mut model = loom::model::Builder::new();
    // Without a bound it takes half a minute; `LOOM_MAX_PREEMPTIONS` sets another.
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let shared = Arc::new(Shared {
            slots: (0..depth * ring::slot_words(WORDS)).map(|_| AtomicU64::new(0)).collect(),
            done: AtomicU64::new(0),
            next: AtomicU64::new(first),
            sources: (0..producers * puts).map(|_| UnsafeCell::new(0)).collect(),
        });
        if first != 0 {
            shared.ring().skip_to(first);
        }
        let start = |producer| {
            let shared = shared.clone();
            thread::spawn(move || shared.produce(producer, puts, flushes))
        };
        let threads: Vec<_> = (0..producers).map(start).collect();
        let mut contents = shared.consume(first, producers * puts);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        contents.sort();
        let sent =
            (1..=producers).flat_map(|producer| (0..puts).map(move |put| 10 * producer + put));
        assert_eq!(contents, Vec::from_iter(sent));
    });
}

#[test]
fn two_producers_fill_a_ring_in_either_order() {
    check(2, 0, 2, 1, false);
}

#[test]
fn a_producer_without_credit_overwrites_nothing() {
    check(1, 0, 1, 3, false);
}

#[test]
fn a_source_is_free_after_a_flush() {
    check(2, 0, 1, 3, true);
}

#[test]
fn tickets_wrap() {
    check(2, u64::MAX - 1, 1, 3, false);
}
