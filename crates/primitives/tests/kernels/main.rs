//! The kernels against plain CPU references, on whichever device [`warpsmith_runtime::Device::new`] finds.

mod folds;
mod pieces;
mod refusals;
mod sort;
mod streams;
mod support;
mod transform;
