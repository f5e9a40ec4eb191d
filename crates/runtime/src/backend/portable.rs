//! Any CubeCL client as a back end.

use super::{Allocation, hip};
use crate::launch::{Arguments, Definition, KernelKey};
use crate::{DeviceInfo, DeviceKind, Error, RawBuffer, Result};
use cubecl::future::block_on;
use cubecl::ir::DeviceProperties;
use cubecl::prelude::*;
use cubecl::server::{Handle, KernelArguments, MetadataBindingInfo};
use cubecl_core::PrecompiledSource;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::hash::BuildHasher;
use std::{sync::Arc, time::Duration};

/// Older versions of Mesa's software driver crash on these kernels or cut long loops short.
const OLDEST_SOFTWARE_MESA: u32 = 25;
/// At 32 lanes that driver gives wrong results.
const WIDEST_SOFTWARE_WARP: u32 = 16;

#[derive(Clone)]
pub(crate) struct Portable {
    client: Client,
    /// Kernels that have run once, and so are known to compile.
    proven: Arc<Mutex<FxHashSet<KernelKey>>>,
}

impl Portable {
    pub fn new(mut client: Client) -> Result<(Self, DeviceInfo)> {
        // SAFETY: CubeCL would give each thread a stream of its own. Pinning one is what orders all
        // calls on a device, which the scratch pool relies on.
        unsafe { client.set_stream(cubecl_core::environment::stream::StreamId::current()) };
        let properties = client.properties();
        let identity = &properties.identity;
        let card = identity.physical.as_ref();
        let info = DeviceInfo {
            name: identity.name.clone(),
            backend: client.name().into(),
            architecture: identity.fingerprint.clone(),
            driver: super::vulkan::driver(&identity.name).unwrap_or_default(),
            kind: if card.is_some() { DeviceKind::Gpu } else { DeviceKind::Software },
            memory_bytes: None,
            clock_khz: None,
            pci_address: card.and_then(|card| card.pci_address).map(|address| address.to_string()),
        };
        if hip::architecture(properties).is_some() && !cfg!(feature = "hip") {
            return Err(Error::Unavailable("a HIP client needs the feature `hip`".into()));
        }
        check_driver(
            &info,
            properties.hardware.plane_size_min,
            properties.hardware.plane_size_max,
        )?;
        Ok((Self { client, proven: Arc::default() }, info))
    }

    pub fn properties(&self) -> &DeviceProperties {
        self.client.properties()
    }

    pub fn owns(&self, handle: &Handle) -> bool {
        handle.service == self.client.service_id()
    }

    pub fn alloc(&self, bytes: usize) -> Result<Handle> {
        // Transfers and bindings cover whole words, and none may be empty.
        let handle = self.client.empty(bytes.max(1).next_multiple_of(4));
        self.client.check([&handle]).map_err(|_| Error::OutOfMemory { bytes })?;
        Ok(handle)
    }

    pub fn zeroed_word(&self) -> Handle {
        self.client.create_from_slice(&[0; 4])
    }

    /// `buffer` is whole words.
    pub fn write(&self, buffer: &RawBuffer, bytes: &[u8]) -> Result {
        let target = part(buffer, buffer.offset, bytes.len());
        self.client.write(&target, cubecl::bytes::Bytes::from_bytes_vec(bytes.to_vec()));
        self.client.flush().map_err(driver_error)
    }

    pub fn read(&self, buffer: &RawBuffer, bytes: &mut [u8]) -> Result {
        let lead = buffer.offset % 4;
        let words = part(buffer, buffer.offset - lead, lead + bytes.len());
        let read = self.client.read_one(words).map_err(driver_error)?;
        bytes.copy_from_slice(&read[lead..lead + bytes.len()]);
        Ok(())
    }

    pub fn sync(&self) -> Result {
        block_on(self.client.sync()).map_err(driver_error)
    }

    pub fn time(&self, call: impl FnOnce() -> Result) -> Result<Duration> {
        self.sync()?;
        let window = self.client.profile_start().map_err(driver_error)?;
        let called = call();
        let ticks = self.client.profile_end(window).map(|time| block_on(time.resolve()));
        called?;
        // A call that queued nothing has no timestamps.
        Ok(ticks.ok().flatten().map_or(Duration::ZERO, |ticks| ticks.duration()))
    }

    pub fn launch(&self, kernel: &dyn Definition, blocks: usize, arguments: &Arguments) -> Result {
        let properties = self.client.properties_shared();
        let wide = properties.supports_address(AddressType::U64);
        let address = if wide { AddressType::U64 } else { AddressType::U32 };
        let mut bindings = KernelArguments::new();
        for buffer in &arguments.buffers {
            // An empty view may start where its allocation ends; it is never accessed.
            let offset = if buffer.is_empty() { 0 } else { buffer.offset };
            bindings = bindings.with_buffer(part(buffer, offset, buffer.size().max(1)).binding());
        }
        let words = arguments.words(address).to_vec();
        let length = words.len();
        let bindings = bindings.with_info(MetadataBindingInfo::new(words, length));

        let rows = blocks.div_ceil(properties.hardware.max_cube_count.0 as usize);
        let grid = CubeCount::Static(blocks.div_ceil(rows) as u32, rows as u32, 1);
        let key = kernel.key();
        let target = self.client.target_properties_shared();
        let launchable = Launchable { key: key.clone(), address, properties, target };
        self.client.launch(Box::new(launchable), grid, bindings);

        if !self.proven.lock().contains(&key) {
            // CubeCL reports a failed compilation only on the buffers that it would have written.
            let touched = arguments.buffers.iter().map(|buffer| handle(buffer));
            self.client.check(touched).map_err(|error| Error::Compile {
                kernel: kernel.name().into(),
                log: error.to_string(),
            })?;
            self.proven.lock().insert(key);
        }
        Ok(())
    }
}

