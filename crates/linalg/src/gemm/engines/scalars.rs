//! Plain multiply-adds. Each lane has a square of each block.

use super::{Engine, Spec};
use crate::gemm::operand::Item;
use crate::gemm::output::{Output, Run, Sum};
use crate::gemm::stage::Stage;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::shuffle_xor;
use warpsmith_runtime::kernel::memory::load_words;
use warpsmith_runtime::kernel::words::from_words;
use warpsmith_runtime::kernel::{has_ptx, lane, to_value};

/// The side of a [`Square`].
pub(crate) const SQUARE: u32 = 4;

/// One thread's sums of neighbouring rows and columns.
#[derive(CubeType)]
pub(crate) struct Square {
    sums: Array<Sum>,
}

#[cube]
impl Square {
    pub fn new() -> Square {
        let mut sums = Array::<Sum>::new(comptime!((SQUARE * SQUARE) as usize));
        #[unroll]
        for index in 0..comptime!((SQUARE * SQUARE) as usize) {
            sums[index] = Sum::from_int(0);
        }
        Square { sums }
    }

    /// Adds the outer product of one k's values.
    pub fn add_product(&mut self, of_rows: &Sequence<Sum>, of_columns: &Sequence<Sum>) {
        let side = comptime!(SQUARE as usize);
        #[unroll]
        for row in 0..side {
            #[unroll]
            for turn in 0..side {
                // To and fro, so that each multiply-add can reuse an operand of the last.
                let column = comptime!(if row % 2 == 0 { turn } else { side - 1 - turn });
                self.sums[comptime!(row * side + column)] += of_rows[row] * of_columns[column];
            }
        }
    }

    /// Adds its rows to the `runs`.
    pub fn push_runs(&self, runs: &mut Sequence<Run>, row: u32, column: u32) {
        #[unroll]
        for down in 0..SQUARE {
            let mut sums = Sequence::<Sum>::new();
            #[unroll]
            for across in 0..SQUARE {
                sums.push(self.sums[comptime!((down * SQUARE + across) as usize)]);
            }
            runs.push(Run { row: row + down, column, sums });
        }
    }

    /// Likewise, but as runs of one item, which the lanes of a block `quads_across` wide have first
    /// swapped so that neighbours' columns are neighbours. `column` is the block's first.
    fn push_items(
        &self,
        runs: &mut Sequence<Run>,
        row: u32,
        column: u32,
        #[comptime] quads_across: u32,
    ) {
        let (side, swapped) = comptime!((SQUARE as usize, quads_across.min(SQUARE)));
        let quad = (lane() / 4) & comptime!(quads_across - 1);
        let first = column
            + lane() % 2 * SQUARE
            + (quad & comptime!(swapped - 1))
            + quad / swapped * comptime!(2 * SQUARE * swapped);
        #[unroll]
        for down in 0..side {
            let mut sums = Array::<Sum>::new(side);
            #[unroll]
            for item in 0..side {
                sums[item] = self.sums[comptime!(down * side + item)];
            }
            #[unroll]
            for step in 0..comptime!(swapped.ilog2()) {
                let bit = comptime!(1u32 << step);
                let is_upper = quad & bit != 0;
                #[unroll]
                for low in 0..side {
                    if comptime!(low as u32 & bit == 0) {
                        let high = comptime!(low | bit as usize);
                        let given = select(is_upper, sums[low], sums[high]);
                        let taken = shuffle_xor::<Sum>(given, comptime!(4 * bit));
                        sums[low] = select(is_upper, taken, sums[low]);
                        sums[high] = select(is_upper, sums[high], taken);
                    }
                }
            }
            #[unroll]
            for item in 0..SQUARE {
                let mut one = Sequence::<Sum>::new();
                one.push(sums[comptime!(item as usize)]);
                let across = comptime!(item % swapped * 2 * SQUARE + item / swapped * swapped);
                runs.push(Run {
                    row: row + comptime!(down as u32),
                    column: first + across,
                    sums: one,
                });
            }
        }
    }
}

#[derive(CubeType)]
pub(crate) struct Scalars {
    squares: Sequence<Square>,
    /// Where this lane's square lies in a block.
    row: u32,
    column: u32,
    #[cube(comptime)]
    spec: Spec,
}

