//! The most that a GPU can multiply.

use warpsmith::{Device, ElementType};

/// Operations in a second at the device's highest clock, for the GPUs whose rates we know.
pub(crate) fn peak_flops(device: &Device, factor: ElementType, allows_tf32: bool) -> Option<f64> {
    // Multiply-adds of a multiprocessor in a cycle: on 16-bit matrix cores, and in f32 or f64.
    let (halves, plain) = match device.capabilities().ptx? {
        80 => (1024, 64),
        90 => (2048, 128),
        _ => return None,
    };
    let is_plain = factor == ElementType::F64 || (factor == ElementType::F32 && !allows_tf32);
    let each = if is_plain { plain } else { 2 * halves / factor.size() as u32 };
    Some(
        2e3 * f64::from(each * device.capabilities().multiprocessors)
            * f64::from(device.info().clock_khz?),
    )
}
