//! NVIDIA's tensor cores, a warp at a time; [`warpsmith_runtime::kernel::tensor_cores`] has the layouts.

use super::{DirectEngine, Engine, Spec};
use crate::gemm::operand::{Corner, Form, Item, Operand};
use crate::gemm::output::{Output, Run, Sum};
use crate::gemm::schedule::Unit;
use crate::gemm::stage::Stage;
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::lane;
use warpsmith_runtime::kernel::memory::shared_address;
use warpsmith_runtime::kernel::tensor_cores::{Quad, load_fragment, multiply_add, round_to_tf32};
use warpsmith_runtime::kernel::words::{from_words, pack};

// A register of a factor's fragment.
define_scalar!(pub(super) Word);

#[derive(CubeType)]
pub(crate) struct Mma {
    /// For each 16 rows, those of each 8 columns.
    sums: Array<Quad<Sum>>,
    #[cube(comptime)]
    spec: Spec,
}

/// The column of D that a staged row of B is for, if a lane's four sums of each 16 columns are to be
/// neighbours. A warp's stores then fill whole sectors.
#[cube]
pub(crate) fn woven_column(row: u32) -> u32 {
    (row & !14u32) | ((row & 6) << 1) | ((row & 8) >> 2)
}

/// This lane's runs of 16 rows from `row` on, given its four sums of each 8 columns from `column` on.
/// They have 2 sums each, or 4 if the columns are [woven](woven_column).
#[cube]
pub(crate) fn warp_rows(
    sums: &Sequence<Sum>,
    row: u32,
    column: u32,
    #[comptime] len: usize,
) -> Sequence<Run> {
    let (row, column) = (row + lane() / 4, column + lane() % 4 * comptime!(len as u32));
    let (mut runs, count) = (Sequence::<Run>::new(), sums.len());
    #[unroll]
    for number in 0..comptime!(count / len) {
        let (lower, first) = comptime!((number % 2, number / 2 * 2 * len));
        let mut own = Sequence::<Sum>::new();
        #[unroll]
        for item in 0..len {
            own.push(sums[comptime!(first + item / 2 * 4 + 2 * lower + item % 2)]);
        }
        let (down, across) = comptime!((8 * lower as u32, 2 * first as u32));
        runs.push(Run { row: row + down, column: column + across, sums: own });
    }
    runs
}

#[cube]
impl Mma {
    fn add_products(&mut self, of_a: &Sequence<Quad<Word>>, of_b: &Sequence<Quad<Word>>) {
        let (types, across) =
            comptime!((self.spec.product.types(), 2 * self.spec.blocks[1] as usize));
        #[unroll]
        for down in 0..of_a.len() {
            #[unroll]
            for half in 0..across {
                let block = of_b[comptime!(half / 2)];
                let mut second = Vector::<Word, Const<2>>::empty();
                second.insert(0usize, block.extract(comptime!(half % 2 * 2)));
                second.insert(1usize, block.extract(comptime!(half % 2 * 2 + 1)));
                let index = comptime!(down * across + half);
                self.sums[index] =
                    multiply_add::<Word, Sum>(of_a[down], second, self.sums[index], types);
            }
        }
    }
}

#[cube]
impl Engine for Mma {
    fn new(#[comptime] spec: Spec) -> Self {
        let count = comptime!((2 * spec.blocks[0] * spec.blocks[1]) as usize);
        let mut sums = Array::<Quad<Sum>>::new(count);
        #[unroll]
        for index in 0..count {
            sums[index] = Quad::<Sum>::new(Sum::from_int(0));
        }
        Mma { sums, spec }
    }

    fn multiply(this: &mut Self, a: &Stage, a_start: u32, b: &Stage, b_start: u32) {
        let spec = this.spec;
        #[unroll]
        for step in 0..comptime!(a.staging.depth / spec.block[2]) {
            let k = comptime!(step * spec.block[2]);
            this.add_products(
                &staged(a, a_start, k, 0usize, spec),
                &staged(b, b_start, k, 1usize, spec),
            );
        }
    }

    fn deliver(this: &Self, output: &mut Output, layer: u32, row: u32, column: u32) {
        let spec = this.spec;
        let across = comptime!(2 * spec.blocks[1] as usize);
        #[unroll]
        for down in 0..comptime!(spec.blocks[0] as usize) {
            let mut sums = Sequence::<Sum>::new();
            #[unroll]
            for index in 0..comptime!(4 * across) {
                sums.push(
                    this.sums[comptime!(down * across + index / 4)].extract(comptime!(index % 4)),
                );
            }
            let runs = warp_rows(
                &sums,
                row + comptime!(16 * down as u32),
                column,
                comptime!(if spec.is_woven { 4usize } else { 2 }),
            );
            output.put(layer, &runs, comptime!(spec.product.finish));
        }
    }
}

