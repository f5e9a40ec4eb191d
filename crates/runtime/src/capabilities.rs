//! What a device is, and what kernels may ask of it.

use cubecl::ir::DeviceProperties;

/// The facts on which host code and kernels specialise.
///
/// ```
/// let device = warpsmith_runtime::Device::new()?;
/// assert!(device.capabilities().lanes.is_power_of_two());
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// Threads in a warp, from 4 to 32. Wider hardware warps are used as several of these.
    pub lanes: u32,
    /// The most threads in a block.
    pub max_threads_per_block: u32,
    /// The most shared memory for one block, in bytes.
    pub max_shared_bytes: usize,
    /// Multiprocessors; an estimate where the driver does not say.
    pub multiprocessors: u32,
    /// The largest allocation, in bytes.
    pub max_buffer_bytes: usize,
    /// Whether a block may wait for one that started before it. If not, nothing spins.
    pub forward_progress: bool,
    /// Whether a warp is one instruction stream that needs no barrier. True of Mesa's software
    /// driver, which also must not get one: it would take it for a barrier of the block.
    pub lockstep: bool,
    /// The compute capability (90 for 9.0) where kernels may hold PTX instructions.
    pub ptx: Option<u32>,
}

/// Marks the properties that we make for CUDA; the compute capability follows it.
pub(crate) const PTX_FINGERPRINT: &str = "warpsmith_sm_";

/// Enough blocks to fill most GPUs whose driver does not count its multiprocessors.
const ASSUMED_MULTIPROCESSORS: u32 = 64;

/// Whether a device name is that of Mesa's software driver.
pub(crate) fn is_llvmpipe(name: &str) -> bool {
    name.starts_with("llvmpipe")
}

impl Capabilities {
    /// The capabilities of the device that CubeCL describes so.
    pub fn of(properties: &DeviceProperties) -> Self {
        let hardware = &properties.hardware;
        let compute_capability = properties.identity.fingerprint.strip_prefix(PTX_FINGERPRINT);
        let ptx = compute_capability.and_then(|number| number.parse().ok());
        let assumed =
            if properties.identity.physical.is_some() { ASSUMED_MULTIPROCESSORS } else { 4 };
        Self {
            lanes: hardware.plane_size_min.min(32),
            max_threads_per_block: hardware.max_units_per_cube,
            max_shared_bytes: hardware.max_shared_memory_size,
            multiprocessors: hardware.num_streaming_multiprocessors.unwrap_or(assumed),
            max_buffer_bytes: properties.memory.max_page_size as usize,
            forward_progress: ptx.is_some(),
            lockstep: is_llvmpipe(&properties.identity.name),
            ptx,
        }
    }
}

/// What kind of thing runs the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// A real GPU.
    Gpu,
    /// A driver that emulates a GPU on the CPU: right, but its times say nothing about GPUs.
    Software,
    /// Kernels are compiled and never run; see [`crate::Device::offline`].
    Offline,
}

/// The identity of a device, for people and for result files.
///
/// ```
/// let device = warpsmith_runtime::Device::new()?;
/// println!("{} through {}", device.info().name, device.info().backend);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceInfo {
    /// The name that the driver gives it.
    pub name: String,
    /// `cuda`, or the name of the CubeCL runtime.
    pub backend: String,
    /// What kernels are compiled for, such as `sm_90`.
    pub architecture: String,
    /// Versions of the driver and the kernel compiler, as far as they are known.
    pub driver: String,
    /// Hardware or not.
    pub kind: DeviceKind,
    /// Device memory in bytes, if known.
    pub memory_bytes: Option<usize>,
    /// The multiprocessors' highest clock, if known.
    pub clock_khz: Option<u32>,
    /// The PCI address, such as `0000:3b:00.0`, if known.
    pub pci_address: Option<String>,
}

impl DeviceInfo {
    pub(crate) fn offline(backend: &str, architecture: String, driver: String) -> Self {
        Self {
            name: format!("offline {architecture}"),
            backend: backend.into(),
            architecture,
            driver,
            kind: DeviceKind::Offline,
            memory_bytes: None,
            clock_khz: None,
            pci_address: None,
        }
    }
}