/// See [`Allocation::location`]. CubeCL aligns allocations to at least 32 bytes.
pub(crate) fn location(handle: &Handle) -> (usize, usize) {
    let space = rustc_hash::FxBuildHasher.hash_one(handle.memory.descriptor().id);
    (space as usize | 1, handle.offset_start.unwrap_or(0) as usize)
}

fn handle(buffer: &RawBuffer) -> &Handle {
    match &*buffer.allocation {
        Allocation::Portable(handle) => handle,
        _ => unreachable!("the device checked that it owns the buffer"),
    }
}

/// The part of the buffer's allocation from `offset`, with `size` rounded up to words.
fn part(buffer: &RawBuffer, offset: usize, size: usize) -> Handle {
    let rest = handle(buffer).clone().offset_start(offset as u64);
    let beyond = rest.size_in_used().saturating_sub(size.next_multiple_of(4) as u64);
    rest.offset_end(beyond)
}

fn driver_error(error: impl std::fmt::Display) -> Error {
    Error::Driver(error.to_string())
}

fn check_driver(info: &DeviceInfo, narrowest_warp: u32, widest_warp: u32) -> Result {
    let refuse = |why: String| Err(Error::Unavailable(format!("{}: {why}", info.name)));
    if narrowest_warp < 4 {
        return refuse("it has no warp (subgroup) operations".into());
    }
    if !crate::capabilities::is_llvmpipe(&info.name) {
        return Ok(());
    }
    let version =
        info.driver.split_once("Mesa ").and_then(|(_, version)| version.split('.').next());
    if version
        .and_then(|major| major.parse().ok())
        .is_some_and(|major: u32| major < OLDEST_SOFTWARE_MESA)
    {
        return refuse(format!(
            "{} computes wrong results; install Mesa {OLDEST_SOFTWARE_MESA} or newer",
            info.driver
        ));
    }
    if widest_warp > WIDEST_SOFTWARE_WARP {
        return refuse(format!(
            "it computes wrong results with {widest_warp} lanes; set LP_NATIVE_VECTOR_WIDTH to 128, 256 or 512"
        ));
    }
    Ok(())
}

/// A kernel in the form that a client takes.
struct Launchable {
    key: KernelKey,
    address: AddressType,
    properties: Arc<DeviceProperties>,
    target: Arc<TargetProperties>,
}

impl KernelMetadata for Launchable {
    fn name(&self) -> &'static str {
        self.key.0.name()
    }

    fn id(&self) -> KernelId {
        let threads = CubeDim::new_1d(self.key.0.threads_per_block());
        let id = KernelId::new::<Self>().address_type(self.address).cube_dim(threads.into());
        id.mode(ExecutionMode::Unchecked).info(self.key.clone())
    }

    fn address_type(&self) -> ElemType {
        self.address.unsigned_type()
    }
}

impl CubeKernel for Launchable {
    fn define(&self) -> KernelDefinition {
        self.key.0.define(&self.properties, &self.target, self.address)
    }

    /// If lowering fails, so does CubeCL's own, which then reports it.
    fn source(&self) -> Option<PrecompiledSource> {
        let architecture = hip::architecture(&self.properties).filter(|_| cfg!(feature = "hip"))?;
        let source =
            hip::source(&*self.key.0, (&self.properties, &self.target), &architecture).ok()?;
        Some(PrecompiledSource { source, entrypoint_name: self.name().into(), lang: "hip" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn software(driver: &str) -> DeviceInfo {
        DeviceInfo {
            name: "llvmpipe (LLVM 15.0.6, 256 bits)".into(),
            backend: "wgpu<spirv>".into(),
            architecture: String::new(),
            driver: driver.into(),
            kind: DeviceKind::Software,
            memory_bytes: None,
            clock_khz: None,
            pci_address: None,
        }
    }

    #[test]
    fn refuses_software_drivers_that_miscompute() {
        let old = check_driver(&software("llvmpipe Mesa 22.3.6 (LLVM 15.0.6)"), 8, 8);
        assert!(old.unwrap_err().to_string().contains("Mesa 25 or newer"));
        let wide = check_driver(&software("llvmpipe Mesa 26.2.3"), 32, 32);
        assert!(wide.unwrap_err().to_string().contains("LP_NATIVE_VECTOR_WIDTH"));
        assert!(check_driver(&software("llvmpipe Mesa 26.2.3"), 16, 16).is_ok());
    }
}
