//! Element types that are chosen when a kernel is specialised, not when Rust compiles it.
//!
//! One Rust instantiation then serves every type, which keeps builds short and binaries small.

use super::instructions::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16};
use crate::ElementType;
use cubecl::prelude::*;

/// A stand-in for the [stored](crate::Element::Stored) form of an element type. `Name` is any type
/// that tells it from other stand-ins.
pub type Dynamic<Name> = Vector<DynamicScalar<Name>, DynamicSize<Name>>;

/// Gives a [`Dynamic`] type its meaning, in [`crate::launch::Specialization::bind_types`].
pub trait Slot {
    /// From now on in this kernel, `Self` is `element`.
    fn bind(scope: &Scope, element: ElementType);
}

impl<Name: 'static> Slot for Dynamic<Name> {
    fn bind(scope: &Scope, element: ElementType) {
        let (scalar, fields) = element.stored();
        scope.register_type::<DynamicScalar<Name>>(scalar);
        scope.register_size::<DynamicSize<Name>>(fields);
    }
}

/// The element type whose items are `T`s.
#[cube]
pub fn element_of<T: CubePrimitive>() -> comptime_type!(ElementType) {
    intrinsic!(|scope| {
        let scalar = T::Scalar::elem_type(scope);
        let stored = (scalar, T::__expand_size(scope) / scalar.size());
        let numbers = ElementType::SCALARS.into_iter().filter(|element| element.is_number());
        let mut known = numbers.chain(ElementType::records());
        known.find(|element| element.stored() == stored).expect("the type is no element type")
    })
}

/// A stored item of type `element` as a value of type `V`, converted as by `as`.
#[cube]
pub fn to_value<S: CubePrimitive, V: CubePrimitive>(
    stored: S,
    #[comptime] element: ElementType,
) -> V {
    if comptime!(element == ElementType::F16) {
        V::cast_from(f16_to_f32(u16::cast_from(stored)))
    } else if comptime!(element == ElementType::BF16) {
        V::cast_from(bf16_to_f32(u16::cast_from(stored)))
    } else if comptime!(element == ElementType::E5M2) {
        V::cast_from(f16_to_f32((u32::cast_from(stored) << 8) as u16))
    } else if comptime!(element == ElementType::E4M3) {
        V::cast_from(e4m3_to_f32(u32::cast_from(stored)))
    } else {
        V::cast_from(stored)
    }
}

#[cube]
fn e4m3_to_f32(bits: u32) -> f32 {
    let magnitude = bits & 0x7f;
    let normal = f32::reinterpret((magnitude + (120u32 << 3)) << 20);
    let finite = select(magnitude < 8, magnitude as f32 / 512.0, normal);
    let unsigned = select(magnitude == 0x7f, 0x7fc0_0000u32, u32::reinterpret(finite));
    f32::reinterpret(unsigned | (bits & 0x80) << 24)
}

/// A value as a stored item of type `element`; 16-bit floats are rounded to nearest.
#[cube]
pub fn from_value<V: CubePrimitive, S: CubePrimitive>(
    value: V,
    #[comptime] element: ElementType,
) -> S {
    if comptime!(element == ElementType::F16) {
        S::cast_from(f32_to_f16(f32::cast_from(value)))
    } else if comptime!(element == ElementType::BF16) {
        S::cast_from(f32_to_bf16(f32::cast_from(value)))
    } else {
        S::cast_from(value)
    }
}
