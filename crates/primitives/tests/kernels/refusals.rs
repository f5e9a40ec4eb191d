//! Bad calls get an error that names the cause.

use crate::support::*;
use cubecl::prelude::*;
use serde_json::json;
use warpsmith_primitives::{Operator, Primitives, RadixSort, Scan, Sum};
use warpsmith_runtime::launch::Block;
use warpsmith_runtime::{Device, Error, Result};

#[track_caller]
fn assert_refused(result: Result, cause: &str) {
    match result {
        Err(Error::InvalidArgument(message)) if message.contains(cause) => {}
        other => panic!("expected a refusal about `{cause}`, got {other:?}"),
    }
}

#[cube]
fn first(first: u32, _then: u32) -> u32 {
    first
}

#[test]
fn bad_arguments_are_refused() {
    let device = device();
    let items = device.upload(&[1u32; 8]).unwrap();
    let part = |start, end| items.slice(start..end).unwrap();
    let (bytes, floats) = (device.alloc::<u8>(8).unwrap(), device.alloc::<f32>(8).unwrap());
    let own = Operator::new(first::expand);

    assert_refused(device.sort(&part(0, 4), &part(1, 5)), "overlap");
    assert_refused(device.sort(&part(0, 4), &part(4, 7)), "has 3");
    assert_refused(
        device.sort_pairs(&items, &items, &items, &items),
        "keys overlaps one of values",
    );
    assert_refused(device.argsort(&items, &items), "overlap");
    assert_refused(device.argsort(&items, &bytes), "u32 or u64");
    assert_refused(RadixSort::new().bits(8..40).keys(&device, &items, &items), "bit range");
    assert_refused(RadixSort::new().row_len(3).keys(&device, &items, &items), "whole rows");
    assert_refused(RadixSort::new().row_len(0).keys(&device, &items, &items), "whole rows");
    assert_refused(device.reduce(&items, &part(0, 1), Sum), "overlap");
    assert_refused(device.reduce(&bytes, &items, Sum), "needs 1 items");
    assert_refused(device.reduce(&part(0, 0), &part(0, 1), own), "initial value");
    assert_refused(device.argmin(&part(0, 0), &part(0, 1)), "no items");
    assert_refused(device.exclusive_scan(&items, &items, own), "initial value");
    assert_refused(device.inclusive_scan(&items, &bytes, Sum), "at least as wide");
    assert_refused(device.inclusive_scan(&floats, &items, Sum), "cannot be accumulated");
    assert_refused(
        device.inclusive_scan(&items.with_count(&part(0, 1)).unwrap(), &items, Sum),
        "count",
    );
    let misconfigured = with_config(&device, "scan", json!({"threads_per_block": 33}));
    assert_refused(Scan::inclusive(Sum).run(&misconfigured, &items, &items), "whole warps");
    assert_holds(&device, &items, &[1; 8], "refused calls change nothing");
}

#[test]
fn indices_that_are_too_narrow_and_foreign_buffers_are_refused() {
    let offline = Device::offline(90).unwrap();
    let (huge, index) =
        (offline.alloc::<u8>((1 << 32) + 1).unwrap(), offline.alloc::<u32>(1).unwrap());
    assert_refused(offline.argmax(&huge, &index), "too narrow");
    assert_refused(device().fill_bytes(&index, 0), "another device");
}

#[cube]
fn nonsense(items: &mut [u32], #[comptime] _block: Block) {
    items[0] = 1;
    gpu_asm!("no.such.instruction;");
}

#[test]
fn a_kernel_that_does_not_compile_is_an_error() {
    for device in [device(), Device::offline(90).unwrap()] {
        let items = device.alloc::<u32>(1).unwrap();
        // SAFETY: the buffer has the one item.
        let result = unsafe { device.launch(nonsense::expand, 1, (&items,), Block(1)) };
        assert!(
            matches!(&result, Err(Error::Compile { kernel, .. }) if kernel == "nonsense"),
            "{result:?}"
        );
    }
}
