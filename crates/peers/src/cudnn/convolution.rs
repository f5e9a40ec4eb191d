//! A convolution, as cuDNN is told of it.

use super::api::*;
use super::descriptor::Descriptor;
use crate::library::address;
use warpsmith_runtime::kernel::tensor_cores::Factors;
use warpsmith_runtime::{ElementType, RawBuffer, Result};

/// Which of x, w and y is computed, from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// y.
    Forward,
    /// The gradient of x, from that of y.
    DataGradient,
    /// The gradient of w, from that of y.
    WeightGradient,
}

impl Pass {
    /// Of x, w and y, the numbers of the two inputs and then of the output.
    pub fn order(self) -> [usize; 3] {
        [[0, 1, 2], [2, 1, 0], [0, 2, 1]][self as usize]
    }
}

/// Images or filters.
#[derive(Clone)]
pub struct Operand {
    /// From its first item on.
    pub items: RawBuffer,
    /// Their number, height, width and channels.
    pub sides: [usize; 4],
    /// In that order.
    pub strides: [usize; 4],
}

/// The output becomes alpha times the pass's sums, plus beta times itself. Each pair is down, then
/// across. The groups follow from the channels of x and w.
#[derive(Clone)]
#[expect(missing_docs, reason = "the names are those of `Conv2d`'s options")]
pub struct Convolution {
    pub pass: Pass,
    /// x, w and y.
    pub tensors: [Operand; 3],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub padding_after: [usize; 2],
    pub dilation: [usize; 2],
    pub is_flipped: bool,
    pub alpha: f64,
    pub beta: f64,
    pub allows_tf32: bool,
    /// Whether an engine may round partial sums to the output's type, as PyTorch lets it.
    pub allows_narrow_sums: bool,
}

/// What x, w and y are called in a graph.
pub(super) const TENSOR_NAMES: [i64; 3] = [1, 2, 3];

impl Convolution {
    pub(super) fn input_type(&self) -> ElementType {
        self.tensors[self.pass.order()[0]].items.element()
    }

    /// Its operation, and after that the descriptors which it names.
    pub(super) fn describe(&self, api: &'static Api) -> Result<[Descriptor; 5]> {
        let [x, w, y] = [0, 1, 2].map(|own| self.tensors[own].describe(api, TENSOR_NAMES[own]));
        let (x, w, y, sum) = (x?, w?, y?, Factors([self.input_type(); 2]).sum());
        let wide = |pair: [usize; 2]| pair.map(|own| own as i64);
        let convolution = Descriptor::new(api, CONVOLUTION)?
            .with(SUM_TYPE, &[data_type(sum)])?
            .with(CORRELATES, &[i32::from(!self.is_flipped)])?
            .with(DIRECTIONS, &[2i64])?
            .with(PADDING_BEFORE, &wide(self.padding))?
            .with(PADDING_AFTER, &wide(self.padding_after))?
            .with(DILATIONS, &wide(self.dilation))?
            .with(FILTER_STRIDES, &wide(self.stride))?
            .finalized()?;
        let (kind, first) = OPERATIONS[self.pass as usize];
        let mut operation = Descriptor::new(api, kind)?;
        for (name, part) in (first + 2..).zip([&convolution, &w, &x, &y]) {
            operation = operation.with((name, Kind::Descriptor), &[part.raw()])?;
        }
        for (name, factor) in (first..).zip([self.alpha, self.beta]) {
            operation = match sum {
                ElementType::F64 => operation.with((name, Kind::Double), &[factor]),
                _ => operation.with((name, Kind::Float), &[factor as f32]),
            }?;
        }
        Ok([operation.finalized()?, convolution, x, w, y])
    }
}

impl Operand {
    fn describe(&self, api: &'static Api, name: i64) -> Result<Descriptor> {
        // cuDNN names the channels second, however they are stored.
        let reordered = |own: [usize; 4]| [0, 3, 1, 2].map(|side| own[side] as i64);
        let alignment = 1i64 << address(&self.items)?.trailing_zeros().min(5);
        Descriptor::new(api, TENSOR)?
            .with(ITEM_TYPE, &[data_type(self.items.element())])?
            .with(SIDES, &reordered(self.sides))?
            .with(STRIDES, &reordered(self.strides))?
            .with(NAME, &[name])?
            .with(ALIGNMENT, &[alignment])?
            .finalized()
    }
}
