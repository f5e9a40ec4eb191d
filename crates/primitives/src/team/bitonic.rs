//! Sorting networks.
//!
//! Each merge starts by comparing mirrored places, so every comparison puts the lesser key first.
//! Missing items at the end of a tile would thus never move, and are left out.

use super::exchange::Exchange;
use super::tile::{Arrangement, Tile, member, sync};
use crate::comparison::{Comparison, compared_type, holds};
use crate::ordinal::{code_to_float, float_to_code};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::shuffle_xor;
use warpsmith_runtime::kernel::{element_of, lanes};

/// Sorts the first `count` blocked keys of each tile, whose sides are powers of two. Equal keys may
/// change places. A team within a warp uses no shared memory.
#[cube]
pub fn bitonic_sort<K: CubePrimitive>(
    keys: &mut Array<K>,
    count: u32,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    let mut values = Array::<u32>::new(comptime!(tile.items as usize));
    unstable::<K, u32>(keys, &mut values, count, false, tile, order);
}

/// [`bitonic_sort`], with a value that follows each key. If `stable`, equal keys keep their order.
#[cube]
pub fn bitonic_sort_pairs<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] stable: bool,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    if stable {
        network::<K, V>(keys, values, count, true, true, tile, order);
    } else {
        unstable::<K, V>(keys, values, count, true, tile, order);
    }
}

/// Floats in a built-in order are sorted as integers, which take one comparison and not four.
#[cube]
fn unstable<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] has_values: bool,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    let element = element_of::<K>();
    if comptime!(!element.is_float() || !order.relation.is_total()) {
        network::<K, V>(keys, values, count, has_values, false, tile, order);
    } else if comptime!(element.size() == 4) {
        by_codes::<K, V, u32>(
            keys,
            values,
            count,
            has_values,
            tile,
            comptime!(order.relation.on()),
        );
    } else {
        by_codes::<K, V, u64>(
            keys,
            values,
            count,
            has_values,
            tile,
            comptime!(order.relation.on()),
        );
    }
}

#[cube]
fn by_codes<K: CubePrimitive, V: CubePrimitive, W: Int>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] has_values: bool,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<W>,
) {
    let element = element_of::<K>();
    let mut codes = Array::<W>::new(keys.len());
    #[unroll]
    for item in 0..keys.len() {
        codes[item] = float_to_code::<W>(W::reinterpret(keys[item]), element);
    }
    network::<W, V>(&mut codes, values, count, has_values, false, tile, order);
    #[unroll]
    for item in 0..keys.len() {
        keys[item] = K::reinterpret(code_to_float::<W>(codes[item], element));
    }
}

/// Whether keys that `order` takes for equal have the same bits.
#[cube]
pub(super) fn ties_are_identical<K: CubePrimitive>(
    #[comptime] order: Comparison<K>,
) -> comptime_type!(bool) {
    let element = compared_type::<K>(order);
    comptime!(element.is_integer() && order.relation.is_total())
}

/// Whether `first` goes before `second`, if both `exist`; a user's comparison sees no others.
#[cube]
pub(crate) fn goes_before<K: CubePrimitive>(
    first: K,
    second: K,
    exist: bool,
    #[comptime] order: Comparison<K>,
) -> bool {
    if comptime!(order.relation.is_total()) {
        exist & holds::<K>(first, second, order)
    } else {
        let mut before = false;
        if exist {
            before = holds::<K>(first, second, order);
        }
        before
    }
}

/// Puts two of this thread's items in order, if the `upper` one exists.
#[cube]
pub(super) fn order_own<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    exists: bool,
    #[comptime] lower: usize,
    #[comptime] upper: usize,
    #[comptime] order: Comparison<K>,
) {
    let swaps = goes_before::<K>(keys[upper], keys[lower], exists, order);
    swap_if::<K>(keys, swaps, lower, upper);
    swap_if::<V>(values, swaps, lower, upper);
}

#[cube]
pub(crate) fn swap_if<T: CubePrimitive>(
    items: &mut Array<T>,
    swaps: bool,
    #[comptime] lower: usize,
    #[comptime] upper: usize,
) {
    let (first, second) = (items[lower], items[upper]);
    items[lower] = select(swaps, second, first);
    items[upper] = select(swaps, first, second);
}

/// The places of the two items of each comparison differ in the bits of one mask after another.
pub(crate) fn masks(size: u32) -> Vec<u32> {
    let merge = |level: u32| {
        let halvings = (0..level - 1).rev().map(|bit| 1 << bit);
        std::iter::once((1 << level) - 1).chain(halvings)
    };
    assert!(size.is_power_of_two(), "a bitonic sort's tile has a power of two of items");
    (1..=size.ilog2()).flat_map(merge).collect()
}

