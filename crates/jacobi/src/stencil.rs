//! The arithmetic of one point. All kernels use this, so all round alike.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Bits, Literal};
use warpsmith_runtime::launch::{Argument, Arguments, Specialization};
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result};

define_scalar!(pub(crate) Real);

/// The weights of a neighbour beside a point, and of one above or below it.
#[derive(CubeType)]
pub(crate) struct Stencil {
    across: Literal,
    up: Literal,
}

warpsmith_runtime::parameter_struct!(StencilExpand { across, up });

impl Argument<'_, &'static StencilExpand> for [Bits; 2] {
    fn push(self, arguments: &mut Arguments) {
        self.into_iter().for_each(|weight| weight.push(arguments));
    }
}

#[cube]
impl Stencil {
    /// All of a point's [`change`](Self::change) that does not depend on the row above.
    pub fn begin(&self, center: Real, west: Real, east: Real, below: Real) -> Real {
        fma(self.up.get::<Real>(), below, fma(self.across.get::<Real>(), west + east, -center))
    }

    /// What a Jacobi step adds to a point where `f` is 0.
    pub fn change(&self, begun: Real, above: Real) -> Real {
        fma(self.up.get::<Real>(), above, begun)
    }
}

/// What [`Real`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn of(element: ElementType) -> Result<Self> {
        match element {
            ElementType::F32 => Ok(Self::Single),
            ElementType::F64 => Ok(Self::Double),
            _ => Err(Error::InvalidArgument(format!("the solver takes f32 or f64, not {element}"))),
        }
    }

    pub fn element(self) -> ElementType {
        [ElementType::F32, ElementType::F64][self as usize]
    }

    pub fn size(self) -> usize {
        self.element().size()
    }

    pub fn bits(self, value: f64) -> Bits {
        match self {
            Self::Single => Bits::of(value as f32),
            Self::Double => Bits::of(value),
        }
    }

    pub fn holds(self, value: f64) -> bool {
        value.is_finite() && (self == Self::Double || (value as f32).is_finite())
    }

    pub fn round_down(self, value: f64) -> f64 {
        match (self, value as f32) {
            (Self::Double, _) => value,
            (Self::Single, nearest) if f64::from(nearest) > value => nearest.next_down().into(),
            (Self::Single, nearest) => nearest.into(),
        }
    }

    pub fn zeros(self, device: &Device, len: usize) -> Result<RawBuffer> {
        let items = device.alloc_raw(self.element(), len)?;
        device.fill_bytes(&items, 0).map(|()| items)
    }

    pub fn upload(self, device: &Device, values: &[f64]) -> Result<RawBuffer> {
        let narrowed = || Vec::from_iter(values.iter().map(|&value| value as f32));
        match self {
            Self::Single => device.upload(&narrowed()).map(|items| RawBuffer::clone(&items)),
            Self::Double => device.upload(values).map(|items| RawBuffer::clone(&items)),
        }
    }

    pub fn download(self, device: &Device, items: &RawBuffer) -> Result<Vec<f64>> {
        let widened = |values: Vec<f32>| values.into_iter().map(f64::from).collect();
        match self {
            Self::Single => device.download(&items.typed()?).map(widened),
            Self::Double => device.download(&items.typed()?),
        }
    }

    pub fn bind(self, scope: &Scope) {
        scope.register_type::<Real>(self.element().stored().0);
    }
}

/// The block size of the kernels that are specialised for a precision alone.
pub(crate) const THREADS: u32 = 256;

impl Specialization for Precision {
    fn threads_per_block(&self) -> u32 {
        THREADS
    }

    fn bind_types(&self, scope: &Scope) {
        self.bind(scope);
    }
}
