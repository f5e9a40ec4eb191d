//! Top-k as a sort of all keys, of which the first are kept.

use super::Job;
use super::results::{Grouping, Rows};
use crate::device::columns::{Columns, Pairs};
use crate::device::ordering::{Key, Payload, Value};
use crate::device::tiling::threads_of;
use crate::fused::shapes;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::launch::Specialization;

/// Results that a thread has in flight.
const BATCH: usize = 4;

pub(super) fn launch(job: &Job) -> Result {
    let Job { device, keys, target, .. } = *job;
    let index = job.format.payload.element();
    let element = index.unwrap_or(keys.element());
    let (_scratch, [sorted]) = device.scratch([keys.len() * element.size()])?;
    let sorted = sorted.reinterpret(element)?;
    let sort = match job.segments {
        Some(segments) => job.sort().segments(segments),
        None if job.rows == 1 => job.sort(),
        None => job.sort().row_len(job.longest),
    };
    let payload = index.map_or(Payload::None, Payload::Indices);
    sort.run(device, Columns::of_keys(keys), Columns::of_keys(&sorted), payload)?;

    let source = Columns { keys: if index.is_some() { keys } else { &sorted }, values: &sorted };
    let spec = Spec { grouping: Grouping::of(job), threads: threads_of(8, device.capabilities()) };
    let team = job.k.div_ceil(BATCH).next_power_of_two().min(spec.threads as usize);
    let parts = job.k.div_ceil(BATCH * team);
    let blocks = job.rows.div_ceil(spec.threads as usize / team) * parts;
    let arguments = (source, target, job, team.ilog2(), parts as u32);
    // SAFETY: offsets are clamped to the keys, and each index to its segment.
    unsafe { device.launch(keep_first::expand, blocks, arguments, spec) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    grouping: Grouping,
    threads: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.grouping.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.grouping.offsets)
    }
}

/// `source` has sorted keys, or else the keys as they were and the indices that sort them. A row takes so
/// many `parts`, each by a team of `2^team_bits` threads.
#[cube]
fn keep_first(
    source: &Pairs,
    target: &mut Pairs,
    rows: &mut Rows,
    team_bits: u32,
    parts: u32,
    #[comptime] spec: Spec,
) {
    let (format, block, team) =
        (comptime!(spec.grouping.format), block_index() as u32, 1usize << team_bits as usize);
    let row = (block / parts) as usize * (spec.threads >> team_bits) as usize
        + (UNIT_POS_X >> team_bits) as usize;
    if row < rows.count {
        let span = rows.span(row, spec.grouping);
        let (len, first) = (
            span.end - span.start,
            (block % parts) as usize * BATCH * team + (UNIT_POS_X as usize & (team - 1)),
        );
        let (mut indices, mut keys) = (Array::<usize>::new(BATCH), Array::<Key>::new(BATCH));
        if first < len {
            #[unroll]
            for item in 0..BATCH {
                let mut index = usize::min(first + item * team, len - 1);
                if comptime!(format.has_values()) {
                    // Wrong offsets leave the indices unwritten.
                    index = usize::min(
                        usize::cast_from(source.values[span.start + index].extract(0usize)),
                        len - 1,
                    );
                }
                indices[item] = index;
            }
            #[unroll]
            for item in 0..BATCH {
                keys[item] = source.keys[span.start + indices[item]];
            }
        }
        #[unroll]
        for item in 0..BATCH {
            let rank = first + item * team;
            if rank < usize::min(len, rows.k) {
                target.deliver(
                    row * rows.k + rank,
                    keys[item],
                    Value::cast_from(indices[item]),
                    format,
                );
            } else if rank < rows.k {
                rows.pad(target, row * rows.k + rank, format);
            }
        }
    }
}
