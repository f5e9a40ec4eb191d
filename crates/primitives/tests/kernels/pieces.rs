//! Warp and block pieces, called from kernels as users write them.

use crate::support::*;
use cubecl::prelude::*;
use warpsmith_primitives::block::{Digits, RadixRank};
use warpsmith_primitives::{Fold, Operator, block, warp};
use warpsmith_runtime::kernel::{lane, lanes, warp_index};
use warpsmith_runtime::launch::Block;

/// About one item in eight starts a segment.
#[cube]
fn segmented_sums(
    items: &[u32],
    sums: &mut [u32],
    total: &mut [u32],
    count: u32,
    #[comptime] block: Block,
) {
    let item = items[UNIT_POS_X as usize];
    let own = Fold::<u32>::new(item, true, item % 8 == 1);
    let scanned = block::scan::<u32>(own, count, block.0, true, Operator::SUM);
    if UNIT_POS_X < count {
        sums[UNIT_POS_X as usize] = scanned.before.then(own, Operator::SUM).value;
    }
    total[UNIT_POS_X as usize] = block::reduce::<u32>(item, count, block.0, Operator::MAX).value;
}

#[test]
fn blocks_scan_segments_and_reduce_any_number_of_threads() {
    let device = device();
    // At four lanes, more warps than a warp has lanes.
    let threads = 96;
    let items = random::<u32>(threads);
    for count in [1, 4, 31, 33, 95, 96] {
        let (sums, total) =
            (poisoned::<u32>(&device, count, 0), poisoned::<u32>(&device, threads, 0));
        let input = device.upload(&items).unwrap();
        // SAFETY: each buffer has an item for each thread that accesses it.
        unsafe {
            device.launch(
                segmented_sums::expand,
                1,
                (&input, &sums, &total, count as u32),
                Block(threads as u32),
            )
        }
        .unwrap();
        let mut sum = 0u32;
        let running = items[..count].iter().map(|&item| {
            sum = if item % 8 == 1 { item } else { sum.wrapping_add(item) };
            sum
        });
        assert_holds(&device, &sums, &running.collect::<Vec<_>>(), count);
        assert_holds(&device, &total, &vec![*items[..count].iter().max().unwrap(); threads], count);
    }
}

#[cube]
fn sums_of_four(items: &mut [u32], totals: &mut [u32], #[comptime] _block: Block) {
    let item = items[UNIT_POS_X as usize];
    items[UNIT_POS_X as usize] = warp::inclusive_scan::<u32>(item, lane() % 4, 4u32, Operator::SUM);
    let total = warp::reduce::<u32>(item, 3u32, 4u32, Operator::SUM);
    if lane() & 3 == 0 {
        totals[UNIT_POS_X as usize / 4] = total.value;
    }
}

#[test]
fn logical_warps_may_be_narrower_than_the_hardware() {
    let device = device();
    let (items, totals) =
        (device.upload(&(0..64).collect::<Vec<u32>>()).unwrap(), poisoned::<u32>(&device, 16, 0));
    // SAFETY: the buffers have an item for each thread, and for each four.
    unsafe { device.launch(sums_of_four::expand, 1, (&items, &totals), Block(64)) }.unwrap();
    let expected: Vec<u32> = (0..64).map(|index| (index / 4 * 4..=index).sum()).collect();
    assert_holds(&device, &items, &expected, "scan");
    assert_holds(
        &device,
        &totals,
        &expected[2..].iter().step_by(4).copied().collect::<Vec<_>>(),
        "reduce",
    );
}

#[cube]
fn rank_bytes(bytes: &[u8], ranks: &mut [u32], #[comptime] block: Block) {
    let lanes = lanes();
    let first = warp_index() * lanes * 5 + lane();
    let mut digits = Digits::zeroed(5u32);
    let mut ranker = RadixRank::new(block.0, 0u32);
    ranker.clear();
    #[unroll]
    for item in 0..5u32 {
        digits.insert(item, bytes[(first + item * lanes) as usize] as u32);
        ranker.count(&digits, item);
    }
    ranker.offsets();
    #[unroll]
    for item in 0..5u32 {
        ranks[(first + item * lanes) as usize] = ranker.rank(&digits, item);
    }
}

#[test]
fn radix_ranks_are_stable() {
    let device = device();
    let bytes: Vec<_> = random::<u8>(320).iter().map(|byte| byte & 0x93).collect();
    let (input, ranks) = (device.upload(&bytes).unwrap(), poisoned::<u32>(&device, 320, 0));
    // SAFETY: both buffers have five items for each thread.
    unsafe { device.launch(rank_bytes::expand, 1, (&input, &ranks), Block(64)) }.unwrap();
    let rank = |own: usize| {
        (0..320).filter(|&other| (bytes[other], other) < (bytes[own], own)).count() as u32
    };
    assert_holds(&device, &ranks, &(0..320).map(rank).collect::<Vec<_>>(), ());
}
