//! The one epilogue: every kernel gives its sums to an [`Output`].

use super::schedule::Unit;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::instructions::pair_of_halves;
use warpsmith_runtime::kernel::memory::{load_words, prefetch, store_words};
use warpsmith_runtime::kernel::words::{from_words, pack};
use warpsmith_runtime::kernel::{Divisor, Function, apply, from_value, has_ptx, to_value};
use warpsmith_runtime::{ElementType, parameter_struct};

// What products are added up in; an item of D; and an item of the epilogue's operand.
define_scalar!(pub(crate) Sum);
define_scalar!(pub(crate) Stored);
define_scalar!(pub(crate) Extra);

/// The longest [`Run`].
pub(crate) const RUN: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scaling {
    None,
    Same,
    Each,
}

/// What an [`Output`] is compiled for. A matrix's *whole runs* are the longest that can each be one access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Finish {
    pub element: ElementType,
    pub sum: ElementType,
    pub whole_runs: u8,
    pub is_folded: bool,
    pub is_independent: bool,
    /// If there is a C, its whole runs.
    pub addend: Option<u8>,
    pub scalings: [Scaling; 2],
    pub function: Option<Function>,
    /// If the function has an operand, its type and whole runs.
    pub operand: Option<(ElementType, u8)>,
}

impl Finish {
    pub fn bind_types(self, scope: &Scope) {
        scope.register_type::<Sum>(self.sum.stored().0);
        scope.register_type::<Stored>(self.element.stored().0);
        scope.register_type::<Extra>(self.operand.map_or(self.element, |own| own.0).stored().0);
    }

    /// What the kernel's signature needs to know of an [`Output`].
    pub fn shapes(self) -> Vec<Box<dyn Any>> {
        let view = |exists: bool| [Some(exists), exists.then_some(self.is_folded)];
        let views = [view(self.addend.is_some()), view(self.operand.is_some())];
        let scales = self.scalings.map(|scaling| scaling != Scaling::None);
        let all = [self.is_folded].into_iter().chain(views.into_iter().flatten().flatten());
        all.chain(scales).map(|exists| Box::new(exists) as _).collect()
    }
}

/// The sums of 1, 2 or 4 neighbouring columns, of which the first is a multiple of that number.
#[derive(CubeType)]
pub(crate) struct Run {
    pub row: u32,
    pub column: u32,
    pub sums: Sequence<Sum>,
}

/// A batch of matrices. A *layer* is one of them.
#[derive(CubeType)]
pub(crate) struct View<T: CubePrimitive> {
    items: Box<[T]>,
    row_stride: usize,
    column_stride: usize,
    layer_stride: usize,
    fold: ComptimeOption<Fold>,
}

parameter_struct!(ViewExpand<T> { items, row_stride, column_stride, layer_stride, fold });

/// The kernel parameter for [`Folds`](super::target::Folds), with the strides of one matrix.
#[derive(CubeType)]
pub(crate) struct Fold {
    span: Divisor,
    height: Divisor,
    width: u32,
    image_stride: usize,
    y_stride: usize,
}

parameter_struct!(FoldExpand { span, height, width, image_stride, y_stride });

#[cube]
impl<T: CubePrimitive> View<T> {
    /// For a row that lies in the gap of a fold, it is that of another.
    fn row_start(&self, layer: u32, row: u32) -> usize {
        #[comptime]
        let within = match &self.fold {
            ComptimeOption::Some(fold) => {
                let (line, x) = fold.span.split(row);
                let (image, y) = fold.height.split(line);
                let x = u32::min(x, fold.width - 1);
                image as usize * fold.image_stride
                    + y as usize * fold.y_stride
                    + x as usize * self.row_stride
            }
            ComptimeOption::None => row as usize * self.row_stride,
        };
        layer as usize * self.layer_stride + within
    }

    /// Whether a row is one of so many, and lies in no gap.
    fn has(&self, row: u32, rows: u32) -> bool {
        #[comptime]
        match &self.fold {
            ComptimeOption::Some(fold) => {
                let (_line, x) = fold.span.split(row);
                (row < rows) & (x < fold.width)
            }
            ComptimeOption::None => row < rows,
        }
    }

