//! Finding and calling NVRTC.
//!
//! cudarc's binding looks only for the version that it was built for, and panics without it.

use crate::{Error, Result};
use libloading::Library;
use parking_lot::Mutex;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

type Program = *mut c_void;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut c_char) -> c_int;
type Strings = *const *const c_char;

const MAJOR_VERSIONS: [i32; 2] = [13, 12];

#[derive(Clone, Copy)]
pub(super) struct Nvrtc {
    pub version: (i32, i32),
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
}

impl Nvrtc {
    /// The newest NVRTC whose output a driver of that major version loads.
    pub fn find(driver_major: Option<i32>) -> Result<Self> {
        static LOADED: Mutex<Vec<Nvrtc>> = Mutex::new(Vec::new());
        let fits = |major: i32| driver_major.is_none_or(|driver| major <= driver);
        let mut loaded = LOADED.lock();
        if let Some(&nvrtc) = loaded.iter().find(|nvrtc| fits(nvrtc.version.0)) {
            return Ok(nvrtc);
        }
        let names: Vec<_> = MAJOR_VERSIONS
            .into_iter()
            .filter(|&major| fits(major))
            .map(|major| format!("libnvrtc.so.{major}"))
            .collect();
        let nvrtc = cuda_library_paths(&names).find_map(|path| Self::load(&path).ok()).ok_or_else(|| {
            Error::Unavailable(format!(
                "NVRTC ({}) was not found. Install the CUDA toolkit or `pip install nvidia-cuda-nvrtc`, \
                 and name its folder in CUDA_HOME or LD_LIBRARY_PATH",
                names.join(" or ")
            ))
        })?;
        loaded.push(nvrtc);
        Ok(nvrtc)
    }

    fn load(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the signatures are those of nvrtc.h in CUDA 12 and 13, and the libraries are
        // leaked, so the function pointers stay valid.
        unsafe {
            let library: &Library = Box::leak(Box::new(Library::new(path)?));
            let mut version = (0, 0);
            library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?(
                &mut version.0,
                &mut version.1,
            );
            // NVRTC opens this by its bare name, which works off the search path only if it is loaded.
            let builtins =
                path.with_file_name(format!("libnvrtc-builtins.so.{}.{}", version.0, version.1));
            std::mem::forget(Library::new(&builtins));
            Ok(Self {
                version,
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                log: (*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: (*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
            })
        }
    }

    /// The cubin, or the compiler's messages. A cubin, unlike PTX, loads on older minor versions.
    pub fn compile(&self, source: &str, options: &[String]) -> Result<Vec<u8>, String> {
        let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let source = c_string(source)?;
        let options =
            options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, which is destroyed once, and each target has the
        // size that NVRTC asked for.
        unsafe {
            if (self.create)(&mut program, source.as_ptr(), null(), 0, null(), null()) != 0 {
                return Err("NVRTC could not create a program".into());
            }
            let compiled = (self.compile)(program, options.len() as c_int, options.as_ptr()) == 0;
            let (get_size, get_bytes) = if compiled { self.cubin } else { self.log };
            let mut size = 0;
            get_size(program, &mut size);
            let mut bytes = vec![0u8; size];
            get_bytes(program, bytes.as_mut_ptr().cast());
            (self.destroy)(&mut program);
            if compiled {
                Ok(bytes)
            } else {
                Err(String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n']).into())
            }
        }
    }
}

/// The paths to try for a CUDA library that has one of those file names: where toolkits that the user
/// names keep libraries, then the loader's own path, then the usual places.
pub fn cuda_library_paths(names: &[impl AsRef<Path>]) -> impl Iterator<Item = PathBuf> {
    folders().flat_map(move |folder| names.iter().map(move |name| folder.join(name)))
}

fn folders() -> impl Iterator<Item = PathBuf> {
    let named =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let named = named.flat_map(|root| [root.join("lib64"), root.join("lib")]);
    named.chain(["", "/usr/local/cuda/lib64", "/opt/cuda/lib64"].map(PathBuf::from))
}
