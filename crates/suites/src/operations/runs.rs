//! One result for each run of equal keys: its length, or the fold of its values.

use crate::Peers;
use crate::cases::{LARGE, SEVERAL_TILES, SOME_NUMBERS, TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::{equatable, with_type};
use crate::folding::Folding;
use crate::items::{Items, axes_of_pairs, index_axis, integers};
use crate::reference::{Parts, gather, indices_where};
use crate::spans::{SPAN_SHAPES, Spans};
use std::sync::Arc;
use warpsmith::{Device, ElementType, Result, RunLength};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim};

pub(crate) struct ReduceByKey(pub Peers);

pub(crate) struct RunLengthEncode(pub Peers);

impl Suite for ReduceByKey {
    fn describe(&self) -> Description {
        let [operator, _, initial] = Folding::axes(&["sum", "min", "max"]);
        Description::new(
            "reduce_by_key",
            "The first key of each run of equal ones, and the fold of its values",
        )
        .alias("device_reduce_by_key_deterministic", "value_type=f32")
        .axes(Items::axes())
        .axes(Spans::axes("10"))
        .axes([
            Axis::element("value_type", "u32", "type of the values that follow the keys"),
            operator,
            initial,
        ])
        .input("keys")
        .input("values")
        .output("keys")
        .output("results")
        .cases(CaseSet::Quick, "n=2^18 lengths=uniform")
        .cases(CaseSet::Bench, "n=2^27 length=1,10,1000 lengths=uniform")
        .cases(CaseSet::Bench, "n=2^16,2^20,2^24 lengths=uniform")
        .cases(CaseSet::Bench, "n=2^27 value_type=u8,f32,f64 lengths=uniform")
        .cases(CaseSet::Bench, "n=2^27 type=u8,u64 lengths=uniform")
        .cases(CaseSet::Tune, TUNED_SIZES)
        .verify([edge_sizes() + " lengths=uniform"])
        .verify(SPAN_SHAPES.map(|shape| format!("{shape} initial=1")))
        .verify_pairwise(
            &format!("{SEVERAL_TILES} length=300 lengths=power_law distribution=small_integers"),
            &[SOME_NUMBERS, "value_type=f32|i64 op=max offset=3"],
        )
        .verify(["n=2^24+3 length=3,2^21 lengths=power_law value_type=u32,f32"])
        .scoreboard(LARGE, "n=2^28", 1.0, 1.15)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let keys = Spans::new(case)?.keys("keys", case, setup)?;
        let values = keys.values(case.element("value_type")?, setup)?;
        let folding = Folding::new(&values, case, setup)?;
        let firsts = equatable(&setup.output("keys", keys.element(), &[keys.len()])?)?;
        let results = setup.output("results", values.element(), &[keys.len()])?;
        let count = setup.output("count", ElementType::U64, &[1])?;
        let work = Work::moving(keys.len(), keys.host().size() + values.host().size());

        let (compared, folded) = (equatable(&keys.input.buffer)?, values.buffer());
        let cub = Call::new(Shim::RUNS, keys.len()).input(&compared).input(&folded);
        let cub = folding.tell_cub(cub.output(&firsts).output(&results).output(&count));
        let cub = cub
            .refused_if(folding.initial.is_some(), "CUB's reduction by key takes no initial value");
        let peer =
            self.0.of(cub.way("DeviceReduce::ReduceByKey", &[]), &[&keys.input, &values.input]);

        let count = count.typed::<u64>()?;
        let call = move |device: &Device| {
            with_type!(folded.element(), number, T => {
                let (reduce, values, results) = (folding.reduce::<T>(), folded.typed::<T>()?, results.typed()?);
                with_type!(compared.element(), equatable, Key => {
                    reduce.run_by_key(device, &compared.typed::<Key>()?, &values, &firsts.typed()?, &results, &count)
                })
            })
        };
        let reference = move || {
            let runs = Parts::runs(keys.host());
            let starts = Vec::from_iter((0..runs.count()).map(|run| runs.range(run).start));
            let firsts = Expected::exactly(gather(keys.host(), &starts)?);
            let count = Expected::exactly(integers(ElementType::U64, &[starts.len()])?);
            Ok(vec![firsts, folding.of(&values, runs).totals()?, count])
        };
        Ok(Trial::new(work, call, reference).peer(peer).counted_by([0, 0]))
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        axes_of_pairs(inputs, "value_type")
    }
}

