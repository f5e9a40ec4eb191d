//! From an element type known at run time to the library's typed calls.

use warpsmith::{ElementType, Error, RawBuffer, Result};

/// Evaluates `$body`, a `Result`, with `$T` as the Rust type of `$element`.
///
/// The type is one of a `number`, a `foldable` (those and `bool`), a `key` (any scalar), an `index`,
/// an `integer`, a `word` (what `ElementType::bits` gives), an [`equatable`], or one of a list in
/// brackets.
macro_rules! with_type {
    ($element:expr, number $(or $more:ident)*, $T:ident => $body:expr) => {
        with_type!($element, [
            u8, u16, u32, u64, i8, i16, i32, i64, warpsmith::f16, warpsmith::bf16, f32, f64
            $(, $more)*
        ], $T => $body)
    };
    ($element:expr, foldable, $T:ident => $body:expr) => {
        with_type!($element, number or bool, $T => $body)
    };
    ($element:expr, key, $T:ident => $body:expr) => {
        with_type!($element, number or bool or u128 or i128, $T => $body)
    };
    ($element:expr, integer, $T:ident => $body:expr) => {
        with_type!($element, [u8, u16, u32, u64, i8, i16, i32, i64], $T => $body)
    };
    ($element:expr, equatable, $T:ident => $body:expr) => {
        with_type!($element, [u8, u16, u32, u64, u128, warpsmith::f16, warpsmith::bf16, f32, f64], $T => $body)
    };
    ($element:expr, index, $T:ident => $body:expr) => {
        with_type!($element, [u32, u64], $T => $body)
    };
    ($element:expr, word, $T:ident => $body:expr) => {
        with_type!($element, [u8, u16, u32, u64, [u32; 4], [u32; 8]], $T => $body)
    };
    ($element:expr, [$($rust:ty),*], $T:ident => $body:expr) => {
        match $element {
            $(<$rust as warpsmith::Element>::TYPE => {
                type $T = $rust;
                $body
            })*
            other => {
                let known = [$(<$rust as warpsmith::Element>::TYPE),*];
                Err($crate::dispatch::not_among(other, &known))
            }
        }
    };
}
pub(crate) use with_type;

/// Keys that are only compared for equality, as one of fewer types: signs do not matter for that.
pub(crate) fn equatable(keys: &RawBuffer) -> Result<RawBuffer> {
    keys.reinterpret(match keys.element() {
        ElementType::I128 | ElementType::U128 => ElementType::U128,
        integer if integer.is_integer() || integer == ElementType::Bool => integer.bits(),
        other => other,
    })
}

pub(crate) fn not_among(element: ElementType, known: &[ElementType]) -> Error {
    let known: Vec<_> = known.iter().map(ElementType::to_string).collect();
    Error::InvalidArgument(format!("this operation takes {}, not {element}", known.join(", ")))
}
