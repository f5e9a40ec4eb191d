//! What each operation should give, worked out plainly on the CPU. Nothing here is shared with kernels.

mod float_sum;
mod fold;
mod number;
mod order;

pub(crate) use fold::{Folds, arg_extremes};
pub(crate) use number::Number;
pub(crate) use order::{KeyOrder, gather};

/// How many items one thread takes at a time.
const CHUNK_ITEMS: usize = 1 << 16;
