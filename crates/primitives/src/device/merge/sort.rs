//! Merge sort: each block sorts a tile, then passes merge two or four runs into one.

use super::config::{Format, Merging, SortConfig, Spec, TileSorting};
use super::runs::Inputs;
use super::stage::{Origin, Stage};
use super::{copy, pass, spare_columns};
use crate::comparison::{Comparison, Relation};
use crate::device::arguments::count_rows;
use crate::device::columns::{Columns, Pairs, check_item_for_item, check_pairs};
use crate::device::tiling::{Key, Value, items_from};
use crate::team::{self, Arrangement, Tile};
use cubecl::prelude::*;
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Extent, Length, block_index};
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Buffer, Device, Element, ElementType, RawBuffer, Result, require};

/// A stable sort of any items, records too, by a comparison. For numbers in their own order,
/// [`RadixSort`](crate::RadixSort) moves far fewer bytes.
///
/// Each output may be its own input; no other two buffers may overlap. A comparison that is no strict
/// order gives arbitrary items, but never a stray access.
///
/// ```
/// use warpsmith_primitives::{Comparison, MergeSort};
/// use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*};
///
/// #[cube]
/// fn is_shorter(first: i32, second: i32) -> bool {
///     first * first < second * second
/// }
///
/// # fn main() -> warpsmith_runtime::Result {
/// let device = Device::new()?;
/// let keys = device.upload(&[3i32, -2, 2, -1])?;
/// MergeSort::new().order(Comparison::new(is_shorter::expand)).keys(&device, &keys, &keys)?;
/// assert_eq!(device.download(&keys)?, [-1, -2, 2, 3]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MergeSort<K> {
    order: Relation,
    run_len: Option<usize>,
    row_len: Option<usize>,
    key: PhantomData<K>,
}

impl<K: Element> Default for MergeSort<K> {
    fn default() -> Self {
        Self { order: Relation::Less, run_len: None, row_len: None, key: PhantomData }
    }
}

impl<K: Element> MergeSort<K> {
    /// Ascending.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the order.
    pub fn order(self, order: Comparison<K::Value>) -> Self {
        Self { order: order.relation, ..self }
    }

    /// Sorts each `len` items apart.
    pub fn row_len(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// Takes each `len` keys of a row as sorted already, and only merges those runs.
    pub fn sorted_runs(self, len: usize) -> Self {
        Self { run_len: Some(len), ..self }
    }

    /// Queues sorting `keys` into `sorted`.
    pub fn keys(&self, device: &Device, keys: &Buffer<K>, sorted: &Buffer<K>) -> Result {
        check_item_for_item(device, keys, sorted)?;
        self.run(device, Columns::of_keys(keys), Columns::of_keys(sorted), None)
    }

    /// Queues sorting `keys`, with each of the `values` following its key.
    pub fn pairs<V: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        values: &Buffer<V>,
        sorted_keys: &Buffer<K>,
        sorted_values: &Buffer<V>,
    ) -> Result {
        let source = Columns { keys, values };
        let target = Columns { keys: sorted_keys, values: sorted_values };
        check_pairs(device, source, target)?;
        self.run(device, source, target, Some(V::TYPE.bits()))
    }

    fn run(
        &self,
        device: &Device,
        source: Columns,
        target: Columns,
        value: Option<ElementType>,
    ) -> Result {
        require!(self.run_len != Some(0), "a sorted run has at least one key");
        let format = Format { key: K::TYPE, value, order: self.order };
        let rows = count_rows(source.keys.extent(), self.row_len)?;
        let key = (format, Problem::new(format.key, value, source.keys.len()));
        device.compile_together(key, |device| {
            sort(device, source, target, format, rows, self.run_len)
        })
    }
}

