//! Sorting keys, alone or with values.

use super::Argsort;
use crate::Peers;
use crate::cases::{HUGE, IRREGULAR, LARGE, ROW_SHAPES, SMALL, TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Flow, Items, axes_of_pairs, in_place_axis, rows_axis};
use crate::reference::gather;
use crate::segmenting::Grouping;
use crate::sorting::{KEYS, SKEWED, Sorting, telling_values, value_axis};
use crate::spans::{SPAN_SHAPES, Spans};
use std::sync::Arc;
use warpsmith::{Device, Result, require};
use warpsmith_harness::{Case, CaseSet, Description, Expected, HostArray, Input};
use warpsmith_harness::{Setup, Suite, Trial, Work};

pub(crate) struct RadixSort(pub Peers);
pub(crate) struct SegmentedRadixSort(pub Peers);

impl Suite for RadixSort {
    fn describe(&self) -> Description {
        Description::new("radix_sort", "Sorts each row of keys stably, and values with them")
            .axes(Items::axes())
            .axes([rows_axis(), value_axis(), in_place_axis()])
            .axes(Sorting::axes())
            .input("keys")
            .input("[values]")
            .output("keys")
            .output("[values]")
            .cases(CaseSet::Quick, "n=2^12,2^18 value_type=none,u32")
            .cases(CaseSet::Bench, "n=2^12:2^28:x16 value_type=none,u32")
            .cases(CaseSet::Bench, "n=2^26 type=u8,f16,f32,u64")
            .cases(CaseSet::Bench, "n=2^26 distribution=low_entropy,sorted,few_values,zipf")
            .verify([edge_sizes() + " value_type=none,u32", format!("{SKEWED} value_type=u32")])
            .verify_pairwise(
                "n=1001,40001 distribution=extremes",
                &[KEYS, "order=ascending|descending", "offset=0|3", "in_place=no|yes"],
            )
            .verify(
                ROW_SHAPES.map(|shape| format!("{shape} value_type=u32 distribution=few_values")),
            )
            .verify([
                "n=1001,40001 value_type=u8,f16,f64,i128,u64x4 distribution=few_values",
                "n=1001,40001 value_type=u32 begin_bit=0,5 end_bit=5,7,all in_place=no,yes",
                "n=1001,40001 value_type=u32 end_bit=0",
                "n=1001,40001 type=i64,f32 begin_bit=3 order=descending",
                "n=1001,40001 type=f16,f32 float_order=bits distribution=extremes",
                "n=2^20+3,2^25+7 value_type=none,u32",
                "n=2^25+7 value_type=u32 distribution=low_entropy,sorted,few_values,zipf,all_equal",
                "n=2^25+7 type=f32 distribution=uniform,extremes order=descending in_place=yes",
                "n=2^24+5 type=u64 distribution=uniform,narrow",
                HUGE,
            ])
            .scoreboard(LARGE, "n=2^28", 1.05, 2.0)
            .scoreboard(LARGE, "n=2^28 value_type=u32", 1.0, 1.5)
            .scoreboard(LARGE, "n=2^27 type=u64", 1.3, 2.5)
            .scoreboard(SMALL, "n=2^12,2^16,2^20", 1.2, 2.5)
            .scoreboard(IRREGULAR, "n=2^27 type=u64 distribution=narrow", 2.0, 3.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let keys = Items::new("keys", case, setup)?;
        prepare(&self.0, keys, Grouping::Rows, case, setup)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], flags: &Case) -> Result<String> {
        let of_keys = Argsort(self.0.clone()).axes_of(inputs, flags)?;
        let [keys, values] = inputs else { return Ok(of_keys) };
        require!(
            keys.shape() == values.shape(),
            "the keys are {keys:?}, but the values are {values:?}"
        );
        Ok(format!("{of_keys} value_type={}", values.element()))
    }
}

