//! The tunable choices of the fused kernel.

use crate::Solver;
use crate::part::MARGIN;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::Capabilities;
use warpsmith_runtime::tuning::{Config, Problem};

/// The 32-bit registers of a multiprocessor, and those of a thread besides its rows and sums.
const REGISTERS: u32 = 1 << 16;
const SPARE_REGISTERS: u32 = 40;
/// Below so many points there are too few strips of the usual width to fill a GPU.
const SMALL_CLASS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct SweepConfig {
    /// The iterations of a pass.
    pub steps: u32,
    /// Of a thread.
    pub columns: u32,
    /// The rows that are on their way from memory. With an even number, none moves between registers.
    pub rows_ahead: u32,
}

impl SweepConfig {
    /// Its second type is that of the right-hand side, if there is one.
    pub fn problem(solver: &Solver) -> Problem {
        let element = solver.precision.element();
        Problem::new(element, solver.forcing.as_ref().map(|_| element), solver.part.own().len())
    }

    /// The columns on either side of a strip that go stale during a pass, in whole threads.
    pub fn fringe(self) -> u32 {
        self.steps.next_multiple_of(self.columns)
    }

    /// The columns of a warp that come out right.
    pub fn strip(self, lanes: u32) -> u32 {
        (lanes * self.columns).saturating_sub(2 * self.fringe())
    }

    /// What the registers allow, in fours: one for each scheduler.
    pub fn warps_per_multiprocessor(self, problem: &Problem) -> u32 {
        let rows =
            2 * self.steps + 2 * self.rows_ahead + 2 + 2 * u32::from(problem.second.is_some());
        let words = (rows * self.columns + self.steps) * problem.element.size() as u32 / 4;
        (REGISTERS / 32 / (words + SPARE_REGISTERS) / 4 * 4).min(20)
    }
}

impl Config for SweepConfig {
    const KERNEL: &'static str = "jacobi";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let columns = if problem.size_class <= SMALL_CLASS && device.lanes == 32 { 2 } else { 4 };
        Self { steps: device.lanes.min(8), columns, rows_ahead: 2 }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        let shapes = [2, 4, 8]
            .into_iter()
            .flat_map(|columns| [4, 6, 8, 10, 12, 16].map(|own| (own, columns)));
        shapes
            .flat_map(|(steps, columns)| {
                [2, 4].map(|rows_ahead| Self { steps, columns, rows_ahead })
            })
            .collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        let Self { steps, columns, rows_ahead } = *self;
        if !(1..=MARGIN as u32).contains(&steps) || !(1..=8).contains(&rows_ahead) {
            return Err(format!("there are 1 to {MARGIN} steps, and 1 to 8 rows ahead"));
        }
        if ![1, 2, 4, 8].contains(&columns) {
            return Err("a thread has 1, 2, 4 or 8 columns".into());
        }
        if self.strip(device.lanes) == 0 {
            return Err(format!("no column of a warp outlasts {steps} steps"));
        }
        let fits = self.warps_per_multiprocessor(problem) >= 8;
        fits.then_some(()).ok_or("the rows do not fit in a thread's registers".into())
    }
}
