//! Arithmetic on items whose type is known at run time.

use crate::folding::Operator;
use warpsmith::{Element, ElementType, Result, bf16, f16, require};
use warpsmith_harness::HostArray;

/// An item of up to 64 bits, held exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    /// An item as kernels see it when they compute an `output`.
    #[inline]
    pub fn of(items: &HostArray, index: usize, output: ElementType) -> Self {
        if !output.is_float() {
            Self::Integer(wrapped(items.integer(index), output))
        } else if output == ElementType::F64 || items.element().is_float() {
            Self::Float(items.float(index))
        } else {
            Self::Float((items.integer(index) as f32).into())
        }
    }

    /// A number that the user wrote, which an integer type must hold exactly.
    pub fn parse(value: f64, element: ElementType) -> Result<Self> {
        if element.is_float() {
            return Ok(Self::Float(rounded(value, element)));
        }
        let (least, greatest) = limits(element);
        let fits = value.fract() == 0.0 && (least..=greatest).contains(&(value as i128));
        require!(fits, "{element} has no value {value}");
        Ok(Self::Integer(value as i128))
    }

    /// A whole number as an item of that type.
    #[inline]
    pub fn whole(value: u64, element: ElementType) -> Self {
        if element.is_float() { Self::Float(value as f64) } else { Self::Integer(value.into()) }
    }

    /// The item that this `share` of uniform items is less than.
    pub fn quantile(share: f64, element: ElementType) -> Self {
        if element.is_float() {
            return Self::Float(rounded(2.0 * share - 1.0, element));
        }
        let (least, greatest) = limits(element);
        Self::Integer(greatest.min(least + (share * (greatest - least + 1) as f64) as i128))
    }

    pub fn identity(operator: Operator, element: ElementType) -> Self {
        match (operator, element.is_float()) {
            (Operator::Sum, true) => Self::Float(0.0),
            (Operator::Min, true) => Self::Float(f64::INFINITY),
            (Operator::Max, true) => Self::Float(f64::NEG_INFINITY),
            (Operator::Sum, false) => Self::Integer(0),
            (Operator::Min, false) => Self::Integer(limits(element).1),
            (Operator::Max, false) => Self::Integer(limits(element).0),
        }
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a + b),
            (a, b) => Self::Float(a.float() + b.float()),
        }
    }

    #[inline]
    pub fn minus(self, other: Self) -> Self {
        match other {
            Self::Integer(integer) => self.plus(Self::Integer(-integer)),
            Self::Float(float) => self.plus(Self::Float(-float)),
        }
    }

    /// The item as the library takes it.
    pub fn typed<T: Element>(self) -> T {
        bytemuck::checked::pod_read_unaligned(&self.bits(T::TYPE).to_le_bytes()[..size_of::<T>()])
    }

    /// Whether it is strictly less (or else greater) than `other`. A NaN beats all but NaNs.
    #[inline]
    pub fn beats(self, other: Self, least: bool) -> bool {
        let is_nan = |number| matches!(number, Self::Float(float) if float.is_nan());
        !is_nan(other) && (is_nan(self) || if least { self < other } else { self > other })
    }

    #[inline]
    pub fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// The item of that type, in the low bits: integers wrap, floats round.
    #[inline]
    pub fn bits(self, element: ElementType) -> u128 {
        match (self, element) {
            (Self::Integer(integer), _) => integer.cast_unsigned(),
            (Self::Float(float), ElementType::F16) => f16::from_f32(float as f32).to_bits().into(),
            (Self::Float(float), ElementType::BF16) => {
                bf16::from_f32(float as f32).to_bits().into()
            }
            (Self::Float(float), ElementType::F32) => (float as f32).to_bits().into(),
            (Self::Float(float), _) => float.to_bits().into(),
        }
    }
}

/// `value` after a trip through a float type.
#[inline]
pub(super) fn rounded(value: f64, element: ElementType) -> f64 {
    match element {
        ElementType::F16 => f16::from_f32(value as f32).into(),
        ElementType::BF16 => bf16::from_f32(value as f32).into(),
        ElementType::F32 => (value as f32).into(),
        _ => value,
    }
}

#[inline]
fn wrapped(value: i128, element: ElementType) -> i128 {
    let (least, greatest) = limits(element);
    ((value - least) & (greatest - least)) + least
}

/// The least and the greatest value of an integer type.
#[inline]
pub(crate) fn limits(integer: ElementType) -> (i128, i128) {
    let bits = if integer == ElementType::Bool { 1 } else { 8 * integer.size() };
    let least = if integer.is_signed_integer() { -(1 << (bits - 1)) } else { 0 };
    (least, least + (1 << bits) - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_convert_as_rust_casts_do() {
        let items = HostArray::from_items(&[-1i32, (1 << 24) + 1]).unwrap();
        assert_eq!(Number::of(&items, 0, ElementType::U32), Number::Integer(u32::MAX.into()));
        assert_eq!(Number::of(&items, 0, ElementType::I64), Number::Integer(-1));
        assert_eq!(Number::of(&items, 1, ElementType::F32), Number::Float(16_777_216.0));
    }

    #[test]
    fn integer_types_refuse_values_that_they_lack() {
        assert_eq!(Number::parse(-128.0, ElementType::I8).unwrap(), Number::Integer(-128));
        for (value, element) in
            [(128.0, ElementType::I8), (0.5, ElementType::U64), (2.0, ElementType::Bool)]
        {
            assert!(Number::parse(value, element).is_err(), "{value} as {element}");
        }
    }
}
