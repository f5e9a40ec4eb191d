//! Rearranging keys so that only some are in their sorted places.

use crate::Peers;
use crate::cases::{HUGE, TUNED_SIZES, Verified};
use crate::dispatch::with_type;
use crate::items::{Flow, Items, in_place_axis, portion, portion_axis};
use crate::reference::sorted_within;
use crate::segmenting::Grouping;
use crate::sorting::{KEYS, SKEWED, Sorting, order_axis};
use std::ops::Range;
use warpsmith::{Device, Result, require};
use warpsmith_harness::{Case, CaseSet, Description, Setup, Suite, Trial, Work};

pub(crate) struct NthElement(pub Peers);
pub(crate) struct PartialSort(pub Peers);

/// `axis` says where the keys are split.
fn described(name: &'static str, summary: &'static str, axis: &'static str) -> Description {
    Description::new(name, summary)
        .axes(Items::axes())
        .axes([
            portion_axis(axis, "half", "where the keys are split"),
            order_axis(),
            in_place_axis(),
        ])
        .input("keys")
        .output("keys")
        .cases(CaseSet::Quick, "n=2^16")
        .cases(CaseSet::Bench, format!("n=2^14:2^26:x16 {axis}=10,half"))
        .cases(CaseSet::Bench, "n=2^26 type=u8,f32,u64")
        .cases(CaseSet::Bench, "n=2^26 distribution=sorted,few_values,narrow")
        .cases(CaseSet::Tune, TUNED_SIZES)
        .verify([
            format!("n=1,1001,2^13+1,2^15-1:2^15+1 {axis}=0,half in_place=no,yes"),
            SKEWED.into(),
        ])
}

impl Suite for NthElement {
    fn describe(&self) -> Description {
        described(
            "nth_element",
            "Puts one key in its sorted place, and the others on their sides",
            "nth",
        )
        .verify_pairwise(
            "n=40001 distribution=extremes",
            &[KEYS, "order=ascending|descending offset=3"],
        )
        .verify([
            "n=40001 nth=1,40000",
            "n=2^22+5 type=u32,f64 distribution=uniform,zipf",
            HUGE,
        ])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let n = case.count("n")?;
        let nth = portion(case, "nth", n);
        require!(nth < n, "there is no key number {nth} among {n}");
        prepare(&self.0, nth..nth + 1, case, setup)
    }
}

impl Suite for PartialSort {
    fn describe(&self) -> Description {
        described(
            "partial_sort",
            "Sorts the first keys of a sort, and leaves the others after them",
            "count",
        )
        .verify(["n=0,40001 count=all", "n=40001 type=f32 distribution=extremes order=descending"])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let n = case.count("n")?;
        let count = portion(case, "count", n);
        require!(count <= n, "--count is {count}, but there are only {n} keys");
        prepare(&self.0, 0..count, case, setup)
    }
}

/// The keys at the `settled` places are those of a sort, which is the peer.
fn prepare(peers: &Peers, settled: Range<usize>, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let keys = Items::new("keys", case, setup)?;
    let sorting = Sorting::new(&keys, Grouping::Rows, case)?;
    let flow = Flow::new("keys", &keys.input, keys.element(), case, setup)?;
    let peer = peers.of(sorting.cub(&keys, (&flow.target).into(), None), &[&keys.input]);
    let work = Work::moving(keys.len(), flow.size());
    let sort = warpsmith::PartialSort::new().order(sorting.direction());
    let (nth, count) = (case.get("nth").map(|_| settled.start), settled.end);
    let call = move |device: &Device| {
        with_type!(flow.source.element(), key, Key => {
            let (keys, output) = (flow.source.typed::<Key>()?, flow.target.typed()?);
            match nth {
                Some(nth) => sort.nth_element(device, &keys, nth, &output),
                None => sort.keys(device, &keys, count, &output),
            }
        })
    };
    let reference =
        move || Ok(vec![sorted_within(sorting.order.sorted(keys.host(), keys.n)?, settled)]);
    Ok(Trial::new(work, call, reference).peer(peer))
}
