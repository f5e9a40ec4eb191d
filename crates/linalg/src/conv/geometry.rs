//! How a filter moves over the images, and which sizes fit each other.

use crate::Tensor;
use crate::gemm::patches::Walk;
use crate::matrix::LONGEST_SIDE;
use warpsmith_runtime::{Result, require};

const SIDES: [&str; 2] = ["height", "width"];

/// Each pair is down, then across.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub padding_after: Option<[usize; 2]>,
    pub dilation: [usize; 2],
    pub groups: usize,
    pub is_flipped: bool,
}

/// In one direction, those pixels of a data gradient that the same taps lead to.
#[derive(Clone, Copy)]
pub(super) struct Phase {
    /// The first of those pixels; the others follow at the convolution's stride.
    pub first: usize,
    pub pixels: usize,
    /// Over the results' gradient, and over the filters; `None` if no tap leads there.
    pub walks: Option<[Walk; 2]>,
}

impl Geometry {
    pub const PLAIN: Self = Self {
        stride: [1; 2],
        padding: [0; 2],
        padding_after: None,
        dilation: [1; 2],
        groups: 1,
        is_flipped: false,
    };

    /// The sides of the results for images and filters with those sides.
    pub fn output_sides(&self, images: [usize; 4], filters: [usize; 4]) -> Result<[usize; 4]> {
        let ([n, h, w, c], [k, r, s, filtered], groups) = (images, filters, self.groups);
        require!(groups != 0, "groups cannot be 0");
        require!(
            c.is_multiple_of(groups),
            "groups is {groups}, which does not divide the images' {c} channels"
        );
        require!(
            k.is_multiple_of(groups),
            "groups is {groups}, which does not divide the {k} filters"
        );
        require!(
            filtered == c / groups,
            "the images have {c} channels and groups is {groups}, so the filters need {}, not {filtered}",
            c / groups
        );
        Ok([n, self.places(0, h, r)?, self.places(1, w, s)?, k])
    }

    fn places(&self, side: usize, len: usize, taps: usize) -> Result<usize> {
        let (name, stride, dilation) = (SIDES[side], self.stride[side], self.dilation[side]);
        require!(stride != 0, "the stride along the {name} cannot be 0");
        require!(dilation != 0, "the dilation along the {name} cannot be 0");
        require!(taps != 0, "the filters' {name} cannot be 0");
        let after = self.padding_after.unwrap_or(self.padding)[side];
        let padded = len.saturating_add(self.padding[side]).saturating_add(after);
        require!(
            padded <= LONGEST_SIDE,
            "with the padding, the images' {name} of {len} passes {LONGEST_SIDE}"
        );
        let reach = (taps - 1).saturating_mul(dilation).saturating_add(1);
        require!(
            reach <= padded,
            "the filters' {name} of {taps} with a dilation of {dilation} covers {reach} pixels, \
             but the images' {name} with the padding is {padded}"
        );
        Ok((padded - reach) / stride + 1)
    }

    /// Checks that images, filters and results fit each other. Each comes with its name.
    pub fn check(&self, [images, filters, (name, results)]: [(&str, Tensor); 3]) -> Result {
        let wanted =
            Tensor { sides: self.output_sides(images.1.sides, filters.1.sides)?, ..results };
        require!(
            results.sides == wanted.sides,
            "{} is {} and {} is {}, so {name} is {wanted}, not {results}",
            images.0,
            images.1,
            filters.0,
            filters.1
        );
        let [_, r, s, c] = filters.1.sides;
        let terms = (r * s).saturating_mul(c.max(results.sides[3] / self.groups));
        require!(
            terms <= LONGEST_SIDE,
            "the taps times the channels of {} pass {LONGEST_SIDE}",
            filters.0
        );
        Ok(())
    }

    /// Over the images, for filters of that height and width and results with those sides.
    pub fn image_walks(&self, filters: [usize; 2], results: [usize; 4]) -> [Walk; 2] {
        [0, 1].map(|side| {
            let (taps, places) = (filters[side], results[1 + side]);
            Walk {
                places,
                origin: -(self.padding[side] as i64),
                stride: if places > 1 { self.stride[side] } else { 1 },
                taps,
                first: 0,
                step: if taps > 1 { self.dilation[side] as i64 } else { 1 },
            }
        })
    }

    /// A walk whose taps are the filter's own, as the convolution takes them.
    pub fn oriented(&self, walk: Walk) -> Walk {
        if self.is_flipped && walk.taps > 1 { walk.reversed() } else { walk }
    }

    /// Cuts one direction of a data gradient, `len` pixels with filters of so many `taps`, into phases.
    ///
    /// Pixel `h` gets tap `t` of place `p` where `h + padding - t·dilation = p·stride`. So the pixels
    /// that are a stride apart share their taps, and their places are neighbours.
    pub fn phases(
        &self,
        side: usize,
        len: usize,
        taps: usize,
    ) -> impl Iterator<Item = Phase> + use<> {
        // Any stride past the padded images leaves one place.
        let stride = self.stride[side].min(2 * LONGEST_SIDE) as i64;
        let dilation = if taps > 1 { self.dilation[side] as i64 } else { 1 };
        let (padding, is_flipped) = (self.padding[side] as i64, self.is_flipped);
        let common = greatest_common_divisor(stride, dilation);
        let (tap_step, place_step) = (stride / common, dilation / common);
        (0..len.min(stride as usize)).map(move |first| {
            let pixels = (len - first).div_ceil(stride as usize);
            let place_times_stride = |tap: i64| first as i64 + padding - tap * dilation;
            let mut latest = (0..taps as i64).rev().take(tap_step as usize);
            // From the last tap back, the places ascend.
            let walks = latest.find(|&tap| place_times_stride(tap) % stride == 0).map(|last| {
                let count = (last / tap_step + 1) as usize;
                let [tap_step, step] = if count > 1 { [tap_step, place_step] } else { [1; 2] };
                let origin = place_times_stride(last) / stride;
                let (first, tap_step) = match is_flipped {
                    false if count > 1 => (last as usize, -tap_step),
                    false => (last as usize, 1),
                    true => (taps - 1 - last as usize, tap_step),
                };
                [
                    Walk { origin, taps: count, step, ..Walk::over(pixels) },
                    Walk { first, step: tap_step, ..Walk::through(count) },
                ]
            });
            Phase { first, pixels, walks }
        })
    }
}

fn greatest_common_divisor(one: i64, other: i64) -> i64 {
    if other == 0 { one } else { greatest_common_divisor(other, one % other) }
}
