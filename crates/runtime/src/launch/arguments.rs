//! What kernels take ([`Parameter`]) and what the host may pass for it ([`Argument`]).
//!
//! CubeCL groups scalars by type and checks nothing. Here every scalar travels as one 64-bit word,
//! in the order of the signature, so that the two sides cannot disagree.

use super::EncodedMap;
use crate::{Buffer, Device, Element, RawBuffer};
use cubecl::prelude::*;
use smallvec::SmallVec;
use std::any::Any;

/// The arguments of one launch, in the order of the kernel's signature.
pub struct Arguments<'a> {
    pub(crate) device: &'a Device,
    pub(crate) buffers: SmallVec<[&'a RawBuffer; 12]>,
    /// Each with the number of buffers before it.
    pub(crate) maps: SmallVec<[(usize, &'a EncodedMap); 4]>,
    scalars: SmallVec<[u64; 64]>,
}

impl<'a> Arguments<'a> {
    /// The first scalar is always the number of blocks.
    pub(crate) fn new(device: &'a Device, blocks: usize) -> Self {
        let scalars = smallvec::smallvec![blocks as u64];
        Self { device, buffers: SmallVec::new(), maps: SmallVec::new(), scalars }
    }

    /// Adds the argument for a slice parameter.
    #[inline]
    pub fn buffer(&mut self, buffer: &'a RawBuffer) {
        self.buffers.push(buffer);
    }

    /// Adds the bits of the argument for a scalar parameter.
    #[inline]
    pub fn scalar(&mut self, bits: u64) {
        self.scalars.push(bits);
    }

    /// Adds those of several.
    #[inline]
    pub fn scalars(&mut self, bits: &[u64]) {
        // For so few, this is faster than `extend_from_slice`.
        self.scalars.extend(bits.iter().copied());
    }

    /// CubeCL's info block: the scalars, then the length of each buffer.
    pub(crate) fn words(&self, address: AddressType) -> SmallVec<[u64; 64]> {
        let mut words = SmallVec::from_slice(&self.scalars);
        let per_word = size_of::<u64>() / address.size();
        words.extend(self.buffers.chunks(per_word).map(|buffers| {
            buffers
                .iter()
                .zip([0, 32])
                .map(|(buffer, shift)| (buffer.len() as u64) << shift)
                .sum::<u64>()
        }));
        words
    }
}

/// The signature of a kernel, while its parameters are added to it.
pub struct Signature {
    /// CubeCL's builder of the kernel.
    pub builder: KernelBuilder,
    pub(super) shapes: std::vec::IntoIter<Box<dyn Any>>,
}

impl Signature {
    /// The next of the specialisation's [`shapes`](super::Specialization::shapes).
    ///
    /// # Panics
    ///
    /// If there is none, or it is no `T`. The launch then fails with a compile error.
    pub fn next_shape<T: 'static>(&mut self) -> T {
        let shape = self.shapes.next().and_then(|shape| shape.downcast().ok());
        *shape.expect("the specialisation has a shape for each parameter that needs one")
    }
}

/// The expanded form of a type that a kernel can take: a slice, a scalar, or a struct of those.
pub trait Parameter: 'static {
    /// Adds it to the kernel's signature.
    fn declare(signature: &mut Signature) -> Self;
}

/// A host value that can be passed for the parameter `P`.
pub trait Argument<'a, P> {
    /// Adds one buffer or scalar for each that `P` declares, in the same order.
    fn push(self, arguments: &mut Arguments<'a>);
}

/// A tuple of [`Argument`]s for the tuple of parameters `P`.
pub trait ArgumentList<'a, P> {
    /// Pushes them in order.
    fn push_all(self, arguments: &mut Arguments<'a>);
}

impl<P: Parameter> Parameter for &'static P {
    fn declare(signature: &mut Signature) -> Self {
        <&mut P>::declare(signature)
    }
}

impl<P: Parameter> Parameter for &'static mut P {
    fn declare(signature: &mut Signature) -> Self {
        let parameter = P::declare(signature);
        signature.builder.scope.create_kernel_ref(parameter)
    }
}

impl<T: CubePrimitive> Parameter for NativeExpand<[T]> {
    fn declare(signature: &mut Signature) -> Self {
        <[T]>::expand(&BufferCompilationArg { inplace: None }, &mut signature.builder)
    }
}

macro_rules! slice_arguments {
    ($($reference:tt)*) => {
        impl<'a, T: CubePrimitive> Argument<'a, $($reference)* NativeExpand<[T]>> for &'a RawBuffer {
            fn push(self, arguments: &mut Arguments<'a>) {
                arguments.buffer(self);
            }
        }

        impl<'a, T: Element> Argument<'a, $($reference)* NativeExpand<[T::Stored]>> for &'a Buffer<T> {
            fn push(self, arguments: &mut Arguments<'a>) {
                arguments.buffer(self);
            }
        }
    };
}
slice_arguments!(&'static);
slice_arguments!(&'static mut);

macro_rules! scalar_arguments {
    ($($scalar:ty as $bits:ty: $to_bits:expr;)*) => {$(
        impl Parameter for NativeExpand<$scalar> {
            fn declare(signature: &mut Signature) -> Self {
                let builder = &mut signature.builder;
                let word = u64::expand_scalar(builder);
                <$scalar>::__expand_reinterpret(builder, <$bits>::__expand_cast_from(builder, word))
            }
        }

        impl Argument<'_, NativeExpand<$scalar>> for $scalar {
            fn push(self, arguments: &mut Arguments) {
                arguments.scalar($to_bits(self) as u64);
            }
        }
    )*};
}
scalar_arguments! {
    u32 as u32: u32::from;
    i32 as u32: i32::cast_unsigned;
    f32 as u32: f32::to_bits;
    u64 as u64: u64::from;
    i64 as u64: i64::cast_unsigned;
    f64 as u64: f64::to_bits;
    usize as usize: usize::from;
}

/// The form in which structs hold slices.
impl<T: CubePrimitive> Parameter for NativeExpand<Box<[T]>> {
    fn declare(signature: &mut Signature) -> Self {
        NativeExpand::<[T]>::declare(signature).expand.into()
    }
}

/// It takes one `bool` of the specialisation's [`shapes`](super::Specialization::shapes): whether it is
/// there. If not, the host pushes nothing for it.
impl<T: CubeType<ExpandType: Parameter> + 'static> Parameter for ComptimeOptionExpand<T> {
    fn declare(signature: &mut Signature) -> Self {
        if signature.next_shape() { Self::Some(Parameter::declare(signature)) } else { Self::None }
    }
}

/// Makes the expanded form of a `CubeType` struct a [`Parameter`]. Its [`Argument`] pushes the
/// fields in the order given here.
#[macro_export]
macro_rules! parameter_struct {
    ($name:ident $(<$generic:ident>)? { $($field:ident),* }) => {
        impl$(<$generic: $crate::cubecl::prelude::CubePrimitive>)? $crate::launch::Parameter for $name$(<$generic>)? {
            fn declare(signature: &mut $crate::launch::Signature) -> Self {
                Self { $($field: $crate::launch::Parameter::declare(signature)),* }
            }
        }
    };
}
