//! Top-k and the partial sorts against the standard library's stable sort.

use crate::segmented_sort::{between, longest, mixed_ranges};
use crate::support::*;
use std::cmp::Reverse;
use std::fmt::Debug;
use std::ops::Range;
use warpsmith_primitives::{Order, PartialSort, Primitives, Segments, TopK};
use warpsmith_runtime::kernel::Fault;
use warpsmith_runtime::{Buffer, Device};

type Shape = fn(u32, usize) -> u32;

/// These steer the selection: ties at the threshold, constant digits, and the best all in one group.
const SHAPES: [(&str, Shape); 5] = [
    ("uniform", |bits, _| bits),
    ("all equal", |_, _| u32::MAX),
    ("few values", |bits, _| bits & 0x8000_0401),
    ("ascending", |_, index| index as u32),
    ("descending", |_, index| !(index as u32)),
];

fn shaped(len: usize, shape: Shape) -> Vec<u32> {
    random(len).into_iter().zip(0..).map(|(bits, index)| shape(bits, index)).collect()
}

/// `top` takes the `k` greatest of each range of `keys`, which `input` holds.
fn check(
    device: &Device,
    (top, k): (TopK, usize),
    (input, keys): (&Buffer<u32>, &[u32]),
    ranges: &[Range<usize>],
    case: impl Debug,
) {
    let of_range = |range: &Range<usize>| {
        let mut pairs = Vec::from_iter(keys[range.clone()].iter().copied().zip(0u32..));
        pairs.sort_by_key(|pair| Reverse(pair.0));
        pairs.resize(k, (0, u32::MAX));
        pairs
    };
    let (values, indices): (Vec<_>, Vec<_>) = ranges.iter().flat_map(of_range).unzip();
    let [best, places] = [1, 0].map(|offset| poisoned(device, values.len(), offset));
    top.run(device, input, &best, &places).unwrap();
    assert_holds(device, &places, &indices, ("indices", k, &case));
    assert_holds(device, &best, &values, ("values", k, &case));
}

#[test]
fn one_row_gives_the_first_of_the_descending_sort() {
    let device = device();
    let len = 9 * longest(&device) + 1;
    for (name, shape) in SHAPES {
        let keys = shaped(len, shape);
        let input = upload_at(&device, &keys, 3);
        for k in [0, 1, 100, len / 3, len] {
            check(
                &device,
                (TopK::greatest(k), k),
                (&input, &keys),
                std::slice::from_ref(&(0..len)),
                name,
            );
        }
    }
}

#[test]
fn segments_of_any_length_give_their_best_or_are_padded() {
    let device = device();
    for (seed, (name, shape)) in SHAPES.into_iter().enumerate() {
        let (ranges, len) = mixed_ranges(seed, 4 * longest(&device), true);
        let (keys, segments) = (shaped(len, shape), between(&device, &ranges));
        let input = device.upload(&keys).unwrap();
        for k in [1, 5, 2500] {
            let top = TopK::greatest(k).segments(&segments);
            check(&device, (top, k), (&input, &keys), &ranges, name);
        }
    }
}

/// They are few, so one launch takes them all.
#[test]
fn a_long_segment_among_a_few_short_ones() {
    let device = device();
    let (count, lanes) =
        (3 * device.capabilities().multiprocessors as usize, device.capabilities().lanes as usize);
    let len = count * 32 * lanes - 1;
    let (middle, last) = (len / 10 + 3, len - 77);
    let short = (3..count).map(|number| 5 * number..5 * number + number % 6);
    let ranges = Vec::from_iter(short.chain([5 * count + 1..middle, middle..last, last..len]));
    for (name, shape) in SHAPES {
        let (keys, segments) = (shaped(len, shape), between(&device, &ranges));
        let input = upload_at(&device, &keys, 1);
        for k in [1, 2 * lanes + 1] {
            check(
                &device,
                (TopK::greatest(k).segments(&segments), k),
                (&input, &keys),
                &ranges,
                name,
            );
        }
    }
}

#[test]
fn segments_of_no_keys_at_all_are_padded() {
    let (device, ranges) = (device(), [0..0, 0..0]);
    let (keys, segments) = (random(0), between(&device, &ranges));
    let input = device.upload(&keys).unwrap();
    for k in [1, 100] {
        check(&device, (TopK::greatest(k).segments(&segments), k), (&input, &keys), &ranges, k);
    }
}

