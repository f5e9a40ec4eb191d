//! The types that buffers hold, named at compile time ([`Element`]) and at run time ([`ElementType`]).

use crate::Error;
use cubecl::ir::{ElemType, FloatKind, IntKind, UIntKind};
use cubecl::prelude::{Const, CubePrimitive, Vector};
use half::{bf16, f16};
use std::{fmt, str::FromStr};

/// A type that device buffers can hold.
///
/// Numbers, `bool`, and arrays of two, four or eight 32- or 64-bit numbers (32 bytes at most) are
/// elements. A record becomes one by borrowing the layout of such an array:
///
/// ```
/// use warpsmith_runtime::{Element, ElementType};
///
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Interval { low: f32, high: f32 }
///
/// impl Element for Interval {
///     type Stored = <[f32; 2] as Element>::Stored;
///     type Value = Self::Stored;
///     const TYPE: ElementType = <[f32; 2]>::TYPE;
/// }
/// ```
pub trait Element: bytemuck::NoUninit + bytemuck::CheckedBitPattern + Send + Sync {
    /// What a kernel's slice of this element holds. 16-bit floats are stored as their bits.
    type Stored: CubePrimitive;
    /// What operators and maps see. 16-bit floats are seen as `f32`.
    type Value: CubePrimitive;
    /// The run-time description. Its size must be the size of `Self`.
    const TYPE: ElementType;
}

/// The type of each field of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the Rust type of that name")]
pub enum Field {
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

/// An element type, as a value.
///
/// ```
/// use warpsmith_runtime::{Element, ElementType};
///
/// assert_eq!("f32".parse::<ElementType>()?, f32::TYPE);
/// assert_eq!(<[u32; 4]>::TYPE.to_string(), "u32x4");
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the Rust type of that name")]
pub enum ElementType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F16,
    BF16,
    F32,
    F64,
    /// An 8-bit float with 4 bits of exponent and no infinities. Only matrix products read it, so it
    /// has no [`Element`]: [reinterpret](crate::RawBuffer::reinterpret) a buffer of its bytes.
    E4M3,
    /// Likewise, with 5 bits of exponent and with infinities.
    E5M2,
    /// This many fields of one type.
    Record(Field, u8),
}

impl Field {
    const ALL: [Self; 6] = [Self::U32, Self::I32, Self::F32, Self::U64, Self::I64, Self::F64];

    /// The element type of one such field.
    pub const fn element(self) -> ElementType {
        match self {
            Self::U32 => ElementType::U32,
            Self::I32 => ElementType::I32,
            Self::F32 => ElementType::F32,
            Self::U64 => ElementType::U64,
            Self::I64 => ElementType::I64,
            Self::F64 => ElementType::F64,
        }
    }
}

impl ElementType {
    /// Every [`Element`] but the records.
    #[rustfmt::skip]
    pub const SCALARS: [Self; 15] = [
        Self::Bool, Self::U8, Self::U16, Self::U32, Self::U64, Self::U128, Self::I8, Self::I16,
        Self::I32, Self::I64, Self::I128, Self::F16, Self::BF16, Self::F32, Self::F64,
    ];

    pub(crate) fn records() -> impl Iterator<Item = Self> {
        let records = Field::ALL.into_iter().flat_map(|f| [2, 4, 8].map(|n| Self::Record(f, n)));
        records.filter(|record| record.size() <= 32)
    }

