//! Handing a fold from tile to tile.

use super::look_back::{accumulate_totals, look_back, prepare};
use super::{Place, Stage, Tiling};
use crate::block;
use crate::device::folding::Folding;
use crate::device::mailbox::{self, OWN};
use crate::device::tiling::Value;
use crate::fold::Fold;
use crate::operator::{Operator, Rule};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Dynamic, Extent, Length, Slot, block_index, lane, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result};

/// What one chain carries. A kernel may have two, which separate warps tend at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::device) struct Link {
    pub(super) value: ElementType,
    rule: Rule,
    pub segmented: bool,
    warp: u32,
}

impl Link {
    pub fn of_folds(folding: Folding, segmented: bool, warp: u32) -> Self {
        Self { value: folding.value, rule: folding.operator().rule, segmented, warp }
    }

    /// For a [`Counter`] of some of `len` items.
    pub fn of_counts(len: usize, warp: u32) -> Self {
        let value = if u32::try_from(len).is_ok() { ElementType::U32 } else { ElementType::U64 };
        Self { value, rule: Rule::Sum, segmented: false, warp }
    }

    pub fn bind_count(self, scope: &Scope) {
        Count::bind(scope, self.value);
    }
}

/// A block's part in a chain. Open it first, so that the tile's loads hide its latency.
#[derive(CubeType)]
pub(in crate::device) struct Chain<V: CubePrimitive> {
    ticket: u64,
    prefix: Shared<[V]>,
    #[cube(comptime)]
    link: Link,
    #[cube(comptime)]
    stage: Stage,
}

#[cube]
impl<V: CubePrimitive> Chain<V> {
    pub fn open(
        mailbox: &mut [u64],
        #[comptime] link: Link,
        #[comptime] tiling: Tiling,
    ) -> Chain<V> {
        Chain::<V>::open_if(mailbox, true, link, tiling)
    }

    /// A chain that is not used must not be passed on.
    pub fn open_if(
        mailbox: &mut [u64],
        #[comptime] is_used: bool,
        #[comptime] link: Link,
        #[comptime] tiling: Tiling,
    ) -> Chain<V> {
        let mut ticket = 0u64;
        if comptime!(is_used && tiling.stage == Stage::Alone) {
            ticket = mailbox::draw_ticket(mailbox, link.warp);
            prepare::<V>(&*mailbox, link.warp);
        }
        Chain::<V> { ticket, prefix: Shared::<[V]>::new_slice(1usize), link, stage: tiling.stage }
    }

    /// The link's warp posts the tile's `total`, and finds the prefix if it `is_wanted`.
    pub fn pass_on(&mut self, mailbox: &mut [u64], total: Fold<V>, is_wanted: bool) {
        let link = self.link;
        if warp_index() == link.warp {
            let mut prefix = total.value;
            if comptime!(self.stage == Stage::Alone) {
                let epoch = mailbox::epoch(mailbox, self.ticket);
                // Tiles past a count on the device have no items, and no tile waits for them.
                if total.exists {
                    let operator = comptime!(link.rule.on());
                    prefix =
                        look_back::<V>(mailbox, epoch, total, is_wanted, link.segmented, operator);
                }
            } else if comptime!(self.stage == Stage::ReadPrefixes) {
                let earlier = usize::max(block_index(), 1) - 1;
                prefix = mailbox::peek::<V>(&*mailbox, earlier, 0u32).fold.value;
            } else if lane() == 0 {
                mailbox::post::<V>(mailbox, block_index(), total, OWN, 0u32);
            }
            if lane() == 0 {
                self.prefix[0] = prefix;
            }
        }
    }

    /// The fold of the earlier tiles: in the link's first lane at once, elsewhere after a barrier.
    pub fn prefix(&self, place: &Place) -> Fold<V> {
        Fold::<V>::new(self.prefix[0], (block_index() != 0) & (place.tile_len != 0), false)
    }
}

pub(in crate::device) type Count = Dynamic<Counter>;

/// Counts some of the items, over a chain.
#[derive(CubeType)]
pub(in crate::device) struct Counter {
    chain: Chain<Count>,
    before_warp: u32,
    in_tile: u32,
}

#[cube]
impl Counter {
    /// Takes each warp's count. One barrier.
    pub fn new(chain: Chain<Count>, in_warp: u32, #[comptime] tiling: Tiling) -> Counter {
        let warps = comptime!(tiling.threads / tiling.layout.width);
        let counts = block::scan_warps::<u32>(
            Fold::<u32>::of(in_warp),
            warps,
            tiling.threads,
            false,
            Operator::SUM,
        );
        let before_warp = select(counts.before.exists, counts.before.value, 0u32);
        Counter { chain, before_warp, in_tile: counts.total.value }
    }

    /// See [`Chain::pass_on`]. The rest needs a barrier after it.
    pub fn pass_on(&mut self, mailbox: &mut [u64], place: &Place) {
        let total = Fold::<Count>::new(Count::cast_from(self.in_tile), place.tile_len != 0, false);
        self.chain.pass_on(mailbox, total, true);
    }

    /// Among all items before this warp's.
    pub fn before_warp(&self, place: &Place) -> usize {
        self.before_tile(place) + self.before_warp as usize
    }

    /// Among all items up to the end of this tile.
    pub fn through_tile(&self, place: &Place) -> usize {
        self.before_tile(place) + self.in_tile as usize
    }

    fn before_tile(&self, place: &Place) -> usize {
        let prefix = self.chain.prefix(place);
        select(prefix.exists, usize::cast_from(prefix.value), 0usize)
    }
}

/// Queues turning the totals that the tiles posted into the fold up to the end of each.
pub(super) fn accumulate(
    device: &Device,
    mailbox: &RawBuffer,
    items: Extent,
    tiling: Tiling,
    link: Link,
) -> Result {
    let spec = Spec { link: Link { warp: 0, ..link }, threads: tiling.threads };
    // SAFETY: it touches only the slots of the tiles.
    unsafe {
        device.launch(scan_totals::expand, 1, (mailbox, items, tiling.tile_len() as usize), spec)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    link: Link,
    threads: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Value::bind(scope, self.link.value);
    }
}

#[cube]
fn scan_totals(mailbox: &mut [u64], length: &mut Length, tile_len: usize, #[comptime] spec: Spec) {
    let tiles = ((length.get() + tile_len - 1) / tile_len) as u32;
    let operator = comptime!(spec.link.rule.on());
    accumulate_totals::<Value>(
        mailbox,
        tiles,
        spec.threads,
        comptime!(spec.link.segmented),
        operator,
    );
}
