//! What an output should hold, and where it first does not.

use super::{CHUNK_ITEMS, HostArray, Tolerance};
use rayon::prelude::*;
use std::{fmt, sync::Arc};
use warpsmith_runtime::ElementType;

/// The first wrong item of an output.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    /// Its place in row-major order.
    pub index: usize,
    /// What is there, and what should be.
    pub detail: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "first wrong at index {}: {}", self.index, self.detail)
    }
}

/// The reference's verdict on one output.
///
/// An expectation that is shorter than the output leaves the rest unspecified, as after a selection.
pub struct Expected {
    numbers: Option<Numbers>,
    judges: Vec<Box<Judge>>,
}

type Judge = dyn Fn(&HostArray) -> Option<Mismatch>;

/// For each of `len` items, its true value and the largest error allowed, if it has one.
struct Numbers {
    len: usize,
    reference: Box<dyn Fn(usize) -> Option<(f64, f64)> + Sync>,
}

impl Numbers {
    fn mismatch(&self, tolerance: Option<Tolerance>, actual: &HostArray) -> Option<Mismatch> {
        let chosen = tolerance.filter(|_| actual.element().is_float());
        let reference = |index| match ((self.reference)(index)?, chosen) {
            ((truth, _), Some(chosen)) => {
                Some(chosen.verdict(actual.element(), actual.float(index), truth))
            }
            (own, None) => Some(own),
        };
        too_short(actual, self.len).or_else(|| {
            let index = first(self.len, |index| {
                reference(index)
                    .is_some_and(|(value, bound)| !is_near(actual.float(index), value, bound))
            })?;
            let ((value, bound), got) = (reference(index)?, actual.show(index));
            let detail = format!("got {got}, expected {value:?} ± {bound:.3e}");
            Some(Mismatch { index, detail })
        })
    }
}

impl Expected {
    /// These very bits.
    pub fn exactly(expected: impl Into<Arc<HostArray>>) -> Self {
        Self::of_array(expected.into(), |actual, expected| {
            let chunks = expected.bytes().par_chunks(CHUNK_ITEMS);
            let chunks = chunks.zip(actual.bytes().par_chunks(CHUNK_ITEMS));
            let start = chunks.position_first(|(ours, theirs)| ours != theirs)? * CHUNK_ITEMS;
            (start / expected.element().size()..expected.len())
                .find(|&index| actual.item_bytes(index) != expected.item_bytes(index))
        })
    }

    /// These values: as [`exactly`](Self::exactly), but -0 equals +0 and any NaN equals any other.
    pub fn equal_to(expected: impl Into<Arc<HostArray>>) -> Self {
        let expected = expected.into();
        if !expected.element().is_float() {
            return Self::exactly(expected);
        }
        Self::of_array(expected, |actual, expected| {
            first(expected.len(), |index| !is_near(actual.float(index), expected.float(index), 0.0))
        })
    }

    /// `len` numbers, of which `reference(index)` gives the true value and the largest error allowed;
    /// see [`rounding_bound`]. Infinities and NaNs must be matched.
    pub fn within(len: usize, reference: impl Fn(usize) -> (f64, f64) + Sync + 'static) -> Self {
        Self::where_given(len, move |index| Some(reference(index)))
    }

    /// [`within`](Self::within), where an item for which `reference` gives nothing may hold anything.
    pub fn where_given(
        len: usize,
        reference: impl Fn(usize) -> Option<(f64, f64)> + Sync + 'static,
    ) -> Self {
        Self { numbers: Some(Numbers { len, reference: Box::new(reference) }), judges: Vec::new() }
    }

    /// Whatever `judge` finds no fault with, for results that are not unique.
    pub fn custom(judge: impl Fn(&HostArray) -> Option<Mismatch> + 'static) -> Self {
        Self { numbers: None, judges: vec![Box::new(judge)] }
    }

    /// The same, if `judge` then finds no fault either.
    pub fn and(mut self, judge: impl Fn(&HostArray) -> Option<Mismatch> + 'static) -> Self {
        self.judges.push(Box::new(judge));
        self
    }

    /// The first item of `actual` that is not as expected.
    pub fn mismatch(&self, actual: &HostArray) -> Option<Mismatch> {
        self.mismatch_beyond(None, actual)
    }

    /// [`mismatch`](Self::mismatch), with `tolerance` for the floats of [`within`](Self::within) and
    /// [`where_given`](Self::where_given).
    pub fn mismatch_beyond(
        &self,
        tolerance: Option<Tolerance>,
        actual: &HostArray,
    ) -> Option<Mismatch> {
        let of_numbers = self.numbers.as_ref().and_then(|own| own.mismatch(tolerance, actual));
        of_numbers.or_else(|| self.judges.iter().find_map(|judge| judge(actual)))
    }

