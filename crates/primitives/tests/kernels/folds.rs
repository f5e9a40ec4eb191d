//! Scans and reductions.

use crate::operators::*;
use crate::support::*;
use cubecl::prelude::*;
use rand::Rng;
use warpsmith_primitives::{ArgReduce, Max, Min, Operator, Primitives, Reduce, Scan, Sum};
use warpsmith_runtime::{Device, Element, f16};

#[test]
fn operators_need_not_commute() {
    let operator = Operator::new(compose::expand);
    for device in devices() {
        for (round, len) in lengths(&device).into_iter().enumerate() {
            let items = affine_maps(len);
            let (input, output) =
                (upload_at(&device, &items, round % 2), poisoned(&device, len, round / 2 % 2));
            device.inclusive_scan(&input, &output, operator).unwrap();
            assert_holds(&device, &output, &running(&items, None, composed), ("inclusive", len));

            let seeded = [vec![SEED], running(&items, Some(SEED), composed)].concat();
            let total = poisoned(&device, 1, 0);
            Reduce::new(operator).initial(SEED).run(&device, &input, &total).unwrap();
            assert_holds(&device, &total, &seeded[len..], ("reduce", len));
            Scan::exclusive(operator).initial(SEED).run(&device, &input, &input).unwrap();
            assert_holds(&device, &input, &seeded[..len], ("exclusive", len));
        }
    }
}

#[test]
fn rows_fold_apart() {
    let operator = Operator::new(compose::expand);
    for device in devices() {
        for (rows, row_len) in
            [(3000, 1), (1001, 3), (77, 100), (9, 1024), (3, 20_001), (2, 300_000)]
        {
            let items = affine_maps(rows * row_len);
            let seeded: Vec<_> =
                items.chunks(row_len).map(|row| running(row, Some(SEED), composed)).collect();
            let (input, totals) = (device.upload(&items).unwrap(), poisoned(&device, rows, 0));
            Reduce::new(operator)
                .initial(SEED)
                .row_len(row_len)
                .run(&device, &input, &totals)
                .unwrap();
            let expected: Vec<_> = seeded.iter().map(|row| row[row_len - 1]).collect();
            assert_holds(&device, &totals, &expected, ("reduce", row_len));

            Scan::exclusive(operator)
                .initial(SEED)
                .row_len(row_len)
                .run(&device, &input, &input)
                .unwrap();
            let expected: Vec<_> =
                seeded.iter().flat_map(|row| [&[SEED], &row[..row_len - 1]].concat()).collect();
            assert_holds(&device, &input, &expected, ("scan", row_len));
        }
    }
}

#[test]
fn operators_see_only_folds_of_neighbouring_real_items() {
    let operator = Operator::new(join_spans::expand);
    for device in devices() {
        for len in lengths(&device).into_iter().filter(|&len| len > 0) {
            let items: Vec<_> = (1..=len as u32).map(|index| [index, index + 1]).collect();
            let expected: Vec<_> = items.iter().map(|span| [1, span[1]]).collect();
            let (input, total) = (device.upload(&items).unwrap(), poisoned(&device, 1, 0));
            device.reduce(&input, &total, operator).unwrap();
            device.inclusive_scan(&input, &input, operator).unwrap();
            assert_holds(&device, &total, &expected[len - 1..], len);
            assert_holds(&device, &input, &expected, len);
        }
    }
}

#[cube]
fn add_fields(first: Vector<u64, Const<4>>, then: Vector<u64, Const<4>>) -> Vector<u64, Const<4>> {
    first + then
}

#[test]
fn the_largest_records_scan_and_reduce() {
    let operator = Operator::new(add_fields::expand).commutative();
    for device in devices() {
        let items = random::<[u64; 4]>(*lengths(&device).last().unwrap());
        let expected = running(&items, None, |a, b| {
            std::array::from_fn(|field| a[field].wrapping_add(b[field]))
        });
        let (input, total) = (device.upload(&items).unwrap(), poisoned(&device, 1, 0));
        device.reduce(&input, &total, operator).unwrap();
        device.inclusive_scan(&input, &input, operator).unwrap();
        assert_holds(&device, &total, &expected[items.len() - 1..], "reduce");
        assert_holds(&device, &input, &expected, "scan");
    }
}

#[test]
fn integer_sums_wrap_in_the_output_type() {
    for device in devices() {
        for (round, len) in lengths(&device).into_iter().enumerate() {
            let items = random::<i8>(len);
            let input = upload_at(&device, &items, round % 3);
            let (narrow, wide) =
                (poisoned::<i8>(&device, len, round % 2), poisoned::<i64>(&device, 1, 0));
            device.inclusive_scan(&input, &narrow, Sum).unwrap();
            device.reduce(&input, &wide, Sum).unwrap();
            assert_holds(&device, &narrow, &running(&items, None, i8::wrapping_add), len);
            assert_holds(&device, &wide, &[items.iter().map(|&item| i64::from(item)).sum()], len);
        }
    }
}

#[test]
fn negative_integers_widen_to_negative_floats() {
    let device = device();
    let output = poisoned::<f64>(&device, 2, 0);
    device.inclusive_scan(&device.upload(&[-3i32, -4]).unwrap(), &output, Sum).unwrap();
    assert_holds(&device, &output, &[-3.0, -7.0], "i32");
    device.inclusive_scan(&device.upload(&[-3i64, -4]).unwrap(), &output, Min).unwrap();
    assert_holds(&device, &output, &[-3.0, -4.0], "i64");
}

