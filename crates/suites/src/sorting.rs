//! The options that sorts share.

use crate::items::Items;
use crate::reference::KeyOrder;
use warpsmith::{ElementType, FloatOrder, Order, RadixSort, Result};
use warpsmith_harness::{Axis, Case};
use warpsmith_peers::cub::{Call, Operand, Shim};

/// The types of keys, as a factor.
pub(crate) const KEYS: &str = "type=bool|u8|u16|u32|u64|u128|i8|i16|i32|i64|i128|f16|bf16|f32|f64";

/// Sizes and distributions that every sort is checked on, as u32 keys.
pub(crate) const SKEWED: &str =
    "n=3001,2^16+77 distribution=low_entropy,sorted,reversed,few_values,zipf,all_equal,narrow";

/// How keys are sorted.
#[derive(Clone)]
pub(crate) struct Sorting {
    pub order: KeyOrder,
    row_len: Option<usize>,
}

impl Sorting {
    pub fn axes() -> [Axis; 4] {
        [
            Axis::choice("order", &["ascending", "descending"], "direction; both are stable"),
            Axis::count("begin_bit", "0", "the lowest bit of the keys that is compared"),
            Axis::count("end_bit", "all", "the bit above the highest that is compared").or("all"),
            Axis::choice(
                "float_order",
                &["numeric", "bits"],
                "bits tells -0 from +0, and NaNs apart",
            ),
        ]
    }

    pub fn new(keys: &Items, case: &Case) -> Result<Self> {
        let width = 8 * keys.element().size();
        let (begin, end) = (case.count("begin_bit")?, case.count("end_bit").unwrap_or(width));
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
        Ok(Self { order, row_len: keys.row_len() })
    }

    /// The library's sort.
    pub fn sort(&self) -> RadixSort {
        let KeyOrder { descending, bits, floats_by_bits } = self.order.clone();
        let mut sort = RadixSort::new();
        if descending {
            sort = sort.order(Order::Descending);
        }
        if floats_by_bits {
            sort = sort.float_order(FloatOrder::Bits);
        }
        sort = bits.into_iter().fold(sort, RadixSort::bits);
        self.row_len.into_iter().fold(sort, RadixSort::row_len)
    }

    /// CUB's sort of these keys into `sorted`, with values from one operand into another.
    pub fn cub(&self, keys: &Items, sorted: Operand, values: Option<[Operand; 2]>) -> Call {
        let KeyOrder { descending, bits, floats_by_bits } = self.order.clone();
        let all =
            if keys.element() == ElementType::Bool { 1 } else { 8 * keys.element().size() as u32 };
        let (range, n) = (bits.clone().unwrap_or(0..all), keys.n);
        let call = Call::new(Shim::SORT, keys.len());
        let offsets = Operand::counts(call.count_type(), keys.rows + 1, move |row| row * n);
        let mut call = call
            .refused_if(floats_by_bits, "CUB does not tell -0 from +0")
            .input(offsets)
            .input(&keys.input.buffer)
            .output(sorted)
            .number(range.start.into())
            .number(range.end.into())
            .number(keys.rows as u64);
        let what = if values.is_some() { "Pairs" } else { "Keys" };
        let method = format!("Sort{what}{}", if descending { "Descending" } else { "" });
        if let Some([values, sorted_values]) = values {
            call = call.input(values).output(sorted_values).flag("PAIRS", true);
        }
        if self.row_len.is_none() {
            return call.way(format!("DeviceRadixSort::{method}"), &[]);
        }
        let call = call.way(format!("DeviceSegmentedRadixSort::{method}"), &["SEGMENTS"]);
        match bits {
            None => call.way(format!("DeviceSegmentedSort::Stable{method}"), &["BY_SIZE"]),
            Some(_) => call,
        }
    }
}
