//! One pass that merges two runs, or each two or four neighbouring runs of many.
//!
//! The output is cut into tiles of one length. A first kernel finds each tile's [`splits`], and each
//! block of the second merges a tile. Where tiles are few, each block finds its own, which saves a launch.

use super::config::Spec;
use super::runs::{Geometry, Inputs, Share};
use super::splits;
use super::stage::{Origin, Stage};
use crate::device::columns::{Columns, Pairs};
use crate::device::tiling::{Key, Value};
use crate::team::Pair;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::{Device, ElementType, Result};

/// For each multiprocessor: up to so many tiles, blocks find their own splits.
const FEW_TILES: usize = 16;

/// Queues merging the `runs` into `target`, which overlaps none of them.
pub(super) fn merge(device: &Device, runs: &Inputs, target: Columns, spec: Spec) -> Result {
    let cuts = runs.cuts(spec.tile_len());
    let tiles = target.keys.len() / runs.row_len * cuts.tiles_per_row;
    let are_few = tiles <= FEW_TILES * device.capabilities().multiprocessors as usize;
    let spec =
        Spec { is_adjacent: runs.is_adjacent, finds_splits: are_few && spec.ways == 2, ..spec };
    let (_scratch, [splits]) =
        device.scratch([(tiles + 1) * (spec.ways - 1) * size_of::<u64>()])?;
    let splits = splits.reinterpret(ElementType::U64)?;
    if !spec.finds_splits {
        splits::find(device, runs, cuts, &splits, spec)?;
    }
    let arguments = (runs.left, runs.right, target, &splits, (runs, cuts));
    // SAFETY: each tile lies within its span, and its shares are clamped to their runs and to the tile.
    unsafe { device.launch(merge_tiles::expand, tiles, arguments, spec) }
}

#[cube]
fn merge_tiles(
    left: &Pairs,
    right: &Pairs,
    target: &mut Pairs,
    splits: &[u64],
    geometry: &mut Geometry,
    #[comptime] spec: Spec,
) {
    let share = geometry.share(block_index(), spec);
    let origins = if spec.finds_splits {
        origins_of(&share, &splits::find_own(&left.keys, &right.keys, &share, spec), 0usize, spec)
    } else {
        origins_of(&share, splits, block_index(), spec)
    };
    let mut stage = Stage::new(left, right, &origins, spec);
    let mut keys = Array::<Key>::new(comptime!(spec.tile.items as usize));
    let mut values = Array::<Value>::new(comptime!(spec.tile.items as usize));
    let own = UNIT_POS_X * spec.tile.items;
    let (first, last) = (origins.index(0usize), origins.index(comptime!(spec.ways - 1)));
    let left_end = origins.index(comptime!(spec.ways / 2 - 1)).end();
    let right = origins.index(comptime!(spec.ways / 2)).place;
    if comptime!(spec.ways == 4) {
        let is_left = own < right;
        let middle = select(is_left, first.len, last.place);
        let half = Pair {
            left: select(is_left, 0u32, right),
            left_end: middle,
            right: middle,
            right_end: select(is_left, left_end, last.end()),
        };
        stage.merge(&half, own - half.left, &mut keys, &mut values);
        stage.replace(&keys, &values);
    }
    let whole = Pair { left: 0u32, left_end, right, right_end: last.end() };
    stage.merge(&whole, own, &mut keys, &mut values);
    stage.replace(&keys, &values);
    stage.deliver(target, share.starts[0] + share.skipped, left_end + last.end() - right);
}

/// The tile's share of each run. Runs that are not sorted give splits that are not, hence the clamps.
#[cube]
fn origins_of(
    share: &Share,
    splits: &[u64],
    tile: usize,
    #[comptime] spec: Spec,
) -> Sequence<Origin> {
    let (each, items) = comptime!((spec.ways - 1, spec.tile.items));
    let mut origins = Sequence::<Origin>::new();
    let mut skipped = share.skipped;
    let mut room = share.len;
    let mut next = 0u32;
    #[unroll]
    for run in 0..spec.ways {
        let mut begin = skipped;
        let mut end = share.lens[run];
        if comptime!(run < each) {
            let word = tile * each + run;
            begin = splits[word] as usize;
            end = select(share.later == 0, end, splits[word + each] as usize);
        }
        let len = usize::min(usize::max(end, begin) - begin, room);
        let unit = comptime!(if run == 2 { items } else { 1 });
        let place = (next + comptime!(unit - 1)) / unit * unit;
        origins.push(Origin { first: share.starts[run] + begin, place, len: len as u32 });
        skipped -= begin;
        room -= len;
        next = place + len as u32;
    }
    origins
}
