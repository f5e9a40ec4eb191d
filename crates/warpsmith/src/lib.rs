//! GPU kernels written in Rust: sort, scan, reduce and transform, for your own types and operators.
//!
//! ```
//! use warpsmith::{Device, Primitives, Sum};
//!
//! let device = Device::new()?;
//! let items = device.upload(&[3u32, 1, 2])?;
//! device.sort(&items, &items)?;
//! device.inclusive_scan(&items, &items, Sum)?;
//! assert_eq!(device.download(&items)?, [1, 3, 6]);
//! # Ok::<(), warpsmith::Error>(())
//! ```
//!
//! [`Primitives`] has the common calls; [`RadixSort`], [`Scan`], [`Reduce`], [`ArgReduce`] and
//! [`Transform`] have their options. [`warp`] and [`block`] hold the pieces that they are made of,
//! for your own kernels, which [`launch`] starts.

pub use warpsmith_primitives::*;
pub use warpsmith_runtime::*;
