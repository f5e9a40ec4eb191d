//! The kernels against plain CPU references, on whichever device [`warpsmith_runtime::Device::new`] finds.

mod folds;
mod fused;
mod histogram;
mod huge;
mod merge;
mod operators;
mod pieces;
mod refusals;
mod searches;
mod segmented_sort;
mod segments;
mod selection;
mod sort;
mod streams;
mod support;
mod top_k;
mod transform;
