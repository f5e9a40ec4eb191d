//! A matrix product, as cuBLASLt is told of it.

use warpsmith_runtime::kernel::tensor_cores::Factors;
use warpsmith_runtime::{ElementType, Error, RawBuffer, Result};

/// A matrix, or a batch of them.
#[derive(Clone)]
pub struct Operand {
    /// From its first item on.
    pub items: RawBuffer,
    /// Its rows and columns.
    pub sides: [usize; 2],
    /// Whether the items of a row are neighbours, or else those of a column.
    pub is_row_major: bool,
    /// Its leading dimension.
    pub leading: usize,
    /// The items from one matrix to the next.
    pub batch_stride: usize,
}

/// D = alpha·A·B + beta·C, where C has D's layout.
#[derive(Clone)]
#[expect(missing_docs, reason = "the formula names them")]
pub struct Product {
    pub a: Operand,
    pub b: Operand,
    pub c: Option<Operand>,
    pub d: Operand,
    pub alpha: f64,
    pub beta: f64,
    /// The products in the batch.
    pub count: usize,
    pub allows_tf32: bool,
    /// Of A and B: one each, or one for each row and column of D.
    pub scales: Option<[RawBuffer; 2]>,
    /// Added to each row of a row-major D.
    pub bias: Option<RawBuffer>,
    pub has_relu: bool,
}

impl Operand {
    fn transposed(self) -> Self {
        Self { sides: [self.sides[1], self.sides[0]], is_row_major: !self.is_row_major, ..self }
    }
}

impl Product {
    /// D = A·B.
    pub fn new(a: Operand, b: Operand, d: Operand) -> Self {
        Self {
            a,
            b,
            c: None,
            d,
            alpha: 1.0,
            beta: 0.0,
            count: 1,
            allows_tf32: false,
            scales: None,
            bias: None,
            has_relu: false,
        }
    }

    /// The same product, or that of Bᵀ·Aᵀ.
    pub(super) fn with_column_major_d(self) -> Result<Self> {
        if !self.d.is_row_major {
            let refusal = Error::Unavailable("cuBLASLt adds a bias only along D's lines".into());
            return if self.bias.is_some() { Err(refusal) } else { Ok(self) };
        }
        Ok(Self {
            a: self.b.transposed(),
            b: self.a.transposed(),
            c: self.c.map(Operand::transposed),
            d: self.d.transposed(),
            scales: self.scales.map(|[of_a, of_b]| [of_b, of_a]),
            ..self
        })
    }

    /// A, B, C and D. Without a C, D stands in for it.
    pub(super) fn matrices(&self) -> [&Operand; 4] {
        [&self.a, &self.b, self.c.as_ref().unwrap_or(&self.d), &self.d]
    }

    pub(super) fn sum(&self) -> ElementType {
        Factors([self.a.items.element(), self.b.items.element()]).sum()
    }

    /// The type of alpha and beta.
    pub(super) fn factor_type(&self) -> ElementType {
        if self.d.items.element() == ElementType::I8 { ElementType::F32 } else { self.sum() }
    }

    pub(super) fn factor_bits(&self) -> [u64; 2] {
        [self.alpha, self.beta].map(|factor| match self.factor_type() {
            ElementType::F64 => factor.to_bits(),
            ElementType::F32 => (factor as f32).to_bits().into(),
            _ => (factor as i32).cast_unsigned().into(),
        })
    }
}
