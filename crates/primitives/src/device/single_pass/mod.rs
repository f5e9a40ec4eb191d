//! The skeleton of the algorithms that read their items once and need what came before each tile:
//! scans, selections, and reductions by key or segment.
//!
//! A block finds its [`Place`], loads its tile and folds it, and passes the total down a [`Chain`],
//! which gives it the fold of all earlier tiles. Then it goes over its items again and writes.

mod chain;
mod compaction;
mod config;
mod look_back;
mod stretch;

pub(super) use chain::{Chain, Count, Counter, Link};
pub(super) use compaction::{Ranks, Staging};
pub(super) use config::{Needs, Pass, tiling};
pub(super) use stretch::{Restart, Stretch};

use super::mailbox;
use super::tiling::items_from;
use crate::block::{Layout, share};
use crate::fused::Reader;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Extent, Length, block_index, warp_index};
use warpsmith_runtime::{Device, RawBuffer, Result};

/// Where a tile's prefix comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// From looking back, in the one launch.
    Alone,
    /// Nowhere: where blocks must not wait, a first launch only posts each tile's total.
    PostTotals,
    /// From a launch that accumulated those.
    ReadPrefixes,
}

/// How a kernel's blocks take the items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    pub stage: Stage,
    pub threads: u32,
    pub layout: Layout,
    /// Left alone, the compiler spends registers on scheduling that buy more as resident tiles.
    pub blocks_per_multiprocessor: u32,
    prefetch_len: usize,
}

impl Tiling {
    pub fn tile_len(self) -> u32 {
        self.layout.items() * self.threads / self.layout.width
    }

    /// Whether this launch writes results.
    pub fn concludes(self) -> bool {
        self.stage != Stage::PostTotals
    }
}

/// Has `launch` queue its kernel for each stage, with that many blocks and a mailbox for each link.
/// There is a tile even for no items.
pub(super) fn run(
    device: &Device,
    items: Extent,
    tiling: Tiling,
    links: &[Link],
    launch: impl Fn(Tiling, usize, [&RawBuffer; 2]) -> Result,
) -> Result {
    let tiles = items.capacity.div_ceil(tiling.tile_len() as usize).max(1);
    let slots = look_back::slots(tiles, tiling.layout.width);
    let borrow = |link: &Link| mailbox::borrow(device, slots, link.value);
    let (first, second) = (borrow(&links[0])?, links.get(1).map(borrow).transpose()?);
    let mailboxes = [&first.1, &second.as_ref().unwrap_or(&first).1];
    let launch = |stage| launch(Tiling { stage, ..tiling }, tiles, mailboxes);
    if device.capabilities().forward_progress {
        return launch(Stage::Alone);
    }
    if tiles > 1 {
        launch(Stage::PostTotals)?;
        for (link, mailbox) in links.iter().zip(mailboxes) {
            chain::accumulate(device, mailbox, items, tiling, *link)?;
        }
    }
    launch(Stage::ReadPrefixes)
}

/// Which of `all` items are this block's, and which this warp's.
#[derive(CubeType)]
pub(super) struct Place {
    pub all: usize,
    pub tile_first: usize,
    pub tile_len: u32,
    pub first: usize,
    pub len: u32,
    #[cube(comptime)]
    tiling: Tiling,
}

#[cube]
impl Place {
    pub fn new(length: &mut Length, #[comptime] tiling: Tiling) -> Place {
        let all = length.get();
        let tile_first = block_index() * comptime!(tiling.tile_len() as usize);
        let tile_len = items_from(all, tile_first, comptime!(tiling.tile_len()));
        let within = warp_index() * comptime!(tiling.layout.items());
        let len = share(tile_len, within, comptime!(tiling.layout.items()));
        Place { all, tile_first, tile_len, first: tile_first + within as usize, len, tiling }
    }

    pub fn warps_with_items(&self) -> u32 {
        let stretch = comptime!(self.tiling.layout.items());
        (self.tile_len + comptime!(stretch - 1)) / stretch
    }

    /// True in one thread: the first of the tile with the last item, or of the first if there is none.
    pub fn reports(&self) -> bool {
        let is_last = self.tile_first + self.tile_len as usize == self.all;
        (UNIT_POS_X == 0) & is_last & ((self.tile_len != 0) | (self.all == 0))
    }

    /// Keeps device memory busy while this block, and later another, waits for its prefix.
    pub fn prefetch<T: CubePrimitive>(&self, items: &Reader<T>) {
        let tiling = self.tiling;
        if comptime!(tiling.prefetch_len != 0) {
            let ahead = self.tile_first + tiling.prefetch_len;
            if UNIT_POS_X == comptime!(tiling.threads - 1) {
                items.prefetch(ahead, items_from(self.all, ahead, comptime!(tiling.tile_len())));
            }
        }
    }
}
