//! Sorting a block's blocked items, eight bits at a time.

use super::radix_rank::{Digits, RadixRank};
use crate::ordinal::in_order;
use crate::team::{self, Arrangement, Exchange, Tile};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::element_of;
use warpsmith_runtime::kernel::words::{from_words, to_words};

/// Sorts the first `count` numbers stably by their bits `begin..end`, in the order of
/// [`crate::RadixSort`]. The block is one that [`RadixRank`] takes. Four barriers for each eight bits.
#[cube]
pub fn radix_sort<K: CubePrimitive>(
    keys: &mut Array<K>,
    count: u32,
    begin: u32,
    end: u32,
    #[comptime] descending: bool,
    #[comptime] threads: u32,
) {
    let mut values = Array::<u32>::new(keys.len());
    sort::<K, u32>(keys, &mut values, count, begin, end, descending, false, threads);
}

/// [`radix_sort`], with a value that follows each key.
#[cube]
pub fn radix_sort_pairs<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    begin: u32,
    end: u32,
    #[comptime] descending: bool,
    #[comptime] threads: u32,
) {
    sort::<K, V>(keys, values, count, begin, end, descending, true, threads);
}

#[cube]
fn sort<K: CubePrimitive, V: CubePrimitive>(
    keys: &mut Array<K>,
    values: &mut Array<V>,
    count: u32,
    begin: u32,
    end: u32,
    #[comptime] descending: bool,
    #[comptime] has_values: bool,
    #[comptime] threads: u32,
) {
    let each = keys.len();
    let tile = comptime!(Tile::of_block(threads, each as u32));
    let mut ranker = RadixRank::new(threads, 0u32);
    let mut shared_keys = Exchange::<K>::new(tile);
    let mut shared_values =
        Exchange::<V>::new(comptime!(if has_values { tile } else { Tile::of_block(1, 1) }));
    // Each warp reads back only what it wrote, so the barrier in `clear` is enough.
    shared_keys.write(&*keys, Arrangement::Blocked);
    if has_values {
        shared_values.write(&*values, Arrangement::Blocked);
    }

    let mut shift = begin;
    while shift < end {
        ranker.clear();
        shared_keys.read(keys, Arrangement::WarpStriped);
        if has_values {
            shared_values.read(values, Arrangement::WarpStriped);
        }
        let kept = (1u32 << u32::min(end - shift, 8)) - 1;
        let mut digits = Digits::zeroed(tile.items);
        #[unroll]
        for item in 0..tile.items {
            let bits = bits_from::<K>(keys[item as usize], shift);
            let digit = if descending { !bits } else { bits } & kept;
            // Missing items get the last digit, and so stay at the end.
            let exists = (count >= comptime!(tile.size()))
                | (team::place(item, Arrangement::WarpStriped, tile) < count);
            digits.insert(item, select(exists, digit, 255u32));
            ranker.count(&digits, item);
        }
        ranker.offsets();
        #[unroll]
        for item in 0..tile.items {
            let rank = ranker.rank(&digits, item);
            shared_keys.put(rank, keys[item as usize]);
            if has_values {
                shared_values.put(rank, values[item as usize]);
            }
        }
        sync_cube();
        shift += 8;
    }
    shared_keys.read(keys, Arrangement::Blocked);
    if has_values {
        shared_values.read(values, Arrangement::Blocked);
    }
}

#[cube]
fn bits_from<K: CubePrimitive>(key: K, shift: u32) -> u32 {
    let element = element_of::<K>();
    let words = to_words::<K>(key);
    if comptime!(element.size() == 8) {
        (in_order::<u64>(from_words::<u64>(&words, 0usize), element) >> shift as u64) as u32
    } else {
        in_order::<u32>(words[0], element) >> shift
    }
}
