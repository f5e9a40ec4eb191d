//! Sums, extremes, and where the extremes are.

use crate::Peers;
use crate::cases::{
    HUGE, IRREGULAR, LARGE, NUMBERS, ROW_SHAPES, SEVERAL_TILES, SMALL, SOME_NUMBERS,
};
use crate::cases::{TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::folding::{Folding, WIDENED};
use crate::items::{Items, inapplicable, integers, rows_axis};
use crate::reference::arg_extremes;
use crate::segmenting::Grouping;
use crate::spans::{SPAN_SHAPES, Spans};
use warpsmith::{ArgReduce, Device, ElementType, RawBuffer, Result};
use warpsmith_harness::{Case, CaseSet, Description, Expected, Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Operand, Shim};

const OPERATORS: [&str; 5] = ["sum", "min", "max", "argmin", "argmax"];

pub(crate) struct Reduce(pub Peers);

pub(crate) struct SegmentedReduce(pub Peers);

impl Suite for Reduce {
    fn describe(&self) -> Description {
        let searchable_rows = &ROW_SHAPES[1..];
        Description::new("reduce", "The sum, least or greatest item of each row, or its index")
            .axes(Items::axes())
            .axes([rows_axis()])
            .axes(Folding::axes(&OPERATORS))
            .input("items")
            .output("result")
            .cases(CaseSet::Quick, "n=2^20 type=u32,f32")
            .cases(CaseSet::Bench, "n=2^12:2^28:x16")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f16,f32,u64")
            .cases(CaseSet::Bench, "n=2^27 type=f32 op=max,argmax")
            .cases(CaseSet::Bench, "n=256 rows=2^18 type=f32")
            .cases(CaseSet::Bench, "n=128256 rows=64 type=f32 op=sum,argmax")
            .cases(CaseSet::Tune, format!("{TUNED_SIZES} type=u32,f32"))
            .verify([edge_sizes(), "n=0 op=min,max type=u32,f32".into()])
            .verify_pairwise(
                &format!("{SEVERAL_TILES} distribution=uniform,small_integers,extremes"),
                &[NUMBERS, "op=sum|min|max|argmin|argmax", "offset=0|3"],
            )
            .verify_pairwise(SEVERAL_TILES, &[WIDENED, "op=sum|max", "initial=none|1"])
            .verify(ROW_SHAPES.map(|shape| format!("{shape} initial=1")))
            .verify(
                searchable_rows
                    .iter()
                    .map(|shape| format!("{shape} type=f32 op=argmin distribution=few_values")),
            )
            .verify([
                "n=1,1000 type=bool,f64 op=argmax out_type=wide",
                "n=2^20+3,2^22+5,2^26+7 type=u32,f32 distribution=uniform,small_integers",
                "n=2^26+7 type=f32 op=argmax distribution=sorted,all_equal",
                &format!("{HUGE} out_type=wide"),
                &format!("{HUGE} op=argmax distribution=sorted"),
            ])
            .scoreboard(LARGE, "n=2^28", 0.98, 1.03)
            .scoreboard(SMALL, "n=2^16", 1.1, 1.6)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        prepare(&self.0, items, Grouping::Rows, case, setup)
    }
}

impl Suite for SegmentedReduce {
    fn describe(&self) -> Description {
        Description::new("segmented_reduce", "As reduce, for each segment that the offsets bound")
            .axes(Items::axes())
            .axes(Spans::axes("1024"))
            .axes(Folding::axes(&OPERATORS))
            .input("items")
            .input("offsets")
            .output("results")
            .cases(CaseSet::Quick, "n=2^18 length=100 lengths=power_law")
            .cases(CaseSet::Bench, "n=2^26 length=4,32,1024,2^15,2^23 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^16,2^20 length=100 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^26 type=u8,f16,f32,f64 lengths=uniform")
            .cases(CaseSet::Bench, "n=2^26 type=f32 op=max,argmax lengths=uniform")
            .cases(CaseSet::Tune, format!("{TUNED_SIZES} length=100"))
            .verify([edge_sizes() + " length=7 lengths=power_law"])
            .verify(SPAN_SHAPES.map(|shape| format!("{shape} initial=1")))
            .verify_pairwise(
                &format!("{SEVERAL_TILES} length=300 lengths=power_law distribution=small_integers,extremes"),
                &[SOME_NUMBERS, "op=sum out_type=wide|max offset=3|argmin"],
            )
            .verify(["n=2^21+3 length=1500 lengths=power_law,uniform type=f64 offset=1"])
            .verify(["n=2^24+3 length=3,2^21 lengths=power_law type=u32,f32", &format!("{HUGE} length=2^28")])
            .scoreboard(IRREGULAR, "n=2^26 length=4", 40.0, 100.0)
            .scoreboard(IRREGULAR, "n=2^26 length=32", 10.0, 20.0)
            .scoreboard(IRREGULAR, "n=2^26 length=1024", 1.1, 1.5)
            .scoreboard(IRREGULAR, "n=2^26 length=2^23", 6.0, 10.0)
            .scoreboard(IRREGULAR, "n=2^26 length=100 lengths=power_law", 2.0, 10.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let items = Items::new("items", case, setup)?;
        let grouping = Grouping::segments(&items, case, setup)?;
        prepare(&self.0, items, grouping, case, setup)
    }
}

fn prepare(
    peers: &Peers,
    items: Items,
    grouping: Grouping,
    case: &Case,
    setup: &mut Setup,
) -> Result<Trial> {
    let reduction = Reduction { peers, items, grouping };
    match case.word("op")? {
        "argmin" => reduction.search(true, case, setup),
        "argmax" => reduction.search(false, case, setup),
        _ => reduction.fold(case, setup),
    }
}

struct Reduction<'a> {
    peers: &'a Peers,
    items: Items,
    grouping: Grouping,
}

impl Reduction<'_> {
    fn fold(self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let folding = Folding::new(&self.items, case, setup)?;
        let (result, work) = self.results(folding.output, setup)?;
        let cub = folding.tell_cub(Call::new(Shim::REDUCE, self.items.len()).output(&result));
        let peer = self.peers.of(self.cub(cub, "Reduce"), &[&self.items.input]);
        let Self { items, grouping, .. } = self;

        let (input, segments) = (items.buffer(), grouping.library(&items)?);
        let call = move |device: &Device| {
            with_type!(folding.output, foldable, Out => {
                let (reduce, result) = (folding.reduce::<Out>(), result.typed()?);
                with_type!(input.element(), foldable, In => match &segments {
                    None => reduce.run::<In>(device, &input.typed()?, &result),
                    Some(segments) => reduce.run_segmented::<In>(device, &input.typed()?, segments, &result),
                })
            })
        };
        let reference = move || Ok(vec![folding.of(&items, grouping.parts(&items)).totals()?]);
        Ok(Trial::new(work, call, reference).peer(peer))
    }

    fn search(self, least: bool, case: &Case, setup: &mut Setup) -> Result<Trial> {
        if !case.is("initial", "none") {
            return Err(inapplicable(setup, "argmin and argmax take no initial value".into()));
        }
        if self.items.n == 0 && matches!(self.grouping, Grouping::Rows) {
            return Err(inapplicable(setup, "an empty row has no least or greatest item".into()));
        }
        let index_type = self.items.index_type(case)?;
        let (result, work) = self.results(index_type, setup)?;
        let result = result.reinterpret(index_type.bits())?;
        let (search, method) = match least {
            true => (ArgReduce::min(), "ArgMin"),
            false => (ArgReduce::max(), "ArgMax"),
        };
        let cub = Call::new(Shim::ARG_REDUCE, self.items.len()).output(&result).number(0);
        let cub = cub.output(Operand::spare(self.items.element(), 1));
        let peer = self.peers.of(self.cub(cub, method), &[&self.items.input]);
        let Self { items, grouping, .. } = self;

        let (input, segments) = (items.buffer(), grouping.library(&items)?);
        let call = move |device: &Device| {
            with_type!(input.element(), foldable, In => with_type!(result.element(), index, Index => {
                let (input, result) = (input.typed::<In>()?, result.typed::<Index>()?);
                match &segments {
                    None => search.run(device, &input, &result),
                    Some(segments) => search.run_segmented(device, &input, segments, &result),
                }
            }))
        };
        let reference = move || {
            let places = arg_extremes(items.host(), &grouping.parts(&items), least);
            Ok(vec![Expected::exactly(integers(index_type, &places)?)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }

    fn results(&self, element: ElementType, setup: &mut Setup) -> Result<(RawBuffer, Work)> {
        let shape = match &self.grouping {
            Grouping::Segments(offsets) => &[offsets.host.len() - 1],
            _ => self.items.shape().split_last().map_or(&[][..], |(_, outer)| outer),
        };
        let result = setup.output("result", element, shape)?;
        let bytes = self.items.host().size() + self.grouping.size() + result.size();
        Ok((result, Work::moving(self.items.len(), bytes)))
    }

    fn cub(&self, call: Call, method: &str) -> Call {
        let (items, segmented) = (&self.items, format!("DeviceSegmentedReduce::{method}"));
        let call = call.input(&items.input.buffer);
        match &self.grouping {
            Grouping::Segments(offsets) => call
                .input(&offsets.buffer)
                .number(offsets.host.len() as u64 - 1)
                .way(segmented, &["SEGMENTS"]),
            _ if items.rows == 1 => call.way(format!("DeviceReduce::{method}"), &[]),
            _ => call
                .refused_if(
                    i32::try_from(items.n).is_err(),
                    "CUB has no rows of 2^31 items or more",
                )
                .number(items.rows as u64)
                .number(items.n as u64)
                .way(segmented, &["ROWS"]),
        }
    }
}
