//! One rank's share of a problem on its device.

use crate::convergence::Convergence;
use crate::equation::Scales;
use crate::part::Part;
use crate::pieces::{Manifest, Parcel};
use crate::stencil::Precision;
use crate::transfer::fill;
use crate::{Equation, Method, Options, Outcome, Overlap, fused, plain};
use std::{fmt::Debug, ops::Range, time::Duration};
use warpsmith_comm::World;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result, require, trace};

/// A rank's part of the field `u`, and of the equation. The [crate](crate) has an example.
pub struct Solver {
    pub(crate) world: World,
    pub(crate) device: Device,
    pub(crate) part: Part,
    pub(crate) precision: Precision,
    /// The field, and then arrays with the same boundary for passes to write to.
    pub(crate) fields: Vec<RawBuffer>,
    /// `f` over the diagonal.
    pub(crate) forcing: Option<RawBuffer>,
    pub(crate) own_points: Manifest,
}

/// What a method reports besides its residuals.
pub(crate) struct Run {
    pub time: Duration,
    /// How often the whole of an array was read or written.
    pub traversals: usize,
    pub overlap: Option<Overlap>,
}

impl Solver {
    /// Collective: shares the unknowns evenly among a `topology` of ranks across and up, which are
    /// numbered row after row. The `element` is `f32` or `f64`.
    ///
    /// If it fails on one rank, it fails on all.
    pub fn new(
        world: &World,
        device: &Device,
        equation: &Equation,
        topology: [usize; 2],
        element: ElementType,
    ) -> Result<Self> {
        // The ranges have jacobi-hip's names, for those who filter traces by them.
        let _range = trace::range("Jacobi_t::Jacobi_t::Top Level Init");
        let (part, precision) = {
            let _range = trace::range("ApplyTopology::Init");
            check_alike(world, &(equation.size(), topology, element))?;
            let part = Part::new(equation.size(), topology, world.rank(), world.ranks())?;
            (part, Precision::of(element)?)
        };
        let solver = Self::allocate(world, device, part, precision, equation);
        world.agree(solver.and_then(|solver| solver.initialize(equation).map(|()| solver)))
    }

    fn allocate(
        world: &World,
        device: &Device,
        part: Part,
        precision: Precision,
        equation: &Equation,
    ) -> Result<Self> {
        let _range = trace::range("CreateMesh::Init");
        device.check_type(precision.element())?;
        let array = || precision.zeros(device, part.padded().iter().product());
        Ok(Self {
            fields: vec![array()?],
            forcing: equation.right_hand_side.as_ref().map(|_| array()).transpose()?,
            own_points: Manifest::new(device, part, &[Parcel::whole(part.own())])?,
            world: world.clone(),
            device: device.clone(),
            part,
            precision,
        })
    }

    fn initialize(&self, equation: &Equation) -> Result {
        let _range = trace::range("InitializeData::Init");
        let (part, field) = (self.part, &self.fields[0]);
        if let Some(values) = &equation.boundary {
            for side in part.boundary() {
                fill(self, field, &side, "the boundary", values)?;
            }
        }
        if let Some(values) = &equation.start {
            fill(self, field, &part.own(), "the start", values)?;
        }
        if let Some((values, forcing)) =
            equation.right_hand_side.as_ref().zip(self.forcing.as_ref())
        {
            let diagonal = self.scales().diagonal;
            fill(self, forcing, &part.held(), "the right-hand side", &|x, y| {
                values(x, y) / diagonal
            })?;
        }
        self.device.sync()
    }

    /// Collective: iterates from the field as it is, and waits for the end.
    ///
    /// `device` is the solver's stream, and decides the configs. From time to time `progress` gets all
    /// residuals so far, the last time at the end.
    pub fn solve(
        &mut self,
        device: &Device,
        options: &Options,
        mut progress: impl FnMut(&[f64]),
    ) -> Result<Outcome> {
        check_alike(&self.world, options)?;
        let tolerance = options.tolerance;
        require!(
            tolerance >= 0.0 && tolerance.is_finite(),
            "the tolerance must be 0 or a positive number, not {tolerance}"
        );
        let mut convergence = Convergence::new(self.scales(), options, &mut progress);
        let Run { time, traversals, overlap } = match options.method {
            Method::Fused => fused::solve(self, device, options, &mut convergence),
            Method::Plain => plain::solve(self, device, options, &mut convergence),
        }?;
        let bytes = traversals as f64 * (self.part.unknowns().len() * self.precision.size()) as f64;
        Ok(Outcome { residuals: convergence.into_residuals(), time, bytes, overlap })
    }

    /// This rank's columns and rows.
    pub fn own(&self) -> [Range<usize>; 2] {
        self.part.own().0
    }

    /// The argument for a [`Stencil`](crate::stencil::Stencil).
    pub(crate) fn weights(&self) -> [Bits; 2] {
        self.scales().weights.map(|weight| self.precision.bits(weight))
    }

    fn scales(&self) -> Scales {
        Scales::of(self.part.size)
    }
}

/// Collective.
fn check_alike(world: &World, arguments: &impl Debug) -> Result {
    let all = world.all_gather(&format!("{arguments:?}"))?;
    let other = all.iter().position(|theirs| *theirs != all[0]).unwrap_or(0);
    require!(other == 0, "rank 0 was given {}, but rank {other} {}", all[0], all[other]);
    Ok(())
}
