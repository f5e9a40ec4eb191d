//! The radix sort against the standard library's stable sort.

use crate::support::*;
use rand::Rng;
use serde_json::json;
use std::fmt::Debug;
use warpsmith_primitives::{FloatOrder, Order, Primitives, RadixSort};
use warpsmith_runtime::{Device, DeviceKind, Element, f16};

/// Sorts as keys alone, as pairs in place, and as indices, and checks all three.
fn check<K: Element + Debug, R: Ord>(
    device: &Device,
    sort: RadixSort,
    keys: &[K],
    row_len: usize,
    rank: impl Fn(&K) -> R,
    case: impl Debug,
) {
    let len = keys.len();
    let mut order: Vec<u32> = (0..len as u32).collect();
    order
        .chunks_mut(row_len.max(1))
        .for_each(|row| row.sort_by_key(|&index| rank(&keys[index as usize])));
    let sorted: Vec<K> = order.iter().map(|&index| keys[index as usize]).collect();
    let sort = if row_len == len { sort } else { sort.row_len(row_len) };

    let (input, output) = (upload_at(device, keys, len % 3), poisoned(device, len, len % 2));
    sort.keys(device, &input, &output).unwrap();
    assert_holds(device, &output, &sorted, ("keys", &case));

    let indices = poisoned::<u32>(device, len, 0);
    sort.indices(device, &input, &indices).unwrap();
    let within_rows: Vec<_> = order.iter().map(|&index| index % row_len as u32).collect();
    assert_holds(device, &indices, &within_rows, ("indices", &case));
    assert_holds(device, &input, keys, ("the input", &case));

    let values = device.upload(&(0..len as u32).collect::<Vec<_>>()).unwrap();
    sort.pairs(device, &input, &values, &input, &values).unwrap();
    assert_holds(device, &values, &order, ("values", &case));
    assert_holds(device, &input, &sorted, ("keys of pairs", &case));
}

/// One length for each of the sort's methods.
fn method_lengths(device: &Device) -> [usize; 3] {
    match device.info().kind {
        DeviceKind::Gpu => [1000, 60_000, 2_500_000],
        _ => [300, 3001, 20_000],
    }
}

/// One that takes passes for all that no block holds.
fn finishing_in_tiles(device: &Device) -> Device {
    let device = with_config(device, "radix_sort_sampling", json!({"tiles": 0}));
    with_config(&device, "radix_sort", json!({"finish_in_tiles": true}))
}

/// Cuts fall among ties, and wide ranges of floats are spread by value unless one is not finite.
#[test]
fn buckets_between_samples_hold_any_keys() {
    type Shape = fn(u32, usize) -> f32;
    let shapes: [(&str, Shape); 7] = [
        ("both signs", |bits, _| bits.cast_signed() as f32 / 1e9),
        ("all equal", |_, _| 2.5),
        ("two values", |bits, _| [-1e30, 3e-20][bits as usize % 2]),
        ("mostly zeros", |bits, _| [0.0, -0.0, 0.0, bits as f32][bits as usize % 4]),
        ("alike in every tile", |_, index| (index % 7) as f32),
        ("descending", |_, index| -(index as f32)),
        ("the ends", |bits, index| {
            [f32::MAX, f32::NEG_INFINITY].get(index % 500).map_or(bits as f32, |&end| end)
        }),
    ];
    let device = device();
    let len = method_lengths(&device)[1] + 2;
    for (name, shape) in shapes {
        let keys = Vec::from_iter(
            random::<u32>(len).into_iter().zip(0..).map(|(bits, index)| shape(bits, index)),
        );
        // Adding 0 makes -0 equal to it.
        let bits = |key: &f32| (key + 0.0).to_bits().cast_signed();
        let rank = |key: &f32| bits(key) ^ (bits(key) >> 31 & i32::MAX);
        check(&device, RadixSort::new(), &keys, len, rank, name);
    }
}

#[test]
fn every_length_sorts() {
    for device in devices() {
        for len in lengths(&device) {
            check(&device, RadixSort::new(), &random::<u32>(len), len, |&key| key, len);
        }
    }
}

#[test]
fn every_row_length_sorts() {
    for device in devices() {
        for (rows, row_len) in
            [(700, 1), (999, 3), (50, 128), (3, 129), (300, 250), (70, 1000), (3, 9001)]
        {
            // Few values, so that stability shows.
            let keys: Vec<_> = random::<u32>(rows * row_len)
                .iter()
                .map(|key| key & if rows > 100 { 0x8001_0101 } else { !0 })
                .collect();
            check(&device, RadixSort::new(), &keys, row_len, |&key| key, (rows, row_len));
        }
    }
}

#[test]
fn rows_of_64_bit_keys_sort_in_a_block() {
    check(&device(), RadixSort::new(), &random::<u64>(3 * 900), 900, |&key| key, "u64");
}

