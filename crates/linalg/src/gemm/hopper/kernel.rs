//! Hopper's kernel, and its producer.

use super::consumer::Consumer;
use super::maps::Batches;
use super::ring::Ring;
use super::{GROUP_THREADS, LINE_BYTES, SLAB, Spec};
use crate::gemm::operand::{Corner, Form};
use crate::gemm::output::Output;
use crate::gemm::schedule::Schedule;
use crate::gemm::window::Window;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::bulk::{
    BoxStart, PixelStart, is_elected, load_box, load_box_5d, load_pixels, prefetch_map,
    sync_cluster,
};
use warpsmith_runtime::kernel::instructions::shuffle;
use warpsmith_runtime::kernel::memory::shared_address;
use warpsmith_runtime::kernel::tensor_cores::{declare_sums, resize_registers};
use warpsmith_runtime::kernel::warp_index;
use warpsmith_runtime::launch::BoxMap;

#[cube]
pub(super) fn multiply_in_groups(
    a: &BoxMap,
    b: &BoxMap,
    d: &BoxMap,
    batches: &Batches,
    output: &mut Output,
    schedule: &Schedule,
    #[comptime] spec: Spec,
) {
    let (config, blocks) = comptime!((spec.config, spec.config.blocks_per_cluster()));
    let producer = comptime!(config.groups() * GROUP_THREADS / 32);
    declare_sums(comptime!(config.slabs() * spec.group_product().sums()));
    let memory = Shared::<[u32]>::new_aligned_slice(
        comptime!(config.shared_bytes() as usize / 4),
        1024usize,
    );
    let base = shared_address::<u32>(&memory[0]);
    let barriers = base + comptime!(config.results_offset() + (config.store_kib << 10));
    let mut ring = Ring::new(barriers, comptime!(spec.ring_shape()));
    // From the shuffle the assembler sees that all lanes agree, and keeps the descriptors uniform.
    let warp = shuffle::<u32>(warp_index(), 0u32);
    if (warp == producer) & is_elected() {
        prefetch_map(a);
        prefetch_map(b);
        ring.init();
        if comptime!(spec.sends_boxes()) {
            prefetch_map(d);
        }
    }
    // This block's place in its cluster.
    let down = CUBE_POS_X & comptime!(config.cluster_m - 1);
    let across = (CUBE_POS_X / config.cluster_m) & comptime!(config.cluster_n - 1);
    let (first, clusters) = (CUBE_POS_X / blocks, CUBE_COUNT_X / blocks);
    if comptime!(blocks > 1) {
        sync_cluster()
    } else {
        sync_cube()
    }

    if warp >= producer {
        if comptime!(spec.moves_registers()) {
            resize_registers(40u32, false);
        }
        if (warp == producer) & is_elected() {
            for number in range_stepped(first, schedule.units, clusters) {
                let unit = schedule.unit(number, comptime!(config.cluster_tile()));
                for k in range_stepped(unit.k, unit.k_end, comptime!(spec.depth())) {
                    let barrier = ring.claim();
                    let first = base + ring.stage * comptime!(config.stage_bytes());
                    let of_a = unit.corner(0usize, down * config.tile_m, k);
                    let of_b = unit.corner(1usize, across * config.tile_n, k);
                    load_tile(a, &of_a, batches, first, barrier, across, down, 0usize, spec);
                    let second = first + comptime!(config.tile_m * LINE_BYTES);
                    load_tile(b, &of_b, batches, second, barrier, down, across, 1usize, spec);
                    ring.advance();
                }
            }
        }
    } else {
        if comptime!(spec.moves_registers()) {
            resize_registers(232u32, true);
        }
        let mut consumer = Consumer::new(base, warp, spec);
        for number in range_stepped(first, schedule.units, clusters) {
            let unit = schedule.unit(number, comptime!(config.cluster_tile()));
            consumer.multiply(&mut ring, &unit);
            let (row, column) =
                (unit.row + down * config.tile_m, unit.column + across * config.tile_n);
            consumer.deliver(output, d, unit.layer, row, column);
        }
        consumer.finish();
    }
    // Other blocks may still be arriving at this one's barriers.
    if comptime!(blocks > 1) {
        sync_cluster();
    }
}

/// Starts loading this block's share of a factor's tile into all blocks that need it. It is number
/// `sharer` of those, and they are number `team` in the cluster.
#[cube]
fn load_tile(
    map: &BoxMap,
    corner: &Corner,
    batches: &Batches,
    address: u32,
    barrier: u32,
    sharer: u32,
    team: u32,
    #[comptime] factor: usize,
    #[comptime] spec: Spec,
) {
    let (config, is_k_major) = comptime!((spec.config, spec.product.forms[factor].is_k_major));
    let first_line = sharer * comptime!(spec.factor_box(factor)[1]);
    let blocks = if comptime!(factor == 0) {
        comptime!(1u32 | 1 << config.cluster_m).runtime() << team
    } else {
        3u32.runtime() << (2 * team)
    };
    #[unroll]
    for part in 0..comptime!(if is_k_major { 1 } else { config.tile()[factor] / SLAB }) {
        let target = address + (first_line + comptime!(part * SLAB)) * LINE_BYTES;
        let start = if is_k_major {
            corner.moved(first_line, 0u32)
        } else {
            corner.moved(comptime!(part * SLAB), first_line)
        };
        let (form, multicasts) =
            comptime!((spec.product.forms[factor], config.sharers(factor) > 1));
        let window =
            if comptime!(factor == 0) { &batches.window_of_a } else { &batches.window_of_b };
        #[comptime]
        match window {
            ComptimeOption::Some(window) => {
                load_patches(map, window, &start, target, barrier, blocks, form, multicasts);
            }
            ComptimeOption::None => {
                let at = BoxStart {
                    item: if is_k_major { start.k } else { start.row },
                    line: if is_k_major { start.row } else { start.k },
                    layer: batches.layer(corner.batch, factor),
                };
                load_box(
                    map,
                    &at,
                    target,
                    barrier,
                    blocks,
                    comptime!((multicasts, form.is_streamed)),
                );
            }
        }
    }
}

/// [`load_box`] for patches. No box spans two taps.
#[cube]
fn load_patches(
    map: &BoxMap,
    window: &Window,
    start: &Corner,
    target: u32,
    barrier: u32,
    blocks: u32,
    #[comptime] form: Form,
    #[comptime] multicasts: bool,
) {
    let patching = comptime!(form.patching.unwrap());
    // Rows past the last would name taps that the map does not have.
    let last_slab = (window.tapped - 1) & comptime!(!(SLAB - 1));
    let has_tapped_rows = comptime!(!form.is_k_major && !patching.is_filter);
    let row = if has_tapped_rows { u32::min(start.row, last_slab) } else { start.row };
    let spot = window.spot(row, start.k, form);
    if patching.is_filter {
        let at =
            PixelStart { channel: spot.channel, x: spot.right, y: spot.down, image: spot.image };
        load_box_5d(map, &at, start.batch, target, barrier, blocks, multicasts);
    } else {
        let channel = start.batch * window.channels + spot.channel;
        let at = PixelStart { channel, x: spot.x, y: spot.y, image: spot.image };
        load_pixels(map, &at, (spot.right, spot.down), target, barrier, blocks, multicasts);
    }
}
