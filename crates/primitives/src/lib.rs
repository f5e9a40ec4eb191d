//! Parallel primitives, in layers: each is built from those before.
//!
//! - [`warp`]: what the lanes of one warp do together.
//! - [`block`]: what the threads of one block do together, on a tile of items.
//! - [`team`]: what either does in the same way, such as sorting or exchanging a tile.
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
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
mod comparison;
mod device;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
mod fold;
mod function;
mod fused;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
mod operator;
mod ordinal;
mod predicate;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
pub mod team;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
pub mod warp;

pub use block::Side;
pub use calls::Primitives;
pub use comparison::{Comparison, holds};
pub use device::*;
pub use fold::{Fold, FoldExpand, Scanned, ScannedExpand};
pub use fused::{Sink, Source};
pub use operator::{Max, Min, Operator, Sum, combine};
pub use predicate::Predicate;
