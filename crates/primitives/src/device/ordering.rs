//! Keys as radix sorts and top-k see them, and the values that travel with them.
//!
//! Keys are moved as they are and never rewritten. What is compared is a key's *ordinal*: an
//! unsigned number that has its place in the order, with the bits outside the bit range cleared.

use crate::device::columns::{Pairs, PairsExpand};
pub(super) use crate::device::tiling::{Key, Value};
use crate::ordinal::{
    constant, float_bits_in_order, float_in_order, float_of_ordinal, is_nan, sign_bit,
};
use cubecl::prelude::*;
use std::ops::Range;
use warpsmith_runtime::kernel::memory::prefetch_range;
use warpsmith_runtime::kernel::words::{from_words, join, to_words};
use warpsmith_runtime::kernel::{Bits, Literal, Slot};
use warpsmith_runtime::launch::{Argument, Arguments, Specialization};
use warpsmith_runtime::{ElementType, Result, parameter_struct, require};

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

// An ordinal, or half of a 128-bit one: u32 or u64.
define_scalar!(pub(super) Limb);

/// What travels with each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Payload {
    None,
    Values(ElementType),
    /// Values that are made up when a key is first read: its index in the row.
    Indices(ElementType),
}

impl Payload {
    pub fn element(self) -> Option<ElementType> {
        match self {
            Self::None => None,
            Self::Values(element) | Self::Indices(element) => Some(element),
        }
    }
}

pub(super) fn check_key_type(element: ElementType) -> Result {
    let is_record = matches!(element, ElementType::Record(..));
    require!(!is_record, "{element} records have no digits to sort by; use a merge sort");
    Ok(())
}

/// What the kernels are compiled for. The direction and the bit range are not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct KeyFormat {
    /// A float type, or the unsigned type of the key's size.
    pub element: ElementType,
    /// Whether floats are in [`FloatOrder::Numeric`], in which unequal bits can be equal keys.
    pub merges_floats: bool,
    pub payload: Payload,
    /// Whether equal keys can be told apart for another reason: by a value, or by unsorted bits.
    pub ties_matter: bool,
}

impl KeyFormat {
    pub fn new(
        element: ElementType,
        float_order: FloatOrder,
        payload: Payload,
        whole_key: bool,
    ) -> Self {
        Self {
            element: if element.is_float() { element } else { element.bits() },
            merges_floats: element.is_float() && float_order == FloatOrder::Numeric,
            payload,
            ties_matter: payload != Payload::None || !whole_key,
        }
    }

    /// The format for kernels that read only keys, so that all payloads share them.
    pub fn bare(self) -> Self {
        Self { payload: Payload::None, ties_matter: false, ..self }
    }

    /// That of pairs between two launches, whose indices have been made.
    pub fn stored(self) -> Self {
        Self { payload: self.payload.element().map_or(Payload::None, Payload::Values), ..self }
    }

    /// Whether equal keys must be put in their first order, which takes remembering it.
    pub fn tracks_origins(self) -> bool {
        self.ties_matter || self.merges_floats
    }

    pub fn key_size(self) -> usize {
        self.element.size()
    }

    pub fn value_size(self) -> usize {
        self.payload.element().map_or(0, ElementType::size)
    }

    pub fn has_values(self) -> bool {
        self.payload != Payload::None
    }

    /// Whether an ordinal takes two limbs.
    pub fn is_wide(self) -> bool {
        self.key_size() > 8
    }

    pub fn limb_bits(self) -> u32 {
        if self.key_size() > 4 { 64 } else { 32 }
    }

    pub fn bind_types(self, scope: &Scope) {
        Key::bind(scope, self.element.bits());
        Value::bind(scope, self.payload.element().unwrap_or(ElementType::U32));
        let limb = if self.key_size() > 4 { ElementType::U64 } else { ElementType::U32 };
        scope.register_type::<Limb>(limb.stored().0);
    }
}

/// The specialisation of a kernel that needs only a format and a block size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct KeyBlock {
    pub format: KeyFormat,
    pub threads: u32,
}

impl Specialization for KeyBlock {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
    }
}

/// The argument for an [`Ordering`].
#[derive(Clone, Copy)]
pub(super) struct KeyMask {
    flipped: u128,
    kept: u128,
    pub begin: u32,
    pub end: u32,
}

impl KeyMask {
    pub fn new(element: ElementType, order: Order, bits: Range<u32>) -> Self {
        let below = |bit: u32| 1u128.checked_shl(bit).unwrap_or(0).wrapping_sub(1);
        let sign = u128::from(element.is_signed_integer()) << (8 * element.size() - 1);
        let flipped = if order == Order::Descending { !sign } else { sign };
        Self {
            flipped,
            kept: below(bits.end) & !below(bits.start),
            begin: bits.start,
            end: bits.end,
        }
    }

    /// The 8-bit digits that the bit range has.
    pub fn digits(&self) -> u32 {
        (self.end - self.begin).div_ceil(8)
    }
}

/// The kernel parameter that turns keys into ordinals.
#[derive(CubeType)]
pub(super) struct Ordering {
    /// The bits to flip, then the bits to keep, 128 of each.
    masks: Literal,
    /// The lowest bit of digit 0.
    pub begin: u32,
}

parameter_struct!(OrderingExpand { masks, begin });

impl<'a> Argument<'a, &'static OrderingExpand> for KeyMask {
    fn push(self, arguments: &mut Arguments<'a>) {
        Bits::of::<[u64; 4]>(bytemuck::cast([self.flipped, self.kept])).push(arguments);
        arguments.scalar(self.begin.into());
    }
}

