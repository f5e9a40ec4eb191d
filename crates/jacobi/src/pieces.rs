//! Copying rectangles between a rank's padded arrays and dense ones.

use crate::part::{Part, Rectangle};
use crate::stencil::{Precision, Real, THREADS};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Buffer, Device, RawBuffer, Result};

/// The most points that a block copies in one go.
const PIECE_LEN: usize = 8 * THREADS as usize;
const WORDS: usize = 6;

/// A rectangle, and where it starts in a dense array.
#[derive(Clone)]
pub(crate) struct Parcel {
    pub points: Rectangle,
    pub start: usize,
    /// The other rank that it goes to, and where it starts in that one's dense array.
    pub destination: [usize; 2],
}

impl Parcel {
    pub fn whole(points: Rectangle) -> Self {
        Self { points, start: 0, destination: [0; 2] }
    }
}

/// Parcels in pieces, on the device: the argument for a [`Pieces`].
pub(crate) struct Manifest {
    table: Buffer<u64>,
    pitch: usize,
}

impl Manifest {
    pub fn new(device: &Device, part: Part, parcels: &[Parcel]) -> Result<Self> {
        let mut table = Vec::new();
        for Parcel { points, start, destination: [rank, remote_start] } in parcels {
            let mut done = 0;
            for piece in points.runs(PIECE_LEN) {
                let (first, width, len) = (part.index_of(&piece), piece.sides()[0], piece.len());
                let words: [_; WORDS] =
                    [first, width, len, start + done, *rank, remote_start + done];
                table.extend(words.map(|word| word as u64));
                done += len;
            }
        }
        Ok(Self { table: device.upload(&table)?, pitch: part.padded()[0] })
    }

    pub fn pieces(&self) -> usize {
        self.table.len() / WORDS
    }

    pub fn pack(&self, device: &Device, field: &RawBuffer, dense: &RawBuffer) -> Result {
        let precision = Precision::of(field.element())?;
        // SAFETY: the parcels lie within the part's margin, and apart within the dense array.
        unsafe { device.launch(pack::expand, self.pieces(), (field, dense, self), precision) }
    }

    pub fn unpack(&self, device: &Device, dense: &RawBuffer, field: &RawBuffer) -> Result {
        let precision = Precision::of(field.element())?;
        // SAFETY: as above, and parcels that are unpacked do not overlap.
        unsafe { device.launch(unpack::expand, self.pieces(), (dense, field, self), precision) }
    }
}

#[derive(CubeType)]
pub(crate) struct Pieces {
    table: Box<[u64]>,
    pitch: usize,
}

warpsmith_runtime::parameter_struct!(PiecesExpand { table, pitch });

impl<'a> Argument<'a, &'static PiecesExpand> for &'a Manifest {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.buffer(&self.table);
        arguments.scalar(self.pitch as u64);
    }
}

#[derive(CubeType)]
pub(crate) struct Piece {
    first: usize,
    pitch: usize,
    width: u32,
    pub len: u32,
    pub start: usize,
    pub rank: u32,
    pub remote_start: usize,
}

#[cube]
impl Pieces {
    pub fn count(&self) -> usize {
        self.table.len() / WORDS
    }

    pub fn get(&self, number: usize) -> Piece {
        let row = number * WORDS;
        Piece {
            first: self.table[row] as usize,
            pitch: self.pitch,
            width: self.table[row + 1] as u32,
            len: self.table[row + 2] as u32,
            start: self.table[row + 3] as usize,
            rank: self.table[row + 4] as u32,
            remote_start: self.table[row + 5] as usize,
        }
    }
}

/// The whole block copies.
#[cube]
impl Piece {
    pub fn pack(&self, field: &[Real], dense: &mut [Real]) {
        for point in range_stepped(UNIT_POS_X, self.len, THREADS) {
            dense[self.start + point as usize] = field[self.index_of(point)];
        }
    }

    pub fn unpack(&self, dense: &[Real], field: &mut [Real]) {
        for point in range_stepped(UNIT_POS_X, self.len, THREADS) {
            field[self.index_of(point)] = dense[self.start + point as usize];
        }
    }

    fn index_of(&self, point: u32) -> usize {
        self.first + (point / self.width) as usize * self.pitch + (point % self.width) as usize
    }
}

#[cube]
fn pack(field: &[Real], dense: &mut [Real], pieces: &Pieces, #[comptime] _precision: Precision) {
    pieces.get(block_index()).pack(field, dense);
}

#[cube]
fn unpack(dense: &[Real], field: &mut [Real], pieces: &Pieces, #[comptime] _precision: Precision) {
    pieces.get(block_index()).unpack(dense, field);
}
