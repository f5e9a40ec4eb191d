//! Finding Vulkan devices, and what their drivers call themselves.

#[cfg(feature = "vulkan")]
pub(crate) use with_vulkan::*;
#[cfg(not(feature = "vulkan"))]
pub(crate) use without_vulkan::*;

#[cfg(feature = "vulkan")]
mod with_vulkan {
    use crate::{Error, Result};
    use cubecl::device::WgpuDeviceKind;
    use cubecl::prelude::Client;
    use cubecl::wgpu::wgpu::{AdapterInfo, Backends, DeviceType, Instance, InstanceDescriptor};
    use std::sync::LazyLock;

    /// Best first. Asked once: some drivers misbehave when instances come and go on several threads.
    static ADAPTERS: LazyLock<Vec<AdapterInfo>> = LazyLock::new(|| {
        let backends = Backends::VULKAN;
        let instance = Instance::new(InstanceDescriptor {
            backends,
            ..InstanceDescriptor::new_without_display_handle()
        });
        let adapters = cubecl::future::block_on(instance.enumerate_adapters(backends));
        let mut found: Vec<_> = adapters.iter().map(|adapter| adapter.get_info()).collect();
        found.sort_by_key(|info| match info.device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::Cpu => 2,
            _ => 1,
        });
        found
    });

    pub fn device_count() -> Result<usize> {
        if ADAPTERS.is_empty() {
            return Err(Error::Unavailable("no Vulkan driver with a device is installed".into()));
        }
        Ok(ADAPTERS.len())
    }

    pub fn client(index: usize) -> Result<Client> {
        let kind = ADAPTERS[index].device_type;
        let nth = ADAPTERS[..index].iter().filter(|info| info.device_type == kind).count();
        let device = cubecl::Device::vulkan(match kind {
            DeviceType::DiscreteGpu => WgpuDeviceKind::DiscreteGpu(nth),
            DeviceType::IntegratedGpu => WgpuDeviceKind::IntegratedGpu(nth),
            DeviceType::VirtualGpu => WgpuDeviceKind::VirtualGpu(nth),
            DeviceType::Cpu => WgpuDeviceKind::Cpu,
            DeviceType::Other => WgpuDeviceKind::Other(nth),
        });
        let name = &ADAPTERS[index].name;
        let device = device.map_err(|error| Error::Unavailable(format!("{name}: {error}")))?;
        // CubeCL has no fallible way to open a device.
        std::panic::catch_unwind(|| device.client())
            .map_err(|_| Error::Unavailable(format!("{name}: the Vulkan driver did not open it")))
    }

    pub fn driver(device_name: &str) -> Option<String> {
        let info = ADAPTERS.iter().find(|info| info.name == device_name)?;
        Some(format!("{} {}", info.driver, info.driver_info))
    }
}

#[cfg(not(feature = "vulkan"))]
mod without_vulkan {
    use crate::{Error, Result};

    fn absent() -> Error {
        Error::Unavailable("this build leaves out the `vulkan` feature".into())
    }

    pub fn device_count() -> Result<usize> {
        Err(absent())
    }

    pub fn client(_index: usize) -> Result<cubecl::prelude::Client> {
        Err(absent())
    }

    pub fn driver(_device_name: &str) -> Option<String> {
        None
    }
}
