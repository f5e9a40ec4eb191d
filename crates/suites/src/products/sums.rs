//! The sums of a product in f64, and how large their terms can be.

use super::{Stored, on_device};
use rayon::prelude::*;
use warpsmith::{Device, Error, Result};

/// Up to so many multiply-adds, the host does them all.
pub(crate) const MOST_ON_HOST: usize = 1 << 29;
/// Beyond that, it checks so many rows of the device's sums, in so many columns each.
const SAMPLES: [usize; 2] = [4, 256];

/// A, and B transposed.
#[derive(Clone)]
pub(crate) struct Factors {
    pub both: [Stored; 2],
    /// The products in the batch.
    pub count: usize,
}

impl Factors {
    pub fn sides(&self) -> [usize; 2] {
        self.both.each_ref().map(|factor| factor.layout.sides[0])
    }

    pub fn depth(&self) -> usize {
        self.both[0].layout.sides[1]
    }

    pub fn multiply_adds(&self) -> usize {
        self.count * self.sides()[0] * self.sides()[1] * self.depth()
    }

    pub fn suits_the_host(&self) -> bool {
        self.multiply_adds() <= MOST_ON_HOST
    }

    /// For each factor, the length of each row of each product. Two of those multiply to at least the
    /// sum of their terms' absolute values.
    pub fn norms(&self) -> [Vec<f64>; 2] {
        self.each_row(|terms| terms.map(|term| term * term).sum::<f64>().sqrt())
    }

    /// In the order of matrix, row and column.
    pub fn on_host(&self) -> Vec<f64> {
        let ([m, n], [a, b]) = (self.sides(), self.each_row(|terms| Vec::from_iter(terms)));
        let dot = |index: usize| {
            let (row, column) = (&a[index / n], &b[index / n / m * n + index % n]);
            row.iter().zip(column).map(|(one, other)| one * other).sum()
        };
        (0..self.count * m * n).into_par_iter().map(dot).collect()
    }

    /// The same, from a plain kernel of which the host checks samples.
    pub fn on_device(&self, device: &Device) -> Result<Vec<f64>> {
        let (sums, [m, n]) = (on_device::sums(device, self)?, self.sides());
        let spread = |len: usize, most: usize| {
            (0..len.min(most)).map(move |own| own * (len - 1) / (len.min(most) - 1).max(1))
        };
        let places = spread(self.count * m, SAMPLES[0])
            .flat_map(|row| spread(n, SAMPLES[1]).map(move |column| (row, column)));
        let wrong = Vec::from_iter(places).into_par_iter().find_any(|&(row, column)| {
            let terms = self.both[0].row(row / m, row % m).zip(self.both[1].row(row / m, column));
            let (sum, magnitude) =
                terms.fold((0.0, 0.0), |(sum, size), (a, b)| (sum + a * b, size + f64::abs(a * b)));
            (sums[row * n + column] - sum).abs() > f64::EPSILON * self.depth() as f64 * magnitude
        });
        match wrong {
            Some((row, column)) => Err(Error::Driver(format!(
                "the device's reference is wrong in row {row}, column {column}"
            ))),
            None => Ok(sums),
        }
    }

    fn each_row<T: Send>(
        &self,
        map: impl Fn(&mut dyn Iterator<Item = f64>) -> T + Sync,
    ) -> [Vec<T>; 2] {
        self.both.each_ref().map(|factor| {
            let rows = factor.layout.sides[0];
            (0..self.count * rows)
                .into_par_iter()
                .map(|row| map(&mut factor.row(row / rows, row % rows)))
                .collect()
        })
    }
}
