//! User operators that notice when they are misused.

use crate::support::random;
use cubecl::prelude::*;
use warpsmith_runtime::{Element, ElementType};

/// The map `x -> scale * x + shift`. Composing these does not commute.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Affine {
    pub scale: u32,
    pub shift: u32,
}

pub type Packed = Vector<u32, Const<2>>;

impl Element for Affine {
    type Stored = Packed;
    type Value = Packed;
    const TYPE: ElementType = <[u32; 2]>::TYPE;
}

#[cube]
pub fn compose(first: Packed, then: Packed) -> Packed {
    let mut both = Vector::new(then.extract(0usize) * first.extract(0usize));
    both.insert(1usize, then.extract(0usize) * first.extract(1usize) + then.extract(1usize));
    both
}

pub fn composed(first: Affine, then: Affine) -> Affine {
    let shift = then.scale.wrapping_mul(first.shift).wrapping_add(then.shift);
    Affine { scale: then.scale.wrapping_mul(first.scale), shift }
}

/// Odd scales, so that no prefix is ever forgotten.
pub fn affine_maps(len: usize) -> Vec<Affine> {
    random::<Affine>(len).into_iter().map(|map| Affine { scale: map.scale | 1, ..map }).collect()
}

pub fn running<T: Copy>(items: &[T], initial: Option<T>, fold: impl Fn(T, T) -> T) -> Vec<T> {
    let mut total = initial;
    items.iter().map(|&item| *total.insert(total.map_or(item, |total| fold(total, item)))).collect()
}

pub const SEED: Affine = Affine { scale: 5, shift: 11 };

/// Joins neighbouring spans of indices, and stops the kernel's results dead on any other operands.
#[cube]
pub fn join_spans(first: Packed, then: Packed) -> Packed {
    let mut both = then;
    both.insert(0usize, first.extract(0usize));
    if (first.extract(1usize) != then.extract(0usize)) | (then.extract(0usize) == 0) {
        trap();
    }
    both
}

/// Results that are thrown away cannot show a bad call, so on CUDA it ends the kernel.
#[cube]
pub fn trap() {
    if warpsmith_runtime::kernel::has_ptx(0u32) {
        gpu_asm!("trap;");
    }
}
