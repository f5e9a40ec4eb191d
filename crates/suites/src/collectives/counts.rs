//! Counting and ranking a block's items by their low byte, and expanding its runs.

use super::kernel::Piece;
use super::sorts::check_ranker;
use super::staging::{Stage, supported};
use super::{PARTIAL, items_axis};
use crate::cases::Verified;
use crate::items::integers;
use crate::reference::gather;
use crate::spans::random;
use rand::Rng;
use rayon::prelude::*;
use warpsmith::block::BINS;
use warpsmith::{ElementType, Result, require};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, Setup, Trial};

fn check_integers(stage: &Stage) -> Result {
    supported(stage.items.element().is_integer(), "the low bytes of floats are not counted")
}

pub(super) fn histograms(description: Description) -> Description {
    description
        .axes([items_axis(), Axis::choice("algorithm", &["atomic", "sort"], "how the piece works")])
        .cases(CaseSet::Bench, "algorithm=atomic,sort items=4,16")
        .cases(CaseSet::Bench, "threads=512 distribution=uniform,few_values")
        .verify([format!(
            "{PARTIAL} algorithm=atomic,sort type=i8 items=3 distribution=uniform,extremes"
        )])
}

pub(super) fn count(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let by_ranking = case.is("algorithm", "sort");
    check_integers(&stage).and(if by_ranking { check_ranker(&stage) } else { Ok(()) })?;
    stage.result_tags(stage.tiles().len() * BINS as usize, setup)?;
    let algorithm =
        if by_ranking { "ALGORITHM=BLOCK_HISTO_SORT" } else { "ALGORITHM=BLOCK_HISTO_ATOMIC" };
    let cub = stage.cub().way("BlockHistogram", &["HISTOGRAM", algorithm]);
    stage.trial(Piece::Histogram { by_ranking }, cub, |stage| {
        let items = stage.items.host();
        let counts = stage.tiles().into_par_iter().flat_map_iter(|tile| {
            let mut counts = [0; BINS as usize];
            tile.for_each(|index| counts[items.bits(index) as u8 as usize] += 1);
            counts
        });
        Ok(vec![Expected::exactly(integers(ElementType::U32, &counts.collect::<Vec<_>>())?)])
    })
}

pub(super) fn ranks(description: Description) -> Description {
    description
        .axes([items_axis()])
        .cases(CaseSet::Bench, "items=1,4,16")
        .cases(CaseSet::Bench, "threads=128,512")
        .verify([format!("{PARTIAL} type=u8 items=3 distribution=few_values,extremes")])
}

pub(super) fn rank(mut stage: Stage, _: &Case, setup: &mut Setup) -> Result<Trial> {
    check_integers(&stage).and(check_ranker(&stage))?;
    stage.result_tags(stage.items.len(), setup)?;
    let cub = stage
        .cub()
        .way("BlockRadixRankMatch", &["RANK"])
        .way("BlockRadixRankMatchEarlyCounts", &["RANK"]);
    stage.trial(Piece::Rank, cub, |stage| {
        let items = stage.items.host();
        let ranks = stage.tiles().into_par_iter().flat_map_iter(|tile| {
            let (mut order, mut ranks) = (Vec::from_iter(0..tile.len()), vec![0; tile.len()]);
            order.sort_by_key(|place| items.bits(tile.start + place) as u8);
            order.into_iter().enumerate().for_each(|(rank, place)| ranks[place] = rank);
            ranks
        });
        Ok(vec![Expected::exactly(integers(ElementType::U32, &ranks.collect::<Vec<_>>())?)])
    })
}

pub(super) fn decodings(description: Description) -> Description {
    description
        .axes([
            items_axis(),
            Axis::count("length", "3", "mean length of the generated segments, runs or copies"),
        ])
        .cases(CaseSet::Bench, "n=2^22 length=3,20")
        .cases(CaseSet::Bench, "n=2^19 length=500 repeats=4")
        .cases(CaseSet::Bench, "n=2^22 type=f64 items=2")
        .verify([format!("{PARTIAL} length=1,40 type=i16 items=3")])
}

pub(super) fn decode(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let (mean, runs) = (case.count("length")?, stage.items.len());
    require!((1..=1 << 14).contains(&mean), "--length is from 1 to 2^14 here, not {mean}");
    // Each two runs make up for each other, so that every block's output has one size. None is empty,
    // since CUB takes empty runs only at the end.
    let length = move |run: usize| {
        let first = random(0, run / 2).random_range(1..2 * mean);
        match run % 2 {
            0 if run + 1 == runs => mean,
            0 => first,
            _ => 2 * mean - first,
        }
    };
    stage.tag(setup, |run| length(run) as u32)?;
    stage.results(runs * mean, setup)?;
    let cub = stage.cub().number(mean as u64).way("BlockRunLengthDecode", &["DECODE"]);
    stage.trial(Piece::Decode(mean as u32), cub, move |stage| {
        let sources =
            (0..runs).into_par_iter().flat_map_iter(|run| std::iter::repeat_n(run, length(run)));
        Ok(vec![Expected::equal_to(gather(stage.items.host(), &sources.collect::<Vec<_>>())?)])
    })
}
