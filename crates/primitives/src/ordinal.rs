//! The order of numbers, as an order of unsigned integers.
//!
//! Each function takes an item's bits in the low end of a `W` that is at least as wide.

use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::has_ptx;
use warpsmith_runtime::kernel::words::size_of_type;

/// Mesa splits 64-bit logic with a constant into halves, which it cannot [join] with 16 lanes. So
/// without PTX, a zero that no compiler knows is added.
///
/// [join]: warpsmith_runtime::kernel::words::join
#[cube]
pub(crate) fn constant<W: Int>(#[comptime] bits: u64) -> W {
    let (is_native, size) = (has_ptx(0u32), size_of_type::<W>());
    if comptime!(is_native || size <= 4) {
        W::cast_from(bits)
    } else {
        W::cast_from(bits) + W::cast_from(CUBE_COUNT_X == 0)
    }
}

#[cube]
pub(crate) fn sign_bit<W: Int>(#[comptime] element: ElementType) -> W {
    constant::<W>(comptime!(1u64 << (8 * element.size() - 1)))
}

#[cube]
fn all_bits<W: Int>(#[comptime] element: ElementType) -> W {
    constant::<W>(comptime!(u64::MAX >> (64 - 8 * element.size())))
}

#[cube]
pub(crate) fn is_nan<W: Int>(bits: W, #[comptime] element: ElementType) -> bool {
    let infinity = constant::<W>(comptime!(match element {
        ElementType::F16 => 0x7c00,
        ElementType::BF16 => 0x7f80,
        ElementType::F32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits(),
    }));
    bits & !sign_bit::<W>(element) > infinity
}

/// IEEE 754's total order: -NaN, -∞, …, -0, +0, …, +∞, +NaN.
#[cube]
pub(crate) fn float_bits_in_order<W: Int>(bits: W, #[comptime] element: ElementType) -> W {
    let sign = sign_bit::<W>(element);
    bits ^ select(bits >= sign, all_bits::<W>(element), sign)
}

/// The inverse of [`float_bits_in_order`].
#[cube]
pub(crate) fn float_of_ordinal<W: Int>(ordinal: W, #[comptime] element: ElementType) -> W {
    let sign = sign_bit::<W>(element);
    ordinal ^ select(ordinal >= sign, sign, all_bits::<W>(element))
}

/// The NaNs of one sign, for `f32` and `f64`.
#[cube]
fn nans<W: Int>(#[comptime] element: ElementType) -> W {
    constant::<W>(comptime!((1u64 << if element.size() == 4 { 23 } else { 52 }) - 1))
}

/// The total order, turned so that all NaNs come last. Unlike the numeric order, it can be undone.
#[cube]
pub(crate) fn float_to_code<W: Int>(bits: W, #[comptime] element: ElementType) -> W {
    float_bits_in_order::<W>(bits, element) - nans::<W>(element)
}

/// The inverse of [`float_to_code`].
#[cube]
pub(crate) fn code_to_float<W: Int>(code: W, #[comptime] element: ElementType) -> W {
    float_of_ordinal::<W>(code + nans::<W>(element), element)
}

/// The numeric order: -0 equals +0, and all NaNs are equal and greatest.
#[cube]
pub(crate) fn float_in_order<W: Int>(bits: W, #[comptime] element: ElementType) -> W {
    let sign = sign_bit::<W>(element);
    let all = all_bits::<W>(element);
    select(is_nan::<W>(bits, element), all, select(bits > sign, bits ^ all, bits | sign))
}

/// The place of a number, or `bool`, in ascending order.
#[cube]
pub(crate) fn in_order<W: Int>(bits: W, #[comptime] element: ElementType) -> W {
    if comptime!(element.is_float()) {
        float_in_order::<W>(bits, element)
    } else if comptime!(element.is_signed_integer()) {
        bits ^ sign_bit::<W>(element)
    } else {
        bits
    }
}