    /// The bits of the items at a run's places. Past the `last` column, they are those of another.
    fn load(
        &self,
        start: usize,
        run: &Run,
        last: u32,
        #[comptime] whole_runs: u8,
    ) -> Sequence<u32> {
        let len = run.sums.len();
        if comptime!(len <= whole_runs.into()) {
            let column = u32::min(run.column, last + 1 - comptime!(len as u32));
            load_words::<T>(&self.items, start + column as usize, len)
        } else {
            let mut items = Sequence::<T>::new();
            #[unroll]
            for item in 0..comptime!(len as u32) {
                let column = u32::min(run.column + item, last);
                items.push(self.items[start + column as usize * self.column_stride]);
            }
            pack::<T>(&items)
        }
    }
}

#[derive(CubeType)]
pub(crate) struct Scales {
    items: Box<[f32]>,
}

parameter_struct!(ScalesExpand { items });

/// The kernel parameter for a [`Target`](super::target::Target).
#[derive(CubeType)]
pub(crate) struct Output {
    d: View<Stored>,
    c: ComptimeOption<View<Stored>>,
    operand: ComptimeOption<View<Extra>>,
    row_scales: ComptimeOption<Scales>,
    column_scales: ComptimeOption<Scales>,
    alpha: u64,
    beta: u64,
    pub rows: u32,
    pub columns: u32,
}

parameter_struct!(OutputExpand {
    d,
    c,
    operand,
    row_scales,
    column_scales,
    alpha,
    beta,
    rows,
    columns
});

#[cube]
impl Output {
    /// Finishes and stores the runs, as far as they lie within D. Their loads overlap each other.
    pub fn put(&mut self, layer: u32, runs: &Sequence<Run>, #[comptime] finish: Finish) {
        let finished = self.finish(layer, runs, finish);
        #[unroll]
        for number in 0..runs.len() {
            let (run, words) = (runs.index(number), finished.index(number));
            let len = run.sums.len();
            if comptime!(len <= finish.whole_runs.into()) {
                self.put_finished(layer, run.row, run.column, words, len);
            } else {
                let start = self.d.row_start(layer, run.row);
                #[unroll]
                for item in 0..len {
                    let column = run.column + comptime!(item as u32);
                    if self.d.has(run.row, self.rows) & (column < self.columns) {
                        let index = start + column as usize * self.d.column_stride;
                        self.d.items[index] = from_words::<Stored>(words, item);
                    }
                }
            }
        }
    }

    /// Has each `member` of a team of so many `threads` ask for its `tile` of C, which then arrives while it multiplies.
    pub fn prefetch_addend(
        &self,
        unit: &Unit,
        member: u32,
        #[comptime] tile: [u32; 2],
        #[comptime] threads: u32,
        #[comptime] finish: Finish,
    ) {
        let has_hints = has_ptx(0u32);
        #[comptime]
        if let ComptimeOption::Some(c) = &self.c {
            let line_len = comptime!(128 / finish.element.size() as u32);
            let per_row = comptime!(tile[1].div_ceil(line_len) + 1);
            if has_hints {
                for line in range_stepped(member, comptime!(tile[0] * per_row), threads) {
                    let (row, part) = (line / per_row, line % per_row);
                    let column = unit.column + u32::min(part * line_len, comptime!(tile[1] - 1));
                    let start = c.row_start(unit.layer, u32::min(unit.row + row, self.rows - 1));
                    let column = u32::min(column, self.columns - 1) as usize;
                    prefetch::<Stored>(&c.items, start + column * c.column_stride);
                }
            }
        }
    }

    /// Stores `len` [finished](Self::finish) items in one access, unless they lie outside D.
    pub fn put_finished(
        &mut self,
        layer: u32,
        row: u32,
        column: u32,
        words: &Sequence<u32>,
        #[comptime] len: usize,
    ) {
        let start = self.d.row_start(layer, row);
        if self.d.has(row, self.rows) & (column < self.columns) {
            store_words::<Stored>(&mut self.d.items, start + column as usize, words, len);
        }
    }

