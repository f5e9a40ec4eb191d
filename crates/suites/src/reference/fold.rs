//! Reductions and scans of rows.

use super::float_sum::FloatSum;
use super::{CHUNK_ITEMS, Number};
use crate::folding::Folding;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use warpsmith::{ElementType, Result};
use warpsmith_harness::{Expected, HostArray};
use warpsmith_peers::cub::Operator;

/// Items in rows of `n`, and how they are folded.
pub(crate) struct Folds {
    pub folding: Folding,
    pub items: Arc<HostArray>,
    pub n: usize,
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
    /// The fold of each row.
    pub fn totals(&self, rows: usize) -> Result<Expected> {
        match self.float_sum() {
            Some(sum) => self.totals_by(&sum, rows),
            None => self.totals_by(&self.folding, rows),
        }
    }

    /// At each place, the fold of its row up to there.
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

    /// The state before each chunk of a row, and then the state after the last.
    fn checkpoints<A: Accumulator>(&self, accumulator: &A, row: usize) -> Vec<A::State> {
        let join = |first, then| accumulator.join(first, then);
        let totals = chunks(row, self.n)
            .filter_map(|chunk| chunk.map(|index| self.item(accumulator, index)).reduce(join));
        let mut states = vec![accumulator.of(self.folding.start())];
        for total in totals.collect::<Vec<_>>() {
            states.push(join(states[states.len() - 1], total));
        }
        states
    }

    fn totals_by<A: Accumulator>(&self, accumulator: &A, rows: usize) -> Result<Expected> {
        let total = |row| self.checkpoints(accumulator, row).pop().expect("the start is there");
        let totals: Vec<_> =
            (0..rows).into_par_iter().map(|row| accumulator.record(total(row))).collect();
        let records = HostArray::from_bits(accumulator.record_type(), &[rows], |row| totals[row])?;
        Ok(accumulator.expect(records))
    }

    fn running_by<A: Accumulator>(&self, accumulator: &A, inclusive: bool) -> Result<Expected> {
        let mut records = HostArray::zeroed(accumulator.record_type(), self.items.shape())?;
        let size = records.element().size();
        let rows = records.bytes_mut().par_chunks_mut(self.n.max(1) * size);
        rows.enumerate().for_each(|(row, records)| {
            let starts = self.checkpoints(accumulator, row);
            let pieces = records.par_chunks_mut(CHUNK_ITEMS * size).zip(chunks(row, self.n));
            pieces.zip(starts).for_each(|((records, chunk), mut before)| {
                for (record, index) in records.chunks_exact_mut(size).zip(chunk) {
                    let after = accumulator.join(before, self.item(accumulator, index));
                    let state = if inclusive { after } else { before };
                    record.copy_from_slice(&accumulator.record(state).to_le_bytes()[..size]);
                    before = after;
                }
            });
        });
        Ok(accumulator.expect(records))
    }
}

/// The place in each row of `n` of its first least, or else greatest, item.
pub(crate) fn arg_extremes(items: &HostArray, n: usize, least: bool) -> Vec<usize> {
    let item = |index| Number::of(items, index, items.element());
    let better = |first, then| if item(then).beats(item(first), least) { then } else { first };
    let best = |row| chunks(row, n).filter_map(|chunk| chunk.reduce(better)).reduce_with(better);
    let rows = (0..items.len() / n.max(1)).into_par_iter();
    rows.filter_map(|row| Some(best(row)? - row * n)).collect()
}

/// The indices of a row of `n`, a chunk at a time.
fn chunks(row: usize, n: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let end = (row + 1) * n;
    (row * n..end)
        .into_par_iter()
        .step_by(CHUNK_ITEMS)
        .map(move |start| start..end.min(start + CHUNK_ITEMS))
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
        Folds { folding, items: array(items).into(), n }
    }

    #[test]
    fn sums_wrap_and_start_again_in_each_row() {
        let sums = folds(Operator::Sum, &[200u8, 100, 1, 2], 2);
        assert_eq!(sums.running(true).unwrap().mismatch(&array(&[200u8, 44, 1, 3])), None);
        assert_eq!(sums.running(false).unwrap().mismatch(&array(&[0u8, 200, 0, 1])), None);
        assert_eq!(sums.totals(2).unwrap().mismatch(&array(&[44u8, 4])).unwrap().index, 1);
    }

    #[test]
    fn the_first_nan_wins_and_so_does_the_first_of_equals() {
        let items = [1.0, f32::NAN, f32::NAN, 0.0, -0.0, 3.0];
        assert_eq!(arg_extremes(&array(&items), 3, true), [1, 0]);
        let least = folds(Operator::Min, &items, 3).totals(2).unwrap();
        assert_eq!(least.mismatch(&array(&[f32::NAN, 0.0])), None);
        assert!(least.mismatch(&array(&[1.0f32, 0.0])).is_some());
    }

    #[test]
    fn a_long_float_sum_may_round_but_not_lose_a_tile() {
        let items = vec![0.1f32; 1 << 20];
        let total = folds(Operator::Sum, &items, items.len()).totals(1).unwrap();
        let tiles: Vec<f32> = items.chunks(512).map(|tile| tile.iter().sum()).collect();
        assert_eq!(total.mismatch(&array(&[tiles.iter().sum::<f32>()])), None);
        assert!(total.mismatch(&array(&[tiles[1..].iter().sum::<f32>()])).is_some());
    }

    #[test]
    fn float_sums_of_small_integers_are_exact() {
        let mut sums = folds(Operator::Sum, &[3.0f32; 1000], 1000);
        sums.folding.small_integers = true;
        assert_eq!(sums.totals(1).unwrap().mismatch(&array(&[3000.0f32])), None);
        assert!(sums.totals(1).unwrap().mismatch(&array(&[3000.0f32.next_up()])).is_some());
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
