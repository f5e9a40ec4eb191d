//! Searches, on few distinct items so that near misses abound.

use crate::support::*;
use cubecl::prelude::*;
use rand::Rng;
use warpsmith_primitives::{BinarySearch, Comparison, Find, Predicate};
use warpsmith_runtime::{Device, Element};

fn found<T: Element>(device: &Device, find: Find<T>, items: &[T]) -> usize {
    let index = poisoned::<u32>(device, 1, 0);
    find.run(device, &upload_at(device, items, 1), &index).unwrap();
    device.download(&index).unwrap()[0] as usize
}

#[test]
fn patterns_and_runs_are_found_as_by_a_plain_search() {
    let device = device();
    let mut rng = rng(2);
    for round in 0..60 {
        let (len, span) = (rng.random_range(0..20_000), 1 << rng.random_range(0..11));
        let (span, rarity) = (rng.random_range(span..2 * span), 1.0 / (span as f64 / 4.0 + 2.0));
        let items: Vec<u16> = (0..len).map(|_| rng.random_bool(rarity).into()).collect();
        let start = rng.random_range(0..20_000);
        let pattern = items.get(start..start + span).map_or(vec![0; span], <[_]>::to_vec);
        let sought = device.upload(&pattern).unwrap();
        let expected = [
            items.windows(span).position(|window| window == pattern),
            items.windows(span).rposition(|window| window == pattern),
            items.windows(span).position(|window| !window.contains(&1)),
        ];
        let finds = [
            Find::first_match(&sought),
            Find::last_match(&sought),
            Find::run_of(span, Predicate::equal_to(0)),
        ];
        assert_eq!(
            finds.map(|find| found(&device, find, &items)),
            expected.map(|index| index.unwrap_or(len)),
            "{round}"
        );
    }
}

#[cube]
fn same_letter(item: u8, other: u8) -> bool {
    (item | 32) == (other | 32)
}

#[test]
fn searches_take_an_equality() {
    let (device, equality) = (device(), Comparison::new(same_letter::expand));
    let (text, word) = (b"one Two tWOo", device.upload(b"two").unwrap());
    let finds = [
        Find::first_match(&word),
        Find::last_match(&word),
        Find::first_of(&word),
        Find::adjacent(),
    ];
    assert_eq!(finds.map(|find| found(&device, find.equal_by(equality), text)), [4, 8, 0, 10]);
}

#[test]
fn hashed_keys_are_equal_as_numbers() {
    let device = device();
    let keys: Vec<_> = (1..100).map(|key| key as f32).chain([-0.0, -f32::NAN]).collect();
    let keys = device.upload(&keys).unwrap();
    for (item, expected) in [(0.0, 1), (f32::NAN, 1), (100.0, 2)] {
        assert_eq!(found(&device, Find::first_of(&keys), &[0.5, item]), expected, "{item}");
    }
}

#[cube]
fn is_shorter(first: i32, second: i32) -> bool {
    first * first < second * second
}

#[test]
fn binary_searches_take_an_order_and_may_answer_in_place() {
    let device = device();
    let haystack = device.upload(&[0i32, -1, 2, -2, 5]).unwrap();
    let (needles, there) = (device.upload(&[1i32, 2, -3, 9]).unwrap(), poisoned(&device, 4, 0));
    let search = BinarySearch::new().order(Comparison::new(is_shorter::expand));
    let places = needles.reinterpret(u32::TYPE).unwrap().typed::<u32>().unwrap();
    search.contains(&device, &haystack, &needles, &there).unwrap();
    search.upper_bounds(&device, &haystack, &needles, &places).unwrap();
    assert_holds(&device, &there, &[true, true, false, false], ());
    assert_holds(&device, &places, &[2, 4, 4, 5], ());
}
