//! Warps that work alone, each loading its fragments straight from device memory.

use super::engines::{self, DirectEngine, Fragments, Kind, Mma};
use super::estimate::Shape;
use super::job::Job;
use super::operand::Operand;
use super::output::Output;
use super::schedule::{Schedule, Units};
use super::split;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::any::Any;
use warpsmith_runtime::kernel::{block_index, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Error, Result};

/// With `is_single`, each warp has one block.
pub(super) fn launch(job: &Job, is_single: bool) -> Result {
    let (kind, block) = Kind::of_cores(job).map_err(Error::Unsupported)?;
    let problem = Shape::of(job, block).problem();
    let (warps, blocks) = if is_single {
        (job.device.config::<SingleConfig>(problem)?.warps, [1, 1])
    } else {
        let MultiConfig { warps, blocks_m, blocks_n } = job.device.config(problem)?;
        (warps, [blocks_m, blocks_n])
    };
    let units = Units::new(job, [0, 1].map(|side| block[side] * blocks[side]), block[2], 1)?;
    split::in_parts(job, units.splits, |job| {
        let engine =
            engines::Spec { product: job.product(), block, blocks, warps, is_woven: false };
        let spec = Spec { engine, threads: warps * job.device.capabilities().lanes };
        let arguments = (job.factors[0], job.factors[1], &job.target, units);
        let (device, blocks) = (job.device, units.count.div_ceil(warps) as usize);
        // SAFETY: the engines and the output keep within their checked matrices.
        unsafe {
            match kind {
                Kind::Mma => device.launch(multiply_alone::expand::<Mma>, blocks, arguments, spec),
                _ => device.launch(multiply_alone::expand::<Fragments>, blocks, arguments, spec),
            }
        }
    })
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SingleConfig {
    warps: u32,
}

impl Config for SingleConfig {
    const KERNEL: &str = "gemm_single_block";

    fn generic(_: &Capabilities, _: &Problem) -> Self {
        Self { warps: 4 }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        [1, 2, 4, 8].map(|warps| Self { warps }).into()
    }

    fn check(&self, _: &Capabilities, _: &Problem) -> Result<(), String> {
        (1..=8).contains(&self.warps).then_some(()).ok_or("warps is from 1 to 8".into())
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct MultiConfig {
    warps: u32,
    blocks_m: u32,
    blocks_n: u32,
}

impl Config for MultiConfig {
    const KERNEL: &str = "gemm_multi_block";

    fn generic(_: &Capabilities, _: &Problem) -> Self {
        Self { warps: 4, blocks_m: 2, blocks_n: 2 }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        let shapes = [(1, 2), (2, 1), (2, 2), (2, 4), (4, 2), (4, 4)];
        shapes.map(|(blocks_m, blocks_n)| Self { warps: 4, blocks_m, blocks_n }).into()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        SingleConfig { warps: self.warps }.check(device, problem)?;
        engines::check_blocks([self.blocks_m, self.blocks_n])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    engine: engines::Spec,
    threads: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.engine.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.engine.product.shapes()
    }
}

#[cube]
fn multiply_alone<E: DirectEngine>(
    a: &Operand,
    b: &Operand,
    output: &mut Output,
    schedule: &Schedule,
    #[comptime] spec: Spec,
) {
    let own = comptime!(spec.engine);
    let number = block_index() as u32 * own.warps + warp_index();
    let unit =
        schedule.unit(u32::min(number, schedule.units - 1), comptime!([own.rows(0), own.rows(1)]));
    if number < schedule.units {
        let mut engine = E::new(own);
        for k in range_stepped(unit.k, unit.k_end, comptime!(own.block[2])) {
            E::multiply_directly(&mut engine, a, b, &unit, k);
        }
        E::deliver(&engine, output, unit.layer, unit.row, unit.column);
    }
}
