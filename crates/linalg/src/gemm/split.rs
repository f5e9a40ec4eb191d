//! Split-K: each part of k leaves its sums in scratch memory, and a second kernel adds them up in a
//! fixed order.

use super::job::Job;
use super::output::{Finish, Output, RUN, Run, Sum};
use super::target::Target;
use crate::Matrix;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::instructions::shuffle_xor;
use warpsmith_runtime::kernel::memory::load_words;
use warpsmith_runtime::kernel::words::from_words;
use warpsmith_runtime::kernel::{block_index, place_in_group};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, RawBuffer, Result};

/// The parts that a thread has in flight.
const BATCH: u32 = 4;

/// Calls `launch` with the job that its kernel is to do, for so many parts of k.
pub(super) fn in_parts(job: &Job, splits: u32, launch: impl FnOnce(&Job) -> Result) -> Result {
    if splits == 1 {
        return launch(job);
    }
    through_layers(job.device, &job.target, splits, |&target| launch(&Job { target, ..*job }))
}

/// Has `launch` fill so many layers of sums for each matrix of the target, and then adds those up.
pub(crate) fn through_layers(
    device: &Device,
    target: &Target,
    splits: u32,
    launch: impl FnOnce(&Target) -> Result,
) -> Result {
    let (sum, [rows, columns]) = (target.sum, target.d.sides);
    let (columns, layers) =
        (columns.next_multiple_of(RUN as usize), target.d.count * splits as usize);
    let (_scratch, [parts]) = device.scratch([layers * rows * columns * sum.size()])?;
    let parts = parts.reinterpret(sum)?;
    let layers = Matrix::row_major(&parts, rows, columns).batch(layers, rows * columns);
    launch(&Target::plain(layers, sum))?;
    finish(device, target, &parts, splits)
}

/// For a product that is zero.
pub(crate) fn finish_nothing(device: &Device, target: &Target) -> Result {
    // No scale or alpha may turn the zeros into NaNs.
    let target = Target { alpha: 0.0, scales: [None; 2], ..*target };
    let (_scratch, [unread]) = device.scratch([RUN as usize * target.sum.size()])?;
    finish(device, &target, &unread, 0)
}

fn finish(device: &Device, target: &Target, parts: &RawBuffer, splits: u32) -> Result {
    let (lanes, [rows, columns]) = (device.capabilities().lanes, target.d.sides);
    let runs = target.d.count * rows * columns.div_ceil(RUN as usize);
    // Each thread should need one batch, as far as the device has threads to spare.
    let spare = 2048 * device.capabilities().multiprocessors as usize / runs;
    let team = 1
        << (splits.div_ceil(BATCH).next_power_of_two() as usize)
            .min(spare)
            .clamp(1, lanes as usize)
            .ilog2();
    let spec = Spec { finish: target.finish(), threads: 4 * lanes, team };
    let blocks = runs.div_ceil((spec.threads / team) as usize);
    // SAFETY: `parts` has whole runs for each part of each result, and the output checks its bounds.
    unsafe { device.launch(add_parts::expand, blocks, (parts, target, runs, splits), spec) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    finish: Finish,
    threads: u32,
    /// The lanes that share the parts of a run.
    team: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    /// With no limit named, the assembler saves registers by making the loads one after another.
    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(8)
    }

    fn bind_types(&self, scope: &Scope) {
        self.finish.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.finish.shapes()
    }
}

#[cube]
fn add_parts(parts: &[Sum], output: &mut Output, runs: usize, splits: u32, #[comptime] spec: Spec) {
    let (len, member) = (comptime!(RUN as usize), place_in_group(spec.team));
    let wanted = block_index() * comptime!((spec.threads / spec.team) as usize)
        + (UNIT_POS_X / spec.team) as usize;
    let number = usize::min(wanted, runs - 1);
    let per_row = ((output.columns - 1) / RUN + 1) as usize;
    let per_layer = per_row * output.rows as usize;
    let batch = number / per_layer;
    let within = number - batch * per_layer;

    let mut sums = Array::<Sum>::new(len);
    #[unroll]
    for item in 0..len {
        sums[item] = Sum::from_int(0);
    }
    for first in range_stepped(member, splits, comptime!(BATCH * spec.team)) {
        let mut loaded = Sequence::<Sequence<u32>>::new();
        #[unroll]
        for turn in 0..BATCH {
            let part = u32::min(first + comptime!(turn * spec.team), splits - 1);
            let layer = batch * splits as usize + part as usize;
            let index = select(splits == 0, 0usize, (layer * per_layer + within) * len);
            loaded.push(load_words::<Sum>(parts, index, len));
        }
        #[unroll]
        for turn in 0..BATCH {
            let exists = first + comptime!(turn * spec.team) < splits;
            #[unroll]
            for item in 0..len {
                let own = from_words::<Sum>(loaded.index(comptime!(turn as usize)), item);
                sums[item] += select(exists, own, Sum::from_int(0));
            }
        }
    }
    let mut totals = Sequence::<Sum>::new();
    #[unroll]
    for item in 0..len {
        totals.push(team_total(sums[item], spec.team));
    }
    if (member == 0) & (number == wanted) {
        let row = within / per_row;
        let mut own = Sequence::<Run>::new();
        own.push(Run {
            row: row as u32,
            column: (within - row * per_row) as u32 * RUN,
            sums: totals,
        });
        output.put(batch as u32, &own, comptime!(spec.finish));
    }
}

/// The total of the sums of each `team` of neighbouring lanes, in all of them.
#[cube]
pub(super) fn team_total(own: Sum, #[comptime] team: u32) -> Sum {
    let mut total = own;
    #[unroll]
    for step in 0..comptime!(team.ilog2()) {
        total += shuffle_xor::<Sum>(total, comptime!(1u32 << step));
    }
    total
}
