//! The reduction of runs of equal keys: a run's first item gives its key, and its last its fold.

use crate::block::Side;
use crate::comparison::{Relation, relates};
use crate::device::arguments::{check_beside, check_counts};
use crate::device::edges::edge;
use crate::device::folding::{Folding, Seed, Start};
use crate::device::marks::{Marks, run_place};
use crate::device::single_pass::{
    self, Chain, Count, Counter, Link, Needs, Pass, Place, Ranks, Restart, Staging, Stretch, Tiling,
};
use crate::device::tiling::{self, Input, Key, Named, Number, Output, Value};
use crate::fused::{Expression, InPlace, Reader, Recipe, Writer, check_apart, shapes};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle};
use warpsmith_runtime::kernel::{Dynamic, Faults, Length, MayFault, Slot, from_value, lane};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Device, Result};

/// What the runs give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::device) enum Wanted {
    /// Each its first key, and its fold.
    Folds,
    /// Those of two items or more their first index, and their fold.
    NonTrivial,
}

pub(in crate::device) struct ByKey {
    /// Keys and values.
    pub inputs: [Expression; 2],
    /// Each run's label and fold, and the number of runs.
    pub outputs: [Expression; 3],
    pub equality: Relation,
    pub wanted: Wanted,
    pub folding: Folding,
    pub start: Start,
}

impl ByKey {
    pub fn run(&self, device: &Device) -> Result {
        let Self { inputs: [keys, values], outputs: [labels, folds, count], folding, .. } = self;
        check_beside(keys, values, "values")?;
        check_counts(count, 1, keys.len)?;
        check_apart(device, &[keys, values, labels, folds, count], InPlace::Refused)?;
        let widest =
            [folding.value, labels.element()].into_iter().max_by_key(|element| element.size());
        let problem = tiling::problem_of(keys, widest);
        let tiling = match values.recipe.is_made_up() {
            true => single_pass::tiling::<OfKeys>(device, problem)?,
            false => single_pass::tiling::<OfPairs>(device, problem)?,
        };
        let links = [Link::of_counts(keys.len, 0), Link::of_folds(*folding, true, 1)];
        let may_fault = MayFault(labels.len.min(folds.len) < keys.len);
        single_pass::run(
            device,
            keys.extent(),
            tiling,
            &links,
            |tiling, tiles, [counted, folded]| {
                let recipes =
                    [keys, values, labels, folds, count].map(|expression| expression.recipe);
                let (equality, wanted, has_initial) =
                    (self.equality, self.wanted, self.start.is_initial);
                let spec = Spec {
                    recipes,
                    equality,
                    wanted,
                    folding: *folding,
                    has_initial,
                    links,
                    tiling,
                };
                let arguments = (
                    keys,
                    values,
                    labels,
                    folds,
                    count,
                    counted,
                    folded,
                    keys.extent(),
                    self.start,
                    may_fault,
                );
                // SAFETY: keys and values have one length, which bounds the reads; writes are clamped to
                // each output; and the mailboxes have the slots of all tiles.
                unsafe { device.launch(reduce_runs::expand, tiles, arguments, spec) }
            },
        )
    }
}

#[derive(Clone, Copy)]
struct OfKeys;

impl Named for OfKeys {
    const KERNEL: &str = "run_length_encode";
}

impl Pass for OfKeys {
    fn needs(problem: &Problem) -> Needs {
        let value = problem.second.unwrap_or(problem.element).size();
        Needs { loaded: problem.element.size(), kept: 0, staged: value, value, is_segmented: true }
    }
}

#[derive(Clone, Copy)]
struct OfPairs;

impl Named for OfPairs {
    const KERNEL: &str = "reduce_by_key";
}

impl Pass for OfPairs {
    const RUN_BYTES: &[u32] = &[16, 32, 64];
    const LARGE: (u32, u32) = (8, 192);

    fn needs(problem: &Problem) -> Needs {
        let needs = OfKeys::needs(problem);
        Needs { loaded: needs.loaded + needs.value, kept: needs.value, ..needs }
    }
}

type Label = Dynamic<Wanted>;
/// Room for a label or a fold.
type Staged = Dynamic<Spec>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    /// Of the keys, values, labels, folds and count.
    recipes: [Recipe; 5],
    equality: Relation,
    wanted: Wanted,
    folding: Folding,
    has_initial: bool,
    links: [Link; 2],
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
        let [key, _, label, fold, count] = self.recipes.map(Recipe::element);
        self.folding.bind_types(scope);
        self.links[0].bind_count(scope);
        Key::bind(scope, key);
        Label::bind(scope, label);
        Number::bind(scope, count);
        Staged::bind(scope, if label.size() > fold.size() { label } else { fold }.bits());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
