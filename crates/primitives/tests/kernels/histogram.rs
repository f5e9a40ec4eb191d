//! Histograms at their edges.

use crate::support::*;
use warpsmith_primitives::Histogram;
use warpsmith_runtime::{Device, Element, bf16};

#[track_caller]
fn assert_counts<T: Element>(
    device: &Device,
    histogram: Histogram<T>,
    samples: &[T],
    expected: &[u32],
) {
    let room = poisoned::<u32>(device, expected.len() + 1, 0);
    histogram
        .run(device, &device.upload(samples).unwrap(), &room.slice(..expected.len()).unwrap())
        .unwrap();
    assert_holds(device, &room, &[expected, &[0xa5a5_a5a5]].concat(), T::TYPE);
}

/// A bin width that is rounded to a whole number would misplace these samples.
#[test]
fn bins_of_integers_need_not_be_whole() {
    let device = device();
    let histogram = Histogram::even(&device, 7, 0, 12).unwrap();
    assert_counts(&device, histogram, &[2i32, 6, 7, 2, 3, 0, 2, 2, 6, 999], &[1, 5, 0, 2, 1, 0, 0]);
}

/// `bf16` counts only to 256, so a bin's number must not pass through it.
#[test]
fn there_may_be_more_bins_than_a_narrow_float_can_number() {
    let device = device();
    let samples: Vec<_> = (-150..150).map(|whole| bf16::from_f32(whole as f32)).collect();
    assert_counts(&device, Histogram::even(&device, 300, -150, 150).unwrap(), &samples, &[1; 300]);
}

#[test]
fn the_neighbours_of_each_edge_fall_on_their_own_side() {
    let device = device();
    // Edges at thirds, which no float has, and at whole numbers, which a float does have.
    let thirds = (0..=30).flat_map(|edge| {
        let nearest = edge as f32 / 3.0;
        let reaching =
            if f64::from(nearest) * 3.0 < f64::from(edge) { nearest.next_up() } else { nearest };
        [if edge == 0 { -f32::MIN_POSITIVE } else { reaching.next_down() }, reaching]
    });
    assert_counts(
        &device,
        Histogram::even(&device, 30, 0, 10).unwrap(),
        &Vec::from_iter(thirds),
        &[2; 30],
    );

    let sevenths = (1..7).map(|edge| (edge * u128::from(u64::MAX)).div_ceil(7) as u64);
    let samples: Vec<_> =
        sevenths.flat_map(|edge| [edge - 1, edge]).chain([0, u64::MAX - 1, u64::MAX]).collect();
    assert_counts(&device, Histogram::even(&device, 7, 0, u64::MAX).unwrap(), &samples, &[2; 7]);
}