impl Suite for RunLengthEncode {
    fn describe(&self) -> Description {
        let runs = Axis::choice(
            "runs",
            &["all", "non_trivial"],
            "non_trivial gives the offsets of runs of two or more",
        );
        Description::new("run_length_encode", "The value and the length of each run of equal items")
            .alias("device_run_length_encode_non_trivial_runs", "runs=non_trivial")
            .axes([Axis::n("2^24"), Axis::item_type("u32"), Axis::offset()])
            .axes(Spans::axes("10"))
            .axes([runs, index_axis()])
            .input("items")
            .output("values")
            .output("lengths")
            .cases(CaseSet::Quick, "n=2^18 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^27 length=1,10,1000 lengths=uniform runs=all,non_trivial")
            .cases(CaseSet::Bench, "n=2^16,2^20,2^24 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f32,u64 lengths=uniform")
            .cases(CaseSet::Tune, TUNED_SIZES)
            .verify([edge_sizes() + " length=2 lengths=uniform runs=all,non_trivial"])
            .verify(SPAN_SHAPES.map(|shape| format!("{shape} runs=all,non_trivial")))
            .verify_pairwise(
                &format!("{SEVERAL_TILES} lengths=power_law"),
                &[&format!("{SOME_NUMBERS}|i128"), "runs=all offset=3|non_trivial out_type=u64"],
            )
            .verify(["n=2^24+3 length=3,2^21 lengths=power_law runs=all,non_trivial"])
            .scoreboard(LARGE, "n=2^28", 1.2, 1.6)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Spans::new(case)?.keys("items", case, setup)?;
        let (is_all, length_type) = (case.is("runs", "all"), items.index_type(case)?);
        let labels = match is_all {
            true => setup.output("values", items.element(), &[items.len()]),
            false => setup.output("offsets", length_type, &[items.len()]),
        };
        let labels = equatable(&labels?)?;
        let lengths = equatable(&setup.output("lengths", length_type, &[items.len()])?)?;
        let count = setup.output("count", ElementType::U64, &[1])?;
        let work = Work::moving(items.len(), items.host().size());

        let compared = equatable(&items.input.buffer)?;
        let cub = Call::new(Shim::RUNS, items.len())
            .input(&compared)
            .output(&labels)
            .output(&lengths)
            .output(&count);
        let method = if is_all { "Encode" } else { "NonTrivialRuns" };
        let peer =
            self.0.of(cub.way(format!("DeviceRunLengthEncode::{method}"), &[]), &[&items.input]);

        let count = count.typed::<u64>()?;
        let call = move |device: &Device| {
            with_type!(compared.element(), equatable, T => with_type!(lengths.element(), index, Length => {
                let (items, lengths) = (compared.typed::<T>()?, lengths.typed::<Length>()?);
                match is_all {
                    true => RunLength::encode(device, &items, &labels.typed()?, &lengths, &count),
                    false => RunLength::non_trivial(device, &items, &labels.typed()?, &lengths, &count),
                }
            }))
        };
        let reference = move || {
            let runs = Parts::runs(items.host());
            let wanted = indices_where(runs.count(), |run| is_all || runs.range(run).len() > 1);
            let ranges = wanted.into_iter().map(|run| runs.range(run));
            let (starts, lengths): (Vec<_>, Vec<_>) =
                ranges.map(|range| (range.start, range.len())).unzip();
            let labels =
                if is_all { gather(items.host(), &starts) } else { integers(length_type, &starts) };
            let arrays = [
                labels?,
                integers(length_type, &lengths)?,
                integers(ElementType::U64, &[starts.len()])?,
            ];
            Ok(arrays.map(Expected::exactly).into())
        };
        Ok(Trial::new(work, call, reference).peer(peer).counted_by([0, 0]))
    }
}
