//! The sweep: each warp marks the candidates in its stretch, then checks them in order.

use super::key_set;
use crate::block::{Layout, Runs, Side};
use crate::comparison::{Relation, relates};
use crate::device::edges::edge;
use crate::device::marks::Marks;
use crate::device::tiling::{Key, items_from, warp_number};
use crate::fused::{Reader, Recipe, shapes};
use crate::operator::Operator;
use crate::predicate::{Test, passes};
use crate::warp;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle};
use warpsmith_runtime::kernel::memory::{fetch_add, fetch_max, load_relaxed};
use warpsmith_runtime::kernel::{Length, Literal, Slot, lane};
use warpsmith_runtime::launch::Specialization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Quarry {
    Adjacent,
    AnyKey { is_hashed: bool },
    Pattern { backwards: bool },
    Run(Test),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    /// Of the items and the needles.
    pub recipes: [Recipe; 2],
    pub quarry: Quarry,
    pub equality: Relation,
    pub threads: u32,
    /// A lane's marks fit in one word.
    pub layout: Layout,
}

impl Spec {
    fn is_backwards(self) -> bool {
        self.quarry == Quarry::Pattern { backwards: true }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(1024u32.div_ceil(self.threads).min(16))
    }

    fn bind_types(&self, scope: &Scope) {
        Key::bind(scope, self.recipes[0].element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

/// The words that warps share: the best place, and in another cache line the count of tickets.
pub(super) const SHARED_WORDS: usize = TICKETS + 1;
pub(super) const TICKETS: usize = 16;
const NO_PLACE: u32 = u32::MAX;
/// A lane checks so many items of a match by itself, before it asks the whole warp.
const CHECKED_ALONE: usize = 8;

#[cube]
pub(super) fn sweep_items(
    items: &Reader<Key>,
    needles: &Reader<Key>,
    table: &[u32],
    best: &mut [u64],
    length: &mut Length,
    needle_count: usize,
    span: usize,
    blocks: usize,
    turns_per_ticket: u32,
    parameter: &Literal,
    #[comptime] spec: Spec,
) {
    let (layout, backwards) = comptime!((spec.layout, spec.is_backwards()));
    let stretch = comptime!(layout.items() as usize);
    let all = length.get();
    let starts = usize::max(all + 1, span) - span;
    let stretches = (starts + stretch - 1) / stretch;
    // Where a pattern last failed. Near misses tend to fail at the same item.
    let mut suspect = span - 1;
    // With fixed shares, fast warps would read far past a match before a slow one came to it.
    let warps = blocks * comptime!((spec.threads / layout.width) as usize);
    let has_tickets = warps * (turns_per_ticket as usize) < stretches;
    let mut turn = warp_number(spec.threads, layout) * turns_per_ticket as usize;
    let mut turns_left = turns_per_ticket;
    while turn < stretches {
        turns_left -= 1;
        let mut ticket = stretches as u64;
        if has_tickets & (turns_left == 0) & (lane() == 0) {
            ticket = fetch_add::<u64>(best, TICKETS, 1u64);
        }
        let first = if backwards { stretches - 1 - turn } else { turn } * stretch;
        let len = items_from(starts, first, comptime!(layout.items()));
        let held = items.load(first, len, layout);
        let nearest = if backwards { all - first - len as usize } else { first };
        let is_beaten = ballot(!load_relaxed::<u64>(&*best, 0usize) < nearest as u64) != 0;

        let mut marks = candidates(
            items,
            &held,
            needles,
            table,
            first,
            len,
            all,
            needle_count,
            parameter,
            spec,
        );
        let mut found = NO_PLACE.runtime();
        while !is_beaten & (found == NO_PLACE) & (ballot(marks != 0) != 0) {
            let mut own = NO_PLACE.runtime();
            while (marks != 0) & (own == NO_PLACE) {
                let place = place_of(next_bit(marks, backwards), layout);
                if is_plausible(
                    items,
                    needles,
                    first + place as usize,
                    span,
                    suspect,
                    parameter,
                    spec,
                ) {
                    own = if backwards { comptime!(layout.items()) - place } else { place };
                } else {
                    marks ^= 1u32 << next_bit(marks, backwards);
                }
            }
            let rank = warp::reduce_to_all::<u32>(own, layout.width, Operator::MIN);
            if rank != NO_PLACE {
                let place = if backwards { comptime!(layout.items()) - rank } else { rank };
                let miss = find_miss(items, needles, first + place as usize, span, parameter, spec);
                if miss >= span {
                    found = place;
                } else if comptime!(matches!(spec.quarry, Quarry::Run(_))) {
                    // No run that starts up to the miss can be long enough.
                    marks &= !Marks::first(place + miss as u32 + 1, layout).word();
                } else {
                    suspect = miss;
                    marks ^= select(own == rank, 1u32 << (next_bit(marks, backwards) % 32), 0u32);
                }
            }
        }
        if (found != NO_PLACE) & (lane() == 0) {
            let index = first + found as usize;
            fetch_max::<u64>(best, 0usize, !(if backwards { all - index } else { index } as u64));
        }
        let drawn = (warps + shuffle::<u64>(ticket, 0u32) as usize) * turns_per_ticket as usize;
        let next = select(turns_left == 0, drawn, turn + 1);
        turn = select(is_beaten | (found != NO_PLACE), stretches, next);
        turns_left = select(turns_left == 0, turns_per_ticket, turns_left);
    }
}

#[cube]
fn next_bit(marks: u32, #[comptime] backwards: bool) -> u32 {
    if backwards { 31 - u32::leading_zeros(marks) } else { u32::trailing_zeros(marks) }
}

#[cube]
fn place_of(bit: u32, #[comptime] layout: Layout) -> u32 {
    bit / layout.run_len * comptime!(layout.round_len())
        + lane() * layout.run_len
        + (bit & comptime!(layout.run_len - 1))
}

/// The word of marks on the items at which a match may start.
#[cube]
fn candidates(
    items: &Reader<Key>,
    held: &Runs<Key>,
    needles: &Reader<Key>,
    table: &[u32],
    first: usize,
    len: u32,
    all: usize,
    needle_count: usize,
    parameter: &Literal,
    #[comptime] spec: Spec,
) -> u32 {
    let (layout, element) = comptime!((spec.layout, spec.recipes[0].element()));
    let mut marks = Marks::none(layout);
    match spec.quarry {
        Quarry::Adjacent => {
            let after = edge::<Key>(items, first, all, Side::Right, layout);
            let ends = Marks::discontinuities::<Key>(
                held,
                len,
                after,
                Side::Right,
                element,
                spec.equality,
                layout,
            );
            marks.words[0] = !ends.words[0];
        }
        Quarry::Run(test) => {
            // If a run starts at an item that follows a passing one, an earlier run does too.
            let passing = Marks::passing::<Key>(held, len, parameter, element, test, layout);
            marks.words[0] = passing.without(&passing.beside(Side::Left)).word();
        }
        Quarry::Pattern { .. } => mark_equal(&mut marks, held, len, needles.get(0usize), spec),
        Quarry::AnyKey { is_hashed } => {
            if is_hashed {
                key_set::mark_members(&mut marks, held, needles, table, element, layout);
            } else {
                for needle in 0..needle_count {
                    mark_equal(&mut marks, held, len, needles.get(needle), spec);
                }
            }
        }
    }
    marks.and(&Marks::first(len, layout)).word()
}

#[cube]
fn mark_equal(marks: &mut Marks, held: &Runs<Key>, len: u32, needle: Key, #[comptime] spec: Spec) {
    let element = comptime!(spec.recipes[0].element());
    #[unroll]
    for run in 0..spec.layout.runs {
        if (held.place(run) < len) | comptime!(spec.equality.is_total()) {
            #[unroll]
            for item in 0..spec.layout.run_len {
                marks.set_if(
                    run,
                    item,
                    relates::<Key>(held.get(run, item), needle, element, spec.equality),
                );
            }
        }
    }
}

/// Whether item number `offset` of a match that starts at `start` is as it should be.
#[cube]
fn fits(
    items: &Reader<Key>,
    needles: &Reader<Key>,
    start: usize,
    offset: usize,
    parameter: &Literal,
    #[comptime] spec: Spec,
) -> bool {
    let element = comptime!(spec.recipes[0].element());
    match spec.quarry {
        Quarry::Run(test) => passes::<Key>(items.get(start + offset), parameter, element, test),
        Quarry::Pattern { .. } => {
            relates::<Key>(items.get(start + offset), needles.get(offset), element, spec.equality)
        }
        _ => true.runtime(),
    }
}

#[cube]
fn is_plausible(
    items: &Reader<Key>,
    needles: &Reader<Key>,
    start: usize,
    span: usize,
    suspect: usize,
    parameter: &Literal,
    #[comptime] spec: Spec,
) -> bool {
    let mut holds = fits(items, needles, start, suspect, parameter, spec);
    let mut offset = 1usize;
    while holds & (offset < usize::min(span, CHECKED_ALONE)) {
        holds = fits(items, needles, start, offset, parameter, spec);
        offset += 1;
    }
    holds
}

/// An item that spoils a plausible match, or at least `span` if none does. For a whole warp.
#[cube]
fn find_miss(
    items: &Reader<Key>,
    needles: &Reader<Key>,
    start: usize,
    span: usize,
    parameter: &Literal,
    #[comptime] spec: Spec,
) -> usize {
    let lanes = comptime!(spec.layout.width as usize);
    let mut checked = CHECKED_ALONE.runtime();
    let mut miss = span;
    while checked < miss {
        let mut own = span;
        #[unroll]
        for step in 0..8usize {
            let offset =
                usize::min(checked + lane() as usize + comptime!((7 - step) * lanes), span - 1);
            own = select(fits(items, needles, start, offset, parameter, spec), own, offset);
        }
        let missing = ballot(own < span);
        let any =
            shuffle::<u64>(own as u64, u32::trailing_zeros(missing) % comptime!(lanes as u32));
        miss = any as usize;
        checked = select(missing != 0, span, checked + comptime!(8 * lanes));
    }
    miss
}
