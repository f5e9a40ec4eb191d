//! Seeded input data.

use super::{HostArray, array::float_bits};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::str::FromStr;
use warpsmith_runtime::{ElementType, Error, Result};

/// What generated items look like. Each field of a record is drawn by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Any integer; floats from -1 to 1 at full precision.
    Uniform,
    /// The bitwise AND of four uniform items.
    LowEntropy,
    /// Uniform, in ascending order.
    Sorted,
    /// Uniform, in descending order.
    Reversed,
    /// Sixteen uniform values.
    FewValues,
    /// 2^20 uniform values, of which the `k`th is `k` times rarer than the first.
    Zipf,
    /// One uniform value.
    AllEqual,
    /// Whole numbers from -3 to 3 (from 0 if unsigned), whose float sums are exact in any order.
    SmallIntegers,
    /// Whole numbers below 2^20, or as many of those as the type has.
    Narrow,
    /// Uniform, but half are extremes: zeros of both signs, least, greatest, infinities and NaNs.
    Extremes,
}

const NAMED: [(&str, Distribution); 10] = [
    ("uniform", Distribution::Uniform),
    ("low_entropy", Distribution::LowEntropy),
    ("sorted", Distribution::Sorted),
    ("reversed", Distribution::Reversed),
    ("few_values", Distribution::FewValues),
    ("zipf", Distribution::Zipf),
    ("all_equal", Distribution::AllEqual),
    ("small_integers", Distribution::SmallIntegers),
    ("narrow", Distribution::Narrow),
    ("extremes", Distribution::Extremes),
];

const NARROW_VALUES: u32 = 1 << 20;

impl Distribution {
    /// The name of each, as the `distribution` axis takes them.
    pub fn names() -> [&'static str; 10] {
        NAMED.map(|(name, _)| name)
    }

    /// An array drawn on all cores. The same seed gives the same items on any number of them.
    pub fn generate(self, element: ElementType, shape: &[usize], seed: u64) -> Result<HostArray> {
        let mut array = HostArray::zeroed(element, shape)?;
        let scalar = match element {
            ElementType::Record(field, _) => field.element(),
            scalar => scalar,
        };
        let len = array.size() / scalar.size();
        let stride = u128::MAX / len.max(1) as u128;
        let zipf = rand_distr::Zipf::new(f64::from(NARROW_VALUES), 1.0).expect("both are positive");
        let seed = SmallRng::seed_from_u64(seed).random::<u64>();
        let nth_value =
            move |rank: u64| uniform(scalar, &mut SmallRng::seed_from_u64(!seed ^ rank));
        array.fill(scalar, |chunk| {
            let mut random = SmallRng::seed_from_u64(seed ^ chunk as u64);
            move |index| {
                let random = &mut random;
                let mut ranked = |rank: usize| {
                    quantile(scalar, stride * rank as u128 + random.random_range(0..stride))
                };
                match self {
                    Self::Sorted => ranked(index),
                    Self::Reversed => ranked(len - 1 - index),
                    Self::Uniform => uniform(scalar, random),
                    Self::LowEntropy => (0..4).fold(!0, |bits, _| bits & uniform(scalar, random)),
                    Self::FewValues => nth_value(random.random_range(0..16)),
                    Self::Zipf => nth_value(random.sample(zipf) as u64),
                    Self::AllEqual => nth_value(0),
                    Self::SmallIntegers => whole(scalar, random.random_range(-3..=3)),
                    Self::Narrow => whole(scalar, random.random_range(0..NARROW_VALUES as i32)),
                    Self::Extremes if random.random() => uniform(scalar, random),
                    Self::Extremes => extreme(scalar, random),
                }
            }
        });
        Ok(array)
    }
}

impl FromStr for Distribution {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = NAMED.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        found.map(|&(_, distribution)| distribution).ok_or_else(|| {
            let known = Self::names().join(", ");
            Error::InvalidArgument(format!("unknown distribution `{name}`; choose from {known}"))
        })
    }
}

