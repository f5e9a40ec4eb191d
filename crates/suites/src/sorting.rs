//! The options that sorts share.

use crate::items::Items;
use crate::reference::KeyOrder;
use warpsmith::{Device, Error, FloatOrder, Order, RadixSort, Result};
use warpsmith_harness::{Axis, Case, Peer};
use warpsmith_peers::cub::Ordering;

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

    pub fn cub_ordering(&self) -> Ordering {
        Ordering { descending: self.order.descending, bits: self.order.bits.clone() }
    }

    /// `make`, unless CUB has no such order.
    pub fn peer<F>(&self, make: F) -> impl FnOnce(&Device) -> Result<Peer> + use<F>
    where
        F: FnOnce(&Device) -> Result<Peer>,
    {
        let floats_by_bits = self.order.floats_by_bits;
        move |device| match floats_by_bits {
            true => Err(Error::Unavailable("CUB does not tell -0 from +0".into())),
            false => make(device),
        }
    }
}
