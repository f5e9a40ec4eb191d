//! The device-wide algorithms.

mod adjacent_difference;
mod arg_reduce;
mod arguments;
mod batch_copy;
mod binary_search;
mod edges;
mod find;
mod folding;
mod histogram;
mod keys;
mod mailbox;
mod marks;
mod radix_sort;
mod reduce;
mod run_length;
mod scan;
mod segments;
mod select;
mod single_pass;
mod tiling;
mod transform;

pub use adjacent_difference::AdjacentDifference;
pub use arg_reduce::ArgReduce;
pub use batch_copy::BatchCopy;
pub use binary_search::BinarySearch;
pub use find::Find;
pub use histogram::{Bound, Histogram};
pub use keys::Keys;
pub use radix_sort::{FloatOrder, Order, RadixSort};
pub use reduce::Reduce;
pub use run_length::RunLength;
pub use scan::Scan;
pub use segments::Segments;
pub use select::Select;
pub use transform::Transform;
pub(crate) use transform::evaluate;
