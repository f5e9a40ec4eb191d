//! The threads that make a call together.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{ballot, sync_warp};
use warpsmith_runtime::kernel::remote::all_in_block;
use warpsmith_runtime::kernel::{lane, lanes};

/// The threads that make a call together, with the same arguments. It counts as one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    /// This thread alone.
    Thread,
    /// All lanes of a whole warp.
    Warp,
    /// All threads of the block.
    Block,
}

/// This thread's number in its group.
#[cube]
pub(super) fn member(#[comptime] group: Group) -> u32 {
    if comptime!(group == Group::Thread) {
        0u32.runtime()
    } else if comptime!(group == Group::Warp) {
        lane()
    } else {
        UNIT_POS_X
    }
}

#[cube]
pub(super) fn members(#[comptime] group: Group) -> u32 {
    let lanes = lanes();
    if comptime!(group == Group::Block) {
        CUBE_DIM_X
    } else {
        comptime!(if group == Group::Warp { lanes } else { 1u32 }).runtime()
    }
}

/// Orders each member's earlier accesses before every member's later ones.
#[cube]
pub(super) fn meet(#[comptime] group: Group) {
    if comptime!(group == Group::Warp) {
        sync_warp();
    } else if comptime!(group == Group::Block) {
        sync_cube();
    }
}

/// [`meet`], which also tells all members whether `condition` held in all.
#[cube]
pub(super) fn agree(condition: bool, #[comptime] group: Group) -> bool {
    if comptime!(group == Group::Thread) {
        condition
    } else if comptime!(group == Group::Warp) {
        sync_warp();
        ballot(!condition) == 0
    } else {
        all_in_block(condition)
    }
}
