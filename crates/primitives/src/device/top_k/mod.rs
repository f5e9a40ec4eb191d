//! The first keys of a sort, without the sort: the calls, and the choice among their methods.
//!
//! - [`by_warps`]: a warp for each short row or segment, for a `k` up to its lanes.
//! - [`by_tiles`]: a block for each row or segment that it can hold, for a large `k` or few rows.
//! - [`descent`]: a block for each row or segment, for a small `k`. It reads the keys about once.
//! - [`narrowing`] and [`split`]: all blocks on one long row, for any `k`.
//! - [`by_groups`]: those two, on only a share of the keys.
//! - [`by_sorting`]: all else.

mod by_groups;
mod by_sorting;
mod by_tiles;
mod by_warps;
mod descent;
mod field;
mod listing;
mod narrowing;
mod partial_sort;
mod results;
mod split;
mod summaries;

pub use partial_sort::PartialSort;

use super::arguments::{check_index_type, count_rows};
use super::columns::Columns;
use super::ordering::{FloatOrder, KeyFormat, KeyMask, Order, Payload, check_key_type};
use super::{RadixSort, Segments};
use crate::fused::{Expression, InPlace, check_apart};
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Buffer, Device, Element, ElementType, RawBuffer, Result, require};

/// The `k` greatest or least keys of a buffer, or of each of its rows or segments, and their indices
/// there.
///
/// They are the first `k` of a stable sort: a NaN is the greatest key, and of equal keys the earlier
/// win. Each output has `k` items for each row or segment, and overlaps no other buffer. Where a
/// segment or a count on the device leaves fewer than `k` keys, the other places get the key that
/// sorts last and the greatest index there is.
///
/// ```
/// use warpsmith_primitives::TopK;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let scores = device.upload(&[0.1f32, 0.7, 0.2, 0.5, 0.1, 0.5])?;
/// let (best, experts) = (device.alloc::<f32>(4)?, device.alloc::<u32>(4)?);
/// TopK::greatest(2).row_len(3).run(&device, &scores, &best, &experts)?;
/// assert_eq!(device.download(&best)?, [0.7, 0.2, 0.5, 0.5]);
/// assert_eq!(device.download(&experts)?, [1, 2, 0, 2]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TopK<'a> {
    k: usize,
    order: Order,
    is_sorted: bool,
    row_len: Option<usize>,
    segments: Option<&'a Segments>,
    longest_segment: usize,
}

impl<'a> TopK<'a> {
    /// The first `k` keys in that order.
    pub fn new(k: usize, order: Order) -> Self {
        Self {
            k,
            order,
            is_sorted: true,
            row_len: None,
            segments: None,
            longest_segment: usize::MAX,
        }
    }

    /// The `k` greatest keys, greatest first.
    pub fn greatest(k: usize) -> Self {
        Self::new(k, Order::Descending)
    }

    /// The `k` least keys, least first.
    pub fn least(k: usize) -> Self {
        Self::new(k, Order::Ascending)
    }

    /// The same keys in any order, which for a large `k` saves sorting them.
    pub fn unordered(self) -> Self {
        Self { is_sorted: false, ..self }
    }

    /// Takes `k` of each `len` items.
    pub fn row_len(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// Takes `k` of each segment.
    pub fn segments(self, segments: &'a Segments) -> Self {
        Self { segments: Some(segments), ..self }
    }

    /// Promises that no segment has more than `len` keys, which saves the launches for longer ones.
    /// If one has, the next sync or download returns an error.
    pub fn longest_segment(self, len: usize) -> Self {
        Self { longest_segment: len, ..self }
    }

    /// Queues finding the keys and their indices, which are `u32` or `u64`.
    pub fn run<K: Element, Index: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        best: &Buffer<K>,
        indices: &Buffer<Index>,
    ) -> Result {
        self.launch(device, keys, best, Some(indices))
    }

    /// Queues finding only the keys.
    pub fn keys<K: Element>(&self, device: &Device, keys: &Buffer<K>, best: &Buffer<K>) -> Result {
        self.launch(device, keys, best, None)
    }

    fn launch(
        &self,
        device: &Device,
        keys: &RawBuffer,
        best: &RawBuffer,
        indices: Option<&RawBuffer>,
    ) -> Result {
        let (k, (row_len, segments)) = (self.k, Segments::or_rows(self.segments, self.row_len)?);
        let rows = segments.map_or(count_rows(keys.extent(), row_len), |own| Ok(own.count()))?;
        let longest = row_len.unwrap_or(keys.len());
        require!(k <= longest || segments.is_some(), "there are no {k} best of {longest} keys");
        indices.map(|indices| check_index_type(indices.element(), longest)).transpose()?;
        let mut arrays = vec![Expression::reading(keys)];
        for output in [Some(best), indices].into_iter().flatten() {
            let written = Expression::writing(output);
            segments.map(|own| own.checked(device, &written)).transpose()?;
            let room = output.len();
            let fits = rows.checked_mul(k) == Some(room);
            require!(fits, "an output needs {k} items for each of {rows} rows, but has {room}");
            arrays.push(written);
        }
        check_apart(device, &Vec::from_iter(&arrays), InPlace::Refused)?;
        let job = Job {
            k,
            is_sorted: self.is_sorted,
            rows,
            longest: segments.map_or(longest, |_| longest.min(self.longest_segment)),
            segments,
            ..Job::new(device, keys, best, indices, self.order)?
        };
        if best.is_empty() {
            return Ok(());
        }
        let key = (job.format, job.problem, k.ilog2(), rows == 1);
        device.compile_together(key, |device| Job { device, ..job }.select())
    }
}

