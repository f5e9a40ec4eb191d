//! What the suites of matrix products share.

mod bound;
mod on_device;
mod peak;
mod shapes;
mod stored;
mod sums;

pub(crate) use bound::{Formula, Verdict};
pub(crate) use peak::peak_flops;
pub(crate) use shapes::{deepbench, llama, rocwmma};
pub(crate) use stored::{Layout, Stored};
pub(crate) use sums::{Factors, MOST_ON_HOST};
