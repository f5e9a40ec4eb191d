//! The reduction of a few segments of a small input, with a block for each.
//!
//! It spares them the search and the look-back, which take longer than such items do. At worst, one
//! block goes through all the items, which is why there must be few.

use super::rows::{self, Stage, fold_piece};
use crate::block::{self, Layout};
use crate::device::folding::{Folding, Seed, Start};
use crate::device::segments::{Bounds, Form, Segments, bind_offsets};
use crate::device::tiling::{self, Input, Output, Value};
use crate::fused::{Expression, Reader, Recipe, Writer, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, block_index, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, Result};

pub(super) const MOST_ITEMS: usize = 1 << 20;
const WARPS: u32 = 4;

pub(super) fn reduce(
    device: &Device,
    input: &Expression,
    segments: &Segments,
    form: Form,
    output: &Expression,
    folding: Folding,
    start: Start,
) -> Result {
    let run_len = Layout::longest_run(&[input.recipe.widest().size()]);
    let pieces = rows::Spec {
        recipes: [input.recipe, output.recipe],
        folding: folding.in_whole_words(),
        stage: Stage::Alone,
        threads: tiling::threads_of(WARPS, device.capabilities()),
        layout: Layout { width: device.capabilities().lanes, runs: 4, run_len },
    };
    let spec = Spec { pieces, offsets: segments.recipes(), form };
    let arguments = (input, output, segments, input.extent(), start);
    // SAFETY: offsets are clamped to the items, and the output has an item for each block.
    unsafe { device.launch(reduce_each::expand, output.len, arguments, spec) }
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
    length: &mut Length,
    seed: &Seed,
    #[comptime] spec: Spec,
) {
    let pieces = spec.pieces;
    let step = comptime!(pieces.layout.items());
    let segment = bounds.segment(block_index(), length.get(), spec.form);
    let len = (segment.end - segment.start) as u32;
    let piece_len =
        (u32::max(len, 1) + comptime!(step * WARPS - 1)) / comptime!(step * WARPS) * step;
    let start = u32::min(warp_index() * piece_len, len);
    let end = u32::min(start + piece_len, len);
    let piece = fold_piece(input, segment.start as usize, start as usize, end as usize, pieces);
    let warps = (len + piece_len - 1) / piece_len;
    let operator = comptime!(pieces.folding.operator());
    let total = block::reduce_warps::<Value>(piece.value, warps, pieces.threads, operator);
    if UNIT_POS_X == 0 {
        output.put(segment.segment, seed.conclude(total, 0, pieces.folding));
    }
}
