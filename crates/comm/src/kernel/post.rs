//! The producer's side of a context's ring; `proxy/ring.rs` has the protocol.

use super::group::{agree, meet, member};
use super::waits::Patience;
use super::{Context, ContextExpand, Group};
use crate::has_reached;
use crate::proxy::ring::{MARK, slot_words};
use crate::request::{Request, WORDS};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::remote::{Reach, fence, fetch_add, load_acquire, store, store_pair};

#[cube]
impl Context {
    /// Waits until the sources of the group's puts may be overwritten and its gets have landed, and
    /// says whether that was within the deadline. The puts need not have arrived.
    pub fn flush(&self, #[comptime] group: Group) -> bool {
        self.finish_flush(self.start_flush(group), group)
    }

    /// The first half of a [flush](Self::flush), which does not wait. Later calls are not part of it.
    pub fn start_flush(&self, #[comptime] group: Group) -> u64 {
        meet(group);
        if comptime!(self.link.wiring.has_proxy) {
            self.own_word(comptime!(self.link.wiring.layout.next_ticket()))
        } else {
            0u64.runtime()
        }
    }

    /// The second half, given what the first gave. Direct transfers are done when their calls return.
    pub fn finish_flush(&self, started: u64, #[comptime] group: Group) -> bool {
        if comptime!(self.link.wiring.has_proxy) {
            let mut is_done = true;
            if member(group) == 0 {
                is_done = self.wait_until_done(started);
            }
            agree(is_done, group)
        } else {
            true.runtime()
        }
    }

    /// By one thread. If it `releases`, the proxy sees all that happened before.
    pub(super) fn post(&self, request: &Request, releases: bool) {
        let layout = comptime!(self.link.wiring.layout);
        let depth = comptime!(layout.options.ring_depth as u64);
        let next = self.word(self.link.state, comptime!(layout.next_ticket()).runtime());
        let ticket = fetch_add(next, 1u64, Reach::Gpu);
        let mut has_credit = true;
        if comptime!(layout.options.checks_credits) {
            has_credit = self.wait_for_credit(ticket - comptime!(depth - 1));
        }
        if has_credit {
            if releases {
                fence(Reach::System);
            }
            let ring = self.number * comptime!(layout.ring_words()) + comptime!(layout.rings());
            let within = (ticket & comptime!(depth - 1)) * comptime!(slot_words(WORDS) as u64);
            let slot = self.link.control + (ring as u64 + within) * 8;
            let mark = select(ticket & depth == 0, MARK, 0u64);
            #[unroll]
            for pair in 0..comptime!(WORDS / 2) {
                let first = request.word(comptime!(2 * pair)) | mark;
                let second = request.word(comptime!(2 * pair + 1)) | mark;
                store_pair(slot + comptime!(16 * pair as u64), first, second, Reach::System);
            }
        }
    }

    /// Asks the copy in device memory first, which spares most requests a trip over the bus.
    fn wait_for_credit(&self, least_done: u64) -> bool {
        let place = comptime!(self.link.wiring.layout.done()).runtime();
        let copy = self.word(self.link.state, place);
        let mut has_credit = has_reached(load_acquire(copy, 64u32, Reach::Gpu), least_done, 64u32);
        if !has_credit {
            has_credit = self.wait_until_done(least_done);
            // Racing threads may set the copy back, which only costs another look.
            let done = self.proxy_share(place);
            fence(Reach::Gpu);
            store(copy, done, 64u32, Reach::Gpu);
        }
        has_credit
    }

    fn wait_until_done(&self, least: u64) -> bool {
        let place = comptime!(self.link.wiring.layout.done()).runtime();
        let mut patience = Patience::new();
        loop {
            let done = self.proxy_share(place);
            if has_reached(done, least, 64u32) {
                break;
            }
            if patience.runs_out(&self.link, done) {
                break;
            }
        }
        patience.has_lasted()
    }
}
