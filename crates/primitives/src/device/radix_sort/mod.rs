//! Stable radix sort: the call, and the choice among its methods.
//!
//! - [`network`]: rows that a warp holds.
//! - [`by_counting`]: small inputs. Each key counts the keys before it.
//! - [`in_tiles`]: rows that fit in shared memory.
//! - [`by_sampling`]: one row of up to about 280,000 keys, in two sorts of such tiles.
//! - [`by_passes`]: all else. Each pass moves every key once, by one 8-bit digit.
//!
//! Among segments, the device makes that choice for each; see [`by_segments`].

mod bin_counts;
mod by_counting;
mod by_merging;
mod by_passes;
mod by_sampling;
mod by_segments;
mod histogram;
mod in_tiles;
mod network;
mod pass;
mod pass_config;
mod pieces;
mod plan;
mod tickets;
mod tile_sort;

pub(super) use by_counting::count_before;
pub(super) use in_tiles::Spec as TileSpec;
pub(super) use tile_sort::{Held, TileSort};

use super::arguments::{check_index_type, count_rows};
use super::columns::{Columns, check_item_for_item, check_pairs};
use super::ordering::{FloatOrder, KeyFormat, KeyMask, Order, Payload, check_key_type};
use super::segments::Segments;
use crate::fused::Expression;
use std::ops::Range;
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Buffer, Device, Element, Result, require};

/// A stable sort by integer, `bool` or floating-point keys, of a buffer or of each of its rows or
/// segments.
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
pub struct RadixSort<'a> {
    order: Order,
    float_order: FloatOrder,
    bits: Option<(u32, u32)>,
    row_len: Option<usize>,
    segments: Option<&'a Segments>,
}

impl<'a> RadixSort<'a> {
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

    /// Sorts each segment apart. Items in gaps are copied, and their indices count from the gap's start.
    ///
    /// ```
    /// use warpsmith_primitives::{RadixSort, Segments};
    ///
    /// let device = warpsmith_runtime::Device::new()?;
    /// let (keys, offsets) = (device.upload(&[9u8, 4, 7, 3, 1])?, device.upload(&[0u32, 3, 5])?);
    /// RadixSort::new().segments(&Segments::offsets(&offsets)).keys(&device, &keys, &keys)?;
    /// assert_eq!(device.download(&keys)?, [4, 7, 9, 1, 3]);
    /// # Ok::<(), warpsmith_runtime::Error>(())
    /// ```
    pub fn segments(self, segments: &'a Segments) -> Self {
        Self { segments: Some(segments), ..self }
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

    /// Queues finding, for each place in the sorted row, the index in the row or segment of the
    /// key that belongs there. Indices are `u32` or `u64`.
    pub fn indices<K: Element, Index: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        indices: &Buffer<Index>,
    ) -> Result {
        check_item_for_item(device, keys, indices)?;
        let row_len = self.row_len.or(self.segments.and_then(Segments::row_len));
        check_index_type(Index::TYPE, row_len.unwrap_or(keys.len()))?;
        require!(!keys.overlaps(indices), "the keys and the indices overlap");
        self.run(
            device,
            Columns::of_keys(keys),
            Columns::of_keys(indices),
            Payload::Indices(Index::TYPE),
        )
    }

    /// The call for buffers that go together.
    pub(super) fn run(
        &self,
        device: &Device,
        source: Columns,
        target: Columns,
        payload: Payload,
    ) -> Result {
        let element = source.keys.element();
        check_key_type(element)?;
        let width = 8 * element.size() as u32;
        let (begin, end) = self.bits.unwrap_or((0, width));
        require!(
            begin <= end && end <= width,
            "the bit range {begin}..{end} is not within the {width} bits of {element}"
        );
        let (row_len, segments) = Segments::or_rows(self.segments, self.row_len)?;
        let rows = count_rows(source.keys.extent(), row_len)?;
        for output in [target.keys, target.values] {
            segments.map(|own| own.checked(device, &Expression::writing(output))).transpose()?;
        }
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
        if let Some(segments) = segments {
            return by_segments::sort(&job, segments);
        }
        // The smallest network will do here, as a longer row also takes only one launch.
        if job.row_len > network::Spec::new(&job, 0)?.longest() as usize {
            if by_counting::suits(&job) {
                return by_counting::sort(&job);
            }
            if let Some(plan) = by_sampling::Plan::of(&job)? {
                return device.compile_together((format, job.problem, true), |device| {
                    plan.sort(&Job { device, ..job })
                });
            }
            let largest = in_tiles::Spec::new(device, job.problem, format)?;
            if let Some(spec) = largest.fitted(job.row_len, rows, device) {
                return in_tiles::sort_rows(&job, spec);
            }
            if rows == 1 {
                // A sort that stops half-way leaves counters that the next expects to be zero.
                let sort = |device: &Device| by_passes::sort(&Job { device, ..job });
                return device
                    .compile_together((format, job.problem), sort)
                    .inspect_err(|_| device.release_scratch());
            }
        }
        by_segments::sort_rows(&job)
    }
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
        self.source.overlaps(self.target)
    }
}
