//! The ways in which CUB can find the best keys, of which the fastest is timed.

use crate::items::Items;
use crate::sorting::Sorting;
use std::cell::LazyCell;
use warpsmith::{ElementType, RawBuffer};
use warpsmith_peers::cub::{Call, Operand, Shim};

/// Up to here the peer need not sort its results, though we sort ours.
const UNSORTED: usize = 1024;
/// A call for each of more rows would fill the driver's queue while the stream is held.
const MOST_CALLS: usize = 8;
/// The batched call holds a segment's keys, or its indices, in static shared memory.
const MOST_BATCHED_BYTES: usize = 32 << 10;

pub(crate) fn cub_call(
    items: &Items,
    sorting: &Sorting,
    k: usize,
    is_sorted: bool,
    values: &RawBuffer,
    indices: Option<&RawBuffer>,
) -> Call {
    let (len, rows) = (items.len(), values.len() / k.max(1));
    let (has_offsets, must_sort) = (sorting.offsets().is_some(), is_sorted && k > UNSORTED);
    let is_one_row = rows == 1 && !has_offsets;
    // For a small share of one row, a whole sort has no chance.
    let may_sort_all = !is_one_row || (must_sort && k >= len / 16);
    let index_type = indices.map_or(ElementType::U32, RawBuffer::element);
    let of_indices = |len| if indices.is_some() { len } else { 0 };
    let (ready, spare) = if may_sort_all { (len, len) } else { (0, k) };
    let (own, grouping) = (items.clone(), sorting.grouping.clone());
    let parts = LazyCell::new(move || grouping.parts(&own));
    let place = move |index| index - parts.bound(parts.bounds_below(index + 1) - 1).unwrap_or(0);
    let call = Call::new(Shim::TOP_K, len);
    let offsets = sorting.cub_offsets(items, &call);
    let mut call = call
        .refused_if(values.is_empty(), "there is nothing for CUB to find")
        .refused_if(sorting.has_gaps(len), "the segments do not cover the items")
        .flag("PAIRS", indices.is_some())
        .input(offsets)
        .input(&items.input.buffer)
        .input(Operand::counts(index_type, of_indices(ready), place))
        .output(values)
        .output(indices.map_or(Operand::spare(index_type, 0), Operand::from))
        .output(Operand::spare(items.element(), spare))
        .output(Operand::spare(index_type, of_indices(spare)))
        .number(k as u64)
        .number(rows as u64);

    let what = if indices.is_some() { "Pairs" } else { "Keys" };
    let (extreme, direction) =
        if sorting.order.descending { ("Max", "Descending") } else { ("Min", "") };
    let sort = format!("Sort{what}{direction}");
    if !has_offsets && rows <= MOST_CALLS {
        let then = format!("SORTS={sort}");
        call = call
            .way(format!("DeviceTopK::{extreme}{what}"), must_sort.then_some(&*then).as_slice());
    }
    if is_one_row {
        return if may_sort_all {
            call.way(format!("DeviceRadixSort::{sort}"), &["SLICES=1"])
        } else {
            call
        };
    }
    let longest = longest(items, sorting, rows);
    let widest = items.element().size().max(of_indices(index_type.size()));
    if !must_sort && longest.next_power_of_two() * widest <= MOST_BATCHED_BYTES {
        let macros = [
            format!("LONGEST={longest}"),
            format!("TAKEN={k}"),
            format!("ROWS={}", u8::from(!has_offsets)),
        ];
        call = call.way(
            format!("DeviceBatchedTopK::{extreme}{what}"),
            &macros.each_ref().map(String::as_str),
        );
    }
    call.way(format!("DeviceSegmentedRadixSort::{sort}"), &["SLICES=2"])
        .way(format!("DeviceSegmentedSort::{sort}"), &["SLICES=3"])
}

/// The bound that the batched call is compiled for.
pub(crate) fn longest(items: &Items, sorting: &Sorting, rows: usize) -> usize {
    let Some(offsets) = sorting.offsets() else { return items.n };
    let lengths = (0..rows).map(|row| {
        offsets.host.bits(row + 1).saturating_sub(offsets.host.bits(row)).min(items.len() as u128)
    });
    // A rehearsal's offsets are all zero. It compiles for uniform lengths.
    let longest = lengths.max().filter(|&longest| longest != 0);
    longest.map_or(2 * items.len() / rows.max(1), |longest| longest as usize).next_power_of_two()
}
