//! The stages of the sorts, each as the cases of its sort in which nothing else runs.

use crate::Peers;
use crate::operations::{MergeSort, RadixSort};
use std::sync::Arc;
use warpsmith::Result;
use warpsmith_harness::{Case, CaseSet, Description, HostArray, Setup, Suite, Trial};

struct Stage {
    sort: Box<dyn Suite>,
    name: &'static str,
    summary: &'static str,
    /// The axes whose defaults isolate the stage.
    defaults: &'static [(&'static str, &'static str)],
    quick: &'static str,
    bench: [&'static str; 2],
    /// The sizes at which nothing else runs.
    survey: &'static str,
}

pub(crate) fn all(peers: &Peers) -> Vec<Box<dyn Suite>> {
    let tiles = ["n=1024,2048 value_type=none,u32", "type=u8,f32,u64"];
    let whole = ["n=2^20,2^26 value_type=none,u32", "n=2^26 type=f32,u64"];
    let stages = [
        Stage {
            sort: Box::new(RadixSort(peers.clone())),
            name: "radix_sort_block_sort",
            summary: "The radix sort's stage in shared memory: a block for each row",
            defaults: &[("n", "2048"), ("rows", "2^14")],
            quick: "n=1000 rows=64",
            bench: tiles,
            survey: "n=100..2048 distribution=uniform,sorted,zipf offset=0,1",
        },
        Stage {
            sort: Box::new(RadixSort(peers.clone())),
            name: "radix_sort_onesweep",
            summary: "The radix sort's histogram and two of its passes through memory",
            defaults: &[("end_bit", "16")],
            quick: "n=2^16",
            bench: whole,
            survey: "n=2^19..2^28 distribution=uniform,sorted,zipf offset=0,1",
        },
        Stage {
            sort: Box::new(MergeSort(peers.clone())),
            name: "merge_sort_block_sort",
            summary: "The merge sort's first stage: a block for each row",
            defaults: &[("n", "2048"), ("rows", "2^14")],
            quick: "n=300 rows=64",
            bench: tiles,
            survey: "n=100..2048 distribution=uniform,sorted,zipf offset=0,1",
        },
        Stage {
            sort: Box::new(MergeSort(peers.clone())),
            name: "merge_sort_block_merge",
            summary: "The merge sort's passes, on runs that are sorted already",
            defaults: &[("sorted_runs", "4096")],
            quick: "n=2^16",
            bench: whole,
            survey: "n=2^19..2^28 distribution=uniform,sorted,zipf offset=0,1",
        },
    ];
    stages.into_iter().map(|stage| Box::new(stage) as _).collect()
}

impl Suite for Stage {
    fn describe(&self) -> Description {
        let Description { mut axes, inputs, outputs, .. } = self.sort.describe();
        for axis in &mut axes {
            let own = self.defaults.iter().find(|(name, _)| *name == axis.name);
            axis.default = own.map_or(axis.default, |(_, default)| default);
        }
        let mut description = Description::new(self.name, self.summary).axes(axes);
        (description.inputs, description.outputs) = (inputs, outputs);
        description
            .cases(CaseSet::Quick, self.quick)
            .cases(CaseSet::Verify, format!("{} value_type=none,u32", self.quick))
            .cases(CaseSet::Bench, self.bench[0])
            .cases(CaseSet::Bench, self.bench[1])
            .survey(self.survey)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        self.sort.prepare(case, setup)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], flags: &Case) -> Result<String> {
        self.sort.axes_of(inputs, flags)
    }
}
