//! The first keys of a sort, and judges for results that may come in any order.

use super::{CHUNK_ITEMS, KeyOrder, Parts, limits};
use rayon::prelude::*;
use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use warpsmith::{ElementType, Result};
use warpsmith_harness::{Expected, HostArray, Mismatch};

/// How much a top-k says about its results.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Promise {
    Sorted,
    Unordered,
    /// Unordered, with any of the keys that tie, and nothing where a segment is too short.
    AnyTies,
}

/// The first `k` keys of each part.
pub(crate) struct Best {
    keys: Arc<HostArray>,
    parts: Parts,
    order: KeyOrder,
    k: usize,
    index_type: Option<ElementType>,
    /// For each part, their indices in it.
    firsts: Vec<Vec<usize>>,
}

impl Best {
    pub fn new(
        keys: Arc<HostArray>,
        parts: Parts,
        order: KeyOrder,
        k: usize,
        index_type: Option<ElementType>,
    ) -> Self {
        let of_part = |part| first_of(&keys, &order, parts.range(part), k);
        let firsts = (0..parts.count()).into_par_iter().map(of_part).collect();
        Self { keys, parts, order, k, index_type, firsts }
    }

    /// For the values, and for the indices if there are any.
    pub fn expected(self: &Rc<Self>, promise: Promise) -> Result<Vec<Expected>> {
        if promise == Promise::Sorted {
            return self.exact();
        }
        // The indices are judged after the values, and must lead to those.
        let values = Rc::new(RefCell::new(Vec::new()));
        let (best, seen) = (self.clone(), values.clone());
        let mut verdicts = vec![Expected::custom(move |actual| {
            seen.replace(
                (0..actual.len())
                    .into_par_iter()
                    .map({
                        let order = &best.order;
                        move |place| order.rank(actual, place)
                    })
                    .collect(),
            );
            best.wrong_values(&seen.borrow())
        })];
        let best = self.clone();
        let of_indices =
            move |actual: &HostArray| best.wrong_indices(actual, &values.borrow(), promise);
        verdicts.extend(self.index_type.map(|_| Expected::custom(of_indices)));
        Ok(verdicts)
    }

    fn exact(&self) -> Result<Vec<Expected>> {
        let (element, shape) = (self.keys.element(), [self.firsts.len() * self.k]);
        let index = |place: usize| self.firsts[place / self.k].get(place % self.k).copied();
        let padding = last_key(element, self.order.descending)?;
        let values = HostArray::from_bits(element, &shape, |place| {
            let start = self.parts.range(place / self.k).start;
            index(place).map_or(padding, |index| self.keys.bits(start + index))
        });
        let indices = self.index_type.map(|index_type| {
            HostArray::from_bits(index_type, &shape, |place| {
                index(place).map_or(u128::MAX, |index| index as u128)
            })
        });
        [Some(values), indices]
            .into_iter()
            .flatten()
            .map(|array| array.map(Expected::exactly))
            .collect()
    }

    fn wrong_values(&self, ranks: &[u128]) -> Option<Mismatch> {
        self.first_wrong_part("these are not the best keys", |part, first| {
            let (start, firsts) = (self.parts.range(part).start, &self.firsts[part]);
            let mut found = ranks[first..first + firsts.len()].to_vec();
            found.par_sort_unstable();
            firsts.iter().map(|index| self.order.rank(&self.keys, start + index)).eq(found)
        })
    }

    fn wrong_indices(
        &self,
        actual: &HostArray,
        ranks: &[u128],
        promise: Promise,
    ) -> Option<Mismatch> {
        self.first_wrong_part("these are not the indices of the best keys", |part, first| {
            let (range, places) = (self.parts.range(part), first..first + self.firsts[part].len());
            let mut found = Vec::from_iter(places.clone().map(|place| actual.bits(place) as usize));
            let leads_to = |(&index, rank): (&usize, &u128)| {
                index < range.len() && self.order.rank(&self.keys, range.start + index) == *rank
            };
            let agrees = found.iter().zip(&ranks[places]).all(leads_to);
            let mut expected = self.firsts[part].clone();
            found.par_sort_unstable();
            expected.par_sort_unstable();
            let are_distinct = found.is_sorted_by(|one, next| one < next);
            agrees && if promise == Promise::AnyTies { are_distinct } else { found == expected }
        })
    }

    /// `is_right(part, first)` judges the results from `first` on.
    fn first_wrong_part(
        &self,
        fault: &str,
        is_right: impl Fn(usize, usize) -> bool + Sync,
    ) -> Option<Mismatch> {
        let parts = (0..self.firsts.len()).into_par_iter();
        let part = parts.find_first(|&part| !is_right(part, part * self.k))?;
        Some(Mismatch { index: part * self.k, detail: format!("{fault} of row {part}") })
    }
}

