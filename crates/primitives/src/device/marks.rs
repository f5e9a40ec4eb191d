//! A bit for each of the items that a lane holds.

use crate::block::{Layout, Runs, Side, share};
use crate::comparison::{Relation, relates};
use crate::fold::Fold;
use crate::predicate::{Test, passes};
use crate::warp;
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::instructions::afresh;
use warpsmith_runtime::kernel::words::{to_words, word_count};
use warpsmith_runtime::kernel::{Literal, lane};

/// The bits go in the order of the lane's runs. The group is a warp; missing items have no mark.
#[derive(CubeType)]
pub(super) struct Marks {
    pub words: Array<u32>,
    #[cube(comptime)]
    layout: Layout,
}

/// The place in its stretch of the first item of one of this lane's runs.
#[cube]
pub(super) fn run_place(#[comptime] run: u32, #[comptime] layout: Layout) -> u32 {
    lane() * layout.run_len + comptime!(run * layout.round_len())
}

#[cube]
impl Marks {
    pub fn none(#[comptime] layout: Layout) -> Marks {
        let words = comptime!((layout.runs * layout.run_len).div_ceil(32) as usize);
        Marks { words: Array::<u32>::new(words), layout }
    }

    /// On the first `len` items of the stretch.
    pub fn first(len: u32, #[comptime] layout: Layout) -> Marks {
        let mut marks = Marks::none(layout);
        if len >= comptime!(layout.items()) {
            #[unroll]
            for run in 0..layout.runs {
                marks.insert(run, comptime!(u32::MAX >> (32 - layout.run_len)));
            }
        } else {
            #[unroll]
            for run in 0..layout.runs {
                let count = share(len, run_place(run, layout), layout.run_len);
                marks.insert(run, ((1u64 << count as u64) - 1) as u32);
            }
        }
        marks
    }

    /// On the items that are not zero.
    pub fn nonzero<T: CubePrimitive>(
        items: &Runs<T>,
        len: u32,
        #[comptime] layout: Layout,
    ) -> Marks {
        let mut marks = Marks::none(layout);
        #[unroll]
        for run in 0..layout.runs {
            #[unroll]
            for item in 0..layout.run_len {
                let words = to_words::<T>(items.get(run, item));
                let count = word_count::<T>();
                marks.set_if(run, item, (words[0] | words[comptime!(count - 1)]) != 0);
            }
        }
        marks.and(&Marks::first(len, layout))
    }

    /// On the items that pass `test`.
    pub fn passing<T: CubePrimitive>(
        items: &Runs<T>,
        len: u32,
        parameter: &Literal,
        #[comptime] element: ElementType,
        #[comptime] test: Test,
        #[comptime] layout: Layout,
    ) -> Marks {
        let mut marks = Marks::none(layout);
        #[unroll]
        for run in 0..layout.runs {
            // A run that is partly past the end is padded with its last item.
            if (run_place(run, layout) < len) | comptime!(test.is_total()) {
                #[unroll]
                for item in 0..layout.run_len {
                    marks.set_if(
                        run,
                        item,
                        passes::<T>(items.get(run, item), parameter, element, test),
                    );
                }
            }
        }
        marks.and(&Marks::first(len, layout))
    }

    /// On the items that differ from their neighbour on that side, or have none.
    pub fn discontinuities<T: CubePrimitive>(
        items: &Runs<T>,
        len: u32,
        edge: Fold<T>,
        #[comptime] side: Side,
        #[comptime] element: ElementType,
        #[comptime] equality: Relation,
        #[comptime] layout: Layout,
    ) -> Marks {
        let is_left = comptime!(side == Side::Left);
        // Items whose neighbour is there.
        let paired = if is_left { len } else { select(edge.exists, len, u32::max(len, 1) - 1) };
        let mut equal = Marks::none(layout);
        #[unroll]
        for run in 0..layout.runs {
            let outer =
                if is_left { items.before(run, edge.value) } else { items.after(run, edge.value) };
            #[unroll]
            for item in 0..layout.run_len {
                let inner = comptime!(if is_left { item.wrapping_sub(1) } else { item + 1 });
                let other =
                    if comptime!(inner < layout.run_len) { items.get(run, inner) } else { outer };
                let own = items.get(run, item);
                let is_first = (lane() == 0) & !edge.exists & comptime!(is_left && run + item == 0);
                if !is_first
                    & ((run_place(run, layout) + item < paired) | comptime!(equality.is_total()))
                {
                    let holds = if is_left {
                        relates::<T>(other, own, element, equality)
                    } else {
                        relates::<T>(own, other, element, equality)
                    };
                    equal.set_if(run, item, holds);
                }
            }
        }
        Marks::first(len, layout).without(&equal.and(&Marks::first(paired, layout)))
    }