fn sort(
    device: &Device,
    source: Columns,
    target: Columns,
    format: Format,
    rows: usize,
    sorted_len: Option<usize>,
) -> Result {
    let len = source.keys.len();
    if len == 0 {
        return Ok(());
    }
    let row_len = len / rows;
    let mut sorting = format.spec::<TileSorting>(device, len)?;
    let needed = row_len.div_ceil(sorting.tile.items as usize).next_power_of_two();
    let threads = needed.clamp(device.capabilities().lanes as usize, sorting.tile.threads as usize);
    sorting.tile = Tile::of_block(threads as u32, sorting.tile.items);
    let mut run_len = sorted_len.unwrap_or(sorting.tile.size() as usize).min(row_len);
    let runs = row_len.div_ceil(run_len);
    let SortConfig { ways } = device.config(Problem::new(format.key, format.value, len))?;
    let passes = runs.next_power_of_two().ilog2().div_ceil(ways.ilog2()) as usize;
    let (_scratch, spare) = spare_columns(device, format, if passes == 0 { 0 } else { len })?;
    // Whichever buffers a pass reads, it needs the input's count.
    let counted = |keys: &RawBuffer| match source.keys.count() {
        Some(count) => keys.with_count(count),
        None => keys.reinterpret(format.key),
    };
    let (target_keys, spare_keys) = (counted(target.keys)?, counted(&spare[0])?);
    // With an even number of passes to go, the items are in the first.
    let places = [
        Columns { keys: &target_keys, ..target },
        Columns { keys: &spare_keys, values: &spare[1] },
    ];

    let mut current = places[passes % 2];
    if sorted_len.is_none() {
        let arguments = (source, current, source.keys.extent(), row_len, runs as u32);
        // SAFETY: each block reads its own tile, within the length, before it writes that tile.
        unsafe { device.launch(sort_tiles::expand, rows * runs, arguments, sorting) }?;
    } else if passes == 0 || (passes % 2 == 1 && source.overlaps(target)) {
        copy(device, source, current, format)?;
    } else {
        current = source;
    }
    for to_go in (0..passes).rev() {
        let each = Extent { capacity: run_len, count: None };
        let ways = if 2 * run_len < row_len { ways } else { 2 };
        run_len = row_len.min(ways * run_len);
        let spec = Spec { ways, ..format.spec::<Merging>(device, len)? };
        let runs = Inputs::adjacent(current, each, run_len).in_rows(row_len);
        pass::merge(device, &runs, places[to_go % 2], spec)?;
        current = places[to_go % 2];
    }
    Ok(())
}

#[cube]
fn sort_tiles(
    source: &Pairs,
    target: &mut Pairs,
    length: &mut Length,
    row_len: usize,
    tiles_per_row: u32,
    #[comptime] spec: Spec,
) {
    let (tile, has_values) = comptime!((spec.tile, spec.format.has_values()));
    let size = comptime!(tile.size());
    let row = (block_index() as u32 / tiles_per_row) as usize;
    let first =
        row * row_len + (block_index() - row * tiles_per_row as usize) * comptime!(size as usize);
    let len = items_from(usize::min((row + 1) * row_len, length.get()), first, size);
    let mut origins = Sequence::<Origin>::new();
    origins.push(Origin { first, place: 0u32, len });
    let mut stage = Stage::new(source, source, &origins, spec);
    let mut keys = team::load::<Key>(&stage.keys, 0usize, size, Arrangement::Blocked, tile);
    let mut values = if has_values {
        team::load::<Value>(&stage.values, 0usize, size, Arrangement::Blocked, tile)
    } else {
        Array::<Value>::new(comptime!(tile.items as usize))
    };
    // No barrier is needed: each thread first writes the very places that it has read.
    team::merge_sort_in::<Key, Value>(
        &mut stage.keys,
        &mut stage.values,
        &mut keys,
        &mut values,
        len,
        comptime!((has_values, tile, spec.format.comparison())),
    );
    stage.replace(&keys, &values);
    stage.deliver(target, first, len);
}
