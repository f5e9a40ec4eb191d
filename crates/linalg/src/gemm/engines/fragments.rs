//! CubeCL's matrix fragments, for matrix cores that are not reached through PTX.
//!
//! Which lane holds what is not known, so sums, and factors at an edge, pass through shared memory.

use super::{DirectEngine, Engine, Spec};
use crate::gemm::loader::{Loader, Share};
use crate::gemm::operand::{Corner, Operand};
use crate::gemm::output::{Output, Run, Sum};
use crate::gemm::schedule::Unit;
use crate::gemm::stage::{Stage, Staging};
use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::cmma::{Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::instructions::sync_warp;
use warpsmith_runtime::kernel::{lane, lanes, warp_index};

// An item of a factor's fragment. Unlike a stored one, a 16-bit float has its own type.
define_scalar!(pub(super) Factor);

pub(super) fn factor_type(element: ElementType) -> ElemType {
    match element {
        ElementType::F16 => ElemType::Float(FloatKind::F16),
        ElementType::BF16 => ElemType::Float(FloatKind::BF16),
        other => other.stored().0,
    }
}

#[derive(CubeType)]
pub(crate) struct Fragments {
    sums: Sequence<Matrix<Sum>>,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Fragments {
    fn add_products(&mut self, of_a: &Sequence<Matrix<Factor>>, of_b: &Sequence<Matrix<Factor>>) {
        let across = of_b.len();
        #[unroll]
        for block in 0..self.sums.len() {
            let (a, b) =
                (of_a.index(comptime!(block / across)), of_b.index(comptime!(block % across)));
            cmma::execute(a, b, self.sums.index(block), self.sums.index(block));
        }
    }
}

#[cube]
impl Engine for Fragments {
    fn new(#[comptime] spec: Spec) -> Self {
        let (side, depth) = comptime!((spec.block[0] as usize, spec.block[2] as usize));
        let mut sums = Sequence::<Matrix<Sum>>::new();
        #[unroll]
        for _ in 0..comptime!(spec.blocks[0] * spec.blocks[1]) {
            let zero = Sum::from_int(0);
            sums.push(Matrix::<Sum>::from_value(
                MatrixIdent::Accumulator,
                side,
                side,
                depth,
                MatrixLayout::Undefined,
                zero,
            ));
        }
        Fragments { sums, spec }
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
        let (spec, lanes) = (this.spec, lanes());
        let (side, len) = comptime!((spec.block[0], spec.block[0] * spec.block[1]));
        let mut shared =
            Shared::<[Sum]>::new_aligned_slice(comptime!((spec.warps * len) as usize), 32usize);
        let start = (warp_index() * len) as usize;
        #[unroll]
        for block in 0..this.sums.len() {
            let (down, across) = comptime!((
                block as u32 / spec.blocks[1] * side,
                block as u32 % spec.blocks[1] * side
            ));
            cmma::store(
                &mut shared[start..start + comptime!(len as usize)],
                this.sums.index(block),
                side,
                MatrixLayout::RowMajor,
            );
            sync_warp();
            for place in range_stepped(lane(), len, lanes) {
                let mut sums = Sequence::<Sum>::new();
                sums.push(shared[start + place as usize]);
                let mut runs = Sequence::<Run>::new();
                runs.push(Run {
                    row: row + down + place / side,
                    column: column + across + place % side,
                    sums,
                });
                output.put(layer, &runs, comptime!(spec.product.finish));
            }
            sync_warp();
        }
    }
}

#[cube]
impl DirectEngine for Fragments {
    fn multiply_directly(this: &mut Self, a: &Operand, b: &Operand, unit: &Unit, k: u32) {
        let spec = this.spec;
        let of_a = direct(a, &unit.corner(0usize, 0u32, k), 0usize, spec);
        this.add_products(&of_a, &direct(b, &unit.corner(1usize, 0u32, k), 1usize, spec));
    }
}

#[cube]
fn blank(#[comptime] factor: usize, #[comptime] spec: Spec) -> Matrix<Factor> {
    let (side, depth) = comptime!((spec.block[0] as usize, spec.block[2] as usize));
    let ident = comptime!([MatrixIdent::A, MatrixIdent::B][factor]);
    let is_row_major = comptime!(spec.product.forms[factor].is_k_major == (factor == 0));
    let layout =
        comptime!(if is_row_major { MatrixLayout::RowMajor } else { MatrixLayout::ColMajor });
    // SAFETY: every caller loads it before it is used.
    unsafe { Matrix::<Factor>::uninitialized(ident, side, side, depth, layout) }
}

#[cube]
fn load_staged(fragment: &mut Matrix<Factor>, stage: &Stage, start: u32) {
    cmma::load(
        fragment,
        &stage.items[start as usize..stage.items.len()],
        comptime!(stage.staging.pitch),
    );
}

/// The fragments of a warp's blocks of one factor, from shared memory.
#[cube]
fn staged(
    stage: &Stage,
    start: u32,
    #[comptime] k: u32,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) -> Sequence<Matrix<Factor>> {
    let mut fragments = Sequence::<Matrix<Factor>>::new();
    #[unroll]
    for block in 0..comptime!(spec.blocks[factor]) {
        let mut fragment = blank(factor, spec);
        load_staged(
            &mut fragment,
            stage,
            start + stage.offset(comptime!(block * spec.block[factor]), k),
        );
        fragments.push(fragment);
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
) -> Sequence<Matrix<Factor>> {
    let (form, rows, depth) =
        comptime!((spec.product.forms[factor], spec.block[factor], spec.block[2]));
    let (lanes, is_k_major) = (lanes(), comptime!(form.is_k_major));
    let mut stage = Stage::new(comptime!(Staging::padded(rows, depth, is_k_major, 0)), spec.warps);
    let start = stage.start(warp_index());
    let mut fragments = Sequence::<Matrix<Factor>>::new();
    #[unroll]
    for block in 0..comptime!(spec.blocks[factor]) {
        let at = corner.moved(comptime!(block * rows), 0u32);
        let mut fragment = blank(factor, spec);
        let is_within = (at.row + rows <= operand.rows) & (at.k + depth <= at.k_end);
        if is_within & (operand.line_stride < 0x8000_0000usize) & comptime!(form.is_aligned) {
            let first = operand.index(at.batch, at.row, at.k, form);
            cmma::load(
                &mut fragment,
                &operand.items[first..operand.items.len()],
                operand.line_stride as u32,
            );
        } else {
            let mut loader = Loader::new(
                lane(),
                comptime!(Share { form, rows, parts: 1, depth, threads: lanes }),
            );
            loader.fetch(operand, &at);
            loader.deposit(&mut stage, start);
            sync_warp();
            load_staged(&mut fragment, &stage, start);
            sync_warp();
        }
        fragments.push(fragment);
    }
    fragments
}