    /// Sets the bits of a run that are set in `bits`.
    pub fn insert(&mut self, #[comptime] run: u32, bits: u32) {
        let first = comptime!(run * self.layout.run_len);
        self.words[comptime!(first as usize / 32)] |= bits << comptime!(first % 32);
    }

    pub fn set_if(&mut self, #[comptime] run: u32, #[comptime] item: u32, holds: bool) {
        let bit = comptime!(run * self.layout.run_len + item);
        if holds {
            self.words[comptime!(bit as usize / 32)] |= comptime!(1u32 << (bit % 32));
        }
    }

    pub fn get(&self, #[comptime] run: u32, #[comptime] item: u32) -> bool {
        self.bit(run, item) != 0
    }

    /// An item's bit, where it is in its word.
    pub fn bit(&self, #[comptime] run: u32, #[comptime] item: u32) -> u32 {
        let bit = comptime!(run * self.layout.run_len + item);
        self.words[comptime!(bit as usize / 32)] & comptime!(1u32 << (bit % 32))
    }

    /// On the items whose neighbour on that side is marked, if it is in the stretch. For a whole warp.
    pub fn beside(&self, #[comptime] side: Side) -> Marks {
        let layout = self.layout;
        let (len, count) = (comptime!(layout.run_len), self.words.len());
        let firsts = comptime!((u32::MAX as u64 / ((1u64 << len) - 1)) as u32);
        let lasts = comptime!(firsts << (len - 1));
        let mut marks = Marks::none(layout);
        #[unroll]
        for word in 0..count {
            // At the ends of the warp, the neighbours are in the next or the previous run.
            let own = self.words[word];
            if comptime!(side == Side::Right) {
                let mut wrapped = own >> 1 >> comptime!(len - 1);
                if comptime!(word + 1 < count) {
                    wrapped |= self.words[comptime!(word + 1)] << comptime!(32 - len);
                }
                let other = warp::next::<u32>(own, wrapped, layout.width);
                marks.words[word] =
                    ((own & comptime!(!firsts)) >> 1) | ((other & firsts) << comptime!(len - 1));
            } else {
                let mut wrapped = own << 1 << comptime!(len - 1);
                if comptime!(word > 0) {
                    wrapped |= self.words[comptime!(word - 1)] >> comptime!(32 - len);
                }
                let other = warp::previous::<u32>(own, wrapped, layout.width);
                marks.words[word] =
                    ((own & comptime!(!lasts)) << 1) | ((other & lasts) >> comptime!(len - 1));
            }
        }
        marks
    }

    /// All bits, if they fit in one word.
    pub fn word(&self) -> u32 {
        self.words[0]
    }

    /// The bits of a run, where they are in their word.
    pub fn of_run(&self, #[comptime] run: u32) -> u32 {
        let first = comptime!(run * self.layout.run_len);
        let mask = comptime!(u32::MAX >> (32 - self.layout.run_len) << (first % 32));
        self.words[comptime!(first as usize / 32)] & mask
    }

    /// As [`Runs::repack`].
    pub fn repack(&mut self) {
        #[unroll]
        for word in 0..self.words.len() {
            self.words[word] = afresh(self.words[word]);
        }
    }

    /// The words are taken afresh, so that the tests that made them hold no registers.
    pub fn and(&self, other: &Marks) -> Marks {
        let mut both = Marks::none(self.layout);
        #[unroll]
        for word in 0..self.words.len() {
            both.words[word] = afresh(self.words[word] & other.words[word]);
        }
        both
    }

    pub fn without(&self, other: &Marks) -> Marks {
        let mut rest = Marks::none(self.layout);
        #[unroll]
        for word in 0..self.words.len() {
            rest.words[word] = afresh(self.words[word] & !other.words[word]);
        }
        rest
    }
}
