//! The indices that sort keys.

use crate::Peers;
use crate::cases::{ROW_SHAPES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Items, index_axis, rows_axis};
use crate::segmenting::Grouping;
use crate::sorting::{SKEWED, Sorting};
use warpsmith::{Device, Result};
use warpsmith_harness::{Case, CaseSet, Description, Expected, HostArray};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::Operand;

pub(crate) struct Argsort(pub Peers);

impl Suite for Argsort {
    fn describe(&self) -> Description {
        Description::new("argsort", "The indices that sort each row of keys stably")
            .axes(Items::axes())
            .axes([rows_axis(), index_axis()])
            .axes(Sorting::axes())
            .input("keys")
            .output("indices")
            .cases(CaseSet::Quick, "n=2^18 type=f32")
            .cases(CaseSet::Bench, "n=2^14:2^26:x16 type=f32")
            .cases(CaseSet::Bench, "n=256 rows=2^16 type=f32")
            .cases(CaseSet::Bench, "n=128256 rows=64 type=f32")
            .verify([edge_sizes(), SKEWED.into()])
            .verify_pairwise(
                "n=1001,40001 distribution=extremes",
                &[
                    "type=i8|f32|u64",
                    "order=ascending|descending",
                    "out_type=u32|i64",
                    "offset=0|3",
                ],
            )
            .verify(
                ROW_SHAPES.map(|shape| {
                    format!("{shape} type=f32 distribution=extremes order=descending")
                }),
            )
            .verify([
                "n=1001,40001 begin_bit=3 end_bit=3,all",
                "n=2^20+3,2^25+7 type=f32",
                "n=128256 rows=300 type=f32",
            ])
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let keys = Items::new("keys", case, setup)?;
        let (sorting, index_type) =
            (Sorting::new(&keys, Grouping::Rows, case)?, keys.index_type(case)?);
        let indices = setup.output("indices", index_type, keys.shape())?;
        let (input, indices) = (keys.input.buffer.clone(), indices.reinterpret(index_type.bits())?);
        let n = keys.n;
        let places = Operand::counts(indices.element(), keys.len(), move |index| index % n);
        let sorted = Operand::spare(keys.element(), keys.len());
        let peer = self
            .0
            .of(sorting.cub(&keys, sorted, Some([places, (&indices).into()])), &[&keys.input]);
        let (own, work) =
            (sorting.clone(), Work::moving(keys.len(), input.size() + indices.size()));
        let call = move |device: &Device| {
            with_type!(input.element(), key, Key => with_type!(indices.element(), index, Index => {
                own.sort().indices::<Key, Index>(device, &input.typed()?, &indices.typed()?)
            }))
        };
        let reference = move || {
            let sources = sorting.sources(&keys);
            let within_row = |place: usize| (sources[place] % keys.n) as u128;
            Ok(vec![Expected::exactly(HostArray::from_bits(index_type, keys.shape(), within_row)?)])
        };
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}
