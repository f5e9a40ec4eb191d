//! Finding the first or last place where something is: the calls.
//!
//! Warps sweep the items in order and stop once one of them has a better place. The best so far is
//! a word on the device, which a last, tiny kernel turns into the result and clears.

mod kernel;
mod key_set;
mod long_runs;

use super::arguments::check_counts;
use super::tiling::{self, Number};
use crate::block::Layout;
use crate::comparison::{Comparison, Relation};
use crate::fused::{Expression, InPlace, Recipe, Sink, Source, Writer, check_apart, shapes};
use crate::predicate::Predicate;
use cubecl::prelude::*;
use kernel::{Quarry, SHARED_WORDS, Spec, TICKETS};
use serde::{Deserialize, Serialize};
use std::any::Any;
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Bits, Length, Slot};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, Element, ElementType, RawBuffer, Result, require};

/// A search for one place among the items. Its result is that index, or else the number of items.
///
/// The time it takes grows with the items up to that place, not with all. Items are equal as by
/// [`Comparison::EQUAL`], unless [`equal_by`](Self::equal_by) says otherwise.
///
/// ```
/// use warpsmith_primitives::Find;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (text, word) = (device.upload(b"to be or not to be")?, device.upload(b"be")?);
/// let index = device.alloc::<u32>(1)?;
/// Find::last_match(&word).run(&device, &text, &index)?;
/// assert_eq!(device.download(&index)?, [16]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Find<T> {
    search: Search,
    element: PhantomData<T>,
}

#[derive(Clone, Debug)]
struct Search {
    quarry: Quarry,
    equality: Relation,
    /// A pattern, or a set of keys.
    needles: Expression,
    /// The items that a match covers.
    span: usize,
    parameter: Bits,
}

impl<T: Element> Find<T> {
    fn new(quarry: Quarry, needles: Expression, span: usize, parameter: Bits) -> Self {
        let search = Search { quarry, equality: Relation::Equal, needles, span, parameter };
        Self { search, element: PhantomData }
    }

    /// The first item of which `predicate` holds.
    pub fn first(predicate: Predicate<T>) -> Self {
        Self::run_of(1, predicate)
    }

    /// The first of `count` items in a row of which `predicate` holds; for none, 0. Beyond a few
    /// hundred, all items are read.
    pub fn run_of(count: usize, predicate: Predicate<T>) -> Self {
        Self::new(Quarry::Run(predicate.test), Expression::NOTHING, count, predicate.parameter)
    }

    /// The first item that equals the next.
    pub fn adjacent() -> Self {
        Self::new(Quarry::Adjacent, Expression::NOTHING, 1, Bits::ZERO)
    }

    /// The first item that equals any of `keys`. Many keys go into a hash table, unless the equality
    /// is your own.
    pub fn first_of(keys: impl Into<Source<T>>) -> Self {
        Self::new(Quarry::AnyKey { is_hashed: false }, keys.into().raw, 1, Bits::ZERO)
    }

    /// Where `pattern` first occurs; an empty one at 0.
    ///
    /// Items that nearly match it at many places, each time failing at another item, take time in
    /// proportion to its length.
    pub fn first_match(pattern: impl Into<Source<T>>) -> Self {
        let pattern = pattern.into();
        let span = pattern.len();
        Self::new(Quarry::Pattern { backwards: false }, pattern.raw, span, Bits::ZERO)
    }

    /// Where `pattern` last occurs; an empty one at the end.
    pub fn last_match(pattern: impl Into<Source<T>>) -> Self {
        let mut find = Self::first_match(pattern);
        find.search.quarry = Quarry::Pattern { backwards: true };
        find
    }

    /// Compares by `equality(item, other)`, where the other is the next item, a key or of the pattern.
    pub fn equal_by(mut self, equality: Comparison<T::Value>) -> Self {
        self.search.equality = equality.relation;
        self
    }

    /// Queues the search. `index` is one `u32` or `u64`.
    pub fn run<Index: Element>(
        &self,
        device: &Device,
        items: impl Into<Source<T>>,
        index: impl Into<Sink<Index>>,
    ) -> Result {
        self.search.run(device, &items.into().raw, &index.into().raw)
    }
}

impl Search {
    fn run(&self, device: &Device, items: &Expression, index: &Expression) -> Result {
        check_counts(index, 1, items.len)?;
        check_apart(device, &[items, &self.needles, index], InPlace::Refused)?;
        require!(
            self.needles.extent().count.is_none(),
            "a pattern or a set of keys cannot have a count on the device"
        );
        let bytes = size_of::<[u64; SHARED_WORDS]>();
        let scratch = device.persistent_scratch("best place", bytes)?;
        let best = scratch.bytes().slice(..bytes)?.reinterpret(ElementType::U64)?;
        let backwards = self.quarry == Quarry::Pattern { backwards: true };
        let searched = self.sweep(device, items, &best).and_then(|()| {
            let (spec, is_at_start) = (Conclusion(index.recipe), self.span == 0 && !backwards);
            let arguments =
                (&best, index, items.extent(), u32::from(backwards), u32::from(is_at_start));
            // SAFETY: `best` holds the shared words, and `index` one item.
            unsafe { device.launch(conclude::expand, 1, arguments, spec) }
        });
        drop(scratch);
        // A search that stops half-way leaves words that the next expects to be zero.
        searched.inspect_err(|_| device.release_scratch())
    }

