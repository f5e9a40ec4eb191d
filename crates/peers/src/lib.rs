//! Vendor libraries that warpsmith's kernels are timed against.
//!
//! They are found at run time and called on warpsmith's own stream and buffers. One that is absent is
//! an error that says why, which callers report and survive.

mod builder;
mod contest;
pub mod cub;
pub mod cublas;
pub mod cudnn;
mod library;
pub mod nvshmem;
mod toolkit;

pub use builder::Unit;
pub use toolkit::Toolkit;
