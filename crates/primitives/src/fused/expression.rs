//! A source or sink without its type: a recipe with its buffers and numbers.

use super::Recipe;
use crate::function::Function;
use crate::predicate::Test;
use smallvec::SmallVec;
use warpsmith_runtime::kernel::{Bits, Extent, FaultsExpand, LiteralExpand, MayFault};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result, require};

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub recipe: Recipe,
    pub len: usize,
    count: Option<RawBuffer>,
    /// Those of each step, then those of the steps below it: the order in which nodes declare them.
    operands: SmallVec<[Operand; 2]>,
}

#[derive(Clone, Debug)]
enum Operand {
    Buffer(Access),
    Literal(Bits),
    Faults,
}

#[derive(Clone, Debug)]
struct Access {
    buffer: RawBuffer,
    is_written: bool,
    /// Whether item `i` of the whole touches only item `i` of the buffer.
    is_in_step: bool,
}

impl Expression {
    pub const NOTHING: Self =
        Self { recipe: Recipe::Nothing, len: 0, count: None, operands: SmallVec::new_const() };

    pub fn reading(buffer: &RawBuffer) -> Self {
        Self { count: buffer.count().cloned(), ..Self::buffer(buffer, false) }
    }

    pub fn writing(buffer: &RawBuffer) -> Self {
        Self::buffer(buffer, true)
    }

    fn buffer(buffer: &RawBuffer, is_written: bool) -> Self {
        let access = Access { buffer: buffer.clone(), is_written, is_in_step: true };
        Self::leaf(Recipe::Buffer(buffer.element()), buffer.len(), [Operand::Buffer(access)])
    }

    pub fn counting(element: ElementType, start: Bits, step: Bits, len: usize) -> Self {
        Self::leaf(Recipe::Counting(element), len, [start, step].map(Operand::Literal))
    }

    /// The numbers `start`, `start + step` and so on, wrapping.
    pub fn indices(start: usize, step: usize, len: usize) -> Self {
        Self::counting(ElementType::U64, Bits::of(start as u64), Bits::of(step as u64), len)
    }

    pub fn constant(element: ElementType, value: Bits, len: usize) -> Self {
        Self::leaf(Recipe::Constant(element), len, [Operand::Literal(value)])
    }

    fn leaf(recipe: Recipe, len: usize, operands: impl IntoIterator<Item = Operand>) -> Self {
        Self { recipe, len, count: None, operands: operands.into_iter().collect() }
    }

    pub fn map(
        mut self,
        element: ElementType,
        function: Function,
        (parameter, bits): (ElementType, Bits),
    ) -> Self {
        self.recipe = Recipe::Map { element, function, parameter, inner: self.recipe.interned() };
        self.operands.insert(0, Operand::Literal(bits));
        self
    }

    pub(super) fn tested(mut self, test: Test, parameter: Bits) -> Self {
        self.recipe = Recipe::Tested { test, inner: self.recipe.interned() };
        self.operands.insert(0, Operand::Literal(parameter));
        self
    }

    pub fn zip(self, other: Self, element: ElementType, function: Function) -> Result<Self> {
        self.beside(other, |left, right| Recipe::Zip { element, function, left, right })
    }

    pub(super) fn tee(self, other: Self) -> Result<Self> {
        self.beside(other, |left, right| Recipe::Tee { left, right })
    }

    pub(super) fn masked(self, mask: Self, otherwise: Bits) -> Result<Self> {
        let mut masked = self.beside(mask, |inner, mask| Recipe::Masked { inner, mask })?;
        masked.operands.insert(0, Operand::Literal(otherwise));
        Ok(masked)
    }

    fn beside(
        mut self,
        other: Self,
        join: impl Fn(&'static Recipe, &'static Recipe) -> Recipe,
    ) -> Result<Self> {
        require!(self.len == other.len, "{} items cannot go beside {}", self.len, other.len);
        if let (Some(ours), Some(theirs)) = (&self.count, &other.count) {
            require!(ours.coincides(theirs), "items with different counts cannot go side by side");
        }
        self.recipe = join(self.recipe.interned(), other.recipe.interned());
        self.count = self.count.or(other.count);
        self.operands.extend(other.operands);
        Ok(self)
    }

