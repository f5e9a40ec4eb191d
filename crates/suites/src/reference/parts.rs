//! The stretches of an array that are worked on apart.

use super::{indices_where, is_head};
use std::ops::Range;
use std::sync::Arc;
use warpsmith_harness::HostArray;

/// Parts that lie side by side, between one *bound* more than there are of them.
#[derive(Clone)]
pub(crate) enum Parts {
    Rows { n: usize, count: usize },
    Offsets(Arc<Vec<usize>>),
}

impl Parts {
    /// The runs of equal keys.
    pub fn runs(keys: &HostArray) -> Self {
        let len = keys.len();
        Self::Offsets(indices_where(len + 1, |index| index == len || is_head(keys, index)).into())
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Rows { count, .. } => *count,
            Self::Offsets(offsets) => offsets.len() - 1,
        }
    }

    #[inline]
    pub fn bound(&self, number: usize) -> Option<usize> {
        match self {
            Self::Rows { n, count } => (number <= *count).then(|| number * n),
            Self::Offsets(offsets) => offsets.get(number).copied(),
        }
    }

    pub fn range(&self, part: usize) -> Range<usize> {
        let [start, end] =
            [part, part + 1].map(|number| self.bound(number).expect("the part exists"));
        start..end
    }

    /// How many bounds are less than the index of an item.
    pub fn bounds_below(&self, index: usize) -> usize {
        match self {
            Self::Rows { n, .. } => index.div_ceil(*n),
            Self::Offsets(offsets) => offsets.partition_point(|&offset| offset < index),
        }
    }
}
