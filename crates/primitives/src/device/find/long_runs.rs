//! Finding a run that is at least as long as a warp's stretch.
//!
//! Such a run lies between the last miss of one stretch and the first miss of a later one. So each
//! stretch notes those two, a scan tells each where the run that reaches it began, and a reduction
//! takes the first that is long enough. The end of the items counts as a miss.

use crate::block::Layout;
use crate::device::Scan;
use crate::device::folding::{Folding, Start};
use crate::device::marks::{Marks, run_place};
use crate::device::reduce::by_rows;
use crate::device::tiling::{Key, items_from, warp_number};
use crate::function::Function;
use crate::fused::{Expression, Reader, Recipe, shapes};
use crate::operator::{Max, Operator, Rule};
use crate::predicate::Test;
use crate::warp;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::ElementType::U64;
use warpsmith_runtime::kernel::{Bits, Length, Literal, Slot, lane};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, RawBuffer, Result};

pub(super) fn sweep(
    device: &Device,
    items: &Expression,
    (test, parameter): (Test, Bits),
    span: usize,
    best: &RawBuffer,
    threads: u32,
    layout: Layout,
) -> Result {
    let stretches = items.len / layout.items() as usize + 1;
    let (_scratch, parts) = device.scratch([stretches * size_of::<u64>(); 2])?;
    let (limits, starts) = (parts[0].reinterpret(U64)?, parts[1].reinterpret(U64)?);
    let spec = Spec { items: items.recipe, test, threads, layout };
    let blocks = stretches.div_ceil((threads / layout.width) as usize);
    // SAFETY: reads are bounded by the length, and writes by that of `limits`.
    unsafe {
        device.launch(
            note_misses::expand,
            blocks,
            (items, &limits, &starts, items.extent(), span, parameter),
            spec,
        )
    }?;
    let typed = starts.typed::<u64>()?;
    Scan::exclusive(Max).run(device, &typed, &typed)?;
    let function = Function::binary(inverted_if_below::expand);
    let ranks = Expression::reading(&starts).zip(Expression::reading(&limits), U64, function)?;
    by_rows(
        device,
        &ranks,
        &Expression::writing(&best.slice(..1)?),
        Folding::new(Rule::Max, U64, U64)?,
        None,
        Start::NONE,
    )
}

#[cube]
fn inverted_if_below(start: u64, limit: u64) -> u64 {
    select(start < limit, !start, 0u64)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    items: Recipe,
    test: Test,
    threads: u32,
    layout: Layout,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Key::bind(scope, self.items.element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&[self.items])
    }
}

/// For each stretch: below which index a run must start to be long enough at its first miss, and the
/// index after its last miss. Both are 0 if it has none.
#[cube]
fn note_misses(
    items: &Reader<Key>,
    limits: &mut [u64],
    starts: &mut [u64],
    length: &mut Length,
    span: usize,
    parameter: &Literal,
    #[comptime] spec: Spec,
) {
    let (layout, element) = comptime!((spec.layout, spec.items.element()));
    let all = length.get();
    let number = warp_number(spec.threads, layout);
    let first = number * comptime!(layout.items() as usize);
    let len = items_from(all, first, comptime!(layout.items()));
    let passed = Marks::passing::<Key>(
        &items.load(first, len, layout),
        len,
        parameter,
        element,
        spec.test,
        layout,
    );
    let misses = Marks::first(items_from(all + 1, first, comptime!(layout.items())), layout)
        .without(&passed);
    let mut lowest = u32::MAX.runtime();
    let mut after_highest = 0u32;
    #[unroll]
    for run in 0..layout.runs {
        let bits = misses.of_run(run) >> comptime!(run * layout.run_len);
        if bits != 0 {
            lowest = u32::min(lowest, run_place(run, layout) + u32::trailing_zeros(bits));
            after_highest = run_place(run, layout) + 32 - u32::leading_zeros(bits);
        }
    }
    let lowest = warp::reduce_to_all::<u32>(lowest, layout.width, Operator::MIN);
    let after_highest = warp::reduce_to_all::<u32>(after_highest, layout.width, Operator::MAX);
    if (lane() == 0) & (number < limits.len()) {
        let limit = usize::max(first + lowest as usize + 1, span) - span;
        limits[number] = select(after_highest != 0, limit, 0usize) as u64;
        starts[number] = select(after_highest != 0, first + after_highest as usize, 0usize) as u64;
    }
}
