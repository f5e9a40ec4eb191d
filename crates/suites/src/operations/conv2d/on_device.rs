//! The reference for convolutions that are too large for the host: a thread for each result, in f64.

use super::terms::{Terms, Total};
use rayon::prelude::*;
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::kernel::{block_index, to_value};
use warpsmith::launch::Specialization;
use warpsmith::{Device, ElementType, Error, Result};
use warpsmith_harness::Input;

define_scalar!(Item);

const THREADS: u32 = 64;
/// The totals that the host checks.
const SAMPLES: usize = 256;

pub(super) fn totals(device: &Device, terms: &Terms, inputs: [&Input; 2]) -> Result<Vec<Total>> {
    let (lists, len) = (terms.offsets.iter().flatten(), terms.results());
    let ends = lists.clone().scan(0, |end, list| {
        *end += list.len() as u64;
        Some(*end)
    });
    let starts = device.upload(&Vec::from_iter([0].into_iter().chain(ends)))?;
    let offsets =
        device.upload(&Vec::from_iter(lists.flatten().flatten().map(|&own| own as u64)))?;
    let numbers = terms.offsets.iter().map(Vec::len).chain([terms.run]).chain(terms.step);
    let numbers = device.upload(&Vec::from_iter(numbers.map(|number| number as u64)))?;
    let (totals, [a, b]) = (device.alloc::<f64>(2 * len)?, inputs.map(|input| &input.buffer));
    let arguments = (a, b, &totals, &starts, &offsets, &numbers);
    // SAFETY: the terms name only items of the inputs, and the kernel checks its result's index.
    unsafe {
        device.launch(
            add_terms::expand,
            len.div_ceil(THREADS as usize),
            arguments,
            Spec(a.element()),
        )
    }?;
    let totals = device.download(&totals)?.as_chunks().0.to_vec();

    let samples = (0..SAMPLES).into_par_iter().map(|sample| sample * (len - 1) / (SAMPLES - 1));
    let wrong = samples.find_any(|&index| {
        let hosts = terms.total(index, |input, index| inputs[input].host.float(index));
        let bound = f64::EPSILON * terms.depth() as f64 * hosts[1];
        hosts
            .iter()
            .zip(totals[index])
            .any(|(ours, theirs): (_, f64)| (ours - theirs).abs() > bound)
    });
    let fault = |index| Error::Driver(format!("the device's reference is wrong at index {index}"));
    wrong.map_or(Ok(totals), |index| Err(fault(index)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec(ElementType);

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        THREADS
    }

    fn bind_types(&self, scope: &Scope) {
        scope.register_type::<Item>(self.0.stored().0);
    }
}

/// The `offsets` of each coordinate of each dimension lie between two `starts`. The `numbers` are the
/// output's shape, then the run, and then the steps.
#[cube]
fn add_terms(
    a: &[Item],
    b: &[Item],
    totals: &mut [f64],
    starts: &[u64],
    offsets: &[u64],
    numbers: &[u64],
    #[comptime] spec: Spec,
) {
    let index = block_index() * THREADS as usize + UNIT_POS_X as usize;
    if 2 * index < totals.len() {
        let (mut firsts, mut counts) = (Array::<usize>::new(4usize), Array::<usize>::new(4usize));
        let mut rest = index;
        let mut list = starts.len() - 1;
        let mut ways = 1usize;
        #[unroll]
        for turn in 0..4usize {
            let len = numbers[3 - turn] as usize;
            list -= len;
            firsts[turn] = starts[list + rest % len] as usize;
            counts[turn] = starts[list + rest % len + 1] as usize - firsts[turn];
            ways *= counts[turn];
            rest /= len;
        }
        let mut sum = 0f64;
        let mut magnitude = 0f64;
        for way in 0..ways {
            let mut choice = way;
            let mut of_a = 0usize;
            let mut of_b = 0usize;
            #[unroll]
            for turn in 0..4usize {
                let pair = 2 * (firsts[turn] + choice % counts[turn]);
                of_a += offsets[pair] as usize;
                of_b += offsets[pair + 1] as usize;
                choice /= counts[turn];
            }
            for along in 0..numbers[4] as usize {
                let one =
                    to_value::<Item, f64>(a[of_a + along * numbers[5] as usize], comptime!(spec.0));
                let other =
                    to_value::<Item, f64>(b[of_b + along * numbers[6] as usize], comptime!(spec.0));
                sum += one * other;
                magnitude += f64::abs(one * other);
            }
        }
        totals[2 * index] = sum;
        totals[2 * index + 1] = magnitude;
    }
}