    fn sweep(&self, device: &Device, items: &Expression, best: &RawBuffer) -> Result {
        if !(1..=items.len).contains(&self.span) {
            return Ok(());
        }
        let problem = tiling::problem_of(items, None);
        let config: FindConfig = device.config(problem)?;
        let (capabilities, threads) = (device.capabilities(), config.threads_per_block);
        let run_len = tiling::run_len(&problem);
        let layout = Layout { width: capabilities.lanes, runs: config.runs_per_thread, run_len };
        if let Quarry::Run(test) = self.quarry
            && self.span >= layout.items() as usize
        {
            return long_runs::sweep(
                device,
                items,
                (test, self.parameter),
                self.span,
                best,
                threads,
                layout,
            );
        }
        let is_hashed = matches!(self.quarry, Quarry::AnyKey { .. })
            && key_set::suits(&self.needles, self.equality);
        let table = is_hashed.then(|| key_set::build(device, &self.needles)).transpose()?;
        let quarry = if is_hashed { Quarry::AnyKey { is_hashed } } else { self.quarry };
        let spec = Spec {
            recipes: [items.recipe, self.needles.recipe],
            quarry,
            equality: self.equality,
            threads,
            layout,
        };
        let tiles = items.len.div_ceil((layout.items() * threads / layout.width) as usize);
        let blocks =
            tiles.min((capabilities.multiprocessors * config.blocks_per_multiprocessor) as usize);
        let table = table.as_ref().map_or(best, |(_, table)| table);
        let arguments = (
            items,
            &self.needles,
            table,
            best,
            items.extent(),
            self.needles.len,
            self.span,
            blocks,
            config.turns_per_ticket.min(tiles.div_ceil(blocks) as u32),
            self.parameter,
        );
        // SAFETY: a match is looked for only where its span fits, and the table holds indices of keys.
        unsafe { device.launch(kernel::sweep_items::expand, blocks, arguments, spec) }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct FindConfig {
    threads_per_block: u32,
    runs_per_thread: u32,
    blocks_per_multiprocessor: u32,
    /// A warp sweeps so many stretches before it asks which are next.
    turns_per_ticket: u32,
}

impl Config for FindConfig {
    const KERNEL: &str = "find";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let runs = if problem.size_class <= 20 { 1 } else { 4 };
        Self {
            threads_per_block: tiling::threads_of(8, device),
            runs_per_thread: runs.min(32 / tiling::run_len(problem)),
            blocks_per_multiprocessor: 4,
            turns_per_ticket: 4,
        }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let shapes = [(8, 4), (8, 6), (8, 8), (16, 2), (16, 3)].into_iter();
        let with_runs = |(warps, blocks_per_multiprocessor): (u32, u32)| {
            let threads_per_block = warps * device.lanes;
            [1, 2, 4, 8].map(|runs_per_thread| Self {
                threads_per_block,
                runs_per_thread,
                blocks_per_multiprocessor,
                turns_per_ticket: 16 / runs_per_thread,
            })
        };
        shapes.flat_map(with_runs).collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        tiling::check_range(
            "runs_per_thread",
            self.runs_per_thread,
            32 / tiling::run_len(problem),
        )?;
        tiling::check_range("turns_per_ticket", self.turns_per_ticket, 64)?;
        tiling::check_range("blocks_per_multiprocessor", self.blocks_per_multiprocessor, 32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Conclusion(Recipe);

impl Specialization for Conclusion {
    fn threads_per_block(&self) -> u32 {
        1
    }

    fn bind_types(&self, scope: &Scope) {
        Number::bind(scope, self.0.element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&[self.0])
    }
}

/// `best` holds the inverted distance from where the sweep began, or 0.
#[cube]
fn conclude(
    best: &mut [u64],
    index: &Writer<Number>,
    length: &mut Length,
    backwards: u32,
    is_at_start: u32,
    #[comptime] _spec: Conclusion,
) {
    let all = length.get() as u64;
    let found = select(backwards != 0, all - !best[0], !best[0]);
    let otherwise = select(is_at_start != 0, 0u64, all);
    index.put(0usize, Number::cast_from(select(best[0] != 0, found, otherwise)));
    best[0] = 0;
    best[TICKETS] = 0;
}
