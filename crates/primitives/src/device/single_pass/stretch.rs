//! The scan of one tile: fold it, learn what came before, then go over it again from there.

use super::{Place, Tiling};
use crate::block::{self, Runs, share};
use crate::device::folding::{Folding, lift};
use crate::device::marks::Marks;
use crate::device::tiling::{Input, Value};
use crate::fold::{Fold, Scanned};
use crate::operator::combine;
use crate::warp;
use cubecl::prelude::*;

/// What a fold does at the first item of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::device) enum Restart {
    /// There are no segments.
    Never,
    FromItem,
    FromInitial,
}

impl Restart {
    pub fn new(segmented: bool, has_initial: bool) -> Self {
        match (segmented, has_initial) {
            (false, _) => Self::Never,
            (true, false) => Self::FromItem,
            (true, true) => Self::FromInitial,
        }
    }
}

/// One lane's share of its warp's items.
#[derive(CubeType)]
pub(in crate::device) struct Stretch {
    items: Runs<Input>,
    first: usize,
    /// The warp's items that the operator may see.
    len: u32,
    /// On the items that start a segment, each of which `initial` is folded into.
    heads: Marks,
    initial: Value,
    #[cube(comptime)]
    has_initial: bool,
    #[cube(comptime)]
    folding: Folding,
    #[cube(comptime)]
    segmented: bool,
    #[cube(comptime)]
    tiling: Tiling,
}

/// The folds of what comes before each run within its warp, and before each warp within its tile.
#[derive(CubeType)]
pub(in crate::device) struct Prefixes {
    before_run: Sequence<Fold<Value>>,
    pub warps: Scanned<Value>,
}

#[cube]
impl Stretch {
    /// `restart` says whether `heads` and `initial` count.
    pub fn new(
        items: Runs<Input>,
        heads: Marks,
        initial: Value,
        place: &Place,
        #[comptime] folding: Folding,
        #[comptime] restart: Restart,
        #[comptime] tiling: Tiling,
    ) -> Stretch {
        // Built-in operators may as well run over the padding, which spares them all checks.
        let is_total = comptime!(folding.operator().is_total());
        let len = if is_total { comptime!(tiling.layout.items()).runtime() } else { place.len };
        Stretch {
            items,
            first: place.first,
            len,
            heads,
            initial,
            has_initial: comptime!(restart == Restart::FromInitial),
            folding,
            segmented: comptime!(restart != Restart::Never),
            tiling,
        }
    }

    /// For all threads. One barrier.
    pub fn fold(&self, place: &Place) -> Prefixes {
        let layout = comptime!(self.tiling.layout);
        let operator = comptime!(self.folding.operator_in_order());
        let mut before_run = Sequence::<Fold<Value>>::new();
        let mut total = Fold::<Value>::empty();
        #[unroll]
        for run in 0..layout.runs {
            let round_len =
                share(self.len, comptime!(run * layout.round_len()), comptime!(layout.round_len()));
            let lanes_with_items = (round_len + comptime!(layout.run_len - 1)) / layout.run_len;
            let round = warp::scan::<Value>(
                self.fold_run(run),
                lanes_with_items,
                layout.width,
                self.segmented,
                operator,
            );
            before_run.push(total.then(round.before, operator));
            total = total.then(round.total, operator);
        }
        let threads = comptime!(self.tiling.threads);
        let count = if comptime!(self.folding.operator().is_total()) {
            comptime!(threads / layout.width).runtime()
        } else {
            place.warps_with_items()
        };
        let warps = block::scan_warps::<Value>(total, count, threads, self.segmented, operator);
        let total = Fold::<Value>::new(warps.total.value, place.tile_len != 0, warps.total.closed);
        let warps = Scanned::<Value> { before: warps.before, total };
        Prefixes { before_run, warps }
    }

    /// Call it between the two passes, so that nothing of the first holds registers meanwhile. Items
    /// that `are_made_up` hold none anyway.
    pub fn repack(&mut self, #[comptime] are_made_up: bool) {
        self.heads.repack();
        if comptime!(!are_made_up) {
            self.items.repack();
        }
    }

    /// For each item of a run, the fold up to it, given that of all before the warp. An exclusive
    /// scan has an initial value.
    pub fn running(
        &self,
        prefixes: &Prefixes,
        before_warp: Fold<Value>,
        #[comptime] run: u32,
        #[comptime] inclusive: bool,
    ) -> Sequence<Value> {
        let operator = comptime!(self.folding.operator_in_order());
        let mut fold = before_warp.then(prefixes.before_run[comptime!(run as usize)], operator);
        let mut values = Sequence::new();
        #[unroll]
        for index in 0..comptime!(self.tiling.layout.run_len) {
            let item = self.item(run, index);
            let before = select(item.closed, self.initial, fold.value);
            let after = fold.then(item, operator);
            values.push(if inclusive { after.value } else { before });
            fold = after;
        }
        values
    }

    /// An item as an operand.
    pub fn value(&self, #[comptime] run: u32, #[comptime] index: u32) -> Value {
        let place = self.items.place(run) + index;
        lift(self.items.get(run, index), self.first + place as usize, self.folding)
    }

    fn item(&self, #[comptime] run: u32, #[comptime] index: u32) -> Fold<Value> {
        let operator = comptime!(self.folding.operator());
        let exists = if comptime!(operator.is_total()) {
            true.runtime()
        } else {
            self.items.place(run) + index < self.len
        };
        let mut item = Fold::<Value>::new(self.value(run, index), exists, false);
        if comptime!(self.segmented) {
            item.closed = exists & self.heads.get(run, index);
            if item.closed & comptime!(self.has_initial) {
                item.value = combine::<Value>(self.initial, item.value, operator);
            }
        }
        item
    }

    fn fold_run(&self, #[comptime] run: u32) -> Fold<Value> {
        let mut fold = self.item(run, 0u32);
        #[unroll]
        for index in 1..comptime!(self.tiling.layout.run_len) {
            fold = fold.then(self.item(run, index), comptime!(self.folding.operator_in_order()));
        }
        if comptime!(self.segmented) {
            fold.closed = self.heads.of_run(run) != 0;
        }
        fold
    }
}
