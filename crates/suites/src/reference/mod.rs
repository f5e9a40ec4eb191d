//! What each operation should give, worked out plainly on the CPU. Nothing here is shared with kernels.

mod best;
mod bins;
mod float_sum;
mod fold;
mod number;
mod order;
mod parts;

pub(crate) use best::{Best, Promise, sorted_within};
pub(crate) use bins::EvenBins;
pub(crate) use fold::{Folds, arg_extremes};
pub(crate) use number::{Number, limits};
pub(crate) use order::{KeyOrder, gather, indices_where, is_head, rank};
pub(crate) use parts::Parts;

/// How many items one thread takes at a time.
const CHUNK_ITEMS: usize = 1 << 16;
