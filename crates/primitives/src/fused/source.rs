//! Inputs.

use super::Expression;
use crate::function::{Function, NO_PARAMETER};
use crate::predicate::Predicate;
use cubecl::prelude::{NativeExpand, Scope};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::{Buffer, Element, Result, require};

/// Items of type `T` that an algorithm reads: a buffer's, or ones that it computes on the way.
///
/// A source does nothing until an algorithm takes it, and then is part of that one kernel. Functions
/// are `#[cube]` functions, named as `function::expand`. Other buffers, lengths or numbers compile
/// nothing new.
///
/// ```
/// use warpsmith_primitives::{Primitives, Source, Sum};
/// use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*};
///
/// #[cube]
/// fn square(item: f32) -> f32 {
///     item * item
/// }
///
/// # fn main() -> warpsmith_runtime::Result {
/// let device = Device::new()?;
/// let items = device.upload(&[1.0f32, 2.0, 3.0])?;
/// let (selected, total) = (device.upload(&[true, false, true])?, device.alloc::<f32>(1)?);
/// let squares = Source::from(&items).map::<f32, _>(square::expand).only_where(&selected, 0.0)?;
/// device.reduce(squares, &total, Sum)?;
/// assert_eq!(device.download(&total)?, [10.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Source<T> {
    pub(crate) raw: Expression,
    element: PhantomData<T>,
}

impl<T: Element> Source<T> {
    fn new(raw: Expression) -> Self {
        Self { raw, element: PhantomData }
    }

    /// `len` copies of `value`.
    pub fn constant(value: T, len: usize) -> Self {
        Self::new(Expression::constant(T::TYPE, Bits::of(value), len))
    }

    /// The `len` numbers `start + i * step`. Integers wrap.
    pub fn counting(start: T, step: T, len: usize) -> Result<Self> {
        require!(T::TYPE.is_number(), "one cannot count in {}", T::TYPE);
        Ok(Self::new(Expression::counting(T::TYPE, Bits::of(start), Bits::of(step), len)))
    }

    /// `function(item)` for each item.
    pub fn map<R: Element, F>(self, function: F) -> Source<R>
    where
        F: Fn(&Scope, NativeExpand<T::Value>) -> NativeExpand<R::Value> + Send + Sync + 'static,
    {
        Source::new(self.raw.map(R::TYPE, Function::unary(function), NO_PARAMETER))
    }

    /// `function(item, other)` for each item and the one of `others` at its place.
    ///
    /// To give a function a parameter, zip with a [constant](Self::constant).
    pub fn zip<R: Element, U: Element, F>(
        self,
        others: impl Into<Source<U>>,
        function: F,
    ) -> Result<Source<R>>
    where
        F: Fn(&Scope, NativeExpand<T::Value>, NativeExpand<U::Value>) -> NativeExpand<R::Value>
            + Send
            + Sync
            + 'static,
    {
        self.raw.zip(others.into().raw, R::TYPE, Function::binary(function)).map(Source::new)
    }

    /// Whether `predicate` holds of each item, as a mask for [`only_where`](Self::only_where).
    pub fn satisfies(self, predicate: Predicate<T>) -> Source<bool> {
        Source::new(self.raw.tested(predicate.test, predicate.parameter))
    }

    /// The item at each of `indices`, which are integers. One that is out of range gives zero, and
    /// an error at the next sync.
    pub fn gather<I: Element>(self, indices: impl Into<Source<I>>) -> Result<Self> {
        self.raw.indexed(indices.into().raw).map(Self::new)
    }

    /// The item where `mask` holds, and `otherwise` elsewhere. No function sees the masked items,
    /// and no gather follows their indices.
    pub fn only_where(self, mask: impl Into<Source<bool>>, otherwise: T) -> Result<Self> {
        self.raw.masked(mask.into().raw, Bits::of(otherwise)).map(Self::new)
    }

    /// The number of items; with a count on the device, the most that there can be.
    pub fn len(&self) -> usize {
        self.raw.len
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Element> From<&Buffer<T>> for Source<T> {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::new(Expression::reading(buffer))
    }
}

impl<T: Element> From<&Source<T>> for Source<T> {
    fn from(source: &Source<T>) -> Self {
        source.clone()
    }
}
