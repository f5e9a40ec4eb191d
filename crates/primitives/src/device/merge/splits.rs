//! Finding how many of the items before each tile come from each run: the tile's *splits*.
//!
//! While `wanted` items remain to be assigned, the search looks `wanted / ways` items ahead in each run.
//! Fewer than `wanted` go before the least that it sees, so that run's items up to there are taken.

use super::config::Spec;
use super::runs::{Cuts, Geometry, Inputs, Share};
use crate::comparison::holds;
use crate::device::tiling::Key;
use crate::team::{Tile, goes_before};
use crate::warp::Bracket;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{block_index, lane, lanes, warp_index};
use warpsmith_runtime::{Device, RawBuffer, Result};

/// Queues filling `splits`, for each tile with those of all runs but the last.
pub(super) fn find(
    device: &Device,
    runs: &Inputs,
    cuts: Cuts,
    splits: &RawBuffer,
    spec: Spec,
) -> Result {
    // Each thread waits for one load after another, so they are spread over many blocks.
    let tile = Tile::of_block(2 * device.capabilities().lanes, 1);
    let blocks = (splits.len() / (spec.ways - 1)).div_ceil(tile.threads as usize);
    let arguments = (runs.left.keys, runs.right.keys, splits, (runs, cuts));
    // SAFETY: each search stays within its runs.
    unsafe { device.launch(find_splits::expand, blocks, arguments, Spec { tile, ..spec }) }
}

#[cube]
fn find_splits(
    left: &[Key],
    right: &[Key],
    splits: &mut [u64],
    geometry: &mut Geometry,
    #[comptime] spec: Spec,
) {
    let (ways, each) = comptime!((spec.ways, spec.ways - 1));
    let tile = block_index() * comptime!(spec.tile.threads as usize) + UNIT_POS_X as usize;
    if tile * each < splits.len() {
        let share = geometry.share(tile, spec);
        let mut taken = Array::<usize>::new(ways);
        let mut wanted = share.skipped;
        while wanted != 0 {
            let step = step_for(wanted, ways);
            let mut ahead = Array::<Key>::new(ways);
            #[unroll]
            for run in 0..ways {
                if taken[run] + step <= share.lens[run] {
                    let index = share.starts[run] + taken[run] + step - 1;
                    let is_left = comptime!(spec.is_adjacent || run == 0);
                    ahead[run] = if is_left { left[index] } else { right[index] };
                }
            }
            // Some run is long enough, since together they have as many items as are wanted.
            let mut least = ahead[0];
            let mut winner = select(taken[0] + step <= share.lens[0], 0usize, ways);
            #[unroll]
            for run in 1..ways {
                let exists = taken[run] + step <= share.lens[run];
                let order = comptime!(spec.format.comparison());
                let is_less =
                    goes_before::<Key>(ahead[run], least, exists & (winner != ways), order);
                let wins = is_less | (exists & (winner == ways));
                least = select(wins, ahead[run], least);
                winner = select(wins, run, winner);
            }
            #[unroll]
            for run in 0..ways {
                taken[run] += select(winner == run, step, 0usize);
            }
            wanted -= step;
        }
        #[unroll]
        for run in 0..each {
            splits[tile * each + run] = taken[run] as u64;
        }
    }
}

/// The splits of this block's tile of two runs, and of the next tile. A warp finds each. One barrier.
#[cube]
pub(super) fn find_own(
    left: &[Key],
    right: &[Key],
    share: &Share,
    #[comptime] spec: Spec,
) -> Shared<[u64]> {
    let lanes = lanes();
    let mut splits = Shared::<[u64]>::new_slice(2usize);
    for end in range_stepped(warp_index(), 2u32, comptime!(spec.tile.threads / lanes)) {
        let wanted = share.skipped + select(end == 0, 0usize, share.len);
        let least = usize::max(wanted, share.lens[1]) - share.lens[1];
        let mut taken = Bracket::new(least, usize::min(wanted, share.lens[0]));
        while taken.is_open() {
            let (probe, order) = (taken.probe(), comptime!(spec.format.comparison()));
            let rival = right[share.starts[1] + wanted - 1 - probe];
            taken.narrow(!holds::<Key>(rival, left[share.starts[0] + probe], order));
        }
        if lane() == 0 {
            splits[end as usize] = taken.low as u64;
        }
    }
    sync_cube();
    splits
}

/// With four runs it is a power of two, so that most probes are those of the last step or of
/// neighbouring tiles, which the caches hold.
#[cube]
fn step_for(wanted: usize, #[comptime] ways: usize) -> usize {
    let step = usize::max(wanted / ways, 1);
    if comptime!(ways == 2) {
        step
    } else {
        1usize << (31 - u32::leading_zeros(usize::min(step, 1 << 30) as u32)) as usize
    }
}
