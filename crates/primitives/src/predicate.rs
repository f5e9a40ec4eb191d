//! Tests of single items.

use crate::comparison::{Relation, relates};
use crate::function::{Function, NO_PARAMETER, apply_to_items};
use cubecl::prelude::*;
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Bits, Dynamic, Literal, Slot};
use warpsmith_runtime::{Element, ElementType};

/// A test of an item of type `T`. Another value or parameter compiles nothing, and `!` negates it.
///
/// The built-in ones compare as [`crate::Comparison`]'s do.
///
/// ```
/// use warpsmith_primitives::{Predicate, Primitives};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (items, count) = (device.upload(&[3i32, 0, -1, 0])?, device.alloc::<u32>(1)?);
/// device.select(&items, &items, &count, !Predicate::equal_to(0))?;
/// assert_eq!(device.download(&items.with_count(&count)?)?, [3, -1]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Predicate<T> {
    pub(crate) test: Test,
    pub(crate) parameter: Bits,
    element: PhantomData<fn(T)>,
}

/// What a kernel is compiled for: how an item relates to a parameter of that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Test {
    relation: Relation,
    parameter: ElementType,
    is_negated: bool,
}

impl<T: Element> Predicate<T> {
    fn of(relation: Relation, (element, parameter): (ElementType, Bits)) -> Self {
        let test = Test { relation, parameter: element, is_negated: false };
        Self { test, parameter, element: PhantomData }
    }

    /// Whether the item is less than `value`.
    pub fn less_than(value: T) -> Self {
        Self::of(Relation::Less, (T::TYPE, Bits::of(value)))
    }

    /// Whether the item is greater than `value`.
    pub fn greater_than(value: T) -> Self {
        Self::of(Relation::Greater, (T::TYPE, Bits::of(value)))
    }

    /// Whether the item equals `value`.
    pub fn equal_to(value: T) -> Self {
        Self::of(Relation::Equal, (T::TYPE, Bits::of(value)))
    }

    /// The test `function(item)`, named as `function::expand`.
    pub fn new<F>(function: F) -> Self
    where
        F: Fn(&Scope, NativeExpand<T::Value>) -> NativeExpand<bool> + Send + Sync + 'static,
    {
        Self::of(Relation::Custom(Function::unary(function)), NO_PARAMETER)
    }

    /// The test `function(item, parameter)`.
    pub fn with_parameter<P: Element, F>(function: F, parameter: P) -> Self
    where
        F: Fn(&Scope, NativeExpand<T::Value>, NativeExpand<P::Value>) -> NativeExpand<bool>
            + Send
            + Sync
            + 'static,
    {
        Self::of(Relation::Custom(Function::binary(function)), (P::TYPE, Bits::of(parameter)))
    }
}

impl<T> std::ops::Not for Predicate<T> {
    type Output = Self;

    fn not(mut self) -> Self {
        self.test.is_negated ^= true;
        self
    }
}

impl Test {
    /// Whether it does no harm to apply it to padding.
    pub fn is_total(self) -> bool {
        self.relation.is_total()
    }
}

type Parameter = Dynamic<Test>;

/// Tests an item of type `element`, in its stored form.
#[cube]
pub(crate) fn passes<T: CubePrimitive>(
    item: T,
    parameter: &Literal,
    #[comptime] element: ElementType,
    #[comptime] test: Test,
) -> bool {
    bind_parameter(test);
    let holds = match test.relation {
        Relation::Custom(function) => apply_to_items::<T, Parameter, bool>(
            item,
            parameter.get::<Parameter>(),
            comptime!([element, test.parameter]),
            function,
        ),
        _ => relates::<T>(item, parameter.get::<T>(), element, test.relation),
    };
    if test.is_negated { !holds } else { holds }
}

#[cube]
fn bind_parameter(#[comptime] test: Test) {
    intrinsic!(|scope| Parameter::bind(scope, test.parameter))
}
