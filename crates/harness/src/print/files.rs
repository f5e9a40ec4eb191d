//! The result files, which are whole and valid at every moment of a run.

use crate::record::Results;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use warpsmith_runtime::{Error, Result, file, require};

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Json,
    Csv,
    Junit,
}

impl Format {
    pub fn render(self, results: &Results) -> std::io::Result<Vec<u8>> {
        match self {
            Self::Json => Ok((serde_json::to_string_pretty(results)? + "\n").into_bytes()),
            Self::Csv => super::csv::render(results),
            Self::Junit => super::junit::render(results),
        }
    }
}

pub struct ResultFiles {
    files: Vec<(Format, PathBuf)>,
    next_update: Instant,
}

impl ResultFiles {
    /// Fails now, not after the run, if a file cannot be written.
    pub fn new(files: Vec<(Format, PathBuf)>, inputs: &[PathBuf]) -> Result<Self> {
        check_outputs(files.iter().map(|(_, path)| path), inputs)?;
        Ok(Self { files, next_update: Instant::now() })
    }

    /// Writes them, unless the run has grown so long that rewriting would be most of its time.
    pub fn update(&mut self, results: &Results) -> Result {
        const FREE: Duration = Duration::from_millis(20);
        let start = Instant::now();
        if start >= self.next_update {
            self.write(results)?;
            self.next_update = Instant::now() + 10 * start.elapsed().saturating_sub(FREE);
        }
        Ok(())
    }

    pub fn write(&self, results: &Results) -> Result {
        self.files.iter().try_for_each(|(format, path)| {
            write_output(path, &format.render(results).map_err(|error| unwritable(path, error))?)
        })
    }
}

/// Fails unless each output can be written without replacing an input or another output.
///
/// ```
/// let paths = ["rows.csv".into()];
/// assert!(warpsmith_harness::check_outputs(&paths, &paths).is_err());
/// ```
pub fn check_outputs<'a>(
    outputs: impl IntoIterator<Item = &'a PathBuf>,
    inputs: &[PathBuf],
) -> Result {
    let resolve = |path: &PathBuf| {
        path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.clone())
    };
    let mut taken: Vec<_> = inputs.iter().map(resolve).collect();
    for path in outputs {
        file::check_writable(path).map_err(|error| unwritable(path, error))?;
        require!(
            !taken.contains(&resolve(path)),
            "{} is also an input or another output",
            path.display()
        );
        taken.push(resolve(path));
    }
    Ok(())
}

pub fn write_output(path: &Path, bytes: &[u8]) -> Result {
    file::write_whole(path, bytes).map_err(|error| unwritable(path, error))
}

fn unwritable(path: &Path, error: std::io::Error) -> Error {
    Error::InvalidArgument(format!("cannot write {}: {error}", path.display()))
}
