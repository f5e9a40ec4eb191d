//! The scan of one tile: fold it, learn what came before, then go over it again from there.

use crate::block::{self, Layout, Runs, share};
use crate::device::look_back::{accumulate_totals, look_back, prepare};
use crate::device::mailbox::{self, OWN};
use crate::device::tiling::{Input, Output, Value, items_from};
use crate::fold::Fold;
use crate::operator::{Operator, Rule};
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::memory::prefetch_range;
use warpsmith_runtime::kernel::{
    Length, Literal, Slot, block_index, from_value, lanes, place_in_group, to_value, warp_index,
};
use warpsmith_runtime::launch::Specialization;

/// Where a tile's prefix comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// From looking back, in the one launch.
    Alone,
    /// Nowhere: the first of three launches only posts each tile's total.
    PostTotals,
    /// From [`scan_totals`], which ran in between.
    ReadPrefixes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub input: ElementType,
    pub output: ElementType,
    pub rule: Rule,
    pub inclusive: bool,
    pub has_rows: bool,
    pub stage: Stage,
    pub threads: u32,
    pub layout: Layout,
    pub prefetch_len: usize,
}

impl Spec {
    pub fn tile_len(&self) -> u32 {
        self.layout.items() * self.threads / self.layout.width
    }

    fn operator(&self) -> Operator<Value> {
        self.rule.on()
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    /// Left alone, the compiler spends registers on scheduling that buy more as resident tiles.
    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        let words = |element: ElementType| element.size().div_ceil(4) as u32;
        let run_words = (self.layout.run_len as usize * self.output.size()).div_ceil(4) as u32;
        let per_run = run_words + words(self.output) + 2 * u32::from(self.has_rows);
        let registers = 16 + 8 * words(self.output) + self.layout.runs * per_run;
        Some((65_536 / (registers.max(32) * self.threads)).clamp(1, (1536 / self.threads).min(16)))
    }

    fn bind_types(&self, scope: &Scope) {
        Input::bind(scope, self.input);
        Value::bind(scope, self.output.value());
        Output::bind(scope, self.output);
    }
}

#[cube]
pub(super) fn scan_tiles(
    input: &[Input],
    output: &mut [Output],
    mailbox: &mut [u64],
    length: &mut Length,
    row_len: usize,
    input_aligned: u32,
    output_aligned: u32,
    has_initial: u32,
    initial: &Literal,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let operator = comptime!(spec.operator());
    let mut ticket = 0u64;
    if comptime!(spec.stage == Stage::Alone) {
        ticket = mailbox::draw_ticket(mailbox);
        prepare::<Value>(&*mailbox);
    }
    let tile_first = block_index() * comptime!(spec.tile_len() as usize);
    let input_len = length.get();
    let tile_len = items_from(input_len, tile_first, comptime!(spec.tile_len()));
    let warp_place = warp_index() * comptime!(layout.items());
    let first = tile_first + warp_place as usize;
    let len = share(tile_len, warp_place, comptime!(layout.items()));
    let initial = Fold::<Value>::new(
        to_value::<Output, Value>(initial.get::<Output>(), spec.output),
        has_initial != 0,
        false,
    );
    let mut stretch = Stretch {
        items: Runs::<Input>::load(input, first, len, input_aligned != 0, layout),
        // Built-in operators may as well run over the padding, which spares them all checks.
        len: if comptime!(operator.is_total()) { comptime!(layout.items()).runtime() } else { len },
        row_starts: row_starts(first, row_len, spec),
        initial,
        spec,
    };

    if comptime!(spec.prefetch_len != 0) {
        // Keeps device memory busy while this block, and later that one, waits for its prefix.
        let ahead = tile_first + spec.prefetch_len;
        if UNIT_POS_X == comptime!(spec.threads - 1) {
            prefetch_range::<Input>(
                input,
                ahead,
                items_from(input_len, ahead, comptime!(spec.tile_len())),
            );
        }
    }

    let mut before_run = Sequence::<Fold<Value>>::new();
    let mut warp_total = Fold::<Value>::empty();
    #[unroll]
    for run in 0..layout.runs {
        let round_len =
            share(stretch.len, comptime!(run * layout.round_len()), comptime!(layout.round_len()));
        let lanes_with_items = (round_len + comptime!(layout.run_len - 1)) / layout.run_len;
        let round = warp::scan::<Value>(
            stretch.fold_run(run),
            lanes_with_items,
            layout.width,
            spec.has_rows,
            operator,
        );
        before_run.push(warp_total.then(round.before, operator));
        warp_total = warp_total.then(round.total, operator);
    }
    let warps_with_items = (tile_len + comptime!(layout.items() - 1)) / comptime!(layout.items());
    let warps = block::scan_warps::<Value>(
        warp_total,
        warps_with_items,
        spec.threads,
        spec.has_rows,
        operator,
    );

    if comptime!(spec.stage == Stage::PostTotals) {
        if UNIT_POS_X == 0 {
            mailbox::post::<Value>(mailbox, block_index(), warps.total, OWN, 0u32);
        }
    } else {
        let before_tile = tile_prefix(mailbox, ticket, warps.total, spec);
        // With rows, the initial value is part of each row's first item.
        let before_tile =
            if spec.has_rows { before_tile } else { initial.then(before_tile, operator) };
        let before_warp = before_tile.then(warps.before, operator);
        stretch.items.repack();
        let mut scanned = Runs::<Output>::zeroed(layout);
        #[unroll]
        for run in 0..layout.runs {
            stretch.scan_run(
                run,
                before_warp.then(before_run[comptime!(run as usize)], operator),
                &mut scanned,
            );
        }
        scanned.store(output, first, len, output_aligned != 0, spec.threads);
    }
}

