//! Keeping some of the items, or dealing them into parts.

use crate::Peers;
use crate::cases::{
    HUGE, LARGE, SEVERAL_TILES, SMALL, SOME_NUMBERS, TUNED_SIZES, Verified, edge_sizes,
};
use crate::dispatch::with_type;
use crate::items::{Flow, Items, axes_of_pairs, in_place_axis, integers, share, share_axis};
use crate::reference::{Number, gather, indices_where, is_head};
use crate::spans::Spans;
use std::sync::Arc;
use warpsmith::{Device, Element, ElementType, Predicate, RawBuffer, Result, require};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray, Input};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim};

pub(crate) struct Select(pub Peers);

pub(crate) struct Partition(pub Peers);

/// What picks an item.
#[derive(Clone)]
enum Criterion {
    Below(Number),
    Flags(Input),
    Heads,
}

fn criterion_axes(criteria: &[&'static str]) -> [Axis; 4] {
    [
        Axis::choice("by", criteria, "what picks items; a predicate those below a limit"),
        share_axis(),
        Axis::real("below", "auto", "the predicate's limit, in place of a share").or("auto"),
        Axis::element("second_type", "auto", "type of the flags, or of the values that follow")
            .or("auto"),
    ]
}

impl Suite for Select {
    fn describe(&self) -> Description {
        Description::new(
            "select",
            "The items that are below a limit, flagged, or the first of their run",
        )
        .axes(Items::axes())
        .axes(criterion_axes(&["predicate", "flags", "unique", "unique_by_key"]))
        .axes(Spans::axes("2"))
        .axes([in_place_axis()])
        .input("items")
        .input("[flags_or_values]")
        .output("items")
        .output("[values]")
        .cases(CaseSet::Quick, "n=2^18 by=predicate,unique")
        .cases(CaseSet::Bench, "n=2^27 by=predicate,flags share=0.05,0.25,0.5,0.75")
        .cases(CaseSet::Bench, "n=2^27 by=unique,unique_by_key length=2,20 lengths=uniform")
        .cases(CaseSet::Bench, "n=2^12,2^20,2^24")
        .cases(CaseSet::Bench, "n=2^27 type=u8,f16,f32,u64")
        .cases(CaseSet::Tune, TUNED_SIZES)
        .verify([
            edge_sizes() + " by=predicate,unique",
            format!("{SEVERAL_TILES} share=0,0.01,1 by=flags"),
        ])
        .verify_pairwise(
            &format!("{SEVERAL_TILES} distribution=extremes lengths=power_law"),
            &[SOME_NUMBERS, "by=predicate|flags|unique|unique_by_key", "in_place=no|yes offset=3"],
        )
        .verify([
            "n=2^24+3 by=predicate,unique_by_key in_place=no,yes",
            &format!("{HUGE} share=0.01"),
        ])
        .scoreboard(LARGE, "n=2^28", 1.05, 1.25)
        .scoreboard(SMALL, "n=2^16", 1.1, 1.6)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (items, criterion) = Criterion::new(case, "flags_or_values", setup)?;
        let mut inputs = vec![("items", items.input.clone())];
        if case.is("by", "unique_by_key") {
            let element = case.element("second_type").unwrap_or(ElementType::U32);
            inputs.push(("values", setup.random("flags_or_values", element, items.shape())?));
        }
        let flows = inputs
            .iter()
            .map(|(name, input)| Flow::new(name, input, input.host.element(), case, setup));
        let flows = flows.collect::<Result<Vec<_>>>()?;
        let count = setup.output("count", ElementType::U64, &[1])?;
        let work = Work::moving(
            items.len(),
            criterion.size() + flows.iter().map(|flow| flow.source.size()).sum::<usize>(),
        );

        // Values are only moved, so their size is all that matters.
        let words = |buffer: &RawBuffer| buffer.reinterpret(buffer.element().bits());
        let mut cub = criterion.cub(&items).output(&flows[0].target);
        let mut values = None;
        if let [_, flow] = &flows[..] {
            cub = cub.input(&words(&inputs[1].1.buffer)?).output(&words(&flow.target)?);
            values = Some((words(&flow.source)?, words(&flow.target)?));
        }
        let cub = match &criterion {
            _ if values.is_some() => cub.way("DeviceSelect::UniqueByKey", &["VALUES"]),
            Criterion::Heads => cub.way("DeviceSelect::Unique", &["UNIQUE"]),
            Criterion::Flags(_) => cub.way("DeviceSelect::Flagged", &["FLAGS"]),
            Criterion::Below(_) => cub.way("DeviceSelect::If", &[]),
        };
        let peer = self.0.of(cub.output(&count), &[&items.input]);

        let (flow, count, picker) = (flows[0].clone(), count.typed::<u64>()?, criterion.clone());
        let call = move |device: &Device| {
            with_type!(flow.source.element(), key, T => {
                let (select, items, picked) = (picker.library::<T>()?, flow.source.typed()?, flow.target.typed()?);
                match &values {
                    None => select.run(device, &items, &picked, &count),
                    Some((values, picked_values)) => with_type!(values.element(), word, Word => {
                        select.pairs::<Word, u64>(device, &items, &values.typed()?, &picked, &picked_values.typed()?, &count)
                    }),
                }
            })
        };
        let reference = move || {
            let picked = indices_where(items.len(), |index| criterion.picks(items.host(), index));
            let arrays = inputs.iter().map(|(_, input)| gather(&input.host, &picked));
            arrays
                .chain([integers(ElementType::U64, &[picked.len()])])
                .map(|array| array.map(Expected::exactly))
                .collect()
        };
        Ok(Trial::new(work, call, reference).peer(peer).counted_by(vec![0; flows.len()]))
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        axes_of_pairs(inputs, "second_type")
    }
}

impl Suite for Partition {
    fn describe(&self) -> Description {
        let parts = Axis::count(
            "parts",
            "1",
            "outputs; one holds the picked items, then the others reversed",
        );
        let middle = Axis::real("middle_below", "auto", "the limit for the second of three parts")
            .or("auto");
        Description::new(
            "partition",
            "Deals the items into parts; with one, the second output is its count",
        )
        .axes(Items::axes())
        .axes(criterion_axes(&["predicate", "flags"]))
        .axes([parts, middle])
        .input("items")
        .input("[flags]")
        .output("first")
        .output("second")
        .output("[third]")
        .cases(CaseSet::Quick, "n=2^18 parts=1,3")
        .cases(CaseSet::Bench, "n=2^27 by=predicate,flags parts=1,2 share=0.05,0.5")
        .cases(CaseSet::Bench, "n=2^27 parts=3 share=0.05,0.5")
        .cases(CaseSet::Bench, "n=2^16,2^20,2^24")
        .cases(CaseSet::Bench, "n=2^27 type=u8,f32,u64")
        .cases(CaseSet::Tune, TUNED_SIZES)
        .verify([
            edge_sizes() + " parts=1,3",
            format!("{SEVERAL_TILES} share=0,0.01,1 by=flags parts=2"),
        ])
        .verify_pairwise(
            &format!("{SEVERAL_TILES} distribution=extremes offset=3"),
            &[SOME_NUMBERS, "parts=1 by=flags|3"],
        )
        .verify(["n=2^24+3 parts=1,3"])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (items, criterion) = Criterion::new(case, "flags", setup)?;
        let parts = case.count("parts")?;
        require!((1..=3).contains(&parts), "there are 1, 2 or 3 parts, not {parts}");
        let share = (1.0 + share(case, "share")?) / 2.0;
        let middle =
            (parts == 3).then(|| limit(&items, "middle_below", share, case, setup)).transpose()?;
        let outputs = ["first", "second", "third"][..parts]
            .iter()
            .map(|name| setup.output(name, items.element(), &[items.len()]));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let counts = setup.output("count", ElementType::U64, &[parts])?;
        let work = Work::moving(
            items.len(),
            criterion.size() + items.host().size() * if parts == 1 { 2 } else { 1 },
        );

        let cub = outputs
            .iter()
            .chain([&counts])
            .fold(criterion.cub(&items), Call::output)
            .flag("TWO_WAY", parts == 2);
        let cub = match (&criterion, middle) {
            (Criterion::Flags(_), _) => cub
                .refused_if(parts == 3, "CUB has no partition into three parts by flags")
                .way("DevicePartition::Flagged", &["FLAGS"]),
            (_, Some(middle)) => cub
                .number(middle.bits(items.element()) as u64)
                .way("DevicePartition::If", &["THREE_WAY"]),
            _ => cub.way("DevicePartition::If", &[]),
        };
        let peer = self.0.of(cub, &[&items.input]);

        let (source, counts, picker) = (items.buffer(), counts.typed::<u64>()?, criterion.clone());
        let call = move |device: &Device| {
            with_type!(source.element(), key, T => {
                let (select, items, part) = (picker.library::<T>()?, source.typed()?, |part: usize| outputs[part].typed());
                match middle {
                    None if parts == 1 => select.partition(device, &items, &part(0)?, &counts),
                    None => select.two_way(device, &items, [&part(0)?, &part(1)?], &counts),
                    Some(middle) => {
                        let second = Predicate::less_than(middle.typed());
                        select.three_way(device, &items, second, [&part(0)?, &part(1)?, &part(2)?], &counts)
                    }
                }
            })
        };
        let reference = move |counted: usize| {
            let is_middle = |index| {
                middle.is_some_and(|middle| Criterion::Below(middle).picks(items.host(), index))
            };
            let part_of = |index| match criterion.picks(items.host(), index) {
                true => 0,
                false => {
                    if is_middle(index) {
                        1
                    } else {
                        parts.max(2) - 1
                    }
                }
            };
            let mut members = Vec::from_iter(
                (0..parts.max(2))
                    .map(|part| indices_where(items.len(), |index| part_of(index) == part)),
            );
            let counts = integers(
                ElementType::U64,
                &Vec::from_iter(members[..counted].iter().map(Vec::len)),
            );
            if parts == 1 {
                let others = members.remove(1);
                members[0].extend(others.iter().rev());
            }
            let arrays = members.iter().map(|members| gather(items.host(), members));
            arrays.chain([counts]).map(|array| array.map(Expected::exactly)).collect()
        };
        // CUB does not count the last of several parts.
        let of_peer = reference.clone();
        let peer =
            move |device: &Device| Ok(peer(device)?.reference(move || of_peer(parts.max(2) - 1)));
        let trial = Trial::new(work, call, move || reference(parts)).peer(peer);
        Ok(if parts == 1 { trial } else { trial.counted_by(Vec::from_iter(0..parts)) })
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        Ok(axes_of_pairs(inputs, "second_type")? + if inputs.len() == 2 { " by=flags" } else { "" })
    }
}

impl Criterion {
    /// The items, and what picks them. `second` names the input that flags come from.
    fn new(case: &Case, second: &str, setup: &mut Setup) -> Result<(Items, Self)> {
        let (by, is_users, has_second) =
            (case.word("by")?, setup.given("items").is_some(), setup.given(second).is_some());
        // Bools beside the items can only be meant as flags.
        let by = if by == "predicate" && has_second && case.is("second_type", "bool") {
            "flags"
        } else {
            by
        };
        let takes_second = matches!(by, "flags" | "unique_by_key");
        require!(
            !has_second || takes_second,
            "a second input needs --by flags or --by unique_by_key"
        );
        require!(!is_users || has_second || !takes_second, "--by {by} needs a second input");
        if by.starts_with("unique") {
            return Ok((Spans::new(case)?.keys("items", case, setup)?, Self::Heads));
        }
        let (items, share) = (Items::new("items", case, setup)?, share(case, "share")?);
        let criterion = match by {
            "flags" => Self::Flags(items.flags(second, share, setup)?),
            _ => Self::Below(limit(&items, "below", share, case, setup)?),
        };
        Ok((items, criterion))
    }

    fn size(&self) -> usize {
        if let Self::Flags(flags) = self { flags.host.size() } else { 0 }
    }

    #[inline]
    fn picks(&self, items: &HostArray, index: usize) -> bool {
        match self {
            Self::Below(limit) => Number::of(items, index, items.element()) < *limit,
            Self::Flags(flags) => flags.host.bits(index) != 0,
            Self::Heads => is_head(items, index),
        }
    }

    fn library<T: Element>(&self) -> Result<warpsmith::Select<T>> {
        match self {
            Self::Below(limit) => {
                Ok(warpsmith::Select::matching(Predicate::less_than(limit.typed())))
            }
            Self::Heads => Ok(warpsmith::Select::unique()),
            Self::Flags(Input { buffer, .. }) => {
                with_type!(buffer.element(), [bool, u8, u16, u32, u64, i8, i16, i32, i64], Flag => {
                    Ok(warpsmith::Select::flagged(&buffer.typed::<Flag>()?))
                })
            }
        }
    }

    fn cub(&self, items: &Items) -> Call {
        let call = Call::new(Shim::SELECT, items.len()).input(&items.input.buffer);
        match self {
            Self::Below(limit) => call.number(limit.bits(items.element()) as u64),
            Self::Flags(flags) => call.input(&flags.buffer),
            Self::Heads => call,
        }
    }
}

/// The limit that an axis gives, or else that which `share` of uniform items are below.
fn limit(items: &Items, axis: &str, share: f64, case: &Case, setup: &Setup) -> Result<Number> {
    let element = items.element();
    require!(element.is_number(), "a predicate compares numbers, not {element} items");
    let given = case.real(axis).ok();
    require!(
        given.is_some() || setup.given("items").is_none(),
        "give the limit, with --{}",
        axis.replace('_', "-")
    );
    given.map_or(Ok(Number::quantile(share, element)), |limit| Number::parse(limit, element))
}
