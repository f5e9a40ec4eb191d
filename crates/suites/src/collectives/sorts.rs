//! Sorting within a warp or block.

use super::kernel::Piece;
use super::staging::{Stage, supported};
use super::{PARTIAL, items_axis};
use crate::cases::Verified;
use crate::reference::{KeyOrder, gather, rank};
use warpsmith::block::BINS;
use warpsmith::{ElementType, Result};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray, Setup, Trial};

/// Ties, special floats and a partial tile, with values that show their order.
const TIES: &str = "distribution=few_values,extremes value_type=u32";

fn with_axes(description: Description, algorithms: &[&'static str]) -> Description {
    let values =
        Axis::choice("value_type", &["none", "u32"], "type of the values that follow the keys");
    description.axes([
        items_axis(),
        values,
        Axis::choice("algorithm", algorithms, "how the piece works"),
    ])
}

pub(super) fn of_warps(description: Description) -> Description {
    with_axes(description, &["bitonic"])
        .cases(CaseSet::Bench, "items=1,4 value_type=none,u32")
        .cases(CaseSet::Bench, "width=16 type=u32,f32,u64")
        .verify([
            format!("{PARTIAL} {TIES} type=f32 items=2"),
            format!("{PARTIAL} type=i64 width=1,2"),
        ])
}

pub(super) fn stable_of_warps(description: Description) -> Description {
    with_axes(description, &["merge", "stable_bitonic"])
        .cases(CaseSet::Bench, "algorithm=merge,stable_bitonic items=1,4 value_type=u32")
        .cases(CaseSet::Bench, "width=16 type=u32,f32,u64")
        .verify([
            format!("{PARTIAL} {TIES} algorithm=merge,stable_bitonic type=f32 items=2"),
            format!("{PARTIAL} type=i8 width=2 items=3"),
        ])
}

pub(super) fn of_blocks(description: Description) -> Description {
    with_axes(description, &["merge", "bitonic", "stable_bitonic"])
        .cases(CaseSet::Bench, "n=2^22 value_type=none,u32 items=1,4,8")
        .cases(CaseSet::Bench, "n=2^22 algorithm=bitonic items=1,4")
        .cases(CaseSet::Bench, "n=2^22 type=f32,u64 threads=512")
        .verify([
            format!("{PARTIAL} {TIES} algorithm=merge,bitonic,stable_bitonic type=f32 items=2"),
            format!("{PARTIAL} type=i64 items=3 threads=96"),
        ])
}

pub(super) fn by_digits(description: Description) -> Description {
    with_axes(description, &["radix"])
        .cases(CaseSet::Bench, "n=2^22 value_type=none,u32 items=1,4,16")
        .cases(CaseSet::Bench, "n=2^22 type=u8,f32,u64")
        .cases(CaseSet::Bench, "n=2^22 threads=64,512")
        .verify([format!("{PARTIAL} {TIES} type=f32,i64 items=3")])
}

pub(super) fn sort(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let piece = match case.word("algorithm")? {
        "merge" => Piece::MergeSort,
        "radix" => check_ranker(&stage).map(|()| Piece::RadixSort)?,
        algorithm => {
            supported(
                stage.tile_len().is_power_of_two(),
                "a bitonic sort's tile has a power of two of items",
            )?;
            Piece::Bitonic { stable: algorithm == "stable_bitonic" }
        }
    };
    let (keys, is_stable) =
        (stage.items.input.host.clone(), piece != Piece::Bitonic { stable: false });
    // Where equal keys may change places, they have equal values.
    let value = move |index| {
        if is_stable { index as u32 } else { (rank(&keys, index) % 0xffff_fffb) as u32 }
    };
    let (len, has_values) = (stage.items.len(), case.is("value_type", "u32"));
    stage.results(len, setup)?;
    if has_values {
        stage.tag(setup, &value)?;
        stage.result_tags(len, setup)?;
    }
    let cub = stage.cub().flag("VALUES", has_values);
    let cub = match piece {
        Piece::RadixSort => ["BITS=4", "BITS=5"]
            .iter()
            .fold(cub, |cub, bits| cub.way("BlockRadixSort", &["RADIX_SORT", bits])),
        _ => cub.way(
            if stage.is_of_warps() { "WarpMergeSort" } else { "BlockMergeSort" },
            &["SORT", "CALL=StableSort"],
        ),
    };
    stage.trial(piece, cub, move |stage| {
        let sources = KeyOrder::default().sources(stage.items.host(), stage.tile_len());
        // A 16-bit NaN need not keep its bits on the way through an f32.
        let keeps_bits = is_stable && stage.items.element() == stage.items.element().value();
        let keys = gather(stage.items.host(), &sources)?;
        let mut expected =
            vec![if keeps_bits { Expected::exactly(keys) } else { Expected::equal_to(keys) }];
        if has_values {
            expected.push(Expected::exactly(HostArray::from_bits(
                ElementType::U32,
                &[len],
                |place| value(sources[place]).into(),
            )?));
        }
        Ok(expected)
    })
}

pub(super) fn check_ranker(stage: &Stage) -> Result {
    let threads = stage.tile.threads;
    supported(
        threads >= BINS || threads.is_power_of_two(),
        "a block that ranks has 256 threads or more, or a power of two",
    )
}
