//! Looking many needles up in a sorted array.

use crate::Peers;
use crate::cases::{IRREGULAR, SOME_NUMBERS, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Items, index_axis};
use crate::reference::{KeyOrder, rank};
use crate::spans::random;
use rand::Rng;
use rayon::prelude::*;
use warpsmith::{Device, ElementType, Error, Result};
use warpsmith_harness::{
    Axis, Case, CaseSet, Description, Distribution, Expected, HostArray, Input,
};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim};

pub(crate) struct BinarySearch(pub Peers);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Answer {
    Lower,
    Upper,
    Contains,
}

impl Suite for BinarySearch {
    fn describe(&self) -> Description {
        Description::new(
            "binary_search",
            "For each needle, where it belongs in an ascending haystack",
        )
        .axes(Items::axes())
        .axes([
            Axis::count("needles", "tenth", "number of needles, or of keys to look for")
                .or("tenth"),
            Axis::choice(
                "answer",
                &["lower", "upper", "contains"],
                "a bound, or whether the needle is there",
            ),
            Axis::choice(
                "needle_order",
                &["random", "sorted"],
                "sorted ones let the search take a hint",
            ),
            index_axis(),
        ])
        .input("haystack")
        .input("needles")
        .output("answers")
        .cases(CaseSet::Quick, "n=2^18")
        .cases(CaseSet::Bench, "n=2^26 answer=lower,upper,contains needle_order=random,sorted")
        .cases(CaseSet::Bench, "n=2^16,2^20,2^24")
        .cases(CaseSet::Bench, "n=2^26 type=u8,f32,u64")
        .cases(CaseSet::Bench, "n=1000,2^20 needles=2^24")
        .cases(CaseSet::Tune, "n=2^20:2^26:x4")
        .verify([
            edge_sizes() + " needles=1001",
            "n=1000 needles=0,1,2^16+77 needle_order=sorted".into(),
        ])
        .verify_pairwise(
            "n=300k needles=2^19+3 distribution=uniform,extremes",
            &[SOME_NUMBERS, "answer=lower|upper offset=3|contains"],
        )
        .verify([
            "n=0,1,4095:4097,2^16-1,2^24+3 needles=2^19+3",
            "n=2^17+1 needles=2^19+3 type=i128 out_type=u64",
            "n=2^20+77 needles=2^19+3 type=u32,i16 distribution=few_values,low_entropy offset=0,1",
        ])
        .scoreboard(IRREGULAR, "n=2^26", 1.3, 2.5)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let haystack = haystack(case, setup)?;
        let needles = needles(&haystack, case, setup)?;
        let (answer, output) = match case.word("answer")? {
            "lower" => (Answer::Lower, haystack.index_type(case)?),
            "upper" => (Answer::Upper, haystack.index_type(case)?),
            _ => (Answer::Contains, ElementType::Bool),
        };
        let answers = setup.output("answers", output, needles.host.shape())?;
        let answers = if answer == Answer::Contains {
            answers
        } else {
            answers.reinterpret(output.bits())?
        };
        // Each needle must see the sector of the haystack in which it belongs.
        let touched = haystack.host().size().min(32 * needles.host.len());
        let work = Work::moving(needles.host.len(), touched + needles.host.size() + answers.size());

        let is_sorted = case.is("needle_order", "sorted");
        let cub = Call::new(Shim::BINARY_SEARCH, haystack.len())
            .input(&haystack.input.buffer)
            .input(&needles.buffer);
        let cub = cub.output(&answers).number(needles.host.len() as u64);
        let plain = format!("DeviceFind::{answer:?}Bound");
        let cub = match answer {
            Answer::Contains => cub.way("DeviceTransform::Transform", &["CONTAINS"]),
            _ if is_sorted && descent(&needles.host).is_none() => {
                cub.way(format!("{plain}SortedValues"), &[]).way(plain, &[])
            }
            _ => cub.way(plain, &[]),
        };
        let peer = self.0.of(cub, &[&haystack.input, &needles]);

        let (items, sought) = (haystack.buffer(), needles.buffer.clone());
        let call = move |device: &Device| {
            with_type!(items.element(), key, T => {
                let search = warpsmith::BinarySearch::<T>::new();
                let search = if is_sorted { search.sorted_needles() } else { search };
                let (items, sought) = (items.typed()?, sought.typed()?);
                if answer == Answer::Contains {
                    return search.contains(device, &items, &sought, &answers.typed()?);
                }
                with_type!(answers.element(), index, Index => match answer {
                    Answer::Lower => search.lower_bounds::<Index>(device, &items, &sought, &answers.typed()?),
                    _ => search.upper_bounds::<Index>(device, &items, &sought, &answers.typed()?),
                })
            })
        };
        let reference = move || {
            let ranks: Vec<_> = (0..haystack.len())
                .into_par_iter()
                .map(|index| rank(haystack.host(), index))
                .collect();
            let answers = HostArray::from_bits(output, needles.host.shape(), |needle| {
                let needle = rank(&needles.host, needle);
                match answer {
                    Answer::Lower => ranks.partition_point(|&item| item < needle) as u128,
                    Answer::Upper => ranks.partition_point(|&item| item <= needle) as u128,
                    Answer::Contains => ranks.binary_search(&needle).is_ok().into(),
                }
            });
            Ok(vec![Expected::exactly(answers?)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}

fn haystack(case: &Case, setup: &mut Setup) -> Result<Items> {
    if let Some(index) = setup.given("haystack").and_then(|given| descent(given)) {
        let why =
            format!("the haystack must be ascending, but item {index} is less than the one before");
        return Err(Error::InvalidArgument(why));
    }
    let n = case.count("n")?;
    Items::made("haystack", case, setup, |element, seed| {
        match case.word("distribution")?.parse()? {
            Distribution::Uniform => Distribution::Sorted.generate(element, &[n], seed),
            other => KeyOrder::default().sorted(&other.generate(element, &[n], seed)?, n),
        }
    })
}

/// Half of the generated ones are taken from the haystack.
fn needles(haystack: &Items, case: &Case, setup: &mut Setup) -> Result<Input> {
    let (element, len) = (haystack.element(), haystack.len());
    let count = setup
        .given("needles")
        .map_or(case.count("needles").unwrap_or(len / 10), |given| given.len());
    setup.input("needles", element, &[count], |seed| {
        let others = Distribution::Uniform.generate(element, &[count], seed)?;
        let needles =
            HostArray::from_bits(element, &[count], |needle| match len > 0 && needle % 2 == 0 {
                true => haystack.host().bits(random(seed, needle).random_range(0..len)),
                false => others.bits(needle),
            })?;
        if case.is("needle_order", "sorted") {
            KeyOrder::default().sorted(&needles, count)
        } else {
            Ok(needles)
        }
    })
}

/// The first item that is less than the one before.
pub(super) fn descent(items: &HostArray) -> Option<usize> {
    (1..items.len())
        .into_par_iter()
        .find_first(|&index| rank(items, index) < rank(items, index - 1))
}