    /// The bits of each run's items of D. It takes no branch, and runs may lie anywhere.
    pub fn finish(
        &self,
        layer: u32,
        runs: &Sequence<Run>,
        #[comptime] finish: Finish,
    ) -> Sequence<Sequence<u32>> {
        let mut finished = Sequence::<Sequence<u32>>::new();
        #[unroll]
        for number in 0..runs.len() {
            finished.push(round(
                &self.results(layer, runs.index(number), finish),
                comptime!(finish.element),
            ));
        }
        finished
    }

    fn results(&self, layer: u32, run: &Run, #[comptime] finish: Finish) -> Array<Sum> {
        let (len, row, last) = (run.sums.len(), u32::min(run.row, self.rows - 1), self.columns - 1);
        let mut results = Array::<Sum>::new(len);
        #[unroll]
        for item in 0..len {
            let column = u32::min(run.column + comptime!(item as u32), last);
            let factor =
                scaled(as_sum(self.alpha), &self.row_scales, row, comptime!(finish.scalings[0]));
            let factor = scaled(factor, &self.column_scales, column, comptime!(finish.scalings[1]));
            results[item] = factor * run.sums[item];
        }
        #[comptime]
        if let ComptimeOption::Some(c) = &self.c {
            let words =
                c.load(c.row_start(layer, row), run, last, comptime!(finish.addend.unwrap()));
            #[unroll]
            for item in 0..len {
                let c = to_value::<Stored, Sum>(
                    from_words::<Stored>(&words, item),
                    comptime!(finish.element),
                );
                results[item] += as_sum(self.beta) * c;
            }
        }
        #[comptime]
        if let ComptimeOption::Some(operand) = &self.operand {
            let (element, whole_runs) = comptime!(finish.operand.unwrap());
            let words = operand.load(operand.row_start(layer, row), run, last, whole_runs);
            #[unroll]
            for item in 0..len {
                let own = to_value::<Extra, Sum>(from_words::<Extra>(&words, item), element);
                results[item] =
                    apply::<Sum, Sum, Sum>(results[item], own, comptime!(finish.function.unwrap()));
            }
        }
        if comptime!(finish.function.is_some() && finish.operand.is_none()) {
            #[unroll]
            for item in 0..len {
                results[item] = apply::<Sum, Sum, Sum>(
                    results[item],
                    results[item],
                    comptime!(finish.function.unwrap()),
                );
            }
        }
        results
    }
}

#[cube]
fn as_sum(bits: u64) -> Sum {
    let mut words = Sequence::<u32>::new();
    words.push(bits as u32);
    words.push((bits >> 32) as u32);
    from_words::<Sum>(&words, 0usize)
}

#[cube]
fn scaled(
    factor: Sum,
    scales: &ComptimeOption<Scales>,
    index: u32,
    #[comptime] scaling: Scaling,
) -> Sum {
    #[comptime]
    match scales {
        ComptimeOption::Some(scales) => {
            let index = select(comptime!(scaling == Scaling::Each), index, 0u32);
            factor * Sum::cast_from(scales.items[index as usize])
        }
        ComptimeOption::None => factor,
    }
}

#[cube]
fn round(results: &Array<Sum>, #[comptime] element: ElementType) -> Sequence<u32> {
    let (len, has_pairs) = (results.len(), has_ptx(80u32));
    if comptime!(has_pairs && element.size() == 2 && len > 1) {
        let mut words = Sequence::<u32>::new();
        #[unroll]
        for pair in 0..comptime!(len / 2) {
            let (low, high) = (results[2 * pair], results[2 * pair + 1]);
            words.push(pair_of_halves(f32::cast_from(low), f32::cast_from(high), element));
        }
        words
    } else {
        let mut items = Sequence::<Stored>::new();
        #[unroll]
        for item in 0..len {
            let mut result = results[item];
            if comptime!(element == ElementType::I8) {
                result = clamp(result, Sum::from_int(-128), Sum::from_int(127));
            }
            items.push(from_value::<Sum, Stored>(result, element));
        }
        pack::<Stored>(&items)
    }
}
