//! The warp and block pieces as operations. Each block loads its tiles, puts them through one piece
//! several times, and stores them, so that the piece is what takes the time.

mod counts;
mod exchanges;
mod folds;
mod kernel;
mod neighbours;
mod sorts;
mod staging;

use crate::Peers;
use staging::Stage;
use warpsmith::Result;
use warpsmith_harness::{Axis, Case, CaseSet, Description, Setup, Suite, Trial};

/// Several blocks, of which the last is only partly filled.
const PARTIAL: &str = "n=9077 repeats=2";

/// One piece as an operation.
struct Collective {
    peers: Peers,
    name: &'static str,
    summary: &'static str,
    /// Adds its own axes and cases.
    describe: fn(Description) -> Description,
    prepare: fn(Stage, &Case, &mut Setup) -> Result<Trial>,
}

pub(crate) fn all(peers: &Peers) -> Vec<Box<dyn Suite>> {
    let new = |name, summary, describe, prepare| {
        Box::new(Collective { peers: peers.clone(), name, summary, describe, prepare }) as _
    };
    vec![
        new(
            "warp_exchange",
            "Rearranges each logical warp's items",
            exchanges::of_warps,
            exchanges::exchange,
        ),
        new(
            "warp_reduce",
            "Sums each logical warp, or its segments",
            folds::warp_reductions,
            folds::reduce,
        ),
        new("warp_scan", "The running sum in each logical warp", folds::warp_scans, folds::scan),
        new(
            "warp_sort",
            "Sorts each logical warp's items by a network",
            sorts::of_warps,
            sorts::sort,
        ),
        new(
            "warp_sort_stable",
            "Sorts each logical warp's items stably",
            sorts::stable_of_warps,
            sorts::sort,
        ),
        new(
            "block_load_store",
            "Loads and stores each block's tile",
            exchanges::transfers,
            exchanges::transfer,
        ),
        new(
            "block_exchange",
            "Rearranges each block's items",
            exchanges::of_blocks,
            exchanges::exchange,
        ),
        new("block_reduce", "Sums each block's items", folds::block_reductions, folds::reduce),
        new("block_scan", "The running sum in each block", folds::block_scans, folds::scan),
        new(
            "block_adjacent_difference",
            "Each item less its neighbour in the block",
            neighbours::differences,
            neighbours::subtract,
        ),
        new(
            "block_discontinuity",
            "Flags the ends of runs in each block",
            neighbours::discontinuities,
            neighbours::flag,
        ),
        new(
            "block_histogram",
            "Counts the low bytes of each block's items",
            counts::histograms,
            counts::count,
        ),
        new(
            "block_radix_rank",
            "Ranks each block's items by their low byte",
            counts::ranks,
            counts::rank,
        ),
        new(
            "block_run_length_decode",
            "Expands each block's runs",
            counts::decodings,
            counts::decode,
        ),
        new(
            "block_radix_sort",
            "Sorts each block's items by their digits",
            sorts::by_digits,
            sorts::sort,
        ),
        new(
            "block_sort",
            "Sorts each block's items by comparing them",
            sorts::of_blocks,
            sorts::sort,
        ),
    ]
}

impl Suite for Collective {
    fn describe(&self) -> Description {
        let description = Description::new(self.name, self.summary).axes([
            Axis::n("2^24"),
            Axis::item_type("u32"),
            Axis::distribution(),
            Axis::offset(),
            Axis::count("threads", "auto", "threads in a block; auto is eight warps").or("auto"),
            Axis::count("repeats", "32", "how often each block calls the piece"),
        ]);
        let width = Axis::count("width", "warp", "lanes in a logical warp").or("warp");
        let description = description.axes(self.name.starts_with("warp").then_some(width));
        let description = description
            .input("items")
            .output("results")
            .cases(CaseSet::Quick, "n=2^15 repeats=4")
            .cases(CaseSet::Tune, "")
            // Only whole tiles have a peer.
            .survey("n=2^20,2^22,2^24 distribution=uniform,low_entropy,sorted,few_values,zipf")
            .cases(CaseSet::Verify, "n=0,1,2^13,9077 repeats=2");
        (self.describe)(description)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        (self.prepare)(Stage::new(self.name, &self.peers, case, setup)?, case, setup)
    }
}

fn items_axis() -> Axis {
    Axis::count("items", "4", "items for each thread")
}
