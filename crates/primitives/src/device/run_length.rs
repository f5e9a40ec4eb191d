//! Runs of equal items, and their lengths.

use super::Keys;
use super::arguments::check_index_type;
use super::folding::{Folding, Start};
use super::reduce::{ByKey, Wanted};
use crate::comparison::Relation;
use crate::fused::{Expression, Sink};
use crate::operator::Rule;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::{Device, Element, Result};

/// Run-length encoding.
///
/// Lengths, offsets and the `count` of runs are `u32` or `u64`. Outputs may be shorter than the
/// items; if the runs do not fit, the next sync or download returns an error.
///
/// ```
/// use warpsmith_primitives::RunLength;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (items, count) = (device.upload(&[7u8, 7, 7, 1])?, device.alloc::<u32>(1)?);
/// let (values, lengths) = (device.alloc::<u8>(4)?, device.alloc::<u32>(4)?);
/// RunLength::encode(&device, &items, &values, &lengths, &count)?;
/// assert_eq!(device.download(&lengths.with_count(&count)?)?, [3, 1]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RunLength;

impl RunLength {
    /// Queues finding the first item and the length of each run.
    pub fn encode<T: Element, Length: Element, Count: Element>(
        device: &Device,
        items: impl Into<Keys<T>>,
        values: impl Into<Sink<T>>,
        lengths: impl Into<Sink<Length>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        let outputs = [values.into().raw, lengths.into().raw, count.into().raw];
        count_items(device, items.into().instead_of(None)?, outputs, Wanted::Folds)
    }

    /// Queues finding the offset and the length of each run of two items or more.
    pub fn non_trivial<T: Element, Length: Element, Count: Element>(
        device: &Device,
        items: impl Into<Keys<T>>,
        offsets: impl Into<Sink<Length>>,
        lengths: impl Into<Sink<Length>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        let outputs = [offsets.into().raw, lengths.into().raw, count.into().raw];
        count_items(device, items.into().instead_of(None)?, outputs, Wanted::NonTrivial)
    }
}

fn count_items(
    device: &Device,
    (items, equality): (Expression, Relation),
    outputs: [Expression; 3],
    wanted: Wanted,
) -> Result {
    let length = outputs[1].element();
    check_index_type(length, items.len + 1)?;
    let ones = Expression::constant(length, Bits::of(1u64), items.len);
    let folding = Folding::new(Rule::Sum, length, length)?;
    ByKey { inputs: [items, ones], outputs, equality, wanted, folding, start: Start::NONE }
        .run(device)
}
