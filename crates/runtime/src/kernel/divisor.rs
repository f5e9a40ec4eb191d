//! Division by a number that the host knows, as one multiplication.

use crate::launch::{Argument, Arguments};
use cubecl::prelude::*;

/// A kernel parameter that divides numbers below 2^31. The host passes [`DividesBy`].
#[derive(CubeType)]
pub struct Divisor {
    pub value: u32,
    reciprocal: u32,
    shift: u32,
}

crate::parameter_struct!(DivisorExpand { value, reciprocal, shift });

#[cube]
impl Divisor {
    /// The quotient.
    pub fn divide(&self, number: u32) -> u32 {
        (((2 * number) as u64 * self.reciprocal as u64) >> 32) as u32 >> self.shift
    }

    /// The quotient and the remainder.
    pub fn split(&self, number: u32) -> (u32, u32) {
        let quotient = self.divide(number);
        (quotient, number - quotient * self.value)
    }
}

/// The argument for a [`Divisor`], from 1 to 2^31.
#[derive(Clone, Copy, Debug)]
pub struct DividesBy(pub u32);

impl DividesBy {
    /// Rounded up, `2^(31 + shift)` over the divisor errs by too little to change any quotient.
    #[inline]
    fn reciprocal(self) -> (u64, u32) {
        let shift = self.0.next_power_of_two().ilog2();
        // Most are 1, and a division takes long.
        if self.0 & self.0.wrapping_sub(1) == 0 {
            return (1 << 31, shift);
        }
        ((1u64 << (31 + shift)).div_ceil(self.0.into()), shift)
    }

    /// The scalars that stand for it.
    #[inline]
    pub fn words(self) -> [u64; 3] {
        let (reciprocal, shift) = self.reciprocal();
        [self.0.into(), reciprocal, shift.into()]
    }

    /// Adds it to a launch, as a field of a parameter.
    #[inline]
    pub fn push_to(self, arguments: &mut Arguments) {
        arguments.scalars(&self.words());
    }
}

impl Argument<'_, &'static DivisorExpand> for DividesBy {
    fn push(self, arguments: &mut Arguments) {
        self.push_to(arguments);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_exact_on_both_sides_of_the_greatest_multiples() {
        for divisor in (1..2000).chain([65_535, 65_537, (1 << 30) + 1, i32::MAX as u32]) {
            let (reciprocal, shift) = DividesBy(divisor).reciprocal();
            assert!(reciprocal < 1 << 32);
            let multiple = i32::MAX as u32 / divisor * divisor;
            for number in [0, divisor - 1, divisor, multiple - 1, multiple, i32::MAX as u32] {
                assert_eq!(
                    (2 * u64::from(number) * reciprocal) >> 32 >> shift,
                    u64::from(number / divisor)
                );
            }
        }
    }
}
