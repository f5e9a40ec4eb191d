//! The host's side of [`super::operand`]: a factor, with k along its rows.

use super::operand::Form;
use super::patches::Patches;
use crate::Matrix;
use warpsmith_runtime::launch::Arguments;
use warpsmith_runtime::{ElementType, RawBuffer};

/// Patches are borrowed so that jobs stay cheap to copy.
#[derive(Clone, Copy)]
pub(crate) enum Factor<'a> {
    Matrix(Matrix<'a>),
    Patches(&'a Patches<'a>),
}

impl<'a> Factor<'a> {
    /// A matrix, if the patches are one.
    pub fn of(patches: &'a Patches<'a>) -> Self {
        patches.as_matrix().map_or(Self::Patches(patches), Self::Matrix)
    }

    pub fn matrix(&self) -> Option<Matrix<'a>> {
        if let Self::Matrix(matrix) = self { Some(*matrix) } else { None }
    }

    #[inline]
    pub fn patches(&self) -> Option<&'a Patches<'a>> {
        if let Self::Patches(patches) = self { Some(patches) } else { None }
    }

    #[inline]
    pub fn items(&self) -> &'a RawBuffer {
        match self {
            Self::Matrix(matrix) => matrix.items,
            Self::Patches(patches) => patches.tensor.items,
        }
    }

    #[inline]
    pub fn element(&self) -> ElementType {
        self.items().element()
    }

    /// Its rows, and its ks.
    #[inline]
    pub fn sides(&self) -> [usize; 2] {
        match self {
            Self::Matrix(matrix) => matrix.sides,
            Self::Patches(patches) => patches.sides(),
        }
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.sides()[1]
    }

    #[inline]
    pub fn is_k_major(&self) -> bool {
        match self {
            Self::Matrix(matrix) => matrix.is_row_major(),
            Self::Patches(patches) => !patches.is_turned,
        }
    }

    /// The items from one line to the next; for patches, to the next pixel.
    #[inline]
    pub fn line_stride(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.lines().2,
            Self::Patches(patches) => patches.tensor.strides[2],
        }
    }

    #[inline]
    pub fn batch_stride(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.batch_stride,
            Self::Patches(patches) => patches.group_stride,
        }
    }

    #[inline]
    pub fn form(&self) -> Form {
        match self {
            Self::Matrix(matrix) => Form::of(matrix),
            Self::Patches(patches) => patches.form(),
        }
    }

    /// Adds the argument for an optional [`Window`](super::window::Window).
    #[inline]
    pub fn push_window(&self, arguments: &mut Arguments) {
        self.patches().into_iter().for_each(|patches| patches.push_to(arguments));
    }
}
