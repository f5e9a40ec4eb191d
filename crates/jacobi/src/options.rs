//! How to solve, and what came of it.

use serde::{Deserialize, Serialize};
use std::time::Duration;
use warpsmith_comm::Transport;

/// How the iterations are made. Both methods give the same field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    /// Several iterations in each pass through memory; the device tests for convergence.
    Fused,
    /// jacobi-hip's: a pass each for the stencil, the update and the norm; the host tests.
    Plain,
}

/// Who carries the edges of a rank's part to its neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Halo {
    /// The hosts, by MPI between processes.
    Host,
    /// Kernels, by that transport or else the best. It needs CUDA.
    Device(Option<Transport>),
}

/// The settings of a solve, which all ranks give alike. The defaults are jacobi-hip's limits.
///
/// ```
/// let options = warpsmith_jacobi::Options { iterations: 50_000, ..Default::default() };
/// assert!(options.tolerance < 1e-5);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The most iterations (1000).
    pub iterations: usize,
    /// It stops after the first iteration whose residual is at most this (1e-5 as an `f32`).
    pub tolerance: f64,
    /// Fused unless set.
    pub method: Method,
    /// By the hosts unless set.
    pub halo: Halo,
    /// Whether to measure the [`Overlap`] afterwards, in a few more passes (no).
    pub times_overlap: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            iterations: 1000,
            tolerance: 1e-5f32.into(),
            method: Method::Fused,
            halo: Halo::Host,
            times_overlap: false,
        }
    }
}

/// What a solve did. The [crate](crate) has an example.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// `sqrt(dx dy Σ r²) / (X Y)` for each iteration from 0, where `r = f + Δu` before its update. So the
    /// first two are equal.
    pub residuals: Vec<f64>,
    /// Of the iterations on this rank, without set-up or compiling.
    pub time: Duration,
    /// What the method's passes read and write on all ranks, each array once and halos left out.
    pub bytes: f64,
    /// If it was asked for and there are several ranks.
    pub overlap: Option<Overlap>,
}

impl Outcome {
    /// The updates that the field has had.
    pub fn iterations(&self) -> usize {
        self.residuals.len() - 1
    }
}

/// How far one exchange of halos hides behind the work on the interior. Times are means of all ranks.
///
/// ```
/// let [exchange, interior, both] = [40, 100, 110].map(std::time::Duration::from_micros);
/// let overlap = warpsmith_jacobi::Overlap { exchange, interior, both };
/// assert!((overlap.hidden_share() - 0.75).abs() < 1e-9);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overlap {
    /// Alone, from packing to unpacking.
    pub exchange: Duration,
    /// Alone.
    pub interior: Duration,
    /// Together.
    pub both: Duration,
}

impl Overlap {
    /// The share of the exchange that adds no time, from 0 to 1.
    pub fn hidden_share(&self) -> f64 {
        (1.0 - self.both.saturating_sub(self.interior).div_duration_f64(self.exchange)).max(0.0)
    }
}
