//! Queueing kernels and copies on a CUDA stream.

use super::capture::{self, Capture};
use super::{Context, Memory, driver};
use crate::launch::{Arguments, Definition};
use crate::{Error, RawBuffer, Result, require};
use cubecl::prelude::AddressType;
use cudarc::driver::sys::{self, CUstream};
use smallvec::SmallVec;
use std::{ffi::c_void, ptr::null_mut, sync::Arc};

pub(crate) struct Stream {
    pub context: &'static Context,
    handle: Arc<Handle>,
    /// See [`super::Gate`].
    pub(super) gate: Memory,
}

pub(super) struct Handle {
    pub raw: CUstream,
    owned: bool,
}

// SAFETY: the driver API is thread-safe, and streams are not tied to a thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: we created the stream; the driver lets its queued work finish.
            let _ = unsafe { sys::cuStreamDestroy_v2(self.raw) };
        }
    }
}

fn pointer(buffer: &RawBuffer) -> u64 {
    buffer.cuda_pointer().expect("the device checked that it owns the buffer")
}

impl Stream {
    pub fn create(context: &'static Context) -> Result<Self> {
        let mut raw = null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: `raw` outlives the call.
        context.beside_captures(|| unsafe { driver!(cuStreamCreate(&mut raw, flags)) })?;
        Self::on(context, Handle { raw, owned: true })
    }

    pub fn borrow(context: &'static Context, raw: CUstream) -> Result<Self> {
        // This handle means another stream on each thread, so it would not order the scratch pool.
        const PER_THREAD: usize = 2;
        require!(
            raw.addr() != PER_THREAD,
            "CU_STREAM_PER_THREAD is not one stream; pass a real one, or null, which is ordered with it"
        );
        Self::on(context, Handle { raw, owned: false })
    }

    fn on(context: &'static Context, handle: Handle) -> Result<Self> {
        Ok(Self { context, handle: Arc::new(handle), gate: Memory::host_word(context)? })
    }

    pub fn raw(&self) -> CUstream {
        self.handle.raw
    }

    pub fn capture(&self) -> Result<Option<Capture>> {
        let _entered = self.context.enter()?;
        capture::current(self.raw())
    }

    pub fn alloc_scratch(&self, bytes: usize) -> Result<Memory> {
        if self.context.has_memory_pools && self.capture()?.is_none() {
            Memory::alloc_ordered(self.context, &self.handle, bytes)
        } else {
            Memory::alloc(self.context, bytes)
        }
    }

    /// Makes a driver call that queues work on `buffers`, which a graph that records it must keep.
    fn queue(&self, buffers: &[&RawBuffer], call: impl FnOnce() -> Result) -> Result {
        let _entered = self.context.enter()?;
        if let Some(capture) = capture::current(self.raw())? {
            capture.keep_alive(buffers)?;
        }
        call()
    }

    /// Makes a driver call, then waits for the stream.
    fn complete(&self, call: impl FnOnce() -> Result) -> Result {
        let _entered = self.context.enter()?;
        require!(
            capture::current(self.raw())?.is_none(),
            "uploads, downloads and syncs cannot be captured in a graph"
        );
        call()?;
        // SAFETY: the stream is alive.
        unsafe { driver!(cuStreamSynchronize(self.raw())) }?;
        capture::free_what_dead_graphs_held();
        Ok(())
    }

    pub fn sync(&self) -> Result {
        self.complete(|| Ok(()))
    }

    pub fn write(&self, buffer: &RawBuffer, bytes: &[u8]) -> Result {
        // SAFETY: both sides hold `bytes.len()` bytes, and the copy ends before the borrow does.
        self.complete(|| unsafe {
            driver!(cuMemcpyAsync(pointer(buffer), bytes.as_ptr() as u64, bytes.len(), self.raw()))
        })
    }

    pub fn read(&self, buffer: &RawBuffer, bytes: &mut [u8]) -> Result {
        // SAFETY: both sides hold `bytes.len()` bytes, and the copy ends before the borrow does.
        self.complete(|| unsafe {
            driver!(cuMemcpyAsync(
                bytes.as_mut_ptr() as u64,
                pointer(buffer),
                bytes.len(),
                self.raw()
            ))
        })
    }

    pub fn copy(&self, source: &RawBuffer, target: &RawBuffer) -> Result {
        // SAFETY: the device checked that the two have one size and do not overlap.
        self.queue(&[source, target], || unsafe {
            driver!(cuMemcpyAsync(pointer(target), pointer(source), source.size(), self.raw()))
        })
    }

    pub fn fill(&self, buffer: &RawBuffer, byte: u8) -> Result {
        // SAFETY: the buffer holds `size()` bytes.
        self.queue(&[buffer], || unsafe {
            driver!(cuMemsetD8Async(pointer(buffer), byte, buffer.size(), self.raw()))
        })
    }

    pub fn launch(&self, kernel: &dyn Definition, blocks: usize, arguments: &Arguments) -> Result {
        let function = self.context.function(kernel)?;
        let blocks = i32::try_from(blocks)
            .map_err(|_| Error::Unsupported(format!("a grid of {blocks} blocks")))?;
        let mut pointers: SmallVec<[u64; 12]> =
            arguments.buffers.iter().map(|buffer| pointer(buffer)).collect();
        let mut words = arguments.words(AddressType::U64);
        let mut parameters: SmallVec<[*mut c_void; 17]> =
            pointers.iter_mut().map(|p| std::ptr::from_mut(p).cast()).collect();
        for &(place, map) in arguments.maps.iter().rev() {
            parameters.insert(place, std::ptr::from_ref(map).cast_mut().cast());
        }
        parameters.push(words.as_mut_ptr().cast());

        // Every kernel opens by waiting for the one before it, so its launch may overlap that one.
        let may_overlap = (!kernel.needs_idle_device()).into();
        let overlap = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue {
                programmaticStreamSerializationAllowed: may_overlap,
            },
        };
        let mut cluster = overlap;
        cluster.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        (cluster.value.clusterDim.y, cluster.value.clusterDim.z) = (1, 1);
        cluster.value.clusterDim.x = kernel.blocks_per_cluster();
        let mut attributes = [overlap, cluster];
        let config = sys::CUlaunchConfig {
            gridDimX: blocks as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: kernel.threads_per_block(),
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: function.shared_bytes,
            hStream: self.raw(),
            attrs: attributes.as_mut_ptr(),
            numAttrs: u32::from(self.context.compiler.overlaps_launches())
                + u32::from(kernel.blocks_per_cluster() > 1),
        };
        // SAFETY: the parameters are the kernel's buffers and maps in order, then its block of scalars, as
        // `Definition::define` declared them; the driver copies them before it returns.
        self.queue(&arguments.buffers, || unsafe {
            driver!(cuLaunchKernelEx(&config, function.handle, parameters.as_mut_ptr(), null_mut()))
        })
    }
}
