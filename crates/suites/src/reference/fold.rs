//! Reductions and scans.

use super::float_sum::FloatSum;
use super::{CHUNK_ITEMS, Number, Parts};
use crate::folding::{Folding, Operator};
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use warpsmith::{ElementType, Result};
use warpsmith_harness::{Expected, HostArray};

/// Items in parts, and how they are folded.
pub(crate) struct Folds {
    pub folding: Folding,
    pub items: Arc<HostArray>,
    pub parts: Parts,
}

/// A way to fold numbers and to judge a kernel's result by it.
pub(super) trait Accumulator: Sync {
    /// Stands for a stretch of items.
    type State: Copy + Send + Sync;

    fn of(&self, number: Number) -> Self::State;
    fn join(&self, first: Self::State, then: Self::State) -> Self::State;
    /// The type of the records in which results are kept.
    fn record_type(&self) -> ElementType;
    fn record(&self, state: Self::State) -> u128;
    fn expect(&self, records: HostArray) -> Expected;
}

/// For all but float sums, where there is one right answer.
impl Accumulator for Folding {
    type State = Number;

    fn of(&self, number: Number) -> Number {
        number
    }

    #[inline]
    fn join(&self, first: Number, then: Number) -> Number {
        match self.operator {
            Operator::Sum => first.plus(then),
            extreme if then.beats(first, extreme == Operator::Min) => then,
            _ => first,
        }
    }

    fn record_type(&self) -> ElementType {
        self.output
    }

    #[inline]
    fn record(&self, state: Number) -> u128 {
        state.bits(self.output)
    }

    fn expect(&self, records: HostArray) -> Expected {
        Expected::equal_to(records)
    }
}

impl Folds {
    /// The fold of each part.
    pub fn totals(&self) -> Result<Expected> {
        match self.float_sum() {
            Some(sum) => self.totals_by(&sum),
            None => self.totals_by(&self.folding),
        }
    }

    /// At each place, the fold of its part up to there. Items outside all parts stay as they are.
    pub fn running(&self, inclusive: bool) -> Result<Expected> {
        match self.float_sum() {
            Some(sum) => self.running_by(&sum, inclusive),
            None => self.running_by(&self.folding, inclusive),
        }
    }

    fn float_sum(&self) -> Option<FloatSum> {
        let Folding { operator, output, small_integers, .. } = self.folding;
        (operator == Operator::Sum && output.is_float())
            .then_some(FloatSum { output, small_integers })
    }

    #[inline]
    fn item<A: Accumulator>(&self, accumulator: &A, index: usize) -> A::State {
        accumulator.of(Number::of(&self.items, index, self.folding.output))
    }

    fn totals_by<A: Accumulator>(&self, accumulator: &A) -> Result<Expected> {
        let join = |first, then| accumulator.join(first, then);
        let of_chunk =
            |chunk: Range<usize>| chunk.map(|index| self.item(accumulator, index)).reduce(join);
        let start = accumulator.of(self.folding.start());
        let total = |part| {
            let range = self.parts.range(part);
            let total = match range.len() {
                ..=CHUNK_ITEMS => of_chunk(range),
                _ => chunks(range).filter_map(of_chunk).reduce_with(join),
            };
            accumulator.record(total.into_iter().fold(start, join))
        };
        let totals: Vec<_> = (0..self.parts.count()).into_par_iter().map(total).collect();
        let records =
            HostArray::from_bits(accumulator.record_type(), &[totals.len()], |part| totals[part])?;
        Ok(accumulator.expect(records))
    }

    fn running_by<A: Accumulator>(&self, accumulator: &A, inclusive: bool) -> Result<Expected> {
        let all = 0..self.items.len();
        let nothing = accumulator.of(Number::identity(self.folding.operator, self.folding.output));
        let tails =
            chunks(all.clone()).map(|chunk| self.walk(accumulator, chunk, nothing, |_, _| ()));
        let mut starts = vec![nothing];
        for (tail, started_again) in tails.collect::<Vec<_>>() {
            let before = starts[starts.len() - 1];
            starts.push(if started_again { tail } else { accumulator.join(before, tail) });
        }
        let mut records = HostArray::zeroed(accumulator.record_type(), self.items.shape())?;
        let size = records.element().size();
        let pieces = records.bytes_mut().par_chunks_mut(CHUNK_ITEMS * size).zip(chunks(all));
        pieces.zip(starts).for_each(|((records, chunk), start)| {
            let mut records = records.chunks_exact_mut(size);
            self.walk(accumulator, chunk, start, |before, after| {
                let bits = accumulator.record(if inclusive { after } else { before });
                let record = records.next().expect("each item has a record");
                record.copy_from_slice(&bits.to_le_bytes()[..size]);
            });
        });
        Ok(accumulator.expect(records))
    }

