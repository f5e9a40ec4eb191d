//! What the configs and kernels of the streaming algorithms (transform, reduce, scan) share.

use crate::block::Layout;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::Dynamic;
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Capabilities, RawBuffer};

pub(super) type Input = Dynamic<InputName>;
pub(super) type Output = Dynamic<OutputName>;
/// What operators and maps give.
pub(super) type Value = Dynamic<ValueName>;
pub(super) struct InputName;
pub(super) struct OutputName;
pub(super) struct ValueName;

/// The longest runs that suit both types of the problem.
pub(super) fn run_len(problem: &Problem) -> u32 {
    Layout::longest_run(&[problem.element.size(), problem.second.unwrap_or(problem.element).size()])
}

/// 1 if the buffer starts on a run boundary.
pub(super) fn is_aligned(buffer: &RawBuffer, run_len: u32) -> u32 {
    buffer.is_aligned_to(buffer.element().size() * run_len as usize).into()
}

/// `warps` warps, or as many as a block can have.
pub(super) fn threads_of(warps: u32, device: &Capabilities) -> u32 {
    (warps * device.lanes).min(device.max_threads_per_block)
}

pub(super) fn check_block(threads: u32, device: &Capabilities) -> Result<(), String> {
    let (lanes, limit) = (device.lanes, device.max_threads_per_block);
    if threads == 0 || !threads.is_multiple_of(lanes) || threads > limit {
        return Err(format!(
            "a block is whole warps of {lanes} lanes, {limit} threads at most, not {threads}"
        ));
    }
    Ok(())
}

pub(super) fn check_range(field: &str, value: u32, most: u32) -> Result<(), String> {
    (1..=most)
        .contains(&value)
        .then_some(())
        .ok_or_else(|| format!("{field} is from 1 to {most}, not {value}"))
}

pub(super) fn check_shared(bytes: usize, device: &Capabilities) -> Result<(), String> {
    let limit = device.max_shared_bytes;
    (bytes <= limit)
        .then_some(())
        .ok_or_else(|| format!("it needs {bytes} bytes of shared memory, of {limit}"))
}

/// Checks a block that stages one run of `bytes` for each thread.
pub(super) fn check_staging(
    threads: u32,
    problem: &Problem,
    device: &Capabilities,
) -> Result<(), String> {
    check_block(threads, device)?;
    let item = problem.second.unwrap_or(problem.element).size();
    check_shared(threads as usize * (item.max(16) + 16), device)
}

/// How many of `len` items fall into the `size` places from `first` on.
#[cube]
pub(super) fn items_from(len: usize, first: usize, #[comptime] size: u32) -> u32 {
    usize::min(usize::max(len, first) - first, comptime!(size as usize)) as u32
}
