//! Sources and sinks, in the algorithms that take them.

use crate::support::*;
use cubecl::prelude::*;
use warpsmith_primitives::{Predicate, Primitives, Select, Sink, Source, Sum};
use warpsmith_runtime::kernel::Fault;

#[cube]
fn square(item: u16) -> u64 {
    item as u64 * item as u64
}

#[cube]
fn is_odd(item: u16) -> bool {
    item & 1 == 1
}

#[test]
fn the_sum_of_squares_of_selected_items_is_one_call_without_a_temporary() {
    for device in devices() {
        for len in few_lengths(&device) {
            let items = random::<u16>(len);
            let (source, total) =
                (Source::from(&upload_at(&device, &items, 1)), poisoned::<u64>(&device, 1, 0));
            let selected = source.clone().satisfies(Predicate::new(is_odd::expand));
            let squares = source.map::<u64, _>(square::expand).only_where(selected, 0).unwrap();
            let (outcome, choices) = device.observe(|device| device.reduce(squares, &total, Sum));
            outcome.unwrap();
            assert_eq!(Vec::from_iter(choices.iter().map(|choice| choice.kernel)), ["reduce"]);
            let odd = items.iter().filter(|&item| item % 2 == 1);
            assert_holds(&device, &total, &[odd.map(|&item| u64::from(item).pow(2)).sum()], len);
        }
    }
}

#[cube]
fn product(left: u8, right: i32) -> i32 {
    left as i32 * right
}

#[cube]
fn halved(item: i32) -> f32 {
    (item >> 16) as f32 * 0.5
}

#[test]
fn a_scan_reads_gathered_and_counted_items_and_writes_to_two_places() {
    for device in devices() {
        for len in few_lengths(&device) {
            let (table, indices) = (random::<u8>(256), random::<u8>(len));
            let gathered = Source::from(&device.upload(&table).unwrap())
                .gather(&device.upload(&indices).unwrap())
                .unwrap();
            let products = gathered
                .zip::<i32, i32, _>(Source::counting(5, -1, len).unwrap(), product::expand)
                .unwrap();
            let (halves, reversed) =
                (poisoned::<f32>(&device, len, 1), poisoned::<i32>(&device, len, 0));
            let backwards = Source::counting(len as i64 - 1, -1, len).unwrap();
            let scattered = Sink::from(&reversed).scatter(backwards).unwrap();
            let both = Sink::from(&halves).map::<i32, _>(halved::expand).zip(scattered).unwrap();
            device.inclusive_scan(products, both, Sum).unwrap();

            let products = indices
                .iter()
                .zip(0..)
                .map(|(&index, place)| i32::from(table[usize::from(index)]) * (5 - place));
            let mut sums =
                crate::operators::running(&Vec::from_iter(products), None, i32::wrapping_add);
            assert_holds(
                &device,
                &halves,
                &Vec::from_iter(sums.iter().map(|sum| (sum >> 16) as f32 / 2.0)),
                len,
            );
            sums.reverse();
            assert_holds(&device, &reversed, &sums, len);
        }
    }
}

#[test]
fn selecting_counted_numbers_gives_indices() {
    let device = device();
    let flags = device.upload(&[0u8, 3, 0, 1]).unwrap();
    let (indices, count) = (poisoned::<u32>(&device, 4, 0), poisoned::<u32>(&device, 1, 0));
    Select::flagged(&flags)
        .run(&device, Source::counting(0, 1, 4).unwrap(), &indices, &count)
        .unwrap();
    assert_holds(&device, &indices.with_count(&count).unwrap(), &[1, 3], ());
    device
        .select(Source::constant(2.5f32, 9), Sink::discard(9), &count, Predicate::greater_than(2.0))
        .unwrap();
    assert_holds(&device, &count, &[9], ());
}

#[test]
fn an_index_out_of_range_is_an_error_unless_it_is_masked() {
    let device = device();
    let (table, indices) =
        (device.upload(&[7u32, 8]).unwrap(), device.upload(&[1i32, -1, 2]).unwrap());
    let (gathered, output) =
        (Source::from(&table).gather(&indices).unwrap(), poisoned(&device, 3, 0));
    let mask = device.upload(&[true, false, false]).unwrap();
    device.evaluate(gathered.clone().only_where(&mask, 5).unwrap(), &output).unwrap();
    assert_holds(&device, &output, &[8, 5, 5], "masked");
    device.evaluate(gathered, &output).unwrap();
    assert_faults(&device, Fault::IndexPastEnd);
    assert_holds(&device, &output, &[8, 0, 0], "gathered");
    device.evaluate(Source::constant(1, 3), Sink::from(&table).scatter(&indices).unwrap()).unwrap();
    assert_faults(&device, Fault::IndexPastEnd);
    assert_holds(&device, &table, &[7, 1], "scattered");
}
