//! A tolerance of the user's choice, in place of a reference's own error bounds.

use super::array::{float_bits, float_value};
use super::{Expected, HostArray, Mismatch};
use std::cell::RefCell;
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

/// What the caller of an [`Expected`] wants of the numbers that it compares.
#[derive(Default)]
struct Inquiry {
    tolerance: Option<Tolerance>,
    /// Room for the true values, if they are asked for.
    values: Option<Vec<f64>>,
}

thread_local! {
    /// Suites wrap their comparisons in judges of their own, which pass on only the output.
    static INQUIRY: RefCell<Inquiry> = RefCell::default();
}

/// Tells the inquiry under way a comparison's true values, and returns the tolerance to use.
pub(super) fn answer(values: impl Iterator<Item = f64>) -> Option<Tolerance> {
    INQUIRY.with_borrow_mut(|inquiry| {
        if let Some(wanted) = &mut inquiry.values {
            *wanted = values.collect();
        }
        inquiry.tolerance
    })
}

impl Expected {
    /// [`mismatch`](Self::mismatch), with `tolerance` for the floats of [`within`](Self::within) and
    /// [`where_given`](Self::where_given).
    pub fn mismatch_beyond(
        &self,
        tolerance: Option<Tolerance>,
        actual: &HostArray,
    ) -> Option<Mismatch> {
        self.inquire(Inquiry { tolerance, values: None }, actual).0
    }

    /// The true values that those two compare `actual` with; NaN where there is none.
    pub(crate) fn values(&self, actual: &HostArray) -> Vec<f64> {
        let inquiry = Inquiry { tolerance: None, values: Some(Vec::new()) };
        self.inquire(inquiry, actual).1.values.unwrap_or_default()
    }

    fn inquire(&self, inquiry: Inquiry, actual: &HostArray) -> (Option<Mismatch>, Inquiry) {
        INQUIRY.set(inquiry);
        (self.mismatch(actual), INQUIRY.take())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(actual: f32, truth: f64, share: f64) -> bool {
        let inner = Expected::within(1, move |_| (truth, 1e9));
        let wrapped = Expected::custom(move |actual| inner.mismatch(actual));
        let actual = HostArray::from_items(&[actual]).unwrap();
        assert_eq!(wrapped.values(&actual), [truth]);
        wrapped.mismatch_beyond(Some(Tolerance { share, floor: 0.01 }), &actual).is_none()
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
