//! Puts, gets and signals.

use super::copy::copy;
use super::group::{meet, member};
use super::{Context, ContextExpand, Group, Peer, Place, Then};
use crate::request::{GET, NO_TALLY, PUT, PUT_VALUE, Request};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::remote::{Reach, add, add_release, load, store};

#[cube]
impl Context {
    /// Starts copying `bytes` from an [own](crate::Window::own) place to a peer's, which may be this
    /// rank's as long as the two do not overlap.
    ///
    /// What any member of the group wrote before is sent. The source must then stay as it is until a
    /// [flush](Self::flush) or a [counter](Then::and_count) says otherwise.
    pub fn put(
        &self,
        target: &Place,
        source: &Place,
        bytes: u64,
        then: &Then,
        #[comptime] group: Group,
    ) {
        let is_within = target.has_room_for(bytes) & source.is_own_with_room_for(bytes);
        let is_one_word = (bytes == 8) & ((target.address() | source.address()) & 7 == 0);
        let is_direct = self.link.is_direct(&target.peer);
        // For the smallest message, the branches of the general case would lengthen a round trip.
        let is_plain = is_one_word & is_direct & is_within & self.has_all(&target.peer, then);
        meet(group);
        let (reach, mut word) = (comptime!(self.link.wiring.reach), 0u64.runtime());
        // A lone thread does not even branch before its load. In other cases any word will do.
        if comptime!(group == Group::Thread && self.link.wiring.has_direct) {
            word = load(select(is_plain, source.address(), self.link.state), reach);
        }
        if is_plain {
            if member(group) == 0 {
                if comptime!(group != Group::Thread) {
                    word = load(source.address(), reach);
                }
                store(target.address(), word, 64u32, reach);
                self.notify(&target.peer, then, true);
            }
            meet(group);
        } else if self.admits(&target.peer, then, is_within) {
            if is_direct {
                copy(self, target.address(), source.address(), bytes, true, group);
                meet(group);
                if member(group) == 0 {
                    self.notify(&target.peer, then, true);
                }
            } else if member(group) == 0 {
                let request = self.request(PUT, target, source.window, source.offset, bytes, then);
                self.post(&request, true);
            }
        }
    }

    /// Puts the low 1, 2, 4 or 8 `bytes` of a value, at a place that is aligned to as many.
    pub fn put_value(
        &self,
        target: &Place,
        value: u64,
        #[comptime] bytes: u32,
        then: &Then,
        #[comptime] group: Group,
    ) {
        comptime!(assert!(matches!(bytes, 1 | 2 | 4 | 8), "a value has 1, 2, 4 or 8 bytes"));
        let len = comptime!(bytes as u64).runtime();
        let is_within = target.has_room_for(len) & (target.address() & (len - 1) == 0);
        if self.admits(&target.peer, then, is_within) {
            meet(group);
            if member(group) == 0 {
                if self.link.is_direct(&target.peer) {
                    let reach = comptime!(self.link.wiring.reach);
                    store(target.address(), value, comptime!(8 * bytes), reach);
                    self.notify(&target.peer, then, true);
                } else {
                    let request = self.request(PUT_VALUE, target, 0u32, value, len, then);
                    self.post(&request, then.is_strong);
                }
            }
        }
    }

    /// Starts copying `bytes` from a peer's place to an [own](crate::Window::own) one. They are there
    /// after a [flush](Self::flush).
    pub fn get(&self, target: &Place, source: &Place, bytes: u64, #[comptime] group: Group) {
        let (is_within, then) =
            (source.has_room_for(bytes) & target.is_own_with_room_for(bytes), Then::nothing());
        if self.admits(&source.peer, &then, is_within) {
            meet(group);
            if self.link.is_direct(&source.peer) {
                copy(self, target.address(), source.address(), bytes, false, group);
                meet(group);
            } else if member(group) == 0 {
                let request = self.request(GET, source, target.window, target.offset, bytes, &then);
                self.post(&request, true);
            }
        }
    }

    /// A put of no bytes. A strong signal also follows all else that the group did before, so it can
    /// tell the peer that bytes are ready to get, or that its last put was read.
    pub fn signal(&self, peer: &Peer, then: &Then, #[comptime] group: Group) {
        if self.admits(peer, then, true) {
            meet(group);
            if member(group) == 0 {
                self.send_signal(peer, then);
            }
        }
    }

    /// Takes the place of any tally as a signal's number.
    pub(super) fn send_signal(&self, peer: &Peer, then: &Then) {
        if self.link.is_direct(peer) {
            self.notify(peer, then, then.is_strong);
        } else {
            let nowhere = Place::nowhere(peer);
            self.post(&self.request(PUT_VALUE, &nowhere, 0u32, 0u64, 0u64, then), then.is_strong);
        }
    }

    fn notify(&self, peer: &Peer, then: &Then, releases: bool) {
        let reach = comptime!(self.link.wiring.reach);
        if then.has_signal {
            if releases {
                add_release(self.word(peer.state, then.signal), then.amount, reach);
            } else {
                add(self.word(peer.state, then.signal), then.amount, reach);
            }
        }
        if then.has_counter {
            let counter = self.word(self.link.state, self.counter_place(then.counter));
            add_release(counter, 1u64, Reach::Gpu);
        }
    }

    fn request(
        &self,
        kind: u32,
        remote: &Place,
        local_window: u32,
        local_offset: u64,
        bytes: u64,
        then: &Then,
    ) -> Request {
        Request {
            kind,
            peer: remote.peer.rank,
            remote_window: remote.window,
            remote_offset: remote.offset,
            local_window,
            local_offset,
            bytes,
            signal: select(then.has_signal, then.signal, NO_TALLY),
            amount: then.amount,
            counter: select(then.has_counter, self.counter_place(then.counter), NO_TALLY),
        }
    }
}
