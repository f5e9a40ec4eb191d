//! The tunable choices of the single-pass kernels.

use super::{Stage, Tiling};
use crate::block::Layout;
use crate::device::tiling::{self, Named};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, Result};

/// What tells one single-pass kernel's config from the others'.
pub(in crate::device) trait Pass: Named {
    /// The sizes of run to try, of which the first is the generic one. Longer runs take fewer
    /// shuffles, but are slower to store as they are.
    const RUN_BYTES: &'static [u32] = &[32, 16, 64];
    /// For large inputs: the warps in a block, and the bytes that each thread loads.
    const LARGE: (u32, u32) = (16, 128);

    fn needs(problem: &Problem) -> Needs;
}

/// Sizes in bytes, for each item.
#[derive(Clone, Copy, Default)]
pub(in crate::device) struct Needs {
    /// In registers at first.
    pub loaded: usize,
    /// In registers while the tile waits for its prefix.
    pub kept: usize,
    /// In shared memory. If none, whole runs are stored.
    pub staged: usize,
    /// Of a fold, if there are any; each run keeps one.
    pub value: usize,
    pub is_segmented: bool,
}

pub(in crate::device) fn tiling<K: Pass>(device: &Device, problem: Problem) -> Result<Tiling> {
    let config: PassConfig<K> = device.config(problem)?;
    let (capabilities, needs) = (device.capabilities(), K::needs(&problem));
    let (threads, runs) = (config.threads_per_block, config.runs_per_thread);
    let run_len = config.run_len(&problem);
    let words = |bytes: usize| bytes.div_ceil(4) as u32;
    let held = |size: usize| runs * words(size * run_len as usize);
    let folds = runs * (words(needs.value) + u32::from(needs.is_segmented));
    let registers =
        16 + 8 * words(needs.value).max(1) + held(needs.loaded).max(held(needs.kept) + folds);
    let fitting = capabilities.max_shared_bytes / config.shared_bytes(&problem);
    let resident = (65_536 / (registers.max(32) * threads)).min(fitting as u32);
    Ok(Tiling {
        stage: Stage::Alone,
        threads,
        layout: Layout { width: capabilities.lanes, runs, run_len },
        blocks_per_multiprocessor: resident.clamp(1, (1536 / threads).min(16)),
        prefetch_len: config.prefetch_kib as usize * 1024 / needs.loaded,
    })
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct PassConfig<K> {
    threads_per_block: u32,
    runs_per_thread: u32,
    /// Of the widest type.
    run_bytes: u32,
    /// Each block fetches the input this far ahead into the L2 cache; 0 for none.
    prefetch_kib: u32,
    #[serde(skip)]
    kernel: PhantomData<K>,
}

impl<K: Pass> PassConfig<K> {
    /// The config in which each thread loads about `bytes`.
    fn loading(
        threads_per_block: u32,
        bytes: u32,
        run_bytes: u32,
        prefetch_kib: u32,
        problem: &Problem,
    ) -> Self {
        let one = Self {
            threads_per_block,
            runs_per_thread: 1,
            run_bytes,
            prefetch_kib,
            kernel: PhantomData,
        };
        let (run_len, needs) = (one.run_len(problem), K::needs(problem));
        // Narrow items unpack to more code for each run, and wide ones keep a larger fold for it.
        let most_items = if needs.staged == 0 { 128 } else { 64 };
        let most_runs = (most_items / run_len).min(64 / needs.value.max(4) as u32);
        let runs = bytes / (run_len * needs.loaded as u32);
        Self { runs_per_thread: runs.clamp(1, most_runs), ..one }
    }

    fn run_len(&self, problem: &Problem) -> u32 {
        let widest = problem.element.size().max(problem.second.map_or(0, |second| second.size()));
        (self.run_bytes / widest as u32).clamp(1, 32)
    }

    fn shared_bytes(&self, problem: &Problem) -> usize {
        let (run_len, needs) = (self.run_len(problem) as usize, K::needs(problem));
        let items = run_len * self.runs_per_thread as usize;
        let staged = if needs.staged == 0 { run_len * needs.value } else { items * needs.staged };
        let marks = if needs.is_segmented { items.div_ceil(4) } else { 0 };
        self.threads_per_block as usize * (staged + marks) + 2560
    }
}

impl<K: Pass> Config for PassConfig<K> {
    const KERNEL: &'static str = K::KERNEL;

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let (warps, bytes) = match problem.size_class {
            ..=16 => (8, 32),
            18..=20 => (8, 64),
            22 => (8, 128),
            _ => K::LARGE,
        };
        let prefetch_kib = if problem.size_class >= 22 { 48 * device.multiprocessors } else { 0 };
        let sized = |(warps, bytes)| {
            Self::loading(
                tiling::threads_of(warps, device),
                bytes,
                K::RUN_BYTES[0],
                prefetch_kib,
                problem,
            )
        };
        let mut preferred = [(warps, bytes), (8, bytes), (8, 64), (4, 64)].map(sized).into_iter();
        preferred.find(|config| config.check(device, problem).is_ok()).unwrap_or(sized((2, 16)))
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let prefetch_kib = Self::generic(device, problem).prefetch_kib;
        let (warps, bytes): (&[u32], &[u32]) = match problem.size_class {
            ..=20 => (&[4, 8, 16], &[16, 32, 64, 128]),
            _ => (&[8, 16], &[64, 96, 128, 192, 256]),
        };
        let mut candidates = Vec::new();
        for &warps in warps {
            for &bytes in bytes {
                let sized = |&run_bytes| {
                    Self::loading(warps * device.lanes, bytes, run_bytes, prefetch_kib, problem)
                };
                candidates.extend(K::RUN_BYTES.iter().map(sized));
            }
        }
        candidates
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        if self.threads_per_block < 2 * device.lanes {
            return Err("a block has at least two warps".into());
        }
        if ![16, 32, 64].contains(&self.run_bytes) {
            return Err(format!("run_bytes is 16, 32 or 64, not {}", self.run_bytes));
        }
        tiling::check_range("runs_per_thread", self.runs_per_thread, 32)?;
        tiling::check_shared(self.shared_bytes(problem), device)
    }
}