#[cube]
impl DirectEngine for Mma {
    fn multiply_directly(this: &mut Self, a: &Operand, b: &Operand, unit: &Unit, k: u32) {
        let spec = this.spec;
        let of_a = direct(a, &unit.corner(0usize, 0u32, k), 0usize, spec);
        this.add_products(&of_a, &direct(b, &unit.corner(1usize, 0u32, k), 1usize, spec));
    }
}

/// Whether a fragment's word is of the lower 8 rows, and of the later ks. An instruction takes 8 rows
/// of B, whose two words it wants in neighbouring registers.
#[cube]
fn quarter_of(word: u32, #[comptime] factor: usize) -> (u32, u32) {
    (word >> comptime!(factor as u32) & 1, word >> comptime!(1 - factor as u32) & 1)
}

/// The fragments of a warp's blocks of one factor, from shared memory.
#[cube]
fn staged(
    stage: &Stage,
    start: u32,
    #[comptime] k: u32,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) -> Sequence<Quad<Word>> {
    let (form, per_word) = comptime!((spec.product.forms[factor], spec.block[2] / 8));
    let size = comptime!(form.element.size() as u32);
    let (down, across) = comptime!(stage.staging.strides());
    let mut fragments = Sequence::<Quad<Word>>::new();
    #[unroll]
    for block in 0..comptime!(spec.blocks[factor]) {
        let leap = comptime!(16 * block * down + k * across);
        let mut words = Sequence::<Sequence<u32>>::new();
        if comptime!(size == 2 || (size < 8 && form.is_k_major)) {
            let (lower, later) = quarter_of(lane() / 8, factor);
            let own = if form.is_k_major {
                stage.offset(lane() % 8 + 8 * lower, later * comptime!(16 / size))
            } else {
                stage.offset(8 * lower, lane() % 8 + 8 * later)
            };
            let address = shared_address::<Item>(&stage.items[0])
                + (start + own) * size
                + comptime!(leap * size);
            let loaded = load_fragment(address, comptime!(!form.is_k_major));
            #[unroll]
            for word in 0..4usize {
                let later = comptime!(quarter_of(word as u32, factor).1);
                let first = comptime!(k + later * 4 * per_word);
                let mut one = Sequence::<u32>::new();
                if comptime!(first + 4 * per_word <= stage.staging.filled) {
                    one.push(loaded.extract(word));
                } else {
                    let is_filled = first + lane() % 4 * per_word < comptime!(stage.staging.filled);
                    one.push(select(is_filled, loaded.extract(word), 0u32));
                }
                words.push(one);
            }
        } else {
            let own = (start + stage.offset(lane() / 4, lane() % 4 * per_word)) as usize;
            #[unroll]
            for word in 0..4u32 {
                let (lower, later) = comptime!(quarter_of(word, factor));
                let mut items = Sequence::<Item>::new();
                #[unroll]
                for item in 0..per_word {
                    let within =
                        comptime!(lower * 8 * down + (later * 4 * per_word + item) * across);
                    items.push(stage.items[own + comptime!((leap + within) as usize)]);
                }
                words.push(pack::<Item>(&items));
            }
        }
        fragments.push(fragment(&words, form));
    }
    fragments
}

/// The same, from device memory.
#[cube]
fn direct(
    operand: &Operand,
    corner: &Corner,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) -> Sequence<Quad<Word>> {
    let (form, per_word) = comptime!((spec.product.forms[factor], spec.block[2] / 8));
    let own = corner.moved(lane() / 4, lane() % 4 * per_word);
    let mut fragments = Sequence::<Quad<Word>>::new();
    #[unroll]
    for block in 0..comptime!(spec.blocks[factor]) {
        let mut words = Sequence::<Sequence<u32>>::new();
        #[unroll]
        for word in 0..4u32 {
            let (lower, later) = comptime!(quarter_of(word, factor));
            let at = own.moved(comptime!(16 * block + lower * 8), comptime!(later * 4 * per_word));
            words.push(operand.gather(&at, per_word, true, form));
        }
        fragments.push(fragment(&words, form));
    }
    fragments
}

/// Of the bits of its four words.
#[cube]
fn fragment(words: &Sequence<Sequence<u32>>, #[comptime] form: Form) -> Quad<Word> {
    let mut fragment = Quad::<Word>::empty();
    #[unroll]
    for word in 0..4usize {
        let bits = words.index(word);
        let own = if comptime!(form.element == ElementType::F32) {
            Word::cast_from(round_to_tf32(bits[0usize]))
        } else {
            from_words::<Word>(bits, 0usize)
        };
        fragment.insert(word, own);
    }
    fragment
}
