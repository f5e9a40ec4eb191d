//! The launches of a reduction of rows, and their config.

use super::rows::{Spec, Stage, reduce_rows};
use crate::block::Layout;
use crate::device::arguments::count_rows;
use crate::device::folding::{Folding, Start};
use crate::device::{mailbox, tiling};
use crate::fused::{Expression, InPlace, check_apart};
use serde::{Deserialize, Serialize};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, Result, require};

pub(in crate::device) fn by_rows(
    device: &Device,
    input: &Expression,
    output: &Expression,
    folding: Folding,
    row_len: Option<usize>,
    start: Start,
) -> Result {
    let counted = count_rows(input.extent(), row_len)?;
    let rows = if row_len == Some(0) { output.len } else { counted };
    require!(
        output.len == rows,
        "the output needs {rows} items, one for each row, but has {}",
        output.len
    );
    check_apart(device, &[input, output], InPlace::Refused)?;
    if rows == 0 {
        return Ok(());
    }

    let folding = folding.in_whole_words();
    let config: ReduceConfig = device.config(tiling::problem_of(input, Some(folding.value)))?;
    let grid = Grid::new(&config, device.capabilities(), input, rows);
    let slots = if grid.blocks_per_row > 1 { grid.blocks } else { 0 };
    let (_scratch, mailbox) = mailbox::borrow(device, slots, folding.value)?;
    let launch = |stage, blocks| {
        let (recipes, threads) = ([input.recipe, output.recipe], config.threads_per_block);
        let spec = Spec { recipes, folding, stage, threads, layout: grid.layout };
        let (row_len, blocks_per_row) = (input.len / rows, grid.blocks_per_row as u32);
        let arguments = (
            input,
            output,
            &mailbox,
            input.extent(),
            row_len,
            grid.piece_len,
            blocks_per_row,
            start,
        );
        // SAFETY: reads are bounded by the input's length and writes by the output's, and the mailbox
        // has a slot for each block that posts.
        unsafe { device.launch(reduce_rows::expand, blocks, arguments, spec) }
    };
    launch(grid.stage, grid.blocks)?;
    if grid.stage == Stage::PostTotals && grid.blocks_per_row > 1 {
        launch(Stage::FoldTotals, rows)?;
    }
    Ok(())
}

/// How the rows are dealt out. Each group of lanes folds one contiguous piece of one row.
struct Grid {
    stage: Stage,
    layout: Layout,
    piece_len: usize,
    blocks_per_row: usize,
    blocks: usize,
}

impl Grid {
    fn new(config: &ReduceConfig, device: &Capabilities, input: &Expression, rows: usize) -> Self {
        let (lanes, threads) = (device.lanes, config.threads_per_block);
        let row_len = input.len / rows;
        let run_len = Layout::longest_run(&[input.recipe.widest().size()]);
        let layout = Layout { width: lanes, runs: config.runs_per_thread, run_len };
        let block_step = (layout.items() * threads / lanes) as usize;
        if rows > 1 && row_len < block_step {
            let runs = row_len.div_ceil(run_len as usize).next_power_of_two() as u32;
            let width = (runs / 2).clamp(1, lanes);
            let layout = Layout { width, runs: (runs / width).min(4), run_len };
            let blocks = rows.div_ceil((threads / width) as usize);
            return Self {
                stage: Stage::ShortRows,
                layout,
                piece_len: row_len,
                blocks_per_row: 1,
                blocks,
            };
        }
        let wanted =
            ((device.multiprocessors * config.blocks_per_multiprocessor) as usize).div_ceil(rows);
        let steps = row_len.div_ceil(block_step).div_ceil(wanted).max(1);
        let blocks_per_row = row_len.div_ceil(steps * block_step).max(1);
        let stage = if device.forward_progress { Stage::Alone } else { Stage::PostTotals };
        Self {
            stage,
            layout,
            piece_len: steps * layout.items() as usize,
            blocks_per_row,
            blocks: blocks_per_row * rows,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct ReduceConfig {
    threads_per_block: u32,
    /// Loads that each thread has in flight.
    runs_per_thread: u32,
    /// The size of the grid, at most.
    blocks_per_multiprocessor: u32,
}

impl Config for ReduceConfig {
    const KERNEL: &str = "reduce";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let (warps, runs_per_thread) = match problem.size_class {
            ..=18 => (8, 4),
            20..=22 => (16, 4),
            _ => (16, 8),
        };
        Self {
            threads_per_block: tiling::threads_of(warps, device),
            runs_per_thread,
            blocks_per_multiprocessor: 64,
        }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let mut candidates = Vec::new();
        for threads_per_block in [4, 8, 16, 32].map(|warps| warps * device.lanes) {
            for runs_per_thread in [2, 4, 8] {
                candidates.extend([2, 8, 64, 256].map(|blocks_per_multiprocessor| Self {
                    threads_per_block,
                    runs_per_thread,
                    blocks_per_multiprocessor,
                }));
            }
        }
        candidates
    }

    fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        tiling::check_range("runs_per_thread", self.runs_per_thread, 32)?;
        tiling::check_range("blocks_per_multiprocessor", self.blocks_per_multiprocessor, 1024)
    }
}
