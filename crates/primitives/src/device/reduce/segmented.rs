//! The reduction of segments: each tile is scanned, and every segment that ends in it finds its fold
//! in shared memory, at its last item. Only one of them can need the earlier tiles.

use super::{by_rows, each_segment::Plan};
use crate::block::Runs;
use crate::device::folding::{Folding, Seed, Start};
use crate::device::marks::run_place;
use crate::device::segments::{
    BATCH, Bounds, Form, Interval, Segments, bind_offsets, find_cuts, within,
};
use crate::device::single_pass::{self, Chain, Link, Needs, Pass, Place, Restart, Stretch, Tiling};
use crate::device::tiling::{self, Input, Named, Output, Value};
use crate::fold::Fold;
use crate::fused::{Expression, InPlace, Reader, Recipe, Writer, check_apart, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Device, Result, require};

pub(in crate::device) fn by_segments(
    device: &Device,
    input: &Expression,
    segments: &Segments,
    output: &Expression,
    folding: Folding,
    start: Start,
) -> Result {
    if segments.row_len().is_some() {
        return by_rows(device, input, output, folding, segments.row_len(), start);
    }
    let (form, count) = (segments.checked(device, output)?, segments.count());
    require!(
        output.len == count,
        "the output needs {count} items, one for each segment, but has {}",
        output.len
    );
    check_apart(device, &[input, output], InPlace::Refused)?;
    if let Some(plan) = Plan::new(device, input, segments) {
        return plan.reduce(device, [input, output], segments, folding, start);
    }
    let tiling =
        single_pass::tiling::<Kernel>(device, tiling::problem_of(input, Some(folding.value)))?;
    let link = Link::of_folds(folding, true, 0);
    single_pass::run(device, input.extent(), tiling, &[link], |tiling, tiles, [mailbox, _]| {
        let [begins, ends] = segments.recipes();
        let spec = Spec {
            recipes: [input.recipe, output.recipe, begins, ends],
            folding,
            form,
            link,
            tiling,
        };
        let arguments = (input, output, segments, mailbox, input.extent(), start);
        // SAFETY: offsets only index shared memory, clamped to the tile; the output has an item for
        // each segment; and the mailbox has the slots of all tiles.
        unsafe { device.launch(reduce_segments::expand, tiles, arguments, spec) }
    })
}

#[derive(Clone, Copy)]
struct Kernel;

impl Named for Kernel {
    const KERNEL: &str = "segmented_reduce";
}

impl Pass for Kernel {
    const LARGE: (u32, u32) = (8, 128);

    fn needs(problem: &Problem) -> Needs {
        let value = problem.second.unwrap_or(problem.element).size();
        let item = value.max(problem.element.size());
        Needs { loaded: item, kept: item, staged: value, value, is_segmented: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    /// Of the input, the output, and the segments' begins and ends.
    recipes: [Recipe; 4],
    folding: Folding,
    form: Form,
    link: Link,
    tiling: Tiling,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.tiling.threads
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(self.tiling.blocks_per_multiprocessor)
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
fn reduce_segments(
    input: &Reader<Input>,
    output: &Writer<Output>,
    bounds: &mut Bounds,
    mailbox: &mut [u64],
    length: &mut Length,
    seed: &Seed,
    #[comptime] spec: Spec,
) {
    let (tiling, folding) = comptime!((spec.tiling, spec.folding));
    let layout = comptime!(tiling.layout);
    let mut chain = Chain::<Value>::open(mailbox, spec.link, tiling);
    let place = Place::new(length, tiling);
    let items = input.load(place.first, place.len, layout);
    place.prefetch::<Input>(input);
    let cuts = find_cuts(bounds, &place, false, spec.form, tiling);
    let (first, last) = (cuts.first, cuts.last);
    let mut stretch = Stretch::new(
        items,
        cuts.heads,
        Fold::<Value>::empty().value,
        &place,
        folding,
        Restart::FromItem,
        tiling,
    );
    let prefixes = stretch.fold(&place);

    let mut folds =
        Shared::<[Value]>::new_aligned_slice(comptime!(tiling.tile_len() as usize), 32usize);
    if (first < last) & comptime!(tiling.concludes()) {
        stretch.repack(comptime!(spec.recipes[0].is_made_up()));
        let mut scanned = Runs::<Value>::zeroed(layout);
        #[unroll]
        for run in 0..layout.runs {
            if cuts.tails.of_run(run) != 0 {
                let values = stretch.running(&prefixes, prefixes.warps.before, run, true);
                #[unroll]
                for item in 0..layout.run_len {
                    scanned.set(run, item, values[comptime!(item as usize)]);
                }
                let own = warp_index() * comptime!(layout.items()) + run_place(run, layout);
                scanned.store_run(&mut folds, own as usize, run);
            }
        }
    }
    sync_cube();

    // The first warp looks back for the first interval, while the others see to the rest.
    let lanes = lanes();
    if warp_index() == 0 {
        let interval = bounds.interval(first, place.all, spec.form);
        let ends_here = (first < last) & !interval.is_gap;
        let started_earlier = ends_here & (interval.start < place.tile_first as u64);
        chain.pass_on(mailbox, prefixes.warps.total, started_earlier);
        if ends_here & (UNIT_POS_X == 0) & comptime!(tiling.concludes()) {
            let earlier = Fold::<Value>::new(chain.prefix(&place).value, started_earlier, false);
            let total =
                earlier.then(fold_of(&interval, &folds, &place), comptime!(folding.operator()));
            output.put(interval.segment, seed.conclude(total, interval.start as usize, folding));
        }
    } else if comptime!(tiling.concludes()) {
        let workers = comptime!((tiling.threads - lanes) as usize);
        let mut number = first + 1 + (UNIT_POS_X - lanes) as usize;
        while number < last {
            let mut intervals = Sequence::<Interval>::new();
            #[unroll]
            for step in 0..BATCH {
                intervals.push(bounds.interval(
                    usize::min(number + step * workers, last),
                    place.all,
                    spec.form,
                ));
            }
            #[unroll]
            for step in 0..BATCH {
                let interval = intervals.index(step);
                if (number + step * workers < last) & !interval.is_gap {
                    let total = fold_of(interval, &folds, &place);
                    output.put(
                        interval.segment,
                        seed.conclude(total, interval.start as usize, folding),
                    );
                }
            }
            number += BATCH * workers;
        }
    }
}

/// The fold of this tile's part of an interval.
#[cube]
fn fold_of(interval: &Interval, folds: &[Value], place: &Place) -> Fold<Value> {
    let end = within(interval.end, place);
    let exists = (interval.start < interval.end) & (end != 0);
    Fold::<Value>::new(folds[u32::max(end, 1) as usize - 1], exists, false)
}
