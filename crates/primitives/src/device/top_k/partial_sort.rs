//! The calls that put only some keys in their sorted places.

use super::{Job, TopK, narrowing};
use crate::device::columns::{Columns, check_item_for_item};
use crate::device::ordering::{Order, Payload};
use warpsmith_runtime::{Buffer, Device, Element, RawBuffer, Result, require};

/// The selections of the C++ standard library, in the order of [`RadixSort`](crate::RadixSort).
///
/// Except for [`copy`](Self::copy), the output may be the keys themselves.
///
/// ```
/// use warpsmith_primitives::PartialSort;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let keys = device.upload(&[50i32, 10, 40, 20, 30])?;
/// PartialSort::new().nth_element(&device, &keys, 2, &keys)?;
/// assert_eq!(device.download(&keys)?[2], 30);
///
/// PartialSort::new().keys(&device, &keys, 2, &keys)?;
/// assert_eq!(device.download(&keys)?[..2], [10, 20]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct PartialSort {
    order: Order,
}

impl PartialSort {
    /// Ascending.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the direction.
    pub fn order(self, order: Order) -> Self {
        Self { order }
    }

    /// Queues rearranging `keys` into `output`, so that place `nth` has the key that a stable sort
    /// would put there, and each side of it has the keys that the sort would, in any order.
    pub fn nth_element<K: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        nth: usize,
        output: &Buffer<K>,
    ) -> Result {
        require!(nth < keys.len(), "there is no key number {nth} among {}", keys.len());
        self.rearrange(device, keys, nth + 1, false, output)
    }

    /// Queues rearranging `keys` into `output`, so that it starts with the first `count` of a stable
    /// sort. The others follow in any order.
    pub fn keys<K: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        count: usize,
        output: &Buffer<K>,
    ) -> Result {
        require!(count <= keys.len(), "there are no {count} first of {} keys", keys.len());
        self.rearrange(device, keys, count.max(1), true, output)
    }

    /// Queues filling `first` with the first keys of a stable sort. If it is longer than `keys`, its
    /// end stays as it is. Places that a count on the device leaves without a key are padded as by [`TopK`].
    pub fn copy<K: Element>(&self, device: &Device, keys: &Buffer<K>, first: &Buffer<K>) -> Result {
        let count = first.len().min(keys.len());
        TopK::new(count, self.order).keys(device, keys, &first.slice(..count)?)
    }

    fn rearrange(
        &self,
        device: &Device,
        keys: &RawBuffer,
        k: usize,
        is_sorted: bool,
        output: &RawBuffer,
    ) -> Result {
        check_item_for_item(device, keys, output)?;
        let job = Job { k, is_sorted, ..Job::new(device, keys, output, None, self.order)? };
        if !job.is_worth_narrowing() {
            return job.sort().run(device, Columns::of_keys(keys), job.target, Payload::None);
        }
        let in_place = keys.overlaps(output);
        let (_scratch, [copy]) = device.scratch([if in_place { keys.size() } else { 0 }])?;
        let copy = copy.reinterpret(keys.element())?;
        if in_place {
            device.copy(keys, &copy)?;
        }
        let job = Job { keys: if in_place { &copy } else { keys }, ..job };
        device.compile_together((job.format, job.problem, is_sorted), |device| {
            let job = Job { device, ..job };
            narrowing::split_at(&job, k - 1, true)?;
            job.sort_results()
        })
    }
}