fn reduce_runs(
    keys: &Reader<Key>,
    values: &Reader<Input>,
    labels: &Writer<Label>,
    folds: &Writer<Output>,
    count: &Writer<Number>,
    counted: &mut [u64],
    folded: &mut [u64],
    length: &mut Length,
    seed: &Seed,
    faults: &mut Faults,
    #[comptime] spec: Spec,
) {
    let (tiling, folding) = comptime!((spec.tiling, spec.folding));
    let (layout, element) = comptime!((tiling.layout, spec.recipes[0].element()));
    let count_chain = Chain::<Count>::open(counted, comptime!(spec.links[0]), tiling);
    let mut chain = Chain::<Value>::open(folded, comptime!(spec.links[1]), tiling);
    let place = Place::new(length, tiling);
    let mut held = keys.load(place.first, place.len, layout);
    let items = values.load(place.first, place.len, layout);
    let before = edge::<Key>(keys, place.first, place.all, Side::Left, layout);
    let after = edge::<Key>(keys, place.first, place.all, Side::Right, layout);
    place.prefetch::<Key>(keys);
    place.prefetch::<Input>(values);

    let starts = Marks::discontinuities::<Key>(
        &held,
        place.len,
        before,
        Side::Left,
        element,
        spec.equality,
        layout,
    );
    let (last_run, last_item) = comptime!((layout.runs - 1, layout.run_len - 1));
    let mut joins_next_warp = false;
    if after.exists & (lane() == comptime!(layout.width - 1)) {
        joins_next_warp =
            relates::<Key>(held.get(last_run, last_item), after.value, element, spec.equality);
    }
    let present = Marks::first(place.len, layout);
    let mut joined = present.without(&starts).beside(Side::Right);
    joined.set_if(last_run, last_item, joins_next_warp);
    let ends = present.without(&joined);
    let comes_in = shuffle::<u32>(!starts.get(0u32, 0u32) as u32, 0u32) & (place.len != 0) as u32;
    let goes_on = (ballot(joins_next_warp) != 0) as u32;
    let is_all = comptime!(spec.wanted == Wanted::Folds);
    let heads = if is_all { starts.and(&starts) } else { starts.without(&ends) };
    let tails = if is_all { ends.and(&ends) } else { ends.without(&starts) };
    held.repack();

    let head_ranks = Ranks::of(&heads, layout);
    let mut staging = Staging::<Staged>::new(true, tiling);
    if is_all {
        staging.fill::<Key>(&held, &heads, &head_ranks, 0u32);
    } else {
        #[unroll]
        for run in 0..layout.runs {
            let mut indices = Sequence::<Label>::new();
            #[unroll]
            for item in 0..layout.run_len {
                indices
                    .push(Label::cast_from(place.first + (run_place(run, layout) + item) as usize));
            }
            staging.fill_run::<Label>(&indices, &heads, &head_ranks, 0u32, run);
        }
    }
    let initial = seed.initial(folding).value;
    let mut counter = Counter::new(count_chain, head_ranks.total, tiling);
    let restart = comptime!(Restart::new(true, spec.has_initial));
    let mut stretch = Stretch::new(items, heads, initial, &place, folding, restart, tiling);
    stretch.repack(comptime!(spec.recipes[1].is_made_up()));
    let prefixes = stretch.fold(&place);
    counter.pass_on(counted, &place);
    chain.pass_on(folded, prefixes.warps.total, true);

    if comptime!(tiling.concludes()) {
        let tail_ranks = head_ranks.of_tails(&starts, comes_in, goes_on);
        sync_cube();
        let first_head = counter.before_warp(&place);
        staging.flush::<Label>(0u32, head_ranks.total, labels, first_head, faults, false);

        let before_warp =
            chain.prefix(&place).then(prefixes.warps.before, comptime!(folding.operator()));
        stretch.repack(comptime!(spec.recipes[1].is_made_up()));
        #[unroll]
        for run in 0..layout.runs {
            let running = stretch.running(&prefixes, before_warp, run, true);
            let mut results = Sequence::<Output>::new();
            #[unroll]
            for item in 0..running.len() {
                results.push(from_value::<Value, Output>(running[item], folding.output));
            }
            staging.fill_run::<Output>(&results, &tails, &tail_ranks, 0u32, run);
        }
        let first_tail = first_head - comes_in as usize;
        staging.flush::<Output>(0u32, tail_ranks.total, folds, first_tail, faults, false);
        if place.reports() {
            count.put(0usize, Number::cast_from(counter.through_tile(&place)));
        }
    }
}
