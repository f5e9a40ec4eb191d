//! Lowering kernels to the C++ of CUDA or HIP.

use crate::launch::Definition;
use cubecl::Compiler as _;
use cubecl::ir::{
    AddressType, DeviceIdentity, DeviceProperties, HardwareProperties, MemoryDeviceProperties,
    TargetProperties,
};
use cubecl_cpp::shared::{CompilationOptions, CppCompiler};
use cubecl_cpp::{ComputeKernel, target::CppTarget};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The source, and the bytes of shared memory that it needs.
pub(crate) fn lower<T: CppTarget>(
    kernel: &dyn Definition,
    (device, target): (&DeviceProperties, &TargetProperties),
    options: &CompilationOptions,
) -> Result<(String, usize), String>
where
    CppCompiler<T>:
        cubecl::Compiler<Representation = ComputeKernel, CompilationOptions = CompilationOptions>,
{
    // CubeCL reports mistakes in a kernel by panicking.
    let lowered = catch_unwind(AssertUnwindSafe(|| {
        CppCompiler::<T>::default()
            .compile(kernel.define(device, target, AddressType::U64), options)
    }));
    let lowered = lowered.map_err(panic_message)?.map_err(|error| error.to_string())?;
    let (needed, limit) = (lowered.shared_memory_size, device.hardware.max_shared_memory_size);
    if needed > limit {
        return Err(format!(
            "it needs {needed} bytes of shared memory, and the device has {limit}"
        ));
    }
    // CubeCL promises that no buffers alias, which is false in place, and would let loads rise above
    // the wait for the previous kernel.
    Ok((lowered.source.replace("__restrict__", ""), needed))
}

fn panic_message(payload: Box<dyn std::any::Any + Send>) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("expanding it panicked").into()
}

/// Those of a GPU for which CubeCL has no runtime here.
pub(crate) fn properties(
    fingerprint: String,
    lanes: u32,
    multiprocessors: u32,
    max_shared_bytes: usize,
) -> DeviceProperties {
    let hardware = HardwareProperties {
        load_width: 128,
        plane_size_min: lanes,
        plane_size_max: lanes,
        max_bindings: 64,
        max_shared_memory_size: max_shared_bytes,
        max_cube_count: (i32::MAX as u32, 65_535, 65_535),
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        max_vector_size: usize::MAX,
        vector_register_count: None,
        num_streaming_multiprocessors: Some(multiprocessors),
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        num_cpu_cores: None,
        last_level_cache_size: None,
        cube_mma_reserved_shared_memory: 0,
    };
    let identity = DeviceIdentity { fingerprint, ..Default::default() };
    let memory = MemoryDeviceProperties::new(isize::MAX as u64, 256);
    let timing = cubecl::profile::TimingMethod::Device;
    let mut properties =
        DeviceProperties::new(Default::default(), memory, hardware, timing, identity);
    cubecl_cpp::register_supported_types(&mut properties);
    properties
}
