//! Loading a vendor's C library, whose functions return a status that is 0 on success.

use libloading::Library;
use std::ffi::{c_int, c_void};
use warpsmith_runtime::{Device, Error, RawBuffer, Result, cuda_library_paths};

/// A handle or a descriptor.
pub(crate) type Handle = *mut c_void;

/// The first of those files that loads. It is never unloaded, since it registers itself with the driver.
pub(crate) fn load(what: &str, names: &[&str]) -> Result<&'static Library> {
    // SAFETY: loading it runs only its own initialisers.
    let library = cuda_library_paths(names).find_map(|path| unsafe { Library::new(path) }.ok());
    let library = library.ok_or_else(|| {
        let names = names.join(" or ");
        Error::Unavailable(format!(
            "{what} ({names}) was not found in CUDA_HOME or LD_LIBRARY_PATH"
        ))
    })?;
    Ok(Box::leak(Box::new(library)))
}

/// Declares a struct of a library's functions, with `of` to look them up.
macro_rules! functions {
    ($name:ident { $($function:ident($($argument:ty),*) -> $result:ty;)* }) => {
        #[allow(non_snake_case, reason = "these are the library's names")]
        pub(super) struct $name {
            $(pub $function: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl $name {
            pub fn of(library: &'static libloading::Library) -> warpsmith_runtime::Result<Self> {
                let missing = |error: libloading::Error| warpsmith_runtime::Error::Unavailable(error.to_string());
                // SAFETY: the signatures are those of the library's header, and it is never unloaded.
                unsafe { Ok(Self { $($function: *library.get(stringify!($function)).map_err(missing)?,)* }) }
            }
        }
    };
}
pub(crate) use functions;

/// Calls one of those functions, and turns its status into a [`Result`] that names it.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::library::checked(stringify!($function), ($api.$function)($($argument),*))
    };
}
pub(crate) use call;

pub(crate) fn checked(function: &str, status: c_int) -> Result {
    let failed = || Error::Unavailable(format!("{function} gave status {status}"));
    (status == 0).then_some(()).ok_or_else(failed)
}

/// A version that is given as one number, such as 130100 for `13.1.0`.
pub(crate) fn dotted(version: usize) -> String {
    format!("{}.{}.{}", version / 10_000, version / 100 % 100, version % 100)
}

/// A handle that is destroyed with its owner.
pub(crate) struct Owned {
    pub raw: Handle,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
}

impl Owned {
    /// `create` fills in a handle that `destroy` takes.
    pub fn new(
        create: impl FnOnce(*mut Handle) -> Result,
        destroy: unsafe extern "C" fn(Handle) -> c_int,
    ) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        create(&mut raw).map(|()| Self { raw, destroy })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it was created for this function, and is destroyed once.
        unsafe { (self.destroy)(self.raw) };
    }
}

pub(crate) fn address(buffer: &RawBuffer) -> Result<u64> {
    buffer.cuda_pointer().ok_or_else(needs_cuda)
}

pub(crate) fn stream_of(device: &Device) -> Result<Handle> {
    Ok(device.cuda_stream().ok_or_else(needs_cuda)?.1.cast())
}

fn needs_cuda() -> Error {
    Error::Unavailable("the peer needs a CUDA device".into())
}
