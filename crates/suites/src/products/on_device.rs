//! The reference for products that are too large for the host: plain loops in f64.

use super::Factors;
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::kernel::{block_index, to_value};
use warpsmith::launch::Specialization;
use warpsmith::{Device, ElementType, Result};

define_scalar!(Item);

/// A thread takes so many rows and columns, and a block has so many threads each way.
const EACH: usize = 4;
const THREADS: usize = 8;

pub(super) fn sums(device: &Device, factors: &Factors) -> Result<Vec<f64>> {
    let ([m, n], [a, b]) = (factors.sides(), &factors.both);
    let tiles = [m, n].map(|side| side.div_ceil(EACH * THREADS));
    let numbers =
        [&a.layout.strides()[..], &b.layout.strides(), &[m, n, factors.depth()], &tiles].concat();
    let numbers =
        device.upload(&Vec::from_iter(numbers.into_iter().map(|number| number as u64)))?;
    let sums = device.alloc::<f64>(factors.count * m * n)?;
    let (a, b) = (&a.input.buffer, &b.input.buffer);
    let (blocks, spec) = (factors.count * tiles[0] * tiles[1], Spec([a.element(), b.element()]));
    // SAFETY: rows and columns are clamped to their matrices, which the arrays hold.
    unsafe { device.launch(multiply_plainly::expand, blocks, (a, b, &sums, &numbers), spec) }?;
    device.download(&sums)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec([ElementType; 2]);

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        (THREADS * THREADS) as u32
    }

    fn bind_types(&self, scope: &Scope) {
        scope.register_type::<Item>(self.0[0].stored().0);
    }
}

/// The `numbers` are the three strides of each factor; m, n and k; and the tiles down and across.
#[cube]
fn multiply_plainly(
    a: &[Item],
    b: &[Item],
    sums: &mut [f64],
    numbers: &[u64],
    #[comptime] spec: Spec,
) {
    let (m, n, across) = (numbers[6] as usize, numbers[7] as usize, numbers[10] as usize);
    let batch = block_index() / across / numbers[9] as usize;
    let row = (block_index() / across % numbers[9] as usize * THREADS
        + UNIT_POS_X as usize / THREADS)
        * EACH;
    let column = (block_index() % across * THREADS + UNIT_POS_X as usize % THREADS) * EACH;
    let mut own = Array::<f64>::new(comptime!(EACH * EACH));
    #[unroll]
    for place in 0..comptime!(EACH * EACH) {
        own[place] = 0.0;
    }
    for k in 0..numbers[8] as usize {
        #[unroll]
        for place in 0..comptime!(EACH * EACH) {
            let of_a =
                item(a, numbers, batch, usize::min(row + place / EACH, m - 1), k, 0usize, spec);
            own[place] += of_a
                * item(
                    b,
                    numbers,
                    batch,
                    usize::min(column + place % EACH, n - 1),
                    k,
                    1usize,
                    spec,
                );
        }
    }
    #[unroll]
    for place in 0..comptime!(EACH * EACH) {
        if (row + place / EACH < m) & (column + place % EACH < n) {
            sums[(batch * m + row + place / EACH) * n + column + place % EACH] = own[place];
        }
    }
}

#[cube]
fn item(
    items: &[Item],
    numbers: &[u64],
    batch: usize,
    row: usize,
    k: usize,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) -> f64 {
    let first = comptime!(3 * factor);
    let index = batch * numbers[first] as usize
        + row * numbers[first + 1] as usize
        + k * numbers[first + 2] as usize;
    to_value::<Item, f64>(items[index], comptime!(spec.0[factor]))
}