/// One checked call.
#[derive(Clone, Copy)]
struct Job<'a> {
    device: &'a Device,
    keys: &'a RawBuffer,
    /// The keys, and any indices as their values.
    target: Columns<'a>,
    format: KeyFormat,
    order: Order,
    problem: Problem,
    k: usize,
    is_sorted: bool,
    rows: usize,
    /// The length of each row, or the most that a segment can have.
    longest: usize,
    segments: Option<&'a Segments>,
}

impl<'a> Job<'a> {
    /// All of one row, sorted.
    fn new(
        device: &'a Device,
        keys: &'a RawBuffer,
        best: &'a RawBuffer,
        indices: Option<&'a RawBuffer>,
        order: Order,
    ) -> Result<Self> {
        let (element, len) = (keys.element(), keys.len());
        check_key_type(element)?;
        let payload = indices.map_or(Payload::None, |own| Payload::Values(own.element()));
        Ok(Self {
            device,
            keys,
            target: Columns { keys: best, values: indices.unwrap_or(best) },
            format: KeyFormat::new(element, FloatOrder::Numeric, payload, true),
            order,
            problem: Problem::new(element, None, len),
            k: len,
            is_sorted: true,
            rows: 1,
            longest: len,
            segments: None,
        })
    }

    fn mask(&self) -> KeyMask {
        KeyMask::new(self.keys.element(), self.order, 0..8 * self.format.key_size() as u32)
    }

    fn sort(&self) -> RadixSort<'static> {
        RadixSort::new().order(self.order)
    }

    fn mean_len(&self) -> usize {
        self.keys.len() / self.rows
    }

    /// Whether the results are sorted, more than a warp holds, and over one in so many of the keys.
    fn sorts_one_in(&self, keys: usize) -> bool {
        let lanes = self.device.capabilities().lanes as usize;
        self.is_sorted && self.k > (self.mean_len() / keys).max(lanes)
    }

    /// Whether a block for each row is done sooner than a warp for each, which does less work.
    fn leaves_blocks_idle(&self) -> bool {
        let device = self.device.capabilities();
        self.rows <= 6 * device.multiprocessors as usize && self.longest > 4 * device.lanes as usize
    }

    fn select(&self) -> Result {
        if let Some(plan) = by_tiles::Plan::of(self)? {
            return plan.launch(self);
        }
        let is_done_in_one_launch =
            descent::are_few(self) && self.k <= descent::MOST_SORTED as usize;
        let takes_most = self.sorts_one_in(4) && !is_done_in_one_launch;
        if let Some(shape) = descent::Shape::of(self).filter(|_| !takes_most) {
            let launch = if by_warps::suits(self) { by_warps::launch } else { descent::launch };
            return launch(self, shape);
        }
        if !self.is_worth_narrowing() {
            return by_sorting::launch(self);
        }
        match by_groups::group_bits(self) {
            Some(group_bits) => by_groups::launch(self, group_bits),
            None => narrowing::split_at(self, self.k - 1, false),
        }?;
        self.sort_results()
    }

    /// Whether selecting and then sorting `k` keys is less work than sorting all.
    fn is_worth_narrowing(&self) -> bool {
        let (has_indices, is_large) = (self.format.has_values(), self.problem.size_class > 20);
        // A sort of bare bytes is one pass. A second sort in passes doubles a small call's launches.
        let is_one_pass = self.format.key_size() == 1 && !has_indices && self.k > self.longest / 8;
        // The leading digit of floats splits them badly, so a whole sort of many takes a further pass.
        let are_many_floats =
            self.keys.element() == ElementType::F32 && self.problem.size_class > 24;
        let most = if has_indices && is_large {
            self.longest / 3 * 2
        } else {
            self.longest / if are_many_floats { 2 } else { 3 }
        };
        narrowing::suits(self) && !is_one_pass && (!self.is_sorted || self.k <= most)
    }

    /// For results in which equal keys are in the order of their indices.
    fn sort_results(&self) -> Result {
        if !self.is_sorted {
            return Ok(());
        }
        let len = self.rows * self.k;
        let [keys, values] = [self.target.keys, self.target.values]
            .map(|output| output.reinterpret(output.element())?.slice(..len));
        let results = Columns { keys: &keys?, values: &values? };
        self.sort().row_len(self.k).run(self.device, results, results, self.format.payload)
    }
}
