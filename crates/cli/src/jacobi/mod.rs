//! `jacobi`: the solver, with the flags and the output of jacobi-hip.

mod flags;
mod heat_map;
mod problem;
mod summary;

pub use flags::Arguments;

use crate::destinations::Destinations;
use crate::npy;
use problem::Problem;
use std::io::Write;
use summary::Summary;
use warpsmith::comm::World;
use warpsmith::jacobi::{Outcome, Solver};
use warpsmith::{Device, ElementType, Result};
use warpsmith_harness::{Exit, HostArray};

/// What rank 0 has at the end.
struct Solved {
    summary: Summary,
    outcome: Outcome,
    /// Empty unless a file needs it.
    field: HostArray,
    destinations: Destinations,
}

#[derive(Clone, Copy)]
enum Output {
    Field,
    HeatMap,
    Results,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let Arguments { output, heat_map, json_out, .. } = arguments;
    let named = [(Output::Field, output), (Output::HeatMap, heat_map), (Output::Results, json_out)];
    let (outputs, paths): (Vec<_>, Vec<_>) =
        named.into_iter().filter_map(|(output, path)| Some((output, path.clone()?))).unzip();
    let [across, up] = arguments.topology();
    // Threads share it. Its error waits for the ranks, since processes may not all have the files.
    let problem = Problem::read(arguments);
    let solved = World::run(across.saturating_mul(up), |world| {
        let problem = world.agree(problem.as_ref().map_err(Clone::clone))?;
        let destinations = (world.rank() == 0).then(|| Destinations::new(&paths));
        solve(world, arguments, problem, world.agree(destinations.transpose())?)
    })?;
    // The other ranks have left by now, so none waits for the disk.
    for Solved { summary, outcome, field, destinations } in solved.into_iter().flatten() {
        destinations.write(|number, mut file| match outputs[number] {
            Output::Field => npy::write(&field, file),
            Output::HeatMap => heat_map::write(&field, file),
            Output::Results => {
                file.write_all(format!("{:#}\n", summary.to_json(arguments, &outcome)).as_bytes())
            }
        })?;
    }
    Ok(Exit::Fine)
}

/// The rank that has the `destinations` reports.
fn solve(
    world: &World,
    arguments: &Arguments,
    problem: &Problem,
    destinations: Option<Destinations>,
) -> Result<Option<Solved>> {
    let (topology, element) = (arguments.topology(), arguments.element.unwrap_or(ElementType::F64));
    let device =
        world.agree(Device::for_local_rank(arguments.device.as_deref(), world.local_rank()))?;
    let mut solver = Solver::new(world, &device, &problem.equation(), topology, element)?;
    let summary = Summary { topology, size: problem.size, element, device: device.info().clone() };
    let (reports, mut printed) = (destinations.is_some(), 0);
    if reports {
        summary.print_start(solver.own().map(|side| side.len()));
    }
    let outcome = solver.solve(&device, &arguments.options(), |residuals| {
        if reports {
            summary::print_residuals(residuals, &mut printed);
        }
    })?;
    if reports {
        summary.print_end(&outcome);
    }
    let is_wanted = arguments.output.is_some() || arguments.heat_map.is_some();
    let [x, y] = if reports && is_wanted { problem.size } else { [0; 2] };
    let mut field = world.agree(HostArray::zeroed(element, &[y, x]))?;
    match element {
        _ if !is_wanted => {}
        ElementType::F32 => solver.gather(field.items_mut::<f32>()?)?,
        _ => solver.gather(field.items_mut::<f64>()?)?,
    }
    Ok(destinations.map(|destinations| Solved { summary, outcome, field, destinations }))
}
