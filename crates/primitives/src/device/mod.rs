//! The device-wide algorithms.

mod arg_reduce;
mod arguments;
mod look_back;
mod mailbox;
mod radix_sort;
mod reduce;
mod scan;
mod tiling;
mod transform;

pub use arg_reduce::ArgReduce;
pub use radix_sort::{FloatOrder, Order, RadixSort};
pub use reduce::Reduce;
pub use scan::Scan;
pub use transform::Transform;
