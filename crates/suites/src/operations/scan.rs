//! Running sums and extremes.

use crate::Peers;
use crate::cases::{
    HUGE, IRREGULAR, LARGE, NUMBERS, ROW_SHAPES, SEVERAL_TILES, SMALL, SOME_NUMBERS,
};
use crate::cases::{TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::{equatable, with_type};
use crate::folding::{Folding, Operator, WIDENED};
use crate::items::{Flow, Items, axes_of_pairs, in_place_axis, rows_axis};
use crate::segmenting::Grouping;
use crate::spans::{SPAN_SHAPES, Spans};
use std::sync::Arc;
use warpsmith::{Device, Element, RawBuffer, Result};
use warpsmith_harness::{Axis, Case, CaseSet, Description, HostArray, Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Operand, Shim};

const OPERATORS: [&str; 3] = ["sum", "min", "max"];

pub(crate) struct Scan(pub Peers);

pub(crate) struct SegmentedScan(pub Peers);

pub(crate) struct ScanByKey(pub Peers);

pub(crate) fn kind_axis() -> Axis {
    Axis::choice("kind", &["inclusive", "exclusive"], "whether an item counts at its own place")
}

impl Suite for Scan {
    fn describe(&self) -> Description {
        Description::new("scan", "The running sum, minimum or maximum along each row")
            .alias("device_scan_deterministic", "type=f32")
            .axes(Items::axes())
            .axes([rows_axis(), kind_axis(), in_place_axis()])
            .axes(Folding::axes(&OPERATORS))
            .input("items")
            .output("items")
            .cases(CaseSet::Quick, "n=2^20 type=u32,f32")
            .cases(CaseSet::Bench, "n=2^12:2^28:x16")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f16,f32,u64")
            .cases(CaseSet::Bench, "n=2^27 kind=exclusive")
            .cases(CaseSet::Bench, "n=256 rows=2^18 type=f32")
            .cases(CaseSet::Bench, "n=128256 rows=64 type=f32")
            .cases(CaseSet::Tune, format!("{TUNED_SIZES} type=u32,f32,u8,f16,u64"))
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
        prepare(&self.0, items, Grouping::Rows, case, setup)
    }
}

impl Suite for SegmentedScan {
    fn describe(&self) -> Description {
        Description::new("segmented_scan", "As scan, for each segment that the offsets bound")
            .axes(Items::axes())
            .axes(Spans::axes("1024"))
            .axes([kind_axis(), in_place_axis()])
            .axes(Folding::axes(&OPERATORS))
            .input("items")
            .input("offsets")
            .output("items")
            .cases(CaseSet::Quick, "n=2^18 length=100 lengths=power_law")
            .cases(CaseSet::Bench, "n=2^26 length=4,1024,2^15,2^23 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^16,2^20,2^26 length=100 lengths=uniform,power_law")
            .cases(CaseSet::Bench, "n=2^26 type=u8,f32,f64 lengths=uniform")
            .cases(CaseSet::Tune, format!("{TUNED_SIZES} length=1024"))
            .verify([edge_sizes() + " length=7 lengths=power_law"])
            .verify(SPAN_SHAPES.map(|shape| format!("{shape} kind=exclusive initial=1")))
            .verify_pairwise(
                &format!("{SEVERAL_TILES} length=300 lengths=power_law distribution=small_integers,extremes"),
                &[SOME_NUMBERS, "op=sum out_type=wide|max offset=3 in_place=yes"],
            )
            .verify(["n=2^24+3 length=3,2^21 lengths=power_law type=u32,f32"])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let grouping = Grouping::segments(&items, case, setup)?;
        prepare(&self.0, items, grouping, case, setup)
    }
}

impl Suite for ScanByKey {
    fn describe(&self) -> Description {
        let [operator, _, initial] = Folding::axes(&OPERATORS);
        Description::new("scan_by_key", "As scan, for the values of each run of equal keys")
            .alias("device_scan_by_key_deterministic", "value_type=f32")
            .axes(Items::axes())
            .axes(Spans::axes("10"))
            .axes([Axis::element("value_type", "u32", "type of the values that follow the keys")])
            .axes([kind_axis(), in_place_axis(), operator, initial])
            .input("keys")
            .input("values")
            .output("values")
            .cases(CaseSet::Quick, "n=2^18 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^27 length=1,10,1000,2^16 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^16,2^20,2^24 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^27 value_type=u8,f32,f64 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^27 type=u8,u64 kind=exclusive lengths=uniform")
            .cases(CaseSet::Tune, TUNED_SIZES)
            .verify([edge_sizes() + " lengths=uniform"])
            .verify(SPAN_SHAPES.map(|shape| format!("{shape} kind=exclusive initial=1")))
            .verify_pairwise(
                &format!(
                    "{SEVERAL_TILES} length=300 lengths=power_law distribution=small_integers"
                ),
                &[SOME_NUMBERS, "value_type=f32 in_place=yes|i64 op=max offset=3"],
            )
            .verify(["n=2^24+3 length=3,2^21 lengths=power_law value_type=u32,f32"])
            .scoreboard(LARGE, "n=2^28", 1.0, 1.1)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let keys = Spans::new(case)?.keys("keys", case, setup)?;
        let values = keys.values(case.element("value_type")?, setup)?;
        prepare(&self.0, values, Grouping::Keys(keys.input), case, setup)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        axes_of_pairs(inputs, "value_type")
    }
}

fn prepare(
    peers: &Peers,
    items: Items,
    grouping: Grouping,
    case: &Case,
    setup: &mut Setup,
) -> Result<Trial> {
    let (folding, inclusive) = (Folding::new(&items, case, setup)?, case.is("kind", "inclusive"));
    let flow = Flow::new(items.name, &items.input, folding.output, case, setup)?;
    let work = Work::moving(items.len(), flow.size() + grouping.size());
    let (mut compared, mut keys) = (vec![&items.input], None);
    if let Grouping::Keys(given) = &grouping {
        compared.push(given);
        keys = Some(equatable(&given.buffer)?);
    }
    let peer = peers.of(cub(&items, &grouping, &flow.target, folding, inclusive), &compared);

    let segments = grouping.library(&items)?;
    let call = move |device: &Device| match &keys {
        Some(keys) => with_type!(folding.output, number, T => {
            let (scan, values, target) = (scan::<T>(folding, inclusive), flow.source.typed::<T>()?, flow.target.typed()?);
            with_type!(keys.element(), equatable, Key => {
                scan.run_by_key(device, &keys.typed::<Key>()?, &values, &target)
            })
        }),
        None => with_type!(folding.output, foldable, Out => {
            let (scan, target) = (scan::<Out>(folding, inclusive), flow.target.typed()?);
            with_type!(flow.source.element(), foldable, In => match &segments {
                None => scan.run::<In>(device, &flow.source.typed()?, &target),
                Some(segments) => scan.run_segmented::<In>(device, &flow.source.typed()?, segments, &target),
            })
        }),
    };
    let reference =
        move || Ok(vec![folding.of(&items, grouping.parts(&items)).running(inclusive)?]);
    Ok(Trial::new(work, call, reference).peer(peer))
}

fn scan<Out: Element>(folding: Folding, inclusive: bool) -> warpsmith::Scan<Out> {
    let new = if inclusive { warpsmith::Scan::inclusive } else { warpsmith::Scan::exclusive };
    folding.initial().into_iter().fold(new(folding.operator()), warpsmith::Scan::initial)
}

fn cub(
    items: &Items,
    grouping: &Grouping,
    target: &RawBuffer,
    folding: Folding,
    inclusive: bool,
) -> Call {
    let has_initial = !inclusive || folding.initial.is_some();
    let (kind, suffix) = match inclusive {
        true => ("Inclusive", if has_initial { "Init" } else { "" }),
        false => ("Exclusive", ""),
    };
    let call = Call::new(Shim::SCAN, items.len()).input(&items.input.buffer).output(target);
    let call = folding.tell_cub(call).flag("INITIAL", has_initial);
    let segmented = format!("DeviceSegmentedScan::{kind}SegmentedScan{suffix}");
    let (by_key, plain) =
        (format!("DeviceScan::{kind}ScanByKey"), format!("DeviceScan::{kind}Scan{suffix}"));
    match grouping {
        Grouping::Segments(offsets) => call
            .input(&offsets.buffer)
            .number(offsets.host.len() as u64 - 1)
            .way(segmented, &["SEGMENTS"]),
        Grouping::Keys(keys) => call
            .refused_if(!suffix.is_empty(), "CUB's inclusive scan by key takes no initial value")
            .input(&keys.buffer)
            .way(by_key, &["KEYS"]),
        Grouping::Rows if items.rows == 1 => {
            let Folding { operator, output, .. } = folding;
            let call = call.way(&plain, &[]);
            let is_narrow_sum =
                operator == Operator::Sum && !output.is_float() && output.size() < 4;
            if is_narrow_sum { call.way(plain, &["PROMOTED"]) } else { call }
        }
        Grouping::Rows => {
            let n = items.n;
            let offsets = Operand::counts(call.count_type(), items.rows + 1, move |row| row * n);
            let call = call.input(offsets).number(items.rows as u64).number(n as u64);
            let call = call.way(segmented, &["SEGMENTS"]);
            // The scan by key sums in the input's type.
            let fits = suffix.is_empty() && items.element() == folding.output.value();
            if fits { call.way(by_key, &["ROWS"]) } else { call }
        }
    }
}
