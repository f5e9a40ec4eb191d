//! The common calls, one line each.

use crate::{
    ArgReduce, Operator, Predicate, RadixSort, Reduce, RunLength, Scan, Select, Transform,
};
use crate::{BinarySearch, Comparison, Keys, MergeSort, Segments, Sink, Source, TopK};
use cubecl::prelude::{NativeExpand, Scope};
use warpsmith_runtime::{Buffer, Device, Element, Result};

/// The device-wide algorithms with their default options, as methods of [`Device`].
///
/// Each queues its work and returns. An output may be the input itself, except for reductions
/// and top-k.
/// Where a call takes a [`Source`] or a [`Sink`], a reference to a buffer will do.
///
/// ```
/// use warpsmith_primitives::{Primitives, Sum};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (keys, order) = (device.upload(&[0.5f32, -1.0, 0.25])?, device.alloc::<u32>(3)?);
/// device.argsort(&keys, &order)?;
/// assert_eq!(device.download(&order)?, [1, 2, 0]);
///
/// let total = device.alloc::<f64>(1)?;
/// device.reduce(&keys, &total, Sum)?;
/// assert_eq!(device.download(&total)?, [-0.25]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
pub trait Primitives {
    #[doc(hidden)]
    fn device(&self) -> &Device;

    /// Applies the `#[cube]` function named as `map::expand` to every item; see [`Transform`].
    fn transform<In: Element, Out: Element, F>(
        &self,
        input: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
        map: F,
    ) -> Result
    where
        F: Fn(&Scope, NativeExpand<In::Value>) -> NativeExpand<Out::Value> + Send + Sync + 'static,
    {
        Transform::new(map).run(self.device(), input, output)
    }

    /// Writes each item of `input` to `output`: a copy, fill, gather or scatter, as the two say.
    fn evaluate<T: Element>(
        &self,
        input: impl Into<Source<T>>,
        output: impl Into<Sink<T>>,
    ) -> Result {
        crate::device::evaluate(self.device(), &input.into().raw, &output.into().raw)
    }

    /// Folds all items into the one of `output`; see [`Reduce`].
    fn reduce<In: Element, Out: Element>(
        &self,
        input: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
        operator: impl Into<Operator<Out::Value>>,
    ) -> Result {
        Reduce::new(operator).run(self.device(), input, output)
    }

    /// The index of the least item; see [`ArgReduce`].
    fn argmin<In: Element, Index: Element>(
        &self,
        input: impl Into<Source<In>>,
        index: impl Into<Sink<Index>>,
    ) -> Result {
        ArgReduce::min().run(self.device(), input, index)
    }

    /// The index of the greatest item; see [`ArgReduce`].
    fn argmax<In: Element, Index: Element>(
        &self,
        input: impl Into<Source<In>>,
        index: impl Into<Sink<Index>>,
    ) -> Result {
        ArgReduce::max().run(self.device(), input, index)
    }

    /// For each item, the fold up to and including it; see [`Scan`].
    fn inclusive_scan<In: Element, Out: Element>(
        &self,
        input: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
        operator: impl Into<Operator<Out::Value>>,
    ) -> Result {
        Scan::inclusive(operator).run(self.device(), input, output)
    }

    /// For each item, the fold of those before it; see [`Scan`].
    fn exclusive_scan<In: Element, Out: Element>(
        &self,
        input: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
        operator: impl Into<Operator<Out::Value>>,
    ) -> Result {
        Scan::exclusive(operator).run(self.device(), input, output)
    }

    /// Folds each segment into one item of `output`; see [`Reduce`].
    fn segmented_reduce<In: Element, Out: Element>(
        &self,
        input: impl Into<Source<In>>,
        segments: &Segments,
        output: impl Into<Sink<Out>>,
        operator: impl Into<Operator<Out::Value>>,
    ) -> Result {
        Reduce::new(operator).run_segmented(self.device(), input, segments, output)
    }

    /// The items of which `predicate` holds, and their `count`; see [`Select`].
    fn select<T: Element, Count: Element>(
        &self,
        items: impl Into<Source<T>>,
        selected: impl Into<Sink<T>>,
        count: impl Into<Sink<Count>>,
        predicate: Predicate<T>,
    ) -> Result {
        Select::matching(predicate).run(self.device(), items, selected, count)
    }

    /// The first of each run of equal items, and their `count`; see [`Select`].
    fn unique<T: Element, Count: Element>(
        &self,
        items: impl Into<Source<T>>,
        firsts: impl Into<Sink<T>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        Select::unique().run(self.device(), items, firsts, count)
    }

    /// The first item and the length of each run of equal items, and their `count`; see [`RunLength`].
    fn run_length_encode<T: Element, Length: Element, Count: Element>(
        &self,
        items: impl Into<Keys<T>>,
        values: impl Into<Sink<T>>,
        lengths: impl Into<Sink<Length>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        RunLength::encode(self.device(), items, values, lengths, count)
    }

    /// For each needle, the first item of an ascending `haystack` that is not less; see [`BinarySearch`].
    fn lower_bounds<T: Element, Index: Element>(
        &self,
        haystack: impl Into<Source<T>>,
        needles: impl Into<Source<T>>,
        indices: impl Into<Sink<Index>>,
    ) -> Result {
        BinarySearch::new().lower_bounds(self.device(), haystack, needles, indices)
    }

    /// Sorts in ascending order; see [`RadixSort`].
    fn sort<K: Element>(&self, keys: &Buffer<K>, sorted: &Buffer<K>) -> Result {
        RadixSort::new().keys(self.device(), keys, sorted)
    }

    /// Sorts values by their keys, stably and in ascending order; see [`RadixSort`].
    fn sort_pairs<K: Element, V: Element>(
        &self,
        keys: &Buffer<K>,
        values: &Buffer<V>,
        sorted_keys: &Buffer<K>,
        sorted_values: &Buffer<V>,
    ) -> Result {
        RadixSort::new().pairs(self.device(), keys, values, sorted_keys, sorted_values)
    }

    /// The indices that would sort the keys, stably and in ascending order; see [`RadixSort`].
    fn argsort<K: Element, Index: Element>(
        &self,
        keys: &Buffer<K>,
        indices: &Buffer<Index>,
    ) -> Result {
        RadixSort::new().indices(self.device(), keys, indices)
    }

    /// Sorts each segment in ascending order; see [`RadixSort`].
    fn segmented_sort<K: Element>(
        &self,
        keys: &Buffer<K>,
        segments: &Segments,
        sorted: &Buffer<K>,
    ) -> Result {
        RadixSort::new().segments(segments).keys(self.device(), keys, sorted)
    }

    /// Sorts any items stably in the given order; see [`MergeSort`].
    fn sort_by<K: Element>(
        &self,
        keys: &Buffer<K>,
        sorted: &Buffer<K>,
        order: Comparison<K::Value>,
    ) -> Result {
        MergeSort::new().order(order).keys(self.device(), keys, sorted)
    }

    /// As many of the greatest keys as `best` holds, greatest first, and their indices; see [`TopK`].
    fn top_k<K: Element, Index: Element>(
        &self,
        keys: &Buffer<K>,
        best: &Buffer<K>,
        indices: &Buffer<Index>,
    ) -> Result {
        TopK::greatest(best.len()).run(self.device(), keys, best, indices)
    }
}

impl Primitives for Device {
    fn device(&self) -> &Device {
        self
    }
}
