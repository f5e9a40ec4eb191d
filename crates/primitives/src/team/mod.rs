//! What a logical warp and a whole block do alike, on items that their threads hold in arrays.
//!
//! A *team* is the threads that share one [`Tile`]: a block, or a few neighbouring lanes. All threads
//! of the block, or all lanes of the hardware's warp, must make each call. Each place in a kernel that
//! makes a call has shared memory of its own, which is free for the next call from that place after
//! [`sync`].
//!
//! ```
//! use warpsmith_primitives::Comparison;
//! use warpsmith_primitives::team::{self, Arrangement, Tile};
//! use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*, launch::Block};
//!
//! /// Each two lanes sort eight items.
//! #[cube]
//! fn sort_eights(items: &mut [f32], #[comptime] block: Block) {
//!     let tile = comptime!(Tile::of_warps(block.0, 2, 4));
//!     let first = team::index(tile) as usize * 8;
//!     let mut own = team::load::<f32>(&*items, first, 8u32, Arrangement::Blocked, tile);
//!     team::bitonic_sort::<f32>(&mut own, 8u32, tile, Comparison::GREATER);
//!     team::store::<f32>(items, first, 8u32, &own, Arrangement::Blocked, tile);
//! }
//!
//! # fn main() -> warpsmith_runtime::Result {
//! let device = Device::new()?;
//! let items = device.upload(&Vec::from_iter((0..256).map(|item| item as f32)))?;
//! // SAFETY: there are four items for each thread.
//! unsafe { device.launch(sort_eights::expand, 1, (&items,), Block(64)) }?;
//! assert_eq!(device.download(&items)?[6..10], [1.0, 0.0, 15.0, 14.0]);
//! # Ok(()) }
//! ```

mod bitonic;
mod exchange;
mod merging;
mod tile;
mod transfer;

pub use bitonic::{bitonic_sort, bitonic_sort_pairs};
pub(crate) use bitonic::{differ, goes_before, masks, swap_if};
pub use exchange::{Exchange, ExchangeExpand};
pub(crate) use merging::{Pair, merge, merge_sort_in, write_blocked};
pub use merging::{merge_sort, merge_sort_pairs};
pub use tile::{Arrangement, Tile, index, member, place, sync};
pub use transfer::{load, store};
