//! The best keys of each row or segment, and the first keys of a sort.

use crate::Peers;
use crate::cases::{HUGE, IRREGULAR, ROW_SHAPES, SMALL, TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Items, index_axis, portion, portion_axis, rows_axis};
use crate::reference::{Best, Promise};
use crate::segmenting::Grouping;
use crate::sorting::{KEYS, SKEWED, Sorting, order_axis};
use crate::spans::Spans;
use crate::top_k_peer::{cub_call, longest};
use std::cell::LazyCell;
use std::rc::Rc;
use warpsmith::{Device, ElementType, RawBuffer, Result, require};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Setup, Suite, Trial, Work};

pub(crate) struct TopK(pub Peers);
pub(crate) struct SegmentedTopK(pub Peers);
pub(crate) struct PartialSortCopy(pub Peers);

fn described(name: &'static str, summary: &'static str) -> Description {
    let mut order = order_axis();
    order.default = "descending";
    Description::new(name, summary)
        .axes(Items::axes())
        .axes([portion_axis("k", "100", "how many are taken"), order, index_axis()])
        .axes([Axis::choice("sorted", &["yes", "no"], "whether the results come in order")])
        .input("items")
        .output("values")
        .output("indices")
}

impl Suite for TopK {
    fn describe(&self) -> Description {
        described("topk", "The k greatest items of each row, and their indices")
            .axes([rows_axis()])
            .alias("topk_air", "sorted=no")
            .cases(CaseSet::Quick, "n=2^16 type=f32 k=10,half")
            .cases(CaseSet::Bench, "n=2^14:2^26:x16 k=10,half sorted=yes,no")
            .cases(CaseSet::Bench, "n=2^26 k=1000,10k,1M")
            .cases(CaseSet::Bench, "n=2^26 type=u8,f16,f32,u64")
            .cases(CaseSet::Bench, "n=2^26 distribution=sorted,few_values,narrow")
            .cases(CaseSet::Bench, "n=1000,32000 rows=2048 type=bf16 k=10")
            .cases(CaseSet::Tune, format!("{TUNED_SIZES} k=100,half"))
            .verify([edge_sizes() + " k=half", "n=1,1001,40001 k=0,1,all".into()])
            .verify([format!("{SKEWED} k=20,3000 sorted=yes,no")])
            .verify_pairwise(
                "n=40001 distribution=extremes",
                &[KEYS, "k=20|half", "order=ascending offset=3|descending out_type=i64"],
            )
            .verify(ROW_SHAPES.map(|shape| format!("{shape} k=half distribution=few_values")))
            .verify([
                "n=3,100,1000 rows=70 k=1,3 distribution=few_values,sorted,extremes",
                "n=4096,9001,2^17+1 rows=7 k=1,50 distribution=few_values,sorted",
                "n=2^20+5 k=3,200,4000,100k distribution=uniform,low_entropy,sorted",
                "n=2^24+5 k=4000 distribution=uniform,few_values,sorted",
                &format!("{HUGE} k=100,1M distribution=sorted"),
            ])
            .scoreboard(SMALL, "n=128256", 1.3, 2.5)
            .against(24.0)
            .scoreboard(IRREGULAR, "n=2^26", 1.4, 2.0)
            .against(220.0)
            .scoreboard(IRREGULAR, "n=128256 rows=64 type=f32 k=50", 1.5, 5.0)
            .against(174.0)
            .scoreboard(IRREGULAR, "n=256 rows=2^16 type=f32 k=8", 1.5, 5.0)
            .against(785.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let (k, index_type) = (portion(case, "k", items.n), items.index_type(case)?);
        require!(k <= items.n, "--k is {k}, but a row has only {} items", items.n);
        prepare(&self.0, items, Grouping::Rows, k, Some(index_type), case, setup)
    }
}

impl Suite for SegmentedTopK {
    fn describe(&self) -> Description {
        described("segmented_topk", "As topk, for each segment that the offsets bound")
            .axes(Spans::axes("500"))
            .axes([Axis::choice("bounded", &["no", "yes"], "whether we are told the longest segment, as CUB always is")])
            .input("offsets")
            .alias("segmented_topk_air", "sorted=no")
            .cases(CaseSet::Quick, "n=2^16 k=10 lengths=power_law")
            .cases(CaseSet::Bench, "n=2^26 k=10 length=30,500,2^14,2^20 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^16,2^20,2^26 k=10,half lengths=uniform")
            .cases(CaseSet::Bench, "n=2^16,2^20,2^26 k=10 lengths=uniform bounded=yes")
            .cases(CaseSet::Bench, "n=2^26 k=10 type=f16,f32,u64 lengths=uniform,power_law")
            .cases(CaseSet::Tune, format!("{TUNED_SIZES} k=10 lengths=uniform"))
            .verify([edge_sizes() + " k=3 length=70 lengths=power_law"])
            .verify(["n=2^16+77 length=30,300,2^14 lengths=uniform,power_law k=2 distribution=few_values"])
            .verify(["n=2^16+77 length=30,2^13 lengths=uniform k=2,100 bounded=yes"])
            .verify(["n=2^16+77 length=120 lengths=power_law k=half distribution=uniform,few_values"])
            .verify(["n=2900,2^16+77 length=250 lengths=power_law k=10,100 type=f16,u64 sorted=yes,no offset=1"])
            .verify(["n=2^20+77 length=30 lengths=power_law k=4,8 distribution=few_values,extremes"])
            .verify(["n=2^16+77 length=2^13 lengths=power_law k=0,100,3000 sorted=yes,no"])
            .verify_pairwise(
                "n=9001 k=20 length=40 lengths=power_law distribution=extremes",
                &["type=bool|i8|f16|f32|i64|u128", "order=ascending|descending"],
            )
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let grouping = Grouping::segments(&items, case, setup)?;
        let (k, index_type) = (portion(case, "k", case.count("length")?), items.index_type(case)?);
        prepare(&self.0, items, grouping, k, Some(index_type), case, setup)
    }
}

impl Suite for PartialSortCopy {
    fn describe(&self) -> Description {
        Description::new("partial_sort_copy", "The first keys of a sort, and no others")
            .axes(Items::axes())
            .axes([portion_axis("count", "half", "how many are taken"), order_axis()])
            .input("items")
            .output("values")
            .cases(CaseSet::Quick, "n=2^16")
            .cases(CaseSet::Bench, "n=2^14:2^26:x16 count=10,half")
            .cases(CaseSet::Bench, "n=2^26 type=u8,f32,u64 count=10,half")
            .verify([
                "n=0,1,1001,40001 count=0,10,half,all",
                "n=40001 type=f32,i128 distribution=extremes",
            ])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let count = portion(case, "count", items.n).min(items.n);
        prepare(&self.0, items, Grouping::Rows, count, None, case, setup)
    }
}

fn prepare(
    peers: &Peers,
    items: Items,
    grouping: Grouping,
    k: usize,
    index_type: Option<ElementType>,
    case: &Case,
    setup: &mut Setup,
) -> Result<Trial> {
    let sorting = Sorting::new(&items, grouping, case)?;
    let shape = match (sorting.offsets(), index_type) {
        (Some(offsets), _) => vec![offsets.host.len() - 1, k],
        (None, Some(_)) => {
            [items.shape().split_last().map_or(&[][..], |(_, outer)| outer), &[k]].concat()
        }
        (None, None) => vec![k],
    };
    let values = setup.output("values", items.element(), &shape)?;
    let indices =
        index_type.map(|own| setup.output("indices", own, &shape)?.reinterpret(own.bits()));
    let (indices, is_sorted) = (indices.transpose()?, !case.is("sorted", "no"));
    let written = values.size() + indices.as_ref().map_or(0, RawBuffer::size);
    let work = Work::moving(items.len(), items.host().size() + sorting.grouping.size() + written);
    let cub = cub_call(&items, &sorting, k, is_sorted, &values, indices.as_ref());
    let peer = peers.of(cub, &[&items.input]);

    let bound = case.is("bounded", "yes").then(|| longest(&items, &sorting, shape[0]));
    let (input, order, segments) = (items.buffer(), sorting.direction(), sorting.segments.clone());
    let call = move |device: &Device| {
        let top = segments.iter().fold(warpsmith::TopK::new(k, order), warpsmith::TopK::segments);
        let top = bound.map_or(top, |bound| top.longest_segment(bound));
        let top = if is_sorted { top } else { top.unordered() };
        with_type!(input.element(), key, Key => {
            let (input, values) = (input.typed::<Key>()?, values.typed()?);
            let Some(indices) = &indices else {
                return warpsmith::PartialSort::new().order(order).copy(device, &input, &values);
            };
            with_type!(indices.element(), index, Index => top.run::<Key, Index>(device, &input, &values, &indices.typed()?))
        })
    };
    let best = Rc::new(LazyCell::new(move || {
        let parts = sorting.grouping.parts(&items);
        Rc::new(Best::new(items.input.host, parts, sorting.order, k, index_type))
    }));
    let of_peer = best.clone();
    let peer = move |device: &Device| {
        Ok(peer(device)?.reference(move || of_peer.expected(Promise::AnyTies)))
    };
    let promise = if is_sorted { Promise::Sorted } else { Promise::Unordered };
    Ok(Trial::new(work, call, move || best.expected(promise)).peer(peer))
}
