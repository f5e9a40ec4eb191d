//! Hopper's kernel for true f32 and for f64, which warpgroup products do not take.
//!
//! The copy engine fills the ring for the warps' own [engines](crate::gemm::engines). No barrier of
//! the block holds them together, so while one waits for shared memory another multiplies. A box is
//! as wide as a padded line, and what it puts into the padding is never read.

use super::maps::{self, Batches};
use super::ring::{Ring, RingShape};
use crate::gemm::cooperative::Spec;
use crate::gemm::engines::{Engine, Kind, Mma, Scalars};
use crate::gemm::estimate::Shape;
use crate::gemm::job::Job;
use crate::gemm::operand::Item;
use crate::gemm::output::Output;
use crate::gemm::schedule::{Schedule, Unit, Units};
use crate::gemm::split;
use crate::gemm::stage::Stage;
use crate::gemm::tile_config::{FED_STAGES, TileConfig};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::bulk::{BoxStart, is_elected, load_box};
use warpsmith_runtime::kernel::instructions::{shuffle, sync_warp};
use warpsmith_runtime::kernel::memory::shared_address;
use warpsmith_runtime::kernel::{lane, warp_index};
use warpsmith_runtime::launch::BoxMap;
use warpsmith_runtime::{Error, Result};

/// The loads run so many steps ahead, which leaves slow warps a step before the first one waits for them.
const AHEAD: u32 = FED_STAGES - 2;

/// The factors are aligned, and those of f32 not k-major.
pub(super) fn launch(job: &Job) -> Result {
    let (kind, block, tiling) = if job.may_use_cores() {
        let (kind, block) = Kind::of_cores(job).map_err(Error::Unsupported)?;
        (
            kind,
            block,
            job.device.config::<TileConfig<true, true>>(Shape::of(job, block).problem())?.0,
        )
    } else {
        let block = Scalars::block(32);
        (
            Kind::Scalars,
            block,
            job.device.config::<TileConfig<false, true>>(Shape::of(job, block).problem())?.0,
        )
    };
    let units = Units::new(job, tiling.tile(block), tiling.depth, tiling.splits)?;
    split::in_parts(job, units.splits, |job| {
        let spec = Spec::new(job, kind, block, tiling);
        let [a, b] = [0, 1].map(|factor| {
            let staging = spec.staging(factor);
            maps::of_factor(job, factor, [staging.pitch, staging.room() / staging.pitch], false)
        });
        let (maps, device, blocks) = ([a?, b?], job.device, units.count as usize);
        let arguments = (&maps[0], &maps[1], job, &job.target, units);
        // SAFETY: the copy engine and the output keep within the checked matrices, and the ring's
        // barriers order each stage's loads and reads.
        unsafe {
            match kind {
                Kind::Scalars => {
                    device.launch(multiply_in_warps::expand::<Scalars>, blocks, arguments, spec)
                }
                _ => device.launch(multiply_in_warps::expand::<Mma>, blocks, arguments, spec),
            }
        }
    })
}

fn ring_shape(spec: Spec) -> RingShape {
    let items = spec.staging(0).room() + spec.staging(1).room();
    let stage_bytes = items * spec.engine.product.forms[0].element.size() as u32;
    RingShape { stages: FED_STAGES, stage_bytes, readers: spec.engine.warps, blocks: 1 }
}

#[cube]
fn multiply_in_warps<E: Engine>(
    a: &BoxMap,
    b: &BoxMap,
    batches: &Batches,
    output: &mut Output,
    schedule: &Schedule,
    #[comptime] spec: Spec,
) {
    let (shape, depth, warps_n) =
        comptime!((ring_shape(spec), spec.tiling.depth, spec.tiling.warps_n));
    let of_a = Stage::new(comptime!(spec.staging(0)), FED_STAGES);
    let of_b = Stage::new(comptime!(spec.staging(1)), FED_STAGES);
    let barriers = Shared::<[u64]>::new_slice(comptime!(2 * FED_STAGES as usize));
    let mut loading = Ring::new(shared_address::<u64>(&barriers[0]), shape);
    let mut reading = Ring::new(shared_address::<u64>(&barriers[0]), shape);
    let unit = schedule.unit(CUBE_POS_X, comptime!(spec.tile()));
    let warp = shuffle::<u32>(warp_index(), 0u32);
    if (warp == 0) & is_elected() {
        loading.init();
    }
    sync_cube();

    output.prefetch_addend(
        &unit,
        UNIT_POS_X,
        comptime!(spec.tile()),
        comptime!(spec.engine.warps * 32),
        comptime!(spec.engine.product.finish),
    );
    let down = warp / warps_n;
    let (row, column) = (
        down * comptime!(spec.engine.rows(0)),
        (warp - down * warps_n) * comptime!(spec.engine.rows(1)),
    );
    let mut engine = E::new(comptime!(spec.engine));
    for ahead in range_stepped(unit.k, unit.k_end + comptime!(AHEAD * depth), depth) {
        if (warp == 0) & (ahead < unit.k_end) & is_elected() {
            let barrier = loading.claim();
            load_tile(a, batches, &of_a, loading.stage, barrier, &unit, ahead, 0usize, spec);
            load_tile(b, batches, &of_b, loading.stage, barrier, &unit, ahead, 1usize, spec);
        }
        loading.advance();
        if ahead >= unit.k + comptime!(AHEAD * depth) {
            reading.wait_until_loaded();
            let a_start = of_a.start(reading.stage) + of_a.offset(row, 0u32);
            E::multiply(
                &mut engine,
                &of_a,
                a_start,
                &of_b,
                of_b.start(reading.stage) + of_b.offset(column, 0u32),
            );
            sync_warp();
            reading.release(reading.empty_barrier(), lane());
            reading.advance();
        }
    }
    E::deliver(&engine, output, unit.layer, unit.row + row, unit.column + column);
}

#[cube]
fn load_tile(
    map: &BoxMap,
    batches: &Batches,
    stage: &Stage,
    tile: u32,
    barrier: u32,
    unit: &Unit,
    k: u32,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) {
    let is_streamed = comptime!(spec.engine.product.forms[factor].is_streamed);
    let (corner, is_k_major) = (unit.corner(factor, 0u32, k), comptime!(stage.staging.is_k_major));
    let start = BoxStart {
        item: if is_k_major { corner.k } else { corner.row },
        line: if is_k_major { corner.row } else { corner.k },
        layer: batches.layer(unit.batch, factor),
    };
    load_box(
        map,
        &start,
        shared_address::<Item>(&stage.items[stage.start(tile) as usize]),
        barrier,
        0u32,
        comptime!((false, is_streamed)),
    );
}
