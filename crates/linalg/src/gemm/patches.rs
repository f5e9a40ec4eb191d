//! Images or filters as a factor, which is never stored as a matrix.
//!
//! A *tap* is a pixel of the filter, and a *place* is a position of the filter on an image.
//!
//! | | Rows | k |
//! |---|---|---|
//! | Images | image and place | tap and channel |
//! | Turned images | tap and channel | image and place |
//! | Filters | filter | tap and channel |
//! | Turned filters | channel | tap and filter |
//!
//! So lines always run along the channels. Each group of channels is one product of the batch.

use super::operand::{CHUNK_BYTES, Form};
use super::window::{Patching, WindowExpand};
use crate::{Matrix, Tensor};
use warpsmith_runtime::kernel::DividesBy;
use warpsmith_runtime::launch::{Argument, Arguments};

/// In one direction, tap `t` of place `p` is the pixel `origin + p·stride + first + t·step`. No tap lies
/// before its place, and pixels outside the image are zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Walk {
    pub places: usize,
    pub origin: i64,
    pub stride: usize,
    pub taps: usize,
    pub first: usize,
    pub step: i64,
}

impl Walk {
    /// One tap on each of so many pixels.
    pub fn over(places: usize) -> Self {
        Self { places, origin: 0, stride: 1, taps: 1, first: 0, step: 1 }
    }

    /// So many taps from one place.
    pub fn through(taps: usize) -> Self {
        Self { taps, ..Self::over(1) }
    }

    /// The same taps, the last first.
    pub fn reversed(self) -> Self {
        Self { first: self.last(), step: -self.step, ..self }
    }

    /// How far the last tap lies from its place.
    pub fn last(self) -> usize {
        (self.first as i64 + (self.taps as i64 - 1) * self.step) as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Patches<'a> {
    /// The first group's.
    pub tensor: Tensor<'a>,
    /// Down, and across.
    pub walks: [Walk; 2],
    pub groups: usize,
    /// 0 if there is one group.
    pub group_stride: usize,
    /// What follows each tap in its index is padded with zeros to this many.
    pub span: usize,
    pub is_filter: bool,
    pub is_turned: bool,
}

impl<'a> Patches<'a> {
    /// Of a tensor whose dimension `grouped` is cut into so many groups. They are images.
    pub fn new(whole: Tensor<'a>, walks: [Walk; 2], grouped: usize, groups: usize) -> Self {
        let mut tensor = whole;
        tensor.sides[grouped] /= groups;
        let group_stride =
            if groups == 1 { 0 } else { tensor.sides[grouped] * whole.strides[grouped] };
        let (tensor, span) = (tensor.tidied(), tensor.sides[3]);
        Self { tensor, walks, groups, group_stride, span, is_filter: false, is_turned: false }
    }

    /// Whether each group's channels are neighbours, and follow those of the one before.
    pub fn has_adjacent_groups(&self) -> bool {
        self.tensor.strides[3] == 1 && self.group_stride == self.channels()
    }

    /// With each `count` [adjacent](Self::has_adjacent_groups) groups as one.
    pub fn merged(&self, count: usize) -> Self {
        let (mut tensor, groups) = (self.tensor, self.groups / count);
        tensor.sides[3] *= count;
        let group_stride = if groups == 1 { 0 } else { tensor.sides[3] };
        Self { tensor, groups, group_stride, span: tensor.sides[3], ..*self }
    }

    /// Whether each pixel's channels are whole, aligned chunks.
    pub fn has_whole_chunks(&self) -> bool {
        let len = CHUNK_BYTES / self.tensor.element().size();
        self.is_aligned_to(len) && self.channels().is_multiple_of(len)
    }

    pub fn taps(&self) -> usize {
        self.walks[0].taps * self.walks[1].taps
    }

    /// In all images.
    pub fn places(&self) -> usize {
        self.tensor.sides[0] * self.walks[0].places * self.walks[1].places
    }

    pub fn channels(&self) -> usize {
        self.tensor.sides[3]
    }

    /// The rows, and the ks.
    pub fn sides(&self) -> [usize; 2] {
        let tapped = self.taps() * self.span;
        match (self.is_turned, self.is_filter) {
            (false, _) => [self.places(), tapped],
            (true, false) => [tapped, self.places()],
            (true, true) => [self.channels(), tapped],
        }
    }

    /// The matrix that they are, if each pixel is a place with one tap and one stride leads through them.
    pub fn as_matrix(&self) -> Option<Matrix<'a>> {
        let is_plain = self.walks == [1, 2].map(|side| Walk::over(self.tensor.sides[side]));
        let strides = [self.tensor.pixel_stride().filter(|_| is_plain)?, self.tensor.strides[3]];
        let matrix = Matrix::strided(self.tensor.items, [self.places(), self.channels()], strides);
        let matrix = matrix.batch(self.groups, self.group_stride);
        strides.contains(&1).then(|| if self.is_turned { matrix.transposed() } else { matrix })
    }

    /// Whether the channels of every pixel of every group start on a boundary of so many items.
    pub fn is_aligned_to(&self, items: usize) -> bool {
        self.tensor.is_aligned_to(items) && self.group_stride.is_multiple_of(items)
    }

    pub fn form(&self) -> Form {
        let element = self.tensor.element();
        let is_whole =
            |&run: &usize| self.is_aligned_to(run) && self.channels().is_multiple_of(run);
        let runs = std::iter::successors(Some(CHUNK_BYTES / element.size()), |run| Some(run / 2));
        let run = runs.take_while(|&run| run > 1).find(is_whole).unwrap_or(1) as u32;
        Form {
            element,
            is_k_major: !self.is_turned,
            is_aligned: false,
            is_streamed: false,
            patching: Some(Patching { is_filter: self.is_filter, run }),
        }
    }

    /// Adds the argument for a [`Window`](super::window::Window).
    pub fn push_to(&self, arguments: &mut Arguments) {
        let Tensor { sides, strides, .. } = self.tensor;
        for (walk, side) in self.walks.into_iter().zip([1, 2]) {
            DividesBy(walk.places as u32).push_to(arguments);
            let words = [sides[side], strides[side], walk.stride, walk.first].map(|own| own as u64);
            let signed = [walk.origin, walk.step].map(i64::cast_unsigned);
            words.into_iter().chain(signed).for_each(|word| arguments.scalar(word));
        }
        for divisor in [self.span, self.walks[1].taps] {
            DividesBy(divisor as u32).push_to(arguments);
        }
        for word in [self.taps() * self.span, sides[0], sides[3], strides[0], strides[3]] {
            arguments.scalar(word as u64);
        }
    }
}

impl Argument<'_, &'static WindowExpand> for &Patches<'_> {
    fn push(self, arguments: &mut Arguments) {
        self.push_to(arguments);
    }
}
