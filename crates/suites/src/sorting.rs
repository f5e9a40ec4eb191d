//! The options that sorts share.

use crate::items::Items;
use crate::reference::KeyOrder;
use crate::segmenting::Grouping;
use warpsmith::{ElementType, FloatOrder, Order, RadixSort, Result, Segments};
use warpsmith_harness::{Axis, Case, Distribution, HostArray, Input, Setup};
use warpsmith_peers::cub::{Call, Operand, Shim};

/// The types of keys, as a factor.
pub(crate) const KEYS: &str = "type=bool|u8|u16|u32|u64|u128|i8|i16|i32|i64|i128|f16|bf16|f32|f64";

/// Sizes and distributions that every sort is checked on, as u32 keys.
pub(crate) const SKEWED: &str =
    "n=3001,2^16+77 distribution=low_entropy,sorted,reversed,few_values,zipf,all_equal,narrow";

pub(crate) fn order_axis() -> Axis {
    Axis::choice("order", &["ascending", "descending"], "direction; both are stable")
}

pub(crate) fn value_axis() -> Axis {
    Axis::element("value_type", "none", "type of the values that follow the keys").or("none")
}

/// An input of values that are uniform whatever the keys are, so that they show the order of equal keys.
pub(crate) fn telling_values(
    name: &str,
    shape: &[usize],
    case: &Case,
    setup: &mut Setup,
) -> Result<Input> {
    let element = case.element("value_type")?;
    setup.input(name, element, shape, |seed| Distribution::Uniform.generate(element, shape, seed))
}

/// How keys are sorted.
#[derive(Clone)]
pub(crate) struct Sorting {
    pub order: KeyOrder,
    pub grouping: Grouping,
    /// What the library is told.
    pub segments: Option<Segments>,
}

impl Sorting {
    pub fn axes() -> [Axis; 4] {
        [
            order_axis(),
            Axis::count("begin_bit", "0", "the lowest bit of the keys that is compared"),
            Axis::count("end_bit", "all", "the bit above the highest that is compared").or("all"),
            Axis::choice(
                "float_order",
                &["numeric", "bits"],
                "bits tells -0 from +0, and NaNs apart",
            ),
        ]
    }

    /// Those of the axes that the case lacks have their defaults.
    pub fn new(keys: &Items, grouping: Grouping, case: &Case) -> Result<Self> {
        let width = 8 * keys.element().size();
        let (begin, end) =
            (case.count("begin_bit").unwrap_or(0), case.count("end_bit").unwrap_or(width));
        warpsmith::require!(
            begin <= end && end <= width,
            "the bit range {begin}..{end} is not within the {width} bits of {}",
            keys.element()
        );
        let order = KeyOrder {
            descending: case.is("order", "descending"),
            bits: (end - begin < width).then_some(begin as u32..end as u32),
            floats_by_bits: case.is("float_order", "bits"),
        };
        Ok(Self { order, segments: grouping.library(keys)?, grouping })
    }

    pub fn direction(&self) -> Order {
        if self.order.descending { Order::Descending } else { Order::Ascending }
    }

    pub fn offsets(&self) -> Option<&Input> {
        if let Grouping::Segments(offsets) = &self.grouping { Some(offsets) } else { None }
    }

    /// Whether the user's offsets leave out some of the `len` keys.
    pub fn has_gaps(&self, len: usize) -> bool {
        let ends = |host: &HostArray| [0, host.len() - 1].map(|index| host.bits(index) as usize);
        // A rehearsal's offsets are all zero.
        self.offsets().is_some_and(|offsets| ![[0, len], [0, 0]].contains(&ends(&offsets.host)))
    }

    /// For each sorted place, the index of the key that goes there.
    pub fn sources(&self, keys: &Items) -> Vec<usize> {
        self.order.sources_in(keys.host(), &self.grouping.parts(keys))
    }

    /// The library's sort.
    pub fn sort(&self) -> RadixSort<'_> {
        let KeyOrder { bits, floats_by_bits, .. } = self.order.clone();
        let mut sort = RadixSort::new().order(self.direction());
        if floats_by_bits {
            sort = sort.float_order(FloatOrder::Bits);
        }
        sort = bits.into_iter().fold(sort, RadixSort::bits);
        self.segments.iter().fold(sort, RadixSort::segments)
    }

    /// The offsets of the segments or rows, for that call.
    pub fn cub_offsets(&self, keys: &Items, call: &Call) -> Operand {
        let n = keys.n;
        let of_rows = Operand::counts(call.count_type(), keys.rows + 1, move |row| row * n);
        self.offsets().map_or(of_rows, |offsets| (&offsets.buffer).into())
    }

    /// CUB's sort of these keys into `sorted`, with values from one operand into another.
    pub fn cub(&self, keys: &Items, sorted: Operand, values: Option<[Operand; 2]>) -> Call {
        let KeyOrder { descending, bits, floats_by_bits } = self.order.clone();
        let all =
            if keys.element() == ElementType::Bool { 1 } else { 8 * keys.element().size() as u32 };
        let range = bits.clone().unwrap_or(0..all);
        let call = Call::new(Shim::SORT, keys.len());
        let offsets = self.cub_offsets(keys, &call);
        let count = self.offsets().map_or(keys.rows, |offsets| offsets.host.len() - 1);
        let mut call = call
            .refused_if(floats_by_bits, "CUB does not tell -0 from +0")
            .refused_if(self.has_gaps(keys.len()), "CUB does not copy the keys between segments")
            .input(offsets)
            .input(&keys.input.buffer)
            .output(sorted)
            .number(range.start.into())
            .number(range.end.into())
            .number(count as u64);
        let what = if values.is_some() { "Pairs" } else { "Keys" };
        let method = format!("Sort{what}{}", if descending { "Descending" } else { "" });
        if let Some([values, sorted_values]) = values {
            call = call.input(values).output(sorted_values).flag("PAIRS", true);
        }
        if self.segments.is_none() {
            return call.way(format!("DeviceRadixSort::{method}"), &[]);
        }
        let call = call.way(format!("DeviceSegmentedRadixSort::{method}"), &["SEGMENTS"]);
        match bits {
            None => call.way(format!("DeviceSegmentedSort::Stable{method}"), &["BY_SIZE"]),
            Some(_) => call,
        }
    }
}
