//! Which thread holds which item.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::sync_warp;
use warpsmith_runtime::kernel::{lanes, place_in_group};

/// The items of one team, as a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    /// Threads in the block.
    pub threads: u32,
    /// Threads in a team: the block's, or a power of two up to a warp's.
    pub width: u32,
    /// Items for each thread.
    pub items: u32,
}

/// An order in which a team's threads hold the items of its tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arrangement {
    /// Each thread has neighbouring items.
    Blocked,
    /// Neighbouring threads have neighbouring items.
    Striped,
    /// Each warp has neighbouring items, and is striped within them.
    WarpStriped,
}

impl Tile {
    /// The tile of a whole block.
    pub const fn of_block(threads: u32, items: u32) -> Self {
        Self { threads, width: threads, items }
    }

    /// The tile of each logical warp of `width` lanes in a block of `threads`.
    pub const fn of_warps(threads: u32, width: u32, items: u32) -> Self {
        Self { threads, width, items }
    }

    /// The items in it.
    pub const fn size(self) -> u32 {
        self.width * self.items
    }

    /// The teams in the block.
    pub const fn teams(self) -> u32 {
        self.threads / self.width
    }

    /// The items of shared memory in which the block's tiles are merged; merges read past their end.
    pub(crate) const fn merging_room(self) -> usize {
        (self.threads * self.items + self.items + 1) as usize
    }

    /// The most of a thread's blocked items of that size that one access can move.
    pub(crate) fn access_len(self, size: usize) -> u32 {
        (1 << self.items.trailing_zeros()).min((16 / size).max(1) as u32)
    }
}

/// This thread's place in its team.
#[cube]
pub fn member(#[comptime] tile: Tile) -> u32 {
    if comptime!(tile.teams() == 1) { UNIT_POS_X } else { place_in_group(tile.width) }
}

/// This team's place in its block.
#[cube]
pub fn index(#[comptime] tile: Tile) -> u32 {
    if comptime!(tile.teams() == 1) { 0u32.runtime() } else { UNIT_POS_X / tile.width }
}

/// The place in the tile of one of this thread's items.
#[cube]
pub fn place(
    #[comptime] item: u32,
    #[comptime] arrangement: Arrangement,
    #[comptime] tile: Tile,
) -> u32 {
    let lanes = lanes();
    if comptime!(arrangement == Arrangement::Blocked) {
        member(tile) * tile.items + item
    } else if comptime!(arrangement == Arrangement::Striped || tile.width <= lanes) {
        member(tile) + comptime!(item * tile.width)
    } else {
        member(tile) / lanes * comptime!(lanes * tile.items)
            + place_in_group(lanes)
            + comptime!(item * lanes)
    }
}

/// Orders the team's accesses to shared memory.
#[cube]
pub fn sync(#[comptime] tile: Tile) {
    let lanes = lanes();
    if comptime!(tile.width > lanes) {
        sync_cube();
    } else {
        sync_warp();
    }
}
