//! Memory that the host, other GPUs or other processes use too.

use crate::backend::{Allocation, Backend, cuda};
use crate::{Buffer, Device, Element, ElementType, Error, RawBuffer, Result};
use serde::{Deserialize, Serialize};
use std::ptr::NonNull;

/// What another device needs to [import](Device::import) a buffer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Export {
    /// The PCI address of the GPU that holds it; none for pinned memory.
    pub(crate) gpu: Option<String>,
    /// With a handle, from the start of what that maps.
    pub(crate) address: u64,
    pub(crate) bytes: usize,
    /// For other processes.
    pub(crate) handle: Option<Vec<u8>>,
}

impl Device {
    /// Zeroed host memory that kernels on every GPU of this process can use as a buffer.
    ///
    /// ```
    /// let items = warpsmith_runtime::Device::offline(90)?.alloc_pinned::<u32>(16)?;
    /// assert_eq!(items.size(), 64);
    /// # Ok::<(), warpsmith_runtime::Error>(())
    /// ```
    pub fn alloc_pinned<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        let allocation = match self.backend() {
            Backend::Cuda(stream) => Allocation::Cuda(cuda::Memory::pinned(stream.context, bytes)?),
            Backend::CompileOnly(_) => Allocation::Imaginary,
            Backend::Portable(_) => return Err(self.shares_nothing()),
        };
        Ok(Buffer::new(RawBuffer::new(allocation, T::TYPE, len)))
    }

    /// Describes a buffer to other devices: those of this process, or else those of other processes
    /// on this machine. Pinned memory cannot leave the process.
    pub fn export(&self, buffer: &RawBuffer, to_other_processes: bool) -> Result<Export> {
        self.backend().check_owns(buffer)?;
        match self.backend() {
            Backend::Cuda(stream) => stream.context.export(buffer, to_other_processes),
            Backend::CompileOnly(_) => Ok(Export { bytes: buffer.size(), ..Export::default() }),
            Backend::Portable(_) => Err(self.shares_nothing()),
        }
    }

    /// The bytes of another device's buffer, if kernels here can read, write and atomically add to them.
    ///
    /// # Safety
    ///
    /// The export was made on this machine, and for other processes unless it was made in this one.
    /// Its buffer outlives the result and all work queued on that.
    pub unsafe fn import(&self, export: &Export) -> Result<RawBuffer> {
        let allocation = match self.backend() {
            Backend::Cuda(stream) => Allocation::Cuda(stream.context.import(export)?),
            Backend::CompileOnly(_) => Allocation::Imaginary,
            Backend::Portable(_) => return Err(self.shares_nothing()),
        };
        let start = if export.handle.is_some() { export.address as usize } else { 0 };
        RawBuffer::new(allocation, ElementType::U8, start + export.bytes).slice(start..)
    }

    fn shares_nothing(&self) -> Error {
        Error::Unsupported(format!("{} cannot share memory", self.info().name))
    }
}

impl RawBuffer {
    /// Where [`kernel::remote`](crate::kernel::remote) finds the first item; 0 without PTX.
    pub fn address(&self) -> u64 {
        self.cuda_pointer().unwrap_or(0)
    }

    /// Where the host finds the first item, if it is [pinned](Device::alloc_pinned) memory.
    pub fn host_pointer(&self) -> Option<NonNull<u8>> {
        let is_pinned = matches!(&*self.allocation, Allocation::Cuda(memory) if memory.is_pinned());
        // Addressing is unified.
        let pointer = std::ptr::with_exposed_provenance_mut(self.address() as usize);
        NonNull::new(pointer).filter(|_| is_pinned)
    }
}
