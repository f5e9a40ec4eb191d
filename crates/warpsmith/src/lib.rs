//! GPU kernels written in Rust: sorts, merges, top-k, scans, reductions, selections, histograms and
//! searches, for your own types and operators; and [`Gemm`] and [`Conv2d`].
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
//! [`Primitives`] has the common calls; types such as [`RadixSort`], [`TopK`], [`Scan`], [`Select`]
//! and [`Histogram`] have all calls and their options. A [`Source`] or [`Sink`] fuses more work into
//! them. [`warp`], [`block`] and [`team`] hold the pieces that they are made of, for your own kernels,
//! which [`launch`] starts. With [`comm`], those can put, get and signal to other ranks.
//! [`jacobi`] is a solver built on that.

#[cfg(feature = "comm")]
pub use warpsmith_comm as comm;
#[cfg(feature = "comm")]
pub use warpsmith_jacobi as jacobi;
#[cfg(feature = "linalg")]
pub use warpsmith_linalg::*;
pub use warpsmith_primitives::*;
pub use warpsmith_runtime::*;
