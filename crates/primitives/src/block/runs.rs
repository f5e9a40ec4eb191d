//! Moving a tile of items between device memory and registers, with the widest accesses there are.

use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{afresh, sync_warp, wholly_afresh};
use warpsmith_runtime::kernel::memory::{
    load_words, load_words_anywhere, past_boundary, store_words,
};
use warpsmith_runtime::kernel::words::{from_words, size_of_type, to_words, word_count};
use warpsmith_runtime::kernel::{lane, lanes, place_in_group, warp_index};

/// How a stretch of items is dealt to a group of neighbouring lanes.
///
/// A *run* is a few neighbouring items that one lane holds. The lanes take runs in
/// turn, so each round of accesses covers one contiguous piece of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// Lanes in the group: a power of two, a warp at most.
    pub width: u32,
    /// Runs for each lane.
    pub runs: u32,
    /// Items in a run: a power of two, 32 at most. Each 16 bytes of it take one access.
    pub run_len: u32,
}

impl Layout {
    /// The longest runs that suit items of all these sizes.
    pub fn longest_run(sizes: &[usize]) -> u32 {
        sizes.iter().map(|size| (16 / size).max(1) as u32).min().unwrap_or(1)
    }

    /// The items of that size that one access moves.
    const fn access_len(self, size: usize) -> u32 {
        let widest = if size < 16 { 16 / size as u32 } else { 1 };
        if self.run_len < widest { self.run_len } else { widest }
    }

    /// The items that one round of accesses covers.
    pub const fn round_len(self) -> u32 {
        self.width * self.run_len
    }

    /// The items that the group holds.
    pub const fn items(self) -> u32 {
        self.round_len() * self.runs
    }
}

/// One lane's share of a stretch of `T`s, packed as in memory so that narrow items share registers.
#[derive(CubeType)]
pub struct Runs<T: CubePrimitive> {
    words: Array<u32>,
    #[cube(comptime)]
    layout: Layout,
    #[cube(comptime)]
    words_per_run: usize,
    #[cube(comptime)]
    item: std::marker::PhantomData<T>,
}

#[cube]
impl<T: CubePrimitive> Runs<T> {
    /// Items whose bits are all zero.
    pub fn zeroed(#[comptime] layout: Layout) -> Runs<T> {
        let size = size_of_type::<T>();
        let words_per_run = comptime!((size * layout.run_len as usize).div_ceil(4));
        let words = Array::<u32>::new(comptime!(words_per_run * layout.runs as usize));
        Runs::<T> { words, layout, words_per_run, item: comptime!(std::marker::PhantomData) }
    }

    /// Loads `len` items from `first` on, or as many as the layout holds. A run that is only partly
    /// there is padded with its last item; runs past the end are zero.
    ///
    /// One lane may call this alone.
    pub fn load(source: &[T], first: usize, len: u32, #[comptime] layout: Layout) -> Runs<T> {
        let mut runs = Runs::<T>::zeroed(layout);
        let size = size_of_type::<T>();
        let aligned = past_boundary::<T>(source, first, comptime!(layout.access_len(size))) == 0;
        let is_whole = len >= comptime!(layout.items());
        let own_first = first + runs.place(0u32) as usize;
        let has_margin = if comptime!(size < 4 && layout.run_len > 1) {
            first + comptime!(layout.items() as usize + 4) <= source.len()
        } else {
            false.runtime()
        };
        if aligned & is_whole {
            #[unroll]
            for run in 0..layout.runs {
                runs.load_run(source, own_first, run, true);
            }
        } else if has_margin & is_whole {
            #[unroll]
            for run in 0..layout.runs {
                runs.load_run(source, own_first, run, false);
            }
        } else {
            #[unroll]
            for run in 0..layout.runs {
                let place = runs.place(run);
                if aligned & (place + layout.run_len <= len) {
                    runs.load_run(source, own_first, run, true);
                } else if place < len {
                    // Loading the last item again keeps the loads free of branches, so they overlap.
                    let last = u32::min(len - place, layout.run_len) - 1;
                    let start = own_first + comptime!((run * layout.round_len()) as usize);
                    #[unroll]
                    for item in 0..layout.run_len {
                        runs.set(run, item, source[start + u32::min(last, item) as usize]);
                    }
                }
            }
        }
        runs
    }

    /// Stores the first `len` items from `first` on. The group is a warp, in a block of `threads`.
    ///
    /// A warp may call this alone.
    pub fn store(&self, target: &mut [T], first: usize, len: u32, #[comptime] threads: u32) {
        let layout = self.layout;
        let size = size_of_type::<T>();
        let aligned = past_boundary::<T>(&*target, first, comptime!(layout.access_len(size))) == 0;
        if aligned & (len >= comptime!(layout.items())) {
            let own_first = first + self.place(0u32) as usize;
            #[unroll]
            for run in 0..layout.runs {
                self.store_run(
                    target,
                    own_first + comptime!((run * layout.round_len()) as usize),
                    run,
                );
            }
        } else {
            self.store_item_by_item(target, first, len, threads);
        }
    }

    /// Where in the stretch one of this lane's runs starts.
    pub fn place(&self, #[comptime] run: u32) -> u32 {
        let layout = self.layout;
        place_in_group(layout.width) * layout.run_len + comptime!(run * layout.round_len())
    }

