//! Many tiny products: each thread takes a small square of one D, straight from device memory.

use super::engines::{SQUARE, Square};
use super::job::{Job, Product};
use super::loader::{Loader, Share};
use super::operand::{Item, Operand};
use super::output::{Output, Run, Sum};
use super::schedule::{Schedule, Units};
use super::split;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::{block_index, to_value};
use warpsmith_runtime::launch::Specialization;

pub(super) fn launch(job: &Job) -> Result {
    let units = Units::new(job, [SQUARE; 2], SQUARE, 1)?;
    split::in_parts(job, units.splits, |job| {
        let spec = Spec { product: job.product(), threads: 4 * job.device.capabilities().lanes };
        let arguments = (job.factors[0], job.factors[1], &job.target, units);
        let blocks = units.count.div_ceil(spec.threads) as usize;
        // SAFETY: the loaders and the output keep within their checked matrices.
        unsafe { job.device.launch(multiply_squares::expand, blocks, arguments, spec) }
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    product: Product,
    threads: u32,
}

impl Spec {
    fn share(self, factor: usize) -> Share {
        Share {
            form: self.product.forms[factor],
            rows: SQUARE,
            parts: 1,
            depth: SQUARE,
            threads: 1,
        }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.product.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.product.shapes()
    }
}

#[cube]
fn multiply_squares(
    a: &Operand,
    b: &Operand,
    output: &mut Output,
    schedule: &Schedule,
    #[comptime] spec: Spec,
) {
    let number = block_index() as u32 * spec.threads + UNIT_POS_X;
    let unit = schedule.unit(u32::min(number, schedule.units - 1), comptime!([SQUARE; 2]));
    let mut of_a = Loader::new(0u32, comptime!(spec.share(0)));
    let mut of_b = Loader::new(0u32, comptime!(spec.share(1)));
    let mut square = Square::new();
    for first in range_stepped(unit.k, unit.k_end, SQUARE) {
        of_a.fetch(a, &unit.corner(0usize, 0u32, first));
        of_b.fetch(b, &unit.corner(1usize, 0u32, first));
        #[unroll]
        for k in 0..SQUARE {
            square.add_product(&values(&of_a, k, 0usize, spec), &values(&of_b, k, 1usize, spec));
        }
    }
    if number < schedule.units {
        let mut runs = Sequence::<Run>::new();
        square.push_runs(&mut runs, unit.row, unit.column);
        output.put(unit.layer, &runs, comptime!(spec.product.finish));
    }
}

#[cube]
fn values(
    loader: &Loader,
    #[comptime] k: u32,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) -> Sequence<Sum> {
    let mut values = Sequence::<Sum>::new();
    #[unroll]
    for row in 0..SQUARE {
        values.push(to_value::<Item, Sum>(
            loader.item(row, k),
            comptime!(spec.product.forms[factor].element),
        ));
    }
    values
}
