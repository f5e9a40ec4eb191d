//! A tolerance of the user's choice, in place of a reference's own error bounds.

use super::array::{float_bits, float_value};
use warpsmith_runtime::ElementType;

/// Lets two floats differ by a share of the sum of their magnitudes. Integers keep their own bounds.
///
/// ```
/// use warpsmith_harness::{Expected, HostArray, Tolerance};
///
/// let (expected, actual) = (Expected::within(1, |_| (1.0, 0.0)), HostArray::from_items(&[1.1f32])?);
/// let loose = Tolerance { share: 0.05, floor: 0.0 };
/// assert!(expected.mismatch_beyond(Some(loose), &actual).is_none());
/// assert!(expected.mismatch(&actual).is_some());
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// With 0, a result must be the true value, rounded to its type.
    pub share: f64,
    /// What stands for that sum if it is less, or if either float is zero.
    pub floor: f64,
}

impl Tolerance {
    /// The value that `actual` is held to, and how far from it it may be.
    pub(super) fn verdict(self, element: ElementType, actual: f64, truth: f64) -> (f64, f64) {
        let value = float_value(element, float_bits(element, truth));
        let size = if actual == 0.0 || value == 0.0 { 0.0 } else { actual.abs() + value.abs() };
        (value, self.share * size.max(self.floor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Expected, HostArray};

    fn passes(actual: f32, truth: f64, share: f64) -> bool {
        let expected = Expected::within(1, move |_| (truth, 1e9)).and(|_| None);
        let actual = HostArray::from_items(&[actual]).unwrap();
        assert_eq!(expected.values().unwrap(), [truth]);
        expected.mismatch_beyond(Some(Tolerance { share, floor: 0.01 }), &actual).is_none()
    }

    #[test]
    fn the_share_is_of_both_magnitudes_or_of_the_floor() {
        assert!(passes(1.1, 1.0, 0.05) && !passes(1.11, 1.0, 0.05));
        assert!(passes(0.0004, 0.0, 0.05) && !passes(0.0006, 0.0, 0.05));
        assert!(!passes(1.0, 0.0, 2.0) && !passes(f32::NAN, 1.0, 2.0));
    }

    #[test]
    fn a_share_of_zero_asks_for_the_nearest_float() {
        assert!(passes(0.1, 0.1, 0.0) && !passes(0.1f32.next_up(), 0.1, 0.0));
    }
}
