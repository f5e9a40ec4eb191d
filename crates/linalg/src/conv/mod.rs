//! Two-dimensional convolution and its gradients: the calls.
//!
//! Each call becomes one or more [`passes`]: products of [patches](crate::gemm::patches) on GEMM's kernels,
//! or for the shapes that those do not suit, a [`stem`] or [`depthwise`] kernel.

mod arrange;
mod depthwise;
mod geometry;
mod merging;
mod passes;
mod results;
mod stem;
mod widen;

use crate::{Class, Epilogue, Gemm, Matrix, Tensor};
use geometry::Geometry;
use passes::Call;
use results::Results;
use warpsmith_runtime::kernel::tensor_cores::Factors;
use warpsmith_runtime::{Device, Result, require};

/// A convolution of images `x` with filters `w` into `y`, or one of its gradients.
///
/// As in neural networks, the filters are not flipped unless you ask. The types are those of [`Gemm`].
/// Any [`Tensor`]s work, and channels last is fastest. With one device and config, every run gives the
/// same bits. C may be the output itself; otherwise that overlaps no input.
///
/// ```
/// use warpsmith_linalg::{Conv2d, Tensor};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (x, w) = (device.upload(&[1.0f32, 2.0, 3.0])?, device.upload(&[1.0f32, 10.0])?);
/// let (x, w) = (Tensor::nhwc(&x, [1, 1, 3, 1]), Tensor::nhwc(&w, [1, 1, 2, 1]));
/// let conv = Conv2d::new().padding([0, 1]);
/// let sides = conv.output_sides(x.sides(), w.sides())?;
/// let y = device.alloc::<f32>(sides.iter().product())?;
/// conv.forward(&device, x, w, Tensor::nhwc(&y, sides))?;
/// assert_eq!(device.download(&y)?, [10.0, 21.0, 32.0, 3.0]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Conv2d<'a> {
    geometry: Geometry,
    addend: Option<(f64, Tensor<'a>)>,
    gemm: Gemm<'a>,
}

impl Default for Conv2d<'_> {
    fn default() -> Self {
        Self { geometry: Geometry::PLAIN, addend: None, gemm: Gemm::new() }
    }
}

impl<'a> Conv2d<'a> {
    /// With strides and dilations of 1, no padding, and one group.
    pub fn new() -> Self {
        Self::default()
    }

    /// The pixels from one place of the filters to the next, down and across.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { geometry: Geometry { stride, ..self.geometry }, ..self }
    }

    /// The zeros above and below the images, and left and right of them.
    pub fn padding(self, padding: [usize; 2]) -> Self {
        Self { geometry: Geometry { padding, ..self.geometry }, ..self }
    }

    /// The zeros below and right of the images, if not those of [`padding`](Self::padding).
    pub fn padding_after(self, padding: [usize; 2]) -> Self {
        Self { geometry: Geometry { padding_after: Some(padding), ..self.geometry }, ..self }
    }

    /// The pixels from one tap of the filters to the next, down and across.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { geometry: Geometry { dilation, ..self.geometry }, ..self }
    }

    /// Cuts the images' channels and the filters into so many groups, each of which is convolved alone.
    /// A filter has the channels of one group.
    pub fn groups(self, groups: usize) -> Self {
        Self { geometry: Geometry { groups, ..self.geometry }, ..self }
    }

    /// Flips the filters both ways: a convolution in the mathematical sense, and no cross-correlation.
    pub fn flipped(self, is_flipped: bool) -> Self {
        Self { geometry: Geometry { is_flipped, ..self.geometry }, ..self }
    }

    /// Multiplies the sums by `alpha`, a whole number for integers. With 0, their inputs are not read.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { gemm: self.gemm.alpha(alpha), ..self }
    }

    /// Adds `beta` times `c`, which has the output's type and sides. With 0, C is not read.
    pub fn plus(self, beta: f64, c: Tensor<'a>) -> Self {
        Self { addend: (beta != 0.0).then_some((beta, c)), ..self }
    }

    /// Passes each result through a function of yours. Its operand has a row for each pixel of the
    /// output, and a column for each channel.
    pub fn epilogue(self, epilogue: Epilogue<'a>) -> Self {
        Self { gemm: self.gemm.epilogue(epilogue), ..self }
    }

    /// As [`Gemm::tf32`].
    pub fn tf32(self, allows_tf32: bool) -> Self {
        Self { gemm: self.gemm.tf32(allows_tf32), ..self }
    }

    /// As [`Gemm::class`]. A forced class also takes stems and depthwise filters.
    pub fn class(self, class: Class) -> Self {
        Self { gemm: self.gemm.class(class), ..self }
    }

    /// As [`Gemm::split_k`]. Stems and depthwise filters then go to GEMM's kernels too.
    pub fn split_k(self, parts: u32) -> Self {
        Self { gemm: self.gemm.split_k(parts), ..self }
    }

    /// The sides of `y` for those of `x` and `w`, all in the order of [`Tensor::nhwc`].
    pub fn output_sides(&self, x: [usize; 4], w: [usize; 4]) -> Result<[usize; 4]> {
        self.geometry.output_sides(x, w)
    }

    /// Queues the convolution of `x` with `w` into `y`.
    pub fn forward(&self, device: &Device, x: Tensor, w: Tensor, y: Tensor) -> Result {
        self.run(device, [("x", x), ("w", w), ("y", y)], [0, 1, 2], passes::forward)
    }

    /// Queues the gradient of `x` into `dx`, given that of `y`. Pixels that no filter meets get 0.
    pub fn data_gradient(&self, device: &Device, dy: Tensor, w: Tensor, dx: Tensor) -> Result {
        self.run(device, [("dx", dx), ("w", w), ("dy", dy)], [2, 1, 0], passes::data_gradient)
    }

    /// Queues the gradient of `w` into `dw`, given that of `y`.
    pub fn weight_gradient(&self, device: &Device, x: Tensor, dy: Tensor, dw: Tensor) -> Result {
        self.run(device, [("x", x), ("dw", dw), ("dy", dy)], [0, 2, 1], passes::weight_gradient)
    }

    /// The `tensors` are images, filters and results. `order` names the two inputs, and then the output.
    fn run(
        &self,
        device: &Device,
        tensors: [(&str, Tensor); 3],
        order: [usize; 3],
        pass: fn(&Call, [Tensor; 2], Results) -> Result,
    ) -> Result {
        let [a, b, (name, d)] = order.map(|number| tensors[number]);
        let written = d.checked(name)?;
        for (input_name, input) in [a, b] {
            require!(
                !input.checked(input_name)?.overlaps(&written),
                "{name} overlaps {input_name}"
            );
            device.check_type(input.element())?;
        }
        self.geometry.check(tensors)?;
        let gemm = self.addend.map_or(self.gemm, |(beta, c)| self.gemm.plus(beta, stand_in(&c)));
        let pattern = gemm.target(stand_in(&d), Factors([a.1.element(), b.1.element()]))?;
        pattern.check_numbers(device, name)?;
        let results = Results::new((name, &written), d, self.addend.map(|(_, c)| c), pattern)?;
        let call = Call { device, gemm: &self.gemm, geometry: &self.geometry };
        if d.is_empty() {
            Ok(())
        } else if a.1.is_empty() || b.1.is_empty() || results.alpha() == 0.0 {
            call.add_nothing(results)
        } else {
            pass(&call, [a.1.tidied(), b.1.tidied()], results)
        }
    }
}

/// A matrix that only has the tensor's type.
fn stand_in<'a>(tensor: &Tensor<'a>) -> Matrix<'a> {
    Matrix::row_major(tensor.items, 0, 0)
}
