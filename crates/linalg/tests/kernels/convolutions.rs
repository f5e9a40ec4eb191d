//! Convolutions against their definition. The items are small whole numbers, so sums are exact.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::SliceRandom};
use warpsmith_linalg::{Conv2d, Epilogue, Matrix, Tensor};
use warpsmith_runtime::{Buffer, Device, cubecl, cubecl::prelude::*, f16};

/// A tensor on the host. What lies between its items must stay as it is.
#[derive(Clone)]
struct Array {
    items: Vec<f32>,
    first: usize,
    sides: [usize; 4],
    strides: [usize; 4],
}

impl Array {
    /// With its dimensions in that order, the fastest first, and so many items after each.
    fn laid_out(sides: [usize; 4], order: [usize; 4], gap: usize, random: &mut SmallRng) -> Self {
        let (mut strides, mut len) = ([0; 4], 1);
        for side in order {
            (strides[side], len) = (len, len * sides[side] + gap);
        }
        let items = (0..gap + len).map(|_| random.random_range(-3..=3) as f32).collect();
        Self { items, first: gap, sides, strides }
    }

    fn packed(sides: [usize; 4], random: &mut SmallRng) -> Self {
        Self::laid_out(sides, [3, 2, 1, 0], 0, random)
    }

    fn index(&self, place: [usize; 4]) -> usize {
        self.first + place.iter().zip(self.strides).map(|(own, stride)| own * stride).sum::<usize>()
    }

    fn places(&self) -> impl Iterator<Item = [usize; 4]> + use<> {
        let [n, h, w, c] = self.sides;
        (0..n * h * w * c).map(move |own| [own / c / w / h, own / c / w % h, own / c % w, own % c])
    }
}

#[derive(Clone, Copy, Debug)]
struct Geometry {
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
    groups: usize,
    is_flipped: bool,
}

const PLAIN: Geometry =
    Geometry { stride: [1; 2], padding: [0; 2], dilation: [1; 2], groups: 1, is_flipped: false };

impl Geometry {
    fn conv<'a>(self) -> Conv2d<'a> {
        let Self { stride, padding, dilation, groups, is_flipped } = self;
        Conv2d::new()
            .stride(stride)
            .padding(padding)
            .dilation(dilation)
            .groups(groups)
            .flipped(is_flipped)
    }

    /// The items of that one of x, w and y, once it is computed from the other two.
    fn expected(self, arrays @ [x, w, y]: &[Array; 3], output: usize) -> Vec<f32> {
        let mut sums = arrays[output].items.clone();
        arrays[output].places().for_each(|place| sums[arrays[output].index(place)] = 0.0);
        for result @ [n, p, q, k] in y.places() {
            for weight @ [_, r, s, c] in w.places().filter(|weight| weight[0] == k) {
                let pixel = [(0, p, r), (1, q, s)].map(|(side, place, tap)| {
                    let tap = if self.is_flipped { w.sides[1 + side] - 1 - tap } else { tap };
                    let padded = place * self.stride[side] + tap * self.dilation[side];
                    padded.checked_sub(self.padding[side]).filter(|&own| own < x.sides[1 + side])
                });
                let [Some(down), Some(across)] = pixel else { continue };
                let channel = k / (w.sides[0] / self.groups) * w.sides[3] + c;
                let indices =
                    [x.index([n, down, across, channel]), w.index(weight), y.index(result)];
                let inputs = (0..3).filter(|&own| own != output);
                sums[indices[output]] +=
                    inputs.map(|own| arrays[own].items[indices[own]]).product::<f32>();
            }
        }
        sums
    }

    /// From f16 inputs into an f32 output.
    #[track_caller]
    fn assert_computes(self, device: &Device, arrays: &[Array; 3], output: usize) {
        let halves = arrays.each_ref().map(|own| {
            device
                .upload(&Vec::from_iter(own.items.iter().map(|&item| f16::from_f32(item))))
                .unwrap()
        });
        let results: Buffer<f32> = device.upload(&arrays[output].items).unwrap();
        let views = [0, 1, 2].map(|own| {
            let whole = if own == output { &*results } else { &*halves[own] };
            whole.slice(arrays[own].first..).unwrap()
        });
        let [x, w, y] = [0, 1, 2]
            .map(|own| Tensor::strided(&views[own], arrays[own].sides, arrays[own].strides));
        match output {
            0 => self.conv().data_gradient(device, y, w, x),
            1 => self.conv().weight_gradient(device, x, y, w),
            _ => self.conv().forward(device, x, w, y),
        }
        .unwrap();
        let (actual, expected) =
            (device.download(&results).unwrap(), self.expected(arrays, output));
        let agree = |(one, other): (&f32, &f32)| one == other || (one.is_nan() && other.is_nan());
        let wrong = actual.iter().zip(&expected).position(|pair| !agree(pair));
        assert_eq!(wrong, None, "output {output} of {x:?}, {w:?} and {y:?} with {self:?}");
    }

    fn sides(self, x: [usize; 4], w: [usize; 4]) -> [[usize; 4]; 3] {
        [x, w, self.conv().output_sides(x, w).unwrap()]
    }
}

