//! Sorting keys, alone or with values.

use super::Argsort;
use crate::Peers;
use crate::cases::{HUGE, IRREGULAR, LARGE, ROW_SHAPES, SMALL, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Flow, Items, in_place_axis, rows_axis};
use crate::reference::gather;
use crate::sorting::{KEYS, SKEWED, Sorting};
use std::sync::Arc;
use warpsmith::{Device, Result, require};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray, Input};
use warpsmith_harness::{Setup, Suite, Trial, Work};

pub(crate) struct RadixSort(pub Peers);

impl Suite for RadixSort {
    fn describe(&self) -> Description {
        let values = Axis::element("value_type", "none", "type of the values that follow the keys");
        Description::new("radix_sort", "Sorts each row of keys stably, and values with them")
            .axes(Items::axes())
            .axes([rows_axis(), values.or("none"), in_place_axis()])
            .axes(Sorting::axes())
            .input("keys")
            .input("[values]")
            .output("keys")
            .output("[values]")
            .cases(CaseSet::Quick, "n=2^12,2^18 value_type=none,u32")
            .cases(CaseSet::Bench, "n=2^12:2^28:x16 value_type=none,u32")
            .cases(CaseSet::Bench, "n=2^26 type=u8,f16,f32,u64")
            .cases(CaseSet::Bench, "n=2^26 distribution=low_entropy,sorted,few_values,zipf")
            .verify([edge_sizes() + " value_type=none,u32", format!("{SKEWED} value_type=u32")])
            .verify_pairwise(
                "n=1001,40001 distribution=extremes",
                &[KEYS, "order=ascending|descending", "offset=0|3", "in_place=no|yes"],
            )
            .verify(
                ROW_SHAPES.map(|shape| format!("{shape} value_type=u32 distribution=few_values")),
            )
            .verify([
                "n=1001,40001 value_type=u8,f16,f64,i128,u64x4 distribution=few_values",
                "n=1001,40001 value_type=u32 begin_bit=0,5 end_bit=5,7,all in_place=no,yes",
                "n=1001,40001 value_type=u32 end_bit=0",
                "n=1001,40001 type=i64,f32 begin_bit=3 order=descending",
                "n=1001,40001 type=f16,f32 float_order=bits distribution=extremes",
                "n=2^20+3,2^25+7 value_type=none,u32",
                "n=2^25+7 value_type=u32 distribution=low_entropy,sorted,few_values,zipf,all_equal",
                "n=2^25+7 type=f32 distribution=uniform,extremes order=descending in_place=yes",
                "n=2^24+5 type=u64 distribution=uniform,narrow",
                HUGE,
            ])
            .scoreboard(LARGE, "n=2^28", 1.05, 2.0)
            .scoreboard(LARGE, "n=2^28 value_type=u32", 1.0, 1.5)
            .scoreboard(LARGE, "n=2^27 type=u64", 1.3, 2.5)
            .scoreboard(SMALL, "n=2^12,2^16,2^20", 1.2, 2.5)
            .scoreboard(IRREGULAR, "n=2^27 type=u64 distribution=narrow", 2.0, 3.0)
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let keys = Items::new("keys", case, setup)?;
        let sorting = Sorting::new(&keys, case)?;
        let flow = Flow::new("keys", &keys.input, keys.element(), case, setup)?;
        if case.is("value_type", "none") {
            return Ok(self.keys(keys, flow, sorting));
        }
        let values = setup.input("values", case.element("value_type")?, keys.shape(), |seed| {
            // Uniform whatever the keys are, so that values of equal keys differ and show their order.
            let uniform = warpsmith_harness::Distribution::Uniform;
            uniform.generate(case.element("value_type")?, keys.shape(), seed)
        })?;
        let value_flow = Flow::new("values", &values, values.host.element(), case, setup)?;
        self.pairs((keys, flow), (values, value_flow), sorting)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>]) -> Result<String> {
        let of_keys = Argsort(self.0.clone()).axes_of(inputs)?;
        let [keys, values] = inputs else { return Ok(of_keys) };
        require!(
            keys.shape() == values.shape(),
            "the keys are {keys:?}, but the values are {values:?}"
        );
        Ok(format!("{of_keys} value_type={}", values.element()))
    }
}

impl RadixSort {
    fn keys(&self, keys: Items, flow: Flow, sorting: Sorting) -> Trial {
        let peer = self.0.of(sorting.cub(&keys, (&flow.target).into(), None), &[&keys.input]);
        let (sort, work) = (sorting.sort(), Work::moving(keys.len(), flow.size()));
        let call = move |device: &Device| {
            with_type!(flow.source.element(), key, Key => {
                sort.keys::<Key>(device, &flow.source.typed()?, &flow.target.typed()?)
            })
        };
        let reference =
            move || Ok(vec![Expected::exactly(sorting.order.sorted(&keys.input.host, keys.n)?)]);
        Trial::new(work, call, reference).peer(peer)
    }

    fn pairs(
        &self,
        (keys, flow): (Items, Flow),
        (values, value_flow): (Input, Flow),
        sorting: Sorting,
    ) -> Result<Trial> {
        let work = Work::moving(keys.len(), flow.size() + value_flow.size());
        // Values are only moved, so their size is all that matters.
        let word = values.host.element().bits();
        let (words, sorted_words) =
            (value_flow.source.reinterpret(word)?, value_flow.target.reinterpret(word)?);
        let moved = [(&values.buffer.reinterpret(word)?).into(), (&sorted_words).into()];
        let cub = sorting.cub(&keys, (&flow.target).into(), Some(moved));
        let (sort, peer) = (sorting.sort(), self.0.of(cub, &[&keys.input]));
        let call = move |device: &Device| {
            with_type!(word, word, Word => {
                let (words, sorted_words) = (words.typed()?, sorted_words.typed()?);
                with_type!(flow.source.element(), key, Key => {
                    let (keys, sorted) = (flow.source.typed()?, flow.target.typed()?);
                    sort.pairs::<Key, Word>(device, &keys, &words, &sorted, &sorted_words)
                })
            })
        };
        let reference = move || {
            let sources = sorting.order.sources(&keys.input.host, keys.n);
            let gathered = [keys.input.host, values.host].map(|items| gather(&items, &sources));
            gathered.into_iter().map(|items| items.map(Expected::exactly)).collect()
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}
