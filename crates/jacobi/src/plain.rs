//! jacobi-hip's method: a pass each for the stencil, the update and the norm, and then a trip to the host.

use crate::convergence::Convergence;
use crate::exchange::Exchange;
use crate::part::Rectangle;
use crate::solver::Run;
use crate::stencil::{Precision, Real, Stencil, THREADS};
use crate::{Options, Solver};
use cubecl::prelude::*;
use std::time::Instant;
use warpsmith_primitives::{Primitives, Source, Sum};
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Device, RawBuffer, Result, trace};

/// The stencil reads and writes an array, the update reads three and writes two, and the norm reads one.
const TRAVERSALS: usize = 8;

pub(crate) fn solve(
    solver: &Solver,
    device: &Device,
    options: &Options,
    convergence: &mut Convergence,
) -> Result<Run> {
    let Solver { world, part, precision, .. } = solver;
    let (field, own) = (&solver.fields[0], part.own());
    let zeros = |len: usize| {
        let (scratch, [bytes]) = device.scratch([len * precision.size()])?;
        device.fill_bytes(&bytes, 0)?;
        Result::Ok((bytes.reinterpret(precision.element())?, scratch))
    };
    let unforced = solver.forcing.is_none().then(|| zeros(field.len())).transpose();
    let arrays = || Ok((unforced?, zeros(field.len())?, zeros(field.len())?, zeros(1)?));
    let (unforced, (stencils, _first), (changes, _second), (sum, _third)) = world.agree(arrays())?;
    let forcing = solver.forcing.as_ref().or(unforced.as_ref().map(|zeros| &zeros.0));
    let forcing = forcing.expect("one of the two is there");
    let passes = Passes { solver, device, forcing, stencils, changes, sum };
    let interior = part.interior(1, 1);
    let rim = own.around(&interior);

    // Updating the stencils in place of the field gives a residual and does no harm.
    let compiled = passes.apply_stencil(&own).and_then(|()| passes.update(&passes.stencils));
    world.agree(compiled.and_then(|()| passes.add_up()))?;
    Exchange::open(solver, options.halo, 1, |exchange| {
        let apply_stencil = || {
            exchange.around(field, || passes.apply_stencil(&interior))?;
            rim.iter().try_for_each(|side| passes.apply_stencil(side))
        };
        let sum_after_updating = |field| {
            apply_stencil().and_then(|()| passes.update(field))?;
            passes.add_up().and_then(|()| exchange.sync())?;
            let all = world.all_gather(&precision.download(device, &passes.sum)?[0].to_bits())?;
            Result::Ok(all.into_iter().map(f64::from_bits).sum::<f64>())
        };
        // Iterations 0 and 1 share their residual, which decides whether there is an update at all.
        convergence.extend(&[sum_after_updating(&passes.stencils)?])?;
        let start = Instant::now();
        if convergence.iterations() == 1 {
            sum_after_updating(field)?;
        }
        while !convergence.is_over() {
            let _range = trace::range("Iteration");
            convergence.extend(&[sum_after_updating(field)?])?;
        }
        let (time, traversals) = (start.elapsed(), TRAVERSALS * convergence.iterations());
        let overlap = || exchange.time_overlap(field, || passes.apply_stencil(&interior));
        Ok(Run {
            time,
            traversals,
            overlap: options.times_overlap.then(overlap).transpose()?.flatten(),
        })
    })
}

/// The arrays are padded like the field. `changes` stays 0 in the padding.
struct Passes<'a> {
    solver: &'a Solver,
    device: &'a Device,
    forcing: &'a RawBuffer,
    stencils: RawBuffer,
    changes: RawBuffer,
    sum: RawBuffer,
}

impl Passes<'_> {
    fn apply_stencil(&self, points: &Rectangle) -> Result {
        let Solver { precision, fields, .. } = self.solver;
        let area = self.area(points);
        let arguments = (&fields[0], &self.stencils, area, self.solver.weights());
        // SAFETY: the points are own ones, and their neighbours are within the margin.
        unsafe { self.device.launch(apply_stencil::expand, area.blocks(), arguments, *precision) }
    }

    fn update(&self, field: &RawBuffer) -> Result {
        let area = self.area(&self.solver.part.own());
        let arguments = (self.forcing, &self.stencils, &self.changes, field, area);
        // SAFETY: each thread keeps to one own point.
        unsafe {
            self.device.launch(update::expand, area.blocks(), arguments, self.solver.precision)
        }
    }

    fn add_up(&self) -> Result {
        let Self { device, changes, sum, .. } = self;
        match self.solver.precision {
            Precision::Single => {
                let squares =
                    Source::from(&changes.typed::<f32>()?).map::<f32, _>(square::expand::<f32>);
                device.reduce(squares, &sum.typed::<f32>()?, Sum)
            }
            Precision::Double => {
                let squares =
                    Source::from(&changes.typed::<f64>()?).map::<f64, _>(square::expand::<f64>);
                device.reduce(squares, &sum.typed::<f64>()?, Sum)
            }
        }
    }

    fn area(&self, points: &Rectangle) -> Placed {
        let (part, sides) = (self.solver.part, points.sides());
        Placed { first: part.index_of(points), pitch: part.padded()[0], sides }
    }
}

/// The argument for an [`Area`].
#[derive(Clone, Copy)]
struct Placed {
    first: usize,
    pitch: usize,
    sides: [usize; 2],
}

impl Placed {
    fn blocks_across(self) -> usize {
        self.sides[0].div_ceil(THREADS as usize)
    }

    fn blocks(self) -> usize {
        self.blocks_across() * self.sides[1]
    }
}

/// A rectangle with a thread for each point.
#[derive(CubeType)]
struct Area {
    first: usize,
    pitch: usize,
    width: u32,
    blocks_across: u32,
}

warpsmith_runtime::parameter_struct!(AreaExpand { first, pitch, width, blocks_across });

impl Argument<'_, &'static AreaExpand> for Placed {
    fn push(self, arguments: &mut Arguments) {
        for word in [self.first, self.pitch, self.sides[0], self.blocks_across()] {
            arguments.scalar(word as u64);
        }
    }
}

#[cube]
impl Area {
    /// The index of this thread's point, and whether it has one.
    fn place(&self) -> (usize, bool) {
        let block = block_index() as u32;
        let column = block % self.blocks_across * THREADS + UNIT_POS_X;
        let row = (block / self.blocks_across) as usize;
        (self.first + row * self.pitch + column as usize, column < self.width)
    }
}

#[cube]
fn apply_stencil(
    field: &[Real],
    stencils: &mut [Real],
    area: &Area,
    stencil: &Stencil,
    #[comptime] _precision: Precision,
) {
    let (index, has_point) = area.place();
    if has_point {
        let (west, east) = (field[index - 1], field[index + 1]);
        let begun = stencil.begin(field[index], west, east, field[index - area.pitch]);
        stencils[index] = stencil.change(begun, field[index + area.pitch]);
    }
}

#[cube]
fn update(
    forcing: &[Real],
    stencils: &[Real],
    changes: &mut [Real],
    field: &mut [Real],
    area: &Area,
    #[comptime] _precision: Precision,
) {
    let (index, has_point) = area.place();
    if has_point {
        let change = stencils[index] + forcing[index];
        let updated = field[index] + change;
        changes[index] = change;
        field[index] = updated;
    }
}

#[cube]
fn square<F: Float>(value: F) -> F {
    value * value
}
