//! The subcommands, for `warpsmith` and for users' own benchmark binaries alike.

mod arguments;
mod axis_flags;
mod bench;
mod compare;
mod list;
mod report;
mod tune;

pub use arguments::{BenchArgs, Selection, VerifyArgs, parse_duration};
pub use axis_flags::AxisFlags;
pub use compare::CompareArgs;
pub use report::ReportArgs;
pub use tune::TuneArgs;

use crate::plan::{Basis, Operation, choose, plan};
use crate::{Case, Description, Exit, HostArray, Suite};
use clap::{Parser, Subcommand};
use std::{ffi::OsString, path::Path, process::ExitCode, sync::Arc};
use warpsmith_runtime::{Error, Result, require};

/// A set of operations, and the commands that work on them.
pub struct Harness {
    operations: Vec<Operation>,
    read_array: fn(&Path) -> Result<HostArray>,
}

/// The subcommands. A program with more of its own flattens this into its enum.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show the operations, with their axes, inputs and outputs
    List {
        /// Operations, aliases or globs to show in full
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Check results against the CPU reference, edge sizes included
    #[command(after_help = examples(&["verify --quick", "verify 'segmented_*' --type f32"]))]
    Verify(VerifyArgs),
    /// Verify, then time beside the peer
    #[command(after_help = examples(&["bench scan --n 2^10:2^28:x4 --type u32,f32", "bench radix_sort --input keys.npy", "bench --survey --seed 7 --json-out survey.json"]))]
    Bench(BenchArgs),
    /// Search for the fastest configs, and save them where the library reads them
    #[command(after_help = examples(&["tune scan --type f32 --budget 60s"]))]
    Tune(TuneArgs),
    /// Compare two result files; exits 3 on a regression
    #[command(after_help = examples(&["compare old.json new.json --threshold 3"]))]
    Compare(CompareArgs),
    /// Turn result files into one HTML page, or one SVG chart
    #[command(after_help = examples(&["report new.json -o report.html"]))]
    Report(ReportArgs),
}

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".into(), |text, line| format!("{text}\n  warpsmith {line}"))
}

/// Verifies, times and tunes GPU kernels
#[derive(Parser)]
struct Standalone {
    #[command(subcommand)]
    command: Command,
}

impl Harness {
    /// A harness for these operations, which are listed and run in this order.
    pub fn new(suites: impl IntoIterator<Item = Box<dyn Suite>>) -> Self {
        let operations =
            suites.into_iter().map(|suite| Operation { description: suite.describe(), suite });
        let read_array =
            |_: &Path| Err(Error::InvalidArgument("this program reads no array files".into()));
        Self { operations: operations.collect(), read_array }
    }

    /// Says how `--input` files are read.
    pub fn reading_arrays_with(self, read_array: fn(&Path) -> Result<HostArray>) -> Self {
        Self { read_array, ..self }
    }

    /// The whole of a benchmark binary's `main`.
    pub fn main(&self) -> ExitCode {
        Exit::report(self.run(&self.parse::<Standalone>().command))
    }

    /// Runs a command line, of which the first word is the program.
    pub fn run_words(
        &self,
        words: impl IntoIterator<Item: Into<OsString> + Clone>,
    ) -> Result<Exit> {
        let parsed = self.try_parse_from::<Standalone>(words);
        self.run(&parsed.map_err(|error| Error::InvalidArgument(error.to_string()))?.command)
    }

    /// As [`Parser::parse`], with a flag for each axis wherever `P` flattens [`AxisFlags`].
    pub fn parse<P: Parser>(&self) -> P {
        self.try_parse_from(std::env::args_os()).unwrap_or_else(|error| error.exit())
    }

    /// [`parse`](Self::parse) for given words, which returns its error.
    pub fn try_parse_from<P: Parser>(
        &self,
        words: impl IntoIterator<Item: Into<OsString> + Clone>,
    ) -> Result<P, clap::Error> {
        P::from_arg_matches(&self.command::<P>().try_get_matches_from(words)?)
    }

    /// What [`parse`](Self::parse) parses by.
    pub fn command<P: Parser>(&self) -> clap::Command {
        axis_flags::add(P::command(), &self.operations)
    }

    /// Runs a subcommand. Give the outcome to [`Exit::report`].
    pub fn run(&self, command: &Command) -> Result<Exit> {
        match command {
            Command::List { names } => list::run(&self.operations, names),
            Command::Verify(arguments) => bench::verify(self, arguments),
            Command::Bench(arguments) => bench::bench(self, arguments),
            Command::Tune(arguments) => tune::run(&self.operations, arguments),
            Command::Compare(arguments) => compare::run(arguments),
            Command::Report(arguments) => report::run(arguments),
        }
    }

    /// The one operation that `name` selects.
    pub fn operation(&self, name: &str) -> Result<(&dyn Suite, &Description)> {
        let chosen = choose(&self.operations, &[name.into()])?;
        require!(chosen.len() == 1, "`{name}` matches {} operations; name one", chosen.len());
        Ok((&*chosen[0].operation.suite, &chosen[0].operation.description))
    }

    /// The one case of an operation that the user's arrays and flags describe.
    pub fn case_of(&self, name: &str, axes: &AxisFlags, arrays: &[Arc<HostArray>]) -> Result<Case> {
        let selection =
            Selection { names: vec![name.into()], axes: axes.clone(), ..Selection::default() };
        let mut plan = plan(&self.operations, &selection, Basis::Arrays(arrays))?;
        require!(plan.len() == 1, "give one operation, and one value for each axis");
        Ok(plan.remove(0).case)
    }
}