    /// Shows `visit` the state before and after each item. Returns the last, and whether a part began.
    fn walk<A: Accumulator>(
        &self,
        accumulator: &A,
        chunk: Range<usize>,
        mut state: A::State,
        mut visit: impl FnMut(A::State, A::State),
    ) -> (A::State, bool) {
        let first_bound = self.parts.bounds_below(chunk.start);
        let (mut bound, mut next) = (first_bound, self.parts.bound(first_bound));
        for index in chunk {
            while next == Some(index) {
                bound += 1;
                (state, next) = (accumulator.of(self.folding.start()), self.parts.bound(bound));
            }
            let item = self.item(accumulator, index);
            if bound == 0 || next.is_none() {
                visit(item, item);
            } else {
                let after = accumulator.join(state, item);
                visit(state, after);
                state = after;
            }
        }
        (state, bound != first_bound)
    }
}

/// The place in each part of its first least, or else greatest, item; 0 in an empty one.
pub(crate) fn arg_extremes(items: &HostArray, parts: &Parts, least: bool) -> Vec<usize> {
    let item = |index| Number::of(items, index, items.element());
    let better = |first, then| if item(then).beats(item(first), least) { then } else { first };
    let best = |range: Range<usize>| {
        let best =
            chunks(range.clone()).filter_map(|chunk| chunk.reduce(better)).reduce_with(better);
        best.map_or(0, |index| index - range.start)
    };
    (0..parts.count()).into_par_iter().map(|part| best(parts.range(part))).collect()
}

fn chunks(range: Range<usize>) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let end = range.end;
    range.into_par_iter().step_by(CHUNK_ITEMS).map(move |start| start..end.min(start + CHUNK_ITEMS))
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsmith::Element;

    fn array<T: Element>(items: &[T]) -> HostArray {
        HostArray::from_items(items).unwrap()
    }

    fn folds<T: Element>(operator: Operator, items: &[T], n: usize) -> Folds {
        let folding = Folding { operator, output: T::TYPE, initial: None, small_integers: false };
        Folds {
            folding,
            items: array(items).into(),
            parts: Parts::Rows { n, count: items.len() / n },
        }
    }

    #[test]
    fn sums_wrap_and_start_again_in_each_row() {
        let sums = folds(Operator::Sum, &[200u8, 100, 1, 2], 2);
        assert_eq!(sums.running(true).unwrap().mismatch(&array(&[200u8, 44, 1, 3])), None);
        assert_eq!(sums.running(false).unwrap().mismatch(&array(&[0u8, 200, 0, 1])), None);
        assert_eq!(sums.totals().unwrap().mismatch(&array(&[44u8, 4])).unwrap().index, 1);
    }

    #[test]
    fn segments_may_be_empty_and_leave_items_out() {
        let parts = Parts::Offsets(vec![1, 3, 3, 4].into());
        let sums = Folds { parts, ..folds(Operator::Sum, &[9u8, 1, 2, 4, 7], 1) };
        assert_eq!(sums.running(false).unwrap().mismatch(&array(&[9u8, 0, 1, 0, 7])), None);
        assert_eq!(sums.totals().unwrap().mismatch(&array(&[3u8, 0, 4])), None);
    }

    #[test]
    fn the_first_nan_wins_and_so_does_the_first_of_equals() {
        let items = [1.0, f32::NAN, f32::NAN, 0.0, -0.0, 3.0];
        assert_eq!(arg_extremes(&array(&items), &Parts::Rows { n: 3, count: 2 }, true), [1, 0]);
        let least = folds(Operator::Min, &items, 3).totals().unwrap();
        assert_eq!(least.mismatch(&array(&[f32::NAN, 0.0])), None);
        assert!(least.mismatch(&array(&[1.0f32, 0.0])).is_some());
    }

    #[test]
    fn a_long_float_sum_may_round_but_not_lose_a_tile() {
        let items = vec![0.1f32; 1 << 20];
        let total = folds(Operator::Sum, &items, items.len()).totals().unwrap();
        let tiles: Vec<f32> = items.chunks(512).map(|tile| tile.iter().sum()).collect();
        assert_eq!(total.mismatch(&array(&[tiles.iter().sum::<f32>()])), None);
        assert!(total.mismatch(&array(&[tiles[1..].iter().sum::<f32>()])).is_some());
    }

    #[test]
    fn float_sums_of_small_integers_are_exact() {
        let mut sums = folds(Operator::Sum, &[3.0f32; 1000], 1000);
        sums.folding.small_integers = true;
        assert_eq!(sums.totals().unwrap().mismatch(&array(&[3000.0f32])), None);
        assert!(sums.totals().unwrap().mismatch(&array(&[3000.0f32.next_up()])).is_some());
    }

    #[test]
    fn only_sums_that_may_overflow_on_the_way_are_left_open() {
        let sums = folds(Operator::Sum, &[1.0, f32::MAX, f32::MAX, f32::MIN, f32::NAN], 5);
        let wrong_at = |items: [f32; 5]| sums.running(true).unwrap().mismatch(&array(&items));
        let inf = f32::INFINITY;
        assert_eq!(wrong_at([1.0, f32::MAX, inf, inf, f32::NAN]), None);
        assert_eq!(wrong_at([1.0, f32::MAX, inf, f32::MAX, inf]).unwrap().index, 4);
        assert_eq!(wrong_at([inf, f32::MAX, inf, inf, f32::NAN]).unwrap().index, 0);
    }
}
