//! Parallel primitives, in three layers: each is built from the one before.
//!
//! - [`warp`]: what the lanes of one warp do together.
//! - [`block`]: what the threads of one block do together, on a tile of items.
//! - The device-wide calls, [`Primitives`], which run blocks over whole buffers.

#![allow(
    clippy::collapsible_if,
    reason = "`#[cube]` code nests run-time tests in compile-time ones"
)]
#![allow(
    clippy::manual_div_ceil,
    clippy::manual_is_multiple_of,
    reason = "`#[cube]` code has neither method"
)]

#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
pub mod block;
mod calls;
mod device;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
mod fold;
mod function;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
mod operator;
mod ordinal;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
pub mod warp;

pub use calls::Primitives;
pub use device::{ArgReduce, FloatOrder, Order, RadixSort, Reduce, Scan, Transform};
pub use fold::{Fold, FoldExpand, Scanned, ScannedExpand};
pub use operator::{Max, Min, Operator, Sum, combine};
