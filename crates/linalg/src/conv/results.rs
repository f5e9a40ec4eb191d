//! Where a convolution's results go: the tensors that become a [`Target`].

use crate::gemm::target::{Folds, Target};
use crate::matrix::LONGEST_SIDE;
use crate::{Epilogue, Matrix, Tensor, extent};
use warpsmith_runtime::{Addresses, Error, Result, require};

#[derive(Clone, Copy)]
pub(super) struct Results<'a> {
    /// The results, C and the epilogue's operand. The first stands in for those that are absent.
    tensors: [Tensor<'a>; 3],
    /// All else. Its matrices are only stand-ins.
    pattern: Target<'a>,
}

impl<'a> Results<'a> {
    /// Checks that C and the epilogue's operand suit the results, whose `name` and items are given.
    pub fn new(
        (name, written): (&str, &Addresses),
        d: Tensor<'a>,
        c: Option<Tensor<'a>>,
        pattern: Target<'a>,
    ) -> Result<Self> {
        let distinct = d.is_empty() || extent::has_distinct_places(d.dimensions());
        require!(distinct, "the strides of {name} make some of its items one");
        let operand = pattern.operand().map(|operand| as_tensor(operand, name, &d)).transpose()?;
        for (input, what) in [(c, "C"), (operand, "the epilogue's operand")] {
            let Some(input) = input else { continue };
            require!(input.sides == d.sides, "{name} is {d}, but {what} is {input}");
            let is_same =
                input.items.coincides(d.items) && extent::agree(input.dimensions(), d.dimensions());
            require!(!input.checked(what)?.overlaps(written) || is_same, "{name} overlaps {what}");
        }
        Ok(Self { tensors: [d, c.unwrap_or(d), operand.unwrap_or(d)], pattern })
    }

    pub fn sides(&self) -> [usize; 4] {
        self.tensors[0].sides
    }

    pub fn has_channels_last(&self) -> bool {
        self.tensors[0].tidied().strides[3] == 1
    }

    pub fn alpha(&self) -> f64 {
        self.pattern.alpha
    }

    /// See [`Target::is_independent`].
    pub fn independent(self, is_independent: bool) -> Self {
        Self { pattern: Target { is_independent, ..self.pattern }, ..self }
    }

    pub fn permuted(self, order: [usize; 4]) -> Self {
        Self { tensors: self.tensors.map(|tensor| tensor.permuted(order)), ..self }
    }

    /// Calls `then` with so many `pixels` down and across, from the `first` on and a `step` apart.
    pub fn with_subset(
        &self,
        [first, pixels, step]: [[usize; 2]; 3],
        then: impl FnOnce(Results) -> Result,
    ) -> Result {
        let [d, c, operand] = self.tensors.map(|tensor| {
            tensor.items.slice(first[0] * tensor.strides[1] + first[1] * tensor.strides[2]..)
        });
        let (items, mut tensors) = ([d?, c?, operand?], self.tensors);
        for (tensor, items) in tensors.iter_mut().zip(&items) {
            tensor.items = items;
            tensor.sides[1..3].copy_from_slice(&pixels);
            for side in 0..2 {
                tensor.strides[1 + side] *= if pixels[side] > 1 { step[side] } else { 0 };
            }
        }
        then(Results { tensors, pattern: self.pattern })
    }

    /// With a matrix for each group of channels, in which each line of pixels takes `span` rows.
    pub fn target(&self, span: usize, groups: usize) -> Result<Target<'a>> {
        let ([images, height, width, channels], tensors) =
            (self.sides(), self.tensors.map(Tensor::tidied));
        let sides = [images * height * span, channels / groups];
        if sides[0] > LONGEST_SIDE {
            return Err(Error::Unsupported(format!(
                "padded to whole tiles, the pixels pass {LONGEST_SIDE}"
            )));
        }
        let even = tensors
            .map(|own| own.pixel_stride().filter(|&stride| stride == 1 || own.strides[3] == 1));
        let is_plain = span == width && even.iter().all(Option::is_some);
        let [d, c, operand] = std::array::from_fn(|number| {
            let Tensor { items, strides: [_, _, along, across], .. } = tensors[number];
            let down = even[number].filter(|_| is_plain).unwrap_or(along);
            Matrix::strided(items, sides, [down, across]).batch(groups, sides[1] * across)
        });
        let strides = tensors.map(|own| [own.strides[0], own.strides[1]]);
        let with_operand =
            |own: Epilogue<'a>| Epilogue { operand: own.operand.and(Some(operand)), ..own };
        Ok(Target {
            d,
            addend: self.pattern.addend.map(|(beta, _)| (beta, c)),
            epilogue: self.pattern.epilogue.map(with_operand),
            folds: (!is_plain).then_some(Folds { height, width, span, strides }),
            ..self.pattern
        })
    }
}

/// A matrix that has a row for each pixel of the results.
fn as_tensor<'a>(operand: Matrix<'a>, name: &str, d: &Tensor) -> Result<Tensor<'a>> {
    let ([images, height, width, channels], [rows, columns]) = (d.sides, operand.sides);
    let pixels = images * height * width;
    require!(
        [rows, columns, operand.count] == [pixels, channels, 1],
        "{name} has {pixels} pixels of {channels} channels, but the epilogue's operand is {} of {rows}×{columns}",
        operand.count
    );
    let [down, across] = operand.strides;
    let [image, line] = [height * width, width].map(|len| len.saturating_mul(down));
    Ok(Tensor::strided(operand.items, d.sides, [image, line, down, across]).tidied())
}
