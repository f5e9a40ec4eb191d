//! A warpgroup that multiplies: its main loop, and the way of its sums to the output.

use super::ring::Ring;
use super::{GROUP_THREADS, LINE_BYTES, SLAB, Spec, WARP_ROWS};
use crate::gemm::engines::warp_rows;
use crate::gemm::output::{Output, Run, Sum};
use crate::gemm::schedule::Unit;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::bulk::{
    BoxStart, load_shared, publish_shared, store_box, store_shared, swizzled, wait_for_stores,
};
use warpsmith_runtime::kernel::instructions::sync_warp;
use warpsmith_runtime::kernel::lane;
use warpsmith_runtime::kernel::tensor_cores::{
    close_products, describe_factor, open_products, read_sum, start_product, wait_for_products,
};
use warpsmith_runtime::launch::BoxMap;

/// The products that a stage holds along k.
const PRODUCTS: u32 = 4;

#[derive(CubeType)]
pub(super) struct Consumer {
    /// The address of the block's shared memory.
    base: u32,
    warp: u32,
    /// Where the tensor cores' own sums are promoted to, if they are.
    totals: Array<Sum>,
    /// Which of this warp's boxes in shared memory takes the next results.
    next_box: u32,
    #[cube(comptime)]
    spec: Spec,
}

impl Spec {
    /// The columns whose results a warp finishes at once.
    fn batch_columns(self) -> u32 {
        match self.store_bytes {
            0 => 32.min(1 << self.config.tile_n.trailing_zeros()),
            bytes => bytes / self.result_size(),
        }
    }

    /// Each warp's bytes for results, and the boxes that those are. Many pending stores gain nothing.
    fn boxes(self) -> (u32, u32) {
        let bytes = (self.config.store_kib << 10) / (4 * self.config.groups());
        (bytes, (bytes / (WARP_ROWS * self.store_bytes)).min(8))
    }
}

#[cube]
impl Consumer {
    pub fn new(base: u32, warp: u32, #[comptime] spec: Spec) -> Consumer {
        let sums = comptime!(spec.config.slabs() * spec.group_product().sums());
        let totals = Array::<Sum>::new(comptime!(if spec.promotes() { sums as usize } else { 1 }));
        Consumer { base, warp, totals, next_box: 0u32, spec }
    }

    /// The first row, in the block's tile, of one of the warpgroup's slabs.
    fn slab_row(&self, #[comptime] slab: u32) -> u32 {
        (self.warp / 4 * comptime!(self.spec.config.slabs()) + slab) * SLAB
    }

    pub fn multiply(&mut self, ring: &mut Ring, unit: &Unit) {
        let (depth, member) = (comptime!(self.spec.depth()), UNIT_POS_X % GROUP_THREADS);
        if comptime!(self.spec.promotes()) {
            #[unroll]
            for index in 0..self.totals.len() {
                self.totals[index] = Sum::from_int(0);
            }
            for _ in range_stepped(unit.k, unit.k_end, depth) {
                self.start_products(&*ring, 0u32);
                wait_for_products(0u32);
                ring.release(ring.empty_barrier(), member);
                ring.advance();
                #[unroll]
                for index in 0..self.totals.len() {
                    self.totals[index] += Sum::reinterpret(read_sum(comptime!(index as u32)));
                }
            }
        } else {
            // One stage's products are always under way while the last stage is given back.
            self.start_products(&*ring, 0u32);
            for _ in range_stepped(unit.k + depth, unit.k_end, depth) {
                let last = ring.empty_barrier();
                ring.advance();
                self.start_products(&*ring, 1u32);
                wait_for_products(1u32);
                ring.release(last, member);
            }
            wait_for_products(0u32);
            ring.release(ring.empty_barrier(), member);
            ring.advance();
        }
    }

