//! A sort of up to about 280,000 keys in three launches, where passes would take six or more.
//!
//! Blocks sort tiles, and note every `stride`-th key of each as a sample. The sorted samples, cut into
//! as many equal parts as there are tiles, give a cut through each tile; and blocks sort the *buckets*
//! between two cuts. Ties are cut in their first order. So whatever the keys, a bucket has at most one
//! `stride` more of each tile than its samples stand for.

mod cuts;
mod sorts;

use super::{Job, in_tiles};
use crate::device::columns::Columns;
use crate::device::tiling;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use warpsmith_runtime::kernel::Length;
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, ElementType, Result, parameter_struct};

const MOST_TILES: u32 = 128;
/// Keys of fewer digits take as few launches in passes.
const LEAST_DIGITS: u32 = 3;
/// One block goes through all samples for each cut.
const MOST_SAMPLES: usize = 1 << 14;
/// Skewed keys take the blocks twice as long, which in longer tiles is more than passes take.
const LONGEST_TILE: usize = 2176;
const LEAST_STRIDE: usize = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SamplingConfig {
    /// If 0, passes sort the keys.
    tiles: u32,
    /// A bucket's room beyond a tile's, in halves of a tile at most. More takes fewer samples.
    slack: u32,
}

impl Config for SamplingConfig {
    const KERNEL: &str = "radix_sort_sampling";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let tiles = match problem.size_class {
            ..=14 => 32,
            16 => 64,
            18 => 128,
            _ => 0,
        };
        Self {
            tiles: tiles.min(most_tiles(device)),
            slack: if problem.size_class < 18 { 2 } else { 4 },
        }
    }

    fn candidates(_: &Capabilities, problem: &Problem) -> Vec<Self> {
        let counts = [16, 32, 64, 128].into_iter().filter(|_| problem.size_class <= 18);
        let sampled = counts.flat_map(|tiles| [2, 4].map(|slack| Self { tiles, slack }));
        sampled.chain([Self { tiles: 0, slack: 4 }]).collect()
    }

    fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
        tiling::check_range("slack", self.slack, 8)?;
        let most = most_tiles(device);
        let is_legal = self.tiles == 0 || (self.tiles.is_power_of_two() && self.tiles <= most);
        is_legal.then_some(()).ok_or(format!("tiles is 0, or a power of two up to {most}"))
    }
}

/// Each has a thread, in any block that sorts a bucket.
fn most_tiles(device: &Capabilities) -> u32 {
    MOST_TILES.min(4 * device.lanes)
}

/// How a job is cut up. It is the argument for a [`Tiles`].
#[derive(Clone, Copy)]
pub(super) struct Plan {
    tiles: u32,
    tile_len: usize,
    stride: usize,
    of_tiles: in_tiles::Spec,
    of_buckets: in_tiles::Spec,
}

impl Plan {
    /// For one row, if its buckets fit in shared memory.
    pub fn of(job: &Job) -> Result<Option<Self>> {
        let (format, len, device) = (job.format, job.row_len, job.device.capabilities());
        if job.rows != 1 || format.is_wide() || job.mask.digits() < LEAST_DIGITS {
            return Ok(None);
        }
        let SamplingConfig { tiles, slack } = job.device.config(job.problem)?;
        let (count, least_threads) = (tiles.max(1) as usize, most_tiles(device));
        let longest = (len.div_ceil(count) * slack as usize / 2 / count).max(LEAST_STRIDE);
        let strides = std::iter::successors(Some(1 << longest.ilog2()), |stride| Some(stride / 2));
        let most_samples =
            MOST_SAMPLES.min(device.max_shared_bytes / 2 / (format.limb_bits() as usize / 8));
        let mut strides = strides.take_while(|&stride| {
            len <= tiles as usize * LONGEST_TILE
                && stride >= LEAST_STRIDE
                && len / stride <= most_samples
        });
        let holding = |len| in_tiles::Spec::holding(format, len, least_threads, device);
        Ok(strides.find_map(|stride| {
            let tile_len = len.div_ceil(count).next_multiple_of(stride);
            let of_buckets = holding(tile_len + count * stride)?;
            Some(Self { tiles, tile_len, stride, of_tiles: holding(tile_len)?, of_buckets })
        }))
    }

    pub fn sort(self, job: &Job) -> Result {
        let Job { device, source, target, format, mask, row_len: len, .. } = *job;
        let (tiles, samples) = (self.tiles as usize, len / self.stride);
        let (_scratch, [keys, values, noted, cuts]) = device.scratch([
            len * format.key_size(),
            len * format.value_size(),
            samples * format.key_size(),
            (tiles + 1) * tiles * size_of::<u32>(),
        ])?;
        let (sorted, cuts) =
            (Columns { keys: &keys, values: &values }, cuts.reinterpret(ElementType::U32)?);
        let (plan, finder) = (
            (self, job),
            cuts::Spec::new(format.bare(), self.tiles, samples, device.capabilities()),
        );
        // SAFETY: the tiles, their samples and their cuts keep to the length, a bucket fits its block as the
        // module says, and no launch reads what it writes but within one block.
        unsafe {
            device.launch(
                sorts::sort_tiles::expand,
                tiles,
                (source, sorted, &noted, plan, mask),
                self.of_tiles,
            )?;
            device.launch(
                cuts::find_cuts::expand,
                tiles + 1,
                (&keys, &noted, &cuts, plan, mask),
                finder,
            )?;
            device.launch(
                sorts::sort_buckets::expand,
                tiles,
                (sorted, target, &cuts, plan, mask),
                self.of_buckets,
            )
        }
    }
}

#[derive(CubeType)]
struct Tiles {
    count: u32,
    len: u32,
    stride: u32,
    samples_of_each: u32,
    length: Length,
}

parameter_struct!(TilesExpand { count, len, stride, samples_of_each, length });

impl<'a> Argument<'a, &'static mut TilesExpand> for (Plan, &Job<'a>) {
    fn push(self, arguments: &mut Arguments<'a>) {
        let (Plan { tiles, tile_len, stride, .. }, job) = self;
        let words = [tiles as usize, tile_len, stride, tile_len / stride];
        words.into_iter().for_each(|word| arguments.scalar(word as u64));
        job.source.keys.extent().push(arguments);
    }
}

#[cube]
impl Tiles {
    /// The keys of a tile, where there are so many in `all`.
    fn len_of(&self, tile: u32, all: u32) -> u32 {
        u32::min(all - u32::min(tile * self.len, all), self.len)
    }
}
