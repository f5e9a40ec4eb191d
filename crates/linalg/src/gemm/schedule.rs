//! Cutting a batch of products into *units*: a tile of one D, and a part of k.

use super::job::Job;
use super::operand::Corner;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{DividesBy, Divisor};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Error, Result, parameter_struct};

/// Units go down so many rows of D before they go across, so that those which run at one time cover
/// about a square, and share their factors in the L2 cache.
const BAND_ROWS: u32 = 2048;

/// The argument for a [`Schedule`].
#[derive(Clone, Copy)]
pub(super) struct Units {
    pub count: u32,
    /// The parts of k, none of which is empty.
    pub splits: u32,
    tiles: [u32; 2],
    band: u32,
    part_len: u32,
    depth: u32,
}

impl Units {
    /// Each part is whole steps along k, and there are `splits` at most unless the job says otherwise.
    pub fn new(job: &Job, tile: [u32; 2], step: u32, splits: u32) -> Result<Self> {
        let tiles = [0, 1].map(|side| (job.sides()[side] as u32).div_ceil(tile[side]));
        let depth = job.depth() as u32;
        let part_len = depth.div_ceil(job.splits.unwrap_or(splits)).next_multiple_of(step);
        let splits = depth.div_ceil(part_len);
        let count: u128 =
            [tiles[0], tiles[1], splits, job.count() as u32].map(u128::from).iter().product();
        if count > i32::MAX as u128 {
            return Err(Error::Unsupported(format!("{count} tiles of {tile:?} are too many")));
        }
        let band = (BAND_ROWS / tile[0]).clamp(1, tiles[0]);
        Ok(Self { count: count as u32, splits, tiles, band, part_len, depth })
    }
}

#[derive(CubeType)]
pub(super) struct Schedule {
    pub units: u32,
    part_len: u32,
    depth: u32,
    splits: Divisor,
    /// The tiles of a D, and of a band of it.
    tiles: Divisor,
    band_tiles: Divisor,
    /// The tiles down a whole band, and down the rest after those.
    band: Divisor,
    rest: Divisor,
}

parameter_struct!(ScheduleExpand { units, part_len, depth, splits, tiles, band_tiles, band, rest });

impl Argument<'_, &'static ScheduleExpand> for Units {
    fn push(self, arguments: &mut Arguments) {
        let Self { count, splits, tiles: [down, across], band, part_len, depth } = self;
        arguments.scalars(&[count, part_len, depth].map(u64::from));
        let divisors = [splits, down * across, band * across, band, down % band];
        arguments.scalars(divisors.map(|divisor| DividesBy(divisor).words()).as_flattened());
    }
}

#[derive(CubeType)]
pub(crate) struct Unit {
    pub batch: u32,
    /// The matrix of the output that takes its sums: each part of k has its own.
    pub layer: u32,
    pub row: u32,
    pub column: u32,
    pub k: u32,
    pub k_end: u32,
}

#[cube]
impl Schedule {
    pub fn unit(&self, number: u32, #[comptime] tile: [u32; 2]) -> Unit {
        let (layer, in_layer) = self.tiles.split(number);
        let (batch, part) = self.splits.split(layer);
        let (band, in_band) = self.band_tiles.split(in_layer);
        let is_whole = in_layer - in_band + self.band_tiles.value <= self.tiles.value;
        let across = select(is_whole, self.band.divide(in_band), self.rest.divide(in_band));
        let down = in_band - across * select(is_whole, self.band.value, self.rest.value);
        let k = part * self.part_len;
        Unit {
            batch,
            layer,
            row: (band * self.band.value + down) * comptime!(tile[0]),
            column: across * comptime!(tile[1]),
            k,
            k_end: k + u32::min(self.part_len, self.depth - k),
        }
    }
}

#[cube]
impl Unit {
    /// Where a factor's tile starts at `k`, so many rows into it. A is factor 0.
    pub fn corner(&self, #[comptime] factor: usize, rows: u32, k: u32) -> Corner {
        let first = if comptime!(factor == 0) { self.row } else { self.column };
        Corner { batch: self.batch, row: first + rows, k, k_end: self.k_end }
    }
}
