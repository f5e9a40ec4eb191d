//! The driver's library, for what cudarc has only in some builds.
//!
//! The program chooses the version of cudarc's bindings. Those of CUDA 13 lack two calls that its driver
//! still has, and whose successors the early drivers of CUDA 12 lack.

use crate::{Error, Result};
use cudarc::driver::sys::{
    CUevent, CUgraph, CUgraphNode, CUresult, CUstream, CUstreamCaptureStatus,
};
use std::sync::LazyLock;

pub(super) struct Library {
    pub elapsed_time: unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult,
    pub capture_info: unsafe extern "C" fn(
        CUstream,
        *mut CUstreamCaptureStatus,
        *mut u64,
        *mut CUgraph,
        *mut *const CUgraphNode,
        *mut usize,
    ) -> CUresult,
}

/// An error if there is no driver, in which case any call through cudarc would panic.
pub(super) fn library() -> Result<&'static Library> {
    // SAFETY: loading runs only the driver's own initialisers, the signatures are those of cuda.h, and
    // the library is never unloaded.
    static LOADED: LazyLock<Option<Library>> = LazyLock::new(|| unsafe {
        let driver = Box::leak(Box::new(libloading::Library::new("libcuda.so.1").ok()?));
        Some(Library {
            elapsed_time: *driver.get("cuEventElapsedTime").ok()?,
            capture_info: *driver.get("cuStreamGetCaptureInfo_v2").ok()?,
        })
    });
    let absent = || Error::Unavailable("no NVIDIA driver (libcuda.so.1) is installed".into());
    LOADED.as_ref().ok_or_else(absent)
}