    /// Of the ring's stage. Unless it `adds`, the sums start anew.
    fn start_products(&self, ring: &Ring, #[comptime] adds: u32) {
        let spec = self.spec;
        let (product, slab_bytes) = comptime!((spec.group_product(), SLAB * LINE_BYTES));
        // From one product's ks to the next, in units of 16 bytes.
        let leaps =
            comptime!(product.is_k_major.map(|along| if along { 2 } else { 16 * LINE_BYTES / 16 }));
        let stage = self.base + ring.stage * comptime!(spec.config.stage_bytes());
        let a = describe_factor(stage + self.slab_row(0u32) * LINE_BYTES, slab_bytes);
        let b = describe_factor(stage + comptime!(spec.config.tile_m * LINE_BYTES), slab_bytes);
        ring.wait_until_loaded();
        open_products();
        #[unroll]
        for step in 0..PRODUCTS {
            #[unroll]
            for slab in 0..comptime!(spec.config.slabs()) {
                let own = a + comptime!(step * leaps[0] + slab * slab_bytes / 16);
                let first_sum = comptime!(slab * product.sums());
                start_product(
                    own,
                    b + comptime!(step * leaps[1]),
                    comptime!(adds + step),
                    first_sum,
                    product,
                );
            }
        }
        close_products();
    }

    /// The block's tile starts at `row` and `column`.
    pub fn deliver(
        &mut self,
        output: &mut Output,
        map: &BoxMap,
        layer: u32,
        row: u32,
        column: u32,
    ) {
        let spec = self.spec;
        let (columns, finish) = comptime!((spec.batch_columns(), spec.product.finish));
        #[unroll]
        for slab in 0..comptime!(spec.config.slabs()) {
            let row = row + self.slab_row(slab) + self.warp % 4 * WARP_ROWS;
            #[unroll]
            for batch in 0..comptime!(spec.config.tile_n / columns) {
                let first = comptime!((slab * spec.config.tile_n + batch * columns) / 2);
                let mut sums = Sequence::<Sum>::new();
                #[unroll]
                for index in first..comptime!(first + columns / 2) {
                    if comptime!(spec.promotes()) {
                        sums.push(self.totals[comptime!(index as usize)]);
                    } else {
                        sums.push(Sum::reinterpret(read_sum(index)));
                    }
                }
                let column = column + comptime!(batch * columns);
                let runs = warp_rows(&sums, row, column, 2usize);
                if comptime!(spec.store_bytes == 0) {
                    output.put(layer, &runs, finish);
                } else {
                    let corner = BoxStart { item: column, line: row, layer };
                    let finished = output.finish(layer, &runs, finish);
                    let start = self.fill_box(&finished, &warp_rows(&sums, 0u32, 0u32, 2usize));
                    if comptime!(spec.sends_boxes()) {
                        publish_shared();
                        sync_warp();
                        if lane() == 0 {
                            store_box(map, &corner, start);
                        }
                    } else {
                        sync_warp();
                        store_lines(output, &corner, start, spec);
                    }
                }
            }
        }
    }

    /// Writes the `finished` items of the `runs`, whose places count from the box's. Gives its address.
    fn fill_box(&mut self, finished: &Sequence<Sequence<u32>>, runs: &Sequence<Run>) -> u32 {
        let spec = self.spec;
        let (row_bytes, size) = comptime!((spec.store_bytes, spec.result_size()));
        let (warp_bytes, boxes) = comptime!(spec.boxes());
        let start = self.base
            + comptime!(spec.config.results_offset())
            + self.warp * warp_bytes
            + self.next_box * comptime!(WARP_ROWS * row_bytes);
        self.next_box = select(self.next_box == comptime!(boxes - 1), 0u32, self.next_box + 1);
        // Only the first lane has stores to wait for.
        wait_for_stores(comptime!(boxes - 1));
        sync_warp();
        #[unroll]
        for number in 0..runs.len() {
            let run = runs.index(number);
            let address = start + swizzled(run.row * row_bytes + run.column * size, row_bytes);
            store_shared(address, finished.index(number), comptime!(2 * size as usize));
        }
        start
    }

    /// The shared memory must outlive the stores from it.
    pub fn finish(&self) {
        if comptime!(self.spec.sends_boxes()) {
            wait_for_stores(0u32);
        }
    }
}

/// Stores the box at `start` in chunks, so that the warp writes whole sectors.
#[cube]
fn store_lines(output: &mut Output, corner: &BoxStart, start: u32, #[comptime] spec: Spec) {
    let (row_bytes, size) = comptime!((spec.store_bytes, spec.result_size()));
    #[unroll]
    for turn in 0..comptime!(WARP_ROWS * row_bytes / 16 / 32) {
        let byte = (lane() + comptime!(32 * turn)) * 16;
        let words = load_shared(start + swizzled(byte, row_bytes));
        let (row, column) = (corner.line + byte / row_bytes, corner.item + byte % row_bytes / size);
        output.put_finished(corner.layer, row, column, &words, comptime!((16 / size) as usize));
    }
}
