//! A block's warps load each tile together, into one of two shared buffers while they multiply from
//! the other.

use super::engines::{self, Engine, Fragments, Kind, Mma, Scalars};
use super::estimate::Shape;
use super::job::Job;
use super::loader::{Loader, Share};
use super::operand::Operand;
use super::output::Output;
use super::schedule::{Schedule, Unit, Units};
use super::split;
use super::stage::{Stage, Staging};
use super::tile_config::{Cooperation, TileConfig, Tiling};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{block_index, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Error, Result};

/// So many plain multiply-adds take some 25 µs, against which a launch that waits is cheap.
const LONG_TERMS: f64 = 5e8;

pub(super) fn launch_on_cores(job: &Job) -> Result {
    let (kind, block) = Kind::of_cores(job).map_err(Error::Unsupported)?;
    let TileConfig::<true, false>(tiling) = job.device.config(Shape::of(job, block).problem())?;
    launch(job, kind, block, tiling)
}

pub(super) fn launch_on_scalars(job: &Job) -> Result {
    let block = Scalars::block(job.device.capabilities().lanes);
    let TileConfig::<false, false>(tiling) = job.device.config(Shape::of(job, block).problem())?;
    launch(job, Kind::Scalars, block, tiling)
}

fn launch(job: &Job, kind: Kind, block: [u32; 3], tiling: Tiling) -> Result {
    let units = Units::new(job, tiling.tile(block), tiling.depth, tiling.splits)?;
    split::in_parts(job, units.splits, |job| {
        let spec = Spec::new(job, kind, block, tiling);
        let arguments = (job.factors[0], job.factors[1], &job.target, units);
        let (device, blocks) = (job.device, units.count as usize);
        // SAFETY: the loaders and the output keep within their checked matrices, and a barrier lies
        // between each use of a buffer and the next.
        unsafe {
            match kind {
                Kind::Scalars => {
                    device.launch(multiply_together::expand::<Scalars>, blocks, arguments, spec)
                }
                Kind::Mma => {
                    device.launch(multiply_together::expand::<Mma>, blocks, arguments, spec)
                }
                Kind::Fragments => {
                    device.launch(multiply_together::expand::<Fragments>, blocks, arguments, spec)
                }
            }
        }
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub engine: engines::Spec,
    kind: Kind,
    pub tiling: Tiling,
    lanes: u32,
    is_long: bool,
}

impl Spec {
    pub fn new(job: &Job, kind: Kind, block: [u32; 3], tiling: Tiling) -> Self {
        let (blocks, warps) = (tiling.blocks(), tiling.warps_m * tiling.warps_n);
        let engine =
            engines::Spec { product: job.product(), block, blocks, warps, is_woven: false };
        Self {
            engine,
            kind,
            tiling: Tiling { splits: 1, ..tiling },
            lanes: job.device.capabilities().lanes,
            is_long: job.terms() >= LONG_TERMS * if kind == Kind::Scalars { 1.0 } else { 4.0 },
        }
    }

    pub fn tile(self) -> [u32; 2] {
        self.tiling.tile(self.engine.block)
    }

    pub fn staging(self, factor: usize) -> Staging {
        let form = self.engine.product.forms[factor];
        self.kind.staging(form.element, form.is_k_major, self.tile()[factor], self.tiling.depth)
    }

    fn share(self, factor: usize) -> Share {
        let engine = self.engine;
        let sharers = self.tiling.warps()[1 - factor];
        let (rows, parts, warps) = match self.tiling.cooperation {
            Cooperation::Blocks => (engine.block[factor], engine.blocks[factor], sharers),
            Cooperation::Warps => (engine.rows(factor), 1, sharers),
            Cooperation::Group => (self.tile()[factor], 1, engine.warps),
        };
        let (form, depth) = (engine.product.forms[factor], self.tiling.depth);
        Share { form, rows, parts, depth, threads: warps * self.lanes }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.engine.warps * self.lanes
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(self.tiling.blocks_per_multiprocessor)
    }

    fn needs_idle_device(&self) -> bool {
        self.is_long && self.tiling.blocks_per_multiprocessor > 1 && !self.ignores_previous_kernel()
    }

    fn ignores_previous_kernel(&self) -> bool {
        self.engine.product.finish.is_independent
    }

    fn bind_types(&self, scope: &Scope) {
        self.engine.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.engine.product.shapes()
    }
}

/// One factor's way from device memory to this warp.
#[derive(CubeType)]
struct Supply {
    loader: Loader,
    stage: Stage,
    /// The first rows of the tile that this thread's team loads, and that its warp multiplies.
    team_row: u32,
    warp_row: u32,
    #[cube(comptime)]
    factor: usize,
}

#[cube]
impl Supply {
    /// The warp is number `own` along this factor's side of the tile, and `other` along the other.
    fn new(own: u32, other: u32, #[comptime] factor: usize, #[comptime] spec: Spec) -> Supply {
        let (lanes, is_group) = (lanes(), comptime!(spec.tiling.cooperation == Cooperation::Group));
        let member = if is_group { UNIT_POS_X } else { other * lanes + lane() };
        let warp_row = own * comptime!(spec.engine.rows(factor));
        Supply {
            loader: Loader::new(member, comptime!(spec.share(factor))),
            stage: Stage::new(comptime!(spec.staging(factor)), 2u32),
            team_row: if is_group { 0u32.runtime() } else { warp_row },
            warp_row,
            factor,
        }
    }

    fn fetch(&mut self, operand: &Operand, unit: &Unit, k: u32) {
        self.loader.fetch(operand, &unit.corner(self.factor, self.team_row, k));
    }

    fn deposit(&mut self, buffer: u32) {
        let start = self.stage.start(buffer) + self.stage.offset(self.team_row, 0u32);
        self.loader.deposit(&mut self.stage, start);
    }

    fn warp_start(&self, buffer: u32) -> u32 {
        self.stage.start(buffer) + self.stage.offset(self.warp_row, 0u32)
    }
}

#[cube]
fn multiply_together<E: Engine>(
    a: &Operand,
    b: &Operand,
    output: &mut Output,
    schedule: &Schedule,
    #[comptime] spec: Spec,
) {
    let unit = schedule.unit(block_index() as u32, comptime!(spec.tile()));
    let (depth, warps_n) = comptime!((spec.tiling.depth, spec.tiling.warps_n));
    let down = warp_index() / warps_n;
    let across = warp_index() - down * warps_n;
    let mut of_a = Supply::new(down, across, 0usize, spec);
    let mut of_b = Supply::new(across, down, 1usize, spec);
    let mut engine = E::new(comptime!(spec.engine));

    of_a.fetch(a, &unit, unit.k);
    of_b.fetch(b, &unit, unit.k);
    output.prefetch_addend(
        &unit,
        UNIT_POS_X,
        comptime!(spec.tile()),
        comptime!(spec.engine.warps * spec.lanes),
        comptime!(spec.engine.product.finish),
    );
    let mut buffer = 0u32;
    for k in range_stepped(unit.k, unit.k_end, depth) {
        of_a.deposit(buffer);
        of_b.deposit(buffer);
        sync_cube();
        if k + depth < unit.k_end {
            of_a.fetch(a, &unit, k + depth);
            of_b.fetch(b, &unit, k + depth);
        }
        E::multiply(
            &mut engine,
            &of_a.stage,
            of_a.warp_start(buffer),
            &of_b.stage,
            of_b.warp_start(buffer),
        );
        buffer ^= 1;
    }
    E::deliver(&engine, output, unit.layer, unit.row + of_a.warp_row, unit.column + of_b.warp_row);
}
