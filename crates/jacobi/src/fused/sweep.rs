//! Several iterations in one pass through memory.
//!
//! A warp walks up a strip of columns. For each iteration it keeps two rows in registers. A row that
//! comes in lets it update the one before, which goes on to the next iteration, and so on until a
//! finished row is stored. Lanes get their neighbours by shuffles, so there is no shared memory and no
//! barrier. Each iteration spoils one more point at every edge, which is why tiles read past their own.

use super::config::SweepConfig;
use super::rows::{load_row, row, set_row, store_row, zeros};
use crate::exchange::SUMS;
use crate::stencil::{Precision, Real, Stencil};
use cubecl::prelude::*;
use warpsmith_primitives::{Operator, warp};
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::kernel::instructions::{afresh, shuffle_down, shuffle_up};
use warpsmith_runtime::kernel::memory::prefetch;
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
    /// The config's steps, columns and rows ahead.
    fn counts(self) -> (usize, usize, usize) {
        let SweepConfig { steps, columns, rows_ahead } = self.config;
        (steps as usize, columns as usize, rows_ahead as usize)
    }

    /// The items of one access.
    pub fn run_len(self) -> usize {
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

/// The sides of the padded arrays, and the unknowns among their points. The others keep their values.
#[derive(CubeType)]
pub(super) struct Mesh {
    pitch: u32,
    rows: u32,
    left: u32,
    bottom: u32,
    width: u32,
    height: u32,
}

warpsmith_runtime::parameter_struct!(MeshExpand { pitch, rows, left, bottom, width, height });

impl Argument<'_, &'static MeshExpand> for [usize; 6] {
    fn push(self, arguments: &mut Arguments) {
        self.into_iter().for_each(|word| arguments.scalar(word as u64));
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
    stencil: &Stencil,
    #[comptime] spec: Spec,
) {
    let (depth, ahead) = comptime!((spec.config.steps, spec.config.rows_ahead));
    if has_stopped[0] == 0 {
        let tile = first_tile + block_index();
        let mut walk = Walk::new(tiles, tile, steps, mesh, spec);
        let (first, top) = (walk.bottom - depth, walk.bottom + walk.height);
        let mut coming = zeros(comptime!((ahead * spec.config.columns) as usize));
        set_row(&mut coming, 0usize, &walk.fetch(first, source, mesh));
        for y in range_stepped(first, top + depth, ahead) {
            let rows = row(&coming, 0usize, comptime!((ahead * spec.config.columns) as usize));
            set_row(&mut coming, 0usize, &walk.fetch(y + ahead, source, mesh));
            if (steps == depth) & (y >= walk.bottom + depth) & (y + ahead <= top + 1) {
                walk.take_rows(y, &rows, forcing, target, mesh, stencil, false);
            } else {
                walk.take_rows(y, &rows, forcing, target, mesh, stencil, true);
            }
        }
        #[unroll]
        for step in 0..comptime!(depth as usize) {
            let total = warp::reduce::<Real>(
                walk.totals[step],
                spec.lanes,
                spec.lanes,
                Operator::<Real>::SUM,
            );
            if UNIT_POS_X == 0 {
                sums[tile * SUMS + step] = total.value;
            }
        }
    }
}

/// One thread's way up a tile.
#[derive(CubeType)]
struct Walk {
    x: u32,
    /// How many of its columns are the tile's, if not all.
    own_columns: u32,
    bottom: u32,
    height: u32,
    steps: u32,
    /// For each column, 1 if it holds unknowns and else 0. As a factor that costs no instruction.
    gates: Array<Real>,
    /// For each iteration, the next row to update and the one below.
    centers: Array<Real>,
    below: Array<Real>,
    totals: Array<Real>,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Walk {
    fn new(tiles: &[u32], tile: usize, steps: u32, mesh: &Mesh, #[comptime] spec: Spec) -> Walk {
        let (depth, columns, _) = comptime!(spec.counts());
        let (left, width) = (tiles[4 * tile], tiles[4 * tile + 2]);
        let x = left - comptime!(spec.config.fringe()) + UNIT_POS_X * spec.config.columns;
        let mut walk = Walk {
            x: u32::min(x, mesh.pitch - spec.config.columns),
            own_columns: select(x - left < width, left + width - x, 0u32),
            bottom: tiles[4 * tile + 1],
            height: tiles[4 * tile + 3],
            steps,
            gates: zeros(columns),
            centers: zeros(comptime!(depth * columns)),
            below: zeros(comptime!(depth * columns)),
            totals: zeros(depth),
            spec,
        };
        #[unroll]
        for column in 0..columns {
            let is_unknown = x + comptime!(column as u32) - mesh.left < mesh.width;
            walk.gates[column] = Real::cast_from(afresh(is_unknown as u32));
        }
        walk
    }

    /// A row outside the array gives some other row; it is one that is spoiled anyway.
    fn index_in(&self, y: u32, mesh: &Mesh) -> usize {
        u32::min(y, mesh.rows - 1) as usize * mesh.pitch as usize + self.x as usize
    }

    /// The rows of one turn, from `first` on.
    fn fetch(&self, first: u32, source: &[Real], mesh: &Mesh) -> Sequence<Real> {
        let (_, columns, ahead) = comptime!(self.spec.counts());
        let mut items = Sequence::new();
        #[unroll]
        for slot in 0..ahead {
            let row =
                load_row(source, self.index_in(first + comptime!(slot as u32), mesh), self.spec);
            #[unroll]
            for column in 0..columns {
                items.push(row[column]);
            }
        }
        items
    }

    /// Passes those `rows` through all iterations. Unless it `tests_rows`, every iteration is made and
    /// meets only the tile's own rows; the tests take half as many instructions again.
    #[allow(clippy::too_many_arguments, reason = "the kernel's buffers")]
    fn take_rows(
        &mut self,
        first: u32,
        rows: &Sequence<Real>,
        forcing: &[Real],
        target: &mut [Real],
        mesh: &Mesh,
        stencil: &Stencil,
        #[comptime] tests_rows: bool,
    ) {
        let spec = comptime!(self.spec);
        let (depth, columns, ahead) = comptime!(spec.counts());
        #[unroll]
        for slot in 0..ahead {
            let y = first + comptime!(slot as u32);
            let mut above = zeros(columns);
            let mut begun = zeros(columns);
            #[unroll]
            for column in 0..columns {
                above[column] = rows[comptime!(slot * columns + column)];
            }
            set_row(&mut begun, 0usize, &self.begin(0usize, stencil));
            if comptime!(spec.is_forced) {
                prefetch::<Real>(forcing, self.index_in(y + FORCING_AHEAD, mesh));
            }
            #[unroll]
            for step in 0..depth {
                let y = y - comptime!(step as u32 + 1);
                let is_updated =
                    (y - mesh.bottom < mesh.height) & (comptime!(step as u32) < self.steps);
                let is_own = (y - self.bottom < self.height) | comptime!(!tests_rows);
                let (center, ours) =
                    (row(&self.centers, step, columns), row(&begun, 0usize, columns));
                // The next iteration's lowest row is then used up, and the new one can take its registers.
                if comptime!(step + 1 < depth) {
                    set_row(&mut begun, 0usize, &self.begin(comptime!(step + 1), stencil));
                }
                set_row(&mut self.below, step, &center);
                set_row(&mut self.centers, step, &row(&above, 0usize, columns));
                let forces = match spec.is_forced {
                    true => load_row(forcing, self.index_in(y, mesh), spec),
                    false => Sequence::new(),
                };
                #[unroll]
                for column in 0..columns {
                    let mut change = stencil.change(ours[column], above[column]);
                    if comptime!(spec.is_forced) {
                        change += forces[column];
                    }
                    above[column] = fma(self.gates[column], change, center[column]);
                    if tests_rows {
                        above[column] = select(is_updated, above[column], center[column]);
                    }
                    if is_own & (comptime!(column as u32) < self.own_columns) {
                        self.totals[step] = fma(change, change, self.totals[step]);
                    }
                }
            }
            let y = y - spec.config.steps;
            let count = select(y - self.bottom < self.height, self.own_columns, 0u32);
            store_row(target, self.index_in(y, mesh), &row(&above, 0usize, columns), count, spec);
        }
    }

    /// [`Stencil::begin`] for the center row of an iteration.
    fn begin(&self, #[comptime] step: usize, stencil: &Stencil) -> Sequence<Real> {
        let columns = comptime!(self.spec.config.columns as usize);
        let (center, below) = (row(&self.centers, step, columns), row(&self.below, step, columns));
        let mut line = Sequence::<Real>::new();
        line.push(shuffle_up::<Real>(center[comptime!(columns - 1)], 1u32));
        #[unroll]
        for column in 0..columns {
            line.push(center[column]);
        }
        line.push(shuffle_down::<Real>(center[0usize], 1u32));
        let mut begun = Sequence::<Real>::new();
        #[unroll]
        for column in 0..columns {
            let (west, east) = (line[column], line[comptime!(column + 2)]);
            begun.push(stencil.begin(center[column], west, east, below[column]));
        }
        begun
    }
}
