//! Where the least or greatest item is: a reduction over (rank, index) pairs.

use super::arguments::check_index_type;
use super::reduce::{Goal, launch};
use crate::function::Function;
use crate::operator::Rule;
use crate::ordinal::{float_in_order, is_nan, sign_bit};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::kernel::words::{from_words, to_words, word_count};
use warpsmith_runtime::{Buffer, Device, Element, ElementType, Field, RawBuffer, Result, require};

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
        input: &Buffer<In>,
        indices: &Buffer<Index>,
    ) -> Result {
        self.run_raw(device, input, indices)
    }

    fn run_raw(&self, device: &Device, input: &RawBuffer, indices: &RawBuffer) -> Result {
        let (element, row_len) = (input.element(), self.row_len.unwrap_or(input.len()));
        require!(
            element.is_number() || element == ElementType::Bool,
            "{element} items have no least or greatest"
        );
        require!(row_len > 0 || indices.is_empty(), "there is no least or greatest of no items");
        check_index_type(indices.element(), row_len)?;
        let candidates =
            Candidates { least: self.least, wide: element.size() > 4 || row_len as u64 > 1 << 32 };
        launch(
            device,
            input,
            indices,
            Goal::Index(candidates),
            self.row_len,
            (false, Bits::default()),
        )
    }
}

/// The form of a candidate: its rank above its index, in one `u64` or two. The least one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Candidates {
    least: bool,
    wide: bool,
}

impl Candidates {
    pub fn element(self) -> ElementType {
        if self.wide { ElementType::Record(Field::U64, 2) } else { ElementType::U64 }
    }

    pub fn rule(self) -> Rule {
        if self.wide {
            Rule::Custom { function: Function::binary(lesser::expand), commutes: true }
        } else {
            Rule::Min
        }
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
    let ordered = if comptime!(element.is_float()) {
        float_in_order::<W>(bits, element)
    } else if comptime!(element.is_signed_integer()) {
        bits ^ sign_bit::<W>(element)
    } else {
        bits
    };
    if comptime!(!least) {
        !ordered
    } else if comptime!(element.is_float()) {
        select(is_nan::<W>(bits, element), W::new(0), ordered)
    } else {
        ordered
    }
}
