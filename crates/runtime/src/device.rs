//! The device: an ordered queue of work on one GPU.

use crate::backend::{Backend, Target, cuda, hip};
use crate::kernel::Fault;
use crate::launch::KernelKey;
use crate::scratch::Pool;
use crate::tuning::Chooser;
use crate::{Buffer, Capabilities, DeviceInfo, Element, ElementType, Error, RawBuffer, Result};
use cubecl::ir::ElemType;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A stream of work on one GPU.
///
/// Calls are queued in order and return at once; [`sync`](Self::sync) and downloads wait for them.
/// Clones share the stream and may be used from several threads.
///
/// ```
/// let device = warpsmith_runtime::Device::new()?;
/// let items = device.alloc::<u32>(1000)?;
/// device.fill_bytes(&items, 0)?;
/// device.sync()?;
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    pub(crate) queue: Arc<Queue>,
    pub(crate) chooser: Arc<Chooser>,
    /// If set, launches only note their kernels here; see [`Device::compile_together`].
    pub(crate) wanted: Option<Arc<Mutex<Vec<KernelKey>>>>,
    capabilities: Capabilities,
}

/// What the clones of a device share.
pub(crate) struct Queue {
    pub backend: Backend,
    pub info: DeviceInfo,
    pub pool: Mutex<Pool>,
    /// Where kernels leave the code of a [`Fault`].
    pub status: RawBuffer,
    /// Set once a kernel that can fault was queued, so that others never pay for reading `status`.
    pub may_fault: AtomicBool,
    /// The hashes of the keys that [`Device::compile_together`] has seen.
    pub compiled_together: Mutex<FxHashSet<u64>>,
}

impl Device {
    pub(crate) fn on(backend: Backend, info: DeviceInfo) -> Result<Self> {
        let capabilities = Capabilities::of(backend.properties());
        Self::assemble(backend, info, Arc::new(Chooser::from_environment()?), capabilities)
    }

    fn assemble(
        backend: Backend,
        info: DeviceInfo,
        chooser: Arc<Chooser>,
        capabilities: Capabilities,
    ) -> Result<Self> {
        let status = RawBuffer::new(backend.alloc_zeroed_word()?, ElementType::U32, 1);
        let queue = Queue {
            backend,
            info,
            pool: Mutex::default(),
            status,
            may_fault: false.into(),
            compiled_together: Mutex::default(),
        };
        Ok(Self { queue: Arc::new(queue), chooser, wanted: None, capabilities })
    }

    /// Another stream on the same GPU, with scratch memory of its own.
    ///
    /// Buffers work on both, but nothing orders the work of one after the other's: sync first.
    pub fn new_stream(&self) -> Result<Self> {
        self.with_backend(self.backend().new_stream()?)
    }

    /// A twin on which calls only compile their kernels, into this device's cache.
    ///
    /// It takes this device's buffers and touches none. Threads can compile on it side by side.
    pub fn compile_only(&self) -> Result<Self> {
        self.with_backend(self.backend().compile_only())
    }

    fn with_backend(&self, backend: Backend) -> Result<Self> {
        Self::assemble(backend, self.info().clone(), self.chooser.clone(), self.capabilities)
    }

    /// A device on which calls compile for a CUDA compute capability (90 for 9.0) and run nothing.
    ///
    /// It needs NVRTC but no GPU or driver. Its buffers hold nothing, and downloads give zeros.
    pub fn offline(compute_capability: u32) -> Result<Self> {
        let (compiler, info) = cuda::Compiler::offline(compute_capability)?;
        Self::on(Backend::CompileOnly(Box::new(Target::Cuda(compiler))), info)
    }

    /// A device on which calls are lowered to HIP C++ for an AMD architecture, such as `gfx942`, and
    /// run nothing. It needs no part of ROCm.
    pub fn offline_amd(architecture: &str) -> Result<Self> {
        let info = DeviceInfo::offline("hip", architecture.into(), String::new());
        let target = Target::Hip(Arc::new(hip::Offline::new(architecture)?));
        Self::on(Backend::CompileOnly(Box::new(target)), info)
    }

    /// The same stream, with algorithms held to those that never make one block wait for another.
    pub fn without_forward_progress(&self) -> Self {
        let capabilities = Capabilities { forward_progress: false, ..self.capabilities };
        Self { capabilities, chooser: Arc::new(self.chooser.afresh()), ..self.clone() }
    }

    /// What kernels may ask of this device.
    #[inline]
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// Its name, back end and driver.
    pub fn info(&self) -> &DeviceInfo {
        &self.queue.info
    }

    /// Fails with [`Error::Unsupported`] unless kernels here can work on such items.
    #[inline]
    pub fn check_type(&self, element: ElementType) -> Result {
        if self.backend().supports(element) { Ok(()) } else { Err(self.lacks(element)) }
    }

    #[cold]
    fn lacks(&self, element: ElementType) -> Error {
        Error::Unsupported(format!("{} cannot work on {element} items", self.info().name))
    }

    /// The `[m, n, k]` of a warp's CubeCL matrix fragments that multiply `factor`s into `sum`s, if it
    /// has square ones. With PTX there are none, and [`crate::kernel::tensor_cores`] instead.
    pub fn fragment_shape(&self, factor: ElemType, sum: ElemType) -> Option<[u32; 3]> {
        let properties = self.backend().properties();
        let is_whole_warp = properties.hardware.plane_size_max == self.capabilities.lanes;
        // Mesa's software driver offers them at every width, but they are right only at their own.
        let is_right = |side| !self.capabilities.lockstep || side == self.capabilities.lanes;
        let offered = properties.features.matmul.cmma.iter().filter(|shape| {
            (shape.a_type, shape.b_type, shape.cd_type, shape.m) == (factor, factor, sum, shape.n)
        });
        let usable = offered.filter(|shape| is_whole_warp && is_right(shape.m));
        usable.map(|shape| [shape.m, shape.n, shape.k]).min()
    }

    /// Room for `len` items, with arbitrary contents.
    pub fn alloc<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        self.alloc_raw(T::TYPE, len).map(Buffer::new)
    }

    /// [`alloc`](Self::alloc) for a type chosen at run time.
    pub fn alloc_raw(&self, element: ElementType, len: usize) -> Result<RawBuffer> {
        let bytes = self.checked_size(len.saturating_mul(element.size()))?;
        Ok(RawBuffer::new(self.backend().alloc(bytes)?, element, len))
    }

    pub(crate) fn checked_size(&self, bytes: usize) -> Result<usize> {
        let limit = self.capabilities.max_buffer_bytes;
        if self.info().memory_bytes.is_some_and(|memory| bytes > memory) {
            Err(Error::OutOfMemory { bytes })
        } else if bytes > limit {
            let name = &self.info().name;
            Err(Error::Unsupported(format!("a buffer of {bytes} bytes; {name} allows {limit}")))
        } else {
            Ok(bytes)
        }
    }

    /// Waits for all queued work, and returns any [`Error::Fault`] that it met.
    pub fn sync(&self) -> Result {
        self.backend().sync()?;
        self.take_fault()
    }

    pub(crate) fn take_fault(&self) -> Result {
        if !self.queue.may_fault.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut code = [0; 4];
        self.backend().read(&self.queue.status, &mut code)?;
        let Some(fault) = Fault::from_code(u32::from_ne_bytes(code)) else {
            return Ok(());
        };
        self.fill_bytes(&self.queue.status, 0)?;
        Err(Error::Fault(fault))
    }

    pub(crate) fn backend(&self) -> &Backend {
        &self.queue.backend
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Device({})", self.info().name)
    }
}
