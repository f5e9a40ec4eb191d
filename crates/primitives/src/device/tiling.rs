//! What the configs and kernels of the algorithms that stream through their items share.

use crate::block::Layout;
use crate::fused::Expression;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Dynamic, block_index, warp_index};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType};

pub(super) type Input = Dynamic<InputName>;
pub(super) type Output = Dynamic<OutputName>;
/// What operators give.
pub(super) type Value = Dynamic<ValueName>;
/// What is compared or tested.
pub(super) type Key = Dynamic<KeyName>;
/// A count or an index that a caller gets.
pub(super) type Number = Dynamic<NumberName>;
pub(super) struct InputName;
pub(super) struct OutputName;
pub(super) struct ValueName;
pub(super) struct KeyName;
pub(super) struct NumberName;

/// Names a kernel whose config is of a type that several share.
pub(super) trait Named: Copy + Send + Sync + 'static {
    const KERNEL: &'static str;
}

/// The problem of going through `input`, where the other type that matters is `second`.
pub(super) fn problem_of(input: &Expression, second: Option<ElementType>) -> Problem {
    Problem::new(input.recipe.widest(), second, input.len)
}

/// The longest runs that suit both types of the problem.
pub(super) fn run_len(problem: &Problem) -> u32 {
    Layout::longest_run(&[problem.element.size(), problem.second.unwrap_or(problem.element).size()])
}

/// The config of a kernel whose warps each map one stretch of items, and need nothing of the others.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct MapConfig<K> {
    pub threads_per_block: u32,
    pub runs_per_thread: u32,
    #[serde(skip)]
    kernel: PhantomData<K>,
}

impl<K: Named> Config for MapConfig<K> {
    const KERNEL: &'static str = K::KERNEL;

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        // It takes about 32 bytes of loads in flight for each thread to keep the memory busy.
        let run_bytes = problem.element.size() as u32 * run_len(problem);
        let runs_per_thread =
            if problem.size_class <= 18 { 1 } else { (32 / run_bytes).clamp(1, 8) };
        Self { threads_per_block: threads_of(8, device), runs_per_thread, kernel: PhantomData }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let threads = [4, 8, 16, 32].map(|warps| warps * device.lanes).into_iter();
        let with_runs = |threads_per_block| {
            [1, 2, 4, 8].map(|runs_per_thread| Self {
                threads_per_block,
                runs_per_thread,
                kernel: PhantomData,
            })
        };
        threads.flat_map(with_runs).collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        check_block(self.threads_per_block, device)?;
        check_shared(self.threads_per_block as usize * staged_bytes(problem), device)?;
        check_range("runs_per_thread", self.runs_per_thread, 32)
    }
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

/// The shared memory that a thread takes to store runs of the problem's output.
pub(super) fn staged_bytes(problem: &Problem) -> usize {
    problem.second.unwrap_or(problem.element).size().max(16) + 16
}

/// This warp's place among all those of the launch.
#[cube]
pub(super) fn warp_number(#[comptime] threads: u32, #[comptime] layout: Layout) -> usize {
    block_index() * comptime!((threads / layout.width) as usize) + warp_index() as usize
}

/// How many of `len` items fall into the `size` places from `first` on.
#[cube]
pub(super) fn items_from(len: usize, first: usize, #[comptime] size: u32) -> u32 {
    usize::min(usize::max(len, first) - first, comptime!(size as usize)) as u32
}
