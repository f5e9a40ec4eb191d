//! Barriers across the ranks.

use super::group::{agree, member, members};
use super::{Context, ContextExpand, Group, Then};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::remote::{Reach, load, store};

#[cube]
impl Context {
    /// Waits until one group of every rank has entered this barrier as often as ours has.
    ///
    /// Our gets have then landed, and what those groups put to this rank on this context is visible.
    /// A barrier serves one group of each rank at a time.
    pub fn barrier(&self, barrier: u32, #[comptime] group: Group) -> bool {
        let layout = comptime!(self.link.wiring.layout);
        let mut has_passed = self.has(barrier < layout.options.barriers);
        if has_passed {
            let entries = self.word(self.link.state, barrier + comptime!(layout.entries()));
            let round = load(entries, Reach::Gpu) + 1;
            // The members meet in it, after they have all read the round.
            has_passed = self.flush(group);
            if member(group) == 0 {
                store(entries, round, 64u32, Reach::Gpu);
            }
            // A tally for each rank: in one sum, a rank that is a round ahead could stand in for
            // one whose puts are still on their way.
            let arrivals = barrier * layout.ranks + comptime!(layout.arrivals());
            let arrival = Then::strong_signal(arrivals + self.link.rank(), 1u64);
            for rank in range_stepped(member(group), self.link.ranks(), members(group)) {
                self.send_signal(&self.link.peer(rank), &arrival);
            }
            for rank in range_stepped(member(group), self.link.ranks(), members(group)) {
                has_passed &= self.wait_for_tally(arrivals + rank, round, 64u32);
            }
        }
        agree(has_passed, group)
    }
}
