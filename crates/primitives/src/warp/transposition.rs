//! Between blocked and striped items by shuffles alone.
//!
//! The two differ by a rotation of the bits of an item's place. The bits that number a lane's items
//! are swapped, one by one, with the highest bits of the lane; then the lanes are renumbered.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{shuffle, shuffle_xor};
use warpsmith_runtime::kernel::{lane, place_in_group};

/// From each lane holding neighbouring items to neighbouring lanes doing so, in each logical warp.
/// A lane has a power of two of items, `width` at most.
#[cube]
pub fn blocked_to_striped<T: CubePrimitive>(items: &mut Array<T>, #[comptime] width: u32) {
    let count = items.len();
    swap_bits::<T>(items, width);
    renumber::<T>(items, comptime!(count as u32), width);
}

/// The inverse of [`blocked_to_striped`].
#[cube]
pub fn striped_to_blocked<T: CubePrimitive>(items: &mut Array<T>, #[comptime] width: u32) {
    let count = items.len();
    renumber::<T>(items, comptime!(width / count as u32), width);
    swap_bits::<T>(items, width);
}

#[cube]
fn swap_bits<T: CubePrimitive>(items: &mut Array<T>, #[comptime] width: u32) {
    let count = items.len();
    #[unroll]
    for bit in 0..comptime!(count.ilog2()) {
        let lane_bit = comptime!((width / count as u32) << bit);
        let is_upper = UNIT_POS_X & lane_bit != 0;
        #[unroll]
        for lower in 0..count {
            let upper = comptime!(lower | (1 << bit));
            if comptime!(lower != upper) {
                let got = shuffle_xor::<T>(select(is_upper, items[lower], items[upper]), lane_bit);
                items[lower] = select(is_upper, got, items[lower]);
                items[upper] = select(is_upper, items[upper], got);
            }
        }
    }
}

/// Each lane reads from the one whose number has its remainder by `divisor` above its quotient.
#[cube]
fn renumber<T: CubePrimitive>(
    items: &mut Array<T>,
    #[comptime] divisor: u32,
    #[comptime] width: u32,
) {
    if comptime!(divisor != 1 && divisor != width) {
        let place = place_in_group(width);
        let source =
            lane() - place + place % divisor * comptime!(width / divisor) + place / divisor;
        #[unroll]
        for item in 0..items.len() {
            items[item] = shuffle::<T>(items[item], source);
        }
    }
}
