//! How two items compare: the orders of sorts and searches, and the equality of keys.

use crate::function::{Function, apply_to_items};
use crate::ordinal::float_in_order;
use cubecl::prelude::*;
use std::marker::PhantomData;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::instructions::compare_floats;
use warpsmith_runtime::kernel::words::{from_words, reinterpret, to_words};
use warpsmith_runtime::kernel::{element_of, has_ptx, to_value};

/// A test of two values of type `V`: whether the first goes before the second, or equals it.
///
/// The built-in ones order floats as sorts do: -0 equals +0, and all NaNs are equal and greater than
/// any number. They compare records field by field, from the first.
///
/// ```
/// use warpsmith_primitives::{BinarySearch, Comparison};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (falling, needles) = (device.upload(&[9u32, 5, 1])?, device.upload(&[5u32, 0])?);
/// let places = device.alloc::<u32>(2)?;
/// BinarySearch::new().order(Comparison::GREATER).lower_bounds(&device, &falling, &needles, &places)?;
/// assert_eq!(device.download(&places)?, [1, 3]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
pub struct Comparison<V> {
    pub(crate) relation: Relation,
    /// The items' type, if `V` is only their stored form.
    stored: Option<ElementType>,
    value: PhantomData<fn(V)>,
}

/// A comparison without its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    Less,
    Greater,
    Equal,
    Custom(Function),
}

impl<V> Comparison<V> {
    /// Ascending order.
    pub const LESS: Self = Relation::Less.on();
    /// Descending order.
    pub const GREATER: Self = Relation::Greater.on();
    /// Equality.
    pub const EQUAL: Self = Relation::Equal.on();
}

impl<V: CubePrimitive> Comparison<V> {
    /// The test `function(first, second)`, named as `function::expand`. As an order it must be
    /// strict, like `<`.
    pub fn new<F>(function: F) -> Self
    where
        F: Fn(&Scope, NativeExpand<V>, NativeExpand<V>) -> NativeExpand<bool>
            + Send
            + Sync
            + 'static,
    {
        Relation::Custom(Function::binary(function)).on()
    }
}

impl Relation {
    pub const fn on<V>(self) -> Comparison<V> {
        Comparison { relation: self, stored: None, value: PhantomData }
    }

    /// For items of type `element`, whose stored form is `V`.
    pub const fn on_stored<V>(self, element: ElementType) -> Comparison<V> {
        Comparison { relation: self, stored: Some(element), value: PhantomData }
    }

    /// Whether it does no harm to apply it to padding.
    pub fn is_total(self) -> bool {
        !matches!(self, Self::Custom(_))
    }
}

impl<V> Clone for Comparison<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Comparison<V> {}

impl<V> std::fmt::Debug for Comparison<V> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.relation.fmt(out)
    }
}

/// Applies `comparison` inside a kernel.
#[cube]
pub fn holds<V: CubePrimitive>(first: V, second: V, #[comptime] comparison: Comparison<V>) -> bool {
    let element = compared_type::<V>(comparison);
    relates::<V>(first, second, element, comptime!(comparison.relation))
}

#[cube]
pub(crate) fn compared_type<V: CubePrimitive>(
    #[comptime] comparison: Comparison<V>,
) -> comptime_type!(ElementType) {
    let held = element_of::<V>();
    comptime!(comparison.stored.unwrap_or(held))
}

/// [`holds`] for items of type `element`, in their stored form.
#[cube]
pub(crate) fn relates<T: CubePrimitive>(
    first: T,
    second: T,
    #[comptime] element: ElementType,
    #[comptime] relation: Relation,
) -> bool {
    match relation {
        Relation::Less => is_less(&to_words::<T>(first), &to_words::<T>(second), element),
        Relation::Greater => is_less(&to_words::<T>(second), &to_words::<T>(first), element),
        Relation::Equal => is_equal(&to_words::<T>(first), &to_words::<T>(second), element),
        Relation::Custom(function) => {
            apply_to_items::<T, T, bool>(first, second, comptime!([element; 2]), function)
        }
    }
}

/// The numbers that an item consists of, the least significant first, and the place of each.
pub(crate) fn fields(element: ElementType) -> Vec<(ElementType, usize)> {
    match element {
        ElementType::U128 => vec![(ElementType::U64, 0), (ElementType::U64, 1)],
        ElementType::I128 => vec![(ElementType::U64, 0), (ElementType::I64, 1)],
        ElementType::Record(field, count) => {
            (0..count.into()).rev().map(|place| (field.element(), place)).collect()
        }
        scalar => vec![(scalar, 0)],
    }
}

#[cube]
fn is_less(
    first: &Sequence<u32>,
    second: &Sequence<u32>,
    #[comptime] element: ElementType,
) -> bool {
    let mut less = compare_field(first, second, comptime!(fields(element)[0]), true);
    #[unroll]
    for number in 1..comptime!(fields(element).len()) {
        let field = comptime!(fields(element)[number]);
        less = compare_field(first, second, field, true)
            | (less & compare_field(first, second, field, false));
    }
    less
}

#[cube]
fn is_equal(
    first: &Sequence<u32>,
    second: &Sequence<u32>,
    #[comptime] element: ElementType,
) -> bool {
    let mut equal = true;
    #[unroll]
    for number in 0..comptime!(fields(element).len()) {
        equal &= compare_field(first, second, comptime!(fields(element)[number]), false);
    }
    equal
}

/// Whether a field of the first item is less than that of the second, or else equal to it.
#[cube]
fn compare_field(
    first: &Sequence<u32>,
    second: &Sequence<u32>,
    #[comptime] field: (ElementType, usize),
    #[comptime] less: bool,
) -> bool {
    let element = comptime!(field.0);
    let place = comptime!(field.1);
    let is_native = has_ptx(0u32);
    if comptime!(element.is_float() && is_native) {
        if comptime!(element.size() == 8) {
            let (first, second) =
                (from_words::<f64>(first, place), from_words::<f64>(second, place));
            compare_floats::<f64>(first, second, less)
        } else {
            compare_floats::<f32>(
                single(first, place, element),
                single(second, place, element),
                less,
            )
        }
    } else if comptime!(element.size() == 8) {
        let (first, second) = (from_words::<u64>(first, place), from_words::<u64>(second, place));
        compare_bits::<u64, i64>(first, second, element, less)
    } else {
        compare_bits::<u32, i32>(first[place], second[place], element, less)
    }
}

#[cube]
fn single(
    words: &Sequence<u32>,
    #[comptime] place: usize,
    #[comptime] element: ElementType,
) -> f32 {
    if comptime!(element.size() == 2) {
        to_value::<u16, f32>(from_words::<u16>(words, place), element)
    } else {
        from_words::<f32>(words, place)
    }
}

/// Floats are compared as integers, since shader compilers may assume that there are no NaNs.
#[cube]
fn compare_bits<U: Int, S: Int>(
    first: U,
    second: U,
    #[comptime] element: ElementType,
    #[comptime] less: bool,
) -> bool {
    if comptime!(element.is_float()) {
        let (first, second) =
            (float_in_order::<U>(first, element), float_in_order::<U>(second, element));
        if less { first < second } else { first == second }
    } else if comptime!(!less) {
        first == second
    } else if comptime!(element.is_signed_integer()) {
        let unused = U::cast_from(comptime!(8 * (4 - element.size().min(4)) as u32));
        reinterpret::<U, S>(first << unused) < reinterpret::<U, S>(second << unused)
    } else {
        first < second
    }
}
