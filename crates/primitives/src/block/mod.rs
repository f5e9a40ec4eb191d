//! What the threads of one block do together, for use in your own kernels.
//!
//! Blocks are one-dimensional and made of whole warps. Every thread must make each call, unless its
//! documentation says that a warp is enough. Each place in a kernel that makes a call has shared
//! memory of its own, which is free for the next call from that place after a `sync_cube()`.

mod radix_rank;
mod reductions;
mod scans;
mod tile;

pub use radix_rank::{BINS, Bins, BinsExpand, Digits, DigitsExpand, RadixRank, RadixRankExpand};
pub use reductions::{reduce, reduce_warps};
pub(crate) use scans::share;
pub use scans::{scan, scan_warps};
pub use tile::{Layout, Runs, RunsExpand};
