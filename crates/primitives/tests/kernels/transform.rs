//! Maps.

use crate::support::*;
use cubecl::prelude::*;
use warpsmith_primitives::{Primitives, Transform};
use warpsmith_runtime::{bf16, f16};

#[cube]
fn scrambled(item: u32) -> u32 {
    item * 31 + (item >> 7)
}

#[cube]
fn widened(item: u8, addend: u64) -> u64 {
    item as u64 + addend
}

#[cube]
fn tripled(item: f32) -> f32 {
    item * 3.0
}

#[test]
fn gives_the_same_at_any_offset_and_in_place() {
    let device = device();
    for (round, len) in lengths(&device).into_iter().enumerate() {
        let items = random::<u32>(len);
        let expected: Vec<_> =
            items.iter().map(|item| item.wrapping_mul(31).wrapping_add(item >> 7)).collect();
        let (input, output) =
            (upload_at(&device, &items, round % 4), poisoned(&device, len, round % 3));
        device.transform(&input, &output, scrambled::expand).unwrap();
        device.transform(&input, &input, scrambled::expand).unwrap();
        assert_holds(&device, &output, &expected, len);
        assert_holds(&device, &input, &expected, len);
    }
}

#[test]
fn changes_the_type_and_takes_a_parameter() {
    let device = device();
    for (offset, addend) in [(0, 1u64 << 40), (1, 7)] {
        let items = random::<u8>(5001);
        let output = poisoned(&device, items.len(), offset);
        Transform::with_parameter(widened::expand, addend)
            .run(&device, &upload_at(&device, &items, offset), &output)
            .unwrap();
        let expected: Vec<_> = items.iter().map(|&item| u64::from(item) + addend).collect();
        assert_holds(&device, &output, &expected, offset);
    }
}

#[test]
fn sixteen_bit_floats_are_computed_as_f32_and_rounded_to_nearest() {
    let device = device();
    let items: Vec<_> = (0x0400..0x7c00).map(f16::from_bits).collect();
    let output = poisoned(&device, items.len(), 0);
    device.transform(&device.upload(&items).unwrap(), &output, tripled::expand).unwrap();
    let expected: Vec<_> = items.iter().map(|item| bf16::from_f32(item.to_f32() * 3.0)).collect();
    assert_holds(&device, &output, &expected, "f16 to bf16");
}
