//! The reduction of segments with a block for each, where they are few or of middling length.
//!
//! It spares them the search, the scan and the look-back. So that no block goes through a long
//! segment alone, a large input is cut into *chunks*: a first launch folds those that lie within one
//! segment, and the segment's block takes their totals in place of their items.

use super::rows::{self, Stage, fold_piece, fold_totals};
use crate::block::{self, Layout};
use crate::device::folding::{Folding, Seed, Start};
use crate::device::mailbox::{self, OWN};
use crate::device::segments::{Bounds, Form, Segments, bind_offsets};
use crate::device::tiling::{self, Input, Output, Value};
use crate::fold::Fold;
use crate::fused::{Expression, Reader, Recipe, Writer, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, block_index, wait_for_previous_kernel, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, Result};

/// Up to so many items, one block may go through them all.
const MOST_UNCUT: usize = 1 << 20;
const LONGEST_MEAN: usize = 8192;
/// A block has a warp for about so many bytes of the mean segment. For segments much shorter than that,
/// starting the blocks would take longer than reading the items.
const WARP_BYTES: usize = 4096;

/// How the blocks go through the items.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    warps: u32,
    /// A chunk has 2 to this power of items.
    chunk_bits: Option<u32>,
}

impl Plan {
    /// Nothing if tiles of items suit these segments better.
    pub fn new(device: &Device, input: &Expression, segments: &Segments) -> Option<Self> {
        if segments.are_few(device, input.len, MOST_UNCUT) {
            return Some(Self { warps: 4, chunk_bits: None });
        }
        let (size, count) = (input.recipe.widest().size(), segments.count());
        let mean = input.len.checked_div(count)?;
        let resident = 16 * device.capabilities().multiprocessors as usize;
        // Few blocks start soon enough, and need more warps to keep memory busy.
        let (least_bytes, filling) = if count <= 4 * resident {
            (WARP_BYTES / 2, (4 * resident / count).min(2 * mean * size / WARP_BYTES))
        } else {
            (3 * WARP_BYTES / 4, 0)
        };
        let warps = 1 << (mean * size / WARP_BYTES).min(4).max(filling).clamp(2, 8).ilog2();
        // Segments of the mean length should not have to wait for the first launch.
        let chunk_len = (input.len / resident).max(4 * mean).clamp(1 << 12, 1 << 15);
        let suits = size >= 4 && mean * size >= least_bytes && mean <= LONGEST_MEAN;
        suits.then_some(Self { warps, chunk_bits: Some(chunk_len.ilog2()) })
    }

    pub fn reduce(
        self,
        device: &Device,
        [input, output]: [&Expression; 2],
        segments: &Segments,
        folding: Folding,
        start: Start,
    ) -> Result {
        let (folding, capabilities) = (folding.in_whole_words(), device.capabilities());
        let run_len = Layout::longest_run(&[input.recipe.widest().size()]);
        let layout = Layout { width: capabilities.lanes, runs: 4, run_len };
        let threads = tiling::threads_of(self.warps, capabilities);
        let chunks = self.chunk_bits.map_or(0, |bits| input.len >> bits);
        let (_scratch, totals) = mailbox::borrow_between_launches(device, chunks, folding.value)?;
        let launch = |stage, blocks| {
            let recipes = [input.recipe, output.recipe];
            let pieces = rows::Spec { recipes, folding, stage, threads, layout };
            let spec = Spec { pieces, offsets: segments.recipes(), form: segments.form() };
            let chunk_bits = self.chunk_bits.unwrap_or(0);
            let arguments = (input, output, segments, &totals, input.extent(), chunk_bits, start);
            // SAFETY: offsets are clamped to the items, the output has an item for each segment, and
            // `totals` a slot for each whole chunk. The launches share no other memory that is written.
            unsafe { device.launch(reduce_each::expand, blocks, arguments, spec) }
        };
        if chunks == 0 {
            return launch(Stage::Alone, output.len);
        }
        launch(Stage::PostTotals, chunks)?;
        launch(Stage::FoldTotals, output.len)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    pieces: rows::Spec,
    offsets: [Recipe; 2],
    form: Form,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.pieces.threads
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(1024 / self.pieces.threads.max(64))
    }

    fn ignores_previous_kernel(&self) -> bool {
        self.pieces.stage == Stage::FoldTotals
    }

    fn bind_types(&self, scope: &Scope) {
        self.pieces.bind_types(scope);
        bind_offsets(scope, self.offsets[0]);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&[self.pieces.recipes, self.offsets].concat())
    }
}

#[cube]
fn reduce_each(
    input: &Reader<Input>,
    output: &Writer<Output>,
    bounds: &mut Bounds,
    totals: &mut [u64],
    length: &mut Length,
    chunk_bits: u32,
    seed: &Seed,
    #[comptime] spec: Spec,
) {
    let (pieces, all, chunk_bits) = (spec.pieces, length.get(), chunk_bits as usize);
    if comptime!(pieces.stage == Stage::PostTotals) {
        let (start, end) = (block_index() << chunk_bits, (block_index() + 1) << chunk_bits);
        let mut total = Value::cast_from(0u32);
        if end <= all {
            let holder = bounds.interval(bounds.interval_of(start, all, spec.form), all, spec.form);
            if !holder.is_gap & (holder.end >= end as u64) {
                total = fold_range(input, start, end, pieces).value;
            }
        }
        // Every chunk posts, so that wrong offsets leave no block waiting.
        if UNIT_POS_X == 0 {
            mailbox::post::<Value>(totals, block_index(), Fold::<Value>::of(total), OWN, 0u32);
        }
    } else {
        let segment = bounds.segment(block_index(), all, spec.form);
        let (start, end) = (segment.start as usize, segment.end as usize);
        let (first, last) = ((start + (1usize << chunk_bits) - 1) >> chunk_bits, end >> chunk_bits);
        let has_chunks = (first < last) & comptime!(pieces.stage == Stage::FoldTotals);
        let mut total =
            fold_range(input, start, select(has_chunks, first << chunk_bits, end), pieces);
        if comptime!(pieces.stage == Stage::FoldTotals) {
            if has_chunks {
                wait_for_previous_kernel();
                let in_order = comptime!(pieces.folding.operator_in_order());
                let chunks = fold_totals(&*totals, first, (last - first) as u32, 0u32, pieces);
                let rest = fold_range(input, last << chunk_bits, end, pieces);
                total = total.then(chunks, in_order).then(rest, in_order);
            }
        }
        if UNIT_POS_X == 0 {
            output.put(segment.segment, seed.conclude(total, start, pieces.folding));
        }
    }
}

/// For all threads, each of which gets the fold. One barrier.
#[cube]
fn fold_range(
    input: &Reader<Input>,
    start: usize,
    end: usize,
    #[comptime] pieces: rows::Spec,
) -> Fold<Value> {
    let step = comptime!(pieces.layout.items());
    let warps = comptime!(pieces.threads / pieces.layout.width);
    let len = (end - start) as u32;
    let piece_len =
        (u32::max(len, 1) + comptime!(step * warps - 1)) / comptime!(step * warps) * step;
    let from = u32::min(warp_index() * piece_len, len);
    let to = u32::min(from + piece_len, len);
    let piece = fold_piece(input, 0usize, start + from as usize, start + to as usize, pieces);
    // Counted by comparing, which takes less than dividing.
    let mut with_items = 0u32;
    #[unroll]
    for warp in 0..warps {
        with_items += (warp * piece_len < len) as u32;
    }
    let operator = comptime!(pieces.folding.operator());
    block::reduce_warps::<Value>(piece.value, with_items, pieces.threads, operator)
}
