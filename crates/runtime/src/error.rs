//! The one error type of the library.

use std::path::PathBuf;

/// What every fallible call returns.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// ```
/// use warpsmith_runtime::{Device, Error};
///
/// let items = Device::new()?.upload(&[1u8, 2, 3])?;
/// assert!(matches!(items.slice(2..9), Err(Error::InvalidArgument(_))));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The arguments make no sense on any device.
    #[error("{0}")]
    InvalidArgument(String),
    /// The call is valid, but this device cannot do it.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// A device, driver or compiler is missing.
    #[error("{0}")]
    Unavailable(String),
    /// The device has no room for an allocation. It stays usable.
    #[error("out of device memory: cannot allocate {bytes} bytes")]
    OutOfMemory {
        /// The size of the allocation that failed.
        bytes: usize,
    },
    /// A kernel did not compile.
    #[error("kernel {kernel} did not compile: {log}")]
    Compile {
        /// The kernel's name.
        kernel: String,
        /// The compiler's messages.
        log: String,
    },
    /// A kernel met bad input that only the device could see, and clamped it.
    #[error("{0}")]
    Fault(crate::kernel::Fault),
    /// A tuning file cannot be used.
    #[error("tuning file {}: {cause}", path.display())]
    TuningFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The driver reported a failure.
    #[error("{0}")]
    Driver(String),
}

/// Returns [`Error::InvalidArgument`] with a formatted message unless a condition holds.
///
/// ```
/// fn half(len: usize) -> warpsmith_runtime::Result<usize> {
///     warpsmith_runtime::require!(len % 2 == 0, "{len} is odd");
///     Ok(len / 2)
/// }
/// assert!(half(3).is_err());
/// ```
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