    /// The size of one item in bytes, always a power of two.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::E4M3 | Self::E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
            Self::U128 | Self::I128 => 16,
            // Without recursion, all this is inlined.
            Self::Record(Field::U32 | Field::I32 | Field::F32, count) => 4 * count as usize,
            Self::Record(Field::U64 | Field::I64 | Field::F64, count) => 8 * count as usize,
        }
    }

    /// Whether this is a floating-point number.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::E4M3 | Self::E5M2 | Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }

    /// Whether this is an integer of up to 64 bits.
    pub const fn is_integer(self) -> bool {
        self.is_number() && !self.is_float()
    }

    /// Whether kernels can do arithmetic on it: integers of up to 64 bits, and floats from 16 up.
    pub const fn is_number(self) -> bool {
        !matches!(
            self,
            Self::Bool | Self::U128 | Self::I128 | Self::E4M3 | Self::E5M2 | Self::Record(..)
        )
    }

    /// The type of unsigned words with the same size, for kernels that only move items.
    pub const fn bits(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            8 => Self::U64,
            size => Self::Record(Field::U32, (size / 4) as u8),
        }
    }

    /// The type in which kernels compute with such items: `f32` for narrower floats.
    pub const fn value(self) -> Self {
        match self {
            Self::E4M3 | Self::E5M2 | Self::F16 | Self::BF16 => Self::F32,
            other => other,
        }
    }

    /// The scalar type and vector size of [`Element::Stored`].
    pub const fn stored(self) -> (ElemType, usize) {
        match self {
            Self::Bool | Self::U8 | Self::E4M3 | Self::E5M2 => (ElemType::UInt(UIntKind::U8), 1),
            Self::U16 | Self::F16 | Self::BF16 => (ElemType::UInt(UIntKind::U16), 1),
            Self::U32 => (ElemType::UInt(UIntKind::U32), 1),
            Self::U64 => (ElemType::UInt(UIntKind::U64), 1),
            Self::U128 | Self::I128 => (ElemType::UInt(UIntKind::U64), 2),
            Self::I8 => (ElemType::Int(IntKind::I8), 1),
            Self::I16 => (ElemType::Int(IntKind::I16), 1),
            Self::I32 => (ElemType::Int(IntKind::I32), 1),
            Self::I64 => (ElemType::Int(IntKind::I64), 1),
            Self::F32 => (ElemType::Float(FloatKind::F32), 1),
            Self::F64 => (ElemType::Float(FloatKind::F64), 1),
            Self::Record(field, count) => (field.element().stored().0, count as usize),
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Record(field, count) => write!(out, "{}x{count}", field.element()),
            scalar => out.pad(&format!("{scalar:?}").to_lowercase()),
        }
    }
}

impl FromStr for ElementType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let scalars = || Self::SCALARS.into_iter().chain([Self::E4M3, Self::E5M2]);
        let mut known = scalars().chain(Self::records());
        known.find(|ty| ty.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let scalars = Vec::from_iter(scalars().map(|ty| ty.to_string())).join(", ");
            Error::InvalidArgument(format!(
                "unknown element type `{name}`; choose from {scalars}, or a record such as u32x4"
            ))
        })
    }
}

macro_rules! scalar_elements {
    ($($rust:ty: $variant:ident, $stored:ty, $value:ty;)*) => {$(
        impl Element for $rust {
            type Stored = $stored;
            type Value = $value;
            const TYPE: ElementType = ElementType::$variant;
        }
    )*};
}

/// The low half, then the high half.
type Halves = Vector<u64, Const<2>>;

scalar_elements! {
    bool: Bool, u8, u8;
    u8: U8, u8, u8;
    u16: U16, u16, u16;
    u32: U32, u32, u32;
    u64: U64, u64, u64;
    u128: U128, Halves, Halves;
    i8: I8, i8, i8;
    i16: I16, i16, i16;
    i32: I32, i32, i32;
    i64: I64, i64, i64;
    i128: I128, Halves, Halves;
    f16: F16, u16, f32;
    bf16: BF16, u16, f32;
    f32: F32, f32, f32;
    f64: F64, f64, f64;
}

macro_rules! array_elements {
    ($($rust:ty: $field:ident [$($count:literal),*];)*) => {$($(
        impl Element for [$rust; $count] {
            type Stored = Vector<$rust, Const<$count>>;
            type Value = Self::Stored;
            const TYPE: ElementType = ElementType::Record(Field::$field, $count);
        }
    )*)*};
}

array_elements! {
    u32: U32 [2, 4, 8];
    i32: I32 [2, 4, 8];
    f32: F32 [2, 4, 8];
    u64: U64 [2, 4];
    i64: I64 [2, 4];
    f64: F64 [2, 4];
}
