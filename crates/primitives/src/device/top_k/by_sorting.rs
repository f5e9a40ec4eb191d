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
    let blocks = target.keys.len().div_ceil(spec.threads as usize);
    // SAFETY: offsets are clamped to the keys, and each index to its segment.
    unsafe { device.launch(keep_first::expand, blocks, (source, target, job), spec) }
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

/// `source` has sorted keys, or else the keys as they were and the indices that sort them.
#[cube]
fn keep_first(source: &Pairs, target: &mut Pairs, rows: &mut Rows, #[comptime] spec: Spec) {
    let format = spec.grouping.format;
    let place = block_index() * comptime!(spec.threads as usize) + UNIT_POS_X as usize;
    if place < target.keys.len() {
        let row = place / rows.k;
        let span = rows.span(row, spec.grouping);
        let mut index = place - row * rows.k;
        if index < span.end - span.start {
            if comptime!(format.has_values()) {
                let sorted = usize::cast_from(source.values[span.start + index].extract(0usize));
                // Wrong offsets leave the indices unwritten.
                index = usize::min(sorted, span.end - span.start - 1);
            }
            let key: Key = source.keys[span.start + index];
            target.deliver(place, key, Value::cast_from(index), format);
        } else {
            rows.pad(target, place, format);
        }
    }
}
