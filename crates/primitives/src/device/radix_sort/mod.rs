//! Stable radix sort: the call, and the choice among its three methods.
//!
//! - [`by_counting`]: very short rows, and small inputs. Each key counts the keys before it.
//! - [`in_tiles`]: rows that fit in shared memory.
//! - [`by_passes`]: all else. Each pass moves every key once, by one 8-bit digit.

mod bin_counts;
mod by_counting;
mod by_passes;
mod histogram;
mod in_tiles;
mod keys;
mod pass;
mod pass_config;
mod plan;
mod tile_sort;

use super::arguments::{self, check_index_type, count_rows};
use crate::fused::Expression;
use keys::{Columns, KeyFormat, KeyMask, Payload};
use std::ops::Range;
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Buffer, Device, Element, ElementType, RawBuffer, Result, require};

/// The direction of a sort. Equal keys keep their order in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// Least first.
    #[default]
    Ascending,
    /// Greatest first.
    Descending,
}

/// How floating-point keys compare. Keys keep their bits either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FloatOrder {
    /// -0 equals +0, and all NaNs are equal and greater than any number.
    #[default]
    Numeric,
    /// The order of [`f32::total_cmp`]: -0 is below +0, and a NaN goes to the end that its sign says.
    Bits,
}

/// A stable sort by integer, `bool` or floating-point keys, of a buffer or of each of its rows.
///
/// Each output may be its own input; no other two buffers may overlap.
///
/// ```
/// use warpsmith_primitives::{Order, RadixSort};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (keys, values) = (device.upload(&[1i32, 5, -2, 5])?, device.upload(&[10u8, 11, 12, 13])?);
/// RadixSort::new().order(Order::Descending).pairs(&device, &keys, &values, &keys, &values)?;
/// assert_eq!(device.download(&values)?, [11, 13, 10, 12]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct RadixSort {
    order: Order,
    float_order: FloatOrder,
    bits: Option<(u32, u32)>,
    row_len: Option<usize>,
}

impl RadixSort {
    /// Ascending, by the whole key.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the direction.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Sets how floating-point keys compare.
    pub fn float_order(self, float_order: FloatOrder) -> Self {
        Self { float_order, ..self }
    }

    /// Compares only these bits, counted from the lowest, of the unsigned number that has the key's
    /// place in the order. It is no speed-up for small keys: digits that never vary are skipped anyway.
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Some((bits.start, bits.end)), ..self }
    }

    /// Sorts each `len` items apart.
    pub fn row_len(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// Queues sorting `keys` into `sorted`.
    pub fn keys<K: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        sorted: &Buffer<K>,
    ) -> Result {
        check_item_for_item(device, keys, sorted)?;
        self.run(device, Columns::of_keys(keys), Columns::of_keys(sorted), Payload::None)
    }

    /// Queues sorting `keys`, with each of the `values` following its key.
    pub fn pairs<K: Element, V: Element>(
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
        self.run(device, source, target, Payload::Values(V::TYPE.bits()))
    }

    /// Queues finding, for each place in the sorted row, the index in the row of the key that
    /// belongs there. Indices are `u32` or `u64`.
    pub fn indices<K: Element, Index: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        indices: &Buffer<Index>,
    ) -> Result {
        check_item_for_item(device, keys, indices)?;
        check_index_type(Index::TYPE, self.row_len.unwrap_or(keys.len()))?;
        require!(!keys.overlaps(indices), "the keys and the indices overlap");
        self.run(
            device,
            Columns::of_keys(keys),
            Columns::of_keys(indices),
            Payload::Indices(Index::TYPE),
        )
    }

    fn run(&self, device: &Device, source: Columns, target: Columns, payload: Payload) -> Result {
        let element = source.keys.element();
        require!(
            !matches!(element, ElementType::Record(..)),
            "{element} records have no digits to sort by"
        );
        let width = 8 * element.size() as u32;
        let (begin, end) = self.bits.unwrap_or((0, width));
        require!(
            begin <= end && end <= width,
            "the bit range {begin}..{end} is not within the {width} bits of {element}"
        );
        let rows = count_rows(source.keys.extent(), self.row_len)?;
        if source.keys.is_empty() {
            return Ok(());
        }
        let format = KeyFormat::new(element, self.float_order, payload, end - begin == width);
        let job = Job {
            device,
            source,
            target,
            format,
            mask: KeyMask::new(element, self.order, begin..end),
            rows,
            row_len: source.keys.len() / rows,
            problem: Problem::new(element, payload.element(), source.keys.len()),
        };
        if by_counting::suits(&job) {
            by_counting::sort(&job)
        } else if let Some(spec) = in_tiles::spec_for_rows(&job)? {
            in_tiles::sort_rows(&job, spec)
        } else {
            // A sort that stops half-way leaves counters that the next expects to be zero.
            let sort = |device: &Device| by_passes::sort(&Job { device, ..job });
            device
                .compile_together((format, job.problem), sort)
                .inspect_err(|_| device.release_scratch())
        }
    }
}

fn check_pairs(device: &Device, source: Columns, target: Columns) -> Result {
    let (keys, values) = (source.keys.len(), source.values.len());
    require!(keys == values, "there are {keys} keys, but {values} values");
    require!(source.values.count().is_none(), "give the count to the keys; the values follow them");
    check_item_for_item(device, source.keys, target.keys)?;
    check_item_for_item(device, source.values, target.values)?;
    let crossed: [(&RawBuffer, _); 3] =
        [(target.keys, target.values), (source.keys, target.values), (source.values, target.keys)];
    require!(
        crossed.iter().all(|(one, other)| !one.overlaps(other)),
        "a buffer of keys overlaps one of values"
    );
    require!(
        source.keys.count().is_none_or(|count| !count.overlaps(target.values)),
        "the output overlaps the input's count"
    );
    Ok(())
}

fn check_item_for_item(device: &Device, input: &RawBuffer, output: &RawBuffer) -> Result {
    let (input, output) = (Expression::reading(input), Expression::writing(output));
    arguments::check_item_for_item(device, &input, &output)
}

/// One checked call. For [`Payload::Indices`], both of `target`'s columns are the indices.
#[derive(Clone, Copy)]
struct Job<'a> {
    device: &'a Device,
    source: Columns<'a>,
    target: Columns<'a>,
    format: KeyFormat,
    mask: KeyMask,
    rows: usize,
    row_len: usize,
    problem: Problem,
}

impl Job<'_> {
    fn is_in_place(&self) -> bool {
        self.source.keys.overlaps(self.target.keys)
            || self.source.values.overlaps(self.target.values)
    }
}
