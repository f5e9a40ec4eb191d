//! From a sample to its bin.

use super::MOST_COUNTERS;
use super::edges::{Bound, integer_limits, least_samples};
use crate::comparison::{Relation, relates};
use crate::device::tiling::Key;
use crate::fused::{Expression, Reader, ReaderExpand};
use crate::ordinal::is_nan;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::words::{from_words, join, to_words};
use warpsmith_runtime::kernel::{Bits, Literal, LiteralExpand, to_value};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result, parameter_struct, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Method {
    /// Integer arithmetic. `numbers` are the lower bound, the greatest distance from it, and the
    /// fraction of the bins for each integer, in two halves.
    Whole,
    /// Float arithmetic, and the table for samples near an edge. `numbers` are the lower bound, the
    /// bins for each unit, and the greatest error in bins.
    Estimated,
    /// A search in the table.
    Searched,
}

/// The argument for a [`Binner`].
#[derive(Clone, Debug)]
pub(super) struct Binning {
    pub method: Method,
    pub bins: u32,
    pub edges: Expression,
    numbers: [u64; 4],
    /// For [`Method::Whole`], the whole bins for each integer.
    quotient: u32,
}

impl Binning {
    pub fn even(
        device: &Device,
        element: ElementType,
        bins: usize,
        lower: Bound,
        upper: Bound,
    ) -> Result<Self> {
        let bins = check_bins(element, bins)?;
        Bound::check_range(lower, upper)?;
        if let (Some(lower), Some(upper), true) =
            (lower.whole(), upper.whole(), element.is_integer())
            && let (least, greatest) = integer_limits(element)
            && least <= lower
            && upper <= greatest + 1
        {
            return Ok(Self::whole(element, bins, lower, (upper - lower) as u128));
        }
        let table = least_samples(element, bins, lower, upper);
        let edges = Expression::reading(&device.upload(&table)?.reinterpret(element)?);
        let (lower, upper) = (lower.nearest(), upper.nearest());
        let (roundoff, tiny) = match element.size() {
            8 => (f64::EPSILON / 2.0, 1e-290),
            _ => (f64::from(f32::EPSILON) / 2.0, 1e-36),
        };
        let (scale, magnitude) = (f64::from(bins) / (upper - lower), lower.abs().max(upper.abs()));
        // The sample and both bounds are rounded, and so is each step after the difference.
        let error =
            1.5 * roundoff * (4.0 * magnitude * scale + 5.0 * f64::from(bins + 1)) + tiny * scale;
        let is_close = error < 0.25 && scale > tiny && magnitude < 1.0 / tiny;
        let method = if is_close { Method::Estimated } else { Method::Searched };
        Ok(Self {
            method,
            bins,
            edges,
            numbers: [lower, scale, error, 0.0].map(f64::to_bits),
            quotient: 0,
        })
    }

    /// The fraction is rounded up, by too little to carry any distance over an edge.
    fn whole(element: ElementType, bins: u32, lower: i128, width: u128) -> Self {
        let rest = u128::from(bins) % width;
        let (high, left) = ((rest << 64) / width, (rest << 64) % width);
        let fraction = match element.size() {
            8 => (high << 64) + (left << 64).div_ceil(width),
            _ => (rest << 64).div_ceil(width),
        };
        let numbers = [lower as u64, (width - 1) as u64, fraction as u64, (fraction >> 64) as u64];
        let quotient = (u128::from(bins) / width) as u32;
        Self { method: Method::Whole, bins, edges: Expression::NOTHING, numbers, quotient }
    }

    pub fn between(edges: &RawBuffer) -> Result<Self> {
        require!(edges.count().is_none(), "a histogram's edges cannot have a count on the device");
        let bins = check_bins(edges.element(), edges.len().saturating_sub(1))?;
        Ok(Self {
            method: Method::Searched,
            bins,
            edges: Expression::reading(edges),
            numbers: [0; 4],
            quotient: 0,
        })
    }

    /// What finding one sample's bin costs, in dependent steps.
    pub fn steps(&self) -> usize {
        if self.method == Method::Searched { self.bins.ilog2() as usize + 1 } else { 1 }
    }

    /// What the kernel computes in.
    pub fn bind_types(scope: &Scope, element: ElementType) {
        let real = if element.size() == 8 { ElementType::F64 } else { ElementType::F32 };
        scope.register_type::<Real>(real.stored().0);
    }
}

fn check_bins(element: ElementType, bins: usize) -> Result<u32> {
    require!(element.is_number(), "a histogram counts numbers, not {element} items");
    require!(
        (1..=MOST_COUNTERS).contains(&bins),
        "a histogram has 1 to {MOST_COUNTERS} bins, not {bins}"
    );
    Ok(bins as u32)
}

define_scalar!(Real);

/// It takes one shape.
#[derive(CubeType)]
pub(super) struct Binner {
    pub bins: u32,
    quotient: u32,
    edge_count: u32,
    numbers: Literal,
    /// The numbers as `f32`s, for devices that have no `f64`.
    singles: Literal,
    edges: Reader<Key>,
}

