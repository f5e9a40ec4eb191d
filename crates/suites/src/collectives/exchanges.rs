//! Moving a tile's items: between memory and threads, and among threads.

use super::kernel::Piece;
use super::staging::{Stage, supported};
use super::{PARTIAL, items_axis};
use crate::cases::Verified;
use crate::spans::random;
use rand::seq::SliceRandom;
use warpsmith::Result;
use warpsmith::team::Arrangement::{self, Blocked, Striped, WarpStriped};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray, Setup, Trial};

/// Each exchange's name, CUB's name for it, and its arrangements; a scatter comes from none.
const EXCHANGES: [(&str, &str, Option<Arrangement>, Arrangement); 6] = [
    ("blocked_to_striped", "BlockedToStriped", Some(Blocked), Striped),
    ("striped_to_blocked", "StripedToBlocked", Some(Striped), Blocked),
    ("scatter_to_striped", "ScatterToStriped", None, Striped),
    ("scatter_to_blocked", "ScatterToBlocked", None, Blocked),
    ("blocked_to_warp_striped", "BlockedToWarpStriped", Some(Blocked), WarpStriped),
    ("warp_striped_to_blocked", "WarpStripedToBlocked", Some(WarpStriped), Blocked),
];

fn exchange_axis(count: usize) -> Axis {
    Axis::choice(
        "exchange",
        &EXCHANGES.map(|exchange| exchange.0)[..count],
        "from which arrangement to which",
    )
}

pub(super) fn of_warps(description: Description) -> Description {
    description
        .axes([items_axis(), exchange_axis(3), Axis::choice("algorithm", &["shared", "shuffle"], "how the piece works")])
        .cases(CaseSet::Bench, "exchange=blocked_to_striped,striped_to_blocked,scatter_to_striped width=16,warp")
        .cases(CaseSet::Bench, "exchange=blocked_to_striped,striped_to_blocked algorithm=shuffle width=16 items=16")
        .verify([
            format!("{PARTIAL} exchange=striped_to_blocked type=f64 width=2 items=3"),
            format!("{PARTIAL} exchange=blocked_to_striped,striped_to_blocked algorithm=shuffle items=2,4 type=i16"),
            "n=2^13 repeats=2 exchange=scatter_to_striped type=u8 width=4".into(),
        ])
}

pub(super) fn of_blocks(description: Description) -> Description {
    let all = EXCHANGES.map(|exchange| exchange.0).join(",");
    description
        .axes([items_axis(), exchange_axis(EXCHANGES.len())])
        .cases(CaseSet::Bench, format!("exchange={all}"))
        .cases(CaseSet::Bench, "items=2,8 type=u32,f64")
        .verify([
            format!("n=2^13 repeats=2 exchange={all} type=f16 items=8"),
            format!("{PARTIAL} type=i64 items=3 offset=1"),
        ])
}

pub(super) fn exchange(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let known = EXCHANGES.into_iter().find(|exchange| case.is("exchange", exchange.0));
    let (_, method, from, to) = known.expect("the axis has only these");
    let (tile, size, len) = (stage.tile, stage.tile_len(), stage.items.len());
    let mut scattered = Vec::from_iter(0..size);
    scattered.shuffle(&mut random(0, size));
    let piece = match from {
        Some(_) if case.is("algorithm", "shuffle") => {
            let fits = tile.items.is_power_of_two() && tile.items <= tile.width;
            supported(
                fits,
                "shuffles exchange a power of two of items for each lane, the width at most",
            )?;
            Piece::Shuffle { to_striped: to == Striped }
        }
        Some(from) => Piece::Rearrange(from, to),
        None => {
            supported(!case.is("algorithm", "shuffle"), "shuffles do not scatter")?;
            supported(
                len.is_multiple_of(size),
                "a scatter would leave places of a partial tile arbitrary",
            )?;
            stage.tag(setup, |index| scattered[index % size] as u32)?;
            Piece::Scatter(to)
        }
    };
    stage.results(len, setup)?;
    let cub =
        stage.cub().define("EXCHANGE", 1).define("CALL", method).flag("SCATTER", from.is_none());
    let cub = match piece {
        _ if !stage.is_of_warps() => cub.way("BlockExchange", &[]),
        Piece::Shuffle { .. } if tile.items == tile.width => {
            cub.way("WarpExchange", &["ALGORITHM=WARP_EXCHANGE_SHUFFLE"])
        }
        _ => cub.way("WarpExchange", &["ALGORITHM=WARP_EXCHANGE_SMEM"]),
    };
    stage.trial(piece, cub, move |stage| {
        // The kernel loads and stores blocked items, so a thread's `held` item is at that place in memory.
        let (each, items) = (tile.items as usize, stage.items.host());
        let place = |held: usize, arrangement| {
            let group = match arrangement {
                Blocked => 1,
                Striped => tile.width,
                WarpStriped => tile.width.min(stage.lanes),
            } as usize;
            let (thread, item) = (held / each, held % each);
            thread / group * group * each + item * group + thread % group
        };
        let mut holders = vec![0; size];
        (0..size).for_each(|held| {
            holders[from.map_or(scattered[held], |from| place(held, from))] = held
        });
        let moved = |index| {
            Some(index / size * size + holders[place(index % size, to)])
                .filter(|&source| source < len)
        };
        let results = HostArray::from_bits(items.element(), &[len], |index| {
            moved(index).map_or(0, |source| items.bits(source))
        });
        Ok(vec![Expected::equal_to(results?)])
    })
}

pub(super) fn transfers(description: Description) -> Description {
    let arrangements = ["blocked", "striped", "warp_striped", "transposed"];
    let all = arrangements.join(",");
    description
        .axes([
            items_axis(),
            Axis::choice(
                "arrangement",
                &arrangements,
                "how threads hold the tile; it is not repeated",
            ),
        ])
        .cases(CaseSet::Bench, format!("n=2^27 repeats=1 arrangement={all} items=4,16"))
        .verify([
            format!("{PARTIAL} arrangement={all} type=u8 items=8 offset=0,3"),
            format!("{PARTIAL} type=f64 items=3"),
        ])
}

pub(super) fn transfer(mut stage: Stage, case: &Case, setup: &mut Setup) -> Result<Trial> {
    let (piece, algorithm) = match case.word("arrangement")? {
        "blocked" => (Piece::Transfer(Blocked), "VECTORIZE"),
        "striped" => (Piece::Transfer(Striped), "STRIPED"),
        "warp_striped" => (Piece::Transfer(WarpStriped), "STRIPED"),
        _ => (Piece::Transpose, "WARP_TRANSPOSE"),
    };
    stage.results(stage.items.len(), setup)?;
    let cub = stage
        .cub()
        .define("LOAD", format!("BLOCK_LOAD_{algorithm}"))
        .define("STORE", format!("BLOCK_STORE_{algorithm}"));
    stage.trial(piece, cub.way("BlockLoad", &["TRANSFER"]), |stage| {
        Ok(vec![Expected::exactly(stage.items.input.host.clone())])
    })
}