/// The middle one of three launches.
#[cube]
pub(super) fn scan_totals(mailbox: &mut [u64], length: &mut Length, #[comptime] spec: Spec) {
    let tile_len = comptime!(spec.tile_len() as usize);
    let tiles = (length.get() + tile_len - 1) / tile_len;
    accumulate_totals::<Value>(
        mailbox,
        tiles as u32,
        spec.threads,
        spec.has_rows,
        comptime!(spec.operator()),
    );
}

/// The fold of the tiles before this one, in every thread.
#[cube]
fn tile_prefix(
    mailbox: &mut [u64],
    ticket: u64,
    total: Fold<Value>,
    #[comptime] spec: Spec,
) -> Fold<Value> {
    let tile = block_index();
    let value = if comptime!(spec.stage == Stage::Alone) {
        let mut shared = Shared::<[Value]>::new_slice(1usize);
        let lanes = lanes();
        if UNIT_POS_X < lanes {
            let epoch = mailbox::epoch(mailbox, ticket);
            // Tiles past a count on the device have no items, and no tile waits for them.
            if total.exists {
                let prefix = look_back::<Value>(
                    mailbox,
                    epoch,
                    total,
                    spec.has_rows,
                    comptime!(spec.operator()),
                );
                if UNIT_POS_X == 0 {
                    shared[0] = prefix.value;
                }
            }
        }
        sync_cube();
        shared[0]
    } else {
        mailbox::peek::<Value>(&*mailbox, usize::max(tile, 1) - 1, 0u32).fold.value
    };
    Fold::<Value>::new(value, (tile != 0) & total.exists, false)
}

/// For each of this lane's runs, a bit for each item that starts a row.
#[cube]
fn row_starts(first: usize, row_len: usize, #[comptime] spec: Spec) -> Sequence<u32> {
    let layout = spec.layout;
    let mut masks = Sequence::new();
    if spec.has_rows {
        // Clamped so that the rest is 32-bit arithmetic: no stretch is that long.
        let far = 0x4000_0000usize;
        let period = usize::min(row_len, far) as u32;
        let to_next_row = usize::min((row_len - first % row_len) % row_len, far) as u32;
        #[unroll]
        for run in 0..layout.runs {
            let place =
                place_in_group(layout.width) * layout.run_len + comptime!(run * layout.round_len());
            let mut next = to_next_row - place;
            if place > to_next_row {
                next = period - 1 - (place - to_next_row - 1) % period;
            }
            let mut mask = 0u32;
            while next < layout.run_len {
                mask |= 1u32 << next;
                next += period;
            }
            masks.push(mask);
        }
    }
    masks
}

/// One lane's share of its warp's items.
#[derive(CubeType)]
struct Stretch {
    items: Runs<Input>,
    /// The warp's items that the operator may see.
    len: u32,
    row_starts: Sequence<u32>,
    initial: Fold<Value>,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Stretch {
    fn item(&self, #[comptime] run: u32, #[comptime] index: u32) -> Fold<Value> {
        let spec = self.spec;
        let operator = comptime!(spec.operator());
        let value = to_value::<Input, Value>(self.items.get(run, index), spec.input);
        let exists = if comptime!(operator.is_total()) {
            true.runtime()
        } else {
            self.items.place(run) + index < self.len
        };
        let mut item = Fold::<Value>::new(value, exists, false);
        if spec.has_rows {
            if exists & (self.row_starts[comptime!(run as usize)] & comptime!(1u32 << index) != 0) {
                item.value = self.initial.then(item, operator).value;
                item.closed = true;
            }
        }
        item
    }

    fn fold_run(&self, #[comptime] run: u32) -> Fold<Value> {
        let spec = self.spec;
        let mut fold = self.item(run, 0u32);
        #[unroll]
        for index in 1..spec.layout.run_len {
            fold = fold.then(self.item(run, index), comptime!(spec.operator()));
        }
        fold
    }

    fn scan_run(&self, #[comptime] run: u32, before: Fold<Value>, scanned: &mut Runs<Output>) {
        let spec = self.spec;
        let mut fold = before;
        #[unroll]
        for index in 0..spec.layout.run_len {
            let item = self.item(run, index);
            let mut value = fold.value;
            fold = fold.then(item, comptime!(spec.operator()));
            if spec.inclusive {
                value = fold.value;
            } else if item.closed {
                value = self.initial.value;
            }
            scanned.set(run, index, from_value::<Value, Output>(value, spec.output));
        }
    }
}