#[test]
fn an_exclusive_sum_in_place_keeps_all_64_bits() {
    let device = device();
    let items = device.upload(&[i64::MAX - 1, 1, 0]).unwrap();
    Scan::exclusive(Sum).initial(0).run(&device, &items, &items).unwrap();
    assert_holds(&device, &items, &[0, i64::MAX - 1, i64::MAX], ());
}

#[test]
fn sixteen_bit_floats_accumulate_in_f32() {
    let (device, mut rng) = (device(), rng(1));
    let items: Vec<_> = (0..500_000).map(|_| f16::from_f32(rng.random_range(-1.7..1.7))).collect();
    let buffer = device.upload(&items).unwrap();
    device.inclusive_scan(&buffer, &buffer, Sum).unwrap();
    let exact =
        running(&items.iter().map(|item| item.to_f64()).collect::<Vec<_>>(), None, |a, b| a + b);
    for (found, exact) in device.download(&buffer).unwrap().iter().zip(exact) {
        // Half a unit in the last place, and a little for the f32 sum.
        assert!(
            (found.to_f64() - exact).abs() <= exact.abs() / 2048.0 + 0.01,
            "{found} for {exact}"
        );
    }
}

#[test]
fn float_sums_repeat_bit_for_bit_at_any_offset() {
    for device in devices() {
        let mut rng = rng(2);
        let items: Vec<f32> = (0..*lengths(&device).last().unwrap() * 4)
            .map(|_| rng.random_range(-1e3..1e3))
            .collect();
        let results = |offset| {
            let (input, total) =
                (upload_at(&device, &items, offset), poisoned::<f32>(&device, 1, 0));
            device.reduce(&input, &total, Sum).unwrap();
            device.inclusive_scan(&input, &input, Sum).unwrap();
            [device.download(&total).unwrap(), device.download(&input).unwrap()]
        };
        let first = results(0);
        assert!((0..6).all(|offset| results(offset) == first));
    }
}

#[test]
fn no_items_give_the_identity() {
    let device = device();
    let (none, sums) = (device.alloc::<f32>(0).unwrap(), poisoned::<f32>(&device, 3, 0));
    Reduce::new(Sum).row_len(0).run(&device, &none, &sums).unwrap();
    assert_holds(&device, &sums, &[0.0; 3], "sum over an empty axis");
    let (none, result) = (device.alloc::<i16>(0).unwrap(), poisoned::<i16>(&device, 1, 0));
    device.reduce(&none, &result, Min).unwrap();
    assert_holds(&device, &result, &[i16::MAX], "min");
    device.reduce(&none, &result, Max).unwrap();
    assert_holds(&device, &result, &[i16::MIN], "max");
}

fn check_extremes<T: Element + Copy + std::fmt::Debug + From<f32> + Into<f64>>(device: &Device) {
    let mut items: Vec<T> = (0..3000).map(|index| T::from((index % 100) as f32 - 50.0)).collect();
    let (value, index) = (poisoned::<T>(device, 1, 0), poisoned::<u64>(device, 1, 0));
    let input = device.upload(&items).unwrap();
    device.reduce(&input, &value, Min).unwrap();
    device.argmax(&input, &index).unwrap();
    assert_holds(device, &value, &[T::from(-50.0)], "min");
    assert_holds(device, &index, &[99], "the first of equal maxima");

    (items[1234], items[2000]) = (T::from(-f32::NAN), T::from(f32::NAN));
    let input = device.upload(&items).unwrap();
    for search in [ArgReduce::min(), ArgReduce::max()] {
        search.run(device, &input, &index).unwrap();
        assert_holds(device, &index, &[1234], "the first NaN");
    }
    device.inclusive_scan(&input, &input, Max).unwrap();
    let maxima = device.download(&input).unwrap();
    assert!(
        maxima.iter().enumerate().all(|(index, &most)| most.into().is_nan() == (index >= 1234))
    );
}

#[test]
fn extremes_propagate_nan_and_ties_go_to_the_lowest_index() {
    check_extremes::<f32>(&device());
    check_extremes::<f64>(&device());
}

#[test]
fn argmin_counts_within_each_row() {
    for device in devices() {
        for (rows, row_len) in [(500, 7), (40, 333), (2, 50_001)] {
            let items = random::<i16>(rows * row_len);
            let indices = poisoned::<u32>(&device, rows, 0);
            ArgReduce::min()
                .row_len(row_len)
                .run(&device, &device.upload(&items).unwrap(), &indices)
                .unwrap();
            let least = |row: &[i16]| (0..row_len).min_by_key(|&index| row[index]).unwrap() as u32;
            assert_holds(
                &device,
                &indices,
                &items.chunks(row_len).map(least).collect::<Vec<_>>(),
                row_len,
            );
        }
    }
}

#[test]
fn user_operators_compile_for_every_cuda_architecture() {
    for compute_capability in [80, 90, 100] {
        let device = Device::offline(compute_capability).unwrap();
        let (items, total) =
            (device.alloc::<Affine>(1 << 20).unwrap(), device.alloc::<Affine>(1).unwrap());
        let operator = Operator::new(compose::expand);
        device.reduce(&items, &total, operator).unwrap();
        Scan::inclusive(operator).row_len(1024).run(&device, &items, &items).unwrap();
        let records = device.alloc::<[u64; 4]>(1 << 20).unwrap();
        device.inclusive_scan(&records, &records, Operator::new(add_fields::expand)).unwrap();
    }
}
