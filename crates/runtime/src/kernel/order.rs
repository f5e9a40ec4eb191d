//! How a kernel follows the one before it on its stream, where their launches overlap.

use super::has_ptx;
use crate::launch::OVERLAPPED_LAUNCHES_FROM;
use cubecl::prelude::*;

/// Waits until the kernel before this one has finished. Only a kernel that
/// [ignores](crate::launch::Specialization::ignores_previous_kernel) that one has not done so yet.
#[cube]
pub fn wait_for_previous_kernel() {
    if has_ptx(OVERLAPPED_LAUNCHES_FROM) {
        gpu_asm!("griddepcontrol.wait;");
    }
}

/// Lets the next kernel start, once all blocks have done so or ended.
#[cube]
pub(crate) fn admit_next_kernel() {
    gpu_asm!("griddepcontrol.launch_dependents;");
}

/// The next kernel waits only for this one, which therefore must not finish before the last.
#[cube]
pub(crate) fn outlast_previous_kernel() {
    if (CUBE_POS_X == 0) & (UNIT_POS_X == 0) {
        wait_for_previous_kernel();
    }
}
