//! The first input of an operation, and the axes that shape it.

use crate::reference::Parts;
use std::sync::Arc;
use warpsmith::{ElementType, Error, RawBuffer, Result, require};
use warpsmith_harness::{Axis, Case, Distribution, HostArray, Input, Setup};

/// Items that are worked on along their last dimension.
#[derive(Clone)]
pub(crate) struct Items {
    pub name: &'static str,
    pub input: Input,
    /// The length of each row.
    pub n: usize,
    pub rows: usize,
}

impl Items {
    /// The axes of one array; see also [`rows_axis`].
    pub fn axes() -> [Axis; 4] {
        [Axis::n("2^24"), Axis::item_type("u32"), Axis::distribution(), Axis::offset()]
    }

    pub fn new(name: &'static str, case: &Case, setup: &mut Setup) -> Result<Self> {
        let (n, rows) = (case.count("n")?, case.count("rows").unwrap_or(1));
        let shape = [rows, n];
        let shape = if rows == 1 { &shape[1..] } else { &shape };
        Ok(Self { name, input: setup.random(name, case.element("type")?, shape)?, n, rows })
    }

    /// One array of `n` items, of which `generate(element, seed)` makes all.
    pub fn made(
        name: &'static str,
        case: &Case,
        setup: &mut Setup,
        generate: impl FnOnce(ElementType, u64) -> Result<HostArray>,
    ) -> Result<Self> {
        let (n, element) = (case.count("n")?, case.element("type")?);
        let input = setup.input(name, element, &[n], |seed| generate(element, seed))?;
        Ok(Self { name, input, n, rows: 1 })
    }

    /// The input `values`, which has an item of that type for each of these.
    pub fn values(&self, element: ElementType, setup: &mut Setup) -> Result<Self> {
        Ok(Self { name: "values", input: setup.random("values", element, self.shape())?, ..*self })
    }

    /// An input of flags, of which `share` are true unless the user gives them.
    pub fn flags(&self, name: &str, share: f64, setup: &mut Setup) -> Result<Input> {
        let element = setup.given(name).map_or(ElementType::Bool, |flags| flags.element());
        setup.input(name, element, self.shape(), |seed| {
            let draws = Distribution::Uniform.generate(ElementType::U16, self.shape(), seed)?;
            HostArray::from_bits(element, self.shape(), |index| {
                (draws.float(index) < share * 65_536.0).into()
            })
        })
    }

    pub fn host(&self) -> &HostArray {
        &self.input.host
    }

    pub fn buffer(&self) -> RawBuffer {
        self.input.buffer.clone()
    }

    pub fn rows(&self) -> Parts {
        Parts::Rows { n: self.n, count: self.rows }
    }

    pub fn element(&self) -> ElementType {
        self.input.host.element()
    }

    pub fn len(&self) -> usize {
        self.input.host.len()
    }

    pub fn shape(&self) -> &[usize] {
        self.input.host.shape()
    }

    /// What the library is told about rows: nothing if there is one.
    pub fn row_len(&self) -> Option<usize> {
        (self.rows != 1).then_some(self.n)
    }

    /// The type of indices into a row that `out_type` names. Unless it does, `u32` where that is enough.
    pub fn index_type(&self, case: &Case) -> Result<ElementType> {
        use ElementType::{I64, U32, U64};
        let named = match case.word("out_type").unwrap_or("auto") {
            "auto" if self.n < 1 << 32 => U32,
            "auto" | "wide" => U64,
            named => named.parse()?,
        };
        require!(matches!(named, U32 | U64 | I64), "indices are u32, u64 or i64, not {named}");
        Ok(named)
    }
}

/// Axes that do not go together. For the user's own items that is an error; in a sweep, a skip.
pub(crate) fn inapplicable(setup: &Setup, why: String) -> Error {
    if setup.given("items").is_some() {
        Error::InvalidArgument(why)
    } else {
        Error::Unsupported(why)
    }
}

/// The axis values that items, and values that go with them, imply.
pub(crate) fn axes_of_pairs(inputs: &[Arc<HostArray>], second_axis: &str) -> Result<String> {
    let of_first =
        inputs.iter().take(1).map(|first| format!("type={} n={}", first.element(), first.len()));
    let of_second =
        inputs.iter().skip(1).map(|second| format!(" {second_axis}={}", second.element()));
    if let [first, second] = inputs {
        require!(first.len() == second.len(), "{second:?} do not go item for item with {first:?}");
    }
    Ok(of_first.chain(of_second).collect())
}

/// The axis of [`Items::index_type`].
pub(crate) fn index_axis() -> Axis {
    Axis::element("out_type", "auto", "type of the results").or("auto").or("wide")
}

/// The axis `share`, from 0 to 1.
pub(crate) fn share_axis() -> Axis {
    Axis::real("share", "0.5", "share of the generated items that are picked")
}

/// The value of an axis that is a share.
pub(crate) fn share(case: &Case, axis: &str) -> Result<f64> {
    let share = case.real(axis)?;
    require!((0.0..=1.0).contains(&share), "--{axis} is from 0 to 1, not {share}");
    Ok(share)
}

/// An axis that counts some of the items; see [`portion`].
pub(crate) fn portion_axis(name: &'static str, default: &'static str, help: &'static str) -> Axis {
    Axis::count(name, default, help).or("half").or("all")
}

/// The value of such an axis, among `n` items.
pub(crate) fn portion(case: &Case, axis: &str, n: usize) -> usize {
    case.count(axis).unwrap_or(if case.is(axis, "all") { n } else { n / 2 })
}

/// The numbers as an array of integers.
pub(crate) fn integers(element: ElementType, numbers: &[usize]) -> Result<HostArray> {
    HostArray::from_bits(element, &[numbers.len()], |index| numbers[index] as u128)
}

pub(crate) fn rows_axis() -> Axis {
    Axis::count("rows", "1", "number of rows of n items, each worked on apart")
}

pub(crate) fn in_place_axis() -> Axis {
    Axis::choice("in_place", &["no", "yes"], "whether the output overwrites the input")
}

/// The buffers of a call that writes one item for each that it reads.
#[derive(Clone)]
pub(crate) struct Flow {
    /// The output itself if the case is in place.
    pub source: RawBuffer,
    pub target: RawBuffer,
}

impl Flow {
    pub fn new(
        name: &str,
        input: &Input,
        output: ElementType,
        case: &Case,
        setup: &mut Setup,
    ) -> Result<Self> {
        if !case.is("in_place", "yes") {
            let target = setup.output(name, output, input.host.shape())?;
            return Ok(Self { source: input.buffer.clone(), target });
        }
        let element = input.host.element();
        if element != output {
            return Err(inapplicable(setup, format!("{element} cannot become {output} in place")));
        }
        let target = setup.in_place(name, input)?;
        Ok(Self { source: target.clone(), target })
    }

    /// The bytes read and written.
    pub fn size(&self) -> usize {
        self.source.size() + self.target.size()
    }
}
