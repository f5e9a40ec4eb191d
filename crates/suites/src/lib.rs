//! warpsmith's operations as the harness sees them: axes, cases, CPU references and peer calls.
//!
//! To add an operation, write one file in `operations/` and name it in [`all`].

mod cases;
mod collectives;
mod dispatch;
mod folding;
mod items;
mod operations;
mod pairwise;
mod peers;
mod products;
mod reference;
mod segmenting;
mod sorting;
mod spans;
mod stages;
mod top_k_peer;

pub use peers::Peers;

use operations::*;
use warpsmith_harness::Suite;

/// Every operation, in the order in which the tool lists them.
pub fn all(peers: &Peers) -> Vec<Box<dyn Suite>> {
    let peers = || peers.clone();
    let device_wide: [Box<dyn Suite>; _] = [
        Box::new(DeviceMemory),
        Box::new(ConfigDispatch(peers())),
        Box::new(Transform(peers())),
        Box::new(PredicateIterator(peers())),
        Box::new(AdjacentDifference(peers())),
        Box::new(BatchMemcpy(peers())),
        Box::new(Reduce(peers())),
        Box::new(SegmentedReduce(peers())),
        Box::new(ReduceByKey(peers())),
        Box::new(Scan(peers())),
        Box::new(SegmentedScan(peers())),
        Box::new(ScanByKey(peers())),
        Box::new(Select(peers())),
        Box::new(Partition(peers())),
        Box::new(RunLengthEncode(peers())),
        Box::new(Histogram(peers())),
        Box::new(BinarySearch(peers())),
        Box::new(Find(peers(), Quarry::Adjacent)),
        Box::new(Find(peers(), Quarry::AnyKey)),
        Box::new(Find(peers(), Quarry::FirstMatch)),
        Box::new(Find(peers(), Quarry::LastMatch)),
        Box::new(Find(peers(), Quarry::Run)),
        Box::new(RadixSort(peers())),
        Box::new(Argsort(peers())),
        Box::new(SegmentedRadixSort(peers())),
        Box::new(Merge(peers())),
        Box::new(MergeInPlace),
        Box::new(MergeSort(peers())),
        Box::new(TopK(peers())),
        Box::new(SegmentedTopK(peers())),
        Box::new(NthElement(peers())),
        Box::new(PartialSort(peers())),
        Box::new(PartialSortCopy(peers())),
    ];
    let others: [Box<dyn Suite>; _] =
        [Box::new(Gemm(peers())), Box::new(Conv2d(peers())), Box::new(Jacobi)];
    let primitives = device_wide.into_iter().chain(stages::all(&peers()));
    primitives.chain(collectives::all(&peers())).chain(others).collect()
}

#[cfg(test)]
mod tests;
