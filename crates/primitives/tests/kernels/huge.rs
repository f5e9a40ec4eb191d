//! Counts past 31 and 32 bits, on made-up items that take no memory.

use crate::support::*;
use cubecl::prelude::*;
use warpsmith_primitives::{Find, Predicate, Primitives, Reduce, Sink, Source, Sum};
use warpsmith_runtime::{Device, DeviceKind};

/// A software device would take hours, so there the same calls get few items.
fn sizes() -> Vec<(Device, usize)> {
    let device = device();
    match device.info().kind {
        DeviceKind::Gpu if device.capabilities().ptx.is_some() => {
            vec![(device.clone(), 1 << 31), (device, 1 << 33)]
        }
        _ => vec![(device, 1 << 15)],
    }
}

#[cube]
fn quotient(index: u64, divisor: u64) -> u32 {
    (index / divisor) as u32
}

/// The cases of NVIDIA/thrust issues 1302 and 1609.
#[test]
fn selections_and_runs_count_all_items() {
    for (device, len) in sizes() {
        let (indices, eighth) = (Source::counting(0u64, 1, len).unwrap(), len as u64 / 8);
        let count = poisoned::<u64>(&device, 1, 0);
        device.select(&indices, Sink::discard(len), &count, Predicate::greater_than(2)).unwrap();
        assert_holds(&device, &count, &[len as u64 - 3], len);
        Find::first(Predicate::equal_to(len as u64 - 2)).run(&device, &indices, &count).unwrap();
        assert_holds(&device, &count, &[len as u64 - 2], len);

        let keys =
            indices.zip::<u32, u64, _>(Source::constant(eighth, len), quotient::expand).unwrap();
        let (firsts, sums) = (poisoned(&device, 8, 0), poisoned::<u64>(&device, 8, 0));
        Reduce::new(Sum)
            .run_by_key(&device, keys, Source::constant(1u8, len), &firsts, &sums, &count)
            .unwrap();
        assert_holds(&device, &firsts, &[0, 1, 2, 3, 4, 5, 6, 7], len);
        assert_holds(&device, &sums.with_count(&count).unwrap(), &[eighth; 8], len);
    }
}
