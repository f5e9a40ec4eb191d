//! Lists, on the device, of the work that segments too long for a warp leave to later kernels.

use crate::operator::Operator;
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle};
use warpsmith_runtime::kernel::memory::{fetch_add, fetch_or};
use warpsmith_runtime::kernel::words::join;
use warpsmith_runtime::kernel::{lane, lanes};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{RawBuffer, parameter_struct};

/// The lists: segments for a small block, and pieces of gaps;
pub(super) const SHORT: u32 = 0;
/// segments for a large block;
pub(super) const MEDIUM: u32 = 1;
/// and the tiles of long segments, those of each side by side and in order.
pub(super) const TILES: u32 = 2;

/// The counters that follow those of the lists: the long segments;
const LONG_ROWS: usize = 3;
/// a bit for each digit that varies within one of them;
const VARYING: usize = 4;
/// and whether the offsets are wrong, so that pieces may overlap or be missing.
const SPOILT: usize = 5;
pub(super) const COUNTER_BYTES: usize = 256;

/// The `row` of a piece of a gap.
pub(super) const GAP: u32 = u32::MAX;
const RECORD_WORDS: usize = 3;

/// The sizes of one list.
#[derive(Clone, Copy, Default)]
pub(super) struct List {
    pub capacity: usize,
    pub piece_len: u32,
}

impl List {
    pub fn bytes(self) -> usize {
        self.capacity * RECORD_WORDS * size_of::<u64>()
    }
}

/// The argument for [`Pieces`].
#[derive(Clone, Copy)]
pub(super) struct Lists<'a> {
    /// Zero before the lists are filled.
    pub counters: &'a RawBuffer,
    pub records: &'a RawBuffer,
    pub sizes: [List; 3],
}

impl<'a> Lists<'a> {
    /// For a kernel that is compiled not to look at them.
    pub fn unused(any: &'a RawBuffer) -> Self {
        Self { counters: any, records: any, sizes: Default::default() }
    }
}

/// The kernel parameter for [`Lists`].
#[derive(CubeType)]
pub(super) struct Pieces {
    counters: Box<[u32]>,
    records: Box<[u64]>,
    short_end: u32,
    medium_end: u32,
    tiles_end: u32,
    short_len: u32,
    medium_len: u32,
    tile_len: u32,
}

parameter_struct!(PiecesExpand {
    counters,
    records,
    short_end,
    medium_end,
    tiles_end,
    short_len,
    medium_len,
    tile_len
});

impl<'a> Argument<'a, &'static mut PiecesExpand> for Lists<'a> {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.buffer(self.counters);
        arguments.buffer(self.records);
        let mut end = 0;
        for list in self.sizes {
            end += list.capacity as u64;
            arguments.scalar(end);
        }
        self.sizes.iter().for_each(|list| arguments.scalar(list.piece_len.into()));
    }
}

/// Number `part` of the `parts` of a segment or gap.
#[derive(CubeType)]
pub(super) struct Piece {
    pub first: usize,
    pub len: u32,
    pub part: u32,
    pub parts: u32,
    /// A long segment's number among those, or [`GAP`].
    pub row: u32,
}

#[cube]
impl Pieces {
    /// Lists the pieces of each lane's interval, which may be empty. For a whole warp.
    pub fn enlist(&mut self, start: u64, len: u64, is_gap: bool) {
        let lanes = lanes();
        let longer = select(len <= self.medium_len as u64, MEDIUM, TILES);
        let list = select(is_gap | (len <= self.short_len as u64), SHORT, longer);
        let piece_len = by_list(list, self.short_len, self.medium_len, self.tile_len);
        let parts = ((len + piece_len as u64 - 1) / piece_len as u64) as u32;
        let mut number = 0u32;
        #[unroll]
        for each in 0..3u32 {
            let claimed = self.claim(comptime!(each as usize), select(list == each, parts, 0u32));
            number = select(list == each, claimed, number);
        }
        let row = select(is_gap, GAP, self.claim(LONG_ROWS, (list == TILES) as u32));

        let mut pending = ballot(parts != 0);
        while pending != 0 {
            let owner = u32::trailing_zeros(pending);
            pending &= pending - 1;
            let (start, len) = (shuffle::<u64>(start, owner), shuffle::<u64>(len, owner));
            let (list, row) = (shuffle::<u32>(list, owner), shuffle::<u32>(row, owner));
            let (number, parts) = (shuffle::<u32>(number, owner), shuffle::<u32>(parts, owner));
            let piece_len = shuffle::<u32>(piece_len, owner) as u64;
            let end = by_list(list, self.short_end, self.medium_end, self.tiles_end);
            let capacity = end - self.first_of(list);
            // Only wrong offsets fill a list.
            let room = capacity - u32::min(number, capacity);
            for part in range_stepped(lane(), u32::min(parts, room), lanes) {
                let before = part as u64 * piece_len;
                let word = (self.first_of(list) + number + part) as usize * RECORD_WORDS;
                self.records[word] = start + before;
                self.records[word + 1] = join(u64::min(len - before, piece_len) as u32, row);
                self.records[word + 2] = join(part, parts);
            }
        }
    }

    /// Adds the lanes' amounts to a counter at once, and gives each the start of its share.
    fn claim(&mut self, #[comptime] counter: usize, amount: u32) -> u32 {
        let lanes = lanes();
        let through = warp::inclusive_scan::<u32>(amount, lane(), lanes, Operator::SUM);
        let mut first = 0u32;
        if (lane() == lanes - 1) & (through != 0) {
            first = fetch_add::<u32>(&mut self.counters, counter, through);
        }
        shuffle::<u32>(first, comptime!(lanes - 1)) + through - amount
    }

    /// Empties all lists for the kernels that follow.
    pub fn spoil(&mut self) {
        self.counters[SPOILT] = 1;
    }

    pub fn count(&self, list: u32) -> u32 {
        select(self.counters[SPOILT] != 0, 0u32, self.counters[list as usize])
    }

    pub fn long_rows(&self) -> u32 {
        self.count(comptime!(LONG_ROWS as u32))
    }

    pub fn get(&self, list: u32, number: u32) -> Piece {
        let word = (self.first_of(list) + number) as usize * RECORD_WORDS;
        let (second, third) = (self.records[word + 1], self.records[word + 2]);
        Piece {
            first: self.records[word] as usize,
            len: second as u32,
            row: (second >> 32) as u32,
            part: third as u32,
            parts: (third >> 32) as u32,
        }
    }

    pub fn mark_varying(&mut self, digit: u32) {
        fetch_or::<u32>(&mut self.counters, VARYING, 1u32 << digit);
    }

    pub fn varying(&self) -> u32 {
        self.counters[VARYING]
    }

    fn first_of(&self, list: u32) -> u32 {
        by_list(list, 0u32, self.short_end, self.medium_end)
    }
}

#[cube]
fn by_list(list: u32, short: u32, medium: u32, tiles: u32) -> u32 {
    select(list == SHORT, short, select(list == MEDIUM, medium, tiles))
}