impl Scalars {
    /// The block of a warp that has so many lanes.
    pub fn block(lanes: u32) -> [u32; 3] {
        let down = 1 << (lanes.ilog2() / 2);
        [down * SQUARE, lanes / down * SQUARE, SQUARE]
    }
}

#[cube]
impl Engine for Scalars {
    fn new(#[comptime] spec: Spec) -> Self {
        let mut squares = Sequence::<Square>::new();
        #[unroll]
        for _ in 0..comptime!(spec.blocks[0] * spec.blocks[1]) {
            squares.push(Square::new());
        }
        // Each four lanes take two rows and two columns of squares, which halves the turns that a
        // wide load from shared memory takes.
        let pairs_across = comptime!(spec.block[1] / SQUARE / 2);
        let quad = lane() / 4;
        let down = quad / pairs_across * 2 + lane() / 2 % 2;
        let across = (quad & comptime!(pairs_across - 1)) * 2 + lane() % 2;
        Scalars { squares, row: down * SQUARE, column: across * SQUARE, spec }
    }

    fn multiply(this: &mut Self, a: &Stage, a_start: u32, b: &Stage, b_start: u32) {
        let spec = this.spec;
        let (depth, unrolls) = (comptime!(a.staging.depth), has_ptx(0u32));
        let unrolled = comptime!(if unrolls { 8.min(1 << depth.trailing_zeros()) } else { 1 });
        for first in range_stepped(0u32, depth, unrolled) {
            #[unroll]
            for step in 0..unrolled {
                let k = first + step;
                let of_a = values(
                    a,
                    (a_start + this.row) as usize + a.offset(0u32, k) as usize,
                    0usize,
                    spec,
                );
                let of_b = values(
                    b,
                    (b_start + this.column) as usize + b.offset(0u32, k) as usize,
                    1usize,
                    spec,
                );
                let across = of_b.len();
                #[unroll]
                for square in 0..this.squares.len() {
                    let (of_rows, of_columns) = (
                        of_a.index(comptime!(square / across)),
                        of_b.index(comptime!(square % across)),
                    );
                    this.squares.index_mut(square).add_product(of_rows, of_columns);
                }
            }
        }
    }

    fn deliver(this: &Self, output: &mut Output, layer: u32, row: u32, column: u32) {
        let spec = this.spec;
        let finish = comptime!(spec.product.finish);
        // Rows whose runs are not whole would get one item in each sector of a store.
        let is_ragged = comptime!((1..SQUARE).contains(&finish.whole_runs.into()));
        let (count, together) = (this.squares.len(), comptime!(if is_ragged { 4 } else { 1 }));
        #[unroll]
        for turn in 0..comptime!(count.div_ceil(together)) {
            let mut runs = Sequence::<Run>::new();
            #[unroll]
            for number in comptime!(turn * together)..comptime!(count.min((turn + 1) * together)) {
                let (down, across) =
                    comptime!((number as u32 / spec.blocks[1], number as u32 % spec.blocks[1]));
                let row = row + this.row + comptime!(down * spec.block[0]);
                let (column, square) =
                    (column + comptime!(across * spec.block[1]), this.squares.index(number));
                if is_ragged {
                    square.push_items(
                        &mut runs,
                        row,
                        column,
                        comptime!(spec.block[1] / SQUARE / 2),
                    );
                } else {
                    square.push_runs(&mut runs, row, column + this.column);
                }
            }
            output.put(layer, &runs, finish);
        }
    }
}

/// This lane's values of one k in each block, of which the first lies at `first`.
#[cube]
fn values(
    stage: &Stage,
    first: usize,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) -> Sequence<Sequence<Sum>> {
    let (side, element) = comptime!((SQUARE as usize, spec.product.forms[factor].element));
    let mut blocks = Sequence::<Sequence<Sum>>::new();
    #[unroll]
    for block in 0..comptime!(spec.blocks[factor]) {
        let index = first + comptime!((block * spec.block[factor]) as usize);
        let words = load_words::<Item>(&stage.items, index, side);
        let mut values = Sequence::<Sum>::new();
        #[unroll]
        for item in 0..side {
            values.push(to_value::<Item, Sum>(from_words::<Item>(&words, item), element));
        }
        blocks.push(values);
    }
    blocks
}