    /// The true values of those two; NaN where there is none.
    pub(crate) fn values(&self) -> Option<Vec<f64>> {
        let Numbers { len, reference } = self.numbers.as_ref()?;
        Some((0..*len).map(|index| reference(index).map_or(f64::NAN, |own| own.0)).collect())
    }

    fn of_array(
        expected: Arc<HostArray>,
        first_wrong: fn(&HostArray, &HostArray) -> Option<usize>,
    ) -> Self {
        Self::custom(move |actual| {
            if actual.element() != expected.element() {
                let detail = format!("got {actual:?}, expected {expected:?}");
                return Some(Mismatch { index: 0, detail });
            }
            too_short(actual, expected.len()).or_else(|| {
                let index = first_wrong(actual, &expected)?;
                let detail =
                    format!("got {}, expected {}", actual.show(index), expected.show(index));
                Some(Mismatch { index, detail })
            })
        })
    }
}

/// The most that `depth` roundings in a row to a float type can move a sum whose terms' absolute
/// values add up to `magnitude`. Zero for other types.
pub fn rounding_bound(element: ElementType, depth: usize, magnitude: f64) -> f64 {
    let (precision, least_exponent) = match element {
        ElementType::F16 => (11, -24.0),
        ElementType::BF16 => (8, -133.0),
        ElementType::F32 => (24, -149.0),
        ElementType::F64 => (53, -1074.0),
        _ => return 0.0,
    };
    let (roundoff, depth) = (1.0 / (1u64 << precision) as f64, depth as f64);
    // Below the normal range, a rounding's error no longer shrinks with the value.
    (depth * roundoff).exp_m1() * magnitude + depth * f64::exp2(least_exponent)
}

fn first(len: usize, is_wrong: impl Fn(usize) -> bool + Sync) -> Option<usize> {
    (0..len.div_ceil(CHUNK_ITEMS)).into_par_iter().find_map_first(|chunk| {
        (chunk * CHUNK_ITEMS..len.min((chunk + 1) * CHUNK_ITEMS)).find(|&index| is_wrong(index))
    })
}

fn is_near(actual: f64, expected: f64, bound: f64) -> bool {
    if expected.is_finite() && actual.is_finite() {
        return (actual - expected).abs() <= bound;
    }
    actual == expected || (actual.is_nan() && expected.is_nan())
}

fn too_short(actual: &HostArray, len: usize) -> Option<Mismatch> {
    let detail = format!("the output ends here, but {len} items were expected");
    (actual.len() < len).then_some(Mismatch { index: actual.len(), detail })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(items: &[f32]) -> HostArray {
        HostArray::from_items(items).unwrap()
    }

    #[test]
    fn names_the_first_of_several_wrong_items() {
        let expected = vec![-1i16; 200_000];
        let mut actual = expected.clone();
        (actual[70_001], actual[199_999]) = (255, 0);
        let [expected, actual] = [expected, actual].map(|v| HostArray::from_items(&v).unwrap());
        let found = Expected::exactly(expected).mismatch(&actual).unwrap();
        assert_eq!(found.to_string(), "first wrong at index 70001: got 255, expected -1");
    }

    #[test]
    fn only_exact_comparison_tells_zeros_and_nans_apart() {
        let (expected, actual) = (floats(&[0.0, f32::NAN]), floats(&[-0.0, -f32::NAN]));
        assert_eq!(Expected::equal_to(expected.clone()).mismatch(&actual), None);
        assert_eq!(Expected::exactly(expected).mismatch(&actual).unwrap().index, 0);
    }

    #[test]
    fn no_bound_excuses_a_nan_or_a_short_output() {
        let expected = Expected::within(2, |_| (1.0, f64::INFINITY));
        assert_eq!(expected.mismatch(&floats(&[9.0, f32::NAN])).unwrap().index, 1);
        assert_eq!(expected.mismatch(&floats(&[9.0])).unwrap().index, 1);
    }

    #[test]
    fn the_bound_admits_one_rounding_and_not_three() {
        let bound = rounding_bound(ElementType::F32, 1, 1.0);
        let near = |value: f64| Expected::within(1, move |_| (value, bound));
        let half_step = f64::from(f32::EPSILON) / 2.0;
        assert!(near(1.0 + half_step).mismatch(&floats(&[1.0])).is_none());
        assert!(near(1.0 + 3.0 * half_step).mismatch(&floats(&[1.0])).is_some());
    }
}
