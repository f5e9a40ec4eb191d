//! The launches of the fused method, and the memory that they share.

use super::config::SweepConfig;
use super::sums::add_up;
use super::sweep::{Spec, sweep};
use super::{BATCH, tiles};
use crate::Solver;
use crate::exchange::SUMS;
use crate::part::Rectangle;
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result, Scratch};

/// A rank that is alone has only a rim.
#[derive(Clone, Copy)]
pub(super) enum Region {
    /// What needs no halo.
    Interior,
    Rim,
}

pub(super) struct Passes<'a> {
    solver: &'a Solver,
    device: &'a Device,
    spec: Spec,
    /// The iterations of a whole pass, on all ranks.
    pub depth: usize,
    /// The greatest total that stops the solve.
    limit: f64,
    /// Those of the interior and of the rim, in that order.
    counts: [usize; 2],
    tiles: RawBuffer,
    /// Each tile's sums in the last pass, and each iteration's total in this batch.
    sums: RawBuffer,
    totals: RawBuffer,
    has_stopped: RawBuffer,
    _scratch: Scratch<'a>,
}

impl<'a> Passes<'a> {
    /// Collective. Its kernels have run when it returns.
    pub fn new(solver: &'a Solver, device: &'a Device, limit: f64) -> Result<Self> {
        let passes = Self::plan(solver, device, limit).and_then(|passes| {
            passes.set_stopped(true)?;
            passes.launch(0, 1, 0, 1)?;
            passes.judge(1, None, 0)?;
            passes.set_stopped(false).map(|()| passes)
        });
        let passes = solver.world.agree(passes)?;
        // Their GPUs, and so their configs, may differ.
        let depth = solver.world.all_gather(&passes.depth)?.into_iter().fold(SUMS, usize::min);
        Ok(Self { depth, ..passes })
    }

    fn plan(solver: &'a Solver, device: &'a Device, limit: f64) -> Result<Self> {
        let (&Solver { part, precision, .. }, capabilities) = (solver, device.capabilities());
        let problem = SweepConfig::problem(solver);
        let config: SweepConfig = device.config(problem)?;
        let spec = Spec {
            config,
            precision,
            is_forced: solver.forcing.is_some(),
            lanes: capabilities.lanes,
            warps_per_multiprocessor: config.warps_per_multiprocessor(&problem),
        };
        let (depth, width) = (config.steps as usize, config.strip(spec.lanes) as usize);
        let interior = match part.ranks() {
            1 => Rectangle([0..0, 0..0]),
            _ => part.interior(depth, config.columns as usize),
        };
        let warps = (capabilities.multiprocessors * spec.warps_per_multiprocessor) as usize;
        let regions = [vec![interior.clone()], part.own().around(&interior)]
            .map(|areas| tiles::cut(&areas, width, 2 * depth, warps));
        let table = regions.iter().flatten().map(|tile| part.local(tile));
        let table =
            table.flat_map(|[x, y]| [x.start, y.start, x.len(), y.len()].map(|own| own as u32));
        let (table, counts) = (Vec::from_iter(table), regions.map(|tiles| tiles.len()));

        let list = SUMS * precision.size();
        let sizes = [4 * table.len(), (counts[0] + counts[1]) * list, BATCH * list, 4];
        let (_scratch, [tiles, sums, totals, has_stopped]) = device.scratch(sizes)?;
        device.write_bytes(&tiles, bytemuck::cast_slice(&table))?;
        device.fill_bytes(&sums, 0)?;
        Ok(Self {
            tiles: tiles.reinterpret(ElementType::U32)?,
            sums: sums.reinterpret(precision.element())?,
            totals: totals.reinterpret(precision.element())?,
            has_stopped: has_stopped.reinterpret(ElementType::U32)?,
            solver,
            device,
            spec,
            depth,
            limit,
            counts,
            _scratch,
        })
    }

    /// What the pass of that number starts from.
    pub fn field(&self, pass: usize) -> &RawBuffer {
        &self.solver.fields[pass % self.solver.fields.len()]
    }

    pub fn set_stopped(&self, has_stopped: bool) -> Result {
        self.device.fill_bytes(&self.has_stopped, has_stopped.into())
    }

    pub fn sweep(&self, region: Region, pass: usize, steps: usize) -> Result {
        let (first, count) = ([0, self.counts[0]][region as usize], self.counts[region as usize]);
        self.launch(first, if steps == 0 { 0 } else { count }, pass, steps)
    }

    fn launch(&self, first_tile: usize, tiles: usize, pass: usize, steps: usize) -> Result {
        let Self { solver, sums, has_stopped, .. } = self;
        let (part, source, target) = (solver.part, self.field(pass), self.field(pass + 1));
        let ([pitch, rows], [x, y]) = (part.padded(), part.local(&part.held()));
        let mesh = [pitch, rows, x.start, y.start, x.len(), y.len()];
        let (forcing, steps) = (solver.forcing.as_ref().unwrap_or(source), steps as u32);
        let (table, weights) = (&self.tiles, solver.weights());
        let arguments =
            (source, forcing, target, sums, has_stopped, table, first_tile, steps, mesh, weights);
        // SAFETY: loads are clamped to the arrays. Tiles are own points, apart, and aligned to a thread's columns.
        unsafe { self.device.launch(sweep::expand, tiles, arguments, self.spec) }
    }

    /// Puts this rank's sums for the last pass, of so many `steps`, at the start of `target`.
    pub fn add_up_tiles(&self, steps: usize, target: &RawBuffer) -> Result {
        self.add_up(steps, None, (target, 0), -1.0)
    }

    /// Tests the totals of the last pass, and keeps them from `place` on. The sums are those of all
    /// ranks, or else of the tiles.
    pub fn judge(&self, steps: usize, of_ranks: Option<&RawBuffer>, place: usize) -> Result {
        self.add_up(steps, of_ranks, (&self.totals, place), self.limit)
    }

    fn add_up(
        &self,
        steps: usize,
        of_ranks: Option<&RawBuffer>,
        (totals, place): (&RawBuffer, usize),
        limit: f64,
    ) -> Result {
        let Solver { world, precision, .. } = self.solver;
        let (sums, lists) =
            of_ranks.map_or((&self.sums, self.sums.len() / SUMS), |all| (all, world.ranks()));
        let arguments = (sums, lists, totals, place, &self.has_stopped, precision.bits(limit));
        // SAFETY: there are as many lists, and room for the totals of a batch. Blocks only set the flag.
        unsafe { self.device.launch(add_up::expand, steps, arguments, *precision) }
    }

    /// Waits for the first `count` totals of the batch.
    pub fn totals(&self, count: usize) -> Result<Vec<f64>> {
        self.solver.precision.download(self.device, &self.totals.slice(..count)?)
    }
}
