//! The tuned back end: CubeCL lowers kernels to CUDA C++, NVRTC compiles them, and we launch the
//! result through the driver API. Both libraries are loaded at run time.

mod capture;
mod compiler;
mod context;
mod disk_cache;
mod event;
mod library;
mod memory;
mod nvrtc;
mod sharing;
mod stream;
mod tensor_map;

pub(crate) use capture::Executable;
pub(crate) use compiler::Compiler;
pub(crate) use context::{Context, device_count};
pub use disk_cache::cache_directory;
pub(crate) use event::{Event, Gate};
pub(crate) use memory::Memory;
pub use nvrtc::cuda_library_paths;
pub(crate) use stream::Stream;

use crate::{Error, Result};
use cudarc::driver::sys::CUresult;

/// Calls a driver function and turns its status into a [`Result`] that names the function.
macro_rules! driver {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::cuda::checked(
            stringify!($function),
            cudarc::driver::sys::$function($($argument),*),
        )
    };
}
pub(crate) use driver;

pub(crate) fn checked(function: &str, status: CUresult) -> Result {
    status.result().map_err(|error| {
        let meaning = error.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
        Error::Driver(format!("{function} failed: {meaning} ({status:?})"))
    })
}
