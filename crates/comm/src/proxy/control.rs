//! The block of words that a rank's kernels share with its host.

use super::ring::Ring;
use crate::layout::Layout;
use crate::request::{NO_TALLY, WORDS};
use std::sync::atomic::{AtomicU64, Ordering};
use warpsmith_runtime::{Buffer, Device, DeviceKind, Result, require};

pub(crate) struct Control {
    pub layout: Layout,
    memory: Memory,
}

enum Memory {
    Pinned(Buffer<u64>),
    /// Where no kernel will run.
    Plain(Vec<AtomicU64>),
}

impl Control {
    pub fn new(device: &Device, layout: Layout, has_proxy: bool) -> Result<Self> {
        let len = layout.host_words(has_proxy) as usize;
        let memory = match device.info().kind {
            DeviceKind::Gpu if device.capabilities().forward_progress => {
                Memory::Pinned(device.alloc_pinned(len)?)
            }
            _ => Memory::Plain((0..len).map(|_| AtomicU64::new(0)).collect()),
        };
        Ok(Self { layout, memory })
    }

    /// Where kernels find it.
    pub fn address(&self) -> u64 {
        match &self.memory {
            Memory::Pinned(buffer) => buffer.address(),
            Memory::Plain(_) => 0,
        }
    }

    fn words(&self) -> &[AtomicU64] {
        match &self.memory {
            Memory::Plain(words) => words,
            // SAFETY: the words are aligned, zeroed, live as long as `self`, and are accessed only
            // atomically, by kernels too.
            Memory::Pinned(buffer) => unsafe {
                let start = buffer.host_pointer().expect("the memory is pinned");
                std::slice::from_raw_parts(start.as_ptr().cast(), buffer.len())
            },
        }
    }

    fn word(&self, context: u32, place: u32) -> &AtomicU64 {
        &self.words()[(context * self.layout.context_words() + place) as usize]
    }

    pub fn ring(&self, context: u32) -> Ring<'_, WORDS> {
        let (first, len) = (self.layout.rings(), self.layout.ring_words());
        let slots = &self.words()[(first + context * len) as usize..][..len as usize];
        Ring { slots, done: self.word(context, self.layout.done()) }
    }

    /// The proxy's share of a tally.
    pub fn tally(&self, context: u32, place: u32) -> u64 {
        self.word(context, place).load(Ordering::Acquire)
    }

    /// Adds to that share, if `place` names one, and releases all that the proxy did before.
    pub fn add(&self, context: u32, place: u32, amount: u64) -> Result {
        if place != NO_TALLY {
            let exists = context < self.layout.options.contexts && place < self.layout.entries();
            require!(exists, "context {context} has no signal or counter at word {place}");
            self.word(context, place).fetch_add(amount, Ordering::Release);
        }
        Ok(())
    }

    pub fn is_broken(&self) -> bool {
        self.word(0, self.layout.broken()).load(Ordering::Acquire) != 0
    }

    /// Ends the kernels' waits.
    pub fn break_down(&self) {
        self.word(0, self.layout.broken()).store(1, Ordering::Release);
    }
}
