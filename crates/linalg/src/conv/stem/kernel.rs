//! The stem's kernel.

use super::config::{Shape, StemConfig};
use crate::gemm::engines::{self, Engine, woven_column};
use crate::gemm::operand::{Form, Item};
use crate::gemm::output::Output;
use crate::gemm::stage::{Stage, Staging};
use crate::gemm::window::{Address, Window};
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::memory::store_words;
use warpsmith_runtime::kernel::words::pack;
use warpsmith_runtime::kernel::{Divisor, block_index, warp_index};
use warpsmith_runtime::launch::Specialization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    pub engine: engines::Spec,
    pub shape: Shape,
    pub config: StemConfig,
    pub lanes: u32,
    /// Whether the filters are those of a data gradient.
    pub has_turned_filters: bool,
}

impl Spec {
    /// How many of its `pixels` a thread has in flight. They take the sums' registers.
    fn batch(self, pixels: u32) -> u32 {
        let sums = self.config.sums(self.shape, self.lanes);
        let most = if self.lanes < 32 { 4 } else { ((sums + 16) / self.shape.channels).max(4) };
        pixels.div_ceil(pixels.div_ceil(most))
    }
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
    fill(&mut of_filters, w, filters, (first_filter, 0u32, 0u32), true, spec);

    let warp_line = warp_index() / config.warps_n;
    let warp_filter = (warp_index() - warp_line * config.warps_n) * comptime!(spec.engine.rows(1));
    for number in range_stepped(first_tile, tiles, blocks.value) {
        let (strip, column) = across.split(number);
        let (image, row) = down.split(strip);
        let (p, q) = (row * comptime!(tile[0]), column * comptime!(tile[1]));
        let corner = (image, images.down.place(p), images.across.place(q));
        fill(&mut of_images, x, images, corner, false, spec);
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

/// Of the first channel of a pixel of the stage. The filters have a tile for each row of
/// taps, with zeros past its last.
#[cube]
fn source_of(
    window: &Window,
    corner: (u32, u32, u32),
    line: u32,
    slot: u32,
    #[comptime] staging: Staging,
    #[comptime] is_filter: bool,
    #[comptime] spec: Spec,
) -> Address {
    let (shape, (first, top, left)) = (comptime!(spec.shape), corner);
    if is_filter {
        let form = comptime!(Form {
            is_k_major: !spec.has_turned_filters,
            ..spec.engine.product.forms[1]
        });
        let (tap_down, row) = (line / staging.rows, line % staging.rows);
        let filter = first + if comptime!(spec.engine.is_woven) { woven_column(row) } else { row };
        let k = (tap_down * comptime!(shape.taps[1]) + slot) * shape.channels;
        window.address_of(filter, k, form).only_if(slot < comptime!(shape.taps[1]))
    } else {
        window.address(first, top + line, left + slot, 0u32)
    }
}

/// Stages the filters, or a tile of the images. The `corner` is the first filter or image, y and x.
#[cube]
fn fill(
    stage: &mut Stage,
    items: &[Item],
    window: &Window,
    corner: (u32, u32, u32),
    #[comptime] is_filter: bool,
    #[comptime] spec: Spec,
) {
    let (shape, threads, staging) =
        comptime!((spec.shape, spec.threads_per_block(), stage.staging));
    let tiles =
        comptime!(if is_filter { shape.taps[0] } else { spec.config.image_staging(shape).0 });
    let len = comptime!(shape.pixel_len());
    let per_line = comptime!((if is_filter { staging.pitch } else { staging.room() }) / len);
    let lines = comptime!(tiles * staging.room() / len / per_line);
    // A thread takes a line of the filters or a column of the images, whose pixels share most of their addresses.
    let (strands, steps) = comptime!(if is_filter { (lines, per_line) } else { (per_line, lines) });
    let (leap, pace) = comptime!(if is_filter { (per_line, 1u32) } else { (1u32, per_line) });
    let batch = comptime!(spec.batch(steps));
    let is_turned = comptime!(is_filter && spec.has_turned_filters);
    let channel_stride = if is_turned { window.image_stride } else { window.channel_stride };
    for strand in range_stepped(UNIT_POS_X, strands, threads) {
        for first in range_stepped(0u32, steps, batch) {
            let mut loaded = Sequence::<Sequence<Item>>::new();
            #[unroll]
            for turn in 0..batch {
                let step = u32::min(first + turn, comptime!(steps - 1));
                let (line, slot) =
                    (select(is_filter, strand, step), select(is_filter, step, strand));
                let pixel = source_of(window, corner, line, slot, staging, is_filter, spec);
                let mut channels = Sequence::<Item>::new();
                #[unroll]
                for channel in 0..comptime!(shape.channels as usize) {
                    let index = pixel.index + channel * channel_stride;
                    channels.push(Address { index, exists: pixel.exists }.load_one(items));
                }
                loaded.push(channels);
            }
            #[unroll]
            for turn in 0..batch {
                if first + turn < steps {
                    let words = pixel_words(loaded.index(comptime!(turn as usize)), shape);
                    let index = ((strand * leap + (first + turn) * pace) * len) as usize;
                    store_words::<Item>(&mut stage.items, index, &words, comptime!(len as usize));
                }
            }
        }
    }
}