    pub fn indexed(mut self, indices: Self) -> Result<Self> {
        let element = indices.element();
        require!(element.is_integer(), "indices are integers, not {element}");
        require!(self.count.is_none(), "give the count to the indices, not to what they index");
        for operand in &mut self.operands {
            if let Operand::Buffer(access) = operand {
                access.is_in_step = false;
            }
        }
        let own = [Operand::Literal(Bits::of(self.len as u64)), Operand::Faults];
        Ok(Self {
            recipe: Recipe::Indexed {
                inner: self.recipe.interned(),
                indices: indices.recipe.interned(),
            },
            operands: own.into_iter().chain(self.operands).chain(indices.operands).collect(),
            ..indices
        })
    }

    /// The same, with the count of `other`, which is as long.
    pub fn counted_like(self, other: &Self) -> Self {
        Self { count: other.count.clone(), ..self }
    }

    /// The same, with all the items that it has room for.
    pub fn uncounted(self) -> Self {
        Self { count: None, ..self }
    }

    pub fn element(&self) -> ElementType {
        self.recipe.element()
    }

    pub fn extent(&self) -> Extent<'_> {
        Extent { capacity: self.len, count: self.count.as_ref() }
    }

    fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Buffer(access) => Some(access),
            _ => None,
        })
    }

    /// Whether it reads anything that `output` writes.
    pub fn is_overwritten_by(&self, output: &Self) -> bool {
        let mut written = output.accesses().filter(|access| access.is_written);
        written.any(|written| self.accesses().any(|read| read.buffer.overlaps(&written.buffer)))
    }

    /// Whether all its buffers start on a boundary of so many bytes.
    pub fn is_aligned_to(&self, bytes: usize) -> bool {
        self.accesses().all(|access| access.buffer.is_aligned_to(bytes))
    }

    pub(super) fn push_operands<'a>(&'a self, arguments: &mut Arguments<'a>) {
        for operand in &self.operands {
            match operand {
                Operand::Buffer(access) => arguments.buffer(&access.buffer),
                Operand::Literal(bits) => Argument::<&LiteralExpand>::push(*bits, arguments),
                Operand::Faults => Argument::<&mut FaultsExpand>::push(MayFault(true), arguments),
            }
        }
    }
}

/// Whether an algorithm may write an output over an input that starts at the same place.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InPlace {
    Allowed,
    Refused,
}

/// Checks that the device has the types of one call's inputs and outputs, and that nothing which the
/// call writes overlaps anything else.
pub(crate) fn check_apart(device: &Device, all: &[&Expression], in_place: InPlace) -> Result {
    all.iter().try_for_each(|expression| device.check_type(expression.element()))?;
    let accesses = || all.iter().flat_map(|expression| expression.accesses());
    accesses().try_for_each(|access| device.check_type(access.buffer.element()))?;
    for (number, written) in accesses().enumerate().filter(|(_, access)| access.is_written) {
        // Blocks read a count when they start, by which time others may have written.
        let mut counts = all.iter().filter_map(|expression| expression.count.as_ref());
        require!(
            !counts.any(|count| count.overlaps(&written.buffer)),
            "the output overlaps the input's count"
        );
        let others = accesses().enumerate().filter(|&(other, _)| other != number);
        for (_, other) in others.filter(|(_, other)| other.buffer.overlaps(&written.buffer)) {
            require!(!other.is_written, "two outputs overlap");
            require!(
                in_place == InPlace::Allowed && written.is_in_step && other.is_in_step,
                "an input and an output overlap, and this call does not work in place"
            );
            require!(
                other.buffer.coincides(&written.buffer),
                "the input and the output overlap; use separate buffers, or one buffer for both"
            );
        }
    }
    Ok(())
}
