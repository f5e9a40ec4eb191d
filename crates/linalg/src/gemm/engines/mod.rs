//! What a warp multiplies with. It holds the sums of some *blocks* of D, side by side.

mod fragments;
mod mma;
mod scalars;

pub(crate) use fragments::Fragments;
pub(crate) use mma::{Mma, warp_rows, woven_column};
pub(super) use scalars::{SQUARE, Scalars, Square};

use super::job::{Job, Product};
use super::operand::Operand;
use super::output::Output;
use super::schedule::Unit;
use super::stage::{Stage, Staging};
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;

/// Which engine a kernel has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Scalars,
    Mma,
    Fragments,
}

/// What an engine is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Spec {
    pub product: Product,
    /// A block's rows and columns, and the ks of one multiplication.
    pub block: [u32; 3],
    /// A warp's blocks, down and across.
    pub blocks: [u32; 2],
    pub warps: u32,
    /// Whether B's rows are staged as [`woven_column`] says, which only [`Mma`] takes.
    pub is_woven: bool,
}

impl Spec {
    /// A warp's rows of one factor.
    pub fn rows(self, factor: usize) -> u32 {
        self.block[factor] * self.blocks[factor]
    }

    pub fn bind_types(self, scope: &Scope) {
        self.product.bind_types(scope);
        let element = self.product.forms[0].element;
        let word = if element == ElementType::F64 { element } else { ElementType::U32 };
        scope.register_type::<mma::Word>(word.stored().0);
        scope.register_type::<fragments::Factor>(fragments::factor_type(element));
    }
}

impl Kind {
    /// The device's matrix cores for the job, with their block; or why it has none.
    pub fn of_cores(job: &Job) -> Result<(Self, [u32; 3]), String> {
        let (types, element) = (job.types(), job.factors[0].element());
        if !job.may_use_cores() {
            return Err("matrix cores multiply f32 only as tf32".into());
        }
        let is_8_bit_float = element.is_float() && element.size() == 1;
        let found = match job.device.capabilities().ptx {
            Some(have) if have >= if is_8_bit_float { 89 } else { 80 } => {
                Some((Self::Mma, [16, 16, types.depth()]))
            }
            _ if is_8_bit_float => None,
            _ => {
                let shape = job
                    .device
                    .fragment_shape(fragments::factor_type(element), types.sum().stored().0);
                shape.map(|shape| (Self::Fragments, shape))
            }
        };
        found.ok_or_else(|| format!("the device has no matrix fragments for {element}"))
    }

    /// How a factor's tile suits this engine.
    pub fn staging(self, element: ElementType, is_k_major: bool, rows: u32, depth: u32) -> Staging {
        let size = element.size() as u32;
        let (is_k_major, padding) = match self {
            // Only a loader that transposes needs the padding.
            Self::Scalars if !is_k_major => (false, 0),
            Self::Scalars => (false, (16 / size).max(SQUARE)),
            // These are read item by item, by four lines at a time.
            Self::Mma if size == 8 || (size == 4 && !is_k_major) => (is_k_major, 32 / size),
            _ => (is_k_major, 16 / size),
        };
        Staging::padded(rows, depth, is_k_major, padding)
    }
}

#[cube]
pub(crate) trait Engine: CubeType + Sized + 'static {
    /// With sums of zero.
    fn new(#[comptime] spec: Spec) -> Self;

    /// Adds the product of the staged tiles, in which the warp's rows begin at those starts.
    fn multiply(this: &mut Self, a: &Stage, a_start: u32, b: &Stage, b_start: u32);

    /// Gives the sums to the output; the warp's first are those of `row` and `column`.
    fn deliver(this: &Self, output: &mut Output, layer: u32, row: u32, column: u32);
}

/// An engine that can take its fragments straight from device memory.
#[cube]
pub(super) trait DirectEngine: Engine {
    /// Adds the product of one block's depth from `k` on, for a unit that is the warp's alone.
    fn multiply_directly(this: &mut Self, a: &Operand, b: &Operand, unit: &Unit, k: u32);
}

pub(crate) fn check_blocks(blocks: [u32; 2]) -> Result<(), String> {
    let is_legal =
        blocks.iter().all(|count| (1..=8).contains(count)) && blocks[0] * blocks[1] <= 32;
    is_legal.then_some(()).ok_or("a warp has 1 to 8 blocks each way, and 32 at most".into())
}
