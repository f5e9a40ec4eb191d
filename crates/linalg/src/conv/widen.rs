//! Copying images of a few channels so that each pixel is one aligned access.

use crate::Tensor;
use crate::gemm::factor::Factor;
use crate::gemm::operand::{CHUNK_BYTES, Corner, Form, Item, Operand};
use crate::gemm::patches::{Patches, Walk};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::kernel::memory::store_words;
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, Result};

/// Calls `then` with the images, or with a copy that has further channels of zeros if that saves loads.
pub(super) fn with_wide_pixels(
    device: &Device,
    images: Tensor,
    then: impl FnOnce(Tensor) -> Result,
) -> Result {
    let ([count, height, width, channels], element) = (images.sides, images.element());
    let len = channels.next_power_of_two();
    let is_one_access = len == channels && images.is_aligned_to(len);
    if is_one_access || channels == 1 || !(4..=CHUNK_BYTES).contains(&(len * element.size())) {
        return then(images);
    }
    let pixels = Patches::new(images, [height, width].map(Walk::over), 3, 1);
    let (_scratch, [copy]) = device.scratch([pixels.places() * len * element.size()])?;
    let copy = copy.reinterpret(element)?;
    let spec =
        Spec { form: pixels.form(), len: len as u32, threads: 8 * device.capabilities().lanes };
    let blocks = pixels.places().div_ceil(spec.threads as usize);
    // SAFETY: the window keeps within the images, and the copy has room for each of their pixels.
    unsafe {
        device.launch(widen_pixels::expand, blocks, (Factor::Patches(&pixels), &copy), spec)
    }?;
    then(Tensor::nhwc(&copy, [count, height, width, len]).tidied())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    form: Form,
    len: u32,
    threads: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        scope.register_type::<Item>(self.form.element.stored().0);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        vec![self.form.shape()]
    }
}

#[cube]
fn widen_pixels(pixels: &Operand, copy: &mut [Item], #[comptime] spec: Spec) {
    let (row, len) =
        (block_index() as u32 * spec.threads + UNIT_POS_X, comptime!(spec.len as usize));
    if row < pixels.rows {
        let at = Corner { batch: 0u32, row, k: 0u32, k_end: pixels.depth() };
        store_words::<Item>(
            copy,
            row as usize * len,
            &pixels.gather(&at, spec.len, true, spec.form),
            len,
        );
    }
}
