//! The sorts of the tiles, and of the buckets.

use super::super::in_tiles::Spec;
use super::super::tile_sort::{Held, TileSort};
use super::{MOST_TILES, Tiles};
use crate::block;
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, Ordering};
use crate::fold::Fold;
use crate::operator::Operator;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::words::join;

#[cube]
pub(super) fn sort_tiles(
    source: &Pairs,
    sorted: &mut Pairs,
    samples: &mut [Key],
    tiles: &mut Tiles,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let (tile, all) = (CUBE_POS_X, tiles.length.get() as u32);
    let (first, len) = ((tile * tiles.len) as usize, tiles.len_of(tile, all));
    if len != 0 {
        let mut held = Held::empty(len, spec);
        #[unroll]
        for item in 0..spec.items {
            held.take(item, source, 0usize, first + held.place(item) as usize);
        }
        let range = held.range(ordering);
        TileSort::new(comptime!(spec.stored())).sort(&mut held, &range, sorted, first, ordering);
        sync_storage();
        for sample in range_stepped(UNIT_POS_X, len / tiles.stride, spec.threads) {
            samples[(tile * tiles.samples_of_each + sample) as usize] =
                sorted.keys[first + ((sample + 1) * tiles.stride - 1) as usize];
        }
    }
}

/// Bucket `b` lies between the rows `b` and `b + 1` of the `cuts`.
#[cube]
pub(super) fn sort_buckets(
    sorted: &Pairs,
    target: &mut Pairs,
    cuts: &[u32],
    tiles: &mut Tiles,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let (tile, has_tile) = (u32::min(UNIT_POS_X, tiles.count - 1), UNIT_POS_X < tiles.count);
    let word = (CUBE_POS_X * tiles.count + tile) as usize;
    let (start, end) = (cuts[word], cuts[word + tiles.count as usize]);
    let own = Fold::<u64>::of(select(has_tile, join(end - start, start), 0u64));
    let scanned = block::scan::<u64>(own, spec.threads, spec.threads, false, Operator::SUM);
    let (len, first) = (scanned.total.value as u32, (scanned.total.value >> 32) as usize);

    // Where each tile's piece starts in the bucket, and how far it lies from there in the tiles.
    let mut starts = Shared::<[u32]>::new_slice(comptime!(MOST_TILES as usize));
    let mut moves = Shared::<[u32]>::new_slice(comptime!(MOST_TILES as usize));
    if has_tile {
        let before = select(scanned.before.exists, scanned.before.value as u32, 0u32);
        starts[tile as usize] = before;
        moves[tile as usize] = tile * tiles.len + start - before;
    }
    sync_cube();
    if len != 0 {
        let mut held = Held::empty(len, comptime!(spec.stored()));
        // A thread's places ascend, so it searches for its first piece only.
        let (mut piece, mut step) = (0u32.runtime(), tiles.count / 2);
        while step != 0 {
            piece += select(starts[(piece + step) as usize] <= held.place(0u32), step, 0u32);
            step /= 2;
        }
        #[unroll]
        for item in 0..spec.items {
            let place = held.place(item);
            if held.has(item) {
                while (piece + 1 < tiles.count)
                    & (starts[u32::min(piece + 1, tiles.count - 1) as usize] <= place)
                {
                    piece += 1;
                }
            }
            held.take(item, sorted, 0usize, (moves[piece as usize] + place) as usize);
        }
        let range = held.range(ordering);
        TileSort::new(spec).sort(&mut held, &range, target, first, ordering);
    }
}
