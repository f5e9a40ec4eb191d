//! Finding where a rank among the samples cuts each tile.

use super::Tiles;
use crate::device::ordering::{Key, KeyFormat, Limb, Ordering};
use crate::device::radix_select::{Threshold, find_threshold};
use crate::device::tiling::threads_of;
use crate::fold::Fold;
use crate::operator::Operator;
use crate::{block, warp};
use cubecl::prelude::*;
use warpsmith_runtime::Capabilities;
use warpsmith_runtime::kernel::{lane, place_in_group};
use warpsmith_runtime::launch::Specialization;

/// Keys that a thread has in flight.
const BATCH: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    format: KeyFormat,
    threads: u32,
    /// The lanes that share a tile.
    team: u32,
    /// The samples that shared memory holds.
    capacity: u32,
}

impl Spec {
    pub fn new(format: KeyFormat, tiles: u32, samples: usize, device: &Capabilities) -> Self {
        let threads = threads_of(32, device).min(tiles * device.lanes.min(16)).max(device.lanes);
        let capacity = (samples as u32).next_power_of_two().max(BATCH * threads);
        Self { format, threads, team: (threads / tiles).min(device.lanes), capacity }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
    }
}

/// Block `b` writes row `b` of the `cuts`: each tile's keys that go before bucket `b`.
#[cube]
pub(super) fn find_cuts(
    sorted: &[Key],
    samples: &[Key],
    cuts: &mut [u32],
    tiles: &mut Tiles,
    ordering: &Ordering,
    #[comptime] spec: Spec,
) {
    let (all, tile) = (tiles.length.get() as u32, UNIT_POS_X / spec.team);
    let (count, rank) = (all / tiles.stride, CUBE_POS_X * tiles.samples_of_each);
    let len = tiles.len_of(tile, all);
    let mut cut = select(rank == 0, 0u32, len);
    if (rank != 0) & (rank < count) {
        let mut ordinals = Shared::<[Limb]>::new_slice(comptime!(spec.capacity as usize));
        for first in range_stepped(UNIT_POS_X, count, comptime!(BATCH * spec.threads)) {
            let keys = batch_of(samples, first, spec.threads, count);
            #[unroll]
            for item in 0..BATCH {
                let ordinal = ordering.ordinal(keys[comptime!(item as usize)], spec.format);
                ordinals[(first + comptime!(item * spec.threads)) as usize] = ordinal;
            }
        }
        let threshold = find_threshold(&ordinals, count, rank, spec.format, spec.threads);
        let (less, equal) = count_samples(
            &ordinals,
            tile * tiles.samples_of_each,
            len / tiles.stride,
            &threshold,
            spec,
        );
        // The earlier tiles' ties go first.
        let own = Fold::<u32>::of(select(
            place_in_group(spec.team) == comptime!(spec.team - 1),
            equal,
            0u32,
        ));
        let earlier =
            block::scan::<u32>(own, spec.threads, spec.threads, false, Operator::SUM).before;
        let earlier = select(earlier.exists, earlier.value, 0u32);
        let taken = u32::min(equal, threshold.ties - u32::min(earlier, threshold.ties));
        let takes_all_ties = earlier + equal <= threshold.ties;

        // The cut lies before the first sample that is not taken.
        let start = tile * tiles.len + (less + taken) * tiles.stride;
        let end = u32::min(start + tiles.stride, tile * tiles.len + len);
        let mut passed = 0u32;
        for first in
            range_stepped(start + place_in_group(spec.team), end, comptime!(BATCH * spec.team))
        {
            let keys = batch_of(sorted, first, spec.team, end);
            #[unroll]
            for item in 0..BATCH {
                let digits = threshold
                    .digits_of(ordering.ordinal(keys[comptime!(item as usize)], spec.format));
                let goes_before =
                    (digits < threshold.prefix) | (takes_all_ties & (digits == threshold.prefix));
                passed += (goes_before & (first + comptime!(item * spec.team) < end)) as u32;
            }
        }
        cut = (less + taken) * tiles.stride
            + warp::reduce_to_all::<u32>(passed, spec.team, Operator::SUM);
    }
    if (place_in_group(spec.team) == 0) & (tile < tiles.count) {
        cuts[(CUBE_POS_X * tiles.count + tile) as usize] = cut;
    }
}

/// Keys from `first` on and a `step` apart. Those from the `end` on are copies of the last.
#[cube]
fn batch_of(keys: &[Key], first: u32, #[comptime] step: u32, end: u32) -> Sequence<Key> {
    let mut batch = Sequence::<Key>::new();
    #[unroll]
    for item in 0..BATCH {
        batch.push(keys[u32::min(first + comptime!(item * step), end - 1) as usize]);
    }
    batch
}

/// Of a team's `len` samples from `first` on: those below the threshold, and those at it.
#[cube]
fn count_samples(
    ordinals: &[Limb],
    first: u32,
    len: u32,
    threshold: &Threshold,
    #[comptime] spec: Spec,
) -> (u32, u32) {
    // Each team starts elsewhere, and so in other banks.
    let lead = u32::min(lane() - place_in_group(spec.team), len);
    let mut counts = 0u32;
    for number in range_stepped(place_in_group(spec.team), len, spec.team) {
        let place = number + lead - select(number + lead < len, 0u32, len);
        let digits = threshold.digits_of(ordinals[(first + place) as usize]);
        counts += (digits < threshold.prefix) as u32
            + select(digits == threshold.prefix, 0x1_0000u32, 0u32);
    }
    let counts = warp::reduce_to_all::<u32>(counts, spec.team, Operator::SUM);
    (counts & 0xffff, counts >> 16)
}
