//! Direct kernels for depthwise filters, of which each channel has its own, and for narrow groups.
//!
//! A thread takes a small tile of places, for a word of channels or a group. It loads each pixel that the tile meets
//! once, and uses it for every tap that leads there. Neighbouring lanes take neighbouring items: channels
//! if those come last, and else places.

mod config;
mod kernel;
mod pixels;

use super::results::Results;
use crate::Tensor;
use crate::gemm::operand::CHUNK_BYTES;
use crate::gemm::patches::Patches;
use crate::gemm::split;
use crate::matrix::LONGEST_SIDE;
pub(super) use config::Group;
use config::{DepthwiseConfig, Shape};
use kernel::{CrewExpand, Spec, convolve_depthwise, sum_weight_gradients};
use warpsmith_runtime::kernel::DividesBy;
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Device, Error, Result};

/// A row of taps is unrolled.
pub(super) const MOST_TAPS_ACROSS: usize = 32;
const MOST_GROUP_TAPS_ACROSS: usize = 5;
/// The threads for each multiprocessor that share a weight gradient. Each leaves sums of its own.
const SUMMING_THREADS: usize = 384;

/// The channels of each of the `groups`, if a thread can load them at once and hold a row of their taps.
pub(super) fn narrow_group(tensors @ [_, filters]: [&Tensor; 2], groups: usize) -> Option<u32> {
    let [count, _, taps_across, channels] = filters.sides;
    let is_narrow =
        [2, 4].contains(&channels) && channels * filters.element().size() <= CHUNK_BYTES;
    let suits = is_narrow
        && groups > 1
        && count == groups * channels
        && taps_across <= MOST_GROUP_TAPS_ACROSS;
    (suits && tensors.iter().all(|own| own.is_aligned_to(channels))).then_some(channels as u32)
}

/// For groups of one, there is one `filter` with the channels of the `images`. Else the filters are as given.
pub(super) fn correlate(
    device: &Device,
    [images, filter]: [&Patches; 2],
    group: Group,
    results: Results,
) -> Result {
    let shape = Shape::of([images, filter], group, results.has_channels_last());
    let DepthwiseConfig::<false> { rows, columns, warps } = device.config(shape.problem(images))?;
    let grid = Grid::new(images, shape, [rows, columns]);
    let target = results.target(grid.tiles[1] * columns as usize, 1)?;
    let threads = warps * device.capabilities().lanes;
    let spec = Spec {
        shape,
        tile: [rows, columns],
        threads,
        finish: target.finish(),
        is_flipped: false,
        overhangs: [false; 2],
    };
    let arguments = (images.tensor.items, images, filter.tensor.items, filter, &target, grid);
    // SAFETY: the windows and the output keep within their checked tensors.
    unsafe { device.launch(convolve_depthwise::expand, grid.blocks(threads)?, arguments, spec) }
}

/// The `results` are one filter with the channels of x and dy.
pub(super) fn weight_gradient(
    device: &Device,
    [x, dy]: [&Patches; 2],
    is_flipped: bool,
    results: Results,
) -> Result {
    let shape = Shape::of([x, dy], Group::SINGLE, x.tensor.strides[3] == 1);
    let DepthwiseConfig::<true> { rows, columns, warps } = device.config(shape.problem(x))?;
    let (grid, pieces) = (Grid::new(x, shape, [rows, columns]), shape.pieces() as usize);
    let room = device.capabilities().multiprocessors as usize * SUMMING_THREADS;
    let turns = grid.all_tiles.div_ceil((room / (grid.words * pieces)).max(1));
    let grid = Grid { parts: grid.all_tiles.div_ceil(turns), pieces, ..grid };
    let (threads, tile) = (warps * device.capabilities().lanes, [rows, columns]);
    let overhangs = [0, 1].map(|side| !x.walks[side].places.is_multiple_of(tile[side] as usize));
    let target = results.target(results.sides()[2], 1)?;
    split::through_layers(device, &target, grid.parts as u32, |layers| {
        let spec = Spec { shape, tile, threads, finish: layers.finish(), is_flipped, overhangs };
        let arguments = (x.tensor.items, x, dy.tensor.items, dy, layers, grid);
        // SAFETY: the windows and the output keep within their checked tensors.
        unsafe {
            device.launch(sum_weight_gradients::expand, grid.blocks(threads)?, arguments, spec)
        }
    })
}

/// The argument for a [`kernel::Crew`]: a thread for each word of channels, part and piece.
#[derive(Clone, Copy)]
struct Grid {
    /// Down and across an image, and in all images.
    tiles: [usize; 2],
    all_tiles: usize,
    words: usize,
    /// Of the tiles, and of the filter.
    parts: usize,
    pieces: usize,
}

impl Grid {
    /// With a part for each tile.
    fn new(images: &Patches, shape: Shape, tile: [u32; 2]) -> Self {
        let tiles = [0, 1].map(|side| images.walks[side].places.div_ceil(tile[side] as usize));
        let all_tiles = images.tensor.sides[0] * tiles[0] * tiles[1];
        let words = images.channels() / shape.channels as usize;
        Self { tiles, all_tiles, words, parts: all_tiles, pieces: 1 }
    }

    fn threads(self) -> usize {
        self.words * self.parts * self.pieces
    }

    fn blocks(self, threads_per_block: u32) -> Result<usize> {
        if self.threads() > LONGEST_SIDE {
            return Err(Error::Unsupported(format!(
                "{} depthwise tiles are too many",
                self.threads()
            )));
        }
        Ok(self.threads().div_ceil(threads_per_block as usize))
    }
}

impl Argument<'_, &'static CrewExpand> for Grid {
    fn push(self, arguments: &mut Arguments) {
        for divisor in [self.tiles[0], self.tiles[1], self.words, self.parts] {
            DividesBy(divisor as u32).push_to(arguments);
        }
        [self.all_tiles, self.threads()]
            .into_iter()
            .for_each(|count| arguments.scalar(count as u64));
    }
}
