//! Sums, extremes, and where the extremes are.

use crate::Peers;
use crate::cases::{HUGE, LARGE, NUMBERS, ROW_SHAPES, SEVERAL_TILES, SMALL, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::folding::{Folding, WIDENED};
use crate::items::{Items, inapplicable, rows_axis};
use crate::reference::arg_extremes;
use warpsmith::{ArgReduce, Device, ElementType, RawBuffer, Result};
use warpsmith_harness::{
    Case, CaseSet, Description, Expected, HostArray, Setup, Suite, Trial, Work,
};
use warpsmith_peers::cub::Algorithm;

pub(crate) struct Reduce(pub Peers);

impl Suite for Reduce {
    fn describe(&self) -> Description {
        let searchable_rows = &ROW_SHAPES[1..];
        Description::new("reduce", "The sum, least or greatest item of each row, or its index")
            .axes(Items::axes())
            .axes([rows_axis()])
            .axes(Folding::axes(&["sum", "min", "max", "argmin", "argmax"]))
            .input("items")
            .output("result")
            .cases(CaseSet::Quick, "n=2^20 type=u32,f32")
            .cases(CaseSet::Bench, "n=2^12:2^28:x16")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f16,f32,u64")
            .cases(CaseSet::Bench, "n=2^27 type=f32 op=max,argmax")
            .cases(CaseSet::Bench, "n=256 rows=2^18 type=f32")
            .cases(CaseSet::Bench, "n=128256 rows=64 type=f32 op=sum,argmax")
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
        match case.word("op")? {
            "argmin" => self.search(items, true, case, setup),
            "argmax" => self.search(items, false, case, setup),
            _ => self.fold(items, case, setup),
        }
    }
}

impl Reduce {
    fn fold(&self, items: Items, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let folding = Folding::new(&items, case, setup)?;
        let (result, work) = item_for_each_row(&items, folding.output, setup)?;
        let algorithm = Algorithm::Reduce(folding.operator, folding.cub_start());
        let cub = items.cub_call(algorithm, folding.output);
        let peer = self.0.cub_call(cub, &[&items.input], &[&result]);
        let (input, row_len) = (items.input.buffer.clone(), items.row_len());
        let call = move |device: &Device| {
            with_type!(folding.output, foldable, Out => {
                let reduce = warpsmith::Reduce::<Out>::new(folding.operator());
                let reduce = folding.initial().into_iter().fold(reduce, warpsmith::Reduce::initial);
                let reduce = row_len.into_iter().fold(reduce, warpsmith::Reduce::row_len);
                let result = result.typed()?;
                with_type!(input.element(), foldable, In => {
                    reduce.run::<In>(device, &input.typed()?, &result)
                })
            })
        };
        let reference = move || Ok(vec![folding.of(&items).totals(items.rows)?]);
        Ok(Trial::new(work, call, reference).peer(peer))
    }

    fn search(&self, items: Items, least: bool, case: &Case, setup: &mut Setup) -> Result<Trial> {
        if !case.is("initial", "none") {
            return Err(inapplicable(setup, "argmin and argmax take no initial value".into()));
        }
        if items.n == 0 {
            return Err(inapplicable(setup, "an empty row has no least or greatest item".into()));
        }
        let index_type = items.index_type(case)?;
        let (result, work) = item_for_each_row(&items, index_type, setup)?;
        let (input, result) = (items.input.buffer.clone(), result.reinterpret(index_type.bits())?);
        let (search, algorithm) = match least {
            true => (ArgReduce::min(), Algorithm::ArgMin),
            false => (ArgReduce::max(), Algorithm::ArgMax),
        };
        let cub = items.cub_call(algorithm, result.element());
        let peer = self.0.cub_call(cub, &[&items.input], &[&result]);
        let search = items.row_len().into_iter().fold(search, ArgReduce::row_len);
        let call = move |device: &Device| {
            with_type!(input.element(), foldable, In => with_type!(result.element(), index, Index => {
                search.run::<In, Index>(device, &input.typed()?, &result.typed()?)
            }))
        };
        let reference = move || {
            let places = arg_extremes(&items.input.host, items.n, least);
            let places =
                HostArray::from_bits(index_type, &[items.rows], |row| places[row] as u128)?;
            Ok(vec![Expected::exactly(places)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}

fn item_for_each_row(
    items: &Items,
    element: ElementType,
    setup: &mut Setup,
) -> Result<(RawBuffer, Work)> {
    let outer = items.shape().split_last().map_or(&[][..], |(_, outer)| outer);
    let result = setup.output("result", element, outer)?;
    let work = Work::moving(items.len(), items.input.host.size() + result.size());
    Ok((result, work))
}
