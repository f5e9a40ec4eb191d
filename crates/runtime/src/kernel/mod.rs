//! What `#[cube]` code calls: where a thread is, run-time-chosen types, and single instructions.

pub mod bulk;
mod divisor;
mod faults;
mod function;
pub mod instructions;
mod length;
mod literal;
pub mod memory;
pub(crate) mod order;
pub mod ranges;
pub mod remote;
pub mod tensor_cores;
mod types;
pub mod words;

pub use divisor::{DividesBy, Divisor, DivisorExpand};
pub use faults::{Fault, Faults, FaultsExpand, MayFault};
pub use function::{Function, apply};
pub use length::{Extent, Length, LengthExpand};
pub use literal::{Bits, Literal, LiteralExpand};
pub use order::wait_for_previous_kernel;
pub use types::{Dynamic, Slot, element_of, from_value, to_value};

use crate::Capabilities;
use cubecl::prelude::*;

/// The capabilities of the device that the kernel is being compiled for.
#[cube]
pub fn capabilities() -> comptime_type!(Capabilities) {
    intrinsic!(|scope| Capabilities::of(
        scope.state().device_properties.as_ref().expect("kernels are defined for a device")
    ))
}

/// Whether PTX instructions of that compute capability (90 for 9.0) are there.
#[cube]
pub fn has_ptx(#[comptime] compute_capability: u32) -> comptime_type!(bool) {
    let capabilities = capabilities();
    comptime!(capabilities.ptx.is_some_and(|have| have >= compute_capability))
}

/// Threads in a warp.
#[cube]
pub fn lanes() -> comptime_type!(u32) {
    let capabilities = capabilities();
    comptime!(capabilities.lanes)
}

/// This thread's place in its warp. Blocks are one-dimensional.
#[cube]
pub fn lane() -> u32 {
    let lanes = lanes();
    UNIT_POS_X % lanes
}

/// This warp's place in its block.
#[cube]
pub fn warp_index() -> u32 {
    let lanes = lanes();
    UNIT_POS_X / lanes
}

/// This block's place among those of [`crate::Device::launch`], however many they are.
#[cube]
pub fn block_index() -> usize {
    if has_ptx(0u32) { CUBE_POS_X as usize } else { CUBE_POS }
}

/// This thread's place in its group of `width` neighbours, a power of two.
///
/// Use it for `UNIT_POS_X % width`: CubeCL simplifies `x % 1` to `x`.
#[cube]
pub fn place_in_group(#[comptime] width: u32) -> u32 {
    UNIT_POS_X & comptime!(width - 1)
}
