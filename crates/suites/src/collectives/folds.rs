//! Sums and running sums within a warp or block.

use super::kernel::{NO_TAG, Piece};
use super::staging::Stage;
use super::{PARTIAL, items_axis};
use crate::cases::Verified;
use crate::folding::{Folding, Operator};
use crate::operations::kind_axis;
use crate::reference::{Parts, indices_where};
use crate::spans::random;
use rand::Rng;
use warpsmith::Result;
use warpsmith_harness::{Axis, Case, CaseSet, Description, Setup, Trial};

pub(super) fn warp_reductions(description: Description) -> Description {
    let variant = Axis::choice(
        "variant",
        &["plain", "all_lanes", "segmented"],
        "what is summed, and who gets it",
    );
    description
        .axes([variant])
        .cases(CaseSet::Bench, "variant=plain,all_lanes,segmented type=u32,f32")
        .cases(CaseSet::Bench, "type=u8,f64")
        .cases(CaseSet::Bench, "width=16")
        .verify_pairwise(
            PARTIAL,
            &["variant=plain|all_lanes|segmented", "type=i8 width=2|f64 width=warp"],
        )
}

pub(super) fn block_reductions(description: Description) -> Description {
    description
        .axes([items_axis()])
        .cases(CaseSet::Bench, "items=1,4,16 type=u32,f32")
        .cases(CaseSet::Bench, "type=f64 threads=64,256")
        .verify([format!("{PARTIAL} type=f16,i64 items=3 threads=96")])
}

pub(super) fn warp_scans(description: Description) -> Description {
    description
        .axes([kind_axis()])
        .cases(CaseSet::Bench, "kind=inclusive,exclusive type=u32,f32,f64")
        .cases(CaseSet::Bench, "width=16")
        .verify_pairwise(PARTIAL, &["kind=inclusive|exclusive", "type=i8 width=2|f64 width=warp"])
}

pub(super) fn block_scans(description: Description) -> Description {
    description
        .axes([items_axis(), kind_axis()])
        .cases(CaseSet::Bench, "items=1,4,16 type=u32,f32")
        .cases(CaseSet::Bench, "kind=exclusive type=u32,f64 threads=64,256")
        .verify([format!("{PARTIAL} kind=exclusive type=f16,i64 items=3 threads=96")])
}

pub(super) fn reduce(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let (size, len) = (stage.tile_len(), stage.items.len());
    let (piece, flag) = match case.word("variant") {
        Ok("plain") => (Piece::WarpReduce, "PLAIN"),
        Ok("all_lanes") => (Piece::WarpReduceToAll, "ALL_LANES"),
        Ok(_) => (Piece::WarpReduceSegments, "SEGMENTED"),
        Err(_) => (Piece::BlockReduce, "PLAIN"),
    };
    let parts = match piece {
        Piece::WarpReduceSegments => {
            let is_bound =
                |index| index % size == 0 || index == len || random(0, index).random_bool(0.2);
            Parts::Offsets(indices_where(len + 1, is_bound).into())
        }
        _ => stage.parts(),
    };
    // Where all lanes get the result, they take turns to store it.
    stage.tag(setup, |index| {
        let part = parts.bounds_below(index + 1) - 1;
        let range = parts.range(part);
        let holder = if piece == Piece::WarpReduceToAll { part % range.len() } else { 0 };
        if index == range.start + holder { part as u32 } else { NO_TAG }
    })?;
    stage.results(parts.count(), setup)?;
    let cub = stage.cub().define("REDUCE", 1).define(flag, 1);
    let cub = match stage.is_of_warps() {
        true => cub.way("WarpReduce", &[]),
        false => cub
            .way("BlockReduce", &["ALGORITHM=BLOCK_REDUCE_WARP_REDUCTIONS"])
            .way("BlockReduce", &["ALGORITHM=BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY"]),
    };
    let sum = sum(&stage, case);
    stage.trial(piece, cub, move |stage| Ok(vec![sum.of(&stage.items, parts).totals()?]))
}

pub(super) fn scan(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let inclusive = case.is("kind", "inclusive");
    stage.results(stage.items.len(), setup)?;
    let cub = stage
        .cub()
        .define("SCAN", 1)
        .define("CALL", if inclusive { "InclusiveSum" } else { "ExclusiveSum" });
    let (piece, cub) = match stage.is_of_warps() {
        true => (Piece::WarpScan { inclusive }, cub.way("WarpScan", &[])),
        false => {
            let cub = cub.way("BlockScan", &["ALGORITHM=BLOCK_SCAN_WARP_SCANS"]);
            (
                Piece::BlockScan { inclusive },
                cub.way("BlockScan", &["ALGORITHM=BLOCK_SCAN_RAKING_MEMOIZE"]),
            )
        }
    };
    let sum = sum(&stage, case);
    stage.trial(piece, cub, move |stage| {
        Ok(vec![sum.of(&stage.items, stage.parts()).running(inclusive)?])
    })
}

fn sum(stage: &Stage, case: &Case) -> Folding {
    let small_integers = case.is("distribution", "small_integers");
    Folding {
        operator: Operator::Sum,
        output: stage.items.element(),
        initial: None,
        small_integers,
    }
}
