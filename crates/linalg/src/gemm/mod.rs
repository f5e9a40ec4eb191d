//! D = alpha·A·B + beta·C: the call.
//!
//! A [`job::Job`] is a checked call, and [`class`] chooses the kernel for it. All kernels take their
//! tiles from a [`schedule`] and give their sums to one [`output`]. All but [`hopper`]'s read through a
//! [`loader`] and multiply on one of the [`engines`]. A convolution is a job whose factors are [`patches`].

mod batched;
mod class;
mod cooperative;
mod direct;
mod dots;
pub(crate) mod engines;
mod estimate;
pub(crate) mod factor;
pub(crate) mod hopper;
pub(crate) mod job;
mod loader;
pub(crate) mod operand;
pub(crate) mod output;
pub(crate) mod pack;
pub(crate) mod patches;
mod schedule;
pub(crate) mod split;
pub(crate) mod stage;
pub(crate) mod target;
mod tile_config;
pub(crate) mod window;

pub use class::Class;

use crate::{Epilogue, Matrix};
use factor::Factor;
use job::Job;
use target::Target;
use warpsmith_runtime::kernel::tensor_cores::Factors;
use warpsmith_runtime::{Device, RawBuffer, Result, require};

/// A matrix product, D = alpha·A·B + beta·C, or a batch of them.
///
/// | A and B | Sums | D and C |
/// |---|---|---|
/// | `f16`, `bf16` or `f32`; or each `e4m3` or `e5m2` | `f32` | `f16`, `bf16` or `f32` |
/// | `f64` | `f64` | `f64` |
/// | `i8` | `i32`, which wrap | `i32`, or `i8`, which saturates |
///
/// Any sizes, layouts and alignments work. With one device and config, every run gives the same bits.
/// C may be D itself; otherwise D overlaps no input.
///
/// ```
/// use warpsmith_linalg::{Gemm, Matrix};
/// use warpsmith_runtime::{Device, bf16};
///
/// let device = Device::new()?;
/// let (ones, sums) = (device.upload(&[bf16::ONE; 6])?, device.upload(&[1.0f32; 4])?);
/// let (a, d) = (Matrix::row_major(&ones, 2, 3), Matrix::row_major(&sums, 2, 2));
/// Gemm::new().alpha(2.0).plus(0.5, d).run(&device, a, a.transposed(), d)?;
/// assert_eq!(device.download(&sums)?, [6.5; 4]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Gemm<'a> {
    alpha: f64,
    addend: Option<(f64, Matrix<'a>)>,
    scales: [Option<&'a RawBuffer>; 2],
    epilogue: Option<Epilogue<'a>>,
    pub(crate) allows_tf32: bool,
    pub(crate) class: Class,
    splits: Option<u32>,
}

impl Default for Gemm<'_> {
    fn default() -> Self {
        Self {
            alpha: 1.0,
            addend: None,
            scales: [None; 2],
            epilogue: None,
            allows_tf32: false,
            class: Class::Automatic,
            splits: None,
        }
    }
}

impl<'a> Gemm<'a> {
    /// D = A·B.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the product by `alpha`, a whole number for integers. With 0, A and B are not read.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Adds `beta` times `c`, which has D's type. With 0, C is not read.
    pub fn plus(self, beta: f64, c: Matrix<'a>) -> Self {
        Self { addend: Some((beta, c)), ..self }
    }

    /// Multiplies A and B by `f32` scales on the device, as 8-bit floats need. Each buffer holds one
    /// scale, or one for each row of A or column of B.
    pub fn scales(self, of_a: &'a RawBuffer, of_b: &'a RawBuffer) -> Self {
        Self { scales: [Some(of_a), Some(of_b)], ..self }
    }

    /// Passes each result through a function of yours.
    pub fn epilogue(self, epilogue: Epilogue<'a>) -> Self {
        Self { epilogue: Some(epilogue), ..self }
    }

    /// Lets `f32` factors be rounded to tf32, with 11 significant bits, for the matrix cores.
    pub fn tf32(self, allows_tf32: bool) -> Self {
        Self { allows_tf32, ..self }
    }

    /// Takes that class of kernel. One that cannot do the product gives `Error::Unsupported`.
    pub fn class(self, class: Class) -> Self {
        Self { class, ..self }
    }

    /// Cuts k into so many parts at most, which are summed apart and then added in a fixed order.
    /// Unless told, the config decides.
    pub fn split_k(self, parts: u32) -> Self {
        Self { splits: Some(parts), ..self }
    }

    /// Queues the product of `a`, m × k, and `b`, k × n, into `d`, m × n.
    pub fn run(&self, device: &Device, a: Matrix, b: Matrix, d: Matrix) -> Result {
        let ([m, k], [depth, n]) = (a.sides, b.sides);
        require!(k == depth, "A is {m}×{k}, so B needs {k} rows, not {depth}");
        require!(d.sides == [m, n], "A·B is {m}×{n}, but D is {}×{}", d.sides[0], d.sides[1]);
        let target = self.target(d, Factors([a.element(), b.element()]))?;
        let written = target.check(device)?;
        for (name, factor) in [("A", a), ("B", b)] {
            target.check_input(name, &factor, &written)?;
        }
        self.job(device, [Factor::Matrix(a), Factor::Matrix(b.transposed())], target)?.run()
    }

    /// Whether the choice of kernel is left to the library.
    pub(crate) fn is_automatic(&self) -> bool {
        self.class == Class::Automatic && self.splits.is_none()
    }

    /// Where the results go, and what is done to them on the way.
    pub(crate) fn target(&self, d: Matrix<'a>, factors: Factors) -> Result<Target<'a>> {
        job::check_types(factors, d.element())?;
        let addend = self.addend.filter(|&(beta, _)| beta != 0.0);
        let Self { alpha, scales, epilogue, .. } = *self;
        Ok(Target { alpha, addend, scales, epilogue, ..Target::plain(d, factors.sum()) })
    }

    pub(crate) fn job(
        &self,
        device: &'a Device,
        factors: [Factor<'a>; 2],
        target: Target<'a>,
    ) -> Result<Job<'a>> {
        require!(self.splits != Some(0), "k cannot be cut into 0 parts");
        factors.iter().try_for_each(|factor| device.check_type(factor.element()))?;
        let Self { allows_tf32, class, splits, .. } = *self;
        Ok(Job { device, factors, target, allows_tf32, class, splits })
    }
}
