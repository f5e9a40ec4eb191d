//! Loading and storing a tile.

use super::tile::{Arrangement, Tile, place};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::memory::{load_words, past_boundary, store_words};
use warpsmith_runtime::kernel::words::{from_words, size_of_type, to_words};

/// Loads the first `len` items of a tile that starts at `first`; the others are zero. A thread may
/// call this alone, and it uses no shared memory.
///
/// Blocked items are loaded 16 bytes at a time where their number and address allow it. For more
/// than 32 bytes a thread, loading them striped and [exchanging](super::Exchange) them is faster.
#[cube]
pub fn load<T: CubePrimitive>(
    source: &[T],
    first: usize,
    len: u32,
    #[comptime] arrangement: Arrangement,
    #[comptime] tile: Tile,
) -> Array<T> {
    let mut items = Array::<T>::new(comptime!(tile.items as usize));
    let own = place(0u32, arrangement, tile);
    let step = access_len::<T>(arrangement, tile);
    if (len >= comptime!(tile.size())) & (past_boundary::<T>(source, first, step) == 0) {
        #[unroll]
        for access in 0..comptime!(tile.items / step) {
            let item = comptime!(access * step);
            let start = first + own as usize + (place(item, arrangement, tile) - own) as usize;
            load_adjacent::<T>(source, start, &mut items, item, step);
        }
    } else {
        #[unroll]
        for item in 0..tile.items {
            if place(item, arrangement, tile) < len {
                items[item as usize] = source[first + place(item, arrangement, tile) as usize];
            }
        }
    }
    items
}

/// The inverse of [`load`].
#[cube]
pub fn store<T: CubePrimitive>(
    target: &mut [T],
    first: usize,
    len: u32,
    items: &Array<T>,
    #[comptime] arrangement: Arrangement,
    #[comptime] tile: Tile,
) {
    let own = place(0u32, arrangement, tile);
    let step = access_len::<T>(arrangement, tile);
    if (len >= comptime!(tile.size())) & (past_boundary::<T>(&*target, first, step) == 0) {
        #[unroll]
        for access in 0..comptime!(tile.items / step) {
            let item = comptime!(access * step);
            let start = first + own as usize + (place(item, arrangement, tile) - own) as usize;
            store_adjacent::<T>(target, start, items, item, step);
        }
    } else {
        #[unroll]
        for item in 0..tile.items {
            if place(item, arrangement, tile) < len {
                target[first + place(item, arrangement, tile) as usize] = items[item as usize];
            }
        }
    }
}

/// The items that one access moves.
#[cube]
pub(super) fn access_len<T: CubePrimitive>(
    #[comptime] arrangement: Arrangement,
    #[comptime] tile: Tile,
) -> comptime_type!(u32) {
    let size = size_of_type::<T>();
    comptime!(if arrangement == Arrangement::Blocked { tile.access_len(size) } else { 1 })
}

/// Loads `count` items from `start`, which is aligned to them, into the array from `item` on.
#[cube]
pub(super) fn load_adjacent<T: CubePrimitive>(
    source: &[T],
    start: usize,
    items: &mut Array<T>,
    #[comptime] item: u32,
    #[comptime] count: u32,
) {
    if comptime!(count == 1) {
        items[item as usize] = source[start];
    } else {
        let words = load_words::<T>(source, start, comptime!(count as usize));
        #[unroll]
        for index in 0..comptime!(count as usize) {
            items[comptime!(item as usize + index)] = from_words::<T>(&words, index);
        }
    }
}

/// The inverse of [`load_adjacent`].
#[cube]
pub(super) fn store_adjacent<T: CubePrimitive>(
    target: &mut [T],
    start: usize,
    items: &Array<T>,
    #[comptime] item: u32,
    #[comptime] count: u32,
) {
    let size = size_of_type::<T>();
    if comptime!(count == 1) {
        target[start] = items[item as usize];
    } else {
        let mut words = Sequence::<u32>::new();
        #[unroll]
        for word in 0..comptime!((count as usize * size).div_ceil(4)) {
            let first = comptime!(item as usize + 4 * word / size);
            let lowest = to_words::<T>(items[first]);
            let mut bits = lowest[comptime!(word % size.div_ceil(4))];
            #[unroll]
            for next in 1..comptime!((4 / size).clamp(1, count as usize)) {
                let more = to_words::<T>(items[comptime!(first + next)]);
                bits |= more[0usize] << comptime!((8 * size * next) as u32);
            }
            words.push(bits);
        }
        store_words::<T>(target, start, &words, comptime!(count as usize));
    }
}
