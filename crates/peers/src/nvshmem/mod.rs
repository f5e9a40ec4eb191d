//! NVSHMEM as one PE that puts to itself, through a shim that nvcc compiles on first use.

use crate::Toolkit;
use crate::builder::{Builder, Unit};
use crate::library::{Handle, functions, stream_of};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use warpsmith_runtime::{Buffer, Device, Error, Result, cache_directory, require};

const HOST_LIBRARY: &str = "libnvshmem_host.so.3";

functions!(Api {
    warpsmith_start(c_int, usize, *mut u64, *mut u64) -> *const c_char;
    warpsmith_put(c_int, Handle, *const Puts) -> *const c_char;
    warpsmith_stop(c_int) -> *const c_char;
});

/// An installation of NVSHMEM 3.
///
/// ```no_run
/// use warpsmith_peers::nvshmem::{Group, Nvshmem, Puts};
///
/// let pe = Nvshmem::find()?.start(&warpsmith_runtime::Device::open("cuda")?, 4096)?;
/// let (blocks, threads, group) = (1, 256, Group::Block);
/// let (signals, waits_for_each) = (false, false);
/// pe.queue(&Puts { bytes: 4096, slots: 1, iterations: 10, blocks, threads, group, signals, waits_for_each })?;
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
pub struct Nvshmem {
    builder: Builder,
    version: String,
}

/// A kernel in which each group puts its slot of the source to the same slot of the target.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Puts {
    /// The size of a slot.
    pub bytes: u64,
    /// Threads of a block, or warps or blocks of the grid, take so many slots in turn.
    pub slots: u32,
    /// How often each group puts.
    pub iterations: u32,
    /// The size of the grid.
    pub blocks: u32,
    /// The size of a block.
    pub threads: u32,
    /// Who makes one call together.
    pub group: Group,
    /// Whether each put adds to a signal.
    pub signals: bool,
    /// Whether `nvshmem_quiet` follows each put, or only the last.
    pub waits_for_each: bool,
}

/// The threads that make one call together.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
#[allow(missing_docs, reason = "the names say all")]
pub enum Group {
    Thread,
    Warp,
    Block,
}

/// The running PE.
pub struct Pe {
    api: Api,
    device: Device,
    ordinal: c_int,
    source: Buffer<u32>,
    target: Buffer<u32>,
}

impl Nvshmem {
    /// Looks in `NVSHMEM_HOME` and `/usr/local/nvshmem`, which has `include` and `lib`. It needs nvcc too.
    pub fn find() -> Result<Self> {
        let homes = std::env::var_os("NVSHMEM_HOME").map(PathBuf::from).into_iter();
        let mut homes = homes.chain(["/usr/local/nvshmem".into()]);
        let found = homes.find_map(|home| Some((version_in(&home)?, home.canonicalize().ok()?)));
        let (version, home) = found.ok_or_else(|| {
            Error::Unavailable(
                "NVSHMEM 3 was not found in NVSHMEM_HOME or /usr/local/nvshmem".into(),
            )
        })?;
        let cache = cache_directory().and_then(|folder| std::path::absolute(folder).ok());
        let cache = cache.ok_or_else(|| Error::Unavailable("there is no cache folder".into()))?;
        let mut builder = Builder::new(Toolkit::find(None)?, cache.join("peers"));
        let home = home.display();
        builder.more_flags = vec![
            format!("-DVERSION={version}"),
            "-rdc=true".into(),
            format!("-I{home}/include"),
            format!("-L{home}/lib"),
            "-lnvshmem_device".into(),
            format!("-Xlinker=-l:{HOST_LIBRARY},-rpath={home}/lib"),
        ];
        Ok(Self { builder, version })
    }

    /// Such as `3.4.5`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Compiles the shim into the cache, and gives its path. No GPU is needed.
    pub fn compile(&self, compute_capability: u32) -> Result<PathBuf> {
        let files = [("shim.cu", include_str!("shim.cu")), ("shim.h", include_str!("shim.h"))];
        let unit = Unit { name: "NVSHMEM".into(), files, macros: Vec::new() };
        self.builder.library(&unit, compute_capability)
    }

    /// Starts it on a CUDA device, with a source and a target of so many bytes. Once in a process.
    pub fn start(&self, device: &Device, bytes: usize) -> Result<Pe> {
        static HAS_STARTED: AtomicBool = AtomicBool::new(false);
        let cuda = device.cuda_stream().zip(device.capabilities().ptx);
        let ((ordinal, _), compute_capability) =
            cuda.ok_or_else(|| Error::Unavailable("NVSHMEM needs a CUDA device".into()))?;
        let path = self.compile(compute_capability)?;
        require!(!HAS_STARTED.swap(true, Ordering::Relaxed), "NVSHMEM starts once in a process");
        let (ordinal, mut source, mut target) = (ordinal as c_int, 0, 0);
        // SAFETY: the library is our shim, and is never unloaded. It allocates both arrays with that
        // size, and frees them only when the PE, which holds the buffers, is dropped.
        unsafe {
            let library = Library::new(path).map_err(|why| Error::Unavailable(why.to_string()))?;
            let api = Api::of(Box::leak(Box::new(library)))?;
            checked((api.warpsmith_start)(ordinal, bytes, &mut source, &mut target))?;
            let source = device.wrap_pointer(source, bytes / 4)?;
            let target = device.wrap_pointer(target, bytes / 4)?;
            Ok(Pe { api, device: device.clone(), ordinal, source, target })
        }
    }
}

impl Pe {
    /// Overwrites the start of the source, and fills the target with a byte.
    pub fn prepare(&self, source: &[u32], poison: u8) -> Result {
        self.device.fill_bytes(&self.target, poison)?;
        self.device.write(&self.source.slice(..source.len())?, source)
    }

    /// The first so many words of the target.
    pub fn target(&self, len: usize) -> Result<Vec<u32>> {
        self.device.download(&self.target.slice(..len)?)
    }

    /// Queues the kernel on the device's stream.
    pub fn queue(&self, puts: &Puts) -> Result {
        let (span, room) = (puts.bytes.saturating_mul(puts.slots.into()), self.source.size());
        require!(
            puts.slots > 0 && span <= room as u64,
            "{span} bytes of slots are not within {room}"
        );
        // SAFETY: the slots are within both arrays.
        unsafe { checked((self.api.warpsmith_put)(self.ordinal, stream_of(&self.device)?, puts)) }
    }
}

impl Drop for Pe {
    fn drop(&mut self) {
        let _ = self.device.sync();
        // SAFETY: it was started, and nothing uses its arrays any more.
        unsafe { (self.api.warpsmith_stop)(self.ordinal) };
    }
}

/// # Safety
///
/// `why` is null or a string.
unsafe fn checked(why: *const c_char) -> Result {
    // SAFETY: the caller's.
    let why = (!why.is_null()).then(|| unsafe { CStr::from_ptr(why) }.to_string_lossy());
    why.map_or(Ok(()), |why| Err(Error::Unavailable(format!("NVSHMEM failed: {why}"))))
}

fn version_in(home: &Path) -> Option<String> {
    let header = std::fs::read_to_string(home.join("include/non_abi/nvshmem_version.h")).ok()?;
    let part = |name| {
        let definition = format!("#define NVSHMEM_VENDOR_{name}_VERSION ");
        header.lines().find_map(|line| line.strip_prefix(&definition)).map(str::trim)
    };
    let version = [part("MAJOR")?, part("MINOR")?, part("PATCH")?].join(".");
    home.join("lib").join(HOST_LIBRARY).exists().then_some(version)
}
