//! A buffer seen as images, or as filters.

use crate::extent::{self, Dimensions};
use crate::matrix::LONGEST_SIDE;
use std::fmt;
use warpsmith_runtime::{Addresses, ElementType, RawBuffer, Result, require};

/// A view of a buffer as images or filters, each with a height, a width and channels. Its first item
/// is the buffer's; slice the buffer for another.
///
/// Nothing is checked until a call takes it.
///
/// ```
/// use warpsmith_linalg::Tensor;
///
/// let items = warpsmith_runtime::Device::new()?.alloc::<f32>(8 * 3 * 20 * 32)?;
/// assert_eq!(Tensor::nchw(&items, [8, 3, 20, 32]).sides(), [8, 20, 32, 3]);
/// // The first 30 pixels of each line.
/// let cropped = Tensor::strided(&items, [8, 20, 30, 3], [20 * 32 * 3, 32 * 3, 3, 1]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tensor<'a> {
    pub(crate) items: &'a RawBuffer,
    pub(crate) sides: [usize; 4],
    pub(crate) strides: [usize; 4],
}

impl<'a> Tensor<'a> {
    /// Channels last: images of `[n, h, w, c]`, or filters of `[k, r, s, c]`.
    pub fn nhwc(items: &'a RawBuffer, sides: [usize; 4]) -> Self {
        let stride = |side| sides[side + 1..].iter().fold(1, |all, &len| len.saturating_mul(all));
        Self { items, sides, strides: std::array::from_fn(stride) }
    }

    /// Channels first: images of `[n, c, h, w]`, or filters of `[k, c, r, s]`.
    pub fn nchw(items: &'a RawBuffer, sides: [usize; 4]) -> Self {
        Self::nhwc(items, sides).permuted([0, 2, 3, 1])
    }

    /// With any strides, in items. Both arrays are in the order of [`nhwc`](Self::nhwc).
    pub fn strided(items: &'a RawBuffer, sides: [usize; 4], strides: [usize; 4]) -> Self {
        Self { items, sides, strides }
    }

    /// In the order of [`nhwc`](Self::nhwc), however it is stored.
    pub fn sides(&self) -> [usize; 4] {
        self.sides
    }

    pub(crate) fn element(&self) -> ElementType {
        self.items.element()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sides.contains(&0)
    }

    /// The same items, with those of its dimensions in this order.
    pub(crate) fn permuted(self, order: [usize; 4]) -> Self {
        let [sides, strides] = [self.sides, self.strides].map(|own| order.map(|side| own[side]));
        Self { sides, strides, ..self }
    }

    /// With strides that nothing steps along replaced by ones that hinder no wide access.
    pub(crate) fn tidied(self) -> Self {
        let unused = [0, 0, 0, 1];
        let stride = |side: usize| if self.sides[side] > 1 { self.strides } else { unused }[side];
        Self { strides: std::array::from_fn(stride), ..self }
    }

    pub(crate) fn dimensions(&self) -> Dimensions<4> {
        std::array::from_fn(|side| (self.strides[side], self.sides[side]))
    }

    /// The items from each pixel to the next through all images, if that is one number.
    pub(crate) fn pixel_stride(&self) -> Option<usize> {
        extent::merged(&self.dimensions()[..3]).map(|(stride, _)| stride)
    }

    /// Whether a pixel's channels are neighbours that start on a boundary of so many of them.
    pub(crate) fn is_aligned_to(&self, channels: usize) -> bool {
        self.strides[3] == 1
            && self.items.is_aligned_to(channels * self.element().size())
            && self.strides[..3].iter().all(|stride| stride.is_multiple_of(channels))
    }

    /// The part of the buffer from its first item to its last, if the buffer has those.
    pub(crate) fn checked(&self, name: &str) -> Result<Addresses> {
        let pixels = self.sides[..3].iter().fold(1, |all, &len| len.max(1).saturating_mul(all));
        require!(
            pixels.max(self.sides[3]) <= LONGEST_SIDE,
            "{name} is {self}, and neither its pixels nor its channels may pass {LONGEST_SIDE}"
        );
        extent::checked(name, self.items, self.dimensions())
    }
}

/// Its [sides](Self::sides), such as `8×20×32×3`.
impl fmt::Display for Tensor<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.sides.map(|side| side.to_string()).join("×"))
    }
}
