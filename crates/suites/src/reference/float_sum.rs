//! Float sums: their true value, and how far a kernel's order of addition may take them from it.
//!
//! Kernels add in trees whose leaves and roots hang in chains. A tree rounds each term a bounded
//! number of times, so it errs in proportion to the terms' magnitude. A chain grows with the input,
//! but each link rounds only a partial sum, which is far smaller where signs are mixed.

use super::Number;
use super::fold::Accumulator;
use super::number::rounded;
use rayon::prelude::*;
use warpsmith::{ElementType, Field};
use warpsmith_harness::{Expected, HostArray, rounding_bound};

/// The most roundings that a term meets within a tile and in the trees above it.
const TREE_DEPTH: usize = 128;
/// The fewest items for each link of a chain.
const ITEMS_PER_LINK: usize = 256;

pub(super) struct FloatSum {
    pub output: ElementType,
    pub small_integers: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Terms {
    count: usize,
    sum: f64,
    /// What rounding took from `sum`, so that it is far better than a kernel's `f64`.
    residue: f64,
    /// The sum of the absolute values, infinities aside.
    magnitude: f64,
    /// The extremes of the running sum, between which lies the sum of any stretch.
    lowest: f64,
    highest: f64,
}

impl FloatSum {
    /// The value and the error allowed. An infinite error means that anything may come out.
    fn verdict(&self, terms: Terms) -> (f64, f64) {
        let accumulator = self.output.value();
        if terms.magnitude.is_nan() {
            return (f64::NAN, 0.0);
        }
        // Whether such terms overflow on the way depends on the order.
        if rounded(2.0 * terms.magnitude, accumulator).is_infinite() {
            return (0.0, f64::INFINITY);
        }
        if !terms.sum.is_finite() {
            return (terms.sum, 0.0);
        }
        let (sum, spread) = (terms.sum + terms.residue, terms.highest - terms.lowest);
        let nearest = rounded(sum, self.output);
        if self.small_integers && rounding_bound(accumulator, 1, spread) < 0.5 {
            return (nearest, 0.0);
        }
        let summing = rounding_bound(accumulator, terms.count.min(TREE_DEPTH), terms.magnitude)
            + rounding_bound(accumulator, terms.count / ITEMS_PER_LINK, spread);
        let extremes = [sum - summing, sum + summing].map(|value| rounded(value, self.output));
        match extremes.map(f64::is_finite) {
            [true, true] => (nearest, (nearest - extremes[0]).max(extremes[1] - nearest)),
            _ if extremes[0] == extremes[1] => (nearest, 0.0),
            _ => (0.0, f64::INFINITY),
        }
    }
}

impl Accumulator for FloatSum {
    type State = Terms;

    #[inline]
    fn of(&self, number: Number) -> Terms {
        let sum = number.float();
        let magnitude = if sum.is_infinite() { 0.0 } else { sum.abs() };
        Terms {
            count: 1,
            sum,
            residue: 0.0,
            magnitude,
            lowest: sum.min(0.0),
            highest: sum.max(0.0),
        }
    }

    #[inline]
    fn join(&self, first: Terms, then: Terms) -> Terms {
        // Knuth's two-sum.
        let sum = first.sum + then.sum;
        let taken = sum - first.sum;
        let lost = (first.sum - (sum - taken)) + (then.sum - taken);
        Terms {
            count: first.count + then.count,
            sum,
            residue: first.residue + then.residue + lost,
            magnitude: first.magnitude + then.magnitude,
            lowest: first.lowest.min(first.sum + then.lowest),
            highest: first.highest.max(first.sum + then.highest),
        }
    }

    fn record_type(&self) -> ElementType {
        ElementType::Record(Field::F64, 2)
    }

    #[inline]
    fn record(&self, terms: Terms) -> u128 {
        bytemuck::cast(<[f64; 2]>::from(self.verdict(terms)))
    }

    fn expect(&self, records: HostArray) -> Expected {
        let len = records.len();
        let verdict = move |index| bytemuck::cast::<_, [f64; 2]>(records.bits(index));
        let is_open = |&index: &usize| verdict(index)[1].is_infinite();
        let open: Vec<_> = (0..len).into_par_iter().filter(is_open).collect();
        let bounded = Expected::within(len, move |index| verdict(index).into());
        if open.is_empty() {
            return bounded;
        }
        Expected::custom(move |actual| {
            let (mut actual, size) = (actual.clone(), actual.element().size());
            open.iter().for_each(|index| actual.bytes_mut()[index * size..][..size].fill(0));
            bounded.mismatch(&actual)
        })
    }
}
