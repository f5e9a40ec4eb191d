//! Merging in shared memory: each thread finds where its share starts, then merges it alone.

use super::bitonic::{goes_before, network, order_own, ties_are_identical};
use super::tile::{Arrangement, Tile, index, member, sync};
use super::transfer::{access_len, store_adjacent};
use crate::block::share;
use crate::comparison::{Comparison, holds};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::ballot;
use warpsmith_runtime::kernel::lanes;

/// Sorts the first `count` blocked keys of each tile stably. The keys past them become arbitrary.
/// An odd number of items for each thread keeps the merges free of bank conflicts.
#[cube]
pub fn merge_sort<K: CubePrimitive>(
    keys: &mut Array<K>,
    count: u32,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    let mut values = Array::<u32>::new(comptime!(tile.items as usize));
    sort::<K, u32>(keys, &mut values, count, false, tile, order);
}

/// [`merge_sort`], with a value that follows each key.
#[cube]
pub fn merge_sort_pairs<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    sort::<K, V>(keys, values, count, true, tile, order);
}

#[cube]
fn sort<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] has_values: bool,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    let sorted_threads = network_threads::<K>(has_values, tile, order);
    let room = comptime!(if sorted_threads == tile.width { 1 } else { tile.merging_room() });
    let mut shared_keys = Shared::<[K]>::new_aligned_slice(room, 32usize);
    let mut shared_values =
        Shared::<[V]>::new_aligned_slice(comptime!(if has_values { room } else { 1 }), 32usize);
    merge_sort_in::<K, V>(
        &mut shared_keys,
        &mut shared_values,
        keys,
        values,
        count,
        comptime!((has_values, tile, order)),
    );
}

/// The threads whose keys a network sorts together; 1 for none. Where stability cannot show, that is
/// the cheaper way to sort each warp's keys.
#[cube]
fn network_threads<K: CubePrimitive>(
    #[comptime] has_values: bool,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) -> comptime_type!(u32) {
    let (lanes, identical) = (lanes(), ties_are_identical::<K>(order));
    let uses_network = comptime!(identical && !has_values && tile.items.is_power_of_two());
    comptime!(if uses_network { lanes.min(tile.width) } else { 1 })
}

/// [`merge_sort_pairs`] in the caller's shared memory, of [`Tile::merging_room`]. The first of
/// `settings` says whether there are values.
#[cube]
pub(crate) fn merge_sort_in<K: CubePrimitive, V: CubePrimitive>(
    shared_keys: &mut [K],
    shared_values: &mut [V],
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] settings: (bool, Tile, Comparison<K>),
) {
    let (has_values, tile, order) = comptime!(settings);
    let first = member(tile) * tile.items;
    let sorted_threads = network_threads::<K>(has_values, tile, order);
    if comptime!(sorted_threads > 1) {
        let part = comptime!(Tile::of_warps(tile.threads, sorted_threads, tile.items));
        let part_first = first - member(part) * tile.items;
        let len = select(
            count >= comptime!(tile.size()),
            count,
            share(count, part_first, comptime!(part.size())),
        );
        network::<K, V>(keys, values, len, false, false, part, order);
    } else {
        sort_own::<K, V>(keys, values, count, tile, order);
    }

    let rounds = comptime!(tile.width.div_ceil(sorted_threads).next_power_of_two().ilog2());
    let base = index(tile) * comptime!(tile.size());
    #[unroll]
    for round in 0..rounds {
        let threads = comptime!(sorted_threads << round);
        if comptime!(round != 0) {
            sync(tile);
        }
        write_blocked::<K>(shared_keys, base + first, &*keys, tile);
        if has_values {
            write_blocked::<V>(shared_values, base + first, &*values, tile);
        }
        sync(tile);
        let start = (member(tile) & comptime!(!(2 * threads - 1))) * tile.items;
        let left = base + u32::min(start, count);
        let middle = base + u32::min(start + comptime!(threads * tile.items), count);
        let pair = Pair {
            left,
            left_end: middle,
            right: middle,
            right_end: base + u32::min(start + comptime!(2 * threads * tile.items), count),
        };
        let skipped = u32::min(first, count) - u32::min(start, count);
        let sources = merge::<K>(&*shared_keys, &pair, skipped, keys, false, order);
        if has_values {
            #[unroll]
            for item in 0..comptime!(tile.items as usize) {
                values[item] = shared_values[sources[item] as usize];
            }
        }
    }
}

