//! Folding items to one: all of them, or each row, segment or run of equal keys.

mod by_key;
mod each_segment;
mod grid;
mod rows;
mod segmented;

pub(super) use by_key::{ByKey, Wanted};
pub(super) use grid::by_rows;
pub(super) use segmented::by_segments;

use super::folding::{Folding, Start};
use super::{Keys, Segments};
use crate::fused::{Sink, Source};
use crate::operator::{Operator, Rule};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::{Device, Element, Result};

/// The fold of all items, or of each row, segment or run of equal keys, as an item of type `Out`.
///
/// It gives the same bits on every run with one device and config. `Out` may be wider than the
/// input's type; 16-bit floats accumulate in `f32`. No items give the [initial value](Self::initial),
/// or the identity of a built-in operator.
///
/// ```
/// use warpsmith_primitives::{Max, Reduce};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (input, output) = (device.upload(&[1i8, 9, -4, -2])?, device.alloc::<i8>(2)?);
/// Reduce::new(Max).row_len(2).run(&device, &input, &output)?;
/// assert_eq!(device.download(&output)?, [9, -2]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Reduce<Out> {
    rule: Rule,
    initial: Option<Bits>,
    row_len: Option<usize>,
    output: PhantomData<Out>,
}

impl<Out: Element> Reduce<Out> {
    /// Folds with `operator`.
    pub fn new(operator: impl Into<Operator<Out::Value>>) -> Self {
        Self { rule: operator.into().rule, initial: None, row_len: None, output: PhantomData }
    }

    /// Folds `value` in ahead of the first item of each row, segment or run.
    pub fn initial(self, value: Out) -> Self {
        Self { initial: Some(Bits::of(value)), ..self }
    }

    /// Folds each `len` items apart.
    pub fn row_len(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// Queues the reduction. `output` has one item for each row.
    pub fn run<In: Element>(
        &self,
        device: &Device,
        input: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
    ) -> Result {
        let (input, output) = (input.into().raw, output.into().raw);
        let folding = Folding::new(self.rule, In::TYPE, Out::TYPE)?;
        let may_be_empty = (input.len == 0 && output.len != 0) || input.extent().count.is_some();
        let start = match may_be_empty {
            true => {
                Start::or_identity(self.initial, folding, "a reduction of what may be no items")?
            }
            false => Start::from(self.initial),
        };
        by_rows(device, &input, &output, folding, self.row_len, start)
    }

    /// Queues a reduction of each segment. `output` has one item for each.
    ///
    /// Beyond 2^20 items or a few thousand segments, the work is divided by items, so that no mix of
    /// lengths is slow. See [`Segments`] for an example.
    pub fn run_segmented<In: Element>(
        &self,
        device: &Device,
        input: impl Into<Source<In>>,
        segments: &Segments,
        output: impl Into<Sink<Out>>,
    ) -> Result {
        segments.check_instead_of(self.row_len)?;
        let folding = Folding::new(self.rule, In::TYPE, Out::TYPE)?;
        let start = Start::or_identity(self.initial, folding, "a reduction of segments")?;
        by_segments(device, &input.into().raw, segments, &output.into().raw, folding, start)
    }

    /// Queues a reduction of the `values` of each run of equal `keys`.
    ///
    /// Each run gives its first key and its fold, and `count`, one `u32` or `u64`, gets the number
    /// of runs. See [`Keys`] for an example.
    pub fn run_by_key<K: Element, In: Element, Count: Element>(
        &self,
        device: &Device,
        keys: impl Into<Keys<K>>,
        values: impl Into<Source<In>>,
        first_keys: impl Into<Sink<K>>,
        folds: impl Into<Sink<Out>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        let (keys, equality) = keys.into().instead_of(self.row_len)?;
        let call = ByKey {
            inputs: [keys, values.into().raw],
            outputs: [first_keys.into().raw, folds.into().raw, count.into().raw],
            equality,
            wanted: Wanted::Folds,
            folding: Folding::new(self.rule, In::TYPE, Out::TYPE)?,
            start: Start::from(self.initial),
        };
        call.run(device)
    }
}
