//! Seeded input data, from distributions that have parameters.

use super::{HostArray, array::float_bits};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rand_distr::StandardNormal;
use warpsmith_runtime::{ElementType, Result, require};

/// Where a [`Recipe`] takes its numbers from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    /// Evenly from the first number to the second.
    Uniform(f64, f64),
    /// Normally, with that mean and standard deviation.
    Gaussian(f64, f64),
    /// The first number, and then steps of the second, in the order of memory.
    Sequential(f64, f64),
    /// 1 where the last two indices are equal, else 0.
    Identity,
}

/// How to make an array of numbers. Each is then rounded to its type; integers saturate.
///
/// ```
/// use warpsmith_harness::{Law, Recipe};
/// use warpsmith_runtime::ElementType;
///
/// let items = Recipe::of(Law::Sequential(100.0, 20.0)).generate(ElementType::I8, &[3], 0)?;
/// assert_eq!(items.items::<i8>()?, [100, 120, 127]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// The numbers.
    pub law: Law,
    /// If given, they are rounded to so many bits after the point.
    pub fraction_bits: Option<u8>,
    /// The chance of each to be kept, and not replaced by 0.
    pub kept_share: f64,
}

impl Recipe {
    /// All numbers of `law`, at full precision.
    pub fn of(law: Law) -> Self {
        Self { law, fraction_bits: None, kept_share: 1.0 }
    }

    /// An array drawn on all cores. The same seed gives the same items on any number of them.
    pub fn generate(self, element: ElementType, shape: &[usize], seed: u64) -> Result<HostArray> {
        require!(element.is_number(), "{element} items are not numbers");
        let mut array = HostArray::zeroed(element, shape)?;
        let mut sides = shape.iter().rev().copied();
        let (columns, rows) = (sides.next().unwrap_or(1), sides.next().unwrap_or(1));
        let scale = self.fraction_bits.map(|bits| f64::from(bits).exp2());
        let seed = SmallRng::seed_from_u64(seed).random::<u64>();
        array.fill(element, |chunk| {
            let mut random = SmallRng::seed_from_u64(seed ^ chunk as u64);
            move |index| {
                let value = match self.law {
                    Law::Uniform(min, max) => min + (max - min) * random.random::<f64>(),
                    Law::Gaussian(mean, deviation) => {
                        mean + deviation * random.sample::<f64, _>(StandardNormal)
                    }
                    Law::Sequential(start, step) => start + step * index as f64,
                    Law::Identity => f64::from(index / columns % rows == index % columns),
                };
                let value = scale.map_or(value, |scale| (value * scale).round() / scale);
                let is_kept = random.random::<f64>() < self.kept_share;
                nearest_bits(element, if is_kept { value } else { 0.0 })
            }
        });
        Ok(array)
    }
}

fn nearest_bits(element: ElementType, value: f64) -> u128 {
    let unused = 128 - 8 * element.size();
    if element.is_float() {
        float_bits(element, value)
    } else if element.is_signed_integer() {
        (value.round() as i128).clamp(i128::MIN >> unused, i128::MAX >> unused).cast_unsigned()
    } else {
        (value.round() as u128).min(u128::MAX >> unused)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use statrs::statistics::Statistics;

    fn values(recipe: Recipe) -> Vec<f64> {
        recipe.generate(ElementType::F64, &[100_000], 7).unwrap().items().unwrap().to_vec()
    }

    #[test]
    fn random_numbers_follow_their_parameters() {
        let normal = values(Recipe::of(Law::Gaussian(3.0, 2.0)));
        assert!(((&normal).mean() - 3.0).abs() < 0.03 && (normal.std_dev() - 2.0).abs() < 0.03);
        let law = Law::Uniform(1.0, 2.0);
        let sparse = values(Recipe { law, fraction_bits: Some(1), kept_share: 0.2 });
        assert!(sparse.iter().all(|item| [0.0, 1.0, 1.5, 2.0].contains(item)));
        assert!((sparse.mean() - 0.3).abs() < 0.01);
    }

    #[test]
    fn each_matrix_of_a_batch_is_the_identity() {
        let items = Recipe::of(Law::Identity).generate(ElementType::U8, &[2, 2, 3], 0).unwrap();
        assert_eq!(items.bytes(), [1, 0, 0, 0, 1, 0].repeat(2));
    }
}
