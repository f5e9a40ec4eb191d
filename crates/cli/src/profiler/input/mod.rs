//! From the command line and its files to the problems that are asked for.

mod argument;
mod distribution;
mod files;
mod flags;
mod given;
mod sweep;

pub use argument::Argument;
pub use flags::{CUTLASS, Flags, HYTLASS, Mode, Provider, Saving};
pub use sweep::{Problem, Sweep, sweeps};
