//! A direct kernel for images with few channels, such as a network's first layer.
//!
//! A block keeps its filters in shared memory, and copies one tile of the images after another there.
//! The pixels that one row of taps meets are then neighbours, so the rows of A are overlapping stretches
//! of an image line, from which GEMM's engines multiply as they are.

mod config;
mod kernel;

use super::results::Results;
use crate::gemm::engines::{self, Fragments, Kind, Mma};
use crate::gemm::job::Job;
use crate::gemm::patches::{Patches, Walk};
use config::{Shape, StemConfig};
use kernel::{Spec, convolve_stem};
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::DividesBy;

/// From here up, a chunk of a pixel's channels is one access for the implicit product.
const MOST_PIXEL_BYTES: usize = 15;
/// Larger strides and filters would not fit in shared memory.
const MOST_STRIDE: usize = 4;
const MOST_TAPS: usize = 11;

/// A job that the kernel suits.
pub(super) struct Stem<'a> {
    job: &'a Job<'a>,
    images: &'a Patches<'a>,
    filters: &'a Patches<'a>,
    kind: Kind,
    shape: Shape,
}

impl<'a> Stem<'a> {
    /// The job's factors are images and filters.
    pub fn of(job: &'a Job<'a>) -> Option<Self> {
        let (images, filters) = (job.factors[0].patches()?, job.factors[1].patches()?);
        let (element, [down, across]) = (images.tensor.element(), images.walks);
        let is_small =
            |walk: &Walk| walk.step == 1 && walk.stride <= MOST_STRIDE && walk.taps <= MOST_TAPS;
        let suits = images.groups == 1
            && images.channels() * element.size() <= MOST_PIXEL_BYTES
            && element.size() < 8
            && across.taps > 1
            && images.walks.iter().all(is_small);
        let (kind, block) = suits.then(|| Kind::of_cores(job).ok())??;
        let shape = Shape {
            element,
            channels: images.channels() as u32,
            taps: [down.taps, across.taps].map(|taps| taps as u32),
            strides: [down.stride, across.stride].map(|stride| stride as u32),
            width: across.places as u32,
            filters: job.sides()[1] as u32,
            lines: 1 << (images.tensor.sides[0] * down.places).max(1).ilog2(),
            block,
        };
        // Past its last tap a row holds other pixels, and only `Mma` can ignore them.
        let is_exact = kind == Kind::Mma || shape.filled() == shape.depth();
        let fits = || shape.fits(job.device.capabilities());
        (is_exact && fits()).then_some(Self { job, images, filters, kind, shape })
    }

    pub fn launch(&self, results: &Results) -> Result {
        let Self { job, images, filters, kind, shape } = *self;
        let (device, [count, height, width, channels]) = (job.device, results.sides());
        let config: StemConfig =
            device.config(shape.problem(job.target.d.element(), images.places()))?;
        let [lines, pixels, columns] = config.tile(shape).map(|side| side as usize);
        let target = results.target(width.next_multiple_of(pixels), 1)?;
        let (down, across) = (height.div_ceil(lines), width.div_ceil(pixels));
        let (tiles, sets) = (count * down * across, channels.div_ceil(columns));
        // No more blocks than make all of them take equally many tiles.
        let room =
            (device.capabilities().multiprocessors * config.blocks_per_multiprocessor) as usize;
        let turns = tiles.div_ceil((room / sets).max(1));
        let blocks = tiles.div_ceil(turns);

        let mut product = Job { target, ..*job }.product();
        // The engine sees the filters as they are staged.
        product.forms[1].is_k_major = true;
        let engine = engines::Spec {
            product,
            block: shape.block,
            blocks: [config.blocks_m, config.blocks_n],
            warps: config.warps(),
            is_woven: kind == Kind::Mma,
        };
        let spec = Spec {
            engine,
            shape: shape.compiled(),
            config,
            lanes: device.capabilities().lanes,
            has_turned_filters: filters.is_turned,
        };
        let [blocks_of_set, down, across] = [blocks, down, across].map(|own| DividesBy(own as u32));
        let (x, w) = (images.tensor.items, filters.tensor.items);
        let arguments = (x, images, w, filters, &target, blocks_of_set, down, across, tiles as u32);
        // SAFETY: the windows and the output keep within their checked tensors, and a barrier lies between
        // each use of the stages and the next.
        unsafe {
            match kind {
                Kind::Mma => {
                    device.launch(convolve_stem::expand::<Mma>, sets * blocks, arguments, spec)
                }
                _ => device.launch(
                    convolve_stem::expand::<Fragments>,
                    sets * blocks,
                    arguments,
                    spec,
                ),
            }
        }
    }
}
