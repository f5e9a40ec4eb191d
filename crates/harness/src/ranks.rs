//! Timing and recording work that several ranks do together, which no [`Suite`](crate::Suite) can.
//!
//! ```
//! use warpsmith_harness::ranks::{Clock, time_in_step};
//!
//! let device = warpsmith_runtime::Device::new()?;
//! let items = device.alloc::<u32>(1000)?;
//! let clear = || device.fill_bytes(&items, 0);
//! let timing = time_in_step(&device, Clock::Device(&clear), &clear, Ok)?;
//! assert!(timing.samples > 0);
//! # Ok::<(), warpsmith_runtime::Error>(())
//! ```

pub use crate::command::parse_duration;
pub use crate::print::figure;

use crate::Exit;
use crate::measure::{CALLS_PER_BATCH, Stopwatch, estimate};
use crate::print::{Format, ResultFiles, say, table};
use crate::record::{Context, Results, Row, Status, Summary, Timing};
use std::path::PathBuf;
use warpsmith_runtime::{CacheState, Device, Result};

/// The most samples after the first, and the time that they may take together.
const MORE_SAMPLES: usize = 10;
const MORE_US: f64 = 250e3;

/// What is timed.
#[derive(Clone, Copy)]
pub enum Clock<'a> {
    /// The call's work on the device, straight after that of this warm-up.
    Device(&'a dyn Fn() -> Result),
    /// The call itself, as the mean of a batch.
    Host,
}

/// Times a call that all ranks must make equally often. The cache stays hot.
///
/// `slowest` takes the microseconds of this rank's first sample and gives those of the slowest rank.
pub fn time_in_step(
    device: &Device,
    clock: Clock,
    call: &dyn Fn() -> Result,
    slowest: impl FnOnce(f64) -> Result<f64>,
) -> Result<Timing> {
    let restore = match clock {
        Clock::Device(warm_up) => Some(Box::new(warm_up) as Box<dyn Fn() -> Result>),
        Clock::Host => None,
    };
    let host_batch = restore.is_none().then_some(CALLS_PER_BATCH);
    let stopwatch = Stopwatch { device, cache: CacheState::Hot, restore, host_batch };
    let (start, mut samples) = (std::time::Instant::now(), [Vec::new()]);
    stopwatch.sample(&[call], 1, &mut samples)?;
    let affordable = MORE_US / slowest(start.elapsed().as_secs_f64() * 1e6)?;
    stopwatch.sample(&[call], MORE_SAMPLES.min(affordable as usize), &mut samples)?;
    Ok(estimate(&samples[0]))
}

/// The flags that name result files.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Outputs {
    /// Write the results as JSON, which `compare` and `report` read
    #[arg(long, value_name = "FILE")]
    json_out: Option<PathBuf>,
    /// Write the results as CSV
    #[arg(long, value_name = "FILE")]
    csv_out: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit_out: Option<PathBuf>,
}

/// The rows of a run, as the one rank that reports keeps them.
pub struct Recording {
    /// What was recorded so far.
    pub results: Results,
    files: ResultFiles,
}

impl Outputs {
    /// Fails if a file cannot be written.
    pub fn check(&self) -> Result {
        self.files().map(drop)
    }

    /// Prints the lines that go above a table, and starts a recording.
    pub fn record(&self, context: Context) -> Result<Recording> {
        say(table::context(&context));
        Ok(Recording { results: Results::new(context), files: self.files()? })
    }

    fn files(&self) -> Result<ResultFiles> {
        let paths = [&self.json_out, &self.csv_out, &self.junit_out];
        let files = [Format::Json, Format::Csv, Format::Junit].into_iter().zip(paths);
        let files = files.filter_map(|(format, path)| Some((format, path.clone()?)));
        ResultFiles::new(files.collect(), &[])
    }
}

impl Recording {
    /// Adds a row, to the files too.
    pub fn add(&mut self, row: Row) -> Result {
        self.results.rows.push(row);
        self.files.update(&self.results)
    }

    /// Prints all rows in the table of `bench`, or of `verify` if none is timed.
    pub fn print_table(&self) {
        let rows = || self.results.rows.iter();
        let width = rows().map(|row| row.short_title().chars().count()).max().unwrap_or(0);
        let is_timed = rows().any(|row| row.time_us.is_some());
        let layout = table::Layout::new(width, is_timed, rows().any(|row| row.must.is_some()));
        say(format!("\n{}", layout.heading()));
        rows().for_each(|row| say(layout.row(row)));
    }

    /// Prints the summary, writes the files, and gives the exit code that the rows call for.
    pub fn finish(self) -> Result<Exit> {
        say(format!("\n{}", table::summary(&self.results.context, &Summary::of(&self.results))));
        self.files.write(&self.results)?;
        let exits = self.results.rows.iter().map(|row| match row.status {
            Status::Wrong => Exit::Wrong,
            Status::Error => Exit::Environment,
            _ => Exit::Fine,
        });
        Ok(exits.max().unwrap_or(Exit::Fine))
    }
}
