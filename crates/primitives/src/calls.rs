//! The common calls, one line each.

use crate::{ArgReduce, Operator, RadixSort, Reduce, Scan, Transform};
use cubecl::prelude::{NativeExpand, Scope};
use warpsmith_runtime::{Buffer, Device, Element, Result};

/// The device-wide algorithms with their default options, as methods of [`Device`].
///
/// Each queues its work and returns. An output may be the input itself, except for reductions.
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
        input: &Buffer<In>,
        output: &Buffer<Out>,
        map: F,
    ) -> Result
    where
        F: Fn(&Scope, NativeExpand<In::Value>) -> NativeExpand<Out::Value> + Send + Sync + 'static,
    {
        Transform::new(map).run(self.device(), input, output)
    }

    /// Folds all items into the one of `output`; see [`Reduce`].
    fn reduce<In: Element, Out: Element>(
        &self,
        input: &Buffer<In>,
        output: &Buffer<Out>,
        operator: impl Into<Operator<Out::Value>>,
    ) -> Result {
        Reduce::new(operator).run(self.device(), input, output)
    }

    /// The index of the least item; see [`ArgReduce`].
    fn argmin<In: Element, Index: Element>(
        &self,
        input: &Buffer<In>,
        index: &Buffer<Index>,
    ) -> Result {
        ArgReduce::min().run(self.device(), input, index)
    }

    /// The index of the greatest item; see [`ArgReduce`].
    fn argmax<In: Element, Index: Element>(
        &self,
        input: &Buffer<In>,
        index: &Buffer<Index>,
    ) -> Result {
        ArgReduce::max().run(self.device(), input, index)
    }

    /// For each item, the fold up to and including it; see [`Scan`].
    fn inclusive_scan<In: Element, Out: Element>(
        &self,
        input: &Buffer<In>,
        output: &Buffer<Out>,
        operator: impl Into<Operator<Out::Value>>,
    ) -> Result {
        Scan::inclusive(operator).run(self.device(), input, output)
    }

    /// For each item, the fold of those before it; see [`Scan`].
    fn exclusive_scan<In: Element, Out: Element>(
        &self,
        input: &Buffer<In>,
        output: &Buffer<Out>,
        operator: impl Into<Operator<Out::Value>>,
    ) -> Result {
        Scan::exclusive(operator).run(self.device(), input, output)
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
}

impl Primitives for Device {
    fn device(&self) -> &Device {
        self
    }
}
