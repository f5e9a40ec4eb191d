//! Passes of several iterations each, queued in batches.
//!
//! The device tests every iteration's residual. Once one is small enough, the passes that are already
//! queued do nothing, so the field that its pass started from is still there. The host then has that
//! pass made again, with fewer steps.
//!
//! Among ranks, a pass's sums travel with the next pass's halos, while that one's interior is under
//! way. The verdict so comes one pass late, which takes a third array.

mod config;
mod passes;
mod rows;
mod sums;
mod sweep;
mod tiles;

use crate::convergence::Convergence;
use crate::exchange::Exchange;
use crate::solver::Run;
use crate::{Options, Solver};
use passes::{Passes, Region};
use std::time::Instant;
use warpsmith_runtime::{Device, Result, trace};

/// The passes between two looks of the host.
const BATCH: usize = 64;

pub(crate) fn solve(
    solver: &mut Solver,
    device: &Device,
    options: &Options,
    convergence: &mut Convergence,
) -> Result<Run> {
    let arrays = if solver.world.ranks() == 1 { 2 } else { 3 };
    let added = add_fields(solver, arrays);
    solver.world.agree(added)?;
    let (run, passes) = {
        let passes = Passes::new(solver, device, convergence.greatest_final_sum(solver.precision))?;
        Exchange::open(solver, options.halo, passes.depth, |exchange| {
            let start = Instant::now();
            let count = iterate(&passes, exchange, options.iterations, convergence)?;
            let (time, traversals) =
                (start.elapsed(), count * (2 + usize::from(solver.forcing.is_some())));
            let interior = || passes.sweep(Region::Interior, count, passes.depth);
            let overlap = || exchange.time_overlap(passes.field(count), interior);
            let overlap = options.times_overlap.then(overlap).transpose()?.flatten();
            Ok((Run { time, traversals, overlap }, count))
        })?
    };
    solver.fields.rotate_left(passes % arrays);
    Ok(run)
}

fn add_fields(solver: &mut Solver, count: usize) -> Result {
    while solver.fields.len() < count {
        let field = &solver.fields[0];
        let spare = solver.device.alloc_raw(field.element(), field.len())?;
        solver.device.copy(field, &spare)?;
        solver.fields.push(spare);
    }
    Ok(())
}

/// Gives the number of passes that led to the final field.
fn iterate(
    passes: &Passes,
    exchange: &Exchange,
    most: usize,
    convergence: &mut Convergence,
) -> Result<usize> {
    // The residual of iteration 0 takes a step, whose result is dropped.
    let (depth, planned) = (passes.depth, most.max(1));
    let steps_of = |pass: usize| planned.saturating_sub(pass.saturating_mul(depth)).min(depth);
    let mut turns = 0..planned.div_ceil(depth).saturating_add(1);
    while !convergence.is_over() {
        let mut judged = 0;
        for pass in turns.by_ref().take(BATCH) {
            let _range = trace::range("Iterations");
            let (steps, earlier) = (steps_of(pass), pass.checked_sub(1).map_or(0, steps_of));
            let sums = exchange.sums();
            if let Some([own, _]) = sums {
                passes.add_up_tiles(earlier, own)?;
            }
            exchange.around(passes.field(pass), || passes.sweep(Region::Interior, pass, steps))?;
            passes.judge(earlier, sums.map(|[_, all]| all), judged)?;
            passes.sweep(Region::Rim, pass, steps)?;
            judged += earlier;
        }
        exchange.sync()?;
        convergence.extend(&passes.totals(judged)?)?;
    }
    let iterations = convergence.iterations();
    passes.set_stopped(false)?;
    if iterations < most {
        let (pass, steps) = (iterations / depth, iterations % depth);
        passes.sweep(Region::Interior, pass, steps)?;
        passes.sweep(Region::Rim, pass, steps)?;
    }
    exchange.sync().map(|()| iterations.div_ceil(depth))
}