#[inline]
fn uniform(scalar: ElementType, random: &mut SmallRng) -> u128 {
    let wide = scalar.size() == 16;
    quantile(scalar, if wide { random.random() } else { u128::from(random.random::<u64>()) << 64 })
}

/// The item that a share `rank / 2^128` of uniform items is less than.
#[inline]
fn quantile(scalar: ElementType, rank: u128) -> u128 {
    let centred = (rank ^ (1 << 127)).cast_signed();
    let unused = 128 - 8 * scalar.size();
    match scalar {
        ElementType::Bool => rank >> 127,
        float if float.is_float() => {
            float_bits(float, (centred >> 64) as i64 as f64 / (1u64 << 63) as f64)
        }
        signed if signed.is_signed_integer() => (centred >> unused).cast_unsigned(),
        _ => rank >> unused,
    }
}

#[inline]
fn whole(scalar: ElementType, value: i32) -> u128 {
    /// The whole numbers from zero that `f16` holds without a gap.
    const HALF_VALUES: i32 = 2048;
    match scalar {
        ElementType::Bool => u128::from(value % 2 != 0),
        ElementType::F16 => float_bits(scalar, (value % HALF_VALUES).into()),
        float if float.is_float() => float_bits(float, value.into()),
        signed if signed.is_signed_integer() => i128::from(value).cast_unsigned(),
        _ => value.unsigned_abs().into(),
    }
}

fn extreme(scalar: ElementType, random: &mut SmallRng) -> u128 {
    if scalar == ElementType::Bool {
        return uniform(scalar, random);
    }
    let sign = 1 << (8 * scalar.size() - 1);
    let infinity = if scalar.is_float() { float_bits(scalar, f64::INFINITY) } else { sign - 2 };
    let magnitudes = [0, 1, infinity - 1, infinity, sign - 1];
    magnitudes[random.random_range(0..magnitudes.len())] | if random.random() { sign } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    const LEN: usize = 70_001;

    fn values(distribution: Distribution, element: ElementType) -> Vec<f64> {
        let array = distribution.generate(element, &[LEN], 7).unwrap();
        (0..LEN).map(|index| array.float(index)).collect()
    }

    fn distinct(distribution: Distribution) -> usize {
        let values = values(distribution, ElementType::F64);
        values.into_iter().map(f64::to_bits).collect::<HashSet<_>>().len()
    }

    #[test]
    fn the_seed_alone_decides_the_items() {
        let record = "u64x4".parse().unwrap();
        for (_, distribution) in NAMED {
            let draw = |seed| distribution.generate(record, &[100], seed).unwrap();
            assert!(draw(1) == draw(1) && draw(1) != draw(2), "{distribution:?}");
        }
    }

    #[test]
    fn sorted_and_reversed_items_are_in_order_for_every_type() {
        for element in ElementType::SCALARS {
            let sorted = values(Distribution::Sorted, element);
            assert!(sorted.is_sorted() && sorted[0] < sorted[LEN - 1], "{element}");
            assert!(values(Distribution::Reversed, element).iter().rev().is_sorted(), "{element}");
        }
    }

    #[test]
    fn each_distribution_has_its_number_of_values() {
        assert_eq!(distinct(Distribution::Uniform), LEN);
        assert_eq!(distinct(Distribution::FewValues), 16);
        assert_eq!(distinct(Distribution::AllEqual), 1);
        assert_eq!(distinct(Distribution::SmallIntegers), 7);
        assert!((LEN / 10..LEN / 2).contains(&distinct(Distribution::Zipf)));
    }

    #[test]
    fn bools_are_zero_or_one() {
        for (_, distribution) in NAMED {
            assert!(values(distribution, ElementType::Bool).iter().all(|&item| item <= 1.0));
        }
    }

    #[test]
    fn extreme_floats_include_negative_zero_infinity_and_nan() {
        let items = values(Distribution::Extremes, ElementType::F16);
        assert!(items.iter().any(|item| item.to_bits() == (-0.0f64).to_bits()));
        assert!(items.contains(&f64::NEG_INFINITY) && items.iter().any(|item| item.is_nan()));
    }
}