parameter_struct!(BinnerExpand { bins, quotient, edge_count, numbers, singles, edges });

impl<'a> Argument<'a, &'static BinnerExpand> for &'a Binning {
    fn push(self, arguments: &mut Arguments<'a>) {
        let singles = self.numbers.map(|bits| u64::from((f64::from_bits(bits) as f32).to_bits()));
        [self.bins, self.quotient, self.edges.len as u32]
            .iter()
            .for_each(|&word| arguments.scalar(word.into()));
        Argument::<&LiteralExpand>::push(Bits::of(self.numbers), arguments);
        Argument::<&LiteralExpand>::push(Bits::of(singles), arguments);
        Argument::<&ReaderExpand<Key>>::push(&self.edges, arguments);
    }
}

#[cube]
impl Binner {
    /// `bins` or more for a sample that is in none.
    pub fn bin(
        &self,
        sample: Key,
        #[comptime] element: ElementType,
        #[comptime] method: Method,
    ) -> u32 {
        if comptime!(method == Method::Estimated) {
            self.estimated(sample, element)
        } else if comptime!(method == Method::Searched) {
            self.searched(sample, element)
        } else if comptime!(element.size() == 8) {
            self.wide(sample)
        } else {
            self.narrow(sample)
        }
    }

    fn narrow(&self, sample: Key) -> u32 {
        let distance = u32::cast_from(sample) - self.numbers.quarter(0usize) as u32;
        let part = scaled(distance, self.numbers.quarter(2usize)) >> 32;
        let bin = distance * self.quotient + part as u32;
        select(distance <= self.numbers.quarter(1usize) as u32, bin, u32::MAX)
    }

    fn wide(&self, sample: Key) -> u32 {
        let distance =
            from_words::<u64>(&to_words::<Key>(sample), 0usize) - self.numbers.quarter(0usize);
        // Long multiplication, word by word; what is left above the fraction's four is the bin.
        let mut sums = Array::<u32>::new(6usize);
        #[unroll]
        for row in 0..2usize {
            let factor = (distance >> comptime!(32 * row as u64)) as u32;
            let mut carry = 0u32;
            #[unroll]
            for column in 0..4usize {
                let word = self.numbers.quarter(comptime!(2 + column / 2))
                    >> comptime!(32 * (column as u64 % 2));
                let sum = factor as u64 * (word as u32) as u64
                    + sums[comptime!(row + column)] as u64
                    + carry as u64;
                sums[comptime!(row + column)] = sum as u32;
                carry = (sum >> 32) as u32;
            }
            sums[comptime!(row + 4)] = carry;
        }
        select(
            distance <= self.numbers.quarter(1usize),
            distance as u32 * self.quotient + sums[4],
            u32::MAX,
        )
    }

    fn real(&self, #[comptime] index: usize, #[comptime] element: ElementType) -> Real {
        if comptime!(element.size() == 8) {
            Real::reinterpret(self.numbers.quarter(index))
        } else {
            Real::reinterpret(self.singles.quarter(index) as u32)
        }
    }

    fn estimated(&self, sample: Key, #[comptime] element: ElementType) -> u32 {
        let error = self.real(2usize, element);
        let distance = to_value::<Key, Real>(sample, element) - self.real(0usize, element);
        // The edges that the sample reaches, or one too many.
        let estimate = distance * self.real(1usize, element) + (Real::cast_from(1.0f32) + error);
        let estimate = clamp(
            estimate,
            Real::cast_from(0.75f32),
            Real::cast_from(self.edge_count) + Real::cast_from(0.75f32),
        );
        let floor = Real::floor(estimate);
        let mut reached = u32::min(u32::cast_from(floor), self.edge_count);
        if (estimate - floor <= error + error) & (reached != 0) {
            reached -= relates::<Key>(
                sample,
                self.edges.get(reached as usize - 1),
                element,
                Relation::Less,
            ) as u32;
        }
        select(is_not_a_number(sample, element), u32::MAX, reached - 1)
    }

    fn searched(&self, sample: Key, #[comptime] element: ElementType) -> u32 {
        let mut reached = 0u32;
        let mut left = self.edge_count;
        while left != 0 {
            let half = (left + 1) / 2;
            let edge = self.edges.get((reached + half - 1) as usize);
            reached += select(relates::<Key>(sample, edge, element, Relation::Less), 0u32, half);
            left /= 2;
        }
        reached - 1
    }
}

/// `factor * fraction / 2^32`.
#[cube]
fn scaled(factor: u32, fraction: u64) -> u64 {
    let low = factor as u64 * (fraction as u32) as u64;
    factor as u64 * (fraction >> 32) + (low >> 32)
}

#[cube]
fn is_not_a_number(sample: Key, #[comptime] element: ElementType) -> bool {
    let words = to_words::<Key>(sample);
    if comptime!(!element.is_float()) {
        false.runtime()
    } else if comptime!(element.size() == 8) {
        is_nan::<u64>(join(words[0], words[1]), element)
    } else {
        is_nan::<u32>(words[0], element)
    }
}
