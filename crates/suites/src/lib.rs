//! warpsmith's operations as the harness sees them: axes, cases, CPU references and peer calls.
//!
//! To add an operation, write one file in `operations/` and name it in [`all`].

mod cases;
mod dispatch;
mod folding;
mod items;
mod operations;
mod pairwise;
mod peers;
mod reference;
mod sorting;

pub use peers::Peers;

use operations::*;
use warpsmith_harness::Suite;

/// Every operation, in the order in which the tool lists them.
pub fn all(peers: &Peers) -> Vec<Box<dyn Suite>> {
    vec![
        Box::new(DeviceMemory),
        Box::new(Transform(peers.clone())),
        Box::new(Reduce(peers.clone())),
        Box::new(Scan(peers.clone())),
        Box::new(RadixSort(peers.clone())),
        Box::new(Argsort(peers.clone())),
    ]
}

#[cfg(test)]
mod tests;
