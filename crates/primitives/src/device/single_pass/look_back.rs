//! How a tile of a single-pass algorithm learns the fold of all tiles before it.
//!
//! Tiles form groups of a warp's width. Each tile posts its total; the last of a group posts the
//! group's total, and later the fold up to the group's end. A tile's prefix is the fold up to its
//! group, then a warp scan over the earlier tiles of its group.
//!
//! The fold up to a group is found from the nearest group that has posted its own, by adding the
//! totals in between one by one, oldest first. That is the very chain of operations by which those
//! groups get theirs, so timing cannot change the association, and floats give the same bits.
//!
//! A tile waits only for tiles with lower numbers, which CUDA starts first, so the wait ends.

use crate::block;
use crate::device::mailbox::{EMPTY, INCLUSIVE, Letter, OWN, peek, post, warm};
use crate::fold::Fold;
use crate::operator::Operator;
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle};
use warpsmith_runtime::kernel::{lane, lanes};

/// The groups that a tile watches. More would only add traffic on the lines that all tiles poll.
const WINDOW: u32 = 16;

/// Mailbox slots for that many tiles: theirs, then their groups'.
pub(super) fn slots(tiles: usize, lanes: u32) -> usize {
    tiles + tiles.div_ceil(lanes as usize)
}

/// Call it when the block starts, so that the slots are in the cache when [`look_back`] needs them.
#[cube]
pub(super) fn prepare<V: CubePrimitive>(mailbox: &[u64], #[comptime] warp: u32) {
    let lanes = lanes();
    if UNIT_POS_X - comptime!(warp * lanes) < 2 {
        warm::<V>(
            mailbox,
            select(lane() == 0, CUBE_POS_X, CUBE_COUNT_X + CUBE_POS_X / lanes) as usize,
        );
    }
}

/// Posts this block's tile's total and, if it `is_wanted`, returns the fold of the tiles before. For
/// one warp.
#[cube]
pub(super) fn look_back<V: CubePrimitive>(
    mailbox: &mut [u64],
    epoch: u32,
    total: Fold<V>,
    is_wanted: bool,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) -> V {
    let lanes = lanes();
    if lane() == 0 {
        post::<V>(mailbox, CUBE_POS_X as usize, total, OWN, epoch);
    }
    let mut prefix = total.value;
    if is_wanted | (CUBE_POS_X % lanes == lanes - 1) {
        prefix = fold_earlier::<V>(mailbox, epoch, total, segmented, operator).value;
    }
    prefix
}

#[cube]
fn fold_earlier<V: CubePrimitive>(
    mailbox: &mut [u64],
    epoch: u32,
    total: Fold<V>,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) -> Fold<V> {
    let lanes = lanes();
    let group = CUBE_POS_X / lanes;
    let place = CUBE_POS_X % lanes;
    let group_slot = (CUBE_COUNT_X + group) as usize;
    let posts_for_group = (place == lanes - 1) & (lane() == 0);

    // Lane 0 watches the group before ours, and so on. Before the first there is nothing.
    let watches = lane() < u32::min(group, WINDOW);
    let watched = group_slot - 1 - lane() as usize;
    let mut letter =
        Letter::<V> { fold: Fold::<V>::empty(), state: select(lane() == group, INCLUSIVE, EMPTY) };
    let mut member = Letter::<V> { fold: total, state: select(lane() < place, EMPTY, OWN) };
    // Both are asked in each round, as every round trip to the cache counts.
    loop {
        if watches & (letter.state != INCLUSIVE) {
            letter = peek::<V>(&*mailbox, watched, epoch);
        }
        if member.state == EMPTY {
            member = peek::<V>(&*mailbox, (group * lanes + lane()) as usize, epoch);
        }
        if ballot(member.state == EMPTY) == 0 {
            break;
        }
    }
    let within = warp::scan::<V>(member.fold, place + 1, lanes, segmented, operator);
    if posts_for_group {
        post::<V>(mailbox, group_slot, within.total, OWN, epoch);
    }

    let mut distance = nearest_start::<V>(letter);
    while distance == lanes {
        if watches & (letter.state != INCLUSIVE) {
            letter = peek::<V>(&*mailbox, watched, epoch);
        }
        distance = nearest_start::<V>(letter);
    }
    let mut before_group = fold_of_lane::<V>(letter.fold, distance, segmented);
    before_group.exists = distance != group;
    while distance != 0 {
        distance -= 1;
        before_group =
            before_group.then(Fold::<V>::of(shuffle::<V>(letter.fold.value, distance)), operator);
    }
    if posts_for_group {
        post::<V>(mailbox, group_slot, before_group.then(within.total, operator), INCLUSIVE, epoch);
    }

    let mut before_tile = fold_of_lane::<V>(within.before, place, segmented);
    before_tile.exists = place != 0;
    before_group.then(before_tile, operator)
}

/// The first lane whose group needs none before it, if all nearer groups have posted; else `lanes()`.
#[cube]
fn nearest_start<V: CubePrimitive>(letter: Letter<V>) -> u32 {
    let posted = letter.state != EMPTY;
    let starts = ballot(posted & ((letter.state == INCLUSIVE) | letter.fold.closed));
    let nearest = u32::trailing_zeros(starts);
    let lanes = lanes();
    select(nearest < u32::trailing_zeros(ballot(!posted)), nearest, lanes)
}

#[cube]
fn fold_of_lane<V: CubePrimitive>(
    fold: Fold<V>,
    source: u32,
    #[comptime] segmented: bool,
) -> Fold<V> {
    let closed = if segmented { (ballot(fold.closed) >> source) & 1 != 0 } else { false.runtime() };
    Fold::<V>::new(shuffle::<V>(fold.value, source), true, closed)
}

/// The stand-in where blocks must not wait: one block turns the totals that an earlier launch
/// posted into the fold up to each tile's end.
#[cube]
pub(super) fn accumulate_totals<V: CubePrimitive>(
    mailbox: &mut [u64],
    tiles: u32,
    #[comptime] threads: u32,
    #[comptime] segmented: bool,
    #[comptime] operator: Operator<V>,
) {
    let mut carry = Fold::<V>::empty();
    for round in 0..(tiles + threads - 1) / threads {
        let count = u32::min(tiles - round * threads, threads);
        let tile = (round * threads + u32::min(UNIT_POS_X, count - 1)) as usize;
        let total = peek::<V>(&*mailbox, tile, 0u32).fold;
        let scanned = block::scan::<V>(total, count, threads, segmented, operator);
        if UNIT_POS_X < count {
            post::<V>(
                mailbox,
                tile,
                carry.then(scanned.before, operator).then(total, operator),
                INCLUSIVE,
                0u32,
            );
        }
        carry = carry.then(scanned.total, operator);
        sync_cube();
    }
}
