//! What the kernels that give each row or segment its `k` results share.

use super::Job;
use crate::device::columns::Pairs;
use crate::device::ordering::{Key, KeyFormat, Order, Value};
use crate::device::segments::{Bounds, Form, Segments, bind_offsets};
use crate::fused::Recipe;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Bits, Fault, Length, Literal};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{ElementType, bf16, f16, parameter_struct};

/// What they are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Grouping {
    pub format: KeyFormat,
    pub offsets: [Recipe; 2],
    form: Form,
}

impl Grouping {
    pub fn of(job: &Job) -> Self {
        let segments = job.segments.unwrap_or(&NO_SEGMENTS);
        Self { format: job.format, offsets: segments.recipes(), form: segments.form() }
    }

    pub fn bind_types(self, scope: &Scope) {
        self.format.bind_types(scope);
        bind_offsets(scope, self.offsets[0]);
    }
}

static NO_SEGMENTS: Segments = Segments::NONE;

/// The kernel parameter for a [`Job`]'s rows or segments. It takes two shapes.
#[derive(CubeType)]
pub(super) struct Rows {
    pub count: usize,
    pub k: usize,
    /// Or the most that a segment may have.
    row_len: usize,
    padding: Literal,
    length: Length,
    bounds: Bounds,
}

parameter_struct!(RowsExpand { count, k, row_len, padding, length, bounds });

impl<'a> Argument<'a, &'static mut RowsExpand> for &Job<'a> {
    fn push(self, arguments: &mut Arguments<'a>) {
        [self.rows, self.k, self.longest].into_iter().for_each(|n| arguments.scalar(n as u64));
        last_key(self.keys.element(), self.order).push(arguments);
        self.keys.extent().push(arguments);
        self.segments.unwrap_or(&NO_SEGMENTS).push(arguments);
    }
}

fn last_key(element: ElementType, order: Order) -> Bits {
    let float = if order == Order::Ascending { f32::NAN } else { f32::NEG_INFINITY };
    let bits = if element == ElementType::Bool { 1 } else { 8 * element.size() };
    let greatest = if order == Order::Ascending { u128::MAX >> (128 - bits) } else { 0 };
    match element {
        ElementType::F16 => Bits::of(f16::from_f32(float)),
        ElementType::BF16 => Bits::of(bf16::from_f32(float)),
        ElementType::F32 => Bits::of(float),
        ElementType::F64 => Bits::of(f64::from(float)),
        _ => Bits::of(greatest ^ u128::from(element.is_signed_integer()) << (bits - 1)),
    }
}

/// The keys of one row or segment.
#[derive(CubeType)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
}

#[cube]
impl Rows {
    pub fn span(&mut self, row: usize, #[comptime] grouping: Grouping) -> Span {
        let all = self.length.get();
        if comptime!(grouping.offsets[0].exists()) {
            let segment = self.bounds.segment(row, all, grouping.form);
            let (start, len) = (segment.start as usize, (segment.end - segment.start) as usize);
            if len > self.row_len {
                self.bounds.faults.report(Fault::SegmentTooLong);
            }
            Span { start, end: start + usize::min(len, self.row_len) }
        } else {
            Span { start: row * self.row_len, end: usize::min((row + 1) * self.row_len, all) }
        }
    }

    /// Fills a place of the results that no key is left for.
    pub fn pad(&self, target: &mut Pairs, place: usize, #[comptime] format: KeyFormat) {
        target.deliver(place, self.padding.get::<Key>(), Value::cast_from(u64::MAX), format);
    }

    /// Fills the places of a row that its `len` keys leave. For a whole block.
    pub fn pad_from(
        &self,
        target: &mut Pairs,
        row: usize,
        len: usize,
        #[comptime] format: KeyFormat,
        #[comptime] threads: u32,
    ) {
        for place in range_stepped(len + UNIT_POS_X as usize, self.k, comptime!(threads as usize)) {
            self.pad(target, row * self.k + place, format);
        }
    }
}
