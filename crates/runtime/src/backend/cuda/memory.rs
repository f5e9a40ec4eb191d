//! CUDA allocations.

use super::stream::Handle;
use super::{Context, capture, checked, driver};
use crate::{Error, Result};
use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use std::{ptr::null_mut, sync::Arc};

pub(crate) struct Memory {
    pub pointer: CUdeviceptr,
    pub context: &'static Context,
    source: Source,
}

enum Source {
    Caller,
    /// Freeing waits for the whole GPU, which makes these safe on any stream.
    Plain,
    /// Allocated and freed in the order of the one stream that uses it.
    Ordered(Arc<Handle>),
    PinnedHost,
    /// Another process's.
    Imported,
}

impl Memory {
    pub fn borrow(context: &'static Context, pointer: CUdeviceptr) -> Self {
        Self { pointer, context, source: Source::Caller }
    }

    pub fn alloc(context: &'static Context, bytes: usize) -> Result<Self> {
        // SAFETY: `pointer` outlives the call.
        Self::allocate(context, bytes, Source::Plain, |pointer| unsafe {
            sys::cuMemAlloc_v2(pointer, bytes.max(1))
        })
    }

    pub(super) fn alloc_ordered(
        context: &'static Context,
        stream: &Arc<Handle>,
        bytes: usize,
    ) -> Result<Self> {
        // SAFETY: `pointer` outlives the call, and the allocation keeps the stream alive.
        let call = |pointer: &mut _| unsafe { sys::cuMemAllocAsync(pointer, bytes, stream.raw) };
        Self::allocate(context, bytes, Source::Ordered(stream.clone()), call)
    }

    fn allocate(
        context: &'static Context,
        bytes: usize,
        source: Source,
        call: impl FnOnce(&mut CUdeviceptr) -> CUresult,
    ) -> Result<Self> {
        capture::free_what_dead_graphs_held();
        let mut pointer = 0;
        context.beside_captures(|| match call(&mut pointer) {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory { bytes }),
            status => checked("allocating", status),
        })?;
        Ok(Self { pointer, context, source })
    }

    /// A zeroed `u32` that the host and kernels both reach at `pointer`, as addressing is unified.
    pub fn host_word(context: &'static Context) -> Result<Self> {
        Self::pinned(context, 4)
    }

    /// As [`host_word`](Self::host_word), of any size.
    pub fn pinned(context: &'static Context, bytes: usize) -> Result<Self> {
        let flags = sys::CU_MEMHOSTALLOC_DEVICEMAP | sys::CU_MEMHOSTALLOC_PORTABLE;
        // SAFETY: on success the driver sets `start` to that many writable bytes.
        Self::allocate(context, bytes, Source::PinnedHost, |pointer| unsafe {
            let mut start = null_mut();
            let status = sys::cuMemHostAlloc(&mut start, bytes.max(1), flags);
            if status == CUresult::CUDA_SUCCESS {
                start.cast::<u8>().write_bytes(0, bytes);
            }
            *pointer = start.expose_provenance() as u64;
            status
        })
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.source, Source::PinnedHost)
    }

    pub(super) fn imported(context: &'static Context, handle: sys::CUipcMemHandle) -> Result<Self> {
        let flags = sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        let mut pointer = 0;
        // SAFETY: `pointer` outlives the call, and the driver checks the handle.
        let open = || unsafe { driver!(cuIpcOpenMemHandle_v2(&mut pointer, handle, flags)) };
        context.beside_captures(open)?;
        Ok(Self { pointer, context, source: Source::Imported })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: each pointer goes back to the call that matches its source, once. A failure means
        // that the context is lost, and its memory with it.
        let _ = self.context.beside_captures(|| unsafe {
            match &self.source {
                Source::Caller => Ok(()),
                Source::Ordered(stream) if capture::current(stream.raw)?.is_none() => {
                    driver!(cuMemFreeAsync(self.pointer, stream.raw))
                }
                Source::Ordered(stream) => {
                    // Freeing now would go into the graph, and earlier work may still need the memory.
                    let later = Self { source: Source::Ordered(stream.clone()), ..*self };
                    capture::free_later(later);
                    Ok(())
                }
                Source::Plain => driver!(cuMemFree_v2(self.pointer)),
                Source::PinnedHost => driver!(cuMemFreeHost(self.pointer as *mut _)),
                Source::Imported => driver!(cuIpcCloseMemHandle(self.pointer)),
            }
        });
    }
}
