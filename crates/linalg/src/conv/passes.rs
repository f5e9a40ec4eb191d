//! The three passes as products of patches.
//!
//! | Pass | Rows | Columns | k |
//! |---|---|---|---|
//! | Forward | pixels of y | filters | taps and channels |
//! | Data gradient, for each [phase](Geometry::phases) | its pixels of dx | channels | its taps, and filters |
//! | Weight gradient | taps and channels | filters | pixels of dy |

use super::arrange::{Rearrangement, with_copies};
use super::geometry::Geometry;
use super::results::Results;
use super::{depthwise, stem};
use crate::gemm::factor::Factor;
use crate::gemm::patches::{Patches, Walk};
use crate::gemm::target::Target;
use crate::gemm::{hopper, split};
use crate::matrix::LONGEST_SIDE;
use crate::{Class, Gemm, Tensor};
use warpsmith_runtime::{Device, ElementType, Result};

/// Hopper's class is still expected to win if only this share of each step holds channels.
const LEAST_FILL: usize = 4;

/// A checked call, without its tensors. The passes get none that is empty.
pub(super) struct Call<'a> {
    pub device: &'a Device,
    pub gemm: &'a Gemm<'a>,
    pub geometry: &'a Geometry,
}

pub(super) fn forward(call: &Call, [x, w]: [Tensor; 2], results: Results) -> Result {
    let (geometry, [_, r, s, _]) = (call.geometry, w.sides);
    let places = geometry.image_walks([r, s], results.sides());
    let taps = [r, s].map(|taps| geometry.oriented(Walk::through(taps)));
    if call.is_depthwise(&w) {
        return call.with_depthwise_filters(x, w, &results, |x, w| {
            depthwise::correlate(
                call.device,
                &Patches::new(x, places, 3, 1),
                &filters(w, taps, 3, 1),
                results,
            )
        });
    }
    call.with_channels_last([x, w], |[x, w]| {
        let groups = geometry.groups;
        call.correlate(Patches::new(x, places, 3, groups), filters(w, taps, 0, groups), results)
    })
}

pub(super) fn data_gradient(call: &Call, [dy, w]: [Tensor; 2], results: Results) -> Result {
    let (groups, taps) = (call.geometry.groups, [w.sides[1], w.sides[2]]);
    if call.is_depthwise(&w) {
        return call.with_depthwise_filters(dy, w, &results, |dy, w| {
            call.for_each_phase(taps, results, |places, taps, results| {
                depthwise::correlate(
                    call.device,
                    &Patches::new(dy, places, 3, 1),
                    &filters(w, taps, 3, 1),
                    results,
                )
            })
        });
    }
    // Warpgroup products transpose only 16-bit items, so other filters are copied with k along their lines.
    let is_swapped = call.has_group_products(w.element()) && w.element().size() != 2;
    let w = if is_swapped { w.permuted([3, 1, 2, 0]).tidied() } else { w };
    call.with_channels_last([dy, w], |[dy, w]| {
        call.for_each_phase(taps, results, |places, taps, results| {
            let of_groups = filters(w, taps, if is_swapped { 3 } else { 0 }, groups);
            let w = Patches { is_turned: !is_swapped, ..of_groups };
            call.correlate(Patches::new(dy, places, 3, groups), w, results)
        })
    })
}

pub(super) fn weight_gradient(call: &Call, [x, dy]: [Tensor; 2], results: Results) -> Result {
    let (geometry, sides @ [_, r, s, _]) = (call.geometry, results.sides());
    let places = geometry.image_walks([r, s], dy.sides);
    let pixels = [dy.sides[1], dy.sides[2]].map(Walk::over);
    if call.is_depthwise(&Tensor { sides, ..x }) {
        let [x, dy] =
            [(x, places), (dy, pixels)].map(|(own, walks)| Patches::new(own, walks, 3, 1));
        let results = results.permuted([3, 1, 2, 0]);
        return depthwise::weight_gradient(call.device, [&x, &dy], geometry.is_flipped, results);
    }
    call.with_channels_last([x, dy], |[x, dy]| {
        let turned = |own, walks| Patches {
            is_turned: true,
            ..Patches::new(own, walks, 3, geometry.groups)
        };
        let (x, dy) = (turned(x, places.map(|walk| geometry.oriented(walk))), turned(dy, pixels));
        let results = results.permuted([1, 2, 3, 0]);
        let padded = Patches { span: call.span_for_hopper(&x), ..x };
        let is_padded = call.suits_hopper([&padded, &dy]);
        let x = if is_padded { padded } else { x };
        call.multiply([&x, &dy], results.target(x.span, geometry.groups)?)
    })
}

