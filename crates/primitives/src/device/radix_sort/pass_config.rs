//! The tunable choices of the sort's passes.

use crate::block::BINS;
use crate::device::tiling;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::Capabilities;
use warpsmith_runtime::tuning::{Config, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct PassConfig {
    pub threads_per_block: u32,
    pub items_per_thread: u32,
    pub blocks_per_multiprocessor: u32,
    /// The earlier tiles that a thread asks at once.
    pub look_back: u32,
    /// Whether the sort may stop after a few leading digits and finish in shared memory.
    pub finish_in_tiles: bool,
}

impl Config for PassConfig {
    const KERNEL: &str = "radix_sort";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let pair = (problem.element.size() + problem.second.map_or(0, |value| value.size())) as u32;
        // Large sorts want one block with as large a tile as its registers hold: the longer the
        // runs that go to one bin, the fewer sectors are written in parts.
        let (warps, items, blocks) = match problem.size_class {
            ..=18 => (12, 4, 2),
            20 => (16, 8, 2),
            22 => (16, 16, 2),
            _ if problem.second.is_some() => (16, 256 / pair.max(8), 1),
            _ => (32, 96 / pair.max(4), 1),
        };
        let items = if blocks == 1 { items } else { items.min(128 / pair.max(8)) };
        let sized = |(warps, blocks_per_multiprocessor)| Self {
            threads_per_block: tiling::threads_of(warps, device),
            items_per_thread: items.max(2),
            blocks_per_multiprocessor,
            look_back: 4,
            finish_in_tiles: problem.size_class >= 20,
        };
        let mut preferred = [(warps, blocks), (warps, 1), (16, 1), (8, 1)].map(sized).into_iter();
        preferred.find(|config| config.check(device, problem).is_ok()).unwrap_or(sized((4, 1)))
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let generic = Self::generic(device, problem);
        let mut candidates = vec![Self { finish_in_tiles: !generic.finish_in_tiles, ..generic }];
        let small = [
            (8, 4, 3),
            (12, 4, 2),
            (16, 4, 2),
            (8, 8, 3),
            (12, 8, 2),
            (16, 8, 2),
            (16, 16, 1),
            (32, 8, 1),
        ];
        let large = [
            (12, 32, 2),
            (16, 12, 2),
            (16, 16, 2),
            (16, 24, 2),
            (16, 16, 1),
            (16, 24, 1),
            (16, 32, 1),
            (24, 24, 1),
            (24, 32, 1),
            (32, 12, 1),
            (32, 16, 1),
            (32, 20, 1),
            (32, 24, 1),
        ];
        let shapes: &[_] = if problem.size_class <= 20 { &small } else { &large };
        candidates.extend(shapes.iter().map(
            |&(warps, items_per_thread, blocks_per_multiprocessor)| Self {
                threads_per_block: warps * device.lanes,
                items_per_thread,
                blocks_per_multiprocessor,
                ..generic
            },
        ));
        candidates
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        check_ranking_block(self.threads_per_block, self.blocks_per_multiprocessor, device)?;
        tiling::check_range("items_per_thread", self.items_per_thread, 64)?;
        tiling::check_range("look_back", self.look_back, 32)?;
        let pair = problem.element.size() + problem.second.map_or(0, |value| value.size());
        let counters = (self.threads_per_block / device.lanes * BINS * 4) as usize;
        tiling::check_shared(
            (self.tile_len() as usize * pair + counters + 3072)
                * self.blocks_per_multiprocessor as usize,
            device,
        )
    }
}

impl PassConfig {
    pub fn tile_len(&self) -> u32 {
        self.threads_per_block * self.items_per_thread
    }
}

/// Checks a block that uses [`RadixRank`].
pub(super) fn check_ranking_block(
    threads: u32,
    blocks: u32,
    device: &Capabilities,
) -> Result<(), String> {
    tiling::check_block(threads, device)?;
    tiling::check_range("blocks_per_multiprocessor", blocks, 2048 / threads)?;
    (threads >= BINS || BINS.is_multiple_of(threads))
        .then_some(())
        .ok_or(format!("{threads} threads cannot share {BINS} bins evenly"))
}
