//! Top-k of one long row, for a `k` that is too large for one block and still a small share.
//!
//! As in [`super::descent`], only the `k` best groups can hold the best keys. Here all blocks
//! choose those groups, copy their keys together, and choose among the copies.

use super::summaries::{self, LEAST_GROUP, level_start};
use super::{Job, narrowing};
use crate::device::ordering::{Key, KeyBlock, Value};
use crate::device::tiling::threads_of;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::{ElementType, Result};

/// For each multiprocessor. With fewer, two more reads of the keys take less time than the launches
/// that save them.
const LEAST_BYTES: usize = 256 << 10;
/// The keys are at least so many times the chosen groups' keys.
const LEAST_GAIN: usize = 16;

/// The groups have `2^group_bits` keys, if they pay.
pub(super) fn group_bits(job: &Job) -> Option<u32> {
    let share = job.longest / job.k;
    let least_bytes = LEAST_BYTES * job.device.capabilities().multiprocessors as usize;
    let pays = share >= LEAST_GAIN * LEAST_GROUP && job.keys.size() >= least_bytes;
    pays.then(|| share.isqrt().min(summaries::greatest_group(job)).ilog2())
}

/// Queues finding the results, in the order of their indices.
pub(super) fn launch(job: &Job, group_bits: u32) -> Result {
    let Job { device, keys, target, k, .. } = *job;
    let (size, groups) = (job.format.key_size(), keys.len() >> group_bits);
    // The keys past the last whole group are always among the copies.
    let len = (k << group_bits) + keys.len() - (groups << group_bits);
    let (_scratch, [pyramid, chosen, copies]) = device.scratch([
        level_start(keys.len(), group_bits, 2) * size,
        k * size_of::<u64>(),
        len * size,
    ])?;
    let (pyramid, copies) =
        (pyramid.reinterpret(keys.element())?, copies.reinterpret(keys.element())?);
    let (entries, chosen) = (pyramid.slice(..groups)?, chosen.reinterpret(ElementType::U64)?);
    summaries::build(job, &pyramid, group_bits, 1)?;
    let of_groups = Job::new(device, &entries, target.keys, Some(&chosen), job.order)?;
    narrowing::split_at(&of_groups, k - 1, false)?;

    let spec = KeyBlock { format: job.format, threads: threads_of(8, device.capabilities()) };
    let blocks = len.div_ceil((spec.threads * BATCH) as usize);
    let arguments = (keys, &copies, &chosen, groups, group_bits);
    // SAFETY: each of the `chosen` is a whole group, and the other copies are of the last keys.
    unsafe { device.launch(copy_groups::expand, blocks, arguments, spec) }?;
    let indices = job.format.has_values().then_some(target.values);
    narrowing::split_at(
        &Job::new(device, &copies, target.keys, indices, job.order)?,
        k - 1,
        false,
    )?;
    let Some(indices) = indices else { return Ok(()) };
    let blocks = k.div_ceil(spec.threads as usize);
    // SAFETY: there are `k` indices, each of a copy.
    unsafe {
        device.launch(trace_indices::expand, blocks, (indices, &chosen, groups, group_bits), spec)
    }
}

/// Keys that a thread has in flight.
const BATCH: u32 = 4;

/// The index of the key that a copy is of.
#[cube]
fn origin_of(copy: usize, chosen: &[u64], groups: usize, group_bits: u32) -> usize {
    let (bits, last) = (group_bits as usize, chosen.len() - 1);
    let number = copy >> bits;
    let group = select(number <= last, chosen[usize::min(number, last)] as usize, groups);
    (group << bits) + copy - (number << bits)
}

#[cube]
fn copy_groups(
    keys: &[Key],
    copies: &mut [Key],
    chosen: &[u64],
    groups: usize,
    group_bits: u32,
    #[comptime] spec: KeyBlock,
) {
    let (threads, batch) = comptime!((spec.threads as usize, BATCH as usize));
    let first = block_index() * comptime!(threads * batch) + UNIT_POS_X as usize;
    let mut held = Sequence::<Key>::new();
    #[unroll]
    for item in 0..batch {
        let copy = usize::min(first + item * threads, copies.len() - 1);
        held.push(keys[origin_of(copy, chosen, groups, group_bits)]);
    }
    #[unroll]
    for item in 0..batch {
        if first + item * threads < copies.len() {
            copies[first + item * threads] = held[item];
        }
    }
}

#[cube]
fn trace_indices(
    indices: &mut [Value],
    chosen: &[u64],
    groups: usize,
    group_bits: u32,
    #[comptime] spec: KeyBlock,
) {
    let place = block_index() * comptime!(spec.threads as usize) + UNIT_POS_X as usize;
    if place < indices.len() {
        let copy = usize::cast_from(indices[place].extract(0usize));
        indices[place] = Value::cast_from(origin_of(copy, chosen, groups, group_bits));
    }
}
