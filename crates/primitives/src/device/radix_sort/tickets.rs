//! The comparisons of [`super::network`], for teams whose widths are known only at run time.

use super::network::Spec;
use crate::device::ordering::{Limb, precedes};
use crate::team::{differ, masks, swap_if};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{shuffle, shuffle_xor};
use warpsmith_runtime::kernel::lane;

/// What the network compares of a lane's blocked items. The compiler drops the parts not in use.
#[derive(CubeType)]
pub(super) struct Tickets {
    pub uppers: Array<Limb>,
    pub ordinals: Array<Limb>,
    pub origins: Array<u32>,
    #[cube(comptime)]
    spec: Spec,
}

#[cube]
impl Tickets {
    pub fn new(#[comptime] spec: Spec) -> Tickets {
        let items = comptime!(spec.tile.items as usize);
        Tickets {
            uppers: Array::<Limb>::new(items),
            ordinals: Array::<Limb>::new(items),
            origins: Array::<u32>::new(items),
            spec,
        }
    }

    /// A team that is done sits out the steps across lanes. Those within them change nothing for it.
    pub fn sort(&mut self, width: u32) {
        let items = self.spec.tile.items;
        #[unroll]
        for step in 0..comptime!(masks(items).len()) {
            self.order_within(comptime!(masks(items)[step] as usize));
        }
        let widest = shuffle::<u32>(width, 0u32);
        let mut merged = 1u32;
        while merged < widest {
            self.order_across(2 * merged - 1, merged, merged < width, true);
            let mut distance = merged / 2;
            while distance != 0 {
                self.order_across(distance, distance, merged < width, false);
                distance /= 2;
            }
            #[unroll]
            for halving in 1..comptime!(items.ilog2() + 1) {
                self.order_within(comptime!((items >> halving) as usize));
            }
            merged *= 2;
        }
    }

    /// Orders each two items whose numbers differ in the bits of `mask`.
    fn order_within(&mut self, #[comptime] mask: usize) {
        let spec = self.spec;
        #[unroll]
        for lower in 0..comptime!(spec.tile.items as usize) {
            let upper = comptime!(lower ^ mask);
            if comptime!(lower < upper) {
                let swaps = goes_before(&*self, upper, &*self, lower, spec);
                swap_if::<Limb>(&mut self.ordinals, swaps, lower, upper);
                if comptime!(spec.tracks_origins()) {
                    swap_if::<u32>(&mut self.origins, swaps, lower, upper);
                }
                if comptime!(spec.format.is_wide()) {
                    swap_if::<Limb>(&mut self.uppers, swaps, lower, upper);
                }
            }
        }
    }

    /// Orders each item with one of the lane that differs in the bits of `mask`, the highest of
    /// which is `top_bit`.
    fn order_across(
        &mut self,
        mask: u32,
        top_bit: u32,
        takes_part: bool,
        #[comptime] mirrored: bool,
    ) {
        let spec = self.spec;
        let items = comptime!(spec.tile.items as usize);
        let mut others = Tickets::new(spec);
        #[unroll]
        for item in 0..items {
            let given = comptime!(if mirrored { items - 1 - item } else { item });
            others.ordinals[item] = shuffle_xor::<Limb>(self.ordinals[given], mask);
            if comptime!(spec.tracks_origins()) {
                others.origins[item] = shuffle_xor::<u32>(self.origins[given], mask);
            }
            if comptime!(spec.format.is_wide()) {
                others.uppers[item] = shuffle_xor::<Limb>(self.uppers[given], mask);
            }
        }
        #[unroll]
        for item in 0..items {
            let is_less = goes_before(&others, item, &*self, item, spec);
            let takes = takes_part & differ(is_less, lane() & top_bit != 0);
            self.ordinals[item] = select(takes, others.ordinals[item], self.ordinals[item]);
            if comptime!(spec.tracks_origins()) {
                self.origins[item] = select(takes, others.origins[item], self.origins[item]);
            }
            if comptime!(spec.format.is_wide()) {
                self.uppers[item] = select(takes, others.uppers[item], self.uppers[item]);
            }
        }
    }
}

#[cube]
fn goes_before(
    first: &Tickets,
    #[comptime] one: usize,
    second: &Tickets,
    #[comptime] other: usize,
    #[comptime] spec: Spec,
) -> bool {
    let (ours, theirs) = (first.ordinals[one], second.ordinals[other]);
    let before = if comptime!(spec.tracks_origins()) {
        precedes(ours, first.origins[one], theirs, second.origins[other], spec.format)
    } else {
        ours < theirs
    };
    if comptime!(spec.format.is_wide()) {
        let (ours, theirs) = (first.uppers[one], second.uppers[other]);
        select(before, ours <= theirs, ours < theirs)
    } else {
        before
    }
}
