//! The steps of `bench` one by one, for a program that plans its own cases and prints its own rows.

use crate::exit::contain;
use crate::measure::{Effort, Monitor};
use crate::record::{Context, Limit, Row};
use crate::runner::{Outcome, Runner, Timer, fail};
use crate::{Case, Conditions, Exit, Prepared, Suite, Variant};
use warpsmith_runtime::{CacheState, Device, Result};

/// Prepares, checks and times cases on one device. A failure or a panic ends only its own row.
///
/// ```no_run
/// use warpsmith_harness::{Examiner, Suite, Variant};
/// # fn time(suite: &dyn Suite) -> warpsmith_runtime::Result {
/// let examiner = Examiner::new(warpsmith_runtime::Device::new()?, 42);
/// let prepared = examiner.prepare(suite, &suite.describe().case([("n", "2^20")])?)?;
/// let mut outcome = examiner.check(&prepared, &Variant::Automatic, true);
/// examiner.time(&prepared, [(&Variant::Automatic, &mut outcome)], true, true);
/// println!("{:?} µs", outcome.0.time_us);
/// # Ok(()) }
/// ```
pub struct Examiner {
    /// Where cases run.
    pub device: Device,
    /// What inputs are generated from.
    pub seed: u64,
    /// How their data and checks differ from their suite's own.
    pub conditions: Conditions,
    timer: Timer,
}

impl Examiner {
    /// With the defaults of `bench`. The hardware's limit is not measured.
    pub fn new(device: Device, seed: u64) -> Self {
        let timer = Timer {
            cache: CacheState::Cold,
            effort: Effort::default(),
            limit: Limit { bytes_per_second: f64::INFINITY, floor_us: 0.0 },
            monitor: Monitor::of(device.info()),
        };
        Self { device, seed, conditions: Conditions::default(), timer }
    }

    /// Says how calls are timed.
    pub fn timing(self, cache: CacheState, effort: Effort) -> Self {
        Self { timer: Timer { cache, effort, ..self.timer }, ..self }
    }

    /// Generates a case's arrays, and puts them on the device.
    pub fn prepare(&self, suite: &dyn Suite, case: &Case) -> Result<Prepared> {
        contain(|| Prepared::under(&self.conditions, suite, case, &self.device, self.seed, &[]))
    }

    /// Runs one variant, and checks it if it `verifies`. The row has no identity and no times.
    pub fn check(&self, prepared: &Prepared, variant: &Variant, verifies: bool) -> Outcome {
        let mut outcome = (Row::default(), Exit::Fine);
        if let Err(error) = contain(|| self.runner(verifies).check(prepared, variant, &mut outcome))
        {
            fail(&mut outcome, &error);
        }
        outcome
    }

    /// Times in turn those variants whose check found no fault, and the peer if it `has_peer`. That
    /// is checked first if it `verifies`.
    pub fn time<'a>(
        &self,
        prepared: &Prepared,
        entrants: impl IntoIterator<Item = (&'a Variant, &'a mut Outcome)>,
        has_peer: bool,
        verifies: bool,
    ) {
        let runner = Runner { has_peer, ..self.runner(verifies) };
        runner.time_right_ones(prepared, &self.timer, entrants, &mut Context::default());
    }

    fn runner(&self, verifies: bool) -> Runner<'_> {
        Runner {
            device: &self.device,
            variants: &[],
            arrays: &[],
            files: Vec::new(),
            verifies,
            has_peer: false,
            timer: None,
            command: Vec::new(),
        }
    }
}
