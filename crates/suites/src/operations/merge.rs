//! Merging sorted runs, and sorting by comparisons.

use crate::Peers;
use crate::cases::{HUGE, LARGE, ROW_SHAPES, TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{
    Flow, Items, axes_of_pairs, in_place_axis, portion, portion_axis, rows_axis, share,
};
use crate::reference::{KeyOrder, gather};
use crate::segmenting::Grouping;
use crate::sorting::{KEYS, SKEWED, Sorting, order_axis, telling_values, value_axis};
use rayon::prelude::*;
use std::sync::Arc;
use warpsmith::{Comparison, Device, ElementType, RawBuffer, Result, require};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Distribution, Expected, HostArray};
use warpsmith_harness::{Input, Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim};

pub(crate) struct Merge(pub Peers);
pub(crate) struct MergeInPlace;
pub(crate) struct MergeSort(pub Peers);

impl Suite for Merge {
    fn describe(&self) -> Description {
        described("merge", "Merges two sorted runs; of equal keys, the first run's come first")
            .axes([Axis::real("share", "0.5", "share of the generated keys in the first run")])
            .input("first")
            .input("second")
            .input("[first_values]")
            .input("[second_values]")
            .cases(CaseSet::Bench, "n=2^26 share=0.01")
            .verify(["n=1,40001 share=0,0.001,0.9,1 value_type=u32 distribution=few_values"])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (n, order, element) = (case.count("n")?, order(case), case.element("type")?);
        let generated = (n as f64 * share(case, "share")?) as usize;
        let middle = setup.given("first").map_or(generated, |first| first.len()).min(n);
        let mut run = |name, len: usize| {
            setup.input(name, element, &[len], |seed| order.sorted(&drawn(case, len, seed)?, len))
        };
        let keys = [run("first", middle)?, run("second", n - middle)?];
        for name in ["first", "second"] {
            check_sorted(setup, name, &order, |_| false)?;
        }
        let mut columns = vec![(keys, setup.output("keys", element, &[n])?)];
        if !case.is("value_type", "none") {
            let mut run = |name, len| telling_values(name, &[len], case, setup);
            let values = [run("first_values", middle)?, run("second_values", n - middle)?];
            columns.push((values, setup.output("values", case.element("value_type")?, &[n])?));
        }

        let buffers = as_moved(
            columns.iter().map(|([first, second], merged)| [&first.buffer, &second.buffer, merged]),
        )?;
        let method = if buffers.len() == 2 { "MergePairs" } else { "MergeKeys" };
        let cub = cub_call(n, &order, buffers.len()).number((n - middle) as u64);
        let cub = buffers.iter().fold(cub, |cub, [first, second, merged]| {
            cub.input(first).input(second).output(merged)
        });
        let cub = cub.way(format!("DeviceMerge::{method}"), &[]);
        let peer = self.0.of(cub, &columns[0].0.each_ref());
        let work = Work::moving(n, 2 * buffers.iter().map(|[.., all]| all.size()).sum::<usize>());

        let descending = order.descending;
        let call = move |device: &Device| {
            with_type!(element, key, Key => {
                let merge = warpsmith::Merge::<Key>::new().order(comparison(descending));
                let [first, second, keys] = &buffers[0];
                let (runs, keys) = ([&first.typed()?, &second.typed()?], keys.typed()?);
                let Some([first, second, values]) = buffers.get(1) else {
                    return merge.keys(device, runs, &keys);
                };
                with_type!(values.element(), word, Word => {
                    let (first, second) = (first.typed()?, second.typed()?);
                    merge.pairs::<Word>(device, runs, [&first, &second], &keys, &values.typed()?)
                })
            })
        };
        let reference = move || {
            let joined = columns.iter().map(|([first, second], _)| {
                let bytes = [first.host.bytes(), second.host.bytes()].concat();
                HostArray::from_bytes(first.host.element(), &[n], &bytes).map(Arc::new)
            });
            sorted(&joined.collect::<Result<Vec<_>>>()?, &order, n)
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        require!(inputs.len() != 3, "both runs need values, or neither");
        let [first, second, values @ ..] = inputs else { return Ok(String::new()) };
        let of_values = values.first().map(|values| format!(" value_type={}", values.element()));
        let (element, n) = (first.element(), first.len() + second.len());
        Ok(format!("type={element} n={n}{}", of_values.unwrap_or_default()))
    }
}

impl Suite for MergeInPlace {
    fn describe(&self) -> Description {
        let middle = portion_axis("middle", "half", "where the second run starts");
        described("merge_inplace", "Merges two neighbouring sorted runs with little scratch memory")
            .axes([middle])
            .input("keys")
            .input("[values]")
            .verify([
                "n=40001 middle=0,1,40000,40001",
                "n=2^20+3 value_type=u64x4 middle=1000,half,1M distribution=uniform,few_values",
            ])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (n, order) = (case.count("n")?, order(case));
        let middle = portion(case, "middle", n);
        require!(middle <= n, "the second run cannot start at {middle} of {n} keys");
        check_sorted(setup, "keys", &order, |index| index == middle)?;
        let keys = Items::made("keys", case, setup, |element, seed| {
            let run = |len, seed| order.sorted(&drawn(case, len, seed)?, len);
            let bytes = [run(middle, seed)?.bytes(), run(n - middle, !seed)?.bytes()].concat();
            HostArray::from_bytes(element, &[n], &bytes)
        })?;
        let inputs = with_values(keys, case, setup)?;
        let outputs = COLUMNS.iter().zip(&inputs).map(|(name, input)| setup.in_place(name, input));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let buffers = as_moved(outputs.iter().map(|output| [output]))?;
        let work = Work::moving(n, 2 * outputs.iter().map(RawBuffer::size).sum::<usize>());

        let descending = order.descending;
        let call = move |device: &Device| {
            with_type!(buffers[0][0].element(), key, Key => {
                let merge = warpsmith::Merge::<Key>::new().order(comparison(descending));
                let keys = buffers[0][0].typed()?;
                let Some([values]) = buffers.get(1) else {
                    return merge.keys_in_place(device, &keys, middle);
                };
                with_type!(values.element(), word, Word => {
                    merge.pairs_in_place::<Word>(device, &keys, &values.typed()?, middle)
                })
            })
        };
        Ok(Trial::new(work, call, move || sorted(&hosts(inputs), &order, n)))
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        axes_of_pairs(inputs, "value_type")
    }
}

impl Suite for MergeSort {
    fn describe(&self) -> Description {
        let runs = Axis::count("sorted_runs", "none", "length of the runs that are sorted already");
        described("merge_sort", "Sorts keys stably by comparing them, and values with them")
            .axes([rows_axis(), in_place_axis(), runs.or("none")])
            .input("keys")
            .input("[values]")
            .verify([
                "n=1001,9001,40001 value_type=u32 in_place=yes distribution=few_values",
                "n=1001,1500 sorted_runs=1,700,2000 value_type=u32 in_place=no,yes",
                "n=2^20+3 value_type=none,u32",
                HUGE,
            ])
            .verify(
                ROW_SHAPES.map(|shape| format!("{shape} value_type=u32 distribution=few_values")),
            )
            .scoreboard(LARGE, "n=2^26", 1.1, 2.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (n, order, run_len) = (case.count("n")?, order(case), case.count("sorted_runs").ok());
        require!(run_len != Some(0), "a sorted run has at least one key");
        require!(run_len.is_none() || case.count("rows")? == 1, "--sorted-runs takes one row");
        check_sorted(setup, "keys", &order, |index| index % run_len.unwrap_or(1) == 0)?;
        let keys = match run_len {
            Some(len) => Items::made("keys", case, setup, |_, seed| {
                order.sorted(&drawn(case, n, seed)?, len)
            }),
            None => Items::new("keys", case, setup),
        }?;
        let inputs = with_values(keys.clone(), case, setup)?;
        let flows = COLUMNS.iter().zip(&inputs);
        let flows =
            flows.map(|(name, input)| Flow::new(name, input, input.host.element(), case, setup));
        let flows = flows.collect::<Result<Vec<_>>>()?;
        let buffers = inputs.iter().zip(&flows);
        let buffers =
            as_moved(buffers.map(|(input, flow)| [&input.buffer, &flow.source, &flow.target]))?;
        let work = Work::moving(keys.len(), flows.iter().map(Flow::size).sum());

        let row_len = keys.row_len();
        let cub = if row_len.is_some() {
            let values = buffers.get(1).map(|[input, _, target]| [input.into(), target.into()]);
            Sorting::new(&keys, Grouping::Rows, case)?.cub(&keys, (&buffers[0][2]).into(), values)
        } else {
            let method = if buffers.len() == 2 { "SortPairsCopy" } else { "StableSortKeysCopy" };
            let cub = cub_call(n, &order, buffers.len())
                .way(format!("DeviceMergeSort::{method}"), &["SORTS"]);
            buffers.iter().fold(cub, |cub, [input, _, target]| cub.input(input).output(target))
        };
        let cub = cub.refused_if(run_len.is_some(), "CUB cannot leave out its sort of each tile");
        let peer = self.0.of(cub, &[&inputs[0]]);

        let descending = order.descending;
        let call = move |device: &Device| {
            let [_, keys, sorted] = &buffers[0];
            with_type!(keys.element(), key, Key => {
                let sort = warpsmith::MergeSort::<Key>::new().order(comparison(descending));
                let sort = run_len.into_iter().fold(sort, warpsmith::MergeSort::sorted_runs);
                let sort = row_len.into_iter().fold(sort, warpsmith::MergeSort::row_len);
                let (keys, sorted) = (keys.typed()?, sorted.typed()?);
                let Some([_, values, moved]) = buffers.get(1) else {
                    return sort.keys(device, &keys, &sorted);
                };
                with_type!(values.element(), word, Word => {
                    sort.pairs::<Word>(device, &keys, &values.typed()?, &sorted, &moved.typed()?)
                })
            })
        };
        Ok(Trial::new(work, call, move || sorted(&hosts(inputs), &order, n)).peer(peer))
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], flags: &Case) -> Result<String> {
        super::RadixSort(self.0.clone()).axes_of(inputs, flags)
    }
}

const COLUMNS: [&str; 2] = ["keys", "values"];

/// The axes, outputs and cases that the three share.
fn described(name: &'static str, summary: &'static str) -> Description {
    Description::new(name, summary)
        .axes(Items::axes())
        .axes([value_axis(), order_axis()])
        .output("keys")
        .output("[values]")
        .cases(CaseSet::Quick, "n=2^16")
        .cases(CaseSet::Bench, "n=2^14:2^26:x16 value_type=none,u32")
        .cases(CaseSet::Bench, "n=2^26 type=u8,f32,u64")
        .cases(CaseSet::Bench, "n=2^26 distribution=sorted,few_values")
        .cases(CaseSet::Tune, TUNED_SIZES)
        .verify([edge_sizes(), format!("{SKEWED} value_type=u32")])
        .verify(["n=9001 value_type=u8,f64,u64x4 distribution=few_values offset=3"])
        .verify_pairwise(
            "n=9001 distribution=extremes",
            &[KEYS, "order=ascending|descending offset=3"],
        )
}

fn order(case: &Case) -> KeyOrder {
    KeyOrder { descending: case.is("order", "descending"), ..KeyOrder::default() }
}

fn comparison<V>(descending: bool) -> Comparison<V> {
    if descending { Comparison::GREATER } else { Comparison::LESS }
}

fn drawn(case: &Case, len: usize, seed: u64) -> Result<HostArray> {
    let distribution: Distribution = case.word("distribution")?.parse()?;
    distribution.generate(case.element("type")?, &[len], seed)
}

/// The user's array of that name, if there is one, is in order but where a run starts.
fn check_sorted(
    setup: &Setup,
    name: &str,
    order: &KeyOrder,
    starts_run: impl Fn(usize) -> bool + Sync,
) -> Result {
    let Some(keys) = setup.given(name) else { return Ok(()) };
    let descent = (1..keys.len()).into_par_iter().find_first(|&index| {
        !starts_run(index) && order.rank(keys, index) < order.rank(keys, index - 1)
    });
    let Some(index) = descent else { return Ok(()) };
    Err(warpsmith::Error::InvalidArgument(format!(
        "`{name}` must be sorted, but item {index} goes before the one ahead of it"
    )))
}

/// The keys, and values if the case has any.
fn with_values(keys: Items, case: &Case, setup: &mut Setup) -> Result<Vec<Input>> {
    if case.is("value_type", "none") {
        return Ok(vec![keys.input]);
    }
    let values = telling_values("values", keys.shape(), case, setup)?;
    Ok(vec![keys.input, values])
}

/// The buffers of the keys, then those of any values as words: these are only moved.
fn as_moved<'a, const N: usize>(
    columns: impl Iterator<Item = [&'a RawBuffer; N]>,
) -> Result<Vec<[RawBuffer; N]>> {
    let convert = |(column, buffers): (usize, [&RawBuffer; N])| {
        let own: ElementType = buffers[0].element();
        let element = if column == 0 { own } else { own.bits() };
        let converted = buffers.iter().map(|buffer| buffer.reinterpret(element));
        let converted = converted.collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| converted[index].clone()))
    };
    columns.enumerate().map(convert).collect()
}

fn cub_call(len: usize, order: &KeyOrder, columns: usize) -> Call {
    Call::new(Shim::MERGE, len).flag("PAIRS", columns == 2).flag("DESCENDING", order.descending)
}

fn hosts(inputs: Vec<Input>) -> Vec<Arc<HostArray>> {
    inputs.into_iter().map(|input| input.host).collect()
}

/// The columns, with each `n` items sorted stably by the first.
fn sorted(columns: &[Arc<HostArray>], order: &KeyOrder, n: usize) -> Result<Vec<Expected>> {
    if let [keys] = columns {
        return Ok(vec![Expected::exactly(order.sorted(keys, n)?)]);
    }
    let sources = order.sources(&columns[0], n);
    columns.iter().map(|items| gather(items, &sources).map(Expected::exactly)).collect()
}