#[test]
fn a_promised_longest_segment_holds_or_is_an_error() {
    let device = device();
    for most in [40, 4 * longest(&device)] {
        let ranges = [0..3, 3..3 + most, 5 + most..7 + most];
        let (keys, segments) = (random(7 + most), between(&device, &ranges));
        let input = device.upload(&keys).unwrap();
        for k in [2, 2500] {
            let top = TopK::greatest(k).segments(&segments);
            check(&device, (top.longest_segment(most), k), (&input, &keys), &ranges, most);
            let best = device.alloc(3 * k).unwrap();
            top.longest_segment(most - 1).keys(&device, &input, &best).unwrap();
            assert!(device.sync().unwrap_err().to_string().contains("longer than the longest"));
        }
    }
}

#[test]
fn a_count_on_the_device_ends_the_keys() {
    let device = device();
    let keys = random(9 * longest(&device));
    for count in [0, 60, keys.len() / 2 + 1] {
        let counted = device.upload(&[count as u64]).unwrap();
        let input = device.upload(&keys).unwrap().with_count(&counted).unwrap();
        for k in [100, 5000] {
            check(
                &device,
                (TopK::greatest(k), k),
                (&input, &keys),
                std::slice::from_ref(&(0..count)),
                count,
            );
        }
    }
}

#[test]
fn partial_sorts_settle_their_places_and_lose_no_key() {
    let device = device();
    let (len, sort) = (9 * longest(&device) + 1, PartialSort::new().order(Order::Descending));
    for ((name, shape), nth) in SHAPES.into_iter().zip([len / 2, 77, len / 3, len - 1, 0]) {
        let keys = shaped(len, shape);
        let mut sorted = keys.clone();
        sorted.sort_by_key(|&key| Reverse(key));
        let assert_settles = |buffer: &Buffer<u32>, settled: Range<usize>| {
            let mut found = device.download(buffer).unwrap();
            found[..settled.start].sort_by_key(|&key| Reverse(key));
            found[settled.end..].sort_by_key(|&key| Reverse(key));
            assert!(found == sorted, "{name}, {settled:?}");
        };
        let (input, output) = (upload_at(&device, &keys, 1), poisoned(&device, len, 0));
        sort.nth_element(&device, &input, nth, &output).unwrap();
        assert_settles(&output, nth..nth + 1);
        sort.keys(&device, &input, nth, &input).unwrap();
        assert_settles(&input, 0..nth);
    }
}

#[test]
fn a_copy_leaves_the_end_of_a_longer_output() {
    let device = device();
    let (keys, first) = (device.upload(&[3u32, 1, 2]).unwrap(), device.upload(&[9u32; 5]).unwrap());
    PartialSort::new().copy(&device, &keys, &first).unwrap();
    assert_holds(&device, &first, &[1, 2, 3, 9, 9], "copy");
}

#[test]
fn no_best_of_eleven_floats_is_nothing() {
    let device = device();
    let (keys, best) = (device.upload(&[0.5f32; 11]).unwrap(), device.alloc(0).unwrap());
    device.top_k(&keys, &best, &device.alloc::<u32>(0).unwrap()).unwrap();
    assert_holds(&device, &best, &[], "k = 0");
}

#[test]
fn wrong_offsets_are_an_error() {
    let device = device();
    let keys = device.upload(&random::<u32>(50_000)).unwrap();
    let segments = between(&device, &[0..40_000, 100..60_000]);
    for k in [5, 2500] {
        let [best, places] = [0; 2].map(|_| device.alloc::<u32>(2 * k).unwrap());
        TopK::greatest(k).segments(&segments).run(&device, &keys, &best, &places).unwrap();
        assert_faults(&device, Fault::BadOffsets);
    }
}

#[test]
fn refuses_arguments_that_do_not_go_together() {
    let device = device();
    let [keys, two, five] = [4, 2, 5].map(|len| device.alloc::<u32>(len).unwrap());
    let (top, rows) = (TopK::greatest(2), Segments::of_len(2));
    let records = [4, 2].map(|len| device.alloc::<[u32; 2]>(len).unwrap());
    for (outcome, cause) in [
        (TopK::least(5).keys(&device, &keys, &five), "no 5 best of 4"),
        (top.row_len(2).keys(&device, &keys, &two), "2 items for each of 2 rows, but has 2"),
        (top.row_len(3).keys(&device, &keys, &two), "not whole rows"),
        (top.row_len(2).segments(&rows).keys(&device, &keys, &two), "not by both"),
        (top.keys(&device, &keys, &keys.slice(..2).unwrap()), "overlap"),
        (top.run(&device, &keys, &two, &two), "overlap"),
        (top.run(&device, &keys, &two, &device.alloc::<u8>(2).unwrap()), "u32 or u64"),
        (top.keys(&device, &records[0], &records[1]), "no digits"),
        (PartialSort::new().nth_element(&device, &keys, 4, &keys), "number 4 among 4"),
        (PartialSort::new().keys(&device, &keys, 5, &keys), "no 5 first of 4"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
