//! Warp and block pieces, called from kernels as users write them.

use crate::operators::*;
use crate::support::*;
use cubecl::prelude::*;
use warpsmith_primitives::block::{Digits, RadixRank};
use warpsmith_primitives::team::{self, Arrangement, Tile};
use warpsmith_primitives::{Comparison, Fold, Operator, block, warp};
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

#[cube]
fn compose_in_tile(maps: &mut [Packed], totals: &mut [Packed], #[comptime] block: Block) {
    let (tile, operator) = comptime!((Tile::of_block(block.0, 3), Operator::new(compose::expand)));
    let count = maps.len() as u32;
    let mut own = team::load::<Packed>(&*maps, 0usize, count, Arrangement::Blocked, tile);
    let of_four = warp::reduce_to_all::<Packed>(own[0], 4u32, operator);
    let total = block::reduce_items::<Packed>(&own, count, block.0, operator);
    block::scan_items::<Packed>(&mut own, count, Fold::<Packed>::empty(), true, block.0, operator);
    team::store::<Packed>(maps, 0usize, count, &own, Arrangement::Blocked, tile);
    if total.exists {
        totals[0] = total.value;
    }
    if UNIT_POS_X == 3 {
        totals[1] = of_four;
    }
}

#[test]
fn operators_of_pieces_need_not_commute() {
    let device = device();
    for count in [10, 100, 191, 192] {
        let maps = affine_maps(count);
        let (buffer, totals) = (device.upload(&maps).unwrap(), poisoned::<Affine>(&device, 2, 0));
        // SAFETY: the kernel keeps to the length of the maps, and writes two totals.
        unsafe { device.launch(compose_in_tile::expand, 1, (&buffer, &totals), Block(64)) }
            .unwrap();
        let expected = running(&maps, None, composed);
        let of_four = [0, 3, 6, 9].map(|index| maps[index]).into_iter().reduce(composed).unwrap();
        assert_holds(&device, &buffer, &expected, count);
        assert_holds(&device, &totals, &[expected[count - 1], of_four], count);
    }
}

#[cube]
fn has_lower_digit(first: u32, second: u32) -> bool {
    if (first == 0) | (second == 0) {
        trap();
    }
    first % 10 < second % 10
}

#[cube]
fn sort_by_digit(merged: &mut [u32], networked: &mut [u32], #[comptime] block: Block) {
    let (tile, order) =
        comptime!((Tile::of_block(block.0, 2), Comparison::new(has_lower_digit::expand)));
    let count = merged.len() as u32;
    let mut keys = team::load::<u32>(&*merged, 0usize, count, Arrangement::Blocked, tile);
    team::merge_sort::<u32>(&mut keys, count, tile, order);
    team::store::<u32>(merged, 0usize, count, &keys, Arrangement::Blocked, tile);
    let mut keys = team::load::<u32>(&*networked, 0usize, count, Arrangement::Blocked, tile);
    let mut values = Array::<u32>::new(2usize);
    team::bitonic_sort_pairs::<u32, u32>(&mut keys, &mut values, count, true, tile, order);
    team::store::<u32>(networked, 0usize, count, &keys, Arrangement::Blocked, tile);
}

#[test]
fn stable_sorts_take_an_order_that_sees_only_real_keys() {
    let device = device();
    for count in [1, 2, 37, 127, 128] {
        let mut keys: Vec<_> =
            random::<u32>(count).iter().map(|key| key.max(&1)).copied().collect();
        let (merged, networked) = (device.upload(&keys).unwrap(), device.upload(&keys).unwrap());
        // SAFETY: the kernel keeps to the length that both buffers have.
        unsafe { device.launch(sort_by_digit::expand, 1, (&merged, &networked), Block(64)) }
            .unwrap();
        keys.sort_by_key(|key| key % 10);
        assert_holds(&device, &merged, &keys, count);
        assert_holds(&device, &networked, &keys, count);
    }
}

#[cube]
fn decode_runs(lengths: &[u32], decoded: &mut [u32], #[comptime] block: Block) {
    let tile = comptime!(Tile::of_block(block.0, 2));
    let own = team::load::<u32>(lengths, 0usize, lengths.len() as u32, Arrangement::Blocked, tile);
    let mut values = Array::<u32>::new(2usize);
    values[0] = 2 * UNIT_POS_X;
    values[1] = 2 * UNIT_POS_X + 1;
    let decoder = block::RunDecoder::<u32>::new(&values, &own, block.0);
    let mut items = Array::<u32>::new(4usize);
    decoder.decode(4 * UNIT_POS_X, &mut items);
    team::store::<u32>(
        decoded,
        0usize,
        decoder.len,
        &items,
        Arrangement::Blocked,
        comptime!(Tile::of_block(block.0, 4)),
    );
}

#[test]
fn runs_that_are_decoded_may_be_empty_anywhere() {
    let device = device();
    let lengths: Vec<_> = random::<u32>(120).iter().map(|length| length % 3).collect();
    let runs = lengths.iter().zip(0u32..);
    let expected: Vec<_> = runs.flat_map(|(&length, run)| vec![run; length as usize]).collect();
    let (input, decoded) =
        (device.upload(&lengths).unwrap(), poisoned::<u32>(&device, expected.len(), 0));
    // SAFETY: the output has room for what the runs decode to.
    unsafe { device.launch(decode_runs::expand, 1, (&input, &decoded), Block(64)) }.unwrap();
    assert_holds(&device, &decoded, &expected, ());
}

#[cube]
fn sum_from_seven<T: Numeric>(
    items: &mut [T],
    count: u32,
    totals: &mut [T],
    #[comptime] block: Block,
) {
    let (tile, seven) = (comptime!(Tile::of_block(block.0, 2)), Fold::<T>::of(T::from_int(7)));
    let mut own = team::load::<T>(&*items, 0usize, count, Arrangement::Blocked, tile);
    let total = block::scan_items::<T>(&mut own, count, seven, false, block.0, Operator::SUM);
    team::store::<T>(items, 0usize, count, &own, Arrangement::Blocked, tile);
    totals[UNIT_POS_X as usize] = total.value;
}

/// The two sizes have their gaps in shared memory at different threads.
#[test]
fn every_thread_gets_the_total_of_a_scan_of_items() {
    macro_rules! check {
        ($number:ty, $count:expr) => {{
            let (device, count) = (device(), $count as $number);
            let items = device.upload(&Vec::from_iter(0..512 as $number)).unwrap();
            let totals = poisoned::<$number>(&device, 256, 0);
            let arguments = (&items, $count, &totals);
            // SAFETY: there are two items and a total for each thread.
            unsafe { device.launch(sum_from_seven::expand::<$number>, 1, arguments, Block(256)) }
                .unwrap();
            let before = |end: $number| 7 + (0..end).sum::<$number>();
            let scanned = (0..512).map(|own| if own < count { before(own) } else { own });
            assert_holds(&device, &items, &Vec::from_iter(scanned), count);
            assert_holds(&device, &totals, &[before(count); 256], count);
        }};
    }
    for count in [0u32, 1, 64, 65, 511, 512] {
        check!(u32, count);
        check!(u64, count);
    }
}
