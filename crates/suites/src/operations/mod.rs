//! One file for each operation.

mod argsort;
mod device_memory;
mod radix_sort;
mod reduce;
mod scan;
mod transform;

pub(crate) use argsort::Argsort;
pub(crate) use device_memory::DeviceMemory;
pub(crate) use radix_sort::RadixSort;
pub(crate) use reduce::Reduce;
pub(crate) use scan::Scan;
pub(crate) use transform::Transform;
