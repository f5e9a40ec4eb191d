//! A factor in device memory, as kernels read it.
//!
//! It has *rows*, which are those of A or the columns of B, and k runs along them. Its *lines* are the
//! stretches of neighbouring items: rows if it is k-major, and else the items of one k.

use super::factor::Factor;
use super::window::{Patching, Window};
use crate::Matrix;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::memory::{load_words, load_words_anywhere, stream_words};
use warpsmith_runtime::kernel::words::pack;
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{ElementType, parameter_struct};

// An item of either factor, as it is stored.
define_scalar!(pub(crate) Item);

/// The widest access.
pub(crate) const CHUNK_BYTES: usize = 16;

/// What an [`Operand`] is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub element: ElementType,
    pub is_k_major: bool,
    /// Whether each line starts on a boundary of a chunk.
    pub is_aligned: bool,
    /// Whether it is large and read about once, like the weights of an LLM that decodes.
    pub is_streamed: bool,
    /// If it is patches. Those are only ever [gathered](Operand::gather), and never count as aligned.
    pub patching: Option<Patching>,
}

impl Form {
    #[inline]
    pub fn of(factor: &Matrix) -> Self {
        let is_aligned = factor.is_aligned_to(CHUNK_BYTES);
        Self {
            element: factor.element(),
            is_k_major: factor.is_row_major(),
            is_aligned,
            is_streamed: false,
            patching: None,
        }
    }

    /// What the kernel's signature needs to know of it.
    pub fn shape(self) -> Box<dyn Any> {
        Box::new(self.patching.is_some())
    }
}

/// The kernel parameter for a factor.
#[derive(CubeType)]
pub(crate) struct Operand {
    pub items: Box<[Item]>,
    pub line_stride: usize,
    batch_stride: usize,
    pub rows: u32,
    window: ComptimeOption<Window>,
}

parameter_struct!(OperandExpand { items, line_stride, batch_stride, rows, window });

impl<'a> Argument<'a, &'static OperandExpand> for Factor<'a> {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.buffer(self.items());
        for number in [self.line_stride(), self.batch_stride(), self.sides()[0]] {
            arguments.scalar(number as u64);
        }
        self.push_window(arguments);
    }
}

/// A place in one matrix of a batch. Items from `k_end` on count as zeros.
#[derive(CubeType)]
pub(crate) struct Corner {
    pub batch: u32,
    pub row: u32,
    pub k: u32,
    pub k_end: u32,
}

#[cube]
impl Corner {
    pub fn moved(&self, rows: u32, ks: u32) -> Corner {
        Corner { batch: self.batch, row: self.row + rows, k: self.k + ks, k_end: self.k_end }
    }
}

/// Rows past the last hold anything: their results are never stored.
#[cube]
impl Operand {
    /// The ks of patches that are filters, or images that are not turned.
    pub fn depth(&self) -> u32 {
        #[comptime]
        match &self.window {
            ComptimeOption::Some(window) => window.tapped,
            ComptimeOption::None => panic!("a matrix does not know its depth"),
        }
    }

    pub fn index(&self, batch: u32, row: u32, k: u32, #[comptime] form: Form) -> usize {
        let line = if form.is_k_major { row } else { k };
        let along = if form.is_k_major { k } else { row };
        batch as usize * self.batch_stride + line as usize * self.line_stride + along as usize
    }

    /// The bits of `len` items from a multiple of that power of two on, along k or else along the rows.
    pub fn gather(
        &self,
        at: &Corner,
        #[comptime] len: u32,
        #[comptime] along_k: bool,
        #[comptime] form: Form,
    ) -> Sequence<u32> {
        #[comptime]
        match &self.window {
            ComptimeOption::Some(window) => {
                let first = at.batch as usize * self.batch_stride;
                window.gather(&self.items, first, at, len, along_k, form)
            }
            ComptimeOption::None => self.one_by_one(at, len, along_k, form),
        }
    }

    fn one_by_one(
        &self,
        at: &Corner,
        #[comptime] len: u32,
        #[comptime] along_k: bool,
        #[comptime] form: Form,
    ) -> Sequence<u32> {
        let mut items = Sequence::<Item>::new();
        #[unroll]
        for item in 0..len {
            let row = u32::min(at.row + comptime!(if along_k { 0 } else { item }), self.rows - 1);
            let k = at.k + comptime!(if along_k { item } else { 0 });
            let held = self.items[self.index(at.batch, row, u32::min(k, at.k_end - 1), form)];
            items.push(select(k < at.k_end, held, Item::from_int(0)));
        }
        pack::<Item>(&items)
    }

    /// Whether [`chunk`](Self::chunk) may load those of so many rows and so many ks from `at` on.
    pub fn has_whole_chunks(
        &self,
        at: &Corner,
        #[comptime] sides: [u32; 2],
        #[comptime] len: u32,
        #[comptime] form: Form,
    ) -> bool {
        let (rows, depth) = comptime!((sides[0], sides[1]));
        let is_within = at.k + depth <= at.k_end;
        if comptime!(form.is_k_major && form.is_aligned) {
            is_within
        } else {
            let last_row = u32::min(at.row + rows, self.rows) - 1;
            let last_row = last_row | comptime!(if form.is_k_major { 0 } else { len - 1 });
            let overrun = comptime!(if form.is_aligned { 0 } else { 4 / form.element.size() });
            let last = self.index(at.batch, last_row, at.k + comptime!(depth - 1), form) + overrun;
            is_within & (last < self.items.len())
        }
    }

    /// The bits of `len` items of a line, from a multiple of that power of two on.
    pub fn chunk(
        &self,
        at: &Corner,
        #[comptime] len: u32,
        #[comptime] form: Form,
    ) -> Sequence<u32> {
        let last_row = (self.rows - 1) & comptime!(if form.is_k_major { !0 } else { !(len - 1) });
        let index = self.index(at.batch, u32::min(at.row, last_row), at.k, form);
        if form.is_streamed {
            stream_words::<Item>(
                &self.items,
                index,
                comptime!(len as usize),
                comptime!(form.is_aligned),
            )
        } else if form.is_aligned {
            load_words::<Item>(&self.items, index, comptime!(len as usize))
        } else {
            load_words_anywhere::<Item>(&self.items, index, comptime!(len as usize))
        }
    }
}
