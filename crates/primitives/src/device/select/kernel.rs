//! The selection of one tile. Its parts wait in shared memory until it knows where they go.

use crate::block::Side;
use crate::comparison::Relation;
use crate::device::edges::edge;
use crate::device::marks::Marks;
use crate::device::single_pass::{Chain, Count, Counter, Link, Place, Ranks, Staging, Tiling};
use crate::device::tiling::{Input, Key, Number};
use crate::fused::{Reader, Recipe, Writer, shapes};
use crate::predicate::Test;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::{Dynamic, Faults, Length, Literal, Slot};
use warpsmith_runtime::launch::Specialization;

/// What selects an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Criterion {
    Flags,
    Test(Test),
    Heads(Relation),
}

/// What becomes of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rest {
    Dropped,
    /// They fill the first output from its end.
    Reversed,
    /// They go to the third.
    Apart,
    /// Those that pass go to the second, and the others to the third.
    Split(Test),
}

type Flag = Dynamic<Criterion>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    /// Of the kernel's readers and writers.
    pub recipes: [Recipe; 8],
    pub criterion: Criterion,
    pub rest: Rest,
    pub links: [Link; 2],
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
        let [key, value, flag, .., count] = self.recipes.map(Recipe::element);
        Key::bind(scope, key);
        Input::bind(scope, value);
        Flag::bind(scope, flag);
        Number::bind(scope, count);
        self.links[0].bind_count(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
pub(super) fn select_tiles(
    keys: &Reader<Key>,
    values: &Reader<Input>,
    flags: &Reader<Flag>,
    first: &Writer<Key>,
    second: &Writer<Key>,
    third: &Writer<Key>,
    selected_values: &Writer<Input>,
    counts: &Writer<Number>,
    mailbox: &mut [u64],
    second_mailbox: &mut [u64],
    length: &mut Length,
    parameter: &Literal,
    second_parameter: &Literal,
    faults: &mut Faults,
    #[comptime] spec: Spec,
) {
    let (tiling, element) = comptime!((spec.tiling, spec.recipes[0].element()));
    let (layout, has_values) = comptime!((tiling.layout, spec.recipes[1].exists()));
    let has_middle = comptime!(matches!(spec.rest, Rest::Split(_)));
    let chain = Chain::<Count>::open(mailbox, comptime!(spec.links[0]), tiling);
    let second_chain =
        Chain::<Count>::open_if(second_mailbox, has_middle, comptime!(spec.links[1]), tiling);
    let place = Place::new(length, tiling);
    let mut held = keys.load(place.first, place.len, layout);
    let held_values = values.load(place.first, place.len, layout);
    let held_flags = flags.load(place.first, place.len, layout);
    place.prefetch::<Key>(keys);
    place.prefetch::<Input>(values);
    place.prefetch::<Flag>(flags);

    let selected = match spec.criterion {
        Criterion::Flags => Marks::nonzero::<Flag>(&held_flags, place.len, layout),
        Criterion::Test(test) => {
            Marks::passing::<Key>(&held, place.len, parameter, element, test, layout)
        }
        Criterion::Heads(equality) => {
            let before = edge::<Key>(keys, place.first, place.all, Side::Left, layout);
            Marks::discontinuities::<Key>(
                &held,
                place.len,
                before,
                Side::Left,
                element,
                equality,
                layout,
            )
        }
    };
    let ranks = Ranks::of(&selected, layout);
    let mut staged = Staging::<Key>::new(true, tiling);
    let mut staged_values = Staging::<Input>::new(has_values, tiling);
    held.repack();
    staged.fill::<Key>(&held, &selected, &ranks, 0u32);
    if has_values {
        staged_values.fill::<Input>(&held_values, &selected, &ranks, 0u32);
    }
    if has_middle {
        held.repack();
    }
    let middle = match spec.rest {
        Rest::Split(test) => {
            Marks::passing::<Key>(&held, place.len, second_parameter, element, test, layout)
                .without(&selected)
        }
        _ => Marks::none(layout),
    };
    let mut in_middle = 0u32;
    if has_middle {
        let middle_ranks = Ranks::of(&middle, layout);
        held.repack();
        staged.fill::<Key>(&held, &middle, &middle_ranks, ranks.total);
        in_middle = middle_ranks.total;
    }
    let taken = ranks.total + in_middle;
    if comptime!(spec.rest != Rest::Dropped) {
        let rest = Marks::first(place.len, layout).without(&selected).without(&middle);
        held.repack();
        staged.fill::<Key>(&held, &rest, &Ranks::of(&rest, layout), taken);
    }

    let mut counter = Counter::new(chain, ranks.total, tiling);
    let mut middle_before = 0usize;
    let mut middle_count = 0usize;
    if has_middle {
        let mut second_counter = Counter::new(second_chain, in_middle, tiling);
        counter.pass_on(mailbox, &place);
        second_counter.pass_on(second_mailbox, &place);
        sync_cube();
        middle_before = second_counter.before_warp(&place);
        middle_count = second_counter.through_tile(&place);
    } else {
        counter.pass_on(mailbox, &place);
        sync_cube();
    }

    if comptime!(tiling.concludes()) {
        let before = counter.before_warp(&place);
        let rest_before = place.first - before - middle_before;
        staged.flush::<Key>(0u32, ranks.total, first, before, faults, false);
        if has_values {
            staged_values.flush::<Input>(0u32, ranks.total, selected_values, before, faults, false);
        }
        if has_middle {
            staged.flush::<Key>(ranks.total, in_middle, second, middle_before, faults, false);
        }
        if comptime!(spec.rest == Rest::Reversed) {
            staged.flush::<Key>(
                taken,
                place.len - taken,
                first,
                place.all - rest_before,
                faults,
                true,
            );
        } else if comptime!(spec.rest != Rest::Dropped) {
            staged.flush::<Key>(taken, place.len - taken, third, rest_before, faults, false);
        }

        if place.reports() {
            let count = counter.through_tile(&place);
            counts.put(0usize, Number::cast_from(count));
            if has_middle {
                counts.put(1usize, Number::cast_from(middle_count));
            }
            if comptime!(spec.recipes[5].exists()) {
                counts.put(counts.len - 1, Number::cast_from(place.all - count - middle_count));
            }
        }
    }
}
