//! Merging two neighbouring runs with little scratch memory.
//!
//! The output is cut into a few chunks. Rotations bring each chunk's shares of both runs to its
//! place, halving the groups of chunks each time; then the chunks are merged one after the other.

use super::config::{Format, Merging, Spec};
use super::runs::{Cuts, Inputs};
use super::{copy, pass, spare_columns, splits};
use crate::AdjacentDifference;
use crate::block::Side;
use crate::device::columns::{Columns, Pairs};
use crate::device::tiling::{Key, Value};
use crate::team::{self, Arrangement};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Extent, block_index};
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result};

const MOST_CHUNKS: usize = 32;
/// Smaller chunks would save little memory for their launches.
const LEAST_CHUNK_BYTES: usize = 4 << 20;

pub(super) fn merge(device: &Device, items: Columns, middle: usize, format: Format) -> Result {
    let len = items.keys.len();
    let spec = format.spec::<Merging>(device, len)?;
    let least = LEAST_CHUNK_BYTES / format.sizes(1).iter().sum::<usize>();
    let chunk_len =
        len.div_ceil(MOST_CHUNKS).max(least).next_multiple_of(spec.tile.size() as usize);
    let chunks = len.div_ceil(chunk_len);
    let (_scratch, [splits]) = device.scratch([(chunks + 1) * size_of::<u64>()])?;
    let splits = splits.reinterpret(ElementType::U64)?;
    let cuts = Cuts { tiles_per_row: chunks + 1, tiles_per_span: chunks + 1, tile_len: chunk_len };
    let runs = Inputs::adjacent(items, Extent { capacity: middle, count: None }, len);
    splits::find(device, &runs, cuts, &splits, spec)?;

    let tiles = len.div_ceil(spec.tile.size() as usize);
    for level in (0..chunks.next_power_of_two().ilog2()).rev() {
        // Reversing two neighbours, and then both as one, makes them change places.
        for as_one in [0u32, 1] {
            let arguments = (items, &splits, len, chunk_len, 1usize << level, as_one);
            // SAFETY: each stretch is clamped to its group, and each place is in at most one swap.
            unsafe { device.launch(reverse_stretches::expand, tiles, arguments, spec) }?;
        }
    }

    let left_lens = splits.typed::<u64>()?;
    AdjacentDifference::new(Side::Left).run(device, &left_lens, &left_lens)?;
    let (_scratch, spare) = spare_columns(device, format, chunk_len.min(len))?;
    let spare = Columns { keys: &spare[0], values: &spare[1] };
    for chunk in 0..chunks {
        let (first, size) = (chunk * chunk_len, chunk_len.min(len - chunk * chunk_len));
        let (own, merged) = (part(items, first, size, format)?, part(spare, 0, size, format)?);
        let [own, merged] = [&own, &merged].map(|[keys, values]| Columns { keys, values });
        let count = splits.slice(chunk + 1..chunk + 2)?;
        let left_len = Extent { capacity: size, count: Some(&count) };
        pass::merge(device, &Inputs::adjacent(own, left_len, size), merged, spec)?;
        copy(device, merged, own, format)?;
    }
    Ok(())
}

fn part(items: Columns, first: usize, len: usize, format: Format) -> Result<[RawBuffer; 2]> {
    let values = if format.has_values() { items.values } else { items.keys };
    Ok([items.keys.slice(first..first + len)?, values.slice(first..first + len)?])
}

/// A group of twice `half` chunks holds its share of the left run, then that of the right. What its
/// second half needs of the one and its first half of the other are the stretches to reverse.
#[cube]
fn reverse_stretches(
    items: &mut Pairs,
    splits: &[u64],
    len: usize,
    chunk_len: usize,
    half: usize,
    as_one: u32,
    #[comptime] spec: Spec,
) {
    let first = block_index() * comptime!(spec.tile.size() as usize);
    let low = first / chunk_len / (2 * half) * (2 * half);
    let middle = usize::min(low + half, splits.len() - 1);
    let high = usize::min(low + 2 * half, splits.len() - 1);
    let (group, limit) = (low * chunk_len, usize::min(high * chunk_len, len));
    let before = splits[low] as usize;
    let (early, all) = (splits[middle] as usize - before, splits[high] as usize - before);
    let start = clamp(group + early, group, limit);
    let pivot = clamp(group + all, start, limit);
    let end = clamp(usize::min(middle * chunk_len, len) + all - early, pivot, limit);
    #[unroll]
    for item in 0..spec.tile.items {
        let place = first + team::place(item, Arrangement::Striped, spec.tile) as usize;
        let from = select((as_one == 0) & (place >= pivot), pivot, start);
        let to = select((as_one == 0) & (place < pivot), pivot, end);
        let mirror = to - 1 - (place - from);
        if (from <= place) & (place < to) & (place < mirror) {
            swap::<Key>(&mut items.keys, place, mirror);
            if comptime!(spec.format.has_values()) {
                swap::<Value>(&mut items.values, place, mirror);
            }
        }
    }
}

#[cube]
fn swap<T: CubePrimitive>(items: &mut [T], one: usize, other: usize) {
    let (first, second) = (items[one], items[other]);
    items[one] = second;
    items[other] = first;
}
