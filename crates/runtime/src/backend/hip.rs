//! AMD GPUs through CubeCL's HIP runtime, which is given our own lowering of each kernel.

use super::cpp;
use crate::launch::{Definition, KernelMap};
use crate::{Error, Result};
use cubecl::ir::{DeviceProperties, TargetProperties, amd::GfxArch};
use cubecl::prelude::Client;
use cubecl_cpp::shared::CompilationOptions;

/// How CubeCL's fingerprint of a HIP device starts. The architecture follows.
const FINGERPRINT: &str = "hip-kernel_";

pub(crate) fn device_count() -> Result<usize> {
    let count = (0..).take_while(|&index| cubecl::Device::rocm(index).is_ok()).count();
    match count {
        _ if !cfg!(feature = "hip") => {
            Err(Error::Unavailable("this build leaves out the `hip` feature".into()))
        }
        0 => Err(Error::Unavailable("ROCm is not installed, or finds no GPU".into())),
        _ => Ok(count),
    }
}

pub(crate) fn client(index: usize) -> Result<Client> {
    let device =
        cubecl::Device::rocm(index).map_err(|error| Error::Unavailable(error.to_string()))?;
    // CubeCL has no fallible way to open a device.
    std::panic::catch_unwind(|| device.client())
        .map_err(|_| Error::Unavailable(format!("ROCm did not open hip:{index}")))
}

/// If it is a HIP device.
pub(crate) fn architecture(device: &DeviceProperties) -> Option<GfxArch> {
    device.identity.fingerprint.strip_prefix(FINGERPRINT).map(GfxArch::parse)
}

/// Source that CubeCL did not make is launched with no dynamic shared memory, so this declares its own.
pub(crate) fn source(
    kernel: &dyn Definition,
    properties: (&DeviceProperties, &TargetProperties),
    architecture: &GfxArch,
) -> Result<String, String> {
    let warp_size = properties.0.hardware.plane_size_max as usize;
    let options =
        CompilationOptions { warp_size, amd_wmma: architecture.wmma(), ..Default::default() };
    let (source, bytes) = cpp::lower::<cubecl_cpp::target::Hip>(kernel, properties, &options)?;
    Ok(match source.split_once("extern __shared__") {
        Some((head, rest)) => {
            format!("{head}__shared__{}", rest.replacen("[]", &format!("[{bytes}]"), 1))
        }
        None => source,
    })
}

/// A typical large GPU of an architecture, without matrix cores.
pub(crate) struct Offline {
    pub properties: DeviceProperties,
    architecture: GfxArch,
    lowered: KernelMap<()>,
}

impl Offline {
    pub fn new(name: &str) -> Result<Self> {
        let architecture = GfxArch::parse(name);
        let unknown =
            || Error::InvalidArgument(format!("`{name}` is no AMD architecture, such as gfx942"));
        let lanes = architecture.plane_dim().ok_or_else(unknown)?;
        let properties = cpp::properties(format!("{FINGERPRINT}{name}"), lanes, 96, 64 << 10);
        Ok(Self { properties, architecture, lowered: KernelMap::default() })
    }

    pub fn lower(&self, kernel: &dyn Definition) -> Result {
        self.lowered.get_or_make(kernel, || {
            let source =
                source(kernel, (&self.properties, &Default::default()), &self.architecture);
            let source =
                source.map_err(|log| Error::Compile { kernel: kernel.name().into(), log })?;
            if let Some(folder) = std::env::var_os("WARPSMITH_DUMP") {
                let name = format!("{}-{:08x}.hip", kernel.name(), kernel.quick_hash() as u32);
                let _ = std::fs::write(std::path::Path::new(&folder).join(name), source);
            }
            Ok(())
        })
    }
}
