//! Outputs.

use super::{Expression, Source};
use crate::function::{Function, NO_PARAMETER};
use cubecl::prelude::{NativeExpand, Scope};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::{Buffer, Element, Result};

/// Where an algorithm writes items of type `T`: a buffer, or steps that lead to one.
///
/// Each method puts a step ahead of those that the sink has. See also [`Source`].
///
/// ```
/// use warpsmith_primitives::{Primitives, Sink, Source};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (places, target) = (device.upload(&[3u32, 0])?, device.upload(&[0i16; 4])?);
/// device.evaluate(Source::counting(7, 1, 2)?, Sink::from(&target).scatter(&places)?)?;
/// assert_eq!(device.download(&target)?, [8, 0, 0, 7]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sink<T> {
    pub(crate) raw: Expression,
    element: PhantomData<T>,
}

impl<T: Element> Sink<T> {
    fn new(raw: Expression) -> Self {
        Self { raw, element: PhantomData }
    }

    /// Takes `len` items, and keeps none.
    pub fn discard(len: usize) -> Self {
        Self::new(Expression::constant(T::TYPE, Bits::default(), len))
    }

    /// Takes items of type `A`, and passes on `function(item)`.
    pub fn map<A: Element, F>(self, function: F) -> Sink<A>
    where
        F: Fn(&Scope, NativeExpand<A::Value>) -> NativeExpand<T::Value> + Send + Sync + 'static,
    {
        Sink::new(self.raw.map(A::TYPE, Function::unary(function), NO_PARAMETER))
    }

    /// Passes each item on to `other` too. With a [map](Self::map) in each, that splits records.
    pub fn zip(self, other: impl Into<Sink<T>>) -> Result<Self> {
        self.raw.tee(other.into().raw).map(Self::new)
    }

    /// Puts item `i` at place `indices[i]`; of several for one place, any one stays. An index that is
    /// out of range drops its item, and gives an error at the next sync.
    pub fn scatter<I: Element>(self, indices: impl Into<Source<I>>) -> Result<Self> {
        self.raw.indexed(indices.into().raw).map(Self::new)
    }

    /// Drops the items where `mask` does not hold, and leaves their places as they are.
    pub fn only_where(self, mask: impl Into<Source<bool>>) -> Result<Self> {
        self.raw.masked(mask.into().raw, Bits::default()).map(Self::new)
    }
}

impl<T: Element> From<&Buffer<T>> for Sink<T> {
    fn from(buffer: &Buffer<T>) -> Self {
        Self::new(Expression::writing(buffer))
    }
}

impl<T: Element> From<&Sink<T>> for Sink<T> {
    fn from(sink: &Sink<T>) -> Self {
        sink.clone()
    }
}
