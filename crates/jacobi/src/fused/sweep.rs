//! Several iterations in one pass through memory.
//!
//! A warp walks up a strip of columns. For each iteration it keeps two rows in registers. A row that
//! comes in lets it update the one before, which goes on to the next iteration, and so on until a
//! finished row is stored. Lanes get their neighbours by shuffles, so there is no shared memory and no
//! barrier. Each iteration spoils one more point at every edge, which is why tiles read past their own.

use super::config::SweepConfig;
use crate::exchange::SUMS;
use crate::stencil::{Precision, Real, change};
use cubecl::prelude::*;
use warpsmith_primitives::{Operator, warp};
use warpsmith_runtime::kernel::instructions::{by_value, shuffle_down, shuffle_up};
use warpsmith_runtime::kernel::memory::{load_words, prefetch, store_words};
use warpsmith_runtime::kernel::words::{from_words, pack};
use warpsmith_runtime::kernel::{Bits, Literal, block_index};
use warpsmith_runtime::launch::{Argument, Arguments, Specialization};

/// How many rows before its first use the right-hand side is asked for.
const FORCING_AHEAD: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub config: SweepConfig,
    pub precision: Precision,
    pub is_forced: bool,
    pub lanes: u32,
    pub warps_per_multiprocessor: u32,
}

impl Spec {
    /// The items of one access.
    fn run_len(self) -> usize {
        (self.config.columns as usize).min(16 / self.precision.size())
    }
}

impl Specialization for Spec {
    /// With one warp, the compiler knows that all lanes take the same branches.
    fn threads_per_block(&self) -> u32 {
        self.lanes
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(self.warps_per_multiprocessor)
    }

    fn bind_types(&self, scope: &Scope) {
        self.precision.bind(scope);
    }
}

/// The padded arrays, and the unknowns among their points. The others keep their values.
#[derive(CubeType)]
pub(super) struct Mesh {
    pitch: u32,
    rows: u32,
    left: u32,
    bottom: u32,
    width: u32,
    height: u32,
    across: Literal,
    up: Literal,
}

warpsmith_runtime::parameter_struct!(MeshExpand {
    pitch,
    rows,
    left,
    bottom,
    width,
    height,
    across,
    up
});

/// The argument for a [`Mesh`], in the order of its fields.
#[derive(Clone, Copy)]
pub(super) struct MeshOf(pub [usize; 6], pub [Bits; 2]);

impl Argument<'_, &'static MeshExpand> for MeshOf {
    fn push(self, arguments: &mut Arguments) {
        self.0.into_iter().for_each(|word| arguments.scalar(word as u64));
        self.1.into_iter().for_each(|weight| weight.push(arguments));
    }
}

#[cube]
impl Mesh {
    /// A row outside the array gives some other row; it is one that is spoiled anyway.
    fn index_of(&self, x: u32, y: u32) -> usize {
        u32::min(y, self.rows - 1) as usize * self.pitch as usize + x as usize
    }
}

