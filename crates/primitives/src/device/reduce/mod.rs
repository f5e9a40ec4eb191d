//! Folding a buffer, or each of its rows, to one item: the call, its config and its grid.

mod kernel;

use super::arguments::{check_count_survives, check_fold_types, count_rows, value_of_nothing};
use super::mailbox;
use super::tiling::{self, is_aligned};
use crate::block::Layout;
use crate::operator::{Operator, Rule};
pub(super) use kernel::Goal;
use kernel::{Spec, Stage};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Bits, LengthOf};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Buffer, Capabilities, Device, Element, RawBuffer, Result, require};

/// The fold of a buffer, or of each of its rows, as an item of type `Out`.
///
/// It gives the same bits on every run with one device and config. `Out` may be wider than the
/// input's type; 16-bit floats accumulate in `f32`. No items give the [initial value](Self::initial),
/// or the identity of a built-in operator.
///
/// ```
/// use warpsmith_primitives::{Max, Reduce};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (input, output) = (device.upload(&[1i8, 9, -4, -2])?, device.alloc::<i8>(2)?);
/// Reduce::new(Max).row_len(2).run(&device, &input, &output)?;
/// assert_eq!(device.download(&output)?, [9, -2]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Reduce<Out> {
    rule: Rule,
    initial: Option<Bits>,
    row_len: Option<usize>,
    output: PhantomData<Out>,
}

impl<Out: Element> Reduce<Out> {
    /// Folds with `operator`.
    pub fn new(operator: impl Into<Operator<Out::Value>>) -> Self {
        Self { rule: operator.into().rule, initial: None, row_len: None, output: PhantomData }
    }

    /// Folds `value` in ahead of the first item of each row.
    pub fn initial(self, value: Out) -> Self {
        Self { initial: Some(Bits::of(value)), ..self }
    }

    /// Folds each `len` items apart.
    pub fn row_len(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// Queues the reduction. `output` has one item for each row.
    pub fn run<In: Element>(
        &self,
        device: &Device,
        input: &Buffer<In>,
        output: &Buffer<Out>,
    ) -> Result {
        check_fold_types(self.rule, In::TYPE, Out::TYPE)?;
        let may_be_empty = (input.is_empty() && !output.is_empty()) || input.count().is_some();
        let seed = match may_be_empty {
            true => value_of_nothing(
                self.initial,
                self.rule,
                Out::TYPE,
                "a reduction of what may be no items",
            )?,
            false => self.initial.unwrap_or_default(),
        };
        launch(
            device,
            input,
            output,
            Goal::Fold(self.rule),
            self.row_len,
            (self.initial.is_some(), seed),
        )
    }
}

/// `seed` is the result for no items, and whether it is also folded in ahead of any.
pub(super) fn launch(
    device: &Device,
    input: &RawBuffer,
    output: &RawBuffer,
    goal: Goal,
    row_len: Option<usize>,
    seed: (bool, Bits),
) -> Result {
    device.check_type(input.element())?;
    device.check_type(output.element())?;
    let counted = count_rows(input, row_len)?;
    let rows = if row_len == Some(0) { output.len() } else { counted };
    require!(
        output.len() == rows,
        "the output needs {rows} items, one for each row, but has {}",
        output.len()
    );
    require!(!input.overlaps(output), "the input and the output of a reduction overlap");
    check_count_survives(input, output)?;
    if rows == 0 {
        return Ok(());
    }

    let capabilities = device.capabilities();
    let problem =
        Problem::new(input.element(), Some(goal.accumulator(output.element())), input.len());
    let config: ReduceConfig = device.config(problem)?;
    let grid = Grid::new(&config, capabilities, input, rows);
    let spec = Spec {
        input: input.element(),
        output: output.element(),
        goal,
        stage: grid.stage,
        threads: config.threads_per_block,
        layout: grid.layout,
    };
    let slots = if grid.blocks_per_row > 1 { grid.blocks } else { 0 };
    let (_scratch, mailbox) = mailbox::borrow(device, slots, goal.accumulator(output.element()))?;
    let reduce_rows = |stage, blocks| {
        let arguments = (
            input,
            output,
            &mailbox,
            LengthOf(input),
            input.len() / rows,
            grid.piece_len,
            grid.blocks_per_row as u32,
            is_aligned(input, grid.layout.run_len),
            u32::from(seed.0),
            seed.1,
        );
        // SAFETY: reads are bounded by the input's length and writes by the output's, and the mailbox
        // has a slot for each block that posts.
        unsafe {
            device.launch(kernel::reduce_rows::expand, blocks, arguments, Spec { stage, ..spec })
        }
    };
    reduce_rows(grid.stage, grid.blocks)?;
    if grid.stage == Stage::PostTotals && grid.blocks_per_row > 1 {
        reduce_rows(Stage::FoldTotals, rows)?;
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
    fn new(config: &ReduceConfig, device: &Capabilities, input: &RawBuffer, rows: usize) -> Self {
        let (lanes, threads) = (device.lanes, config.threads_per_block);
        let row_len = input.len() / rows;
        let run_len = Layout::longest_run(&[input.element().size()]);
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
