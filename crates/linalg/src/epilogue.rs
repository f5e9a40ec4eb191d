//! A user's last step on each result.

use crate::Matrix;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::Function;
use warpsmith_runtime::{Element, ElementType};

/// A `#[cube]` function that each result goes through before it is rounded and stored.
///
/// It works in the type of the sums: `f64` for f64 factors, `i32` for integers, and else `f32`.
///
/// ```
/// use warpsmith_linalg::{Epilogue, Gemm, Matrix};
/// use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*};
///
/// #[cube]
/// fn bias_and_relu(result: f32, bias: f32) -> f32 {
///     f32::max(result + bias, 0.0)
/// }
///
/// # fn main() -> warpsmith_runtime::Result {
/// let device = Device::new()?;
/// let (x, bias) = (device.upload(&[1.0f32, 2.0])?, device.upload(&[0.5f32, -3.0])?);
/// let (x, y) = (Matrix::row_major(&x, 2, 1), device.alloc::<f32>(4)?);
/// // One row of biases, repeated.
/// let biases = Matrix::row_major(&bias, 2, 2).leading(0);
/// let layer = Gemm::new().epilogue(Epilogue::with(bias_and_relu::expand, biases));
/// layer.run(&device, x, x.transposed(), Matrix::row_major(&y, 2, 2))?;
/// assert_eq!(device.download(&y)?, [1.5, 0.0, 2.5, 1.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Epilogue<'a> {
    pub(crate) function: Function,
    pub(crate) value: ElementType,
    pub(crate) operand: Option<Matrix<'a>>,
}

impl<'a> Epilogue<'a> {
    /// `function(result)`, named as `function::expand`.
    pub fn new<V, F>(function: F) -> Self
    where
        V: Element + CubePrimitive,
        F: Fn(&Scope, NativeExpand<V>) -> NativeExpand<V> + Send + Sync + 'static,
    {
        Self { function: Function::unary(function), value: V::TYPE, operand: None }
    }

    /// `function(result, item)`, with the item of `operand` at the result's place. The operand has the
    /// shape of the results, and numbers of any type, which are converted as by `as`.
    pub fn with<V, F>(function: F, operand: Matrix<'a>) -> Self
    where
        V: Element + CubePrimitive,
        F: Fn(&Scope, NativeExpand<V>, NativeExpand<V>) -> NativeExpand<V> + Send + Sync + 'static,
    {
        Self { function: Function::binary(function), value: V::TYPE, operand: Some(operand) }
    }
}
