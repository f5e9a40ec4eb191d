//! Handing a tile's items to other threads through shared memory.

use super::tile::{Arrangement, Tile, index, place, sync};
use super::transfer::{access_len, load_adjacent, store_adjacent};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::lanes;
use warpsmith_runtime::kernel::words::size_of_type;

/// Room for the tile of each team.
///
/// Its calls each write, [`sync`] once, and read; sync again before the next.
#[derive(CubeType)]
pub struct Exchange<T: CubePrimitive> {
    slots: Shared<[T]>,
    /// This team's first slot.
    first: u32,
    #[cube(comptime)]
    tile: Tile,
    /// After this many items come `padding` unused slots, so that blocked items are in other banks.
    #[cube(comptime)]
    row_len: u32,
    #[cube(comptime)]
    padding: u32,
}

#[cube]
impl<T: CubePrimitive> Exchange<T> {
    /// Takes the tiles' size in shared memory, and some more to keep threads in separate banks.
    pub fn new(#[comptime] tile: Tile) -> Exchange<T> {
        let size = size_of_type::<T>();
        let step = comptime!(tile.access_len(size));
        let row_len = comptime!((128 / size) as u32);
        let padding = comptime!(if (tile.items / step) % 2 == 0 { step } else { 0 });
        // The narrow teams of one warp start in different banks.
        let lanes = lanes();
        let collide = comptime!(tile.width < lanes && padding == 0 && tile.size() % row_len == 0);
        let stride = comptime!(tile.size() + if collide { tile.width.max(step) } else { 0 });
        let all = comptime!(tile.teams() * stride);
        let len = comptime!((all + all / row_len * padding) as usize);
        let slots = Shared::<[T]>::new_aligned_slice(len, 32usize);
        Exchange::<T> { slots, first: index(tile) * stride, tile, row_len, padding }
    }

    /// Changes the order in which the team holds its items.
    pub fn rearrange(
        &mut self,
        items: &mut Array<T>,
        #[comptime] from: Arrangement,
        #[comptime] to: Arrangement,
    ) {
        self.write(&*items, from);
        sync(self.tile);
        self.read(items, to);
    }

    /// Moves each item to the place in the tile that its rank names; the team then holds the tile as
    /// `to` says. An item whose rank is past the tile is dropped, and a place that gets none is arbitrary.
    pub fn scatter(
        &mut self,
        items: &mut Array<T>,
        ranks: &Array<u32>,
        #[comptime] to: Arrangement,
    ) {
        #[unroll]
        for item in 0..comptime!(self.tile.items as usize) {
            if ranks[item] < comptime!(self.tile.size()) {
                self.put(ranks[item], items[item]);
            }
        }
        sync(self.tile);
        self.read(items, to);
    }

    /// Writes the item at a place of this team's tile.
    pub fn put(&mut self, place: u32, item: T) {
        let slot = self.slot(place);
        self.slots[slot] = item;
    }

    /// Writes all of this thread's items.
    pub fn write(&mut self, items: &Array<T>, #[comptime] arrangement: Arrangement) {
        let step = access_len::<T>(arrangement, self.tile);
        #[unroll]
        for access in 0..comptime!(self.tile.items / step) {
            let item = comptime!(access * step);
            let slot = self.slot(place(item, arrangement, self.tile));
            store_adjacent::<T>(&mut self.slots, slot, items, item, step);
        }
    }

    /// The item at a place of this team's tile.
    pub fn get(&self, place: u32) -> T {
        self.slots[self.slot(place)]
    }

    /// Reads all of this thread's items.
    pub fn read(&self, items: &mut Array<T>, #[comptime] arrangement: Arrangement) {
        let step = access_len::<T>(arrangement, self.tile);
        #[unroll]
        for access in 0..comptime!(self.tile.items / step) {
            let item = comptime!(access * step);
            let slot = self.slot(place(item, arrangement, self.tile));
            load_adjacent::<T>(&self.slots, slot, items, item, step);
        }
    }

    fn slot(&self, place: u32) -> usize {
        let unpadded = self.first + place;
        (unpadded + unpadded / self.row_len * self.padding) as usize
    }
}
