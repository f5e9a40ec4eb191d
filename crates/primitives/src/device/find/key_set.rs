//! A hash table of keys, with open addressing. A slot holds a key's index plus one, or zero.

use crate::block::{Layout, Runs};
use crate::comparison::{Relation, fields, relates};
use crate::device::evaluate;
use crate::device::marks::Marks;
use crate::device::tiling::{Key, threads_of};
use crate::fused::{Expression, Reader, Recipe, shapes};
use crate::ordinal::in_order;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::memory::compare_exchange;
use warpsmith_runtime::kernel::words::{from_words, to_words};
use warpsmith_runtime::kernel::{Bits, Slot, block_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result, Scratch};

/// Up to here, comparing each item with each key takes less time than a look-up does.
const FEW_KEYS: usize = 32;
/// So sparse that most items meet an empty slot, while the table stays small enough for that.
const SLOTS_PER_KEY: usize = 16;
const MOST_SPARSE_SLOTS: usize = 1 << 21;

pub(super) fn suits(keys: &Expression, equality: Relation) -> bool {
    equality == Relation::Equal && (FEW_KEYS + 1..1 << 30).contains(&keys.len)
}

pub(super) fn build<'a>(device: &'a Device, keys: &Expression) -> Result<(Scratch<'a>, RawBuffer)> {
    let slots =
        (SLOTS_PER_KEY * keys.len).min(MOST_SPARSE_SLOTS).max(2 * keys.len).next_power_of_two();
    let (scratch, [bytes]) = device.scratch([4 * slots])?;
    let table = bytes.reinterpret(ElementType::U32)?;
    evaluate(
        device,
        &Expression::constant(ElementType::U32, Bits::ZERO, slots),
        &Expression::writing(&table),
    )?;
    let spec = Spec { keys: keys.recipe, threads: threads_of(4, device.capabilities()) };
    // SAFETY: slots are masked by the table's length, and it has more of them than there are keys.
    unsafe {
        device.launch(
            insert_keys::expand,
            keys.len.div_ceil(spec.threads as usize),
            (keys, &table, keys.len),
            spec,
        )
    }?;
    Ok((scratch, table))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    keys: Recipe,
    threads: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Key::bind(scope, self.keys.element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&[self.keys])
    }
}

#[cube]
fn insert_keys(keys: &Reader<Key>, table: &mut [u32], count: usize, #[comptime] spec: Spec) {
    let element = comptime!(spec.keys.element());
    let index = block_index() * comptime!(spec.threads as usize) + UNIT_POS_X as usize;
    if index < count {
        let key = keys.get(index);
        let mut slot = hash(key, element);
        loop {
            slot &= table.len() as u32 - 1;
            let held = compare_exchange::<u32>(table, slot as usize, 0u32, index as u32 + 1);
            if held == 0 {
                break;
            }
            if relates::<Key>(key, keys.get(held as usize - 1), element, Relation::Equal) {
                break;
            }
            slot += 1;
        }
    }
}

/// Marks the items that are in the table.
#[cube]
pub(super) fn mark_members(
    marks: &mut Marks,
    items: &Runs<Key>,
    keys: &Reader<Key>,
    table: &[u32],
    #[comptime] element: ElementType,
    #[comptime] layout: Layout,
) {
    let mask = table.len() as u32 - 1;
    #[unroll]
    for run in 0..layout.runs {
        let mut firsts = Sequence::<u32>::new();
        #[unroll]
        for item in 0..layout.run_len {
            firsts.push(table[(hash(items.get(run, item), element) & mask) as usize]);
        }
        #[unroll]
        for item in 0..layout.run_len {
            let key = items.get(run, item);
            let mut slot = hash(key, element);
            let mut held = firsts[comptime!(item as usize)];
            while held != 0 {
                let is_equal =
                    relates::<Key>(key, keys.get(held as usize - 1), element, Relation::Equal);
                marks.set_if(run, item, is_equal);
                slot += 1;
                held = select(is_equal, 0u32, table[(slot & mask) as usize]);
            }
        }
    }
}

/// The same for equal keys, whatever their bits.
#[cube]
fn hash(key: Key, #[comptime] element: ElementType) -> u32 {
    let words = to_words::<Key>(key);
    let mut mixed = 0u32;
    #[unroll]
    for number in 0..comptime!(fields(element).len()) {
        let (field, place) = comptime!(fields(element)[number]);
        if comptime!(field.size() == 8) {
            let ordinal = in_order::<u64>(from_words::<u64>(&words, place), field);
            mixed = mix(mix(mixed ^ ordinal as u32) ^ (ordinal >> 32) as u32);
        } else {
            mixed = mix(mixed ^ in_order::<u32>(words[place], field));
        }
    }
    mixed
}

#[cube]
fn mix(word: u32) -> u32 {
    let spread = (word ^ (word >> 16)) * 0x9e37_79b1u32;
    spread ^ (spread >> 15)
}
