//! Every kernel against its reference, on the software device.

use crate::Folder;
use serde_json::Value;

/// Passes all but the listed cases, which are too large for the software device's buffers.
#[track_caller]
fn passes_but_for(operation: &str, too_large: &[&str]) {
    let rows = Folder::new().rows(&format!("verify {operation} --device vulkan"));
    let (passed, others): (Vec<&Value>, Vec<_>) =
        rows.iter().partition(|row| row["status"] == "passed");
    assert!(!passed.is_empty());
    let mut skipped = Vec::new();
    for row in others {
        let message = row["message"].as_str().unwrap();
        assert!(row["status"] == "skipped" && message.starts_with("a buffer of"), "{row}");
        skipped.push(format!("{} {}", row["axes"]["n"], row["axes"]["type"].as_str().unwrap()));
    }
    skipped.sort();
    skipped.dedup();
    assert_eq!(skipped, too_large);
}

#[test]
fn device_memory() {
    passes_but_for("device_memory", &[]);
}

#[test]
fn transform() {
    passes_but_for("transform", &["4400000001 u8", "67108871 u32"]);
}

#[test]
fn reduce() {
    passes_but_for("reduce", &["4400000001 u8", "67108871 f32", "67108871 u32"]);
}

#[test]
fn scan() {
    passes_but_for("scan", &["4400000001 u8", "67108871 f32", "67108871 u32"]);
}

#[test]
fn radix_sort() {
    passes_but_for(
        "radix_sort",
        &["16777221 u64", "33554439 f32", "33554439 u32", "4400000001 u8"],
    );
}

#[test]
fn argsort() {
    passes_but_for("argsort", &["128256 f32", "33554439 f32"]);
}

#[test]
fn bit_ranges_that_end_within_a_later_digit() {
    let sweep = "--n 1001,40001 --type u32 --value-type u32 --begin-bit 5,9 --end-bit 13,30";
    let rows = Folder::new().rows(&format!("verify radix_sort --quick {sweep}"));
    assert!(rows.len() >= 8 && rows.iter().all(|row| row["status"] == "passed"));
}
