//! Reductions and scans by segments and by keys.

use crate::operators::*;
use crate::support::*;
use rand::Rng;
use std::ops::Range;
use warpsmith_primitives::{ArgReduce, Operator, Primitives, Reduce, Scan, Segments, Sum};
use warpsmith_runtime::kernel::Fault;

/// Rising ranges of very different lengths, with gaps and empty ones among them.
fn ranges(len: usize) -> Vec<Range<usize>> {
    let (mut rng, mut end) = (rng(len), 0);
    let next = || {
        let [gap, length] = [4, 15].map(|most| (1usize << rng.random_range(0..most)) / 3);
        let start = end + gap;
        end = start + length;
        (end <= len).then_some(start..end)
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn segments_may_leave_gaps_whose_items_are_copied() {
    let operator = Operator::new(compose::expand);
    for device in devices() {
        for len in few_lengths(&device) {
            let (items, ranges) = (affine_maps(len), ranges(len));
            let (begins, ends): (Vec<_>, Vec<_>) =
                ranges.iter().map(|range| (range.start as i64, range.end as i64)).unzip();
            let segments =
                Segments::between(&device.upload(&begins).unwrap(), &device.upload(&ends).unwrap());
            let (buffer, totals) =
                (upload_at(&device, &items, 1), poisoned(&device, ranges.len(), 0));
            Reduce::new(operator)
                .initial(SEED)
                .run_segmented(&device, &buffer, &segments, &totals)
                .unwrap();
            Scan::inclusive(operator).run_segmented(&device, &buffer, &segments, &buffer).unwrap();

            let total =
                |range: &Range<usize>| items[range.clone()].iter().copied().fold(SEED, composed);
            assert_holds(&device, &totals, &Vec::from_iter(ranges.iter().map(total)), len);
            let mut scanned = items.clone();
            for range in ranges {
                scanned[range.clone()].copy_from_slice(&running(&items[range], None, composed));
            }
            assert_holds(&device, &buffer, &scanned, len);
        }
    }
}

/// Bounds of segments of middling mean length, among more items than one block may take.
fn middling_offsets() -> Vec<u32> {
    const LEN: u32 = (1 << 20) + 9000;
    let mut rng = rng(2);
    let crowded = (0..600).map(|_| rng.random_range(5..LEN / 2));
    let long = [LEN / 2, 129 << 12, 131 << 12, (132 << 12) + 1, LEN - 70_000, LEN - 20_000];
    let mut offsets = Vec::from_iter(crowded.chain(long).chain([LEN / 2, LEN]));
    offsets.sort_unstable();
    offsets
}

#[test]
fn long_segments_among_middling_ones_are_folded_in_order() {
    let (device, offsets) = (device(), middling_offsets());
    let (items, operator) =
        (affine_maps(offsets[offsets.len() - 1] as usize), Operator::new(compose::expand));
    let ranges = || offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize);
    let segments = Segments::offsets(&device.upload(&offsets).unwrap());
    let totals = poisoned(&device, ranges().len(), 0);
    let buffer = upload_at(&device, &items, 1);
    Reduce::new(operator)
        .initial(SEED)
        .run_segmented(&device, &buffer, &segments, &totals)
        .unwrap();
    let total = |range: Range<usize>| items[range].iter().copied().fold(SEED, composed);
    assert_holds(&device, &totals, &Vec::from_iter(ranges().map(total)), "totals");

    let keys = Vec::from_iter(random::<u32>(items.len()).iter().map(|key| key % 50_000));
    let places = poisoned::<u32>(&device, ranges().len(), 0);
    ArgReduce::min()
        .run_segmented(&device, &device.upload(&keys).unwrap(), &segments, &places)
        .unwrap();
    let least = |range: Range<usize>| {
        (0..).zip(&keys[range]).min_by_key(|own| own.1).map_or(0, |own| own.0)
    };
    assert_holds(&device, &places, &Vec::from_iter(ranges().map(least)), "places");
}

#[test]
fn bad_offsets_among_middling_segments_are_an_error() {
    let (device, offsets) = (device(), middling_offsets());
    let items = device.upload(&vec![1u32; offsets[offsets.len() - 1] as usize]).unwrap();
    for (place, wrong) in [(300, 900_000), (604, 3), (offsets.len() - 1, u32::MAX)] {
        let mut offsets = offsets.clone();
        offsets[place] = wrong;
        let segments = Segments::offsets(&device.upload(&offsets).unwrap());
        let sums = poisoned::<u32>(&device, offsets.len() - 1, 0);
        device.segmented_reduce(&items, &segments, &sums, Sum).unwrap();
        assert_faults(&device, Fault::BadOffsets);
    }
}

#[test]
fn offsets_need_not_start_at_zero_or_reach_the_end() {
    let device = device();
    let items = device.upload(&[9u32, 1, 5, 2, 7, 9]).unwrap();
    let segments = Segments::offsets(&device.upload(&[1u32, 4, 4, 5]).unwrap());
    let (sums, places) = (poisoned::<u32>(&device, 3, 0), poisoned::<u32>(&device, 3, 0));
    device.segmented_reduce(&items, &segments, &sums, Sum).unwrap();
    ArgReduce::max().run_segmented(&device, &items, &segments, &places).unwrap();
    Scan::exclusive(Sum).run_segmented(&device, &items, &segments, &items).unwrap();
    assert_holds(&device, &sums, &[8, 0, 7], "sums");
    assert_holds(&device, &places, &[1, 0, 0], "places");
    assert_holds(&device, &items, &[9, 0, 1, 6, 0, 9], "scan");
}

#[test]
fn bad_offsets_are_an_error_and_touch_nothing_else() {
    const LEN: u32 = 20_000;
    for device in devices() {
        let items = device.upload(&vec![1u32; LEN as usize]).unwrap();
        let mut rng = rng(1);
        for round in 0..12 {
            let mut offsets: Vec<_> = (0..=LEN).step_by([1, 5, 50, 2000][round / 3]).collect();
            let place = [1, offsets.len() - 1, rng.random_range(2..offsets.len())][round % 3];
            offsets[place] = [
                LEN + 1,
                u32::MAX,
                rng.random_range(LEN + 1..u32::MAX),
                offsets[place - 1].wrapping_sub(1),
            ][round % 4];
            let segments = Segments::offsets(&device.upload(&offsets).unwrap());
            let room = poisoned::<u32>(&device, 3 * LEN as usize, 0);
            let middle = |len| room.slice(LEN as usize..LEN as usize + len).unwrap();
            device.segmented_reduce(&items, &segments, &middle(offsets.len() - 1), Sum).unwrap();
            assert_faults(&device, Fault::BadOffsets);
            Scan::inclusive(Sum)
                .run_segmented(&device, &items, &segments, &middle(LEN as usize))
                .unwrap();
            assert_faults(&device, Fault::BadOffsets);
            for band in [room.slice(..LEN as usize), room.slice(2 * LEN as usize..)] {
                assert_holds(&device, &band.unwrap(), &[0xa5a5_a5a5; LEN as usize], round);
            }
        }
    }
}

#[test]
fn operators_by_key_see_only_folds_of_neighbouring_real_items() {
    let operator = Operator::new(join_spans::expand);
    for device in devices() {
        for len in few_lengths(&device) {
            let keys: Vec<_> = (0..len).map(|index| (index.isqrt() % 200) as u8).collect();
            let spans: Vec<_> = (1..=len as u32).map(|index| [index, index + 1]).collect();
            let (keys, values) = (device.upload(&keys).unwrap(), device.upload(&spans).unwrap());
            let (firsts, folds) =
                (poisoned(&device, len, 0), poisoned::<[u32; 2]>(&device, len, 0));
            let count = poisoned::<u32>(&device, 1, 0);
            Reduce::new(operator)
                .run_by_key(&device, &keys, &values, &firsts, &folds, &count)
                .unwrap();
            Scan::inclusive(operator).run_by_key(&device, &keys, &values, &values).unwrap();

            let scanned: Vec<_> =
                (0..len as u32).map(|index| [index.isqrt().pow(2) + 1, index + 2]).collect();
            let totals: Vec<_> =
                scanned.chunk_by(|a, b| a[0] == b[0]).map(|run| run[run.len() - 1]).collect();
            assert_holds(&device, &values, &scanned, len);
            assert_holds(&device, &folds.with_count(&count).unwrap(), &totals, len);
        }
    }
}

/// Each tile needs the key before its first, which its neighbour may have overwritten by then.
#[test]
fn a_scan_by_key_may_write_over_its_keys() {
    for device in devices() {
        let len = if device.capabilities().ptx.is_some() { 1 << 26 } else { 1 << 16 };
        let (keys, ones) =
            (device.upload(&vec![1u32; len]).unwrap(), device.upload(&vec![1u32; len]).unwrap());
        Scan::exclusive(Sum).run_by_key(&device, &keys, &ones, &keys).unwrap();
        assert_holds(&device, &keys, &Vec::from_iter(0..len as u32), ());
    }
}

#[test]
fn float_sums_by_key_and_by_segment_repeat_bit_for_bit() {
    let device = device();
    let len = few_lengths(&device)[3];
    let values =
        device.upload(&Vec::from_iter(random::<i32>(len).iter().map(|&item| item as f32))).unwrap();
    let keys =
        device.upload(&Vec::from_iter((0..len).map(|index| (3 * index / len) as u32))).unwrap();
    let segments = Segments::offsets(&device.upload(&[0, len as u32 / 3, len as u32]).unwrap());
    let run = || {
        let (results, firsts, count) = (
            poisoned::<f32>(&device, len + 5, 0),
            poisoned(&device, 3, 0),
            poisoned::<u32>(&device, 1, 0),
        );
        let part = |start, end| results.slice(start..end).unwrap();
        Reduce::new(Sum).run_by_key(&device, &keys, &values, &firsts, &part(0, 3), &count).unwrap();
        device.segmented_reduce(&values, &segments, &part(3, 5), Sum).unwrap();
        Scan::inclusive(Sum).run_by_key(&device, &keys, &values, &part(5, len + 5)).unwrap();
        results
    };
    let first = device.download(&run()).unwrap();
    (0..5).for_each(|round| assert_holds(&device, &run(), &first, round));
}
