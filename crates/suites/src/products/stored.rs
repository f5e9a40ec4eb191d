//! How a case's matrices lie in its arrays.

use warpsmith::{Matrix, RawBuffer};
use warpsmith_harness::Input;
use warpsmith_peers::cublas::Operand;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub count: usize,
    pub sides: [usize; 2],
    pub is_row_major: bool,
    /// The items after each row or column that are no part of it.
    pub padding: usize,
}

impl Layout {
    fn lines(self) -> usize {
        self.sides[usize::from(!self.is_row_major)]
    }

    fn leading(self) -> usize {
        self.sides[usize::from(self.is_row_major)] + self.padding
    }

    fn batch_stride(self) -> usize {
        if self.count == 1 { 0 } else { self.lines() * self.leading() }
    }

    /// Of the array.
    pub fn shape(self) -> [usize; 3] {
        [self.count, self.lines(), self.leading()]
    }

    /// The items from one matrix, row and column to the next.
    pub fn strides(self) -> [usize; 3] {
        let (down, across) =
            if self.is_row_major { (self.leading(), 1) } else { (1, self.leading()) };
        [self.batch_stride(), down, across]
    }

    pub fn transposed(self) -> Self {
        Self { sides: [self.sides[1], self.sides[0]], is_row_major: !self.is_row_major, ..self }
    }

    /// The matrix, row and column of an item of the array, unless it is padding.
    pub fn place(self, index: usize) -> Option<[usize; 3]> {
        let (line, along) = (index / self.leading(), index % self.leading());
        let (batch, line) = (line / self.lines(), line % self.lines());
        let place = if self.is_row_major { [batch, line, along] } else { [batch, along, line] };
        (along + self.padding < self.leading()).then_some(place)
    }

    pub fn matrix(self, items: &RawBuffer) -> Matrix<'_> {
        let new = if self.is_row_major { Matrix::row_major } else { Matrix::column_major };
        new(items, self.sides[0], self.sides[1])
            .leading(self.leading())
            .batch(self.count, self.batch_stride())
    }

    pub fn for_cublas(self, items: &RawBuffer) -> Operand {
        let Self { sides, is_row_major, .. } = self;
        Operand {
            items: items.clone(),
            sides,
            is_row_major,
            leading: self.leading(),
            batch_stride: self.batch_stride(),
        }
    }
}

/// An input, and its layout.
#[derive(Clone)]
pub(crate) struct Stored {
    pub input: Input,
    pub layout: Layout,
}

impl Stored {
    pub fn matrix(&self) -> Matrix<'_> {
        self.layout.matrix(&self.input.buffer)
    }

    pub fn transposed(&self) -> Self {
        Self { input: self.input.clone(), layout: self.layout.transposed() }
    }

    /// The item of that matrix, row and column.
    pub fn at(&self, place: [usize; 3]) -> f64 {
        self.input
            .host
            .float(place.iter().zip(self.layout.strides()).map(|(own, stride)| own * stride).sum())
    }

    pub fn row(&self, batch: usize, row: usize) -> impl Iterator<Item = f64> {
        (0..self.layout.sides[1]).map(move |column| self.at([batch, row, column]))
    }
}
