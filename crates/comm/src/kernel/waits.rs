//! Waiting, never past the deadline.

use super::group::{agree, member};
use super::{COUNTER_BITS, Context, ContextExpand, Group, Link, Place};
use crate::has_reached;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::Fault;
use warpsmith_runtime::kernel::instructions::by_value;
use warpsmith_runtime::kernel::remote::{Reach, clock, load, load_acquire, store};

/// A look at the clock and over the bus takes as long as several polls. Short waits need none.
const POLLS_PER_LOOK: u32 = 64;

/// What ends a wait in vain: a deadline's length in which what it polls has not changed, or the
/// failure of any other wait or of the proxy. So a kernel is late by one deadline, not by one a wait.
#[derive(CubeType)]
pub(super) struct Patience {
    polls: u32,
    /// The value at the last look, and the time of the first look that found it.
    seen: u64,
    since: u64,
    has_run_out: bool,
}

#[cube]
impl Patience {
    pub fn new() -> Patience {
        Patience { polls: 0u32, seen: 0u64, since: 0u64, has_run_out: false }
    }

    /// Whether to give up, after a poll that read `value` in vain.
    pub fn runs_out(&mut self, link: &Link, value: u64) -> bool {
        self.polls += 1;
        if self.polls & comptime!(POLLS_PER_LOOK - 1) == 0 {
            let broken = link.control + comptime!(link.wiring.layout.broken() as u64 * 8);
            let now = clock();
            if (self.since == 0) | (value != self.seen) {
                self.seen = value;
                self.since = now;
            }
            // The clock may be set back.
            let is_late = (now > self.since) & (now - self.since > link.deadline);
            if is_late | (load(broken, Reach::System) != 0) {
                store(broken, 1u64, 64u32, Reach::System);
                link.report(Fault::DeadlinePassed);
                self.has_run_out = true;
            }
        }
        self.has_run_out
    }

    pub fn has_lasted(&self) -> bool {
        !self.has_run_out
    }
}

#[cube]
impl Context {
    /// Waits until a signal [has reached](has_reached) `least`. All members then see what it covers.
    ///
    /// Like all waits, it gives all members `false` if it was in vain. The communicator is then broken:
    /// other waits give up soon, and the next sync fails. Leave the kernel's loops.
    pub fn wait_for_signal(&self, signal: u32, least: u64, #[comptime] group: Group) -> bool {
        let mut has_come = self.has_signal(signal);
        if has_come & (member(group) == 0) {
            has_come = self.wait_for_tally(signal, least, 64u32);
        }
        agree(has_come, group)
    }

    /// Waits until a counter [has reached](has_reached) `least`.
    pub fn wait_for_counter(&self, counter: u32, least: u64, #[comptime] group: Group) -> bool {
        let mut has_come = self.has_counter(counter);
        if has_come & (member(group) == 0) {
            has_come = self.wait_for_tally(self.counter_place(counter), least, COUNTER_BITS);
        }
        agree(has_come, group)
    }

    /// Waits until an aligned `u32` at an [own](crate::Window::own) place is `value`. That says nothing
    /// about any other byte of the put that wrote it.
    pub fn wait_for_value(&self, place: &Place, value: u32, #[comptime] group: Group) -> bool {
        let is_within = place.is_own_with_room_for(4u64) & (place.address() & 3 == 0);
        let mut has_come = self.link.expect(is_within, Fault::OutsideWindow);
        if has_come & (member(group) == 0) {
            let mut patience = Patience::new();
            loop {
                let word = load_acquire(place.address(), 32u32, comptime!(self.link.wiring.reach));
                if word as u32 == value {
                    break;
                }
                if patience.runs_out(&self.link, word) {
                    break;
                }
            }
            has_come = patience.has_lasted();
        }
        agree(has_come, group)
    }

    /// By one thread.
    pub(super) fn wait_for_tally(&self, place: u32, least: u64, #[comptime] bits: u32) -> bool {
        let has_direct = comptime!(self.link.wiring.has_direct);
        // Without direct peers only a reset changes the device's share, so one poll is one trip.
        let mut fixed = 0u64;
        if !has_direct {
            fixed = load(self.word(self.link.state, place), Reach::Gpu);
        }
        let (mut patience, mut value) = (Patience::new(), 0u64.runtime());
        let mut awaited = by_value::<u64>(least);
        // With one test at its end, little lies between the last poll and what follows the wait.
        loop {
            if patience.runs_out(&self.link, value) {
                awaited = value;
            }
            value = if has_direct { self.tally(place) } else { self.proxy_share(place) + fixed };
            if has_reached(value, awaited, bits) {
                break;
            }
        }
        patience.has_lasted()
    }
}