    /// One of this lane's items.
    pub fn get(&self, #[comptime] run: u32, #[comptime] item: u32) -> T {
        from_words::<T>(&self.run_words(run), comptime!(item as usize))
    }

    /// The item that precedes one of this lane's runs, where `edge` precedes the stretch. The whole
    /// warp calls it, and is the group.
    pub fn before(&self, #[comptime] run: u32, edge: T) -> T {
        let last = comptime!(self.layout.run_len - 1);
        let wrapped = if comptime!(run == 0) { edge } else { self.get(comptime!(run - 1), last) };
        warp::previous::<T>(self.get(run, last), wrapped, comptime!(self.layout.width))
    }

    /// Like [`before`](Self::before), the item that follows the run.
    pub fn after(&self, #[comptime] run: u32, edge: T) -> T {
        let is_last = comptime!(run + 1 == self.layout.runs);
        let wrapped = if is_last { edge } else { self.get(comptime!(run + 1), 0u32) };
        warp::next::<T>(self.get(run, 0u32), wrapped, comptime!(self.layout.width))
    }

    /// Sets one of this lane's items, which must still be zero.
    pub fn set(&mut self, #[comptime] run: u32, #[comptime] item: u32, value: T) {
        let size = size_of_type::<T>();
        let byte = comptime!(run as usize * self.words_per_run * 4 + item as usize * size);
        let words = to_words::<T>(value);
        #[unroll]
        for word in 0..word_count::<T>() {
            if comptime!(byte % 4 == 0) {
                self.words[comptime!(byte / 4 + word)] = words[word];
            } else {
                self.words[comptime!(byte / 4)] |= words[word] << comptime!((byte % 4 * 8) as u32);
            }
        }
    }

    /// Call it between two passes over narrow items, so that they wait packed.
    pub fn repack(&mut self) {
        let size = size_of_type::<T>();
        #[unroll]
        for word in 0..self.words.len() {
            let own = self.words[word];
            self.words[word] = if comptime!(size < 4) { wholly_afresh(own) } else { afresh(own) };
        }
    }

    fn run_words(&self, #[comptime] run: u32) -> Sequence<u32> {
        let mut words = Sequence::new();
        #[unroll]
        for word in 0..self.words_per_run {
            words.push(self.words[comptime!(run as usize * self.words_per_run + word)]);
        }
        words
    }

    fn load_run(
        &mut self,
        source: &[T],
        own_first: usize,
        #[comptime] run: u32,
        #[comptime] aligned: bool,
    ) {
        let layout = self.layout;
        let size = size_of_type::<T>();
        let step =
            comptime!((if aligned { layout.access_len(size) } else { layout.run_len }) as usize);
        #[unroll]
        for access in 0..comptime!(layout.run_len as usize / step) {
            let start = own_first + comptime!((run * layout.round_len()) as usize + access * step);
            let words = if aligned {
                load_words::<T>(source, start, step)
            } else {
                load_words_anywhere::<T>(source, start, step)
            };
            let first_word =
                comptime!(run as usize * self.words_per_run + access * step * size / 4);
            #[unroll]
            for word in 0..words.len() {
                self.words[comptime!(first_word + word)] = words[word];
            }
        }
    }

    /// Stores one of this lane's runs from `start` on, which is aligned to it or to 16 bytes.
    pub fn store_run(&self, target: &mut [T], start: usize, #[comptime] run: u32) {
        let layout = self.layout;
        let size = size_of_type::<T>();
        let step = comptime!(layout.access_len(size) as usize);
        #[unroll]
        for access in 0..comptime!(layout.run_len as usize / step) {
            let first_word =
                comptime!(run as usize * self.words_per_run + access * step * size / 4);
            let mut words = Sequence::<u32>::new();
            #[unroll]
            for word in 0..comptime!((step * size).div_ceil(4)) {
                words.push(self.words[comptime!(first_word + word)]);
            }
            store_words::<T>(target, start + comptime!(access * step), &words, step);
        }
    }

    /// Deals each round out again through shared memory, so that neighbouring lanes store
    /// neighbouring items: the cache passes every partly written sector on to the next level.
    fn store_item_by_item(
        &self,
        target: &mut [T],
        first: usize,
        len: u32,
        #[comptime] threads: u32,
    ) {
        let layout = self.layout;
        let lanes = lanes();
        let mut staged = Shared::<[T]>::new_aligned_slice(
            comptime!((threads * layout.run_len) as usize),
            32usize,
        );
        let run_len = comptime!(layout.run_len as usize);
        let round_start = (warp_index() * comptime!(layout.round_len())) as usize;
        #[unroll]
        for run in 0..layout.runs {
            let done = comptime!(run * layout.round_len());
            if len > done {
                self.store_run(&mut staged, UNIT_POS_X as usize * run_len, run);
                sync_warp();
                #[unroll]
                for item in 0..layout.run_len {
                    let place = lane() as usize + comptime!((item * lanes) as usize);
                    if lane() + comptime!(done + item * lanes) < len {
                        target[first + place + comptime!(done as usize)] =
                            staged[round_start + place];
                    }
                }
                sync_warp();
            }
        }
    }
}
