//! From a `#[cube]` function to a cubin, through the caches.

use super::disk_cache::{DiskCache, cache_directory};
use super::nvrtc::Nvrtc;
use crate::backend::cpp;
use crate::capabilities::PTX_FINGERPRINT;
use crate::launch::{Definition, KernelMap};
use crate::{DeviceInfo, Error, Result};
use cubecl::ir::DeviceProperties;
use cubecl_cpp::shared::CompilationOptions;
use std::sync::Arc;

pub(crate) struct Binary {
    pub cubin: Vec<u8>,
    pub shared_bytes: u32,
}

pub(crate) struct Compiler {
    pub properties: DeviceProperties,
    compute_capability: u32,
    nvrtc: Nvrtc,
    options: Vec<String>,
    disk: Option<DiskCache>,
    binaries: KernelMap<Arc<Binary>>,
}

impl Compiler {
    pub(super) fn new(
        compute_capability: u32,
        multiprocessors: u32,
        max_shared_bytes: usize,
        driver_major: Option<i32>,
    ) -> Result<Arc<Self>> {
        // Hopper's own instructions need the `a` target.
        let suffix = if compute_capability == 90 { "a" } else { "" };
        let fingerprint = format!("{PTX_FINGERPRINT}{compute_capability}");
        Ok(Arc::new(Self {
            properties: cpp::properties(fingerprint, 32, multiprocessors, max_shared_bytes),
            compute_capability,
            nvrtc: Nvrtc::find(driver_major)?,
            options: vec![
                format!("--gpu-architecture=sm_{compute_capability}{suffix}"),
                "--disable-warnings".into(),
            ],
            disk: cache_directory().map(|folder| DiskCache::new(folder.join("kernels"))),
            binaries: KernelMap::default(),
        }))
    }

    /// A compiler for a typical large GPU of that compute capability.
    pub fn offline(compute_capability: u32) -> Result<(Arc<Self>, DeviceInfo)> {
        let shared_kib = match compute_capability {
            90..120 => 227,
            80 | 87 => 163,
            81.. => 99,
            _ => 64,
        };
        let compiler = Self::new(compute_capability, 132, shared_kib << 10, None)?;
        let info =
            DeviceInfo::offline("cuda", format!("sm_{compute_capability}"), compiler.version());
        Ok((compiler, info))
    }

    pub(super) fn version(&self) -> String {
        format!("NVRTC {}.{}", self.nvrtc.version.0, self.nvrtc.version.1)
    }

    /// Whether kernels open with `griddepcontrol`.
    pub(super) fn overlaps_launches(&self) -> bool {
        self.compute_capability >= crate::launch::OVERLAPPED_LAUNCHES_FROM
    }

    pub fn binary(&self, kernel: &dyn Definition) -> Result<Arc<Binary>> {
        self.binaries.get_or_make(kernel, || self.read_or_build(kernel).map(Arc::new))
    }

    /// Cubins are filed under their source, which takes a while to generate. So a second entry leads
    /// there from the kernel's identity within this very executable.
    fn read_or_build(&self, kernel: &dyn Definition) -> Result<Binary> {
        let disk = self.disk.as_ref();
        let shortcut = buildid::build_id().map(|executable| {
            let mut hasher = self.hasher();
            std::hash::Hash::hash(
                &(executable, &self.properties.hardware, format!("{kernel:?}")),
                &mut hasher,
            );
            kernel.hash_into(&mut hasher);
            hasher.0.finalize()
        });
        let known = || {
            let key = blake3::Hash::from_slice(&disk?.get(&shortcut?)?).ok()?;
            Binary::decode(&disk?.get(&key)?)
        };
        if let Some(binary) = known() {
            return Ok(binary);
        }

        let failed = |log| Error::Compile { kernel: kernel.name().into(), log };
        let (source, shared_bytes) = self.generate(kernel).map_err(failed)?;
        let key = self
            .hasher()
            .0
            .update(&shared_bytes.to_le_bytes())
            .update(source.as_bytes())
            .finalize();
        let dump = std::env::var_os("WARPSMITH_DUMP").map(|folder| {
            std::path::Path::new(&folder).join(format!("{}-{}", kernel.name(), &key.to_hex()[..8]))
        });
        let dump = |extension, bytes: &[u8]| {
            dump.as_ref().map(|path| std::fs::write(path.with_extension(extension), bytes))
        };
        dump("cu", format!("// {kernel:?}\n{source}").as_bytes());
        let binary = match disk.and_then(|disk| Binary::decode(&disk.get(&key)?)) {
            Some(binary) => binary,
            None => {
                let binary = Binary {
                    cubin: self.nvrtc.compile(&source, &self.options).map_err(failed)?,
                    shared_bytes,
                };
                disk.inspect(|disk| disk.put(&key, &binary.encode()));
                binary
            }
        };
        dump("cubin", &binary.cubin);
        if let (Some(disk), Some(shortcut)) = (disk, shortcut) {
            disk.put(&shortcut, key.as_bytes());
        }
        Ok(binary)
    }

    /// A hasher that has seen everything but the kernel.
    fn hasher(&self) -> WideHasher {
        let mut hasher = WideHasher(blake3::Hasher::new());
        std::hash::Hash::hash(&(self.nvrtc.version, &self.options), &mut hasher);
        hasher
    }

    /// CUDA C++, and the shared memory that it needs.
    fn generate(&self, kernel: &dyn Definition) -> Result<(String, u32), String> {
        let mut options = CompilationOptions::default();
        options.supports_features.grid_constants = true;
        let device = (&self.properties, &Default::default());
        let (mut source, needed) =
            cpp::lower::<cubecl_cpp::target::Cuda>(kernel, device, &options)?;
        if let Some(blocks) = kernel.blocks_per_multiprocessor() {
            let bounds = format!("__launch_bounds__({}", kernel.threads_per_block());
            source = source.replace(&format!("{bounds})"), &format!("{bounds}, {blocks})"));
        }
        Ok((source, needed as u32))
    }
}

impl Binary {
    fn encode(&self) -> Vec<u8> {
        [&self.shared_bytes.to_le_bytes()[..], &self.cubin].concat()
    }

    fn decode(entry: &[u8]) -> Option<Self> {
        let (shared_bytes, cubin) = entry.split_first_chunk()?;
        Some(Self { cubin: cubin.to_vec(), shared_bytes: u32::from_le_bytes(*shared_bytes) })
    }
}

/// Feeds `Hash` implementations into a hash that is too wide to collide.
struct WideHasher(blake3::Hasher);

impl std::hash::Hasher for WideHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(
            *self.0.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes"),
        )
    }
}
