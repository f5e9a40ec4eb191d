//! The harness as its users meet it, on real kernels with faults planted in them.

mod examining;
mod files;
mod reading;
mod selection;
mod sums;
mod tuning;
mod verification;

use std::path::Path;
use warpsmith_harness::record::Results;
use warpsmith_harness::{Exit, Harness, HostArray};
use warpsmith_runtime::Result;

/// Stands in for a file format: the items of `3.npy` are three halves.
fn read_array(path: &Path) -> Result<HostArray> {
    let len = path.file_stem().unwrap().to_str().unwrap().parse().unwrap();
    HostArray::from_items(&vec![0.5f32; len])
}

fn harness() -> Harness {
    // The test runner shows this only for tests that fail.
    warpsmith_harness::print_with(|text| println!("{text}"));
    Harness::new([Box::new(sums::HalfSums) as _]).reading_arrays_with(read_array)
}

/// Runs the words of `line`, then those of `paths`.
fn run(line: &str, paths: &[&Path]) -> Result<Exit> {
    let words = ["harness"].into_iter().chain(line.split_whitespace()).map(Path::new);
    harness().run_words(words.chain(paths.iter().copied()))
}

fn results(line: &str) -> (Exit, Results) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("results.json");
    let exit =
        run(&format!("{line} --json-out"), &[&path]).unwrap_or_else(|error| Exit::of(&error));
    (exit, Results::load(&path).unwrap())
}

/// The message with which a command line is refused as bad usage.
fn refusal(line: &str, paths: &[&Path]) -> String {
    let error = run(line, paths).unwrap_err();
    assert_eq!(Exit::of(&error), Exit::Usage, "{error}");
    error.to_string()
}
