//! Verifies, times and tunes GPU kernels. It knows no operation: each is a [`Suite`].
//!
//! A benchmark binary is a list of suites. It gets the subcommands, flags and outputs of `warpsmith`:
//!
//! ```no_run
//! # let suites = Vec::new();
//! let exit_code = warpsmith_harness::Harness::new(suites).main();
//! ```
//!
//! `examples/saxpy.rs` is a whole one, for a kernel of its own.

mod command;
mod comparison;
mod data;
mod examiner;
mod exit;
mod measure;
mod plan;
mod print;
pub mod ranks;
pub mod record;
mod report;
mod runner;
mod suite;
mod tune;

pub use command::{
    AxisFlags, BenchArgs, Command, CompareArgs, Harness, ReportArgs, Selection, TuneArgs,
    VerifyArgs,
};
pub use data::{
    Distribution, Expected, HostArray, Law, Mismatch, Recipe, Tolerance, rounding_bound,
};
pub use examiner::Examiner;
pub use exit::{Exit, contain, interrupted};
pub use measure::Effort;
pub use plan::{Part, Variant};
pub use print::{check_outputs, inert_cell, print_with};
pub use runner::Outcome;
pub use suite::notation::{MAX_CASES, parse_count, parse_counts};
pub use suite::{
    Alias, Axis, Case, CaseSet, Conditions, Description, Group, Input, POISONS, Peer, Port,
    Prepared, Setup, Suite, Target, Trial, Value, Work, rehearse,
};
