//! One GPU's primary context, and the kernels loaded into it.

use super::{Compiler, driver};
use crate::launch::{Definition, KernelMap};
use crate::{DeviceInfo, DeviceKind, Error, Result};
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUfunction_attribute::*};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::{ptr::null_mut, sync::Arc};

const OLDEST_DRIVER: i32 = 12_000;
/// Volta: the first with independent thread scheduling and the PTX memory model.
const OLDEST_COMPUTE_CAPABILITY: u32 = 70;

/// Lives as long as the process, so kernels are loaded once however many devices come and go.
pub(crate) struct Context {
    pub ordinal: usize,
    pub info: DeviceInfo,
    pub compiler: Arc<Compiler>,
    pub has_memory_pools: bool,
    handle: sys::CUcontext,
    functions: KernelMap<Function>,
}

#[derive(Clone, Copy)]
pub(super) struct Function {
    pub handle: sys::CUfunction,
    pub shared_bytes: u32,
}

// SAFETY: the driver API is thread-safe, and its handles are not tied to a thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

pub(crate) fn device_count() -> Result<usize> {
    super::library::library()?;
    let mut count = 0;
    // SAFETY: the library is present, and `count` outlives the call.
    let started =
        unsafe { driver!(cuInit(0)).and_then(|()| driver!(cuDeviceGetCount(&mut count))) };
    started.map_err(|error| Error::Unavailable(error.to_string()))?;
    Ok(count as usize)
}

impl Context {
    pub fn open(ordinal: usize) -> Result<&'static Self> {
        static OPEN: Mutex<BTreeMap<usize, &Context>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock();
        if let Some(context) = open.get(&ordinal) {
            return Ok(context);
        }
        device_count()?;
        let context = Box::leak(Box::new(Self::create(ordinal)?));
        Ok(open.entry(ordinal).or_insert(context))
    }

    fn create(ordinal: usize) -> Result<Self> {
        let (mut device, mut version, mut memory_bytes) = (0, 0, 0);
        let (mut name, mut pci_address) = ([0u8; 256], [0u8; 32]);
        // SAFETY: the driver is initialised, and each target is as large as the call is told.
        unsafe {
            driver!(cuDriverGetVersion(&mut version))?;
            driver!(cuDeviceGet(&mut device, ordinal as i32))?;
            driver!(cuDeviceTotalMem_v2(&mut memory_bytes, device))?;
            driver!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))?;
            driver!(cuDeviceGetPCIBusId(
                pci_address.as_mut_ptr().cast(),
                pci_address.len() as i32,
                device
            ))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: `device` came from the driver, and `value` outlives the call.
            unsafe { driver!(cuDeviceGetAttribute(&mut value, which, device)) }
                .map(|()| value as u32)
        };
        let text = |bytes: &[u8]| {
            CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
        };
        let (name, cuda) =
            (text(&name), format!("CUDA {}.{}", version / 1000, version % 1000 / 10));
        let compute_capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if version < OLDEST_DRIVER || compute_capability < OLDEST_COMPUTE_CAPABILITY {
            return Err(Error::Unavailable(format!(
                "{name} is sm_{compute_capability} with a driver for {cuda}; sm_70 and CUDA 12 are the least needed"
            )));
        }
        let compiler = Compiler::new(
            compute_capability,
            attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
            Some(version / 1000),
        )?;
        let mut handle = null_mut();
        // SAFETY: `device` came from the driver. The context is never released.
        unsafe { driver!(cuDevicePrimaryCtxRetain(&mut handle, device)) }?;
        Ok(Self {
            ordinal,
            info: DeviceInfo {
                name,
                backend: "cuda".into(),
                architecture: format!("sm_{compute_capability}"),
                driver: format!("{cuda}, {}", compiler.version()),
                kind: DeviceKind::Gpu,
                memory_bytes: Some(memory_bytes),
                clock_khz: attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).ok(),
                pci_address: Some(text(&pci_address)),
            },
            compiler,
            has_memory_pools: attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            handle,
            functions: KernelMap::default(),
        })
    }

    /// Makes this the thread's context until the guard goes. A caller's own comes back then.
    pub fn enter(&self) -> Result<Entered> {
        let mut previous = null_mut();
        // SAFETY: `previous` outlives the call, and our context is never released.
        unsafe {
            driver!(cuCtxGetCurrent(&mut previous))?;
            if previous != self.handle {
                driver!(cuCtxSetCurrent(self.handle))?;
            }
        }
        Ok(Entered {
            restore: (!previous.is_null() && previous != self.handle).then_some(previous),
        })
    }

    /// Runs driver calls that belong to no stream, such as allocating, in a way that disturbs no
    /// capture in progress.
    pub(super) fn beside_captures<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let _entered = self.enter()?;
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: swaps this thread's mode with `mode`, which outlives the call.
        let mut swap_mode = || unsafe { driver!(cuThreadExchangeStreamCaptureMode(&mut mode)) };
        swap_mode()?;
        let result = calls();
        swap_mode().and(result)
    }

    /// Loads a kernel, and says how many of its blocks fit on a multiprocessor.
    pub fn resident_blocks(&self, kernel: &dyn Definition) -> Result<usize> {
        let Function { handle, shared_bytes } = self.function(kernel)?;
        let (mut blocks, threads) = (0, kernel.threads_per_block() as i32);
        // SAFETY: the function is loaded, and `blocks` outlives the call.
        self.beside_captures(|| unsafe {
            driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                handle,
                threads,
                shared_bytes as usize
            ))
        })?;
        Ok(blocks as usize)
    }

    pub(super) fn function(&self, kernel: &dyn Definition) -> Result<Function> {
        self.functions.get_or_make(kernel, || {
            let binary = self.compiler.binary(kernel)?;
            let name = CString::new(kernel.name()).expect("Rust names hold no NUL");
            let (mut module, mut handle) = (null_mut(), null_mut());
            let shared_limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the image is a whole cubin from NVRTC, and the module is never unloaded.
            self.beside_captures(|| unsafe {
                driver!(cuModuleLoadData(&mut module, binary.cubin.as_ptr().cast()))?;
                driver!(cuModuleGetFunction(&mut handle, module, name.as_ptr()))?;
                driver!(cuFuncSetAttribute(handle, shared_limit, binary.shared_bytes as i32))
            })?;
            Ok(Function { handle, shared_bytes: binary.shared_bytes })
        })
    }
}

pub(crate) struct Entered {
    restore: Option<sys::CUcontext>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(previous) = self.restore {
            // SAFETY: this context was current on this thread a moment ago.
            let _ = unsafe { sys::cuCtxSetCurrent(previous) };
        }
    }
}