#[cube]
impl Ordering {
    /// The ordinal of a key of up to 64 bits.
    pub fn ordinal(&self, key: Key, #[comptime] format: KeyFormat) -> Limb {
        (in_order(key, 0usize, format) ^ self.mask(0usize)) & self.mask(2usize)
    }

    /// The upper half of the ordinal of a wide key.
    pub fn upper_half(&self, key: Key) -> Limb {
        (limb_of(key, 1usize) ^ self.mask(1usize)) & self.mask(3usize)
    }

    /// A key of up to 64 bits that has this ordinal, where all its bits are compared.
    pub fn key_of(&self, ordinal: Limb, #[comptime] format: KeyFormat) -> Key {
        let mut bits = (ordinal ^ self.mask(0usize)) & self.mask(2usize);
        if comptime!(format.element.is_float()) {
            bits = float_of_ordinal::<Limb>(bits, format.element);
        }
        from_words::<Key>(&to_words::<Limb>(bits), 0usize)
    }

    /// The limb's worth of every ordinal that starts at bit `shift`, which is within the key.
    pub fn window(&self, shift: u32, #[comptime] format: KeyFormat) -> Window {
        Window {
            shift,
            flipped: bits_from(self.mask(0usize), self.mask(1usize), shift, format),
            kept: bits_from(self.mask(2usize), self.mask(3usize), shift, format),
        }
    }

    /// The eight bits of every ordinal that start at bit `shift`.
    pub fn digit(&self, shift: u32, #[comptime] format: KeyFormat) -> Window {
        let window = self.window(shift, format);
        Window { shift, flipped: window.flipped, kept: window.kept & constant::<Limb>(255u64) }
    }

    fn mask(&self, #[comptime] index: usize) -> Limb {
        Limb::cast_from(self.masks.quarter(index))
    }
}

/// Some bits of an ordinal. With the masks shifted ahead of time, reading them takes two steps.
#[derive(CubeType)]
pub(super) struct Window {
    pub shift: u32,
    pub flipped: Limb,
    pub kept: Limb,
}

#[cube]
impl Window {
    pub fn read(&self, key: Key, #[comptime] format: KeyFormat) -> Limb {
        let low = in_order(key, 0usize, format);
        let high = if comptime!(format.is_wide()) { in_order(key, 1usize, format) } else { low };
        (bits_from(low, high, self.shift, format) ^ self.flipped) & self.kept
    }

    pub fn read_digit(&self, key: Key, #[comptime] format: KeyFormat) -> u32 {
        u32::cast_from(self.read(key, format))
    }
}

/// One limb of a key, with floats made to compare as integers do.
#[cube]
fn in_order(key: Key, #[comptime] half: usize, #[comptime] format: KeyFormat) -> Limb {
    let bits = limb_of(key, half);
    if format.merges_floats {
        float_in_order::<Limb>(bits, format.element)
    } else if comptime!(format.element.is_float()) {
        float_bits_in_order::<Limb>(bits, format.element)
    } else {
        bits
    }
}

/// `high` counts only for wide keys.
#[cube]
fn bits_from(low: Limb, high: Limb, shift: u32, #[comptime] format: KeyFormat) -> Limb {
    if comptime!(format.is_wide()) {
        let within = Limb::cast_from(shift % 64);
        let straddling =
            (low >> within) | ((high << Limb::from_int(1)) << (Limb::from_int(63) - within));
        select(shift < 64, straddling, high >> within)
    } else {
        low >> Limb::cast_from(shift)
    }
}

#[cube]
fn limb_of(key: Key, #[comptime] half: usize) -> Limb {
    from_words::<Limb>(&to_words::<Key>(key), half)
}

/// Whether the first of two keys goes before the second. Their origins break ties.
#[cube]
pub(super) fn precedes(
    first: Limb,
    first_origin: u32,
    second: Limb,
    second_origin: u32,
    #[comptime] format: KeyFormat,
) -> bool {
    if comptime!(format.limb_bits() == 32) {
        join(first_origin, u32::cast_from(first)) < join(second_origin, u32::cast_from(second))
    } else {
        select(first_origin < second_origin, first <= second, first < second)
    }
}

/// Whether a key with other bits could be equal to this one, so that stability shows.
#[cube]
pub(super) fn is_ambiguous(key: Key, #[comptime] format: KeyFormat) -> bool {
    if format.merges_floats {
        let bits = limb_of(key, 0usize);
        is_nan::<Limb>(bits, format.element) | (bits == sign_bit::<Limb>(format.element))
    } else {
        false.runtime()
    }
}

#[cube]
impl Pairs {
    /// The value of the key that is number `place` of the row that starts at `row`.
    pub fn value(&self, row: usize, place: usize, #[comptime] format: KeyFormat) -> Value {
        if comptime!(matches!(format.payload, Payload::Indices(_))) {
            Value::cast_from(place)
        } else {
            self.values[row + place]
        }
    }

    /// Asks for `len` pairs from `first` on to be brought into the L2 cache. For one thread.
    pub fn prefetch(&self, first: usize, len: u32, #[comptime] format: KeyFormat) {
        prefetch_range::<Key>(&self.keys, first, len);
        if comptime!(matches!(format.payload, Payload::Values(_))) {
            prefetch_range::<Value>(&self.values, first, len);
        }
    }

    /// Writes a pair to its final place. A call for indices has nowhere to put the keys.
    pub fn deliver(&mut self, index: usize, key: Key, value: Value, #[comptime] format: KeyFormat) {
        if comptime!(!matches!(format.payload, Payload::Indices(_))) {
            self.keys[index] = key;
        }
        if comptime!(format.has_values()) {
            self.values[index] = value;
        }
    }
}
