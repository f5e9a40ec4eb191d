//! A buffer seen as a matrix, or as a batch of them.

use crate::extent;
use warpsmith_runtime::{Addresses, ElementType, RawBuffer, Result, require};

/// The most rows, columns or matrices. Kernels count them in 32 bits.
pub(crate) const LONGEST_SIDE: usize = (1 << 31) - (1 << 16);

/// A view of a buffer as a matrix. Its first item is the buffer's; slice the buffer for another.
///
/// Nothing is checked until a call takes it.
///
/// ```
/// use warpsmith_linalg::Matrix;
///
/// let items = warpsmith_runtime::Device::new()?.alloc::<f32>(8 * 100 * 64)?;
/// // The first 60 columns of each of 8 matrices.
/// let view = Matrix::row_major(&items, 100, 60).leading(64).batch(8, 100 * 64);
/// assert_eq!(view.transposed().sides(), [60, 100]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(crate) items: &'a RawBuffer,
    pub(crate) sides: [usize; 2],
    /// The items from one row to the next, and from one column to the next.
    pub(crate) strides: [usize; 2],
    /// Which of those is the leading dimension.
    major: usize,
    pub(crate) count: usize,
    pub(crate) batch_stride: usize,
}

impl<'a> Matrix<'a> {
    /// The items of each row are neighbours, as in C and NumPy.
    pub fn row_major(items: &'a RawBuffer, rows: usize, columns: usize) -> Self {
        let (sides, strides) = ([rows, columns], [columns, 1]);
        Self { items, sides, strides, major: 0, count: 1, batch_stride: 0 }
    }

    /// The items of each column are neighbours, as in Fortran and BLAS.
    pub fn column_major(items: &'a RawBuffer, rows: usize, columns: usize) -> Self {
        Self::row_major(items, columns, rows).transposed()
    }

    /// With any strides. Unless one of them is 1, it is only to be used as a folded output.
    pub(crate) fn strided(items: &'a RawBuffer, sides: [usize; 2], strides: [usize; 2]) -> Self {
        let major = usize::from(strides[1] != 1);
        Self { items, sides, strides, major, count: 1, batch_stride: 0 }
    }

    /// Sets the leading dimension: the items from one row of a row-major matrix to the next, or from
    /// one column of a column-major one. With 0, an input repeats its one row or column.
    pub fn leading(mut self, dimension: usize) -> Self {
        self.strides[self.major] = dimension;
        self
    }

    /// So many matrices, each `stride` items after the last. An input that is no batch serves each
    /// product of one.
    pub fn batch(self, count: usize, stride: usize) -> Self {
        Self { count, batch_stride: if count == 1 { 0 } else { stride }, ..self }
    }

    /// The same items with rows and columns swapped.
    pub fn transposed(self) -> Self {
        let ([rows, columns], [down, across]) = (self.sides, self.strides);
        Self { sides: [columns, rows], strides: [across, down], major: 1 - self.major, ..self }
    }

    /// The rows and the columns.
    pub fn sides(&self) -> [usize; 2] {
        self.sides
    }

    #[inline]
    pub(crate) fn element(&self) -> ElementType {
        self.items.element()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.dimensions().iter().any(|&(_, len)| len == 0)
    }

    /// Whether the items of a row are neighbours. A vector is, if that makes its one line the long one.
    #[inline]
    pub(crate) fn is_row_major(&self) -> bool {
        match self.sides {
            [1, _] if self.strides[1] == 1 => true,
            [_, 1] if self.strides[0] == 1 => false,
            _ => self.major == 0,
        }
    }

    /// The number of its rows if it [is row-major](Self::is_row_major) and else of its columns, their
    /// length, and the stride between them.
    #[inline]
    pub(crate) fn lines(&self) -> (usize, usize, usize) {
        let outer = usize::from(!self.is_row_major());
        let count = self.sides[outer];
        (count, self.sides[1 - outer], if count == 1 { 0 } else { self.strides[outer] })
    }

    /// Whether every line starts on a boundary of so many bytes, a power of two up to 32.
    #[inline]
    pub(crate) fn is_aligned_to(&self, bytes: usize) -> bool {
        let strides = (self.lines().2 | self.batch_stride) * self.element().size();
        self.items.is_aligned_to(bytes) && strides & (bytes - 1) == 0
    }

    /// The part of the buffer from its first item to its last, if the buffer has those.
    pub(crate) fn checked(&self, name: &str) -> Result<Addresses> {
        let ([rows, columns], count) = (self.sides, self.count);
        require!(
            rows.max(columns).max(count) <= LONGEST_SIDE,
            "{name} is {count} of {rows}×{columns}, and none of those may pass {LONGEST_SIDE}"
        );
        extent::checked(name, self.items, self.dimensions())
    }

    /// Whether no two of its places can be one item.
    pub(crate) fn has_distinct_places(&self) -> bool {
        extent::has_distinct_places(self.dimensions())
    }

    /// Whether each of its places is the same item as in `other`.
    pub(crate) fn coincides(&self, other: &Matrix) -> bool {
        self.items.coincides(other.items) && extent::agree(self.dimensions(), other.dimensions())
    }

    /// Each one's stride and length.
    fn dimensions(&self) -> [(usize, usize); 3] {
        let ([rows, columns], [down, across]) = (self.sides, self.strides);
        [(down, rows), (across, columns), (self.batch_stride, self.count)]
    }
}
