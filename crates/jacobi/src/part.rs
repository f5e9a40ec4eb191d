//! Which points a rank owns, and where they lie in its arrays.

use std::ops::Range;
use warpsmith_runtime::{Result, require};

/// The points that a rank's arrays hold on each side of its own: the deepest halo.
pub(crate) const MARGIN: usize = 16;
const LONGEST_SIDE: usize = 1 << 30;

/// Columns and rows, as an [`Equation`](crate::Equation) numbers them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rectangle(pub [Range<usize>; 2]);

impl Rectangle {
    pub fn sides(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.0[axis].len())
    }

    pub fn len(&self) -> usize {
        self.sides().iter().product()
    }

    pub fn grown(&self, by: usize) -> Self {
        Self(self.0.clone().map(|side| side.start.saturating_sub(by)..side.end + by))
    }

    pub fn within(&self, other: &Self) -> Self {
        Self([0, 1].map(|axis| {
            let (ours, theirs) = (&self.0[axis], &other.0[axis]);
            ours.start.max(theirs.start)..ours.end.min(theirs.end)
        }))
    }

    /// What is left without `inner`, which it contains.
    pub fn around(&self, inner: &Self) -> Vec<Self> {
        let (Self([x, y]), Self([inner_x, inner_y])) = (self, inner);
        if inner.len() == 0 {
            return vec![self.clone()];
        }
        let sides = [
            [x.clone(), y.start..inner_y.start],
            [x.clone(), inner_y.end..y.end],
            [x.start..inner_x.start, inner_y.clone()],
            [inner_x.end..x.end, inner_y.clone()],
        ];
        sides.into_iter().map(Self).filter(|side| side.len() != 0).collect()
    }

    /// Rectangles of at most those sides, row after row.
    pub fn tiles(&self, [width, height]: [usize; 2]) -> impl Iterator<Item = Self> + use<> {
        let cut = |Range { start, end }: Range<usize>, step| {
            (start..end).step_by(step).map(move |first| first..end.min(first + step))
        };
        let Self([x, y]) = self.clone();
        cut(y, height).flat_map(move |y| cut(x.clone(), width).map(move |x| Self([x, y.clone()])))
    }

    /// Rectangles of at most `len` points, which follow each other in row-major order.
    pub fn runs(&self, len: usize) -> impl Iterator<Item = Self> + use<> {
        self.tiles([len, (len / self.sides()[0].max(1)).max(1)])
    }

    pub fn points(&self) -> impl Iterator<Item = (usize, usize)> {
        self.0[1].clone().flat_map(|y| self.0[0].clone().map(move |x| (x, y)))
    }
}

/// One rank's share of the grid. Its arrays are row-major, with a [`MARGIN`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub size: [usize; 2],
    topology: [usize; 2],
    rank: usize,
}

impl Part {
    pub fn new(size: [usize; 2], topology: [usize; 2], rank: usize, ranks: usize) -> Result<Self> {
        let ([x, y], [across, up]) = (size, topology);
        require!(
            across.checked_mul(up) == Some(ranks),
            "a topology of {across} x {up} does not match the {ranks} ranks that there are"
        );
        require!(
            size.iter().all(|side| (1..=LONGEST_SIDE).contains(side)),
            "a grid's sides are from 1 to {LONGEST_SIDE}, not {x} x {y}"
        );
        require!(x >= across && y >= up, "{across} x {up} ranks cannot share {x} x {y} points");
        Ok(Self { size, topology, rank })
    }

    pub fn of_rank(self, rank: usize) -> Self {
        Self { rank, ..self }
    }

    pub fn ranks(self) -> usize {
        self.topology[0] * self.topology[1]
    }

    /// Those of all ranks.
    pub fn unknowns(self) -> Rectangle {
        Rectangle(self.size.map(|side| 1..side + 1))
    }

    pub fn own(self) -> Rectangle {
        let place = [self.rank % self.topology[0], self.rank / self.topology[0]];
        let border = |axis: usize, place| 1 + self.size[axis] * place / self.topology[axis];
        Rectangle([0, 1].map(|axis| border(axis, place[axis])..border(axis, place[axis] + 1)))
    }

    /// The own points and the unknowns in the margin.
    pub fn held(self) -> Rectangle {
        self.own().grown(MARGIN).within(&self.unknowns())
    }

    /// The points of the boundary that its arrays hold.
    pub fn boundary(self) -> Vec<Rectangle> {
        self.own().grown(MARGIN).within(&self.unknowns().grown(1)).around(&self.held())
    }

    /// The own points that no other rank's reach in `depth` iterations. Where it borders on such
    /// points across, it does so a multiple of `alignment` from the first own column.
    pub fn interior(self, depth: usize, alignment: usize) -> Rectangle {
        let own = self.own();
        Rectangle([0, 1].map(|axis| {
            let (side, unit) = (&own.0[axis], [alignment, 1][axis]);
            let start = if side.start == 1 { 0 } else { depth.next_multiple_of(unit) };
            let end = match side.end > self.size[axis] {
                true => side.len(),
                false => side.len().saturating_sub(depth) / unit * unit,
            };
            side.start + start..side.start + end
        }))
    }

    /// The items of a row of its arrays, and their rows.
    pub fn padded(self) -> [usize; 2] {
        let [width, height] = self.own().sides().map(|side| side + 2 * MARGIN);
        [width.next_multiple_of(MARGIN), height]
    }

    /// A rectangle within the margin, in the columns and rows of its arrays.
    pub fn local(self, rectangle: &Rectangle) -> [Range<usize>; 2] {
        let own = self.own();
        [0, 1].map(|axis| {
            let shifted = |place: usize| place + MARGIN - own.0[axis].start;
            shifted(rectangle.0[axis].start)..shifted(rectangle.0[axis].end)
        })
    }

    /// The index of its first point.
    pub fn index_of(self, rectangle: &Rectangle) -> usize {
        let [x, y] = self.local(rectangle);
        y.start * self.padded()[0] + x.start
    }
}
