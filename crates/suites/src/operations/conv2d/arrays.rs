//! The arrays and numbers of one case, and the calls on them.

use super::geometry::{Geometry, Sides};
use warpsmith::{Class, Device, ElementType, RawBuffer, Result, require};
use warpsmith_harness::{Case, Input, Setup};
use warpsmith_peers::cudnn::{Convolution, Operand, Pass};

#[derive(Clone)]
pub(super) struct Arrays {
    pub geometry: Geometry,
    pub sides: Sides,
    pub inputs: [Input; 2],
    pub c: Option<Input>,
    pub d: RawBuffer,
    pub alpha: f64,
    pub beta: f64,
    pub is_in_place: bool,
    pub allows_tf32: bool,
}

impl Arrays {
    pub fn new(case: &Case, setup: &mut Setup) -> Result<Self> {
        let (geometry, element) = (Geometry::of(case)?, case.element("type")?);
        let sides = geometry.sides(case)?;
        let [a, b, d] = geometry.pass.order().map(|tensor| geometry.shape(sides[tensor]));
        let output = case.element("out_type").unwrap_or(match element {
            ElementType::I8 => ElementType::I32,
            other => other,
        });
        let (has_c, is_in_place) = (setup.given("c").is_some(), case.is("in_place", "yes"));
        let beta = case.real("beta").unwrap_or(f64::from(u8::from(has_c)));
        require!(
            beta == 0.0 || has_c || setup.given("a").is_none(),
            "--beta needs C, as a third input"
        );
        require!(beta != 0.0 || !is_in_place, "work in place needs a beta");
        let inputs = [setup.random("a", element, &a)?, setup.random("b", element, &b)?];
        let c = (beta != 0.0).then(|| setup.random("c", output, &d)).transpose()?;
        let d = match c.as_ref().filter(|_| is_in_place) {
            Some(c) => setup.in_place("d", c),
            None => setup.output("d", output, &d),
        }?;
        let (alpha, allows_tf32) = (case.real("alpha")?, case.is("tf32", "yes"));
        Ok(Self { geometry, sides, inputs, c, d, alpha, beta, is_in_place, allows_tf32 })
    }

    /// Those with the padding count too.
    pub fn multiply_adds(&self) -> usize {
        let [_, [_, r, s, channels], y] = self.sides;
        y.iter().product::<usize>() * r * s * channels
    }

    pub fn bytes(&self) -> usize {
        let read: usize = self.inputs.iter().chain(&self.c).map(|input| input.buffer.size()).sum();
        self.d.size() + read - self.skipped_bytes()
    }

    /// Of an x that is read, those which a stride leaps over.
    fn skipped_bytes(&self) -> usize {
        let [[n, h, w, c], [_, r, s, _], [_, p, q, _]] = self.sides;
        let pixels = if self.geometry.pass == Pass::DataGradient {
            0
        } else {
            h * w - h.min(p * r) * w.min(q * s)
        };
        n * pixels * c * self.inputs[0].buffer.element().size()
    }

    pub fn call(&self, device: &Device, class: Class, splits: Option<u32>) -> Result {
        let (geometry, order) = (&self.geometry, self.geometry.pass.order());
        let tensor = |items, number: usize| geometry.tensor(items, self.sides[order[number]]);
        let (a, b, d) = (
            tensor(&self.inputs[0].buffer, 0),
            tensor(&self.inputs[1].buffer, 1),
            tensor(&self.d, 2),
        );
        let mut conv = geometry.conv().alpha(self.alpha).tf32(self.allows_tf32).class(class);
        if let Some(c) = &self.c {
            conv = conv.plus(self.beta, if self.is_in_place { d } else { tensor(&c.buffer, 2) });
        }
        let conv = splits.map_or(conv, |splits| conv.split_k(splits));
        match geometry.pass {
            Pass::Forward => conv.forward(device, a, b, d),
            Pass::DataGradient => conv.data_gradient(device, a, b, d),
            Pass::WeightGradient => conv.weight_gradient(device, a, b, d),
        }
    }

    /// cuDNN takes C in the output.
    pub fn for_cudnn(&self, allows_narrow_sums: bool) -> Convolution {
        let Geometry { pass, stride, padding, padding_after, dilation, is_flipped, .. } =
            self.geometry;
        let mut items = [&self.d; 3];
        for (input, tensor) in self.inputs.iter().zip(pass.order()) {
            items[tensor] = &input.buffer;
        }
        let tensors = [0, 1, 2].map(|tensor| {
            let sides = self.sides[tensor];
            Operand { items: items[tensor].clone(), sides, strides: self.geometry.strides(sides) }
        });
        let Self { alpha, beta, allows_tf32, .. } = *self;
        Convolution {
            pass,
            tensors,
            stride,
            padding,
            padding_after,
            dilation,
            is_flipped,
            alpha,
            beta,
            allows_tf32,
            allows_narrow_sums,
        }
    }
}
