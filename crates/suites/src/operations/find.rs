//! The searches for one place: adjacent_find, find_first_of, search, find_end and search_n.

use crate::Peers;
use crate::cases::{SEVERAL_TILES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Items, index_axis, integers, share};
use crate::reference::{Number, rank};
use crate::spans::{random, whole_bits, whole_values};
use rand::Rng;
use rayon::prelude::*;
use std::collections::HashSet;
use warpsmith::{Device, Predicate, RawBuffer, Result, require};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray, Input};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Operand, Shim};

pub(crate) struct Find(pub Peers, pub Quarry);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Quarry {
    Adjacent,
    AnyKey,
    FirstMatch,
    LastMatch,
    Run,
}

impl Suite for Find {
    fn describe(&self) -> Description {
        let new = |name, summary| {
            let hit = Axis::real(
                "hit",
                "0.5",
                "share of the generated items that lie before the match; 1 for none",
            );
            Description::new(name, summary)
                .axes([Axis::n("2^27"), Axis::item_type("u32"), Axis::offset(), hit, index_axis()])
                .input("items")
        };
        let count = |default| Axis::count("count", default, "length of the pattern or run");
        let near_misses = || {
            Axis::choice("near_misses", &["no", "yes"], "whether the items keep almost matching")
        };
        let matches = |name, summary| {
            new(name, summary)
                .axes([count("100"), near_misses()])
                .input("pattern")
                .cases(CaseSet::Bench, "count=10,1000,10k near_misses=no,yes")
                .verify([format!(
                    "{SEVERAL_TILES} count=0,1,2,9,300,20k,2^17 near_misses=no,yes hit=0.4,1"
                )])
        };
        let description = match self.1 {
            Quarry::Adjacent => new("adjacent_find", "The index of the first item that equals the next, else n"),
            Quarry::AnyKey => new("find_first_of", "The index of the first item that is among the keys, else n")
                .axes([Axis::count("needles", "10", "number of needles, or of keys to look for")])
                .input("keys")
                .cases(CaseSet::Bench, "n=2^22 needles=1,32,100,10k")
                .verify([format!("{SEVERAL_TILES} needles=0,1,32,33,1000 type=u32,f64 hit=0.4,1")]),
            Quarry::FirstMatch => matches("search", "Where a pattern first occurs, else n"),
            Quarry::LastMatch => matches("find_end", "Where a pattern last occurs, else n"),
            Quarry::Run => new("search_n", "Where a value first occurs count times in a row, else n")
                .axes([count("10"), near_misses(), Axis::real("value", "1", "the item that is looked for")])
                .cases(CaseSet::Bench, "count=1,6,25,1000,2^25 near_misses=no,yes")
                .verify([format!("{SEVERAL_TILES} count=0:2,9,15:17,127:129,20k,2^16+77,2^17 near_misses=no,yes hit=0.4,1")]),
        };
        description
            .output("index")
            .cases(CaseSet::Quick, "n=2^20")
            .cases(CaseSet::Bench, "hit=0.1,0.5,1")
            .cases(CaseSet::Bench, "n=2^16,2^20")
            .cases(CaseSet::Bench, "type=u8,f32,u64")
            .cases(CaseSet::Tune, "n=2^16,2^20,2^24,2^27")
            .verify([
                edge_sizes() + " hit=0.9999,1",
                format!("{SEVERAL_TILES} type=i8,f16,f64 offset=3 hit=0,0.7 out_type=u64"),
                "n=2^24+3 hit=0.3,1".into(),
            ])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let search = Search::new(self.1, case, setup)?;
        let index_type = search.items.index_type(case)?;
        let index = setup.output("index", index_type, &[])?.reinterpret(index_type.bits())?;
        let compared: Vec<_> = [&search.items.input].into_iter().chain(&search.needles).collect();
        let peer = self.0.of(search.cub(&index), &compared);

        let Search { quarry, span, value, .. } = search;
        let (items, needles) = (search.items.buffer(), search.needles.clone());
        let (len, size) = (items.len(), items.element().size());
        let needles = needles.map_or(items.clone(), |needles| needles.buffer);
        let call = move |device: &Device| {
            with_type!(items.element(), key, T => {
                let find = match quarry {
                    Quarry::Adjacent => warpsmith::Find::<T>::adjacent(),
                    Quarry::AnyKey => warpsmith::Find::first_of(&needles.typed()?),
                    Quarry::FirstMatch => warpsmith::Find::first_match(&needles.typed()?),
                    Quarry::LastMatch => warpsmith::Find::last_match(&needles.typed()?),
                    Quarry::Run => warpsmith::Find::run_of(span, Predicate::equal_to(value.typed())),
                };
                with_type!(index.element(), index, Index => find.run::<Index>(device, &items.typed()?, &index.typed()?))
            })
        };
        let reference = move || {
            Ok(vec![Expected::exactly(integers(index_type, &[search.reference().unwrap_or(len)])?)])
        };
        let bytes_seen = move |index: &HostArray| match index.bits(0) as usize {
            index if quarry == Quarry::LastMatch && index < len => (len - index) * size,
            index => len.min(index.saturating_add(span)) * size,
        };
        Ok(Trial::new(Work::moving(len, 0), call, reference).peer(peer).more_bytes(bytes_seen))
    }
}

