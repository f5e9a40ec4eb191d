//! Finding nvcc and the CCCL headers.

use std::path::{Path, PathBuf};
use std::process::Command;
use warpsmith_runtime::{Error, Result};

const VERSION_HEADER: &str = "cuda/std/__cccl/version.h";

/// The compiler and headers with which shims are built.
#[derive(Clone, Debug)]
pub struct Toolkit {
    /// The compiler.
    pub nvcc: PathBuf,
    /// Its release, such as `13.0`.
    pub release: String,
    /// The folder that holds `cub/`, `thrust/` and `cuda/`.
    pub cccl: PathBuf,
    /// The version of those headers, such as `3.5.0`.
    pub cccl_version: String,
}

impl Toolkit {
    /// Looks for nvcc in `CUDA_HOME`, `PATH` and `/usr/local/cuda`.
    ///
    /// The headers are those in or under `cccl`, else the toolkit's own. A `cccl` without headers is
    /// [`Error::InvalidArgument`]; whatever else is missing is [`Error::Unavailable`].
    pub fn find(cccl: Option<&Path>) -> Result<Self> {
        let named = cccl.map(named_headers).transpose()?;
        let nvcc = find_nvcc().ok_or_else(|| {
            Error::Unavailable("nvcc was not found in CUDA_HOME, PATH or /usr/local/cuda".into())
        })?;
        let headers = named.or_else(|| headers_under(root_of(&nvcc))).ok_or_else(|| {
            Error::Unavailable(format!(
                "{} has no CCCL headers; name their folder with --cccl or WARPSMITH_CCCL",
                root_of(&nvcc).display()
            ))
        })?;
        Ok(Self { release: release(&nvcc)?, nvcc, cccl: headers.0, cccl_version: headers.1 })
    }

    /// NVIDIA's wheels keep libraries here, where nvcc does not look.
    pub(crate) fn library_folder(&self) -> PathBuf {
        root_of(&self.nvcc).join("lib")
    }
}

fn find_nvcc() -> Option<PathBuf> {
    let home = std::env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = home.into_iter().chain(std::env::split_paths(&path));
    let mut folders = folders.chain(["/usr/local/cuda/bin".into()]);
    folders.find_map(|folder| folder.join("nvcc").canonicalize().ok())
}

fn root_of(nvcc: &Path) -> &Path {
    nvcc.ancestors().nth(2).unwrap_or(nvcc)
}

fn release(nvcc: &Path) -> Result<String> {
    let failed = |why: String| Error::Unavailable(format!("{} {why}", nvcc.display()));
    let output = Command::new(nvcc).arg("--version").output();
    let output = output.map_err(|error| failed(format!("did not start: {error}")))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let release = text.split_once("release ").and_then(|(_, rest)| rest.split(',').next());
    release.map(String::from).ok_or_else(|| failed("does not state its release".into()))
}

fn named_headers(folder: &Path) -> Result<(PathBuf, String)> {
    headers_under(folder).ok_or_else(|| {
        Error::InvalidArgument(format!(
            "{} is not a CCCL include folder: it has no {VERSION_HEADER}",
            folder.display()
        ))
    })
}

/// The include folder and its version, given itself, a CUDA 13 toolkit or a CUDA 12 one.
fn headers_under(root: &Path) -> Option<(PathBuf, String)> {
    ["", "cccl", "include/cccl", "include"].into_iter().find_map(|below| {
        let folder = root.join(below).canonicalize().ok()?;
        let header = std::fs::read_to_string(folder.join(VERSION_HEADER)).ok()?;
        let number = header.lines().find_map(|line| line.strip_prefix("#define CCCL_VERSION "))?;
        let number: u32 = number.trim().parse().ok()?;
        Some((folder, format!("{}.{}.{}", number / 1_000_000, number / 1000 % 1000, number % 1000)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_version_from_the_include_folder_or_a_toolkit_above_it() {
        let root = tempfile::tempdir().unwrap();
        let include = root.path().canonicalize().unwrap().join("include/cccl");
        let header = include.join(VERSION_HEADER);
        std::fs::create_dir_all(header.parent().unwrap()).unwrap();
        std::fs::write(header, "#pragma once\n#define CCCL_VERSION 3005001\n").unwrap();
        for named in [root.path(), &include] {
            assert_eq!(named_headers(named).unwrap(), (include.clone(), "3.5.1".into()));
        }
    }

    #[test]
    fn a_named_folder_without_headers_is_bad_input() {
        let empty = tempfile::tempdir().unwrap();
        let error = Toolkit::find(Some(empty.path())).unwrap_err();
        assert!(matches!(&error, Error::InvalidArgument(why) if why.contains(VERSION_HEADER)));
    }
}
