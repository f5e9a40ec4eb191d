//! The values of neighbouring lanes.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::shuffle;
use warpsmith_runtime::kernel::{lane, place_in_group};

/// The `value` of the lane before. The first of each logical warp gets the last one's `edge`.
#[cube]
pub fn previous<V: CubePrimitive>(value: V, edge: V, #[comptime] width: u32) -> V {
    let is_last = place_in_group(width) == comptime!(width - 1);
    shuffle::<V>(select(is_last, edge, value), rotated(comptime!(width - 1), width))
}

/// The `value` of the lane after. The last of each logical warp gets the first one's `edge`.
#[cube]
pub fn next<V: CubePrimitive>(value: V, edge: V, #[comptime] width: u32) -> V {
    shuffle::<V>(select(place_in_group(width) == 0, edge, value), rotated(1u32, width))
}

#[cube]
fn rotated(#[comptime] distance: u32, #[comptime] width: u32) -> u32 {
    lane() - place_in_group(width) + ((UNIT_POS_X + distance) & comptime!(width - 1))
}
