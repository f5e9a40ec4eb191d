//! Devices, buffers and kernel launches for warpsmith.
//!
//! One [`Device`] stands for a CUDA stream or for any CubeCL client. Code above this crate never
//! names a back end: it asks for [`Capabilities`].
//!
//! ```
//! use warpsmith_runtime::Device;
//!
//! let device = Device::new()?;
//! let items = device.upload(&[1u32, 2, 3, 4])?;
//! assert_eq!(device.download(&items.slice(1..3)?)?, [2, 3]);
//! # Ok::<(), warpsmith_runtime::Error>(())
//! ```

#![cfg_attr(
    not(feature = "cudarc"),
    allow(dead_code, unused_imports, reason = "only that back end asks for some things")
)]

mod backend;
mod buffer;
mod capabilities;
mod device;
mod discovery;
mod element;
mod error;
pub mod file;
mod graph;
mod interop;
#[allow(missing_docs, reason = "`#[cube]` generates undocumented twins of documented items")]
pub mod kernel;
pub mod launch;
mod scratch;
mod sharing;
mod timing;
pub mod trace;
mod transfer;
pub mod tuning;

#[cfg(feature = "cudarc")]
pub use backend::cuda::{cache_directory, cuda_library_paths};
pub use buffer::{Addresses, Buffer, RawBuffer};
pub use capabilities::{Capabilities, DeviceInfo, DeviceKind};
pub use cubecl;
#[cfg(feature = "cudarc")]
pub use cudarc;
pub use device::Device;
pub use discovery::{Discovered, discover};
pub use element::{Element, ElementType, Field};
pub use error::{Error, Result};
pub use graph::Graph;
pub use half::{bf16, f16};
pub use scratch::Scratch;
pub use sharing::Export;
pub use timing::CacheState;
