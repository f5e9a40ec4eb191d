//! Groups with too few channels to fill a step, taken several at a time.
//!
//! Their filters become one block-diagonal matrix. Its zeros would turn another group's infinite pixel
//! into NaNs. So a kernel beside the product searches each band of lines for those, and if it finds one
//! computes the band's results again. A weight gradient needs no zeros: it keeps the diagonal's blocks.

mod kernels;

use crate::Matrix;
use crate::gemm::factor::Factor;
use crate::gemm::hopper::LINE_BYTES;
use crate::gemm::job::Job;
use crate::gemm::patches::Patches;
use crate::gemm::target::Target;
use crate::matrix::LONGEST_SIDE;
use kernels::{
    BandsExpand, DiagonalExpand, Kernel, Spec, keep_diagonal, mend_bands, spread_filters,
};
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::DividesBy;
use warpsmith_runtime::launch::{Argument, Arguments};

/// Merged groups fill so many steps at most.
const MOST_STEPS: usize = 4;
/// Of results. Neighbouring bands search some of the same pixels.
const MOST_BAND_LINES: usize = 8;

/// How many groups of the `images` to take as one, so that they fill steps of so many bytes.
pub(super) fn count_for(images: &Patches, filters: usize, step_bytes: usize) -> Option<usize> {
    let (channels, groups) = (images.channels(), images.groups);
    let step = step_bytes / images.tensor.element().size();
    let is_dense =
        images.has_adjacent_groups() && images.tensor.pixel_stride() == Some(groups * channels);
    let fits =
        (images.taps() * MOST_STEPS * LINE_BYTES as usize).saturating_mul(filters) <= LONGEST_SIDE;
    let suits =
        is_dense && fits && images.tensor.element().size() < 8 && !channels.is_multiple_of(step);
    let mut counts = (2..=groups.min(MOST_STEPS * step / channels)).filter(|_| suits);
    let fills = |count: usize| (count * channels).is_multiple_of(step) || count == groups;
    let count = counts.find(|&count| groups.is_multiple_of(count) && fills(count))?;
    images.merged(count).has_whole_chunks().then_some(count)
}

/// Does the `job` of images and filters through the `merged` images, whose results go to the `target`.
pub(super) fn correlate(job: &Job, merged: &Patches, target: Target) -> Result {
    let (device, element) = (job.device, merged.tensor.element());
    let ([_, depth], filters) = (merged.sides(), target.d.sides[1]);
    let pitch = depth.next_multiple_of(LINE_BYTES as usize / element.size());
    let (_scratch, [spread]) =
        device.scratch([merged.groups * filters * pitch * element.size()])?;
    let spread = spread.reinterpret(element)?;
    let spec = Spec::of(job, Kernel::Spread);
    let arguments = (job.factors[1], &spread, Diagonal::of(job, merged), DividesBy(pitch as u32));
    // SAFETY: the window keeps within the filters, and the kernel within the matrices.
    unsafe {
        device.launch(
            spread_filters::expand,
            spread.len().div_ceil(spec.threads as usize),
            arguments,
            spec,
        )
    }?;

    let spread = Matrix::row_major(&spread, filters, depth).leading(pitch);
    let spread = Factor::Matrix(spread.batch(merged.groups, filters * pitch));
    let target = Target { is_independent: false, ..target };
    Job { factors: [Factor::of(merged), spread], target, ..*job }.run()?;
    if element.is_float() { mend(job, merged) } else { Ok(()) }
}

fn mend(job: &Job, merged: &Patches) -> Result {
    let ([images, _, width, channels], down) = (merged.tensor.sides, merged.walks[0]);
    let share = images * down.places / (2 * job.device.capabilities().multiprocessors as usize);
    let bands = down.places.div_ceil(share.clamp(1, MOST_BAND_LINES));
    let sizes = [
        down.places.div_ceil(bands),
        bands,
        down.last(),
        width * channels * merged.groups,
        job.count(),
    ];
    let arguments = (job.factors[0], job.factors[1], &job.target, merged, Bands(sizes));
    // SAFETY: the images are dense and whole chunks, the windows and the output keep within their checked
    // tensors, and nothing is written until the product has ended.
    unsafe {
        job.device.launch(
            mend_bands::expand,
            images * bands,
            arguments,
            Spec::of(job, Kernel::Mend),
        )
    }
}

/// The argument for [`kernels::Bands`].
struct Bands([usize; 5]);

impl Argument<'_, &'static BandsExpand> for Bands {
    fn push(self, arguments: &mut Arguments) {
        arguments.scalars(&self.0.map(|size| size as u64));
    }
}

/// Does the `job` of turned images and gradients through the `merged` ones.
pub(super) fn weight_gradient(job: &Job, merged @ [x, dy]: [&Patches; 2]) -> Result {
    let (device, sum, spec) = (job.device, job.target.sum, Spec::of(job, Kernel::Keep));
    let (rows, columns) = (x.sides()[0], dy.sides()[0]);
    let (_scratch, [sums]) = device.scratch([x.groups * rows * columns * sum.size()])?;
    let sums = sums.reinterpret(sum)?;
    let layers = Matrix::row_major(&sums, rows, columns).batch(x.groups, rows * columns);
    Job { factors: merged.map(Factor::of), target: Target::plain(layers, sum), ..*job }.run()?;
    let results = job.count() * job.sides()[0] * job.sides()[1];
    let arguments = (&sums, &job.target, Diagonal::of(job, x), results, rows);
    // SAFETY: each result has its sum within a layer, and the output keeps within its checked tensor.
    unsafe {
        device.launch(
            keep_diagonal::expand,
            results.div_ceil(spec.threads as usize),
            arguments,
            spec,
        )
    }
}

/// The argument for a [`kernels::Diagonal`].
#[derive(Clone, Copy)]
struct Diagonal([usize; 4]);

impl Diagonal {
    fn of(job: &Job, merged: &Patches) -> Self {
        let count = job.count() / merged.groups;
        Self([count, merged.channels() / count, job.sides()[1], merged.span])
    }
}

impl Argument<'_, &'static DiagonalExpand> for Diagonal {
    fn push(self, arguments: &mut Arguments) {
        self.0.into_iter().for_each(|len| DividesBy(len as u32).push_to(arguments));
    }
}