#[cube]
pub(super) fn network<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    #[comptime] has_values: bool,
    #[comptime] stable: bool,
    #[comptime] tile: Tile,
    #[comptime] order: Comparison<K>,
) {
    let items = comptime!(tile.items as usize);
    let first = member(tile) * tile.items;
    let is_whole = count >= comptime!(tile.size());
    let identical = ties_are_identical::<K>(order);
    let mut origins = Array::<u32>::new(items);
    #[unroll]
    for item in 0..items {
        origins[item] = first + comptime!(item as u32);
    }
    let mut key_post = Post::<K>::new(true, tile);
    let mut value_post = Post::<V>::new(has_values, tile);
    let mut origin_post = Post::<u32>::new(stable, tile);

    #[unroll]
    for step in 0..comptime!(masks(tile.size()).len()) {
        let mask = comptime!(masks(tile.size())[step]);
        if comptime!(mask < tile.items) {
            #[unroll]
            for lower in 0..items {
                let upper = comptime!(lower ^ mask as usize);
                if comptime!(lower < upper) {
                    let exists = is_whole | (first + comptime!(upper as u32) < count);
                    let mut swaps = goes_before::<K>(keys[upper], keys[lower], exists, order);
                    if stable {
                        let keeps = goes_before::<K>(keys[lower], keys[upper], exists, order);
                        swaps |= exists & !keeps & (origins[upper] < origins[lower]);
                    }
                    swap_if::<K>(keys, swaps, lower, upper);
                    swap_if::<V>(values, swaps, lower, upper);
                    swap_if::<u32>(&mut origins, swaps, lower, upper);
                }
            }
        } else {
            let is_upper = first & comptime!(1u32 << mask.ilog2()) != 0;
            let other_keys = key_post.swap(&*keys, mask);
            let other_values = value_post.swap(&*values, mask);
            let other_origins = origin_post.swap(&origins, mask);
            #[unroll]
            for item in 0..items {
                let own = first + comptime!(item as u32);
                let exists = is_whole | (u32::max(own, own ^ mask) < count);
                let (key, other) = (keys[item], other_keys[item]);
                let is_less = goes_before::<K>(other, key, exists, order);
                let takes = if comptime!(identical && !has_values) {
                    exists & differ(is_less, is_upper)
                } else {
                    let is_greater = goes_before::<K>(key, other, exists, order);
                    if stable {
                        let is_earlier = other_origins[item] < origins[item];
                        exists & differ(is_less | (!is_greater & is_earlier), is_upper)
                    } else {
                        select(is_upper, is_greater, is_less)
                    }
                };
                keys[item] = select(takes, other, key);
                values[item] = select(takes, other_values[item], values[item]);
                origins[item] = select(takes, other_origins[item], origins[item]);
            }
        }
    }
}

/// CubeCL has neither `!=` nor `^` for bools.
#[cube]
pub(crate) fn differ(first: bool, second: bool) -> bool {
    (first & !second) | (!first & second)
}

/// How threads get their partners' items.
#[derive(CubeType)]
struct Post<T: CubePrimitive> {
    /// For partners in other warps.
    exchange: Exchange<T>,
    #[cube(comptime)]
    is_used: bool,
    #[cube(comptime)]
    tile: Tile,
}

#[cube]
impl<T: CubePrimitive> Post<T> {
    fn new(#[comptime] is_used: bool, #[comptime] tile: Tile) -> Post<T> {
        let lanes = lanes();
        let room =
            comptime!(if is_used && tile.width > lanes { tile } else { Tile::of_block(1, 1) });
        Post::<T> { exchange: Exchange::<T>::new(room), is_used, tile }
    }

    /// For each of this thread's items, the one whose place differs in the bits of `mask`.
    fn swap(&mut self, items: &Array<T>, #[comptime] mask: u32) -> Array<T> {
        let (tile, lanes) = (self.tile, lanes());
        let mut others = Array::<T>::new(comptime!(tile.items as usize));
        if comptime!(self.is_used && mask / tile.items >= lanes) {
            self.exchange.write(items, Arrangement::Striped);
            sync(tile);
            #[unroll]
            for item in 0..tile.items {
                let row = comptime!((item ^ (mask % tile.items)) * tile.width);
                let partner = member(tile) ^ comptime!(mask / tile.items);
                others[item as usize] = self.exchange.get(partner + row);
            }
            sync(tile);
        } else if comptime!(self.is_used) {
            #[unroll]
            for item in 0..tile.items {
                let own = items[comptime!((item ^ (mask % tile.items)) as usize)];
                others[item as usize] = shuffle_xor::<T>(own, comptime!(mask / tile.items));
            }
        }
        others
    }
}
