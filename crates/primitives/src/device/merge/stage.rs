//! A tile in shared memory, which the block loads and stores in order.

use super::config::{Index, Spec};
use crate::device::columns::Pairs;
use crate::device::tiling::{Key, Value};
use crate::team::{self, Arrangement, Pair, Tile, write_blocked};
use cubecl::prelude::*;

#[derive(CubeType)]
pub(super) struct Stage {
    pub keys: Shared<[Key]>,
    pub values: Shared<[Value]>,
    #[cube(comptime)]
    spec: Spec,
}

/// Neighbouring items from `first` on, and their `place` in the tile.
#[derive(CubeType)]
pub(super) struct Origin {
    pub first: usize,
    pub place: u32,
    pub len: u32,
}

#[cube]
impl Origin {
    pub fn end(&self) -> u32 {
        self.place + self.len
    }
}

#[cube]
impl Stage {
    /// Loads the tile: from `left`, or if the runs are apart, the second from `right`. One barrier,
    /// after which any thread may read it.
    pub fn new(
        left: &Pairs,
        right: &Pairs,
        origins: &Sequence<Origin>,
        #[comptime] spec: Spec,
    ) -> Stage {
        let (room, has_values) = comptime!((spec.tile.merging_room(), spec.format.has_values()));
        let mut keys = Shared::<[Key]>::new_aligned_slice(room, 32usize);
        let value_room = comptime!(if has_values { room } else { 1 });
        let mut values = Shared::<[Value]>::new_aligned_slice(value_room, 32usize);
        load::<Key>(&left.keys, &right.keys, origins, &mut keys, spec);
        if has_values {
            load::<Value>(&left.values, &right.values, origins, &mut values, spec);
        }
        sync_cube();
        Stage { keys, values, spec }
    }

    /// Gives this thread the items that follow the first `skipped` of the pair's merge.
    pub fn merge(
        &self,
        pair: &Pair,
        skipped: u32,
        keys: &mut Array<Key>,
        values: &mut Array<Value>,
    ) {
        let format = self.spec.format;
        let len = pair.left_end - pair.left + pair.right_end - pair.right;
        let sources = team::merge::<Key>(
            &self.keys,
            pair,
            u32::min(skipped, len),
            keys,
            true,
            comptime!(format.comparison()),
        );
        if comptime!(format.has_values()) {
            #[unroll]
            for item in 0..sources.len() {
                values[item] = self.values[sources[item] as usize];
            }
        }
    }

    /// Replaces the tile by the block's blocked items. Two barriers.
    pub fn replace(&mut self, keys: &Array<Key>, values: &Array<Value>) {
        let (tile, has_values) = comptime!((self.spec.tile, self.spec.format.has_values()));
        sync_cube();
        write_blocked::<Key>(&mut self.keys, UNIT_POS_X * tile.items, keys, tile);
        if has_values {
            write_blocked::<Value>(&mut self.values, UNIT_POS_X * tile.items, values, tile);
        }
        sync_cube();
    }

    /// Stores the first `len` items of the tile from `first` on.
    pub fn deliver(&self, target: &mut Pairs, first: usize, len: u32) {
        let (tile, has_values) = comptime!((self.spec.tile, self.spec.format.has_values()));
        store::<Key>(&self.keys, &mut target.keys, first, len, tile);
        if has_values {
            store::<Value>(&self.values, &mut target.values, first, len, tile);
        }
    }
}

#[cube]
fn load<T: CubePrimitive>(
    left: &[T],
    right: &[T],
    origins: &Sequence<Origin>,
    shared: &mut [T],
    #[comptime] spec: Spec,
) {
    let tile = spec.tile;
    let runs = origins.len();
    let (first, last) = (origins.index(0usize), origins.index(comptime!(runs - 1)));
    let last_index = Index::cast_from(usize::max(last.first + last.len as usize, 1) - 1);
    // All loads are under way before the first is waited for.
    let mut items = Array::<T>::new(comptime!(tile.items as usize));
    #[unroll]
    for item in 0..tile.items {
        let place = team::place(item, Arrangement::Striped, tile);
        let mut shift = Index::cast_from(first.first);
        #[unroll]
        for run in 1..origins.len() {
            let origin = origins.index(run);
            let own = Index::cast_from(origin.first - origin.place as usize);
            shift = select(place >= origin.place, own, shift);
        }
        let index = shift + Index::cast_from(place);
        if spec.is_adjacent {
            // Places that no run fills get any item up to the last, which spares testing for them.
            items[item as usize] = left[usize::cast_from(min(index, last_index))];
        } else if place < first.len {
            items[item as usize] = left[usize::cast_from(index)];
        } else if place < last.end() {
            items[item as usize] = right[usize::cast_from(index)];
        }
    }
    team::store::<T>(shared, 0usize, comptime!(tile.size()), &items, Arrangement::Striped, tile);
}

#[cube]
fn store<T: CubePrimitive>(
    shared: &[T],
    target: &mut [T],
    first: usize,
    len: u32,
    #[comptime] tile: Tile,
) {
    let items = team::load::<T>(shared, 0usize, comptime!(tile.size()), Arrangement::Striped, tile);
    team::store::<T>(target, first, len, &items, Arrangement::Striped, tile);
}