struct Search {
    quarry: Quarry,
    items: Items,
    /// The keys or the pattern.
    needles: Option<Input>,
    /// The items in a match.
    span: usize,
    value: Number,
}

impl Search {
    /// Generated items are made of small whole numbers in such a way that only the planted match is one.
    fn new(quarry: Quarry, case: &Case, setup: &mut Setup) -> Result<Self> {
        let (n, element, hit) = (case.count("n")?, case.element("type")?, share(case, "hit")?);
        require!(element.size() <= 16, "{element} items are too wide for this operation");
        let (name, count) = match quarry {
            Quarry::AnyKey => ("keys", case.count("needles")?),
            _ => ("pattern", case.count("count").unwrap_or(2)),
        };
        let count = setup.given(name).map_or(count, |given| given.len());
        let span = if quarry == Quarry::AnyKey { 1 } else { count };
        let value = match quarry {
            Quarry::Run => Number::parse(case.real("value")?, element)?,
            _ => Number::whole(0, element),
        };
        let draw = |seed, index, parity: usize| {
            whole_bits(
                random(seed, index).random_range(0..whole_values(element)) & !1 | parity as u64,
                element,
            )
        };
        // Keys are odd, and so is the last item of a pattern; all other items are even.
        let needle =
            |index| draw(!0, index, usize::from(quarry == Quarry::AnyKey || index + 1 == count));
        let wanted = |offset| match quarry {
            Quarry::Adjacent => whole_bits(1, element),
            Quarry::AnyKey => needle(count / 2),
            Quarry::Run => value.bits(element),
            _ => needle(offset),
        };
        let before = (hit * (n + 1).saturating_sub(span) as f64) as usize;
        let planted = (n + 1)
            .checked_sub(span + before + 1)
            .map(|after| if quarry == Quarry::LastMatch { after } else { before });
        let nearly_matches = case.is("near_misses", "yes");
        let items = Items::made("items", case, setup, |_, seed| {
            HostArray::from_bits(element, &[n], |index| match planted {
                Some(start) if index.wrapping_sub(start) < span => wanted(index - start),
                _ if nearly_matches && index % span.max(1) + 1 < span => wanted(index % span),
                _ => draw(seed, index, usize::from(quarry == Quarry::Adjacent) & index),
            })
        })?;
        let has_needles = !matches!(quarry, Quarry::Adjacent | Quarry::Run);
        let needles = has_needles.then(|| {
            setup
                .input(name, element, &[count], |_| HostArray::from_bits(element, &[count], needle))
        });
        Ok(Self { quarry, items, needles: needles.transpose()?, span, value })
    }

    fn reference(&self) -> Option<usize> {
        let (items, span) = (self.items.host(), self.span);
        let needles = self
            .needles
            .iter()
            .flat_map(|given| (0..given.host.len()).map(|index| rank(&given.host, index)));
        let needles: Vec<_> = needles.collect();
        let starts = (0..(items.len() + 1).saturating_sub(span)).into_par_iter();
        let matches = |&start: &usize| {
            needles.iter().zip(start..).all(|(&needle, index)| rank(items, index) == needle)
        };
        match self.quarry {
            Quarry::Adjacent => {
                starts.find_first(|&start| rank(items, start) == rank(items, start + 1))
            }
            Quarry::AnyKey => {
                let keys: HashSet<_> = needles.iter().collect();
                starts.find_first(|&start| keys.contains(&rank(items, start)))
            }
            Quarry::FirstMatch => starts.find_first(matches),
            Quarry::LastMatch => starts.find_last(matches),
            Quarry::Run => {
                let is_value = |index| Number::of(items, index, items.element()) == self.value;
                let is_head = |start| start == 0 || !is_value(start - 1);
                starts.find_first(|&start| is_head(start) && (start..start + span).all(is_value))
            }
        }
    }

    fn cub(&self, index: &RawBuffer) -> Call {
        /// Up to this length, one thread may as well check a whole run.
        const SHORT_RUN: usize = 1024;
        const FIND: &str = "DeviceFind::FindIf";
        let (items, span) = (&self.items, self.span);
        let call = Call::new(Shim::FIND, items.len())
            .input(&items.input.buffer)
            .output(index)
            .number(span as u64);
        let call = call
            .refused_if(!(1..=items.len()).contains(&span), "there is no place for CUB to test");
        let call = self.needles.iter().fold(call, |call, needles| {
            call.input(&needles.buffer).number(needles.host.len() as u64)
        });
        match self.quarry {
            Quarry::Adjacent => call.way(FIND, &["ADJACENT"]),
            Quarry::AnyKey => call.way(FIND, &["ANY_KEY"]),
            Quarry::FirstMatch => call.way(FIND, &["PATTERN"]),
            Quarry::LastMatch => call.way(FIND, &["PATTERN", "BACKWARDS"]),
            Quarry::Run => {
                let run_starts = Operand::spare(call.count_type(), items.len());
                let call = call.number(self.value.bits(items.element()) as u64).output(run_starts);
                let call = call.way(FIND, &["SCANNED"]);
                if span <= SHORT_RUN { call.way(FIND, &["RUN"]) } else { call }
            }
        }
    }
}
