//! What tells the copy engine of a job's factors and results.

use super::LINE_BYTES;
use crate::Matrix;
use crate::gemm::factor::Factor;
use crate::gemm::job::Job;
use crate::gemm::operand::{CHUNK_BYTES, Item};
use crate::gemm::patches::{Patches, Walk};
use crate::gemm::window::Window;
use cubecl::prelude::*;
use warpsmith_runtime::launch::{Argument, Arguments, Boxes, Dimension, EncodedMap, PixelWalk};
use warpsmith_runtime::{Result, parameter_struct};

/// Of boxes with so many items of so many lines.
pub(super) fn of_factor(
    job: &Job,
    factor: usize,
    sides: [u32; 2],
    is_swizzled: bool,
) -> Result<EncodedMap> {
    match &job.factors[factor] {
        Factor::Matrix(matrix) => {
            let boxes = boxes_of(matrix, sides);
            Boxes { is_swizzled, rounds_to_tf32: job.allows_tf32, ..boxes }.encode(job.device)
        }
        Factor::Patches(patches) => of_patches(job, patches, sides),
    }
}

pub(super) fn of_results(job: &Job, sides: [u32; 2]) -> Result<EncodedMap> {
    boxes_of(&job.target.d, sides).encode(job.device)
}

fn boxes_of<'a>(matrix: &Matrix<'a>, [items, lines]: [u32; 2]) -> Boxes<'a, 3> {
    let (count, len, stride) = matrix.lines();
    let matrices = if matrix.batch_stride == 0 { 1 } else { matrix.count };
    let dimensions = [
        Dimension { len, stride: 1, box_len: items },
        Dimension { len: count, stride, box_len: lines },
        Dimension { len: matrices, stride: matrix.batch_stride, box_len: 1 },
    ];
    Boxes { items: matrix.items, dimensions, is_swizzled: true, rounds_to_tf32: false }
}

fn of_patches(job: &Job, patches: &Patches, [channels, lines]: [u32; 2]) -> Result<EncodedMap> {
    let (items, is_swizzled, rounds_to_tf32) = (patches.tensor.items, true, job.allows_tf32);
    let dimension = |(stride, len)| Dimension { len, stride, box_len: 1 };
    let [images, down, across, line] = patches.tensor.dimensions().map(dimension);
    let line = Dimension { box_len: channels, ..line };
    if patches.is_filter {
        let filters = Dimension { box_len: lines, ..images };
        let groups = dimension((patches.group_stride, patches.groups));
        let dimensions = [line, across, down, filters, groups];
        return Boxes { items, dimensions, is_swizzled, rounds_to_tf32 }.encode(job.device);
    }
    // A fifth dimension would leave room for hardly any padding, so groups are found along the channels.
    let line = Dimension { len: patches.groups * line.len, ..line };
    let dimensions = [line, Dimension { box_len: lines, ..across }, down, images];
    let walks = [1, 0].map(|side| pixel_walk(patches, side).expect("`check_patches` passed"));
    Boxes { items, dimensions, is_swizzled, rounds_to_tf32 }.encode_pixels(job.device, walks)
}

/// Down for `side` 0, and else across; `None` past the copy engine's limits.
fn pixel_walk(patches: &Patches, side: usize) -> Option<PixelWalk> {
    let walk @ Walk { places, origin, stride, first, .. } = patches.walks[side];
    let end = origin + ((places - 1) * stride + 1) as i64 - patches.tensor.sides[1 + side] as i64;
    let margins = [origin.try_into().ok()?, end.try_into().ok()?];
    (stride <= 8 && first.max(walk.last()) < 256)
        .then_some(PixelWalk { margins, step: stride as u32 })
}

/// Why the copy engine cannot load them for warpgroup products, if it cannot.
pub(super) fn check_patches(patches: &Patches) -> Result<(), &'static str> {
    let holds = |condition: bool, why| condition.then_some(()).ok_or(why);
    let size = patches.tensor.element().size();
    let step = LINE_BYTES as usize / size;
    let repeats = patches.tensor.dimensions().iter().any(|&(stride, len)| stride == 0 && len > 1);
    holds(
        patches.is_aligned_to(CHUNK_BYTES / size) && !repeats,
        "the copy engine needs each pixel's channels side by side, from a multiple of 16 bytes on",
    )?;
    holds(!patches.is_turned || size == 2, "warpgroup products transpose only 16-bit items")?;
    holds(patches.taps() == 1 || patches.span.is_multiple_of(step), "the channels are too few")?;
    // The next group's channels would meet zeros, which does not cancel an infinity.
    let reads_on =
        patches.groups > 1 && !patches.is_turned && !patches.channels().is_multiple_of(step);
    holds(patches.is_filter || !reads_on, "a group's channels are no multiple of 128 bytes")?;
    holds(
        patches.is_filter || (0..2).all(|side| pixel_walk(patches, side).is_some()),
        "the copy engine takes strides up to 8, and padding and filters that reach up to 127 pixels",
    )
}

/// The kernel parameter for a [`Job`] whose factors are read through maps.
#[derive(CubeType)]
pub(super) struct Batches {
    /// Passed only to keep them alive.
    _a: Box<[Item]>,
    _b: Box<[Item]>,
    /// A bit for each factor that is a batch.
    are_batches: u32,
    pub window_of_a: ComptimeOption<Window>,
    pub window_of_b: ComptimeOption<Window>,
}

parameter_struct!(BatchesExpand { _a, _b, are_batches, window_of_a, window_of_b });

impl<'a> Argument<'a, &'static BatchesExpand> for &Job<'a> {
    fn push(self, arguments: &mut Arguments<'a>) {
        self.factors.iter().for_each(|factor| arguments.buffer(factor.items()));
        let [a, b] = self.factors.each_ref().map(|factor| u64::from(factor.batch_stride() != 0));
        arguments.scalar(a | b << 1);
        self.factors.iter().for_each(|factor| factor.push_window(arguments));
    }
}

#[cube]
impl Batches {
    /// The layer of a matrix's map that a product of the batch takes.
    pub fn layer(&self, batch: u32, #[comptime] factor: usize) -> u32 {
        batch * (self.are_batches >> comptime!(factor as u32) & 1)
    }
}
