//! Few or thin products: a team of lanes shares the ks of a few results, straight from device memory.
//!
//! Nothing is staged, so the shortest of them wait for memory only once.

use super::engines::Kind;
use super::estimate::Shape;
use super::factor::Factor;
use super::job::{Job, Product};
use super::operand::{CHUNK_BYTES, Corner, Item, Operand};
use super::output::{Output, RUN, Run, Sum};
use super::schedule::{Schedule, Units};
use super::{hopper, split};
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::any::Any;
use warpsmith_runtime::kernel::words::from_words;
use warpsmith_runtime::kernel::{block_index, lane, lanes, place_in_group, to_value, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Result};

/// The registers that a thread's loads in flight should take, and the most that they may.
const LOADED_WORDS: u32 = 64;
const MOST_LOADED_WORDS: u32 = 96;
/// Of a block, and of the largest team.
const WARPS: u32 = 4;

/// Whether this class is expected to beat those that stage tiles. The limits were measured on an H100.
pub(super) fn suits(job: &Job) -> bool {
    let ([m, n], depth, size) = (job.sides(), job.depth(), job.factors[0].element().size());
    let (long, short, terms) = (usize::from(n > m), m.min(n), job.terms());
    let results = (m * n).saturating_mul(job.count());
    let (is_thin, is_few) = (short <= 8 && results <= 1 << 28, results <= 50_000);
    if !(is_thin || is_few) || job.has_patches() {
        return false;
    }
    let has_cores = job.may_use_cores() && Kind::of_cores(job).is_ok();
    let is_fed = has_cores && size < 8 && hopper::loads_unpacked(job);
    let (most_results, most_terms) = match (is_fed, has_cores) {
        (true, _) => (20_000, 2.5e5),
        (_, true) => (20_000, 7e6),
        _ => (50_000, 1.6e7),
    };
    let deepest = match job.factors[long].is_k_major() {
        _ if is_fed || size == 1 => 0,
        true if short <= 4 => 10_240 + 48 * m.max(n) * job.count(),
        true if size == 4 && short <= 8 => 1024,
        false if size >= 4 && short <= 4 => 512,
        _ => 0,
    };
    depth <= deepest || (depth <= 1024 && results <= most_results && terms <= most_terms)
}

pub(super) fn launch(job: &Job) -> Result {
    let run = run_of(job);
    let config: DotsConfig = job.device.config(Shape::of(job, [1, 1, run]).problem())?;
    let units = Units::new(job, config.tile(), config.team * run, 1)?;
    split::in_parts(job, units.splits, |job| {
        let threads = WARPS * job.device.capabilities().lanes;
        let spec = Spec { product: job.product(), config, run, threads };
        let arguments = (job.factors[0], job.factors[1], &job.target, units);
        let blocks = units.count.div_ceil(threads / config.team) as usize;
        // SAFETY: the operands and the output keep within their checked matrices.
        unsafe { job.device.launch(multiply_in_teams::expand, blocks, arguments, spec) }
    })
}