/// These steer the plan: skipped digits, odd and even passes, finishing in tiles, and guessing wrong.
#[test]
fn every_distribution_sorts() {
    type Shape = fn(u64, usize) -> u64;
    let shapes: [(&str, Shape); 10] = [
        ("uniform", |bits, _| bits),
        ("all equal", |_, _| 77),
        ("two values", |bits, _| (bits & 1) << 40),
        ("three digits", |bits, _| bits & 0xff00_00ff_0000_ff00),
        ("ascending", |_, index| index as u64 * 0x1234_5678),
        ("descending", |_, index| !(index as u64)),
        ("low entropy", |bits, _| bits & bits.rotate_left(17) & bits.rotate_left(40)),
        ("equal leading digits", |bits, _| (bits % 16 * 0x1111_1111_1100_0000) | (bits >> 40)),
        ("clusters within buckets", |bits, _| bits & 0xffff_0000_0003_ffff),
        ("a sentinel", |bits, index| if index % 9 == 0 { u64::MAX } else { bits }),
    ];
    for device in devices() {
        let device = finishing_in_tiles(&device);
        let len = method_lengths(&device)[2];
        for (name, shape) in shapes {
            let keys: Vec<_> = random::<u64>(len)
                .into_iter()
                .zip(0..)
                .map(|(bits, index)| shape(bits, index))
                .collect();
            check(&device, RadixSort::new(), &keys, len, |&key| key, name);
        }
    }
}

#[test]
fn descending_is_stable_for_signed_keys() {
    let device = device();
    for len in method_lengths(&device) {
        check(
            &device,
            RadixSort::new().order(Order::Descending),
            &random::<i16>(len),
            len,
            |&key| std::cmp::Reverse(key),
            len,
        );
    }
}

#[test]
fn zeros_are_equal_and_every_nan_is_last() {
    let device = finishing_in_tiles(&device());
    let special = [
        0.0,
        -0.0,
        f32::NAN,
        -f32::NAN,
        f32::from_bits(0xffc0_1234),
        f32::INFINITY,
        f32::NEG_INFINITY,
        -1e-45,
    ];
    for len in method_lengths(&device) {
        let mut rng = rng(len);
        let keys: Vec<f32> = random::<f32>(len)
            .into_iter()
            .map(|key| *special.get(rng.random_range(0..400)).unwrap_or(&key))
            .collect();
        let total =
            |key: f32| key.to_bits() as i32 ^ (((key.to_bits() as i32 >> 31) as u32) >> 1) as i32;
        let numeric = |key: &f32| {
            if key.is_nan() {
                i32::MAX
            } else if *key == 0.0 {
                0
            } else {
                total(*key)
            }
        };
        check(&device, RadixSort::new(), &keys, len, numeric, len);
        let sorted = poisoned(&device, len, 0);
        RadixSort::new()
            .float_order(FloatOrder::Bits)
            .keys(&device, &device.upload(&keys).unwrap(), &sorted)
            .unwrap();
        let mut expected = keys;
        expected.sort_by(f32::total_cmp);
        assert_holds(&device, &sorted, &expected, ("by bits", len));
    }
}

#[test]
fn half_floats_sort_descending_with_nan_first() {
    let device = device();
    let len = method_lengths(&device)[1];
    let rank = |key: &f16| {
        if key.is_nan() {
            i64::MIN
        } else {
            -(key.to_f64().clamp(-1e5, 1e5) * 2f64.powi(24)) as i64
        }
    };
    check(&device, RadixSort::new().order(Order::Descending), &random::<f16>(len), len, rank, len);
}

#[test]
fn only_the_bit_range_is_compared() {
    let device = finishing_in_tiles(&device());
    for len in method_lengths(&device) {
        // An empty range copies.
        for (begin, end) in [(0, 0), (32, 32), (3, 12), (5, 31)] {
            let field = |&key: &u32| (u64::from(key) & ((1 << end) - 1)) >> begin;
            check(
                &device,
                RadixSort::new().bits(begin..end),
                &random::<u32>(len),
                len,
                field,
                (len, begin, end),
            );
        }
    }
}

#[test]
fn bool_keys_carry_records() {
    let device = device();
    for len in method_lengths(&device) {
        let keys: Vec<_> = random::<u8>(len).iter().map(|bits| bits % 2 == 1).collect();
        let mut pairs: Vec<_> = keys.iter().copied().zip(random::<[u32; 4]>(len)).collect();
        let (keys, values) =
            (device.upload(&keys).unwrap(), device.upload(&random::<[u32; 4]>(len)).unwrap());
        let sorted_values = poisoned(&device, len, 0);
        device.sort_pairs(&keys, &values, &keys, &sorted_values).unwrap();
        pairs.sort_by_key(|pair| pair.0);
        let (expected_keys, expected_values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        assert_holds(&device, &keys, &expected_keys, len);
        assert_holds(&device, &sorted_values, &expected_values, len);
    }
}

#[test]
fn keys_of_128_bits_sort() {
    let device = device();
    for len in &method_lengths(&device)[..2] {
        let keys: Vec<_> = random::<i128>(*len).iter().map(|key| key >> (key & 127)).collect();
        let mut expected = keys.clone();
        expected.sort();
        let buffer = device.upload(&keys).unwrap();
        device.sort(&buffer, &buffer).unwrap();
        assert_holds(&device, &buffer, &expected, len);

        let buffer = device.upload(&keys).unwrap();
        RadixSort::new().bits(60..77).keys(&device, &buffer, &buffer).unwrap();
        expected.clone_from(&keys);
        expected.sort_by_key(|key| (key >> 60) & 0x1ffff);
        assert_holds(&device, &buffer, &expected, ("across the halves", len));
    }
}
