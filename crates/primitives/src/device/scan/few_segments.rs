//! The scan of a few short segments of a small input, with a block for each and for each gap.
//!
//! As with their reduction, that spares them the search and the look-back.

use crate::block;
use crate::device::folding::{Folding, Seed, Start, lift};
use crate::device::segments::{Bounds, Form, Segments, bind_offsets};
use crate::device::tiling::{self, Input, Output, Value};
use crate::fold::Fold;
use crate::fused::{Expression, Reader, Recipe, Writer, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, block_index, from_value};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, Result};

const MOST_ITEMS: usize = 1 << 17;
const ITEMS_PER_THREAD: usize = 8;
const LEAST_WARPS: u32 = 4;
const MOST_WARPS: u32 = 16;

/// Most segments should take one step.
pub(super) fn suit(segments: &Segments, device: &Device, len: usize) -> bool {
    let step = ITEMS_PER_THREAD * (MOST_WARPS * device.capabilities().lanes) as usize;
    segments.are_few(device, len, MOST_ITEMS.min(segments.count() * step / 2))
}

pub(super) fn scan(
    device: &Device,
    [input, output]: [&Expression; 2],
    (segments, form): (&Segments, Form),
    folding: Folding,
    inclusive: bool,
    start: Start,
) -> Result {
    let [begins, ends] = segments.recipes();
    let per_warp = ITEMS_PER_THREAD * device.capabilities().lanes as usize;
    let warps = (2 * input.len / segments.count()).div_ceil(per_warp).next_power_of_two() as u32;
    let threads = tiling::threads_of(warps.clamp(LEAST_WARPS, MOST_WARPS), device.capabilities());
    let spec = Spec {
        recipes: [input.recipe, output.recipe, begins, ends],
        folding,
        inclusive,
        form,
        threads,
    };
    let arguments = (input, output, segments, input.extent(), start);
    // SAFETY: offsets are clamped to the items, of which the output has as many, and a thread stores
    // only what it loaded.
    unsafe { device.launch(scan_each::expand, segments.intervals(), arguments, spec) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    /// Of the input, the output, and the segments' begins and ends.
    recipes: [Recipe; 4],
    folding: Folding,
    inclusive: bool,
    form: Form,
    threads: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.folding.bind_types(scope);
        bind_offsets(scope, self.recipes[2]);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
fn scan_each(
    input: &Reader<Input>,
    output: &Writer<Output>,
    bounds: &mut Bounds,
    length: &mut Length,
    seed: &Seed,
    #[comptime] spec: Spec,
) {
    let (folding, step) = comptime!((spec.folding, spec.threads * ITEMS_PER_THREAD as u32));
    let interval = bounds.checked(block_index(), length.get(), spec.form);
    let (start, end) = (interval.start as u32, interval.end as u32);
    let initial = seed.initial(folding);
    let mut carry = initial.value;
    for first in range_stepped(start, end, step) {
        let own = first + UNIT_POS_X * comptime!(ITEMS_PER_THREAD as u32);
        let mut values = Array::<Value>::new(ITEMS_PER_THREAD);
        #[unroll]
        for item in 0..ITEMS_PER_THREAD {
            let index = own as usize + item;
            if index < end as usize {
                values[item] = lift(input.get(index), index, folding);
            }
        }
        if !interval.is_gap {
            let before = Fold::<Value>::new(carry, initial.exists | (first != start), false);
            let count = u32::min(end - first, step);
            let operator = comptime!(folding.operator());
            carry = block::scan_items::<Value>(
                &mut values,
                count,
                before,
                spec.inclusive,
                spec.threads,
                operator,
            )
            .value;
            sync_cube();
        }
        #[unroll]
        for item in 0..ITEMS_PER_THREAD {
            if own as usize + item < end as usize {
                output.put(
                    own as usize + item,
                    from_value::<Value, Output>(values[item], folding.output),
                );
            }
        }
    }
}
