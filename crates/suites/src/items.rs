//! The first input of an operation, and the axes that shape it.

use warpsmith::{ElementType, Error, RawBuffer, Result, require};
use warpsmith_harness::{Axis, Case, Input, Setup};
use warpsmith_peers::cub::{Algorithm, Call};

/// Items that are worked on along their last dimension.
#[derive(Clone)]
pub(crate) struct Items {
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

    pub fn new(name: &str, case: &Case, setup: &mut Setup) -> Result<Self> {
        let (n, rows) = (case.count("n")?, case.count("rows").unwrap_or(1));
        let shape = [rows, n];
        let shape = if rows == 1 { &shape[1..] } else { &shape };
        Ok(Self { input: setup.random(name, case.element("type")?, shape)?, n, rows })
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

    /// The call that has CUB do the same to these items.
    pub fn cub_call(&self, algorithm: Algorithm, output: ElementType) -> Call {
        Call { algorithm, input: self.element(), output, len: self.len(), row_len: self.row_len() }
    }

    /// The type of indices into a row that `out_type` names. Unless it does, `u32` where that is enough.
    pub fn index_type(&self, case: &Case) -> Result<ElementType> {
        use ElementType::{I64, U32, U64};
        let named = match case.word("out_type")? {
            "auto" if self.n <= 1 << 32 => U32,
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