/// Makes `steps` iterations on tiles from `first_tile` on, unless the solve `has_stopped`. Each tile is
/// its first column and row, and its sides. It leaves [`SUMS`] sums of squared changes.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel's buffers")]
pub(super) fn sweep(
    source: &[Real],
    forcing: &[Real],
    target: &mut [Real],
    sums: &mut [Real],
    has_stopped: &[u32],
    tiles: &[u32],
    first_tile: usize,
    steps: u32,
    mesh: &Mesh,
    #[comptime] spec: Spec,
) {
    let (depth, columns, ahead) = comptime!((
        spec.config.steps as usize,
        spec.config.columns as usize,
        spec.config.rows_ahead as usize
    ));
    if has_stopped[0] == 0 {
        let tile = first_tile + block_index();
        let (left, bottom) = (tiles[4 * tile], tiles[4 * tile + 1]);
        let (width, height) = (tiles[4 * tile + 2], tiles[4 * tile + 3]);
        let x = left - comptime!(spec.config.fringe()) + UNIT_POS_X * spec.config.columns;
        let within_row = u32::min(x, mesh.pitch - spec.config.columns);
        let first_row = bottom - spec.config.steps;
        let (across, up) = (mesh.across.get::<Real>(), mesh.up.get::<Real>());

        let mut below = zeros(comptime!(depth * columns));
        let mut centers = zeros(comptime!(depth * columns));
        let mut totals = zeros(depth);
        let mut coming = zeros(comptime!(ahead * columns));
        #[unroll]
        for slot in 0..ahead {
            let index = mesh.index_of(within_row, first_row + comptime!(slot as u32));
            set_row(&mut coming, slot, &load_row(source, index, spec));
        }
        let end = bottom + height + spec.config.steps;
        for turn in range_stepped(first_row, end, spec.config.rows_ahead) {
            #[unroll]
            for slot in 0..ahead {
                let y = turn + comptime!(slot as u32);
                let mut above = zeros(columns);
                set_row(&mut above, 0usize, &row(&coming, slot, columns));
                let index = mesh.index_of(within_row, y + spec.config.rows_ahead);
                set_row(&mut coming, slot, &load_row(source, index, spec));
                if comptime!(spec.is_forced) {
                    prefetch::<Real>(forcing, mesh.index_of(within_row, y + FORCING_AHEAD));
                }
                #[unroll]
                for step in 0..depth {
                    let y = y - comptime!(step as u32 + 1);
                    let is_updated =
                        (y - mesh.bottom < mesh.height) & (comptime!(step as u32) < steps);
                    let is_own = y - bottom < height;
                    let center = row(&centers, step, columns);
                    let before = shuffle_up::<Real>(center[comptime!(columns - 1)], 1u32);
                    let after = shuffle_down::<Real>(center[0usize], 1u32);
                    let forces = match spec.is_forced {
                        true => load_row(forcing, mesh.index_of(within_row, y), spec),
                        false => Sequence::new(),
                    };
                    #[unroll]
                    for column in 0..columns {
                        let (x, place) =
                            (x + comptime!(column as u32), comptime!(step * columns + column));
                        let west = if comptime!(column == 0) {
                            before
                        } else {
                            center[comptime!(column - 1)]
                        };
                        let east = if comptime!(column == columns - 1) {
                            after
                        } else {
                            center[comptime!(column + 1)]
                        };
                        let upright = below[place] + above[column];
                        let mut change = change(center[column], west + east, upright, across, up);
                        if comptime!(spec.is_forced) {
                            change += forces[column];
                        }
                        below[place] = center[column];
                        centers[place] = above[column];
                        above[column] = center[column];
                        if is_updated & (x - mesh.left < mesh.width) {
                            above[column] += change;
                        }
                        if is_own & (x - left < width) {
                            totals[step] = fma(change, change, totals[step]);
                        }
                    }
                }
                let y = y - spec.config.steps;
                if (y - bottom < height) & (x - left < width) {
                    let finished = row(&above, 0usize, columns);
                    store_row(target, mesh.index_of(x, y), &finished, left + width - x, spec);
                }
            }
        }
        #[unroll]
        for step in 0..depth {
            let total =
                warp::reduce::<Real>(totals[step], spec.lanes, spec.lanes, Operator::<Real>::SUM);
            if UNIT_POS_X == 0 {
                sums[tile * SUMS + step] = total.value;
            }
        }
    }
}

#[cube]
fn zeros(#[comptime] len: usize) -> Array<Real> {
    let mut items = Array::<Real>::new(len);
    #[unroll]
    for index in 0..len {
        items[index] = Real::from_int(0);
    }
    items
}

#[cube]
fn row(
    rows: &Array<Real>,
    #[comptime] number: usize,
    #[comptime] columns: usize,
) -> Sequence<Real> {
    let mut items = Sequence::new();
    #[unroll]
    for column in 0..columns {
        items.push(by_value::<Real>(rows[comptime!(number * columns + column)]));
    }
    items
}

#[cube]
fn set_row(rows: &mut Array<Real>, #[comptime] number: usize, items: &Sequence<Real>) {
    let columns = items.len();
    #[unroll]
    for column in 0..columns {
        rows[comptime!(number * columns + column)] = items[column];
    }
}

#[cube]
fn load_row(array: &[Real], first: usize, #[comptime] spec: Spec) -> Sequence<Real> {
    let (run_len, runs) =
        comptime!((spec.run_len(), spec.config.columns as usize / spec.run_len()));
    let mut items = Sequence::new();
    #[unroll]
    for run in 0..runs {
        let words = load_words::<Real>(array, first + comptime!(run * run_len), run_len);
        #[unroll]
        for item in 0..run_len {
            items.push(from_words::<Real>(&words, item));
        }
    }
    items
}

/// Stores at most `count` of the items.
#[cube]
fn store_row(
    array: &mut [Real],
    first: usize,
    items: &Sequence<Real>,
    count: u32,
    #[comptime] spec: Spec,
) {
    let (run_len, columns) = comptime!((spec.run_len(), spec.config.columns as usize));
    if count >= spec.config.columns {
        #[unroll]
        for run in 0..comptime!(columns / run_len) {
            let mut own = Sequence::<Real>::new();
            #[unroll]
            for item in 0..run_len {
                own.push(items[comptime!(run * run_len + item)]);
            }
            store_words::<Real>(
                array,
                first + comptime!(run * run_len),
                &pack::<Real>(&own),
                run_len,
            );
        }
    } else {
        #[unroll]
        for column in 0..comptime!(columns - 1) {
            if comptime!(column as u32) < count {
                array[first + column] = items[column];
            }
        }
    }
}