/// Chunk by chunk, since billions of keys are checked.
fn first_of(keys: &HostArray, order: &KeyOrder, range: Range<usize>, k: usize) -> Vec<usize> {
    let keep_first = |mut entries: Vec<(u128, usize)>| {
        if k < entries.len() {
            entries.select_nth_unstable(k);
            entries.truncate(k);
            entries.shrink_to_fit();
        }
        entries
    };
    let step = CHUNK_ITEMS.max(4 * k);
    let chunks = (0..range.len()).into_par_iter().step_by(step).map(|first| {
        let indices = first..range.len().min(first + step);
        keep_first(indices.map(|index| (order.rank(keys, range.start + index), index)).collect())
    });
    let mut entries = chunks.reduce(Vec::new, |one, other| keep_first([one, other].concat()));
    entries.par_sort_unstable();
    entries.into_iter().map(|(_, index)| index).collect()
}

/// The bits of the key that no other goes after.
fn last_key(element: ElementType, descending: bool) -> Result<u128> {
    Ok(match element {
        _ if element.is_float() => {
            let last = if descending { f64::NEG_INFINITY } else { f64::NAN };
            HostArray::from_floats(element, &[1], |_| last)?.bits(0)
        }
        ElementType::U128 => {
            if descending {
                0
            } else {
                u128::MAX
            }
        }
        ElementType::I128 => (if descending { i128::MIN } else { i128::MAX }) as u128,
        _ => (if descending { limits(element).0 } else { limits(element).1 }) as u128,
    })
}

/// The `sorted` keys at the `settled` places, and on each side of those the same keys in any order.
pub(crate) fn sorted_within(sorted: HostArray, settled: Range<usize>) -> Expected {
    Expected::custom(move |actual| {
        let differs = |&index: &usize| actual.bits(index) != sorted.bits(index);
        if let Some(index) = settled.clone().into_par_iter().find_first(differs) {
            let detail = format!("got {}, expected {}", actual.show(index), sorted.show(index));
            return Some(Mismatch { index, detail });
        }
        let mut sides = [0..settled.start, settled.end..sorted.len()].into_iter();
        let side = sides.find(|side| digest(actual, side) != digest(&sorted, side))?;
        let detail = format!("the keys at {side:?} are not those that a sort puts there");
        Some(Mismatch { index: side.start, detail })
    })
}

/// A hash that no order of the items changes.
fn digest(items: &HostArray, range: &Range<usize>) -> u128 {
    let hash = |index| {
        let mut hasher = DefaultHasher::new();
        items.bits(index).hash(&mut hasher);
        u128::from(hasher.finish())
    };
    range.clone().into_par_iter().map(hash).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn array(items: &[u32]) -> HostArray {
        HostArray::from_items(items).unwrap()
    }

    #[test]
    fn each_promise_admits_only_its_own_freedom() {
        let (keys, parts) = (Arc::new(array(&[5, 1, 5, 9])), Parts::Rows { n: 4, count: 1 });
        let order = KeyOrder { descending: true, ..KeyOrder::default() };
        let best = Rc::new(Best::new(keys, parts, order, 2, Some(ElementType::U32)));
        let passes = |results: [[u32; 2]; 2]| {
            [Promise::Sorted, Promise::Unordered, Promise::AnyTies].map(|promise| {
                let verdicts = best.expected(promise).unwrap();
                verdicts
                    .iter()
                    .zip(results)
                    .all(|(own, found)| own.mismatch(&array(&found)).is_none())
            })
        };
        assert_eq!(passes([[9, 5], [3, 0]]), [true, true, true]);
        assert_eq!(passes([[5, 9], [0, 3]]), [false, true, true]);
        assert_eq!(passes([[5, 9], [2, 3]]), [false, false, true]);
        assert_eq!(passes([[5, 9], [3, 0]]), [false; 3]);
        assert_eq!(passes([[9, 1], [3, 1]]), [false; 3]);
    }

    #[test]
    fn keys_may_move_within_their_side_only() {
        let expected = sorted_within(array(&[1, 2, 3, 4, 5]), 2..3);
        let wrong_at = |items: [u32; 5]| expected.mismatch(&array(&items)).map(|fault| fault.index);
        assert_eq!(wrong_at([2, 1, 3, 5, 4]), None);
        assert_eq!(wrong_at([4, 1, 3, 5, 2]), Some(0));
        assert_eq!(wrong_at([1, 2, 3, 5, 5]), Some(3));
        assert_eq!(wrong_at([1, 3, 2, 4, 5]), Some(2));
    }
}
