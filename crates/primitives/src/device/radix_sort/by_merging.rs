//! The long segments of a small input. Passes would take eight launches, which cost more than all the
//! other work even if no segment is long. Here blocks sort the segments' tiles, and each key then
//! looks up in the other tiles how many go before it.

use super::pieces::{Lists, Pieces, TILES};
use super::{Job, in_tiles};
use crate::device::columns::{Columns, Pairs};
use crate::device::ordering::{KeyBlock, Ordering, Payload, precedes};
use crate::device::tiling::threads_of;
use cubecl::prelude::*;
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::block_index;

/// A key's work grows with the tiles of its segment.
const MOST_TILES: usize = 24;

pub(super) fn suits(job: &Job, tiles: in_tiles::Spec) -> bool {
    let keeps_keys = !matches!(job.format.payload, Payload::Indices(_));
    let is_small = job.source.keys.len() <= MOST_TILES * tiles.tile_len() as usize;
    is_small && keeps_keys && !job.format.is_wide()
}

/// The list of tiles has pieces that `tiles` can sort.
pub(super) fn sort_listed(job: &Job, lists: Lists, tiles: in_tiles::Spec) -> Result {
    let Job { device, format, target, mask, .. } = *job;
    let len = job.source.keys.len();
    let (_scratch, [keys, values]) =
        device.scratch([len * format.key_size(), len * format.value_size()])?;
    let sorted = Columns { keys: &keys, values: &values };
    in_tiles::sort_listed(&Job { target: sorted, ..*job }, lists, TILES, tiles)?;

    let spec = KeyBlock { format, threads: threads_of(16, device.capabilities()) };
    let blocks_per_tile = tiles.tile_len().div_ceil(spec.threads);
    let blocks = lists.sizes[TILES as usize].capacity * blocks_per_tile as usize;
    let arguments = (sorted, target, lists, mask, tiles.tile_len(), blocks_per_tile);
    // SAFETY: a segment's pieces are side by side, and the ranks of its keys are below its length.
    unsafe { device.launch(place_by_rank::expand, blocks, arguments, spec) }
}

#[cube]
fn place_by_rank(
    sorted: &Pairs,
    target: &mut Pairs,
    pieces: &mut Pieces,
    ordering: &Ordering,
    tile_len: u32,
    blocks_per_tile: u32,
    #[comptime] spec: KeyBlock,
) {
    let (format, number) = (comptime!(spec.format), block_index() as u32 / blocks_per_tile);
    let place = (block_index() as u32 - number * blocks_per_tile) * spec.threads + UNIT_POS_X;
    if number < pieces.count(TILES) {
        let own = pieces.get(TILES, number);
        if place < own.len {
            let key = sorted.keys[own.first + place as usize];
            let ordinal = ordering.ordinal(key, format);
            let mut rank = place;
            for part in 0..own.parts {
                let other = pieces.get(TILES, number - own.part + part);
                let mut low = 0u32;
                let mut high = select(part == own.part, 0u32, other.len);
                while low < high {
                    let probe = (low + high) / 2;
                    let seen = ordering.ordinal(sorted.keys[other.first + probe as usize], format);
                    let is_before = precedes(seen, part, ordinal, own.part, format);
                    low = select(is_before, probe + 1, low);
                    high = select(is_before, high, probe);
                }
                rank += low;
            }
            let index = own.first - (own.part * tile_len) as usize + rank as usize;
            target.keys[index] = key;
            if comptime!(format.has_values()) {
                target.values[index] = sorted.values[own.first + place as usize];
            }
        }
    }
}
