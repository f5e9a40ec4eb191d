//! The sort of segments against the standard library's stable sort.

use crate::support::*;
use rand::Rng;
use std::fmt::Debug;
use std::ops::Range;
use warpsmith_primitives::{Primitives, RadixSort, Segments};
use warpsmith_runtime::kernel::Fault;
use warpsmith_runtime::{Device, DeviceKind, Element};

/// Segments of every scale up to `longest`, some empty, and how many items they take with their gaps.
pub fn mixed_ranges(seed: usize, longest: usize, with_gaps: bool) -> (Vec<Range<usize>>, usize) {
    let mut rng = rng(seed);
    let mut draw = |scale: u32| rng.random_range(0..=longest.min(1 << scale));
    let (mut ranges, mut end) = (Vec::new(), 0);
    let scales = (0..=longest.ilog2() + 1).rev();
    for scale in scales.flat_map(|scale| [scale, scale % 7, scale % 3]) {
        let start = end + if with_gaps { draw(scale.saturating_sub(2)) } else { 0 };
        end = start + draw(scale);
        ranges.push(start..end);
    }
    (ranges, end + if with_gaps { 700 } else { 0 })
}

pub fn between(device: &Device, ranges: &[Range<usize>]) -> Segments {
    let (begins, ends): (Vec<_>, Vec<_>) =
        ranges.iter().map(|range| (range.start as i32, range.end as i32)).unzip();
    Segments::between(&device.upload(&begins).unwrap(), &device.upload(&ends).unwrap())
}

/// Long enough for every method.
pub fn longest(device: &Device) -> usize {
    if device.info().kind == DeviceKind::Gpu { 300_000 } else { 12_000 }
}

/// Sorts as keys alone, as indices, and as pairs in place.
fn check<K: Element + Debug + Ord>(
    device: &Device,
    keys: &[K],
    ranges: &[Range<usize>],
    segments: &Segments,
    case: impl Debug,
) {
    let (len, sort) = (keys.len(), RadixSort::new().segments(segments));
    let mut order: Vec<u32> = (0..len as u32).collect();
    ranges.iter().for_each(|range| order[range.clone()].sort_by_key(|&index| keys[index as usize]));
    let sorted: Vec<K> = order.iter().map(|&index| keys[index as usize]).collect();
    let (input, output) = (upload_at(device, keys, 1), poisoned(device, len, 2));
    device.segmented_sort(&input, segments, &output).unwrap();
    assert_holds(device, &output, &sorted, ("keys", &case));

    let bounds = Vec::from_iter(ranges.iter().flat_map(|range| [range.start, range.end]));
    let start_of =
        |index: u32| bounds.iter().rfind(|&&bound| bound <= index as usize).unwrap_or(&0);
    let within = Vec::from_iter(order.iter().map(|&index| index - *start_of(index) as u32));
    let indices = poisoned::<u32>(device, len, 0);
    sort.indices(device, &input, &indices).unwrap();
    assert_holds(device, &indices, &within, ("indices", &case));

    let values = device.upload(&Vec::from_iter(0..len as u32)).unwrap();
    sort.pairs(device, &input, &values, &input, &values).unwrap();
    assert_holds(device, &values, &order, ("values", &case));
    assert_holds(device, &input, &sorted, ("keys of pairs", &case));
}

#[test]
fn any_mix_of_lengths_sorts_and_gaps_are_copied() {
    for device in devices() {
        // Three, one, no and four digits vary, which steers the passes.
        for (seed, mask) in [0x8100_0303, 0x0700, 0, u32::MAX].into_iter().enumerate() {
            let (ranges, len) = mixed_ranges(seed, longest(&device), seed != 1);
            let keys = Vec::from_iter(random::<u32>(len).iter().map(|key| key & mask));
            check(&device, &keys, &ranges, &between(&device, &ranges), seed);
        }
    }
}

#[test]
fn bool_keys_sort_when_the_first_offset_is_not_zero() {
    let device = device();
    let (ranges, len) = mixed_ranges(7, longest(&device), false);
    let ranges = Vec::from_iter(ranges.iter().map(|range| range.start + 5000..range.end + 5000));
    let offsets = ranges.iter().map(|range| range.start as u64).chain([len as u64 + 5000]);
    let segments = Segments::offsets(&device.upload(&Vec::from_iter(offsets)).unwrap());
    let keys = Vec::from_iter(random::<u8>(len + 5003).iter().map(|bits| bits % 2 == 1));
    check(&device, &keys, &ranges, &segments, "bool");
}

#[test]
fn wrong_offsets_are_an_error_and_touch_nothing_else() {
    let device = device();
    let (len, guard) = (3 * longest(&device), 4096);
    let all = len as i32;
    let mut rng = rng(3);
    let scattered = Vec::from_iter((0..500).map(|_| rng.random_range(0..all)));
    for offsets in [vec![0, all + 1], vec![-1, 9], [0, all].repeat(300), scattered] {
        let whole = poisoned::<u32>(&device, len + 2 * guard, 0);
        let (keys, sorted) =
            (device.upload(&random(len)).unwrap(), whole.slice(guard..guard + len));
        let segments = between(
            &device,
            &Vec::from_iter(offsets.windows(2).map(|two| two[0] as usize..two[1] as usize)),
        );
        device.segmented_sort(&keys, &segments, &sorted.unwrap()).unwrap();
        assert_faults(&device, Fault::BadOffsets);
        for band in [whole.slice(..guard), whole.slice(guard + len..)] {
            assert_holds(&device, &band.unwrap(), &vec![0xa5a5_a5a5; guard], offsets.len());
        }
    }
}
