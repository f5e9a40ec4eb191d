//! Running folds: the call and its config.

mod kernel;

use super::arguments::{check_fold_types, check_item_for_item, count_rows, value_of_nothing};
use super::tiling::{self, is_aligned};
use super::{look_back, mailbox};
use crate::block::Layout;
use crate::operator::{Operator, Rule};
use kernel::{Spec, Stage};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Bits, LengthOf};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Buffer, Capabilities, Device, Element, RawBuffer, Result};

/// The running fold of a buffer, or of each of its rows, as items of type `Out`.
///
/// It reads and writes each item once, and gives the same bits on every run with one device and
/// config. `Out` may be wider than the input's type; 16-bit floats accumulate in `f32`.
///
/// ```
/// use warpsmith_primitives::{Scan, Sum};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (input, output) = (device.upload(&[200u8, 100, 1, 2])?, device.alloc::<u32>(4)?);
/// Scan::exclusive(Sum).initial(5).row_len(2).run(&device, &input, &output)?;
/// assert_eq!(device.download(&output)?, [5, 205, 5, 6]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scan<Out> {
    options: Options,
    output: PhantomData<Out>,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    rule: Rule,
    inclusive: bool,
    initial: Option<Bits>,
    row_len: Option<usize>,
}

impl<Out: Element> Scan<Out> {
    /// Each output is the fold of the items up to and including its own.
    pub fn inclusive(operator: impl Into<Operator<Out::Value>>) -> Self {
        let options =
            Options { rule: operator.into().rule, inclusive: true, initial: None, row_len: None };
        Self { options, output: PhantomData }
    }

    /// Each output is the fold of the items before its own. The first is the
    /// [initial value](Self::initial), or the identity of a built-in operator.
    pub fn exclusive(operator: impl Into<Operator<Out::Value>>) -> Self {
        let mut scan = Self::inclusive(operator);
        scan.options.inclusive = false;
        scan
    }

    /// Folds `value` in ahead of the first item of each row.
    pub fn initial(mut self, value: Out) -> Self {
        self.options.initial = Some(Bits::of(value));
        self
    }

    /// Starts again every `len` items.
    pub fn row_len(mut self, len: usize) -> Self {
        self.options.row_len = Some(len);
        self
    }

    /// Queues the scan. `output` is as long as `input`, and may be the same buffer.
    pub fn run<In: Element>(
        &self,
        device: &Device,
        input: &Buffer<In>,
        output: &Buffer<Out>,
    ) -> Result {
        launch(device, input, output, &self.options)
    }
}

fn launch(device: &Device, input: &RawBuffer, output: &RawBuffer, options: &Options) -> Result {
    check_item_for_item(device, input, output)?;
    check_fold_types(options.rule, input.element(), output.element())?;
    let rows = count_rows(input, options.row_len)?;
    let initial = match options.inclusive {
        true => options.initial,
        false => Some(value_of_nothing(
            options.initial,
            options.rule,
            output.element(),
            "an exclusive scan",
        )?),
    };
    let problem = Problem::new(input.element(), Some(output.element()), input.len());
    let config: ScanConfig = device.config(problem)?;
    let (lanes, run_len) = (device.capabilities().lanes, tiling::run_len(&problem));
    let spec = Spec {
        input: input.element(),
        output: output.element(),
        rule: options.rule,
        inclusive: options.inclusive,
        has_rows: rows > 1,
        stage: Stage::Alone,
        prefetch_len: config.prefetch_kib as usize * 1024 / input.element().size(),
        threads: config.threads_per_block,
        layout: Layout { width: lanes, runs: config.runs_per_thread, run_len },
    };
    let tiles = input.len().div_ceil(spec.tile_len() as usize);
    let (_scratch, mailbox) =
        mailbox::borrow(device, look_back::slots(tiles, lanes), output.element().value())?;
    let scan_tiles = |stage| {
        let arguments = (
            input,
            output,
            &mailbox,
            LengthOf(input),
            options.row_len.unwrap_or(0),
            is_aligned(input, run_len),
            is_aligned(output, run_len),
            u32::from(initial.is_some()),
            initial.unwrap_or_default(),
        );
        // SAFETY: the buffers have one length, which bounds every access; a warp stores only what it
        // loaded; and the mailbox has the slots of all tiles.
        unsafe {
            device.launch(kernel::scan_tiles::expand, tiles, arguments, Spec { stage, ..spec })
        }
    };
    if device.capabilities().forward_progress {
        return scan_tiles(Stage::Alone);
    }
    if tiles > 1 {
        scan_tiles(Stage::PostTotals)?;
        let arguments = (&mailbox, LengthOf(input));
        // SAFETY: it touches only the slots of the tiles.
        unsafe { device.launch(kernel::scan_totals::expand, 1, arguments, spec) }?;
    }
    scan_tiles(Stage::ReadPrefixes)
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct ScanConfig {
    threads_per_block: u32,
    runs_per_thread: u32,
    /// Each block fetches the input this far ahead into the L2 cache; 0 for none.
    prefetch_kib: u32,
}

impl Config for ScanConfig {
    const KERNEL: &str = "scan";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let (warps, runs) = match problem.size_class {
            ..=16 => (8, 2),
            18..=20 => (8, 4),
            22 => (8, 8),
            _ => (16, 12),
        };
        // Narrow items unpack to more code for each run, and wide ones keep a larger prefix for it.
        let most_runs = match problem.second.map_or(0, |output| output.size()) {
            ..=2 => 8,
            size => (64 / size.max(4)) as u32,
        };
        Self {
            threads_per_block: tiling::threads_of(warps, device),
            runs_per_thread: most_runs.min(runs),
            prefetch_kib: if problem.size_class >= 22 { 48 * device.multiprocessors } else { 0 },
        }
    }

    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self> {
        let is_large = problem.size_class >= 22;
        let runs: &[u32] = if is_large { &[4, 8, 12, 16] } else { &[1, 2, 4, 8] };
        let distances: &[u32] = if is_large { &[32, 48] } else { &[0] };
        let mut candidates = Vec::new();
        for threads_per_block in [4, 8, 16].map(|warps| warps * device.lanes) {
            for &runs_per_thread in runs {
                candidates.extend(distances.iter().map(|kib| Self {
                    threads_per_block,
                    runs_per_thread,
                    prefetch_kib: kib * device.multiprocessors,
                }));
            }
        }
        candidates
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        tiling::check_staging(self.threads_per_block, problem, device)?;
        tiling::check_range("runs_per_thread", self.runs_per_thread, 32)
    }
}
