//! Verifies, times and tunes GPU kernels. It knows no operation: each is a [`Suite`].

mod data;
mod suite;

pub use data::{Distribution, Expected, HostArray, Mismatch, rounding_bound};
pub use suite::{
    Alias, Axis, Case, CaseSet, Description, Group, Input, Peer, Port, Prepared, Setup, Suite,
    Target, Trial, Value, Work, rehearse,
};
