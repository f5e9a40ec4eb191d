//! What the threads of one block do together, for use in your own kernels.
//!
//! Blocks are one-dimensional and made of whole warps. Every thread must make each call, unless its
//! documentation says that a warp is enough. Each place in a kernel that makes a call has shared
//! memory of its own, which is free for the next call from that place after a `sync_cube()`.
//! Loading, storing, exchanging and comparison sorts are in [`crate::team`].
//!
//! ```
//! use warpsmith_primitives::team::{self, Arrangement, Tile};
//! use warpsmith_primitives::{Fold, Operator, block};
//! use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*, launch::Block};
//!
//! #[cube]
//! fn running_sums(items: &mut [u32], #[comptime] block: Block) {
//!     let tile = comptime!(Tile::of_block(block.0, 4));
//!     let len = items.len() as u32;
//!     let mut own = team::load::<u32>(&*items, 0usize, len, Arrangement::Blocked, tile);
//!     block::scan_items::<u32>(&mut own, len, Fold::<u32>::empty(), true, block.0, Operator::SUM);
//!     team::store::<u32>(items, 0usize, len, &own, Arrangement::Blocked, tile);
//! }
//!
//! # fn main() -> warpsmith_runtime::Result {
//! let device = Device::new()?;
//! let items = device.upload(&[1u32, 2, 3, 4, 5])?;
//! // SAFETY: the kernel keeps to the buffer's length.
//! unsafe { device.launch(running_sums::expand, 1, (&items,), Block(64)) }?;
//! assert_eq!(device.download(&items)?, [1, 3, 6, 10, 15]);
//! # Ok(()) }
//! ```

mod neighbours;
mod radix_rank;
mod radix_sorts;
mod raking;
mod reductions;
mod run_decoder;
mod runs;
mod scans;
mod tallies;

pub use neighbours::{Side, adjacent_differences, discontinuities, neighbour};
pub use radix_rank::{BINS, Bins, BinsExpand, Digits, DigitsExpand, RadixRank, RadixRankExpand};
pub use radix_sorts::{radix_sort, radix_sort_pairs};
pub use raking::{reduce_items, scan_items};
pub use reductions::{reduce, reduce_warps};
pub use run_decoder::{RunDecoder, RunDecoderExpand};
pub use runs::{Layout, Runs, RunsExpand};
pub(crate) use scans::share;
pub use scans::{scan, scan_warps};
pub use tallies::{Tallies, TalliesExpand};
