//! The runs that a pass merges, and which of them each tile of its output comes from.

use super::config::Spec;
use crate::device::columns::Columns;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Extent, Length};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::parameter_struct;

/// Two runs apart, or one buffer of runs.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub left: Columns<'a>,
    pub right: Columns<'a>,
    /// Of each run but the last of a span.
    run_len: Extent<'a>,
    /// The most items of the runs that become one.
    span: usize,
    /// The spans start again after so many items.
    pub row_len: usize,
    pub is_adjacent: bool,
}

impl<'a> Inputs<'a> {
    pub fn apart(left: Columns<'a>, right: Columns<'a>) -> Self {
        let span = left.keys.len() + right.keys.len();
        Self { left, right, run_len: left.keys.extent(), span, row_len: span, is_adjacent: false }
    }

    /// Each `span` items are runs of `run_len`, and a last one of the rest.
    pub fn adjacent(items: Columns<'a>, run_len: Extent<'a>, span: usize) -> Self {
        let row_len = items.keys.len();
        Self { left: items, right: items, run_len, span, row_len, is_adjacent: true }
    }

    pub fn in_rows(self, row_len: usize) -> Self {
        Self { row_len, ..self }
    }

    /// Tiles of one length, `longest` at most.
    pub fn cuts(&self, longest: usize) -> Cuts {
        let tiles_per_span = self.span.div_ceil(longest);
        let tile_len = self.span.div_ceil(tiles_per_span);
        let (spans, rest) = (self.row_len / self.span, self.row_len % self.span);
        let tiles_per_row = spans * tiles_per_span + rest.div_ceil(tile_len);
        Cuts { tiles_per_row, tiles_per_span, tile_len }
    }
}

/// How the output of each span is cut into tiles.
#[derive(Clone, Copy)]
pub(super) struct Cuts {
    pub tiles_per_row: usize,
    pub tiles_per_span: usize,
    pub tile_len: usize,
}

/// The kernel parameter for [`Inputs`] and their [`Cuts`].
#[derive(CubeType)]
pub(super) struct Geometry {
    run_len: Length,
    /// Of the last run's buffer.
    len: Length,
    row_len: usize,
    span: usize,
    tiles_per_row: usize,
    tiles_per_span: usize,
    tile_len: usize,
}

parameter_struct!(GeometryExpand {
    run_len,
    len,
    row_len,
    span,
    tiles_per_row,
    tiles_per_span,
    tile_len
});

impl<'a> Argument<'a, &'static mut GeometryExpand> for (&Inputs<'a>, Cuts) {
    fn push(self, arguments: &mut Arguments<'a>) {
        let (inputs, Cuts { tiles_per_row, tiles_per_span, tile_len }) = self;
        inputs.run_len.push(arguments);
        inputs.right.keys.extent().push(arguments);
        for number in [inputs.row_len, inputs.span, tiles_per_row, tiles_per_span, tile_len] {
            arguments.scalar(number as u64);
        }
    }
}

/// A tile's runs, and its place in their merge, which starts where the first run does.
#[derive(CubeType)]
pub(super) struct Share {
    pub starts: Array<usize>,
    pub lens: Array<usize>,
    /// The merged items before the tile, in it, and after it.
    pub skipped: usize,
    pub len: usize,
    pub later: usize,
}

#[cube]
impl Geometry {
    pub fn share(&mut self, tile: usize, #[comptime] spec: Spec) -> Share {
        let (all, run_len) = (self.len.get(), self.run_len.get());
        let mut starts = Array::<usize>::new(spec.ways);
        let mut lens = Array::<usize>::new(spec.ways);
        let mut within = tile;
        let mut total = run_len + all;
        if spec.is_adjacent {
            // Tiles are few enough for 32 bits, which divide several times faster.
            let row = (tile as u32 / self.tiles_per_row as u32) as usize;
            within -= row * self.tiles_per_row;
            let span = (within as u32 / self.tiles_per_span as u32) as usize;
            within -= span * self.tiles_per_span;
            let row_end = usize::min((row + 1) * self.row_len, all);
            let first = usize::min(row * self.row_len + span * self.span, row_end);
            total = usize::min(row_end - first, self.span);
            #[unroll]
            for run in 0..spec.ways {
                let before = usize::min(run * run_len, total);
                let is_last = comptime!(run + 1 == spec.ways);
                starts[run] = first + before;
                lens[run] = usize::min(total - before, if is_last { total } else { run_len });
            }
        } else {
            lens[0] = run_len;
            lens[1] = all;
        }
        let skipped = usize::min(within * self.tile_len, total);
        let len = usize::min(total - skipped, self.tile_len);
        Share { starts, lens, skipped, len, later: total - skipped - len }
    }
}
