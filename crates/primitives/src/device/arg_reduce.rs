//! Where the least or greatest item is: a reduction over (rank, index) pairs.

use super::arguments::check_index_type;
use super::folding::{Folding, Goal, Start};
use super::{Segments, reduce};
use crate::function::Function;
use crate::fused::{Expression, Sink, Source};
use crate::operator::Rule;
use crate::ordinal::{in_order, is_nan};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::words::{from_words, to_words, word_count};
use warpsmith_runtime::{Device, Element, ElementType, Field, Result, require};

/// The index of the least or greatest item of a buffer, or within each of its rows.
///
/// Ties go to the lowest index, -0 equals +0, and a NaN wins over any number. No items are an
/// error; a count on the device that turns out to be zero gives index 0.
///
/// ```
/// use warpsmith_primitives::ArgReduce;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (input, index) = (device.upload(&[2.0f32, 7.0, 7.0])?, device.alloc::<u32>(1)?);
/// ArgReduce::max().run(&device, &input, &index)?;
/// assert_eq!(device.download(&index)?, [1]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ArgReduce {
    least: bool,
    row_len: Option<usize>,
}

impl ArgReduce {
    /// Finds the least item.
    pub fn min() -> Self {
        Self { least: true, row_len: None }
    }

    /// Finds the greatest item.
    pub fn max() -> Self {
        Self { least: false, row_len: None }
    }

    /// Searches each `len` items apart.
    pub fn row_len(self, len: usize) -> Self {
        Self { row_len: Some(len), ..self }
    }

    /// Queues the search. `indices` has one `u32` or `u64` for each row.
    pub fn run<In: Element, Index: Element>(
        &self,
        device: &Device,
        input: impl Into<Source<In>>,
        indices: impl Into<Sink<Index>>,
    ) -> Result {
        let (input, indices) = (input.into().raw, indices.into().raw);
        let row_len = self.row_len.unwrap_or(input.len);
        require!(row_len > 0 || indices.len == 0, "there is no least or greatest of no items");
        let folding = self.folding(&input, &indices, row_len)?;
        reduce::by_rows(device, &input, &indices, folding, self.row_len, Start::NONE)
    }

    /// Queues a search of each segment, for an index within it. An empty segment gives 0.
    pub fn run_segmented<In: Element, Index: Element>(
        &self,
        device: &Device,
        input: impl Into<Source<In>>,
        segments: &Segments,
        indices: impl Into<Sink<Index>>,
    ) -> Result {
        let (input, indices) = (input.into().raw, indices.into().raw);
        segments.check_instead_of(self.row_len)?;
        let folding = self.folding(&input, &indices, input.len)?;
        reduce::by_segments(device, &input, segments, &indices, folding, Start::NONE)
    }

    fn folding(&self, input: &Expression, indices: &Expression, len: usize) -> Result<Folding> {
        let element = input.element();
        require!(
            element.is_number() || element == ElementType::Bool,
            "{element} items have no least or greatest"
        );
        check_index_type(indices.element(), len)?;
        let wide = element.size() > 4 || len as u64 > 1 << 32;
        let candidates = Candidates { least: self.least, wide };
        let (output, value) = (indices.element(), candidates.element());
        Ok(Folding { input: element, output, value, goal: Goal::Index(candidates) })
    }
}

/// The form of a candidate: its rank above its index, in one `u64` or two. The least one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Candidates {
    least: bool,
    wide: bool,
}

impl Candidates {
    fn element(self) -> ElementType {
        if self.wide { ElementType::Record(Field::U64, 2) } else { ElementType::U64 }
    }

    pub fn rule(self) -> Rule {
        if self.wide {
            Rule::Custom { function: Function::binary(lesser::expand), commutes: true }
        } else {
            Rule::Min
        }
    }

    /// A cheaper rule for operands that come in the order of their indices.
    pub fn rule_in_order(self) -> Rule {
        let function = Function::binary(first_lesser::expand);
        if self.wide { Rule::Custom { function, commutes: false } } else { Rule::Min }
    }
}

type Wide = Vector<u64, Const<2>>;

#[cube]
fn lesser(first: Wide, then: Wide) -> Wide {
    let (first_rank, then_rank) = (first.extract(1usize), then.extract(1usize));
    let mut least = first;
    if (then_rank < first_rank)
        | ((then_rank == first_rank) & (then.extract(0usize) < first.extract(0usize)))
    {
        least = then;
    }
    least
}

#[cube]
fn first_lesser(first: Wide, then: Wide) -> Wide {
    select(then.extract(1usize) < first.extract(1usize), then, first)
}

#[cube]
pub(super) fn candidate<T: CubePrimitive, C: CubePrimitive>(
    item: T,
    index: usize,
    #[comptime] element: ElementType,
    #[comptime] form: Candidates,
) -> C {
    let bits = to_words::<T>(item);
    let mut words = Sequence::new();
    words.push(index as u32);
    if form.wide {
        words.push((index as u64 >> 32) as u32);
    }
    if comptime!(element.size() == 8) {
        let rank = rank::<u64>(from_words::<u64>(&bits, 0usize), element, form.least);
        words.push(rank as u32);
        words.push((rank >> 32) as u32);
    } else {
        words.push(rank::<u32>(bits[0], element, form.least));
        words.push(0u32);
    }
    from_words::<C>(&words, 0usize)
}

#[cube]
pub(super) fn index_of<C: CubePrimitive>(candidate: C) -> u64 {
    let words = to_words::<C>(candidate);
    let count = word_count::<C>();
    if comptime!(count == 2) { words[0] as u64 } else { from_words::<u64>(&words, 0usize) }
}

/// A number that is lower the more an item deserves to win.
#[cube]
fn rank<W: Int>(bits: W, #[comptime] element: ElementType, #[comptime] least: bool) -> W {
    let ordered = in_order::<W>(bits, element);
    if comptime!(!least) {
        !ordered
    } else if comptime!(element.is_float()) {
        select(is_nan::<W>(bits, element), W::new(0), ordered)
    } else {
        ordered
    }
}