/// Only neighbours are swapped, which keeps it stable.
#[cube]
fn sort_own<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    let items = comptime!(tile.items as usize);
    let own = share(count, member(tile) * tile.items, tile.items);
    #[unroll]
    for round in 0..items {
        #[unroll]
        for pair in 0..comptime!((items - round % 2) / 2) {
            let upper = comptime!(2 * pair + round % 2 + 1);
            let exists = (count >= comptime!(tile.size())) | (own > comptime!(upper as u32));
            order_own::<K, V>(keys, values, exists, comptime!(upper - 1), upper, order);
        }
    }
}

#[cube]
pub(crate) fn write_blocked<T: CubePrimitive>(
    shared: &mut [T],
    first: u32,
    items: &Array<T>,
    #[comptime] tile: Tile,
) {
    let step = access_len::<T>(Arrangement::Blocked, tile);
    #[unroll]
    for access in 0..comptime!(tile.items / step) {
        let item = comptime!(access * step);
        store_adjacent::<T>(shared, first as usize + comptime!(item as usize), items, item, step);
    }
}

/// Two sorted stretches, of which the left lies first.
#[derive(CubeType)]
pub(crate) struct Pair {
    pub left: u32,
    pub left_end: u32,
    pub right: u32,
    pub right_end: u32,
}

/// Fills `merged` with the keys that follow the first `skipped` of the pair's stable merge, and
/// returns where each was. It reads as many keys past the end, and one more, but compares none.
///
/// If the pair `is_long`, whole warps call it, and those far from both ends do not look out for them.
#[cube]
pub(crate) fn merge<K: CubePrimitive>(
    keys: &[K],
    pair: &Pair,
    skipped: u32,
    merged: &mut Array<K>,
    #[comptime] is_long: bool,
    #[comptime] order: Comparison<K>,
) -> Array<u32> {
    // The places of the two next keys always have this sum.
    let diagonal = pair.left + pair.right + skipped;
    let mut left = u32::max(pair.left + pair.right_end, diagonal) - pair.right_end;
    let mut limit = u32::min(pair.left + skipped, pair.left_end);
    while left < limit {
        let probe = (left + limit) / 2;
        let right_wins =
            holds::<K>(keys[(diagonal - 1 - probe) as usize], keys[probe as usize], order);
        limit = select(right_wins, probe, limit);
        left = select(right_wins, left, probe + 1);
    }

    let count = merged.len();
    let mut sources = Array::<u32>::new(count);
    let right = diagonal - left;
    if is_long {
        let reach = comptime!(count as u32);
        if ballot((left + reach > pair.left_end) | (right + reach > pair.right_end)) == 0 {
            merge_from::<K>(
                keys,
                pair,
                left,
                right,
                merged,
                &mut sources,
                comptime!((false, order)),
            );
        } else {
            merge_from::<K>(
                keys,
                pair,
                left,
                right,
                merged,
                &mut sources,
                comptime!((true, order)),
            );
        }
    } else {
        merge_from::<K>(keys, pair, left, right, merged, &mut sources, comptime!((true, order)));
    }
    sources
}

/// The first of `settings` says whether either stretch may run out.
#[cube]
fn merge_from<K: CubePrimitive>(
    keys: &[K],
    pair: &Pair,
    first_left: u32,
    first_right: u32,
    merged: &mut Array<K>,
    sources: &mut Array<u32>,
    #[comptime] settings: (bool, Comparison<K>),
) {
    let (may_end, order) = comptime!(settings);
    let mut left = first_left;
    let mut right = first_right;
    let mut left_key = keys[left as usize];
    let mut right_key = keys[right as usize];
    let count = merged.len();
    #[unroll]
    for item in 0..count {
        let takes_right = if may_end {
            let (has_left, has_right) = (left < pair.left_end, right < pair.right_end);
            !has_left | goes_before::<K>(right_key, left_key, has_left & has_right, order)
        } else {
            holds::<K>(right_key, left_key, order)
        };
        merged[item] = select(takes_right, right_key, left_key);
        sources[item] = select(takes_right, right, left);
        if comptime!(item + 1 < count) {
            if takes_right {
                right += 1;
                right_key = keys[right as usize];
            } else {
                left += 1;
                left_key = keys[left as usize];
            }
        }
    }
}
