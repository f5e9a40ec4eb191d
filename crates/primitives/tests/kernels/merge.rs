//! Merges and merge sorts, against the standard library's stable sort.

use crate::support::*;
use cubecl::prelude::*;
use rand::Rng;
use serde_json::json;
use warpsmith_primitives::{Comparison, Merge, MergeSort, Primitives};
use warpsmith_runtime::Error;

/// Sixteen classes of keys, so that ties abound and show.
#[cube]
fn by_low_bits(first: u32, second: u32) -> bool {
    (first & 15) < (second & 15)
}

fn in_order(keys: &[u32]) -> Vec<u32> {
    let mut sorted = keys.to_vec();
    sorted.sort_by_key(|key| key & 15);
    sorted
}

#[test]
fn a_users_order_sorts_stably_with_any_config() {
    let lanes = device().capabilities().lanes;
    let order = Comparison::new(by_low_bits::expand);
    for (warps, items, ways) in [(1, 1, 4), (3, 4, 2), (8, 11, 4)] {
        let config = json!({"threads_per_block": warps * lanes, "items_per_thread": items});
        let device = with_config(&device(), "merge_sort_tile", config);
        let device = with_config(&device, "merge_sort", json!({ "ways": ways }));
        for len in lengths(&device) {
            let keys = random::<u32>(len);
            let sorted = poisoned(&device, len, 3);
            device.sort_by(&upload_at(&device, &keys, 1), &sorted, order).unwrap();
            assert_holds(&device, &sorted, &in_order(&keys), (warps, items, len));
        }
    }
}

#[test]
fn records_sort_field_by_field_and_values_follow() {
    let device = device();
    let keys: Vec<_> =
        random::<[i32; 2]>(7001).iter().map(|key| key.map(|field| field >> 29)).collect();
    let mut order: Vec<u16> = (0..7001).collect();
    let (records, values) = (device.upload(&keys).unwrap(), device.upload(&order).unwrap());
    MergeSort::new().pairs(&device, &records, &values, &records, &values).unwrap();
    order.sort_by_key(|&index| keys[usize::from(index)]);
    assert_holds(&device, &values, &order, "values");
}

#[test]
fn runs_of_any_lengths_merge_stably_apart_and_in_place() {
    let (device, mut rng) = (device(), rng(1));
    let merge = Merge::new().order(Comparison::new(by_low_bits::expand));
    for round in 0..30 {
        let runs = [0; 2].map(|_| in_order(&random(rng.random_range(0..1 << (round / 2)))));
        let (joined, middle) = (runs.concat(), runs[0].len());
        let (keys, merged) = (upload_at(&device, &joined, 1), poisoned(&device, joined.len(), 0));
        let [first, second] = [keys.slice(..middle).unwrap(), keys.slice(middle..).unwrap()];
        merge.keys(&device, [&first, &second], &merged).unwrap();
        merge.keys_in_place(&device, &keys, middle).unwrap();
        assert_holds(&device, &merged, &in_order(&joined), round);
        assert_holds(&device, &keys, &in_order(&joined), round);
    }
}

#[test]
fn counts_on_the_device_leave_the_rest_alone() {
    let device = device();
    let keys = random::<u32>(20_000);
    for count in [0, 1, 1000, 12_345] {
        let counted = |items: &[u32]| {
            let count = device.upload(&[count as u32]).unwrap();
            device.upload(items).unwrap().with_count(&count).unwrap()
        };
        let mut run = keys.clone();
        run[..count].sort();
        let sorted = device.upload(&keys).unwrap();
        MergeSort::new().keys(&device, &counted(&keys), &sorted).unwrap();
        assert_holds(&device, &sorted, &run, count);

        let merged = poisoned(&device, 2 * keys.len(), 0);
        Merge::new().keys(&device, [&counted(&run), &counted(&run)], &merged).unwrap();
        let mut expected: Vec<_> = run[..count].iter().flat_map(|&key| [key; 2]).collect();
        expected.resize(merged.len(), 0xa5a5_a5a5);
        assert_holds(&device, &merged, &expected, count);
    }
}

#[cube]
fn no_order(first: u32, second: u32) -> bool {
    ((first * 31 + second) & 64) == 0
}

#[test]
fn disorder_gives_nothing_from_outside_the_buffers() {
    let device = device();
    let (len, guard) = (1_200_000, 5000);
    let mut all = vec![u32::MAX; len + 2 * guard];
    all[guard..][..len]
        .copy_from_slice(&Vec::from_iter(random::<u32>(len).iter().map(|key| key / 2)));
    let whole = device.upload(&all).unwrap();
    let (keys, few) =
        (whole.slice(guard..guard + len).unwrap(), whole.slice(guard..guard + 30_000).unwrap());
    MergeSort::new().order(Comparison::new(no_order::expand)).keys(&device, &few, &few).unwrap();
    Merge::new().keys_in_place(&device, &keys, len / 3).unwrap();
    assert!(matches!(device.sync(), Ok(()) | Err(Error::Fault(_))));
    for (index, item) in device.download(&whole).unwrap().into_iter().enumerate() {
        assert_eq!(item != u32::MAX, (guard..guard + len).contains(&index), "{index}");
    }
}

#[test]
fn refuses_buffers_that_do_not_go_together() {
    let device = device();
    let (keys, short) = (device.upload(&[1u32, 2, 3, 4]).unwrap(), device.alloc::<u32>(3).unwrap());
    let (half, other) = (keys.slice(..2).unwrap(), device.alloc::<u32>(4).unwrap());
    for (outcome, cause) in [
        (Merge::new().keys(&device, [&half, &half], &short), "4 items, but the output has 3"),
        (Merge::new().keys(&device, [&half, &half], &keys), "overlap"),
        (
            Merge::new().pairs(&device, [&half; 2], [&half; 2], &other, &short),
            "4 keys, but 3 values",
        ),
        (Merge::new().keys_in_place(&device, &keys, 5), "cannot start at 5"),
        (MergeSort::new().sorted_runs(0).keys(&device, &keys, &other), "at least one key"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