fn filters<'a>(whole: Tensor<'a>, taps: [Walk; 2], grouped: usize, groups: usize) -> Patches<'a> {
    Patches { is_filter: true, ..Patches::new(whole, taps, grouped, groups) }
}

impl Call<'_> {
    /// For sums that are all zero.
    pub fn add_nothing(&self, results: Results) -> Result {
        split::finish_nothing(self.device, &results.target(results.sides()[2], 1)?)
    }

    fn is_depthwise(&self, filters: &Tensor) -> bool {
        let [count, _, taps_across, channels] = filters.sides;
        let has_one_each = channels == 1 && count == self.geometry.groups && count > 1;
        has_one_each && taps_across <= depthwise::MOST_TAPS_ACROSS && self.gemm.is_automatic()
    }

    /// Whether Hopper's class may be taken for such items.
    fn has_group_products(&self, element: ElementType) -> bool {
        let may = [Class::Automatic, Class::Hopper, Class::Skinny, Class::Unaligned]
            .contains(&self.gemm.class);
        let has_cores =
            element.size() < 4 || (element == ElementType::F32 && self.gemm.allows_tf32);
        may && has_cores && hopper::is_there(self.device)
    }

    fn with_channels_last(
        &self,
        tensors: [Tensor; 2],
        then: impl FnOnce([Tensor; 2]) -> Result,
    ) -> Result {
        let alignment_matters = self.has_group_products(tensors[0].element());
        let copies = tensors.each_ref().map(|tensor| Rearrangement::of(tensor, alignment_matters));
        with_copies(self.device, tensors, copies, then)
    }

    /// Calls `then` with the images, and with the filters as the channels of one filter.
    fn with_depthwise_filters(
        &self,
        images: Tensor,
        filters: Tensor,
        results: &Results,
        then: impl FnOnce(Tensor, Tensor) -> Result,
    ) -> Result {
        let filter = filters.permuted([3, 1, 2, 0]).tidied();
        // Otherwise the lanes of a warp share a channel, and so each of its weights.
        let copy = Rearrangement::of(&filter, true).filter(|_| results.has_channels_last());
        with_copies(self.device, [images, filter], [None, copy], |[images, filter]| {
            then(images, filter)
        })
    }

    /// Calls `pass` with each phase's walks over dy, its walks over the filters, and its part of dx.
    fn for_each_phase(
        &self,
        taps: [usize; 2],
        results: Results,
        pass: impl Fn([Walk; 2], [Walk; 2], Results) -> Result,
    ) -> Result {
        let phases =
            |side: usize| self.geometry.phases(side, results.sides()[1 + side], taps[side]);
        let mut pairs = phases(0).flat_map(|down| phases(1).map(move |across| [down, across]));
        pairs.try_for_each(|pair @ [down, across]| {
            let subset =
                [pair.map(|own| own.first), pair.map(|own| own.pixels), self.geometry.stride];
            results.with_subset(subset, |results| match down.walks.zip(across.walks) {
                Some((down, across)) => pass([down[0], across[0]], [down[1], across[1]], results),
                None => self.add_nothing(results),
            })
        })
    }

    /// Multiplies each place's patch with each filter.
    fn correlate(&self, images: Patches, filters: Patches, results: Results) -> Result {
        let filters = Patches { span: images.span, ..filters };
        let target = results.target(results.sides()[2], images.groups)?;
        let job = self.gemm.job(self.device, [&images, &filters].map(Factor::Patches), target)?;
        if let Some(stem) = stem::Stem::of(&job).filter(|_| self.gemm.is_automatic()) {
            return stem.launch(&results);
        }
        let span = self.span_for_hopper(&images);
        let padded = [images, filters].map(|own| Patches { span, ..own });
        let factors = if self.suits_hopper(padded.each_ref()) { padded } else { [images, filters] };
        self.multiply(factors.each_ref(), target)
    }

    /// One with which no step spans two taps, unless that would waste too much.
    fn span_for_hopper(&self, images: &Patches) -> usize {
        let step = hopper::LINE_BYTES as usize / images.tensor.element().size();
        let span = images.channels().next_multiple_of(step);
        let pays = span <= LEAST_FILL * images.channels() || self.gemm.class == Class::Hopper;
        let is_needed = images.taps() > 1 && images.taps() * span <= LONGEST_SIDE;
        if is_needed && pays { span } else { images.channels() }
    }

    fn suits_hopper(&self, factors: [&Patches; 2]) -> bool {
        self.has_group_products(factors[0].tensor.element())
            && hopper::check_factors(&factors.map(Factor::of)).is_ok()
    }

    fn multiply(&self, factors: [&Patches; 2], target: Target) -> Result {
        self.gemm.job(self.device, factors.map(Factor::of), target)?.run()
    }
}
