//! The stem's kernel.

use super::config::{Shape, StemConfig};
use crate::gemm::engines::{self, Engine};
use crate::gemm::operand::{Form, Item};
use crate::gemm::output::Output;
use crate::gemm::stage::Stage;
use crate::gemm::window::Window;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::memory::store_words;
use warpsmith_runtime::kernel::words::pack;
use warpsmith_runtime::kernel::{Divisor, block_index, warp_index};
use warpsmith_runtime::launch::Specialization;

/// The pixels that a thread has in flight.
const BATCH: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub engine: engines::Spec,
    pub shape: Shape,
    pub config: StemConfig,
    pub lanes: u32,
    /// Whether the filters are those of a data gradient.
    pub has_turned_filters: bool,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.config.warps() * self.lanes
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        Some(self.config.blocks_per_multiprocessor)
    }

    fn bind_types(&self, scope: &Scope) {
        self.engine.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        self.engine.product.finish.shapes()
    }
}

/// Each set of filters has so many `blocks`, which take the `tiles` in turn. An image has so many of
/// those `down` and `across`.
#[cube]
pub(super) fn convolve_stem<E: Engine>(
    x: &[Item],
    images: &Window,
    w: &[Item],
    filters: &Window,
    output: &mut Output,
    blocks: &Divisor,
    down: &Divisor,
    across: &Divisor,
    tiles: u32,
    #[comptime] spec: Spec,
) {
    let (shape, config) = comptime!((spec.shape, spec.config));
    let (tile, (lines, staging)) = comptime!((config.tile(shape), config.image_staging(shape)));
    let mut of_images = Stage::new(staging, lines);
    let mut of_filters =
        Stage::new(comptime!(config.filter_staging(shape)), comptime!(shape.taps[0]));
    let (set, first_tile) = blocks.split(block_index() as u32);
    let first_filter = set * comptime!(tile[2]);
    stage_filters(&mut of_filters, w, filters, first_filter, spec);

    let warp_line = warp_index() / config.warps_n;
    let warp_filter = (warp_index() - warp_line * config.warps_n) * comptime!(spec.engine.rows(1));
    for number in range_stepped(first_tile, tiles, blocks.value) {
        let (strip, column) = across.split(number);
        let (image, row) = down.split(strip);
        let (p, q) = (row * comptime!(tile[0]), column * comptime!(tile[1]));
        let corner = (image, images.down.place(p), images.across.place(q));
        stage_images(&mut of_images, x, images, corner, spec);
        sync_cube();
        for turn in 0..config.lines_per_warp {
            let line = turn * config.warps_m + warp_line;
            let mut engine = E::new(comptime!(spec.engine));
            for tap in 0..comptime!(shape.taps[0]) {
                let a_start = of_images.start(line * comptime!(shape.strides[0]) + tap);
                let b_start = of_filters.start(tap) + of_filters.offset(warp_filter, 0u32);
                E::multiply(&mut engine, &of_images, a_start, &of_filters, b_start);
            }
            // All warps deliver, since that may hold a barrier.
            let height = images.down.places.value;
            let first_row = (image * height + p + line) * across.value * comptime!(tile[1]) + q;
            let first_row = select(p + line < height, first_row, output.rows);
            E::deliver(&engine, output, 0u32, first_row, first_filter + warp_filter);
        }
        sync_cube();
    }
}

/// Of a pixel's channels, padded with zeros.
#[cube]
fn pixel_words(channels: &Sequence<Item>, #[comptime] shape: Shape) -> Sequence<u32> {
    let mut items = Sequence::<Item>::new();
    #[unroll]
    for channel in 0..comptime!(shape.pixel_len() as usize) {
        if comptime!(channel < shape.channels as usize) {
            items.push(channels[channel]);
        } else {
            items.push(Item::from_int(0));
        }
    }
    pack::<Item>(&items)
}

/// Stages the filters from `first` on: a tile for each row of taps, with zeros past its last.
#[cube]
fn stage_filters(
    stage: &mut Stage,
    w: &[Item],
    filters: &Window,
    first: u32,
    #[comptime] spec: Spec,
) {
    let (shape, threads) = comptime!((spec.shape, spec.threads_per_block()));
    let (len, rows) = comptime!((shape.pixel_len(), stage.staging.rows));
    let slots = comptime!(shape.depth() / len);
    let form =
        comptime!(Form { is_k_major: !spec.has_turned_filters, ..spec.engine.product.forms[1] });
    for number in range_stepped(UNIT_POS_X, comptime!(shape.taps[0] * rows * slots), threads) {
        let (line, tap_down) = (number / slots, number / comptime!(slots * rows));
        let (tap_across, row) = (number - line * slots, line - tap_down * rows);
        let k = (tap_down * comptime!(shape.taps[1]) + tap_across) * shape.channels;
        let mut channels = Sequence::<Item>::new();
        #[unroll]
        for channel in 0..shape.channels {
            let address = filters.address_of(first + row, k + channel, form);
            channels.push(address.only_if(tap_across < comptime!(shape.taps[1])).load_one(w));
        }
        let index = stage.start(tap_down) + stage.offset(row, tap_across * len);
        store_words::<Item>(
            &mut stage.items,
            index as usize,
            &pixel_words(&channels, shape),
            comptime!(len as usize),
        );
    }
}

/// Stages a tile whose first pixel is that of the `corner`: an image, y and x.
#[cube]
fn stage_images(
    stage: &mut Stage,
    x: &[Item],
    images: &Window,
    corner: (u32, u32, u32),
    #[comptime] spec: Spec,
) {
    let (shape, threads) = comptime!((spec.shape, spec.threads_per_block()));
    let (len, lines) = comptime!((shape.pixel_len(), spec.config.image_staging(shape).0));
    let per_line = comptime!(stage.staging.room() / len);
    let (pixels, (image, top, left)) = (comptime!(lines * per_line), corner);
    for first in range_stepped(UNIT_POS_X, pixels, comptime!(BATCH * threads)) {
        let mut loaded = Sequence::<Sequence<Item>>::new();
        #[unroll]
        for turn in 0..BATCH {
            let number = first + comptime!(turn * threads);
            let line = number / per_line;
            let mut channels = Sequence::<Item>::new();
            #[unroll]
            for channel in 0..shape.channels {
                let address =
                    images.address(image, top + line, left + (number - line * per_line), channel);
                channels.push(address.only_if(number < pixels).load_one(x));
            }
            loaded.push(channels);
        }
        #[unroll]
        for turn in 0..BATCH {
            let number = first + comptime!(turn * threads);
            if number < pixels {
                let words = pixel_words(loaded.index(comptime!(turn as usize)), shape);
                store_words::<Item>(
                    &mut stage.items,
                    (number * len) as usize,
                    &words,
                    comptime!(len as usize),
                );
            }
        }
    }
}
