//! One checked product, and what its kernels are compiled for.

use super::factor::Factor;
use super::operand::{Form, Item};
use super::output::Finish;
use super::target::Target;
use super::{Class, class, split};
use cubecl::prelude::Scope;
use std::any::Any;
use warpsmith_runtime::ElementType::{self, *};
use warpsmith_runtime::kernel::tensor_cores::Factors;
use warpsmith_runtime::{Device, Result, require};

/// If one factor has no more rows, the tiles that need a part of the other all run at one time.
const FEW_ROWS: usize = 128;
/// Streaming spares what the L2 cache holds, but is a few percent slower, which longer factors feel more.
const MOST_STREAMED_BYTES: usize = 200 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub device: &'a Device,
    /// A, and B transposed: k runs along the rows of both, so the two are treated alike.
    pub factors: [Factor<'a>; 2],
    pub target: Target<'a>,
    pub allows_tf32: bool,
    pub class: Class,
    pub splits: Option<u32>,
}

impl Job<'_> {
    pub fn run(&self) -> Result {
        if self.target.d.is_empty() {
            return Ok(());
        }
        if self.depth() == 0 || self.target.alpha == 0.0 {
            return split::finish_nothing(self.device, &self.target);
        }
        if self.target.d.is_row_major() || self.target.is_folded() {
            class::launch(self)
        } else {
            class::launch(&self.transposed())
        }
    }

    /// The same product as Bᵀ·Aᵀ. The target is not folded.
    pub fn transposed(self) -> Self {
        let [a, b] = self.factors;
        Self { factors: [b, a], target: self.target.transposed(), ..self }
    }

    /// m and n.
    #[inline]
    pub fn sides(&self) -> [usize; 2] {
        self.target.d.sides
    }

    /// k.
    #[inline]
    pub fn depth(&self) -> usize {
        self.factors[0].depth()
    }

    /// The products in the batch.
    #[inline]
    pub fn count(&self) -> usize {
        self.target.d.count
    }

    /// The multiply-adds of all of them.
    pub fn terms(&self) -> f64 {
        let [m, n] = self.sides();
        m as f64 * n as f64 * self.depth() as f64 * self.count() as f64
    }

    pub fn types(&self) -> Factors {
        Factors([self.factors[0].element(), self.factors[1].element()])
    }

    #[inline]
    pub fn has_patches(&self) -> bool {
        self.factors.iter().any(|factor| factor.patches().is_some())
    }

    /// Whether matrix cores, where there are any, are exact enough.
    #[inline]
    pub fn may_use_cores(&self) -> bool {
        self.allows_tf32 || self.factors[0].element() != F32
    }

    pub fn product(&self) -> Product {
        let form = |factor: usize| {
            let (own, other) = (self.sides()[factor], self.sides()[1 - factor]);
            let is_small = own.saturating_mul(self.depth() * self.factors[factor].element().size())
                <= MOST_STREAMED_BYTES;
            let is_streamed = other <= FEW_ROWS && own >= 8 * FEW_ROWS && is_small;
            let form = self.factors[factor].form();
            Form { is_streamed: is_streamed && form.patching.is_none(), ..form }
        };
        Product { forms: [form(0), form(1)], finish: self.target.finish() }
    }
}

/// What every class of kernel is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Product {
    pub forms: [Form; 2],
    pub finish: Finish,
}

impl Product {
    pub fn types(self) -> Factors {
        Factors(self.forms.map(|form| form.element))
    }

    pub fn bind_types(self, scope: &Scope) {
        scope.register_type::<Item>(self.forms[0].element.stored().0);
        self.finish.bind_types(scope);
    }

    /// For a kernel that takes the two factors, and then the output.
    pub fn shapes(self) -> Vec<Box<dyn Any>> {
        self.forms.map(Form::shape).into_iter().chain(self.finish.shapes()).collect()
    }
}

pub(crate) fn check_types(Factors([a, b]): Factors, d: ElementType) -> Result {
    let outputs: &[_] = match [a, b] {
        [E4M3 | E5M2, E4M3 | E5M2] | [F16, F16] | [BF16, BF16] | [F32, F32] => &[F16, BF16, F32],
        [F64, F64] => &[F64],
        [I8, I8] => &[I32, I8],
        _ => &[],
    };
    require!(
        !outputs.is_empty(),
        "{a} cannot be multiplied by {b}; both are f16, bf16, f32, f64 or i8, or each is e4m3 or e5m2"
    );
    let names = || Vec::from_iter(outputs.iter().map(ElementType::to_string)).join(" or ");
    require!(outputs.contains(&d), "a product of {a} gives {}, not {d}", names());
    Ok(())
}
