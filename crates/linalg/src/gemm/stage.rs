//! Tiles of a factor in shared memory.

use super::operand::Item;
use cubecl::prelude::*;

/// How a tile lies in a [`Stage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Staging {
    pub rows: u32,
    pub depth: u32,
    pub is_k_major: bool,
    /// The items from one line to the next. Lines overlap if they are patches of one image row.
    pub pitch: u32,
    /// The ks from here on count as zeros, whatever they hold. Only [`super::engines::Mma`] takes less
    /// than the depth, in whole words.
    pub filled: u32,
}

impl Staging {
    /// With so many items after each line, which keep its readers in separate banks.
    pub fn padded(rows: u32, depth: u32, is_k_major: bool, padding: u32) -> Self {
        let pitch = padding + if is_k_major { depth } else { rows };
        Self { rows, depth, is_k_major, pitch, filled: depth }
    }

    /// The items that one tile takes.
    pub fn room(self) -> u32 {
        self.pitch * if self.is_k_major { self.rows } else { self.depth }
    }

    /// The items from one row to the next, and from one k to the next.
    pub fn strides(self) -> (u32, u32) {
        if self.is_k_major { (self.pitch, 1) } else { (1, self.pitch) }
    }
}

#[derive(CubeType)]
pub(crate) struct Stage {
    pub items: Shared<[Item]>,
    #[cube(comptime)]
    pub staging: Staging,
}

#[cube]
impl Stage {
    pub fn new(#[comptime] staging: Staging, #[comptime] tiles: u32) -> Stage {
        let len = comptime!((tiles * staging.room()) as usize);
        Stage { items: Shared::<[Item]>::new_aligned_slice(len, 128usize), staging }
    }

    /// Where a tile starts.
    pub fn start(&self, tile: u32) -> u32 {
        tile * comptime!(self.staging.room())
    }

    /// How far an item lies from its tile's start.
    pub fn offset(&self, row: u32, k: u32) -> u32 {
        let (down, across) = comptime!(self.staging.strides());
        row * down + k * across
    }
}
