//! Working on other libraries' streams and memory, and letting them work on ours.

use crate::backend::{Allocation, Backend, cuda, portable};
use crate::{Buffer, Device, Element, Error, RawBuffer, Result, require};
use cubecl::prelude::Client;
use cubecl::server::Handle;
#[cfg(feature = "cudarc")]
use cudarc::driver::sys::CUstream;

impl Device {
    /// A device that queues its work on a CubeCL client, such as Burn's.
    pub fn from_client(client: Client) -> Result<Self> {
        let (client, info) = portable::Portable::new(client)?;
        Self::on(Backend::Portable(client), info)
    }

    /// A device that queues its work on the caller's stream, on CUDA device `ordinal`.
    ///
    /// Calls made while the caller captures the stream go into the caller's graph.
    ///
    /// ```no_run
    /// use warpsmith_runtime::{Device, cudarc::driver::CudaContext};
    ///
    /// let stream = CudaContext::new(0).unwrap().default_stream();
    /// // SAFETY: cudarc uses the primary context, and `stream` outlives `device`.
    /// let device = unsafe { Device::from_cuda_stream(0, stream.cu_stream()) }?;
    /// # Ok::<(), warpsmith_runtime::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// `stream` belongs to that device's primary context and outlives the result and its clones.
    #[cfg(feature = "cudarc")]
    pub unsafe fn from_cuda_stream(ordinal: usize, stream: CUstream) -> Result<Self> {
        let stream = cuda::Stream::borrow(cuda::Context::open(ordinal)?, stream)?;
        let info = stream.context.info.clone();
        Self::on(Backend::Cuda(stream), info)
    }

    /// The CUDA device ordinal and stream, if this is a CUDA device.
    #[cfg(feature = "cudarc")]
    pub fn cuda_stream(&self) -> Option<(usize, CUstream)> {
        match self.backend() {
            Backend::Cuda(stream) => Some((stream.context.ordinal, stream.raw())),
            _ => None,
        }
    }

    /// A handle to `len` items of the caller's CUDA memory. Nothing is copied or ever freed.
    ///
    /// # Safety
    ///
    /// This GPU can read and write those items until all work queued on the handle has finished.
    pub unsafe fn wrap_pointer<T: Element>(&self, pointer: u64, len: usize) -> Result<Buffer<T>> {
        let Backend::Cuda(stream) = self.backend() else {
            return Err(Error::Unsupported("only CUDA devices take raw pointers".into()));
        };
        let memory = cuda::Memory::borrow(stream.context, pointer);
        whole_items(RawBuffer::new(Allocation::Cuda(memory), T::TYPE, len))
    }

    /// A handle to the first `len` items behind a handle of this device's CubeCL client.
    pub fn wrap_handle<T: Element>(&self, handle: Handle, len: usize) -> Result<Buffer<T>> {
        let held = handle.size_in_used() as usize / size_of::<T>();
        require!(len <= held, "the handle holds {held} items of {}, not {len}", T::TYPE);
        let buffer = RawBuffer::new(Allocation::Portable(handle), T::TYPE, len);
        self.backend().check_owns(&buffer)?;
        whole_items(buffer)
    }
}

fn whole_items<T: Element>(buffer: RawBuffer) -> Result<Buffer<T>> {
    let size = size_of::<T>();
    require!(buffer.is_aligned_to(size), "{} items must be aligned to {size} bytes", T::TYPE);
    Ok(Buffer::new(buffer))
}

impl RawBuffer {
    /// The address of the first item, if it is CUDA memory.
    #[inline]
    pub fn cuda_pointer(&self) -> Option<u64> {
        match &*self.allocation {
            Allocation::Cuda(memory) => Some(memory.pointer + self.offset as u64),
            _ => None,
        }
    }
}
