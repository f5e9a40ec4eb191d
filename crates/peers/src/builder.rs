//! From embedded CUDA C++ to a shared library, through a cache on disk.
//!
//! An entry is the library followed by its checksum, and appears by an atomic rename. So concurrent
//! processes need no lock, and a damaged entry is rebuilt, not loaded. No path is part of its key, so
//! a cache can be moved to another machine.

use crate::Toolkit;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use warpsmith_runtime::{Error, Result};

/// Libraries are loaded side by side, each with its own CUDA runtime, so they must share no symbol.
const FLAGS: [&str; 9] = [
    "--shared",
    "--std=c++17",
    "-O2",
    "-DNDEBUG",
    "-DCCCL_DISABLE_NVTX",
    "--cudart=static",
    "--disable-warnings",
    "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-gnu-unique",
    "-Xlinker=--strip-all,--exclude-libs=ALL,-Bsymbolic",
];

/// One small translation unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    /// The vendor's name for what it calls.
    pub(crate) name: String,
    /// Names and contents; the first is compiled, and includes the others.
    pub(crate) files: [(&'static str, &'static str); 2],
    /// Each is `NAME=value`.
    pub(crate) macros: Vec<String>,
}

pub(crate) struct Builder {
    pub toolkit: Toolkit,
    folder: PathBuf,
    /// For nvcc, and part of the key.
    pub more_flags: Vec<String>,
    /// Failures are kept too: each takes seconds to find.
    outcomes: Mutex<HashMap<PathBuf, Arc<OnceLock<Result>>>>,
}

impl Builder {
    pub fn new(toolkit: Toolkit, folder: PathBuf) -> Self {
        Self { toolkit, folder, more_flags: Vec::new(), outcomes: Mutex::default() }
    }

    /// The path of the unit's library for that compute capability, built first if need be.
    pub fn library(&self, unit: &Unit, compute_capability: u32) -> Result<PathBuf> {
        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("-gencode=arch=compute_{0},code=sm_{0}", compute_capability));
        flags.extend(unit.macros.iter().map(|definition| format!("-D{definition}")));
        flags.extend_from_slice(&self.more_flags);
        let Toolkit { release, cccl_version, .. } = &self.toolkit;
        let identity = (release, cccl_version, std::env::consts::ARCH, &flags, unit.files);
        let key = blake3::hash(format!("{identity:?}").as_bytes());
        let path = self.folder.join(format!("{}.so", &key.to_hex()[..32]));
        let outcome = self.outcomes.lock().entry(path.clone()).or_default().clone();
        let build = || if is_whole(&path) { Ok(()) } else { self.build(unit, &flags, &path) };
        outcome.get_or_init(build).clone().map(|()| path)
    }

    fn build(&self, unit: &Unit, flags: &[String], path: &Path) -> Result {
        let failed = |error: std::io::Error| {
            Error::Unavailable(format!("cannot build in {}: {error}", self.folder.display()))
        };
        std::fs::create_dir_all(&self.folder).map_err(failed)?;
        let workshop = tempfile::tempdir_in(&self.folder).map_err(failed)?;
        for (name, text) in unit.files {
            std::fs::write(workshop.path().join(name), text).map_err(failed)?;
        }
        let mut nvcc = Command::new(&self.toolkit.nvcc);
        nvcc.current_dir(&workshop).args([unit.files[0].0, "-o", "unit.so"]).args(flags);
        nvcc.arg("-I").arg(&self.toolkit.cccl).arg("-L").arg(self.toolkit.library_folder());
        let output = nvcc.output().map_err(failed)?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            let cause = log.lines().find(|line| line.contains("error")).unwrap_or(log.trim());
            let version = &self.toolkit.cccl_version;
            let why = format!("{} did not compile with CCCL {version}: {cause}", unit.name);
            return Err(Error::Unavailable(why));
        }
        let built = workshop.path().join("unit.so");
        seal(&built).and_then(|()| std::fs::rename(built, path)).map_err(failed)
    }
}

/// Appends the checksum; the loader ignores what follows a library.
fn seal(library: &Path) -> std::io::Result<()> {
    let mut bytes = std::fs::read(library)?;
    bytes.extend(*blake3::hash(&bytes).as_bytes());
    std::fs::write(library, bytes)
}

fn is_whole(library: &Path) -> bool {
    let entry = std::fs::read(library).unwrap_or_default();
    let parts = entry.split_last_chunk::<{ blake3::OUT_LEN }>();
    parts.is_some_and(|(bytes, checksum)| blake3::hash(bytes) == *checksum)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    /// Stands in for nvcc: notes each run, and copies the source unless that asks for an error.
    const COMPILER: &str = "#!/bin/sh
echo >>\"$0.runs\"
if grep error unit.cu >&2; then exit 1; fi
cp unit.cu unit.so
";

    fn builder(root: &Path, cccl_version: &str) -> Builder {
        let nvcc = root.join("nvcc");
        std::fs::write(&nvcc, COMPILER).unwrap();
        std::fs::set_permissions(&nvcc, PermissionsExt::from_mode(0o755)).unwrap();
        let (release, cccl_version) = ("13.0".into(), cccl_version.into());
        Builder::new(Toolkit { nvcc, release, cccl: root.into(), cccl_version }, root.join("cache"))
    }

    fn unit(source: &'static str) -> Unit {
        Unit { name: "Test".into(), files: [("unit.cu", source), ("a.h", "")], macros: vec![] }
    }

    /// One test, since a script cannot be run while a forked sibling still has it open for writing.
    #[test]
    fn builds_only_what_is_new_or_damaged_wherever_the_cache_is() {
        let (first, second) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let root = second.path();
        let runs = || std::fs::read(root.join("nvcc.runs")).map_or(0, |lines| lines.len());
        builder(first.path(), "3.5.0").library(&unit("good"), 90).unwrap();
        std::fs::rename(first.path().join("cache"), root.join("cache")).unwrap();
        let library = builder(root, "3.5.0").library(&unit("good"), 90).unwrap();
        assert_eq!(runs(), 0);

        std::fs::write(&library, &std::fs::read(&library).unwrap()[1..]).unwrap();
        builder(root, "3.5.0").library(&unit("good"), 90).unwrap();
        assert!(runs() == 1 && is_whole(&library));

        builder(root, "3.5.0").library(&unit("good"), 80).unwrap();
        builder(root, "3.5.0").library(&unit("other"), 90).unwrap();
        let newer = builder(root, "3.6.0");
        newer.library(&unit("good"), 90).unwrap();
        assert_eq!(runs(), 4);

        for _ in 0..2 {
            let error = newer.library(&unit("error: no such call"), 90).unwrap_err().to_string();
            assert_eq!(error, "Test did not compile with CCCL 3.6.0: error: no such call");
        }
        assert_eq!(runs(), 5);
    }
}
