//! `--save-workspace`: a row's arrays as text.

use crate::destinations::Destinations;
use crate::profiler::input::Flags;
use crate::profiler::kernels::{Kernel, Task};
use crate::profiler::operations::Translation;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;
use warpsmith::Result;
use warpsmith_harness::HostArray;

/// Writes each into the current folder, with a line for each row of a matrix.
pub fn save_workspace(
    flags: &Flags,
    task: &Task,
    translation: &Translation,
    kernel: &Kernel,
    arrays: Vec<(String, Arc<HostArray>)>,
) -> Result {
    let stem =
        format!("{}_{}_{}", flags.branded(&kernel.name), flags.brand(), task.problem.number());
    let paths = Vec::from_iter(arrays.iter().map(|(name, _)| {
        let name =
            if name.starts_with("expected") { "Reference".into() } else { name.to_uppercase() };
        PathBuf::from(format!("{stem}_{name}.mat"))
    }));
    Destinations::new(&paths)?.write(|number, file| {
        let (name, array) = &arrays[number];
        let tensor = ["a", "b"].iter().position(|own| own == name).unwrap_or(2);
        let length = translation.line_lengths.map(|lengths| lengths[tensor] as usize);
        write(array, length, task.operands.tensors[tensor].layout == "column", BufWriter::new(file))
    })?;
    for path in paths.iter().filter(|_| flags.verbose) {
        crate::say(format!("wrote '{}'", path.display()));
    }
    Ok(())
}

/// The array's last two dimensions are lines and their items, of which `length` are not padding.
fn write(
    array: &HostArray,
    length: Option<usize>,
    are_columns: bool,
    mut out: impl Write,
) -> io::Result<()> {
    let mut sides = array.shape().iter().rev().copied();
    let (pitch, lines) = (sides.next().unwrap_or(1), sides.next().unwrap_or(1));
    let (along, across) = ((length.unwrap_or(pitch), 1), (lines, pitch));
    let ((rows, down), (columns, right)) =
        if are_columns { (along, across) } else { (across, along) };
    for matrix in 0..sides.product() {
        for row in 0..rows {
            let start = matrix * lines * pitch + row * down;
            let items = (0..columns).map(|column| array.float(start + column * right).to_string());
            writeln!(out, "{}", Vec::from_iter(items).join(","))?;
        }
    }
    out.flush()
}
