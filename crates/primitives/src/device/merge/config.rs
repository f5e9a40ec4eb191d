//! The tiles of the kernels that merge, and what those kernels are compiled for.

use crate::comparison::{Comparison, Relation};
use crate::device::tiling::{self, Key, Named, Value};
use crate::team::Tile;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::Slot;
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, ElementType, Result};

// The index of an item: u32 where that is enough, which halves the work of choosing among runs.
define_scalar!(pub(super) Index);

/// What is merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Format {
    pub key: ElementType,
    /// Values are only moved, so this is a type of their size.
    pub value: Option<ElementType>,
    pub order: Relation,
}

impl Format {
    pub fn has_values(self) -> bool {
        self.value.is_some()
    }

    pub fn comparison(self) -> Comparison<Key> {
        self.order.on_stored(self.key)
    }

    /// The bytes of so many keys, and of their values.
    pub fn sizes(self, len: usize) -> [usize; 2] {
        [len * self.key.size(), len * self.value.map_or(0, ElementType::size)]
    }

    /// For the kernel `K`, in a call on `len` items.
    pub fn spec<K: Named>(self, device: &Device, len: usize) -> Result<Spec> {
        let config: TileConfig<K> = device.config(Problem::new(self.key, self.value, len))?;
        let tile = Tile::of_block(config.threads_per_block, config.items_per_thread);
        let wide_indices = len >= 1 << 31;
        Ok(Spec {
            format: self,
            tile,
            ways: 2,
            is_adjacent: true,
            finds_splits: false,
            wide_indices,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub format: Format,
    pub tile: Tile,
    /// The runs that a pass merges into one: 2 or 4.
    pub ways: usize,
    /// Whether the runs of a merge follow each other in one buffer.
    pub is_adjacent: bool,
    /// Whether each block finds its own splits.
    pub finds_splits: bool,
    pub wide_indices: bool,
}

impl Spec {
    /// The items that a block merges. With four runs, the second two start at a thread's first item.
    pub fn tile_len(self) -> usize {
        (self.tile.size() - if self.ways == 4 { self.tile.items } else { 0 }) as usize
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.tile.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Key::bind(scope, self.format.key);
        Value::bind(scope, self.format.value.unwrap_or(ElementType::U32));
        let index = if self.wide_indices { ElementType::U64 } else { ElementType::U32 };
        scope.register_type::<Index>(index.stored().0);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Merging;

impl Named for Merging {
    const KERNEL: &str = "merge";
}

#[derive(Clone, Copy)]
pub(super) struct TileSorting;

impl Named for TileSorting {
    const KERNEL: &str = "merge_sort_tile";
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct TileConfig<K> {
    threads_per_block: u32,
    /// An odd number keeps the threads in separate banks.
    items_per_thread: u32,
    #[serde(skip)]
    kernel: PhantomData<K>,
}

impl<K> TileConfig<K> {
    fn new(threads_per_block: u32, items_per_thread: u32) -> Self {
        Self { threads_per_block, items_per_thread, kernel: PhantomData }
    }
}

fn item_size(problem: &Problem) -> usize {
    problem.element.size() + problem.second.map_or(0, ElementType::size)
}

impl<K: Named> Config for TileConfig<K> {
    const KERNEL: &'static str = K::KERNEL;

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let most = if problem.size_class <= 18 { 7 } else { 17 };
        let items = (68 / item_size(problem) as u32).min(most) | 1;
        Self::new(tiling::threads_of(8, device), items)
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let with_items = |warps| {
            [3, 7, 11, 16, 17, 23, 31].map(|items: u32| Self::new(warps * device.lanes, items))
        };
        [4, 8, 16, 32].into_iter().flat_map(with_items).collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        tiling::check_range("items_per_thread", self.items_per_thread, 32)?;
        let tile = Tile::of_block(self.threads_per_block, self.items_per_thread);
        // Each of the two arrays is aligned to 32 bytes.
        tiling::check_shared(tile.merging_room() * item_size(problem) + 64, device)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SortConfig {
    /// Four runs at a time take half the passes through memory, and as many rounds in shared memory.
    pub ways: usize,
}

impl Config for SortConfig {
    const KERNEL: &str = "merge_sort";

    fn generic(_: &Capabilities, problem: &Problem) -> Self {
        // The search among four runs is a chain of some fifty loads, however few the items are.
        Self { ways: if problem.size_class <= 24 { 2 } else { 4 } }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        vec![Self { ways: 2 }, Self { ways: 4 }]
    }

    fn check(&self, _: &Capabilities, _: &Problem) -> Result<(), String> {
        [2, 4].contains(&self.ways).then_some(()).ok_or("ways is 2 or 4".into())
    }
}
