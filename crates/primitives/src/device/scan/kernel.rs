//! The scan of one tile.

use crate::block::{Layout, Runs, Side};
use crate::comparison::Relation;
use crate::device::edges::saved_edge;
use crate::device::folding::{Folding, Seed};
use crate::device::marks::{Marks, run_place};
use crate::device::segments::{Bounds, Form, bind_offsets, find_cuts};
use crate::device::single_pass::{Chain, Link, Place, Restart, Stretch, Tiling};
use crate::device::tiling::{Input, Key, Output, Value};
use crate::fused::{Reader, Recipe, Writer, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, Slot, from_value};
use warpsmith_runtime::launch::Specialization;

/// What tells where the scan starts again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Heads {
    None,
    Rows,
    Segments(Form),
    Keys(Relation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    /// Of the input, the output, the keys, their saved edges, and the segments' begins and ends.
    pub recipes: [Recipe; 6],
    pub folding: Folding,
    pub inclusive: bool,
    pub heads: Heads,
    /// Whether there are segments, and each starts from an initial value.
    pub restarts_from_initial: bool,
    pub link: Link,
    pub tiling: Tiling,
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
        Key::bind(scope, self.recipes[2].element());
        bind_offsets(scope, self.recipes[4]);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
pub(super) fn scan_tiles(
    input: &Reader<Input>,
    output: &Writer<Output>,
    keys: &Reader<Key>,
    saved_keys: &Reader<Key>,
    bounds: &mut Bounds,
    mailbox: &mut [u64],
    length: &mut Length,
    row_len: usize,
    seed: &Seed,
    #[comptime] spec: Spec,
) {
    let (tiling, folding) = comptime!((spec.tiling, spec.folding));
    let (layout, segmented) = comptime!((tiling.layout, spec.link.segmented));
    let operator = comptime!(folding.operator());
    let mut chain = Chain::<Value>::open(mailbox, spec.link, tiling);
    let place = Place::new(length, tiling);
    let items = input.load(place.first, place.len, layout);
    let held_keys = keys.load(place.first, place.len, layout);
    place.prefetch::<Input>(input);
    place.prefetch::<Key>(keys);

    let mut gaps = Marks::none(layout);
    let heads = match spec.heads {
        Heads::None => Marks::none(layout),
        Heads::Rows => row_heads(&place, row_len, layout),
        Heads::Segments(form) => {
            let cuts = find_cuts(bounds, &place, true, form, tiling);
            gaps.words = cuts.gaps.words;
            cuts.heads
        }
        Heads::Keys(equality) => {
            let saved = comptime!(spec.recipes[3]);
            let edge = saved_edge::<Key>(
                keys,
                saved_keys,
                place.first,
                place.all,
                Side::Left,
                layout,
                saved,
            );
            let element = comptime!(spec.recipes[2].element());
            Marks::discontinuities::<Key>(
                &held_keys,
                place.len,
                edge,
                Side::Left,
                element,
                equality,
                layout,
            )
        }
    };
    let initial = seed.initial(folding);
    let mut stretch = Stretch::new(
        items,
        heads,
        initial.value,
        &place,
        folding,
        comptime!(Restart::new(segmented, spec.restarts_from_initial)),
        tiling,
    );
    let prefixes = stretch.fold(&place);
    chain.pass_on(mailbox, prefixes.warps.total, true);

    if comptime!(tiling.concludes()) {
        sync_cube();
        // With segments, the initial value is part of the first item of each.
        let before_tile = chain.prefix(&place);
        let before_tile = if segmented { before_tile } else { initial.then(before_tile, operator) };
        let before_warp = before_tile.then(prefixes.warps.before, operator);
        stretch.repack(comptime!(spec.recipes[0].is_made_up()));
        let mut scanned = Runs::<Output>::zeroed(layout);
        #[unroll]
        for run in 0..layout.runs {
            let values = stretch.running(&prefixes, before_warp, run, spec.inclusive);
            #[unroll]
            for item in 0..layout.run_len {
                let value = select(
                    gaps.get(run, item),
                    stretch.value(run, item),
                    values[comptime!(item as usize)],
                );
                scanned.set(run, item, from_value::<Value, Output>(value, folding.output));
            }
        }
        output.store(&scanned, place.first, place.len, layout, tiling.threads);
    }
}

#[cube]
fn row_heads(place: &Place, row_len: usize, #[comptime] layout: Layout) -> Marks {
    // Clamped so that the rest is 32-bit arithmetic: no stretch is that long.
    let far = 0x4000_0000usize;
    let period = usize::min(row_len, far) as u32;
    let to_next_row = usize::min((row_len - place.first % row_len) % row_len, far) as u32;
    let mut heads = Marks::none(layout);
    #[unroll]
    for run in 0..layout.runs {
        let own = run_place(run, layout);
        let mut next = to_next_row - own;
        if own > to_next_row {
            next = period - 1 - (own - to_next_row - 1) % period;
        }
        while next < layout.run_len {
            heads.insert(run, 1u32 << next);
            next += period;
        }
    }
    heads.and(&Marks::first(place.len, layout))
}
