//! Running folds: the call and its launch.

mod few_segments;
mod kernel;

use super::arguments::{check_as_long, check_beside, count_rows};
use super::edges::Edges;
use super::folding::{Folding, Start};
use super::single_pass::{self, Link, Needs, Pass};
use super::tiling::{self, Named};
use super::{Keys, Segments};
use crate::block::Side;
use crate::comparison::Relation;
use crate::fused::{Expression, InPlace, Sink, Source, check_apart};
use crate::operator::{Operator, Rule};
use kernel::{Heads, Spec};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Device, Element, Result};

/// The running fold of all items, or of each row, segment or run of equal keys, as items of type `Out`.
///
/// It reads and writes each item once, and gives the same bits on every run with one device and
/// config. `Out` may be wider than the input's type; 16-bit floats accumulate in `f32`.
///
/// ```
/// use warpsmith_primitives::{Scan, Sum};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (input, output) = (device.upload(&[200u8, 100, 1, 2])?, device.alloc::<u32>(4)?);
/// Scan::exclusive(Sum).initial(5).row_len(2).run(&device, &input, &output)?;
/// assert_eq!(device.download(&output)?, [5, 205, 5, 6]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scan<Out> {
    options: Options,
    output: PhantomData<Out>,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    rule: Rule,
    inclusive: bool,
    initial: Option<Bits>,
    row_len: Option<usize>,
}

impl<Out: Element> Scan<Out> {
    /// Each output is the fold of the items up to and including its own.
    pub fn inclusive(operator: impl Into<Operator<Out::Value>>) -> Self {
        let options =
            Options { rule: operator.into().rule, inclusive: true, initial: None, row_len: None };
        Self { options, output: PhantomData }
    }

    /// Each output is the fold of the items before its own. The first is the
    /// [initial value](Self::initial), or the identity of a built-in operator.
    pub fn exclusive(operator: impl Into<Operator<Out::Value>>) -> Self {
        let mut scan = Self::inclusive(operator);
        scan.options.inclusive = false;
        scan
    }

    /// Folds `value` in ahead of the first item of each row, segment or run.
    pub fn initial(mut self, value: Out) -> Self {
        self.options.initial = Some(Bits::of(value));
        self
    }

    /// Starts again every `len` items.
    pub fn row_len(mut self, len: usize) -> Self {
        self.options.row_len = Some(len);
        self
    }

    /// Queues the scan. `output` is as long as `input`, and may be the same buffer.
    pub fn run<In: Element>(
        &self,
        device: &Device,
        input: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
    ) -> Result {
        let parts = self.options.row_len.map_or(Parts::One, Parts::Rows);
        launch(device, &input.into().raw, &output.into().raw, parts, &self.options)
    }

    /// Queues a scan of each segment. Items outside all segments are copied.
    pub fn run_segmented<In: Element>(
        &self,
        device: &Device,
        input: impl Into<Source<In>>,
        segments: &Segments,
        output: impl Into<Sink<Out>>,
    ) -> Result {
        segments.check_instead_of(self.options.row_len)?;
        let parts = segments.row_len().map_or(Parts::Segments(segments), Parts::Rows);
        launch(device, &input.into().raw, &output.into().raw, parts, &self.options)
    }

    /// Queues a scan of the `values` of each run of equal `keys`. `output` may be either of the two.
    pub fn run_by_key<K: Element, In: Element>(
        &self,
        device: &Device,
        keys: impl Into<Keys<K>>,
        values: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
    ) -> Result {
        let ((keys, equality), values) =
            (keys.into().instead_of(self.options.row_len)?, values.into().raw);
        check_beside(&keys, &values, "values")?;
        let (values, parts) = (values.counted_like(&keys), Parts::Keys(&keys, equality));
        launch(device, &values, &output.into().raw, parts, &self.options)
    }
}

