//! Each item less its neighbour.

use crate::Peers;
use crate::cases::{SEVERAL_TILES, SOME_NUMBERS, TUNED_SIZES, Verified, edge_sizes};
use crate::dispatch::with_type;
use crate::items::{Flow, Items, in_place_axis};
use crate::reference::Number;
use warpsmith::{Device, Result, Side};
use warpsmith_harness::{Axis, Case, CaseSet, Description, Expected, HostArray};
use warpsmith_harness::{Setup, Suite, Trial, Work};
use warpsmith_peers::cub::{Call, Shim};

pub(crate) struct AdjacentDifference(pub Peers);

impl Suite for AdjacentDifference {
    fn describe(&self) -> Description {
        Description::new("adjacent_difference", "Each item less its neighbour; the edge is copied")
            .axes(Items::axes())
            .axes([side_axis(), in_place_axis()])
            .input("items")
            .output("differences")
            .cases(CaseSet::Quick, "n=2^20")
            .cases(CaseSet::Bench, "n=2^27 side=left,right in_place=no,yes")
            .cases(CaseSet::Bench, "n=2^16,2^20,2^24")
            .cases(CaseSet::Bench, "n=2^27 type=u8,f16,f64")
            .cases(CaseSet::Tune, TUNED_SIZES)
            .verify([
                edge_sizes() + " side=left,right in_place=yes",
                "n=2^24+3 side=left,right in_place=yes".into(),
            ])
            .verify_pairwise(
                SEVERAL_TILES,
                &[SOME_NUMBERS, "side=left|right", "in_place=no|yes offset=3"],
            )
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (items, side) = (Items::new("items", case, setup)?, side(case));
        let flow = Flow::new("differences", &items.input, items.element(), case, setup)?;
        let work = Work::moving(items.len(), flow.size());
        let cub = Call::new(Shim::ADJACENT_DIFFERENCE, items.len())
            .input(&items.input.buffer)
            .output(&flow.target);
        let method = format!("DeviceAdjacentDifference::Subtract{side:?}");
        let cub = if case.is("in_place", "yes") {
            cub.way(method, &["IN_PLACE"])
        } else {
            cub.way(method + "Copy", &[])
        };
        let peer = self.0.of(cub, &[&items.input]);

        let call = move |device: &Device| {
            with_type!(flow.source.element(), number, T => {
                let (source, target) = (flow.source.typed::<T>()?, flow.target.typed()?);
                warpsmith::AdjacentDifference::new(side).run(device, &source, &target)
            })
        };
        let reference = move || Ok(vec![differences(items.host(), side, items.len())?]);
        Ok(Trial::new(work, call, reference).peer(peer))
    }
}

pub(crate) fn side_axis() -> Axis {
    Axis::choice("side", &["left", "right"], "which neighbour is subtracted")
}

pub(crate) fn side(case: &Case) -> Side {
    if case.is("side", "left") { Side::Left } else { Side::Right }
}

/// The differences within each `tile` items.
pub(crate) fn differences(items: &HostArray, side: Side, tile: usize) -> Result<Expected> {
    let (element, len) = (items.element(), items.len());
    let item = |index| Number::of(items, index, element);
    let difference = |index: usize| {
        let other = if side == Side::Left { index.wrapping_sub(1) } else { index + 1 };
        let exists = other < len && other / tile == index / tile;
        if exists { item(index).minus(item(other)).bits(element) } else { items.bits(index) }
    };
    HostArray::from_bits(element, items.shape(), difference).map(Expected::equal_to)
}
