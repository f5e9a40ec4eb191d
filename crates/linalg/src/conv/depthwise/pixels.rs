//! Loading the pixels of a tile with few instructions, which are what bounds these kernels.
//!
//! A pixel outside the image is loaded from inside it and then masked, so its test costs one instruction
//! and no branch. All else is worked out once for each row and column.

use super::config::Shape;
use crate::gemm::operand::Item;
use crate::gemm::output::Sum;
use crate::gemm::window::{Direction, Window};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::memory::load_words;
use warpsmith_runtime::kernel::to_value;
use warpsmith_runtime::kernel::words::from_words;

// An index into an input, as narrow as it can be.
define_scalar!(pub(super) Index);

/// What a pixel's row or column adds to its index, and the bits of it that count.
#[derive(CubeType)]
pub(super) struct Step {
    offset: Index,
    mask: u32,
}

#[cube]
impl Step {
    pub fn to(direction: &Direction, pixel: u32) -> Step {
        // From a comparison, the compiler would make a test and a `select` for each pixel.
        let mask = 0u32 - (((pixel - direction.len) & !pixel) >> 31);
        Step { offset: Step::within(direction, pixel & mask).offset, mask }
    }

    /// For a pixel that is known to be inside.
    pub fn within(direction: &Direction, pixel: u32) -> Step {
        let offset = Index::cast_from(pixel) * Index::cast_from(direction.pixel_stride);
        Step { offset, mask: 0xffff_ffffu32 }
    }
}

/// The index of a channel of an image's first pixel.
#[cube]
pub(super) fn first_of(window: &Window, image: u32, channel: u32) -> Index {
    Index::cast_from(image) * Index::cast_from(window.image_stride)
        + Index::cast_from(channel) * Index::cast_from(window.channel_stride)
}

/// Loads a thread's channels of one pixel as the values of that `number`.
#[cube]
pub(super) fn load_into(
    values: &mut Array<Sum>,
    #[comptime] number: u32,
    items: &[Item],
    first: Index,
    down: &Step,
    across: &Step,
    #[comptime] shape: Shape,
) {
    let (channels, index) =
        (comptime!(shape.channels as usize), first + down.offset + across.offset);
    let loaded = load_words::<Item>(items, usize::cast_from(index), channels);
    let mut words = Sequence::<u32>::new();
    #[unroll]
    for word in 0..loaded.len() {
        words.push(loaded[word] & down.mask & across.mask);
    }
    #[unroll]
    for channel in 0..channels {
        let value =
            to_value::<Item, Sum>(from_words::<Item>(&words, channel), comptime!(shape.element));
        values[comptime!(number as usize * channels + channel)] = value;
    }
}
