//! The three passes as products of patches.
//!
//! | Pass | Rows | Columns | k |
//! |---|---|---|---|
//! | Forward | pixels of y | filters | taps and channels |
//! | Data gradient, for each [phase](Geometry::phases) | its pixels of dx | channels | its taps, and filters |
//! | Weight gradient | taps and channels | filters | pixels of dy |

use super::arrange::{Rearrangement, with_copies};
use super::depthwise::Group;
use super::geometry::Geometry;
use super::results::Results;
use super::widen::with_wide_pixels;
use super::{depthwise, merging, stem};
use crate::gemm::factor::Factor;
use crate::gemm::job::Job;
use crate::gemm::operand::CHUNK_BYTES;
use crate::gemm::patches::{Patches, Walk};
use crate::gemm::target::Target;
use crate::gemm::{hopper, split};
use crate::matrix::LONGEST_SIDE;
use crate::{Class, Gemm, Tensor};
use std::cmp::Reverse;
use warpsmith_runtime::{Device, ElementType, Result};

/// Hopper's class is still expected to win if only this share of each step holds channels.
const LEAST_FILL: usize = 4;
/// The bytes of a step of the other classes, as far as merging groups goes.
const NARROW_STEP_BYTES: usize = 32;
/// Fewer places do not repay a copy of the filters.
const MANY_PLACES: usize = 2048;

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
    if let Some(group) = call.direct_group([&x, &w], &results, false) {
        return call.with_direct_filters([x, w], group, &results, |x, w| {
            let (x, w) = (Patches::new(x, places, 3, 1), filters(w, taps, 3, 1));
            depthwise::correlate(call.device, [&x, &w], group, results)
        });
    }
    // Plain multiply-adds read many filters of one k.
    let has_many_places = x.sides[0] * places[0].places * places[1].places >= MANY_PLACES;
    let is_swapped =
        w.element() == ElementType::F32 && !call.gemm.allows_tf32 && has_many_places && r * s > 1;
    let w = if is_swapped { w.permuted([3, 1, 2, 0]).tidied() } else { w };
    call.with_channels_last([x, w], |[x, w]| {
        let of_groups = filters(w, taps, if is_swapped { 3 } else { 0 }, geometry.groups);
        let w = Patches { is_turned: is_swapped, ..of_groups };
        call.correlate(Patches::new(x, places, 3, geometry.groups), w, results)
    })
}

