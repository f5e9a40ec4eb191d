//! What the lanes of one warp do together, for use in your own kernels.
//!
//! Every lane of the hardware's warp must make each call. None uses shared memory. A *logical warp*
//! is `width` neighbouring lanes, a power of two. Sorts, and exchanges through shared memory, are
//! the same for warps as for blocks, and are in [`crate::team`].
//!
//! ```
//! use warpsmith_primitives::{Operator, warp};
//! use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*, launch::Block};
//!
//! #[cube]
//! fn sums_of_four(items: &mut [u32], #[comptime] _block: Block) {
//!     let own = UNIT_POS_X as usize;
//!     items[own] = warp::reduce_to_all::<u32>(items[own], 4u32, Operator::SUM);
//! }
//!
//! # fn main() -> warpsmith_runtime::Result {
//! let device = Device::new()?;
//! let items = device.upload(&Vec::from_iter(0..64u32))?;
//! // SAFETY: there is an item for each thread.
//! unsafe { device.launch(sums_of_four::expand, 1, (&items,), Block(64)) }?;
//! assert_eq!(device.download(&items)?[2..6], [6, 6, 22, 22]);
//! # Ok(()) }
//! ```

mod bracket;
mod digits;
mod neighbours;
mod reductions;
mod scans;
mod transposition;

pub(crate) use bracket::Bracket;
pub use digits::match_byte;
pub use neighbours::{next, previous};
pub use reductions::{reduce, reduce_segments, reduce_to_all};
pub(crate) use scans::scan_lanes;
pub use scans::{exclusive_scan, inclusive_scan, scan};
pub use transposition::{blocked_to_striped, striped_to_blocked};
