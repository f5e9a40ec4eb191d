//! Copying tensors so that each pixel's channels are aligned neighbours.

use crate::gemm::operand::CHUNK_BYTES;
use crate::gemm::pack::Packing;
use crate::{Matrix, Tensor, extent};
use warpsmith_runtime::{Device, Result};

/// A copy pads each pixel to 128 bytes, which fewer channels would hardly fill.
const LEAST_BYTES: usize = 32;

/// Which of a tensor's dimensions are the rows of its matrices. The others are their batch.
#[derive(Clone, Copy)]
enum Rows {
    AllPixels,
    PixelsOfAnImage,
    Images,
}

/// The copy of a tensor that is to be made.
#[derive(Clone, Copy)]
pub(super) struct Rearrangement<'a> {
    sides: [usize; 4],
    packing: Packing<'a>,
    rows: Rows,
}

impl<'a> Rearrangement<'a> {
    /// For a tensor whose channels are no neighbours, or are unaligned if that `matters`. `None` also if
    /// no batch of matrices describes it.
    pub fn of(tensor: &Tensor<'a>, alignment_matters: bool) -> Option<Self> {
        let (size, [images, .., (across, channels)]) =
            (tensor.element().size(), tensor.dimensions());
        let suits = tensor.is_aligned_to(if alignment_matters { CHUNK_BYTES / size } else { 1 });
        if suits || channels * size < LEAST_BYTES {
            return None;
        }
        let pixels = extent::merged(&tensor.dimensions()[1..3])?;
        let all = extent::merged(&[images, pixels]).map(|all| (Rows::AllPixels, all, (0, 1)));
        let ways = all
            .into_iter()
            .chain([(Rows::PixelsOfAnImage, pixels, images), (Rows::Images, images, pixels)]);
        let (rows, (down, len), (stride, count)) =
            { ways }.find(|&(_, (down, _), _)| down == 1 || across == 1)?;
        let source =
            Matrix::strided(tensor.items, [len, channels], [down, across]).batch(count, stride);
        Some(Self { sides: tensor.sides, packing: Packing { source, is_k_major: true }, rows })
    }

    /// The tensor in the matrices that were copied.
    fn tensor<'b>(&self, copy: Matrix<'b>) -> Tensor<'b> {
        let (row, batch, [_, height, width, _]) = (copy.strides[0], copy.batch_stride, self.sides);
        let (image, pixel) = match self.rows {
            Rows::AllPixels => (height * width * row, row),
            Rows::PixelsOfAnImage => (batch, row),
            Rows::Images => (row, batch),
        };
        Tensor::strided(copy.items, self.sides, [image, width * pixel, pixel, 1]).tidied()
    }
}

/// Makes the `copies`, and calls `then` with each of them, or else with the tensor itself.
pub(super) fn with_copies(
    device: &Device,
    tensors: [Tensor; 2],
    copies: [Option<Rearrangement>; 2],
    then: impl FnOnce([Tensor; 2]) -> Result,
) -> Result {
    let packings = copies.map(|copy| copy.map(|copy| copy.packing));
    crate::gemm::pack::with_copies(device, packings, |matrices| {
        then([0, 1].map(|number| {
            let made = copies[number].zip(matrices[number]);
            made.map_or(tensors[number], |(copy, matrix)| copy.tensor(matrix))
        }))
    })
}
