//! Every kernel against its reference, on the software device.

use crate::Folder;
use serde_json::Value;
use std::collections::BTreeSet;

/// Whether `scripts/test` takes only a part of each operation's cases.
fn is_sampled() -> bool {
    std::env::var_os("WARPSMITH_TEST_SAMPLE").is_some()
}

#[track_caller]
fn verified(operation: &str) -> Vec<Value> {
    let part = if is_sampled() { "1/6" } else { "1/1" };
    Folder::new().rows(&format!("verify {operation} --device vulkan --part {part}"))
}

/// A sample need not meet every reason to skip.
#[track_caller]
fn assert_skips(found: BTreeSet<String>, listed: BTreeSet<String>) {
    assert!(
        found == listed || (is_sampled() && found.is_subset(&listed)),
        "{found:?}, not {listed:?}"
    );
}

/// Passes all but the listed cases, which are too large for the software device's buffers.
#[track_caller]
fn passes_but_for(operation: &str, too_large: &[&str]) {
    let rows = verified(operation);
    let (passed, others): (Vec<&Value>, Vec<_>) =
        rows.iter().partition(|row| row["status"] == "passed");
    assert!(!passed.is_empty());
    let mut skipped = BTreeSet::new();
    for row in others {
        let message = row["message"].as_str().unwrap();
        assert!(row["status"] == "skipped" && message.starts_with("a buffer of"), "{row}");
        skipped.insert(format!("{} {}", row["axes"]["n"], row["axes"]["type"].as_str().unwrap()));
    }
    assert_skips(skipped, too_large.iter().map(|case| case.to_string()).collect());
}

macro_rules! operations {
    ($($name:ident: $too_large:expr,)*) => {
        $(#[test]
        fn $name() {
            passes_but_for(stringify!($name), &$too_large);
        })*

        #[test]
        fn each_operation_has_its_test() {
            let (tested, cases) = ([$(stringify!($name)),*], Folder::new().run("verify --quick --dry"));
            let mut listed: Vec<_> = cases.lines().filter_map(|case| case.split(' ').next()).collect();
            listed.dedup();
            assert_eq!(listed, [&tested[..], &["gemm", "conv2d", "jacobi"]].concat());
        }
    };
}

const HUGE: &str = "4400000001 u8";

operations! {
    device_memory: [],
    config_dispatch: [],
    transform: [HUGE, "67108871 u32"],
    predicate_iterator: [],
    adjacent_difference: [],
    batch_memcpy: [],
    reduce: [HUGE, "67108871 f32", "67108871 u32"],
    segmented_reduce: [HUGE],
    reduce_by_key: [],
    scan: [HUGE, "67108871 f32", "67108871 u32"],
    segmented_scan: [],
    scan_by_key: [],
    select: [HUGE],
    partition: [],
    run_length_encode: [],
    histogram: [HUGE],
    binary_search: [],
    adjacent_find: [],
    find_first_of: [],
    search: [],
    find_end: [],
    search_n: [],
    radix_sort: ["16777221 u64", "33554439 f32", "33554439 u32", HUGE],
    argsort: ["128256 f32", "33554439 f32"],
    segmented_radix_sort: [HUGE],
    merge: [],
    merge_inplace: [],
    merge_sort: [HUGE],
    topk: [HUGE],
    segmented_topk: [],
    nth_element: [HUGE],
    partial_sort: [],
    partial_sort_copy: [],
    radix_sort_block_sort: [],
    radix_sort_onesweep: [],
    merge_sort_block_sort: [],
    merge_sort_block_merge: [],
    warp_exchange: [],
    warp_reduce: [],
    warp_scan: [],
    warp_sort: [],
    warp_sort_stable: [],
    block_load_store: [],
    block_exchange: [],
    block_reduce: [],
    block_scan: [],
    block_adjacent_difference: [],
    block_discontinuity: [],
    block_histogram: [],
    block_radix_rank: [],
    block_run_length_decode: [],
    block_radix_sort: [],
    block_sort: [],
}

#[test]
fn bit_ranges_that_end_within_a_later_digit() {
    let sweep = "--n 1001,40001 --type u32 --value-type u32 --begin-bit 5,9 --end-bit 13,30";
    let rows = Folder::new().rows(&format!("verify radix_sort --quick {sweep}"));
    assert!(rows.len() >= 8 && rows.iter().all(|row| row["status"] == "passed"));
}

/// Passes all but the cases that force Hopper's class, or matrix cores for the `lacking` types.
#[track_caller]
fn products_pass(operation: &str, lacking: &[&str], lacking_unless_8_lanes: &[&str]) {
    let rows = verified(operation);
    let others = rows.iter().filter(|row| row["status"] != "passed");
    let reason = |row: &Value| {
        format!("{} {}", row["status"].as_str().unwrap(), row["message"].as_str().unwrap())
    };
    let has_fragments = std::env::var("LP_NATIVE_VECTOR_WIDTH").is_ok_and(|width| width == "256");
    let lacking = lacking.iter().chain(lacking_unless_8_lanes.iter().filter(|_| !has_fragments));
    let mut expected = BTreeSet::from_iter(
        lacking.map(|name| format!("skipped the device has no matrix fragments for {name}")),
    );
    expected.insert("skipped the device is no Hopper GPU".into());
    assert_skips(others.map(reason).collect(), expected);
}

#[test]
fn gemm() {
    products_pass("gemm", &["bf16", "e4m3", "e5m2", "f32", "f64"], &["f16", "i8"]);
}

#[test]
fn conv2d() {
    products_pass("conv2d", &[], &["f16"]);
}

#[test]
fn jacobi() {
    passes_but_for("jacobi", &[]);
}