/// The ks that a lane loads at once.
fn run_of(job: &Job) -> u32 {
    let len = CHUNK_BYTES / job.factors[0].element().size().max(4);
    let has_runs = |factor: &Factor| factor.form().is_aligned && factor.is_k_major();
    let are_whole = job.depth().is_multiple_of(len) && job.factors.iter().all(has_runs);
    if are_whole { len as u32 } else { 1 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct DotsConfig {
    /// Of a team's results.
    rows: u32,
    columns: u32,
    /// The lanes that share them.
    team: u32,
    /// The loads that each has in flight, for every row and column.
    batch: u32,
}

impl DotsConfig {
    fn tile(self) -> [u32; 2] {
        [self.rows, self.columns]
    }

    fn of([rows, columns]: [u32; 2], team: u32, shape: Shape) -> Self {
        let one = Self { rows, columns, team, batch: 1 };
        let fitting = 1 << (LOADED_WORDS / one.loaded_words(shape)).ilog2().min(4);
        let turns = shape.depth.div_ceil(team * shape.block[2]);
        Self { batch: turns.next_power_of_two().max(4).min(fitting), ..one }
    }

    fn loaded_words(self, shape: Shape) -> u32 {
        let words = shape.element.size().div_ceil(4) as u32;
        (self.rows + self.columns) * self.batch * shape.block[2] * words
    }

    /// A rough time in clock cycles: that of the waits for memory, or of the loads' turns in the L1 cache.
    fn cycles(self, shape: Shape, device: &Capabilities) -> f64 {
        let [down, across] = [0, 1].map(|side| shape.sides[side].div_ceil(self.tile()[side]));
        let teams = f64::from(down) * f64::from(across) * f64::from(shape.count);
        let warps = (teams * f64::from(self.team) / f64::from(device.lanes)).ceil();
        let share = (warps / f64::from(4 * device.multiprocessors)).ceil();
        let rounds = f64::from(shape.depth.div_ceil(self.team * self.batch * shape.block[2]));
        let loads = f64::from(self.batch * (self.rows + self.columns));
        let lines = |side: usize| {
            let apart =
                if shape.is_k_major[side] { device.lanes.div_ceil(self.team) } else { self.team };
            f64::from(self.tile()[side] * self.batch * apart.min(shape.sides[side].max(2)))
        };
        let busy = (8.0 * loads).max(2.0 * (lines(0) + lines(1)));
        let sums = f64::from(self.rows * self.columns * (self.team.ilog2() + 2));
        rounds * (900.0 * (share / 8.0).ceil() + share * busy) + share * (8.0 * sums + 100.0)
    }
}

impl Config for DotsConfig {
    const KERNEL: &str = "gemm_dots";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        Self::candidates(device, problem)[0]
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let shape = Shape::from_problem(problem);
        let powers = |most: u32| (0..=most.ilog2()).map(|bits| 1 << bits);
        let [rows, columns] = shape.sides.map(|side| side.min(RUN).next_power_of_two());
        let tiles = powers(rows).flat_map(|rows| powers(columns).map(move |own| [rows, own]));
        let is_deep =
            shape.depth > 1024 && shape.is_k_major[usize::from(shape.sides[1] > shape.sides[0])];
        let largest_team = device.lanes * if is_deep { WARPS } else { 1 };
        let mut all =
            Vec::from_iter(tiles.flat_map(|tile| {
                powers(largest_team).map(move |team| Self::of(tile, team, shape))
            }));
        all.sort_by(|one, other| one.cycles(shape, device).total_cmp(&other.cycles(shape, device)));
        all.truncate(24);
        all
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        let limits = [
            ("rows", self.rows, RUN),
            ("columns", self.columns, RUN),
            ("team", self.team, WARPS * device.lanes),
            ("batch", self.batch, 32),
        ];
        let wrong = limits.iter().find(|(_, value, most)| !value.is_power_of_two() || value > most);
        if let Some((name, _, most)) = wrong {
            return Err(format!("{name} is a power of two up to {most}"));
        }
        let fits = self.loaded_words(Shape::from_problem(problem)) <= MOST_LOADED_WORDS;
        fits.then_some(()).ok_or("the loads do not fit in the registers".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    product: Product,
    config: DotsConfig,
    run: u32,
    threads: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    /// With no limit named, the assembler saves registers by making the loads one after another.
    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(4)
    }

    fn bind_types(&self, scope: &Scope) {
        self.product.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.product.shapes()
    }
}

#[cube]
fn multiply_in_teams(
    a: &Operand,
    b: &Operand,
    output: &mut Output,
    schedule: &Schedule,
    #[comptime] spec: Spec,
) {
    let (config, finish) = comptime!((spec.config, spec.product.finish));
    let (rows, columns) = comptime!((config.rows as usize, config.columns as usize));
    let member = place_in_group(config.team);
    let number =
        block_index() as u32 * comptime!(spec.threads / config.team) + UNIT_POS_X / config.team;
    let unit = schedule.unit(u32::min(number, schedule.units - 1), comptime!(config.tile()));
    output.prefetch_addend(&unit, member, comptime!(config.tile()), config.team, finish);

    let mut sums = Array::<Sum>::new(comptime!(rows * columns));
    #[unroll]
    for index in 0..comptime!(rows * columns) {
        sums[index] = Sum::from_int(0);
    }
    let ks = comptime!(config.batch * spec.run);
    for first in range_stepped(unit.k + member * spec.run, unit.k_end, comptime!(ks * config.team))
    {
        let of_a = values(a, &unit.corner(0usize, 0u32, first), 0usize, spec);
        let of_b = values(b, &unit.corner(1usize, 0u32, first), 1usize, spec);
        #[unroll]
        for turn in 0..comptime!(ks as usize) {
            #[unroll]
            for index in 0..comptime!(rows * columns) {
                sums[index] += of_a[comptime!(turn * rows + index / columns)]
                    * of_b[comptime!(turn * columns + index % columns)];
            }
        }
    }

    add_across_team(&mut sums, config.team);
    let mut runs = Sequence::<Run>::new();
    #[unroll]
    for row in 0..rows {
        let mut totals = Sequence::<Sum>::new();
        #[unroll]
        for column in 0..columns {
            totals.push(sums[comptime!(row * columns + column)]);
        }
        runs.push(Run { row: unit.row + comptime!(row as u32), column: unit.column, sums: totals });
    }
    if (member == 0) & (number < schedule.units) {
        output.put(unit.layer, &runs, finish);
    }
}

/// The team's first member gets the totals. For all threads.
#[cube]
fn add_across_team(sums: &mut Array<Sum>, #[comptime] team: u32) {
    let (lanes, len) = (lanes(), sums.len());
    #[unroll]
    for index in 0..len {
        sums[index] = split::team_total(sums[index], comptime!(team.min(lanes)));
    }
    if comptime!(team > lanes) {
        let mut posted = Shared::<[Sum]>::new_slice(comptime!(WARPS as usize * len));
        let own = warp_index() as usize * len;
        if lane() == 0 {
            #[unroll]
            for index in 0..len {
                posted[own + index] = sums[index];
            }
        }
        sync_cube();
        if place_in_group(team) == 0 {
            #[unroll]
            for index in len..comptime!((team / lanes) as usize * len) {
                sums[comptime!(index % len)] += posted[own + index];
            }
        }
    }
}

/// Those of the team's rows of a factor, for each k of this lane's batch in turn.
#[cube]
fn values(
    operand: &Operand,
    corner: &Corner,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) -> Sequence<Sum> {
    let (config, form) = comptime!((spec.config, spec.product.forms[factor]));
    let mut values = Sequence::<Sum>::new();
    #[unroll]
    for turn in 0..config.batch {
        let (mut runs, ks) =
            (Sequence::<Sequence<u32>>::new(), comptime!(turn * config.team * spec.run));
        let exists = corner.k + ks < corner.k_end;
        #[unroll]
        for row in 0..comptime!(config.tile()[factor]) {
            if comptime!(spec.run == 1) {
                runs.push(operand.gather(&corner.moved(row, ks), 1u32, true, form));
            } else {
                runs.push(operand.chunk(
                    &corner.moved(row, select(exists, ks, 0u32)),
                    spec.run,
                    form,
                ));
            }
        }
        #[unroll]
        for k in 0..comptime!(spec.run as usize) {
            #[unroll]
            for row in 0..runs.len() {
                let value =
                    to_value::<Item, Sum>(from_words::<Item>(runs.index(row), k), form.element);
                values.push(select(exists | comptime!(spec.run == 1), value, Sum::from_int(0)));
            }
        }
    }
    values
}
