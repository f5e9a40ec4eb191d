//! One file for each device-wide operation, or for a few that differ only in how items are grouped.

mod adjacent_difference;
mod argsort;
mod batch_memcpy;
mod binary_search;
mod config_dispatch;
mod device_memory;
mod find;
mod histogram;
mod merge;
mod partial_sort;
mod predicate_iterator;
mod radix_sort;
mod reduce;
mod runs;
mod scan;
mod select;
mod top_k;
mod transform;

pub(crate) use adjacent_difference::{AdjacentDifference, differences, side, side_axis};
pub(crate) use argsort::Argsort;
pub(crate) use batch_memcpy::BatchMemcpy;
pub(crate) use binary_search::BinarySearch;
pub(crate) use config_dispatch::ConfigDispatch;
pub(crate) use device_memory::DeviceMemory;
pub(crate) use find::{Find, Quarry};
pub(crate) use histogram::Histogram;
pub(crate) use merge::{Merge, MergeInPlace, MergeSort};
pub(crate) use partial_sort::{NthElement, PartialSort};
pub(crate) use predicate_iterator::PredicateIterator;
pub(crate) use radix_sort::{RadixSort, SegmentedRadixSort};
pub(crate) use reduce::{Reduce, SegmentedReduce};
pub(crate) use runs::{ReduceByKey, RunLengthEncode};
pub(crate) use scan::{Scan, ScanByKey, SegmentedScan, kind_axis};
pub(crate) use select::{Partition, Select};
pub(crate) use top_k::{PartialSortCopy, SegmentedTopK, TopK};
pub(crate) use transform::Transform;
