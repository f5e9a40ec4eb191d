//! Which items each result multiplies, straight from the definition, and their sums in f64.

use super::geometry::{Geometry, Sides};
use rayon::prelude::*;
use warpsmith_harness::HostArray;
use warpsmith_peers::cudnn::Pass;

/// What a coordinate adds to the index of an item of each input.
pub(super) type Offsets = [usize; 2];

/// A result's terms are all ways to take one of the offsets of each of its four coordinates, and then
/// up to `run` steps.
pub(super) struct Terms {
    /// For each dimension of the output's array, and each coordinate along it.
    pub offsets: [Vec<Vec<Offsets>>; 4],
    pub run: usize,
    pub step: Offsets,
}

/// A sum, and that of its terms' absolute values.
pub(super) type Total = [f64; 2];

impl Terms {
    pub fn new(geometry: &Geometry, sides: Sides) -> Self {
        let ([a, b, d], strides) = (geometry.pass.order(), sides.map(|own| geometry.strides(own)));
        let ([x, w, y], [images, filters, _]) = (strides, sides);
        let (channels, group_filters) = (filters[3], filters[0] / geometry.groups);
        let [down, across] = [1, 2].map(|side| {
            let mut offsets = vec![Vec::new(); sides[d][side]];
            for meeting in meetings(geometry, sides, side) {
                offsets[meeting[d]].push([a, b].map(|input| meeting[input] * strides[input][side]));
            }
            offsets
        });
        let each = |side: usize, offsets: &dyn Fn(usize) -> Offsets| {
            Vec::from_iter((0..sides[d][side]).map(|own| vec![offsets(own)]))
        };
        let (first, last, run, step) = match geometry.pass {
            Pass::Forward => {
                let of_filter = |k| [k / group_filters * channels * x[3], k * w[0]];
                (each(0, &|n| [n * x[0], 0]), each(3, &of_filter), channels, [x[3], w[3]])
            }
            Pass::DataGradient => {
                let of_channel = |c: usize| {
                    let k = c / channels * group_filters;
                    [k * y[3], k * w[0] + c % channels * w[3]]
                };
                (each(0, &|n| [n * y[0], 0]), each(3, &of_channel), group_filters, [y[3], w[0]])
            }
            Pass::WeightGradient => {
                let of_filter = |k| [k / group_filters * channels * x[3], k * y[3]];
                (each(0, &of_filter), each(3, &|c| [c * x[3], 0]), images[0], [x[0], y[0]])
            }
        };
        let offsets = match geometry.has_channels_last {
            true => [first, down, across, last],
            false => [first, last, down, across],
        };
        Self { offsets, run, step }
    }

    pub fn results(&self) -> usize {
        self.offsets.iter().map(Vec::len).product()
    }

    /// The most terms of a result.
    pub fn depth(&self) -> usize {
        let most = |all: &Vec<Vec<Offsets>>| all.iter().map(Vec::len).max().unwrap_or(0);
        self.run * self.offsets.iter().map(most).product::<usize>()
    }

    /// Of the result at that index of the output's array.
    pub fn total(&self, mut index: usize, item: impl Fn(usize, usize) -> f64) -> Total {
        let [fourth, third, second, first] = [3, 2, 1, 0].map(|side| {
            let own = &self.offsets[side][index % self.offsets[side].len()];
            index /= self.offsets[side].len();
            own
        });
        let mut total = [0.0; 2];
        for start in combined(combined(combined(first.iter().copied(), second), third), fourth) {
            for along in 0..self.run {
                let [a, b] =
                    [0, 1].map(|input| item(input, start[input] + along * self.step[input]));
                total = [total[0] + a * b, total[1] + (a * b).abs()];
            }
        }
        total
    }

    pub fn on_host(&self, inputs: [&HostArray; 2]) -> Vec<Total> {
        let values = inputs.map(|own| Vec::from_iter((0..own.len()).map(|index| own.float(index))));
        let total = |index| self.total(index, |input, index| values[input][index]);
        (0..self.results()).into_par_iter().map(total).collect()
    }
}

/// Each of the ones, added to each of the others.
fn combined(
    ones: impl Iterator<Item = Offsets>,
    others: &[Offsets],
) -> impl Iterator<Item = Offsets> {
    ones.flat_map(move |one| others.iter().map(move |other| [one[0] + other[0], one[1] + other[1]]))
}

/// Along that `side`, each pixel of x, tap of w and pixel of y that meet.
fn meetings(
    geometry: &Geometry,
    [x, w, y]: Sides,
    side: usize,
) -> impl Iterator<Item = [usize; 3]> {
    let [stride, padding, dilation] =
        [geometry.stride, geometry.padding, geometry.dilation].map(|pair| pair[side - 1]);
    let pairs = (0..y[side]).flat_map(move |place| (0..w[side]).map(move |tap| (place, tap)));
    pairs.filter_map(move |(place, tap)| {
        let taken = if geometry.is_flipped { w[side] - 1 - tap } else { tap };
        let pixel = (place * stride + taken * dilation).checked_sub(padding)?;
        (pixel < x[side]).then_some([pixel, tap, place])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five pixels, padded by one on each side, and two taps at a stride of two.
    fn sums(pass: Pass, is_flipped: bool, inputs: [&[f32]; 2]) -> Vec<f64> {
        let geometry = Geometry {
            pass,
            stride: [1, 2],
            padding: [0, 1],
            padding_after: [0, 1],
            dilation: [1; 2],
            groups: 1,
            is_flipped,
            has_channels_last: true,
        };
        let terms = Terms::new(&geometry, [[1, 1, 5, 1], [1, 1, 2, 1], [1, 1, 3, 1]]);
        let [a, b] = inputs.map(|own| HostArray::from_items(own).unwrap());
        terms.on_host([&a, &b]).into_iter().map(|[sum, _]| sum).collect()
    }

    #[test]
    fn each_pass_gives_the_sums_that_were_worked_out_for_it() {
        let (x, w, dy): (&[f32], &[f32], &[f32]) =
            (&[1.0, 2.0, 3.0, 4.0, 5.0], &[1.0, 10.0], &[1.0, 2.0, 3.0]);
        assert_eq!(sums(Pass::Forward, false, [x, w]), [10.0, 32.0, 54.0]);
        assert_eq!(sums(Pass::Forward, true, [x, w]), [1.0, 23.0, 45.0]);
        assert_eq!(sums(Pass::DataGradient, false, [dy, w]), [10.0, 2.0, 20.0, 3.0, 30.0]);
        assert_eq!(sums(Pass::WeightGradient, false, [x, dy]), [16.0, 22.0]);
    }
}
