//! Matrix products and convolutions for warpsmith.
//!
//! ```
//! use warpsmith_linalg::{Gemm, Matrix};
//!
//! let device = warpsmith_runtime::Device::new()?;
//! let (a, b) = (device.upload(&[1.0f32, 2.0, 3.0, 4.0])?, device.upload(&[10.0f32, 1.0])?);
//! let d = device.alloc::<f32>(2)?;
//! let (a, b) = (Matrix::row_major(&a, 2, 2), Matrix::row_major(&b, 2, 1));
//! Gemm::new().run(&device, a, b, Matrix::row_major(&d, 2, 1))?;
//! assert_eq!(device.download(&d)?, [12.0, 34.0]);
//! # Ok::<(), warpsmith_runtime::Error>(())
//! ```

mod conv;
mod epilogue;
mod extent;
mod gemm;
mod matrix;
mod tensor;

pub use conv::Conv2d;
pub use epilogue::Epilogue;
pub use gemm::{Class, Gemm};
pub use matrix::Matrix;
pub use tensor::Tensor;