impl Suite for SegmentedRadixSort {
    fn describe(&self) -> Description {
        Description::new(
            "segmented_radix_sort",
            "As radix_sort, for each segment that the offsets bound",
        )
        .axes(Items::axes())
        .axes(Spans::axes("256"))
        .axes([value_axis(), in_place_axis()])
        .axes(Sorting::axes())
        .alias("segmented_radix_sort_keys", "value_type=none")
        .alias("segmented_radix_sort_pairs", "value_type=u32")
        .input("keys")
        .input("offsets")
        .input("[values]")
        .output("keys")
        .output("[values]")
        .cases(CaseSet::Quick, "n=2^16 length=100 lengths=power_law")
        .cases(
            CaseSet::Bench,
            "n=2^26 length=4,30,256,3000,300k lengths=uniform value_type=none,u32",
        )
        .cases(CaseSet::Bench, "n=2^16,2^20 length=30,3000 lengths=uniform")
        .cases(CaseSet::Bench, "n=2^26 length=30,3000 lengths=uniform type=u8,f32,u64")
        .cases(CaseSet::Bench, "n=2^26 length=3000 distribution=sorted,few_values,zipf")
        .cases(CaseSet::Tune, format!("{TUNED_SIZES} length=30,3000 lengths=uniform"))
        .verify([edge_sizes() + " length=7 lengths=power_law"])
        .verify(SPAN_SHAPES)
        .verify([format!("{} value_type=u32 distribution=few_values", SPAN_SHAPES[1])])
        .verify_pairwise(
            "n=40001 length=100 lengths=power_law distribution=extremes",
            &["type=bool|f16|f64|i128", "order=ascending in_place=yes|descending offset=3"],
        )
        .verify([
            "n=40001 length=100 lengths=power_law value_type=u32 begin_bit=5 end_bit=5,20",
            "n=2^22+3 length=3000 lengths=power_law value_type=none,u32",
            &format!("{HUGE} length=2^40"),
        ])
        .scoreboard(IRREGULAR, "n=2^26 length=32", 2.0, 4.0)
        .against(1003.0)
        .scoreboard(IRREGULAR, "n=2^26 length=256", 15.0, 50.0)
        .against(20018.0)
        .scoreboard(IRREGULAR, "n=2^26 length=4096", 1.2, 2.5)
        .against(1449.0)
        .scoreboard(IRREGULAR, "n=2^26 length=2^17", 1.1, 2.0)
        .against(2856.0)
        .scoreboard(IRREGULAR, "n=2^26 length=2^23", 10.0, 25.0)
        .against(36148.0)
        .scoreboard(IRREGULAR, "n=2^26 length=100 lengths=power_law", 2.0, 10.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let keys = Items::new("keys", case, setup)?;
        let grouping = Grouping::segments(&keys, case, setup)?;
        prepare(&self.0, keys, grouping, case, setup)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        axes_of_pairs(&Vec::from_iter(inputs.iter().step_by(2).cloned()), "value_type")
    }
}

fn prepare(
    peers: &Peers,
    keys: Items,
    grouping: Grouping,
    case: &Case,
    setup: &mut Setup,
) -> Result<Trial> {
    let sorting = Sorting::new(&keys, grouping, case)?;
    let flow = Flow::new("keys", &keys.input, keys.element(), case, setup)?;
    if case.is("value_type", "none") {
        return Ok(of_keys(peers, keys, flow, sorting));
    }
    let values = telling_values("values", keys.shape(), case, setup)?;
    let value_flow = Flow::new("values", &values, values.host.element(), case, setup)?;
    of_pairs(peers, (keys, flow), (values, value_flow), sorting)
}

fn of_keys(peers: &Peers, keys: Items, flow: Flow, sorting: Sorting) -> Trial {
    let peer = peers.of(sorting.cub(&keys, (&flow.target).into(), None), &[&keys.input]);
    let (own, work) =
        (sorting.clone(), Work::moving(keys.len(), flow.size() + sorting.grouping.size()));
    let call = move |device: &Device| {
        with_type!(flow.source.element(), key, Key => {
            own.sort().keys::<Key>(device, &flow.source.typed()?, &flow.target.typed()?)
        })
    };
    let reference = move || {
        let parts = sorting.grouping.parts(&keys);
        let sorted = match parts.count() == 1 && parts.range(0).len() == keys.len() {
            true => sorting.order.sorted(keys.host(), keys.len()),
            false => gather(keys.host(), &sorting.sources(&keys)),
        };
        Ok(vec![Expected::exactly(sorted?)])
    };
    Trial::new(work, call, reference).peer(peer)
}

fn of_pairs(
    peers: &Peers,
    (keys, flow): (Items, Flow),
    (values, value_flow): (Input, Flow),
    sorting: Sorting,
) -> Result<Trial> {
    let work = Work::moving(keys.len(), flow.size() + value_flow.size() + sorting.grouping.size());
    // Values are only moved, so their size is all that matters.
    let word = values.host.element().bits();
    let (words, sorted_words) =
        (value_flow.source.reinterpret(word)?, value_flow.target.reinterpret(word)?);
    let moved = [(&values.buffer.reinterpret(word)?).into(), (&sorted_words).into()];
    let cub = sorting.cub(&keys, (&flow.target).into(), Some(moved));
    let (own, peer) = (sorting.clone(), peers.of(cub, &[&keys.input]));
    let call = move |device: &Device| {
        with_type!(word, word, Word => {
            let (words, sorted_words) = (words.typed()?, sorted_words.typed()?);
            with_type!(flow.source.element(), key, Key => {
                let (keys, sorted) = (flow.source.typed()?, flow.target.typed()?);
                own.sort().pairs::<Key, Word>(device, &keys, &words, &sorted, &sorted_words)
            })
        })
    };
    let reference = move || {
        let sources = sorting.sources(&keys);
        let gathered = [keys.input.host, values.host].map(|items| gather(&items, &sources));
        gathered.into_iter().map(|items| items.map(Expected::exactly)).collect()
    };
    Ok(Trial::new(work, call, reference).peer(peer))
}
