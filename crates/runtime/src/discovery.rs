//! Finding and opening devices.

use crate::backend::{Backend, cuda, hip, vulkan};
use crate::{Device, Error, Result};

/// A device that [`discover`] found, or a back end that has none.
#[derive(Debug)]
pub struct Discovered {
    /// What [`Device::open`] calls it, such as `cuda:0`.
    pub selector: String,
    /// The open device, or what stands in the way.
    pub device: Result<Device>,
}

const BACKENDS: [&str; 3] = ["cuda", "hip", "vulkan"];

/// Opens every device, best first. A back end without one gives an entry that says why.
///
/// ```
/// for found in warpsmith_runtime::discover() {
///     println!("{}: {:?}", found.selector, found.device);
/// }
/// ```
pub fn discover() -> Vec<Discovered> {
    let mut found = Vec::new();
    for backend in BACKENDS {
        match device_count(backend) {
            Ok(count) => found.extend((0..count).map(|index| Discovered {
                selector: format!("{backend}:{index}"),
                device: open_nth(backend, index),
            })),
            Err(error) => found.push(Discovered { selector: backend.into(), device: Err(error) }),
        }
    }
    found
}

fn device_count(backend: &str) -> Result<usize> {
    match backend {
        "cuda" => cuda::device_count(),
        "hip" => hip::device_count(),
        _ => vulkan::device_count(),
    }
}

fn open_nth(backend: &str, index: usize) -> Result<Device> {
    let count = device_count(backend)?;
    if index >= count {
        return Err(Error::Unavailable(format!("there is no {backend}:{index}; found {count}")));
    }
    if backend == "cuda" {
        let stream = cuda::Stream::create(cuda::Context::open(index)?)?;
        let info = stream.context.info.clone();
        Device::on(Backend::Cuda(stream), info)
    } else {
        Device::from_client(if backend == "hip" { hip::client } else { vulkan::client }(index)?)
    }
}

impl Device {
    /// The device that `WARPSMITH_DEVICE` names; else the first of CUDA, of HIP or of Vulkan.
    ///
    /// An NVIDIA GPU that cannot be used through CUDA is an error, not a reason to go on to Vulkan,
    /// which would be slower without saying so.
    pub fn new() -> Result<Self> {
        if let Some(selector) = std::env::var("WARPSMITH_DEVICE").ok().filter(|s| !s.is_empty()) {
            return Self::open(&selector);
        }
        let Err(no_cuda) = cuda::device_count() else {
            return open_nth("cuda", 0);
        };
        if hip::device_count().is_ok() {
            return open_nth("hip", 0);
        }
        open_nth("vulkan", 0).map_err(|no_vulkan| {
            Error::Unavailable(format!("no usable device. CUDA: {no_cuda}. Vulkan: {no_vulkan}"))
        })
    }

    /// The device for one of several ranks on this machine: they take the devices in turn, unless the
    /// selector, or else `WARPSMITH_DEVICE`, names one for all.
    pub fn for_local_rank(selector: Option<&str>, rank: usize) -> Result<Self> {
        let named = std::env::var("WARPSMITH_DEVICE").ok().filter(|name| !name.is_empty());
        let is_there = |backend: &&str| device_count(backend).is_ok();
        let Some(selector) =
            selector.or(named.as_deref()).or_else(|| BACKENDS.into_iter().find(is_there))
        else {
            return Self::new();
        };
        match BACKENDS.iter().find(|backend| backend.eq_ignore_ascii_case(selector.trim())) {
            Some(backend) => open_nth(backend, rank % device_count(backend)?.max(1)),
            None => Self::open(selector),
        }
    }

    /// Opens `cuda`, `hip`, `vulkan`, or one of their devices, such as `cuda:1`.
    ///
    /// ```
    /// assert!(warpsmith_runtime::Device::open("abacus:0").is_err());
    /// ```
    pub fn open(selector: &str) -> Result<Self> {
        let (backend, index) = selector.split_once(':').unwrap_or((selector, "0"));
        let backend = BACKENDS.iter().find(|known| known.eq_ignore_ascii_case(backend.trim()));
        match (backend, index.trim().parse()) {
            (Some(backend), Ok(index)) => open_nth(backend, index),
            _ => Err(Error::InvalidArgument(format!(
                "`{selector}` names no device; write cuda, hip, vulkan, or one such as cuda:1"
            ))),
        }
    }
}
