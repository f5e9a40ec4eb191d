//! The real binary, driven as users drive it.

mod comm;
mod commands;
mod input;
mod jacobi;
mod output;
mod profiler;
mod profiler_conv2d;
mod profiler_files;
mod profiler_kernels;
mod run;
mod run_sized;
mod verify;

use assert_cmd::Command;
use std::path::PathBuf;
use tempfile::TempDir;

/// A folder in which the tool runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpsmith"));
        command.current_dir(&self.0).args(words.split_whitespace());
        command
    }

    /// The tool as so many processes.
    #[cfg(feature = "mpi")]
    fn under_mpirun(&self, ranks: usize, words: &str) -> Command {
        let options = format!("--allow-run-as-root --oversubscribe --timeout 120 -np {ranks}");
        let mut mpirun = Command::new("mpirun");
        mpirun.current_dir(&self.0).args(options.split(' ')).arg(env!("CARGO_BIN_EXE_warpsmith"));
        mpirun.args(words.split_whitespace());
        mpirun
    }

    fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// What a command that must succeed prints.
    #[track_caller]
    fn run(&self, words: &str) -> String {
        let outcome = self.command(words).assert().success();
        String::from_utf8_lossy(&outcome.get_output().stdout).into_owned()
    }

    /// The command must exit with 2, say all of `causes`, and leave no file behind.
    #[track_caller]
    fn refuses(&self, words: &str, causes: &[&str]) {
        let before = self.names();
        let outcome = self.command(words).assert().code(2);
        let message = String::from_utf8_lossy(&outcome.get_output().stderr);
        assert!(causes.iter().all(|cause| message.contains(cause)), "{words}: {message}");
        assert_eq!(self.names(), before);
    }

    /// The rows that a command that must succeed writes as JSON.
    #[track_caller]
    fn rows(&self, words: &str) -> Vec<serde_json::Value> {
        let output = self.command(&format!("{words} --json-out rows.json")).output().unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let notable: Vec<_> = printed.lines().filter(|line| !line.contains(" passed")).collect();
        assert!(output.status.success(), "{}", notable.join("\n"));
        self.json("rows.json")["rows"].as_array().unwrap().clone()
    }

    /// The file must hold this array, in C order.
    #[track_caller]
    fn assert_holds<T: bytemuck::Pod>(&self, name: &str, dtype: &str, shape: &[u64], items: &[T]) {
        let bytes = self.read(name);
        let mut data = &bytes[..];
        let header = npyz::NpyHeader::from_reader(&mut data).unwrap();
        let found = (header.dtype().descr(), header.shape(), header.order());
        assert_eq!(found, (format!("'{dtype}'"), shape, npyz::Order::C));
        assert_eq!(data, bytemuck::cast_slice::<_, u8>(items));
    }
}

/// A file as `numpy.save` writes it. `shape` is a Python tuple.
fn npy<T: bytemuck::Pod>(dtype: &str, shape: &str, items: &[T]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}");
    npy_with_header(1, &header, bytemuck::cast_slice(items))
}

fn npy_with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length_bytes = if version == 1 { 2 } else { 4 };
    let start = 8 + length_bytes;
    let length = (start + header.len() + 1).next_multiple_of(64) - start;
    let padded = format!("{header:<0$}\n", length - 1);
    let length = &length.to_le_bytes()[..length_bytes];
    [b"\x93NUMPY", &[version, 0][..], length, padded.as_bytes(), data].concat()
}
