//! Running sums and extremes.

use crate::Peers;
use crate::cases::{HUGE, IRREGULAR, LARGE, NUMBERS, ROW_SHAPES, SEVERAL_TILES, SMALL};
use crate::cases::{Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::folding::{Folding, WIDENED};
use crate::items::{Flow, Items, in_place_axis, rows_axis};
use warpsmith::{Device, Result};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Setup, Suite, Trial, Work};
use warpsmith_peers::cub::Algorithm;

pub(crate) struct Scan(pub Peers);

impl Suite for Scan {
    fn describe(&self) -> Description {
        let kind = Axis::choice(
            "kind",
            &["inclusive", "exclusive"],
            "whether an item counts at its own place",
        );
        Description::new("scan", "The running sum, minimum or maximum along each row")
            .alias("device_scan_deterministic", "type=f32")
            .axes(Items::axes())
            .axes([rows_axis(), kind, in_place_axis()])
            .axes(Folding::axes(&["sum", "min", "max"]))
            .input("items")
            .output("items")
            .cases(CaseSet::Quick, "n=2^20 type=u32,f32")
            .cases(CaseSet::Bench, "n=2^12:2^28:x16")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f16,f32,u64")
            .cases(CaseSet::Bench, "n=2^27 kind=exclusive")
            .cases(CaseSet::Bench, "n=256 rows=2^18 type=f32")
            .cases(CaseSet::Bench, "n=128256 rows=64 type=f32")
            .verify([edge_sizes()])
            .verify_pairwise(
                &format!("{SEVERAL_TILES} distribution=uniform,small_integers,extremes"),
                &[
                    NUMBERS,
                    "op=sum|min|max",
                    "kind=inclusive|exclusive",
                    "offset=0|3",
                    "in_place=no|yes",
                ],
            )
            .verify_pairwise(
                SEVERAL_TILES,
                &[WIDENED, "kind=inclusive|exclusive", "initial=none|1"],
            )
            .verify(ROW_SHAPES.map(|shape| format!("{shape} kind=exclusive initial=1")))
            .verify(ROW_SHAPES.map(|shape| format!("{shape} type=f32 distribution=small_integers")))
            .verify([
                "n=500k type=f16",
                "n=2^20+3,2^22+5,2^26+7 type=u32,f32 distribution=uniform,small_integers",
                HUGE,
            ])
            .scoreboard(LARGE, "n=2^28", 1.15, 1.3)
            .scoreboard(LARGE, "n=2^28 type=f32", 1.0, 1.25)
            .scoreboard(SMALL, "n=2^16", 1.1, 1.6)
            .scoreboard(IRREGULAR, "n=2^28 type=u8", 1.8, 2.7)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let (folding, inclusive) =
            (Folding::new(&items, case, setup)?, case.is("kind", "inclusive"));
        let flow = Flow::new("items", &items.input, folding.output, case, setup)?;
        let (work, row_len) = (Work::moving(items.len(), flow.size()), items.row_len());
        let (operator, start) = (folding.operator, folding.cub_start());
        let algorithm = match inclusive {
            true => Algorithm::InclusiveScan(operator, folding.initial.and(Some(start))),
            false => Algorithm::ExclusiveScan(operator, start),
        };
        let cub = items.cub_call(algorithm, folding.output);
        let peer = self.0.cub_call(cub, &[&items.input], &[&flow.target]);
        let call = move |device: &Device| {
            with_type!(folding.output, foldable, Out => {
                type Scan = warpsmith::Scan<Out>;
                let operator = folding.operator();
                let scan = if inclusive { Scan::inclusive(operator) } else { Scan::exclusive(operator) };
                let scan = folding.initial().into_iter().fold(scan, Scan::initial);
                let scan = row_len.into_iter().fold(scan, Scan::row_len);
                let target = flow.target.typed()?;
                with_type!(flow.source.element(), foldable, In => {
                    scan.run::<In>(device, &flow.source.typed()?, &target)
                })
            })
        };
        let reference = move || Ok(vec![folding.of(&items).running(inclusive)?]);
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}
