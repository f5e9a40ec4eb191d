//! Merges of sorted runs, and the sort that is made of them.

mod config;
mod in_place;
mod pass;
mod runs;
mod sort;
mod splits;
mod stage;

pub use sort::MergeSort;

use super::columns::{Columns, check_item_for_item, check_pairs, check_values};
use super::evaluate;
use crate::comparison::{Comparison, Relation};
use crate::fused::{Expression, InPlace, check_apart};
use config::{Format, Merging};
use runs::Inputs;
use std::marker::PhantomData;
use warpsmith_runtime::{
    Buffer, Device, Element, ElementType, RawBuffer, Result, Scratch, require,
};

/// Merges two sorted runs stably: of equal keys, those of the first run come first.
///
/// Runs that are not sorted give arbitrary items, or an error at the next sync, but never a stray access.
///
/// ```
/// use warpsmith_primitives::Merge;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (items, merged) = (device.upload(&[1u32, 4, 9, 2, 4])?, device.alloc::<u32>(5)?);
/// Merge::new().keys(&device, [&items.slice(..3)?, &items.slice(3..)?], &merged)?;
/// assert_eq!(device.download(&merged)?, [1, 2, 4, 4, 9]);
///
/// Merge::new().keys_in_place(&device, &items, 3)?;
/// assert_eq!(device.download(&items)?, [1, 2, 4, 4, 9]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Merge<K> {
    order: Relation,
    key: PhantomData<K>,
}

impl<K: Element> Default for Merge<K> {
    fn default() -> Self {
        Self { order: Relation::Less, key: PhantomData }
    }
}

impl<K: Element> Merge<K> {
    /// For runs in ascending order, as the sorts leave them.
    pub fn new() -> Self {
        Self::default()
    }

    /// For runs in that order.
    pub fn order(self, order: Comparison<K::Value>) -> Self {
        Self { order: order.relation, ..self }
    }

    /// Queues merging the `runs`, each of which may have a count. `merged` is as long as both
    /// together, and overlaps neither.
    pub fn keys(&self, device: &Device, runs: [&Buffer<K>; 2], merged: &Buffer<K>) -> Result {
        let runs = runs.map(|keys| Columns::of_keys(keys));
        merge(device, runs, Columns::of_keys(merged), self.format(None))
    }

    /// [`keys`](Self::keys), with each of the `values` following its key.
    pub fn pairs<V: Element>(
        &self,
        device: &Device,
        keys: [&Buffer<K>; 2],
        values: [&Buffer<V>; 2],
        merged_keys: &Buffer<K>,
        merged_values: &Buffer<V>,
    ) -> Result {
        let runs = [0, 1].map(|run| Columns { keys: keys[run], values: values[run] });
        let target = Columns { keys: merged_keys, values: merged_values };
        merge(device, runs, target, self.format(Some(V::TYPE)))
    }

    /// Queues merging the keys before `middle` with those from there on. The scratch memory is a
    /// 32nd of theirs, or 4 MiB if that is more; to save the rest, each key moves up to twelve times.
    pub fn keys_in_place(&self, device: &Device, keys: &Buffer<K>, middle: usize) -> Result {
        check_item_for_item(device, keys, keys)?;
        merge_in_place(device, Columns::of_keys(keys), middle, self.format(None))
    }

    /// [`keys_in_place`](Self::keys_in_place), with each of the `values` following its key.
    pub fn pairs_in_place<V: Element>(
        &self,
        device: &Device,
        keys: &Buffer<K>,
        values: &Buffer<V>,
        middle: usize,
    ) -> Result {
        let items = Columns { keys, values };
        check_pairs(device, items, items)?;
        merge_in_place(device, items, middle, self.format(Some(V::TYPE)))
    }

    fn format(&self, value: Option<ElementType>) -> Format {
        Format { key: K::TYPE, value: value.map(ElementType::bits), order: self.order }
    }
}

fn merge(device: &Device, [left, right]: [Columns; 2], target: Columns, format: Format) -> Result {
    let (len, room) = (left.keys.len() + right.keys.len(), target.keys.len());
    require!(len == room, "the two runs have {len} items, but the output has {room}");
    let mut arrays = vec![Expression::writing(target.keys)];
    arrays.extend([left.keys, right.keys].map(Expression::reading));
    if format.has_values() {
        [left, right, target].into_iter().try_for_each(check_values)?;
        arrays.push(Expression::writing(target.values));
        arrays.extend([left.values, right.values].map(Expression::reading));
    }
    check_apart(device, &Vec::from_iter(&arrays), InPlace::Refused)?;
    if len == 0 {
        return Ok(());
    }
    pass::merge(device, &Inputs::apart(left, right), target, format.spec::<Merging>(device, len)?)
}

fn merge_in_place(device: &Device, items: Columns, middle: usize, format: Format) -> Result {
    let len = items.keys.len();
    require!(middle <= len, "the second run cannot start at {middle} of {len} items");
    require!(items.keys.count().is_none(), "a merge in place takes no count on the device");
    if middle == 0 || middle == len {
        return Ok(());
    }
    in_place::merge(device, items, middle, format)
}

/// Scratch memory for `len` keys and their values.
fn spare_columns(
    device: &Device,
    format: Format,
    len: usize,
) -> Result<(Scratch<'_>, [RawBuffer; 2])> {
    let (scratch, [keys, values]) = device.scratch(format.sizes(len))?;
    let value = format.value.unwrap_or(ElementType::U32);
    Ok((scratch, [keys.reinterpret(format.key)?, values.reinterpret(value)?]))
}

/// Copies as many keys and values as the source's count says.
fn copy(device: &Device, source: Columns, target: Columns, format: Format) -> Result {
    let keys = Expression::reading(source.keys);
    evaluate(device, &keys, &Expression::writing(target.keys))?;
    let Some(value) = format.value else { return Ok(()) };
    let values = Expression::reading(&source.values.reinterpret(value)?).counted_like(&keys);
    evaluate(device, &values, &Expression::writing(&target.values.reinterpret(value)?))
}