/// `WARPSMITH_TEST_ALL` takes many more, each of which compiles kernels of its own.
#[test]
fn random_geometries_and_strides() {
    let device = Device::new().unwrap();
    for seed in 0..if std::env::var_os("WARPSMITH_TEST_ALL").is_some() { 300 } else { 9 } {
        let random = &mut SmallRng::seed_from_u64(seed);
        let mut pair = |least, most| [0; 2].map(|_| random.random_range(least..=most));
        let (stride, padding, dilation, [r, s], [h, w]) =
            (pair(1, 3), pair(0, 3), pair(1, 2), pair(1, 4), pair(7, 12));
        let kinds = [(1, 3, 10), (1, 16, 24), (3, 4, 2), (18, 1, 1), (1, 18, 4)];
        let (groups, channels, filters) = kinds[seed as usize % kinds.len()];
        let geometry = Geometry { stride, padding, dilation, groups, is_flipped: random.random() };
        let sides =
            geometry.sides([2, h, w, groups * channels], [groups * filters, r, s, channels]);
        let arrays = sides.map(|sides| {
            let mut shuffled = [0, 1, 2, 3];
            shuffled.shuffle(random);
            let order =
                [[3, 2, 1, 0], [3, 2, 1, 0], [2, 1, 3, 0], shuffled][random.random_range(0..4)];
            Array::laid_out(sides, order, [0, 0, 1, 8][random.random_range(0..4)], random)
        });
        geometry.assert_computes(&device, &arrays, seed as usize % 3);
    }
}

#[test]
fn groups_of_two_and_four_channels() {
    let (device, random) = (Device::new().unwrap(), &mut SmallRng::seed_from_u64(5));
    let strided = Geometry { stride: [2, 1], dilation: [1, 2], is_flipped: true, ..PLAIN };
    for (geometry, channels) in [(strided, 4), (PLAIN, 2)] {
        let geometry = Geometry { groups: 3, padding: [1, 2], ..geometry };
        let sides = geometry.sides([2, 7, 9, 3 * channels], [3 * channels, 2, 3, channels]);
        let arrays = sides.map(|sides| Array::packed(sides, random));
        [0, 2].into_iter().for_each(|output| geometry.assert_computes(&device, &arrays, output));
    }
}

#[test]
fn pixels_that_no_filter_meets_get_zeros() {
    let (device, random) = (Device::new().unwrap(), &mut SmallRng::seed_from_u64(1));
    for (stride, x, w) in
        [([2, 2], [1, 5, 6, 8], [8, 1, 1, 8]), ([1, 4], [1, 1, 1603, 8], [8, 1, 4, 8])]
    {
        let geometry = Geometry { stride, ..PLAIN };
        let arrays = geometry.sides(x, w).map(|sides| Array::packed(sides, random));
        let expected = geometry.expected(&arrays, 0);
        assert_eq!(expected[expected.len() - 8..], [0.0; 8]);
        geometry.assert_computes(&device, &arrays, 0);
    }
}

#[test]
fn padded_output_rows_and_a_strided_filter_at_an_offset() {
    let (device, random) = (Device::new().unwrap(), &mut SmallRng::seed_from_u64(2));
    let [x, w, y] = PLAIN.sides([2, 6, 7, 8], [12, 3, 3, 8]);
    let [w, y] = [w, y].map(|sides| Array::laid_out(sides, [3, 2, 1, 0], 4, random));
    PLAIN.assert_computes(&device, &[Array::packed(x, random), w, y], 2);
}

/// Kernels pad taps, channels and tiles, and zero times infinity is no zero.
#[test]
fn an_infinite_pixel_reaches_only_the_results_that_meet_it() {
    let (device, random) = (Device::new().unwrap(), &mut SmallRng::seed_from_u64(3));
    let stem = (Geometry { stride: [2; 2], ..PLAIN }, [1, 9, 21, 3], [8, 3, 3, 3], 2);
    let grouped = (Geometry { groups: 2, ..PLAIN }, [1, 5, 5, 48], [16, 3, 3, 24], 2);
    let depthwise = (Geometry { groups: 2, ..PLAIN }, [1, 7, 7, 2], [2, 3, 3, 1], 1);
    let merged = (Geometry { groups: 8, ..PLAIN }, [2, 5, 6, 16], [24, 3, 3, 2], 2);
    let narrow = (Geometry { groups: 2, ..PLAIN }, [1, 5, 6, 4], [4, 3, 3, 2], 2);
    for (geometry, x, w, output) in [stem, grouped, depthwise, merged, narrow] {
        let mut arrays = geometry.sides(x, w).map(|sides| Array::packed(sides, random));
        for place in [[0, 2, 3, x[3] / 2], [0, x[1] - 1, x[2] - 1, 0]] {
            let index = arrays[0].index(place);
            arrays[0].items[index] = f32::INFINITY;
        }
        geometry.assert_computes(&device, &arrays, output);
    }
}

#[cube]
fn bias_and_relu(result: f32, bias: f32) -> f32 {
    f32::max(result + bias, 0.0)
}

#[test]
fn a_bias_for_each_channel_of_images_with_channels_first() {
    let (device, random) = (Device::new().unwrap(), &mut SmallRng::seed_from_u64(4));
    let sides = PLAIN.sides([2, 5, 6, 3], [4, 2, 2, 3]);
    let arrays = sides.map(|sides| Array::laid_out(sides, [2, 1, 3, 0], 0, random));
    let (buffers, biases) = (
        arrays.each_ref().map(|own| device.upload(&own.items).unwrap()),
        [1.0f32, -2.0, 3.0, -4.0],
    );
    let [x, w, y] =
        [0, 1, 2].map(|own| Tensor::nchw(&buffers[own], [0, 3, 1, 2].map(|side| sides[own][side])));
    let bias = device.upload(&biases).unwrap();
    let epilogue =
        Epilogue::with(bias_and_relu::expand, Matrix::row_major(&bias, 2 * 4 * 5, 4).leading(0));
    Conv2d::new().epilogue(epilogue).forward(&device, x, w, y).unwrap();
    let sums = PLAIN.expected(&arrays, 2).into_iter().enumerate();
    let expected =
        Vec::from_iter(sums.map(|(index, sum)| (sum + biases[index / (4 * 5) % 4]).max(0.0)));
    assert_eq!(device.download(&buffers[2]).unwrap(), expected);
}
