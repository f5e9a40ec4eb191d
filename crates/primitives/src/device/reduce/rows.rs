//! The reduction of rows: groups of lanes fold pieces, a block folds its groups, and the last block
//! of a row folds the blocks. The association depends on the grid alone, never on timing.

use crate::block::{self, Layout, Runs};
use crate::device::folding::{Folding, Seed, lift};
use crate::device::mailbox::{self, OWN};
use crate::device::tiling::{Input, Output, Value, items_from};
use crate::fold::Fold;
use crate::fused::{Reader, Recipe, Writer, shapes};
use crate::warp;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Length, block_index, lanes, place_in_group, warp_index};
use warpsmith_runtime::launch::Specialization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    /// Each group of lanes has a whole row.
    ShortRows,
    /// The last block of a row waits for the others' totals.
    Alone,
    /// The first of two launches, where blocks must not wait.
    PostTotals,
    /// The second, with a block for each row.
    FoldTotals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub recipes: [Recipe; 2],
    pub folding: Folding,
    pub stage: Stage,
    pub threads: u32,
    pub layout: Layout,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    /// Left alone, the compiler unpacks all narrow items at once, which halves the resident blocks.
    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        let is_narrow = self.recipes[0].widest().size() == 2 && self.layout.runs <= 8;
        is_narrow.then_some(1024 / self.threads.max(64))
    }

    fn bind_types(&self, scope: &Scope) {
        self.folding.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
pub(super) fn reduce_rows(
    input: &Reader<Input>,
    output: &Writer<Output>,
    mailbox: &mut [u64],
    length: &mut Length,
    row_len: usize,
    piece_len: usize,
    blocks_per_row: u32,
    seed: &Seed,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let operator = comptime!(spec.folding.operator());
    let groups = comptime!((spec.threads / layout.width) as usize);
    let len = usize::min(row_len, length.get());
    if comptime!(spec.stage == Stage::ShortRows) {
        let row = block_index() * groups + (UNIT_POS_X / layout.width) as usize;
        // Spare groups repeat the last row, as all lanes of a warp must shuffle together.
        let total = fold_piece(input, usize::min(row, output.len - 1) * row_len, 0, len, spec);
        if (row < output.len) & (place_in_group(layout.width) == 0) {
            output.put(row, seed.conclude(total, 0, spec.folding));
        }
    } else if comptime!(spec.stage == Stage::FoldTotals) {
        let row = block_index();
        let total = fold_totals(
            &*mailbox,
            row * blocks_per_row as usize,
            pieces(len, piece_len * groups),
            0u32,
            spec,
        );
        if UNIT_POS_X == 0 {
            output.put(row, seed.conclude(total, 0, spec.folding));
        }
    } else {
        let waits = comptime!(spec.stage == Stage::Alone);
        let mut ticket = 0u64;
        if waits {
            if blocks_per_row > 1 {
                ticket = mailbox::draw_ticket(mailbox, 0u32);
                if UNIT_POS_X == 0 {
                    mailbox::warm::<Value>(&*mailbox, block_index());
                }
            }
        }
        let row = (block_index() as u32 / blocks_per_row) as usize;
        let part = block_index() as u32 % blocks_per_row;
        let block_start = usize::min(part as usize * piece_len * groups, len);
        let start = usize::min(block_start + warp_index() as usize * piece_len, len);
        let piece =
            fold_piece(input, row * row_len, start, usize::min(start + piece_len, len), spec);
        // Counted by comparing, as dividing 64-bit numbers takes longer.
        let mut warps_with_items = 0u32;
        #[unroll]
        for warp in 0..groups {
            warps_with_items += (block_start + warp * piece_len < len) as u32;
        }
        let mut total =
            block::reduce_warps::<Value>(piece.value, warps_with_items, spec.threads, operator);

        let mut is_final = blocks_per_row == 1;
        if !is_final {
            let mut epoch = Shared::<[u32]>::new_slice(1usize);
            let lanes = lanes();
            if UNIT_POS_X < lanes {
                let own_epoch =
                    if waits { mailbox::epoch(mailbox, ticket) } else { 0u32.runtime() };
                if UNIT_POS_X == 0 {
                    mailbox::post::<Value>(mailbox, block_index(), total, OWN, own_epoch);
                    epoch[0] = own_epoch;
                }
            }
            if waits {
                is_final = part == blocks_per_row - 1;
                if is_final {
                    let others = u32::min(pieces(len, piece_len * groups), part);
                    sync_cube();
                    total = fold_totals(
                        &*mailbox,
                        row * blocks_per_row as usize,
                        others,
                        epoch[0],
                        spec,
                    )
                    .then(total, operator);
                }
            }
        }
        if is_final & (UNIT_POS_X == 0) {
            output.put(row, seed.conclude(total, 0, spec.folding));
        }
    }
}

#[cube]
fn pieces(len: usize, piece_len: usize) -> u32 {
    ((len + piece_len - 1) / piece_len) as u32
}

/// Folds the items `start..end` of the row that begins at `row`, in the first lane of each group.
#[cube]
pub(super) fn fold_piece(
    input: &Reader<Input>,
    row: usize,
    start: usize,
    end: usize,
    #[comptime] spec: Spec,
) -> Fold<Value> {
    let layout = spec.layout;
    let operator = comptime!(spec.folding.operator());
    let in_order = comptime!(spec.folding.operator_in_order());
    let step = comptime!(layout.items());
    let mut fold = Fold::<Value>::empty();
    let mut next = start;
    while next < end {
        let len = items_from(end, next, step);
        let items = input.load(row + next, len, layout);
        // Written twice so that whole steps, with their constant length, compile without checks.
        if len == step {
            fold = fold.then(fold_step(&items, next, step, true, spec), in_order);
        } else {
            fold = fold.then(fold_step(&items, next, len, false, spec), in_order);
        }
        next += step as usize;
    }
    if comptime!(operator.commutes()) {
        let first_round = items_from(end, start, comptime!(layout.round_len()));
        warp::reduce::<Value>(fold.value, runs_in(first_round, layout), layout.width, operator)
    } else {
        fold
    }
}

#[cube]
fn runs_in(round_len: u32, #[comptime] layout: Layout) -> u32 {
    (round_len + comptime!(layout.run_len - 1)) / layout.run_len
}

/// Folds this lane's items, or, if the operator does not commute, all of the group's in order.
#[cube]
fn fold_step(
    items: &Runs<Input>,
    first: usize,
    len: u32,
    #[comptime] is_whole: bool,
    #[comptime] spec: Spec,
) -> Fold<Value> {
    let layout = spec.layout;
    let operator = comptime!(spec.folding.operator());
    let in_order = comptime!(spec.folding.operator_in_order());
    let mut fold = Fold::<Value>::empty();
    #[unroll]
    for run in 0..layout.runs {
        let place = items.place(run);
        let mut run_fold = Fold::<Value>::empty();
        #[unroll]
        for index in 0..layout.run_len {
            let value = lift(
                items.get(run, index),
                first + place as usize + comptime!(index as usize),
                spec.folding,
            );
            let exists = if is_whole { true.runtime() } else { place + index < len };
            run_fold = run_fold.then(Fold::<Value>::new(value, exists, false), in_order);
        }
        if comptime!(!operator.commutes()) {
            let round_len = block::share(
                len,
                comptime!(run * layout.round_len()),
                comptime!(layout.round_len()),
            );
            run_fold = warp::reduce::<Value>(
                run_fold.value,
                runs_in(round_len, layout),
                layout.width,
                operator,
            );
            // The other lanes hold no fold of neighbouring items, so the operator must not see theirs.
            run_fold.exists &= place_in_group(layout.width) == 0;
        }
        fold = fold.then(run_fold, in_order);
    }
    fold
}

/// Folds the totals that `count` blocks posted from `first_slot` on.
#[cube]
pub(super) fn fold_totals(
    mailbox: &[u64],
    first_slot: usize,
    count: u32,
    epoch: u32,
    #[comptime] spec: Spec,
) -> Fold<Value> {
    let operator = comptime!(spec.folding.operator());
    let each = u32::max((count + spec.threads - 1) / spec.threads, 1);
    let first = UNIT_POS_X * each;
    // Not a `Fold`: CubeCL's SPIR-V is invalid if a loop carries a value that it sets to a constant.
    let mut value = Value::cast_from(0u32);
    for slot in first..u32::min(first + each, count) {
        let total = mailbox::wait_for::<Value>(mailbox, first_slot + slot as usize, epoch);
        value = Fold::<Value>::new(value, slot != first, false)
            .then(Fold::<Value>::of(total.value), operator)
            .value;
    }
    block::reduce::<Value>(value, (count + each - 1) / each, spec.threads, operator)
}
