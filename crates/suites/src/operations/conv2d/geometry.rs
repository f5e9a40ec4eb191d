//! The sizes of one case, and how its arrays lie.

use warpsmith::{Conv2d, RawBuffer, Result, Tensor, require};
use warpsmith_harness::{Case, HostArray};
use warpsmith_peers::cudnn::Pass;

/// Each pair is down, then across.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub pass: Pass,
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub padding_after: [usize; 2],
    pub dilation: [usize; 2],
    pub groups: usize,
    pub is_flipped: bool,
    pub has_channels_last: bool,
}

/// The number, height, width and channels of x, w and y.
pub(super) type Sides = [[usize; 4]; 3];

impl Geometry {
    pub fn of(case: &Case) -> Result<Self> {
        let pair = |name: &str| {
            let down = case.count(name)?;
            Ok([down, case.count(&format!("{name}_w")).unwrap_or(down)])
        };
        let (padding, down) = (pair("pad")?, case.count("pad_end"));
        let across = case.count("pad_end_w").or(down.clone());
        Ok(Self {
            pass: match case.word("pass")? {
                "fprop" => Pass::Forward,
                "dgrad" => Pass::DataGradient,
                _ => Pass::WeightGradient,
            },
            stride: pair("stride")?,
            padding,
            padding_after: [down.unwrap_or(padding[0]), across.unwrap_or(padding[1])],
            dilation: pair("dilation")?,
            groups: case.count("groups")?,
            is_flipped: case.is("mode", "conv"),
            has_channels_last: case.is("layout", "nhwc"),
        })
    }

    pub fn conv<'a>(&self) -> Conv2d<'a> {
        Conv2d::new()
            .stride(self.stride)
            .padding(self.padding)
            .padding_after(self.padding_after)
            .dilation(self.dilation)
            .groups(self.groups)
            .flipped(self.is_flipped)
    }

    pub fn sides(&self, case: &Case) -> Result<Sides> {
        let [n, h, w, c, k, r, s] =
            ["n", "h", "w", "c", "k", "r", "s"].map(|axis| case.count(axis));
        let x = [n?, h?, w?, c?];
        let w = [k?, r?, s?, x[3] / self.groups.max(1)];
        Ok([x, w, self.conv().output_sides(x, w)?])
    }

    /// Of the array of a tensor with those sides.
    pub fn shape(&self, sides: [usize; 4]) -> [usize; 4] {
        if self.has_channels_last { sides } else { [0, 3, 1, 2].map(|side| sides[side]) }
    }

    /// In the order of the sides.
    pub fn strides(&self, [_, h, w, c]: [usize; 4]) -> [usize; 4] {
        if self.has_channels_last { [h * w * c, w * c, c, 1] } else { [c * h * w, w, 1, h * w] }
    }

    pub fn tensor<'a>(&self, items: &'a RawBuffer, sides: [usize; 4]) -> Tensor<'a> {
        let new = if self.has_channels_last { Tensor::nhwc } else { Tensor::nchw };
        new(items, self.shape(sides))
    }

    fn sides_of(&self, array: &HostArray) -> Result<[usize; 4]> {
        let shape: Option<[usize; 4]> = array.shape().try_into().ok();
        require!(
            shape.is_some(),
            "images and filters have four dimensions, but one input is {array:?}"
        );
        let order = if self.has_channels_last { [0, 1, 2, 3] } else { [0, 2, 3, 1] };
        Ok(order.map(|side| shape.unwrap_or_default()[side]))
    }
}

/// The axis values that a user's arrays imply. The `flags` give those that they leave open.
pub(super) fn axes_of(
    [a, b]: [&HostArray; 2],
    c: Option<&HostArray>,
    flags: &Case,
) -> Result<String> {
    let geometry = Geometry::of(flags)?;
    require!(a.element() == b.element(), "the inputs need one type, but are {a:?} and {b:?}");
    let (first, second, groups) = (geometry.sides_of(a)?, geometry.sides_of(b)?, geometry.groups);
    let (x, w, given) = match geometry.pass {
        Pass::Forward => (first, second, None),
        Pass::DataGradient => {
            let x =
                [first[0], flags.count("h")?, flags.count("w")?, second[3].saturating_mul(groups)];
            (x, second, Some((first, "--h and --w give the size of dx")))
        }
        Pass::WeightGradient => {
            let w = [second[3], flags.count("r")?, flags.count("s")?, first[3] / groups.max(1)];
            (first, w, Some((second, "--r and --s give the size of dw")))
        }
    };
    let y = geometry.conv().output_sides(x, w)?;
    let [of_x, of_w, of_y] = [x, w, y].map(|sides| geometry.shape(sides));
    if let Some((dy, hint)) = given {
        let dy = geometry.shape(dy);
        require!(
            dy == of_y,
            "images of {of_x:?} and filters of {of_w:?} give {of_y:?}, but dy is {dy:?}; {hint}"
        );
    }
    let ([n, h, width, channels], [k, r, s, _]) = (x, w);
    let mut axes =
        format!("n={n} h={h} w={width} c={channels} k={k} r={r} s={s} type={}", a.element());
    if let Some(c) = c {
        let shape = [of_x, of_w, of_y][geometry.pass.order()[2]];
        require!(c.shape() == shape, "the output has the shape {shape:?}, but C is {c:?}");
        axes += &format!(" out_type={}", c.element());
    }
    Ok(axes)
}
