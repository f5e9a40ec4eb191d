//! What the lanes of one warp do together, for use in your own kernels.
//!
//! Every lane of the warp must make each call. None uses shared memory.

mod digits;
mod reductions;
mod scans;

pub use digits::match_byte;
pub use reductions::reduce;
pub use scans::{inclusive_scan, scan};