pub(super) fn data_gradient(call: &Call, [dy, w]: [Tensor; 2], results: Results) -> Result {
    let (groups, taps) = (call.geometry.groups, [w.sides[1], w.sides[2]]);
    if let Some(group) = call.direct_group([&dy, &w], &results, true) {
        return call.with_direct_filters([dy, w], group, &results, |dy, w| {
            call.for_each_phase(taps, results, |places, taps, results| {
                let (dy, w) = (Patches::new(dy, places, 3, 1), filters(w, taps, 3, 1));
                depthwise::correlate(call.device, [&dy, &w], group, results)
            })
        });
    }
    // Warpgroup products transpose only aligned lines of 16-bit items, so other filters are copied with k
    // along their lines.
    let can_turn =
        w.element().size() == 2 && (groups > 1 || w.sides[3].is_multiple_of(CHUNK_BYTES / 2));
    let is_swapped = call.has_group_products(w.element()) && !can_turn;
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
    let (groups, results) = (geometry.groups, results.permuted([1, 2, 3, 0]));
    let sum_products = |x: Tensor| {
        call.with_channels_last([x, dy], |[x, dy]| {
            let turned =
                |own, walks| Patches { is_turned: true, ..Patches::new(own, walks, 3, groups) };
            let (x, dy) =
                (turned(x, places.map(|walk| geometry.oriented(walk))), turned(dy, pixels));
            if let Some(count) =
                call.groups_to_merge(&x, sides[0]).filter(|_| dy.has_adjacent_groups())
            {
                let job =
                    call.job([&x, &dy].map(Factor::Patches), results.target(x.span, groups)?)?;
                let dy = dy.merged(count);
                return merging::weight_gradient(&job, [&call.padded(x.merged(count), &dy), &dy]);
            }
            let x = call.padded(x, &dy);
            call.job([&x, &dy].map(Factor::of), results.target(x.span, groups)?)?.run()
        })
    };
    if groups == 1 && r * s > 1 && call.gemm.is_automatic() {
        with_wide_pixels(call.device, x, sum_products)
    } else {
        sum_products(x)
    }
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

    /// The groups, if the [`depthwise`] kernel takes them.
    fn direct_group(
        &self,
        tensors: [&Tensor; 2],
        results: &Results,
        is_turned: bool,
    ) -> Option<Group> {
        if self.is_depthwise(tensors[1]) {
            return Some(Group::SINGLE);
        }
        let channels = depthwise::narrow_group(tensors, self.geometry.groups)?;
        (results.has_channels_last() && self.gemm.is_automatic())
            .then_some(Group { channels, is_turned })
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

    /// Calls `then` with the images and the filters. Depthwise ones become the channels of one filter.
    fn with_direct_filters(
        &self,
        [images, filters]: [Tensor; 2],
        group: Group,
        results: &Results,
        then: impl FnOnce(Tensor, Tensor) -> Result,
    ) -> Result {
        if group != Group::SINGLE {
            return then(images, filters);
        }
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
        // They overlap, so those with the most taps start first.
        let [down, across] = [0, 1].map(|side| {
            let mut phases =
                Vec::from_iter(self.geometry.phases(side, results.sides()[1 + side], taps[side]));
            phases.sort_by_key(|phase| Reverse(phase.walks.map(|walks| walks[0].taps)));
            phases
        });
        let pairs = down.iter().flat_map(|&down| across.iter().map(move |&across| [down, across]));
        pairs.enumerate().try_for_each(|(number, pair @ [down, across])| {
            let subset =
                [pair.map(|own| own.first), pair.map(|own| own.pixels), self.geometry.stride];
            results.independent(number != 0).with_subset(subset, |results| {
                match down.walks.zip(across.walks) {
                    Some((down, across)) => {
                        pass([down[0], across[0]], [down[1], across[1]], results)
                    }
                    None => self.add_nothing(results),
                }
            })
        })
    }

    /// Multiplies each place's patch with each filter.
    fn correlate(&self, images: Patches, filters: Patches, results: Results) -> Result {
        let filters = Patches { span: images.span, ..filters };
        let target = results.target(results.sides()[2], images.groups)?;
        let job = self.job([&images, &filters].map(Factor::Patches), target)?;
        if let Some(stem) = stem::Stem::of(&job).filter(|_| self.gemm.is_automatic()) {
            return stem.launch(&results);
        }
        if let Some(count) =
            self.groups_to_merge(&images, results.sides()[3]).filter(|_| !target.is_in_place())
        {
            let merged = images.merged(count);
            let target = results.target(results.sides()[2], merged.groups)?;
            return merging::correlate(&job, &self.padded(merged, &merged), target);
        }
        let images = self.padded(images, &filters);
        let filters = Patches { span: images.span, ..filters };
        self.job([&images, &filters].map(Factor::of), target)?.run()
    }

    fn groups_to_merge(&self, images: &Patches, filters: usize) -> Option<usize> {
        let is_hopper = self.has_group_products(images.tensor.element());
        let step_bytes = if is_hopper { hopper::LINE_BYTES as usize } else { NARROW_STEP_BYTES };
        merging::count_for(images, filters, step_bytes).filter(|_| self.gemm.is_automatic())
    }

    /// The images with the span that Hopper's class needs, if it then takes them and the `other` factor.
    fn padded<'b>(&self, images: Patches<'b>, other: &Patches) -> Patches<'b> {
        let padded = Patches { span: self.span_for_hopper(&images), ..images };
        // Filters, and the images themselves, get the same span.
        let other =
            Patches { span: if other.taps() > 1 { padded.span } else { other.span }, ..*other };
        if self.suits_hopper([&padded, &other]) { padded } else { images }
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

    fn job<'b>(&'b self, factors: [Factor<'b>; 2], target: Target<'b>) -> Result<Job<'b>> {
        self.gemm.job(self.device, factors, target)
    }
}
