//! Each of a block's items beside its neighbour.

use super::kernel::Piece;
use super::staging::Stage;
use super::{PARTIAL, items_axis};
use crate::cases::Verified;
use crate::operations::{self, side, side_axis};
use crate::reference::is_head;
use warpsmith::{ElementType, Result};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray, Setup, Trial};

pub(super) fn differences(description: Description) -> Description {
    description
        .axes([items_axis(), side_axis()])
        .cases(CaseSet::Bench, "side=left,right items=1,4,16")
        .cases(CaseSet::Bench, "type=f64")
        .verify([
            format!("{PARTIAL} side=right type=i8,f64 items=3"),
            "n=2^13 repeats=2 side=right".into(),
        ])
}

pub(super) fn subtract(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let side = side(case);
    stage.results(stage.items.len(), setup)?;
    let cub = stage
        .cub()
        .define("CALL", format!("Subtract{side:?}"))
        .way("BlockAdjacentDifference", &["DIFFERENCE"]);
    stage.trial(Piece::Differences(side), cub, move |stage| {
        Ok(vec![operations::differences(stage.items.host(), side, stage.tile_len())?])
    })
}

pub(super) fn discontinuities(description: Description) -> Description {
    let flags = Axis::choice(
        "flags",
        &["heads", "tails", "both"],
        "which ends of runs are flagged: a head 1, a tail 2",
    );
    description
        .axes([items_axis(), flags])
        .cases(CaseSet::Bench, "flags=heads,tails,both items=1,8 distribution=few_values")
        .cases(CaseSet::Bench, "type=f64 distribution=few_values")
        .verify([format!(
            "{PARTIAL} flags=tails,both type=u8,f32 items=3 distribution=small_integers,extremes"
        )])
}

pub(super) fn flag(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let (heads, tails) = (!case.is("flags", "tails"), !case.is("flags", "heads"));
    let (size, len) = (stage.tile_len(), stage.items.len());
    stage.result_tags(len, setup)?;
    let cub = stage.cub().flag("HEADS", heads).flag("TAILS", tails).way("BlockDiscontinuity", &[]);
    stage.trial(Piece::Discontinuities { heads, tails }, cub, move |stage| {
        let items = stage.items.host();
        let is_bound = |index| index % size == 0 || index == len || is_head(items, index);
        let flags = |index| {
            u128::from(heads && is_bound(index)) + 2 * u128::from(tails && is_bound(index + 1))
        };
        Ok(vec![Expected::exactly(HostArray::from_bits(ElementType::U32, &[len], flags)?)])
    })
}
