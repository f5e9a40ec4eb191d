//! What is asked of CUB.

use std::ops::Range;
use warpsmith_runtime::ElementType;

/// One device-wide call, described without its buffers.
#[derive(Clone, Debug)]
pub struct Call {
    /// What it computes.
    pub algorithm: Algorithm,
    /// The type of the first input.
    pub input: ElementType,
    /// The type of the first output.
    pub output: ElementType,
    /// The number of input items.
    pub len: usize,
    /// The length of the rows that are worked on apart, if there are several.
    pub row_len: Option<usize>,
}

/// The algorithms of the shim. Each has one input and one output unless it says otherwise.
#[derive(Clone, Debug)]
pub enum Algorithm {
    /// Adds this to each item.
    Add(u8),
    /// Folds each row.
    Reduce(Operator, Initial),
    /// The index of each row's least item.
    ArgMin,
    /// The index of each row's greatest item.
    ArgMax,
    /// Running folds that take in the item at their place.
    InclusiveScan(Operator, Option<Initial>),
    /// Running folds that stop short of it.
    ExclusiveScan(Operator, Initial),
    /// Sorts keys.
    SortKeys(Ordering),
    /// Sorts keys and values of that type: two inputs, two outputs.
    SortPairs(Ordering, ElementType),
    /// The places, within their row, from which the sorted keys come.
    Argsort(Ordering),
}

/// The bytes of one output item from which a fold starts, padded with zeros.
pub type Initial = [u8; 8];

/// How items are folded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `cuda::std::plus`.
    Sum,
    /// `cuda::minimum`.
    Min,
    /// `cuda::maximum`.
    Max,
}

/// How keys are sorted.
#[derive(Clone, Debug)]
pub struct Ordering {
    /// Whether the largest come first.
    pub descending: bool,
    /// The bits that are compared, if not all.
    pub bits: Option<Range<u32>>,
}

impl Call {
    pub(super) fn rows(&self) -> usize {
        self.row_len.map_or(1, |row_len| self.len / row_len.max(1))
    }

    /// The narrowest type that counts the items, which is the one that CUB is fastest with.
    pub(super) fn count_type(&self) -> ElementType {
        match self.len {
            ..0x8000_0000 => ElementType::I32,
            0x8000_0000..=0xffff_ffff => ElementType::U32,
            _ => ElementType::I64,
        }
    }

    pub(super) fn ordering(&self) -> Option<&Ordering> {
        use Algorithm::*;
        match &self.algorithm {
            SortKeys(ordering) | SortPairs(ordering, _) | Argsort(ordering) => Some(ordering),
            _ => None,
        }
    }

    pub(super) fn bits(&self) -> Range<u32> {
        let all = if self.input == ElementType::Bool { 1 } else { 8 * self.input.size() as u32 };
        self.ordering().and_then(|ordering| ordering.bits.clone()).unwrap_or(0..all)
    }

    pub(super) fn initial(&self) -> Option<Initial> {
        use Algorithm::*;
        match self.algorithm {
            Reduce(_, initial) | ExclusiveScan(_, initial) => Some(initial),
            InclusiveScan(_, initial) => initial,
            _ => None,
        }
    }
}
