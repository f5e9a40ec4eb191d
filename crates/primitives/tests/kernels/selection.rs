//! Selections, partitions, run lengths, differences and batches of copies.

use crate::support::*;
use cubecl::prelude::*;
use warpsmith_primitives::{
    AdjacentDifference, BatchCopy, Comparison, Operator, Predicate, Primitives, RunLength, Select,
    Side, Sum,
};
use warpsmith_runtime::kernel::Fault;

#[cube]
fn is_multiple(item: u32, divisor: u32) -> bool {
    item.is_multiple_of(divisor)
}

#[cube]
fn same_sixteenth(first: u32, second: u32) -> bool {
    first >> 28 == second >> 28
}

#[test]
fn users_predicates_and_equalities_select_in_place() {
    for device in devices() {
        for len in few_lengths(&device) {
            let mut items = random::<u32>(len);
            let (buffer, counts) =
                (device.upload(&items).unwrap(), [(); 2].map(|()| poisoned::<u32>(&device, 1, 0)));
            device
                .select(
                    &buffer,
                    &buffer,
                    &counts[0],
                    !Predicate::with_parameter(is_multiple::expand, 3u32),
                )
                .unwrap();
            let unique = Select::unique_by(Comparison::new(same_sixteenth::expand));
            unique
                .run(&device, &buffer.with_count(&counts[0]).unwrap(), &buffer, &counts[1])
                .unwrap();
            items.retain(|item| item % 3 != 0);
            items.dedup_by_key(|item| *item >> 28);
            assert_holds(&device, &buffer.with_count(&counts[1]).unwrap(), &items, len);
        }
    }
}

#[test]
fn a_count_goes_on_to_later_calls_without_the_host() {
    let device = device();
    let items = device.upload(&[5i32, -3, 8, -1, -9, 2]).unwrap();
    let (negative, count, sum) =
        (poisoned(&device, 6, 0), poisoned::<u64>(&device, 1, 0), poisoned::<i32>(&device, 1, 0));
    device.select(&items, &negative, &count, Predicate::less_than(0)).unwrap();
    let counted = negative.with_count(&count).unwrap();
    device.sort(&counted, &negative).unwrap();
    device.reduce(&counted, &sum, Sum).unwrap();
    assert_holds(&device, &counted, &[-9, -3, -1], "sorted");
    assert_holds(&device, &sum, &[-13], "sum");
}

#[test]
fn an_output_that_is_too_short_is_an_error_and_is_not_overrun() {
    let device = device();
    let items = device.upload(&Vec::from_iter(0..5000u32)).unwrap();
    let (room, count) = (poisoned::<u32>(&device, 200, 0), poisoned::<u32>(&device, 1, 0));
    let (first, second) = (room.slice(..50).unwrap(), room.slice(100..150).unwrap());
    device.select(&items, &first, &count, Predicate::less_than(50)).unwrap();
    device.sync().unwrap();
    device.select(&items, &first, &count, Predicate::less_than(51)).unwrap();
    assert_faults(&device, Fault::OutputFull);
    device.run_length_encode(&items, &first, &second, &count).unwrap();
    assert_faults(&device, Fault::OutputFull);
    let spare = [0xa5a5_a5a5; 50];
    assert_holds(
        &device,
        &room,
        &[&Vec::from_iter(0..50)[..], &spare, &[1; 50], &spare].concat(),
        (),
    );
}

/// The cases of NVIDIA/cccl issues 10962, 411 and 10036.
#[test]
fn a_run_gives_its_first_item_and_no_items_give_no_runs() {
    let device = device();
    let (values, lengths) = (poisoned::<f32>(&device, 3, 0), poisoned::<u32>(&device, 3, 0));
    let count = poisoned::<u64>(&device, 1, 1);
    let encode = |items: &[f32], expected: &[f32], expected_lengths: &[u32]| {
        device.run_length_encode(&upload_at(&device, items, 1), &values, &lengths, &count).unwrap();
        assert_holds(&device, &values.with_count(&count).unwrap(), expected, items.len());
        assert_holds(&device, &lengths.with_count(&count).unwrap(), expected_lengths, items.len());
    };
    encode(&[-0.0, 0.0, 0.0, f32::NAN, -f32::NAN, 0.0, -0.0], &[-0.0, f32::NAN, 0.0], &[3, 2, 2]);
    encode(&[0.0; 1000], &[0.0], &[1000]);
    encode(&[], &[], &[]);

    device.write(&count, &[7]).unwrap();
    let (nothing, offsets) = (device.alloc::<f32>(0).unwrap(), poisoned(&device, 3, 0));
    RunLength::non_trivial(&device, &nothing, &offsets, &lengths, &count).unwrap();
    assert_holds(&device, &count, &[0], "non-trivial runs");
}

#[cube]
fn appended(item: u32, neighbour: u32) -> u32 {
    item * 10 + neighbour
}

#[test]
fn differences_take_any_operator() {
    let device = device();
    for (side, expected) in [(Side::Left, [1, 21, 32]), (Side::Right, [12, 23, 3])] {
        let items = device.upload(&[1u32, 2, 3]).unwrap();
        AdjacentDifference::new(side)
            .by(Operator::new(appended::expand))
            .run(&device, &items, &items)
            .unwrap();
        assert_holds(&device, &items, &expected, side);
    }
}

#[test]
fn copies_may_share_a_source_and_those_out_of_range_are_left_out() {
    let device = device();
    let (source, target) = (device.upload(b"abcdef").unwrap(), device.upload(b"........").unwrap());
    let lists = [[0i32, 1, 5, -1, 0], [0, 3, 6, 6, 7], [3, 3, 2, 1, 2]]
        .map(|list| device.upload(&list).unwrap());
    BatchCopy::new(&lists[0], &lists[1], &lists[2]).run(&device, &source, &target).unwrap();
    assert_faults(&device, Fault::CopyPastEnd);
    assert_holds(&device, &target, b"abcbcd..", ());
}
