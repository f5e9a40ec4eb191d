//! Hopper's kernel, and its producer.

use super::consumer::Consumer;
use super::ring::Ring;
use super::{Batches, GROUP_THREADS, LINE_BYTES, SLAB, Spec};
use crate::gemm::operand::Corner;
use crate::gemm::output::Output;
use crate::gemm::schedule::Schedule;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::bulk::{BoxStart, is_elected, load_box, prefetch_map, sync_cluster};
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
        if comptime!(spec.store_bytes != 0) {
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
        let at = BoxStart {
            item: if is_k_major { corner.k } else { corner.row + comptime!(part * SLAB) },
            line: first_line + if is_k_major { corner.row } else { corner.k },
            layer: batches.layer(corner.batch, factor),
        };
        let target = address + (first_line + comptime!(part * SLAB)) * LINE_BYTES;
        load_box(
            map,
            &at,
            target,
            barrier,
            blocks,
            comptime!((config.sharers(factor) > 1, spec.product.forms[factor].is_streamed)),
        );
    }
}