/// What is scanned apart.
#[derive(Clone, Copy)]
enum Parts<'a> {
    One,
    Rows(usize),
    Segments(&'a Segments),
    Keys(&'a Expression, Relation),
}

fn launch(
    device: &Device,
    input: &Expression,
    output: &Expression,
    parts: Parts,
    options: &Options,
) -> Result {
    let (nothing, no_segments) = (Expression::NOTHING, Segments::NONE);
    let (mut keys, mut segments, mut row_len) = (&nothing, &no_segments, 0);
    let heads = match parts {
        Parts::Rows(len) if count_rows(input.extent(), Some(len))? > 1 => {
            row_len = len;
            Heads::Rows
        }
        Parts::One | Parts::Rows(_) => Heads::None,
        Parts::Segments(given) => {
            segments = given;
            Heads::Segments(segments.checked(device, output)?)
        }
        Parts::Keys(given, equality) => {
            keys = given;
            Heads::Keys(equality)
        }
    };
    check_as_long(input, output, "the output")?;
    check_apart(device, &[input, keys, output], InPlace::Allowed)?;
    let folding = Folding::new(options.rule, input.element(), output.element())?;
    let start = match options.inclusive {
        true => Start::from(options.initial),
        false => Start::or_identity(options.initial, folding, "an exclusive scan")?.as_initial(),
    };
    if let Heads::Segments(form) = heads
        && few_segments::suit(segments, device, input.len)
    {
        return few_segments::scan(
            device,
            [input, output],
            (segments, form),
            folding,
            options.inclusive,
            start,
        );
    }
    let problem = |input| tiling::problem_of(input, Some(output.element()));
    let tiling = match heads {
        Heads::None => single_pass::tiling::<Whole>(device, problem(input))?,
        Heads::Keys(_) => single_pass::tiling::<ByKey>(device, problem(keys))?,
        _ => single_pass::tiling::<Segmented>(device, problem(input))?,
    };
    let edges = Edges::save(device, keys, output, tiling.layout, Side::Left)?;
    let link = Link::of_folds(folding, heads != Heads::None, 0);
    single_pass::run(device, input.extent(), tiling, &[link], |tiling, tiles, [mailbox, _]| {
        let [begins, ends] = segments.recipes();
        let recipes = [input.recipe, output.recipe, keys.recipe, edges.saved.recipe, begins, ends];
        let (inclusive, restarts_from_initial) =
            (options.inclusive, link.segmented && start.is_initial);
        let spec = Spec { recipes, folding, inclusive, heads, restarts_from_initial, link, tiling };
        let arguments =
            (input, output, keys, &edges.saved, segments, mailbox, input.extent(), row_len, start);
        // SAFETY: items, keys and output have one length, which bounds every access; a warp stores
        // only what it loaded; offsets are clamped; and the mailbox has the slots of all tiles.
        unsafe { device.launch(kernel::scan_tiles::expand, tiles, arguments, spec) }
    })
}

#[derive(Clone, Copy)]
struct Whole;

impl Named for Whole {
    const KERNEL: &str = "scan";
}

impl Pass for Whole {
    const RUN_BYTES: &[u32] = &[16];
    const LARGE: (u32, u32) = (16, 192);

    fn needs(problem: &Problem) -> Needs {
        let output = problem.second.unwrap_or(problem.element).size();
        let item = output.max(problem.element.size());
        Needs { loaded: item, kept: item, value: output, ..Needs::default() }
    }
}

#[derive(Clone, Copy)]
struct Segmented;

impl Named for Segmented {
    const KERNEL: &str = "segmented_scan";
}

impl Pass for Segmented {
    const RUN_BYTES: &[u32] = &[16, 32];
    const LARGE: (u32, u32) = (8, 128);

    fn needs(problem: &Problem) -> Needs {
        Needs { is_segmented: true, ..Whole::needs(problem) }
    }
}

#[derive(Clone, Copy)]
struct ByKey;

impl Named for ByKey {
    const KERNEL: &str = "scan_by_key";
}

impl Pass for ByKey {
    const RUN_BYTES: &[u32] = &[16, 32];
    const LARGE: (u32, u32) = (8, 128);

    fn needs(problem: &Problem) -> Needs {
        let needs = Segmented::needs(problem);
        Needs { loaded: problem.element.size() + needs.value, kept: needs.value, ..needs }
    }
}
