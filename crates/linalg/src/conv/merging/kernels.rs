//! The kernels before and after the product of merged groups.

use crate::gemm::job::{Job, Product};
use crate::gemm::operand::{CHUNK_BYTES, Corner, Form, Item, Operand};
use crate::gemm::output::{Output, Run, Sum};
use crate::gemm::window::Window;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::kernel::memory::{fetch_max, load_words};
use warpsmith_runtime::kernel::words::from_words;
use warpsmith_runtime::kernel::{Divisor, block_index, to_value, wait_for_previous_kernel};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{ElementType, parameter_struct};

/// The chunks of the images that a thread has in flight.
const BATCH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Spec {
    product: Product,
    pub threads: u32,
    kernel: Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kernel {
    Spread,
    Mend,
    Keep,
}

impl Spec {
    pub fn of(job: &Job, kernel: Kernel) -> Self {
        let device = job.device.capabilities();
        let threads = (4 * device.lanes).min(device.max_threads_per_block);
        Self { product: job.product(), threads, kernel }
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn ignores_previous_kernel(&self) -> bool {
        self.kernel == Kernel::Mend
    }

    fn bind_types(&self, scope: &Scope) {
        self.product.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        match self.kernel {
            Kernel::Spread => vec![self.product.forms[1].shape()],
            Kernel::Mend => self.product.shapes(),
            Kernel::Keep => self.product.finish.shapes(),
        }
    }
}

/// Where the groups' blocks lie in the merged matrices.
#[derive(CubeType)]
pub(super) struct Diagonal {
    /// The groups of one matrix.
    count: Divisor,
    /// Of one group.
    channels: Divisor,
    filters: Divisor,
    /// The merged channels of a tap, with their padding.
    span: Divisor,
}

parameter_struct!(DiagonalExpand { count, channels, filters, span });

/// For a word of floats: the bits that are all set in one that is not finite, and the lowest of them.
/// The greatest `f32` count too, since rounding to tf32 may make them infinite.
fn infinite_bits(element: ElementType) -> (u32, u32) {
    match element {
        ElementType::E4M3 => (0x7f7f_7f7f, 0x0101_0101),
        ElementType::E5M2 => (0x7c7c_7c7c, 0x0404_0404),
        ElementType::F16 => (0x7c00_7c00, 0x0400_0400),
        ElementType::BF16 => (0x7f80_7f80, 0x0080_0080),
        _ => (0x7f00_0000, 0x0100_0000),
    }
}

#[cube]
fn item_of(operand: &Operand, at: &Corner, #[comptime] form: Form) -> Item {
    from_words::<Item>(&operand.gather(at, 1u32, true, form), 0usize)
}

/// Fills the block-diagonal matrices.
#[cube]
pub(super) fn spread_filters(
    filters: &Operand,
    spread: &mut [Item],
    diagonal: &Diagonal,
    pitch: &Divisor,
    #[comptime] spec: Spec,
) {
    let number = block_index() as u32 * spec.threads + UNIT_POS_X;
    if (number as usize) < spread.len() {
        let (filter, k) = pitch.split(number);
        let (group, row) = diagonal.filters.split(filter);
        let (_matrix, member) = diagonal.count.split(group);
        let (tap, merged) = diagonal.span.split(k);
        let (owner, channel) = diagonal.channels.split(merged);
        let k = tap * diagonal.channels.value + channel;
        let at =
            Corner { batch: group, row, k, k_end: select(owner == member, filters.depth(), 0u32) };
        spread[number as usize] = item_of(filters, &at, comptime!(spec.product.forms[1]));
    }
}

/// Whether this thread's share of the chunks from `start` to `end` has an item that is not finite.
#[cube]
fn meets_infinity(x: &[Item], start: usize, end: usize, #[comptime] spec: Spec) -> bool {
    let element = comptime!(spec.product.forms[0].element);
    let (len, (bits, lowest)) = comptime!((CHUNK_BYTES / element.size(), infinite_bits(element)));
    let (step, mut carried) = (comptime!(spec.threads as usize * len), 0u32.runtime());
    for first in range_stepped(start + UNIT_POS_X as usize * len, end, comptime!(BATCH * step)) {
        #[unroll]
        for turn in 0..BATCH {
            let words = load_words::<Item>(x, usize::min(first + turn * step, end - len), len);
            #[unroll]
            for word in 0..words.len() {
                carried |= (words[word] & bits) + lowest;
            }
        }
    }
    carried & comptime!(bits + lowest) != 0
}

/// The place of a result by its number, among matrices of so many `rows`: its matrix, row and column.
#[cube]
fn place_of(number: usize, rows: u32, output: &Output) -> (u32, u32, u32) {
    let (rows, columns) = (rows as usize, output.columns as usize);
    let line = number / columns;
    ((line / rows) as u32, (line % rows) as u32, (number % columns) as u32)
}

#[cube]
fn put_one(output: &mut Output, place: (u32, u32, u32), sum: Sum, #[comptime] spec: Spec) {
    let (layer, row, column) = place;
    let (mut sums, mut runs) = (Sequence::<Sum>::new(), Sequence::<Run>::new());
    sums.push(sum);
    runs.push(Run { row, column, sums });
    output.put(layer, &runs, comptime!(spec.product.finish));
}

/// How the lines of results are shared out.
#[derive(CubeType)]
pub(super) struct Bands {
    lines: u32,
    of_each_image: u32,
    /// How far the last tap lies below its place.
    reach: u32,
    /// The items of a line of the images.
    line_len: usize,
    groups: usize,
}

parameter_struct!(BandsExpand { lines, of_each_image, reach, line_len, groups });

/// If its band meets a pixel that is not finite, a block computes each result from its own group's.
#[cube]
pub(super) fn mend_bands(
    images: &Operand,
    filters: &Operand,
    output: &mut Output,
    window: &Window,
    bands: &Bands,
    #[comptime] spec: Spec,
) {
    let (of_images, of_filters) = comptime!((spec.product.forms[0], spec.product.forms[1]));
    let (block, down, width) = (block_index() as u32, &window.down, window.across.places.value);
    let (image, first) = (block / bands.of_each_image, block % bands.of_each_image * bands.lines);
    let lines = u32::min(bands.lines, down.places.value - first);
    let top = clamp(down.place(first) as i32, 0, down.len as i32) as usize;
    let bottom = clamp((down.place(first + lines - 1) + bands.reach + 1) as i32, 0, down.len as i32)
        as usize;
    let above = image as usize * down.len as usize;

    let mut flag = Shared::<[u32]>::new_slice(1usize);
    if UNIT_POS_X == 0 {
        flag[0] = 0u32;
    }
    sync_cube();
    if meets_infinity(
        &images.items,
        (above + top) * bands.line_len,
        (above + bottom) * bands.line_len,
        spec,
    ) {
        fetch_max::<u32>(&mut flag, 0usize, 1u32);
    }
    sync_cube();
    if flag[0] != 0 {
        wait_for_previous_kernel();
        let (first_row, k_end) = ((image * down.places.value + first) * width, filters.depth());
        let results = bands.groups * (lines * width) as usize * output.columns as usize;
        for number in range_stepped(UNIT_POS_X as usize, results, comptime!(spec.threads as usize))
        {
            let (batch, within, column) = place_of(number, lines * width, &*output);
            let row = first_row + within;
            let mut sum = Sum::from_int(0);
            for k in 0..k_end {
                let pixel = item_of(images, &Corner { batch, row, k, k_end }, of_images);
                let weight = item_of(filters, &Corner { batch, row: column, k, k_end }, of_filters);
                sum += to_value::<Item, Sum>(pixel, comptime!(of_images.element))
                    * to_value::<Item, Sum>(weight, comptime!(of_filters.element));
            }
            put_one(output, (batch, row, column), sum, spec);
        }
    }
}

/// The `sums` are matrices of so many `rows`, each a tap and a merged channel.
#[cube]
pub(super) fn keep_diagonal(
    sums: &[Sum],
    output: &mut Output,
    diagonal: &Diagonal,
    results: usize,
    rows: usize,
    #[comptime] spec: Spec,
) {
    let number = block_index() * comptime!(spec.threads as usize) + UNIT_POS_X as usize;
    if number < results {
        let (group, row, column) = place_of(number, output.rows, &*output);
        let (matrix, member) = diagonal.count.split(group);
        let (tap, channel) = diagonal.channels.split(row);
        let merged_row = tap * diagonal.span.value + member * diagonal.channels.value + channel;
        let columns = (diagonal.count.value * diagonal.filters.value) as usize;
        let line = matrix as usize * rows + merged_row as usize;
        let sum = sums[line * columns + (member * diagonal.filters.value + column) as usize];
        put_one(output, (group, row, column), sum, spec);
    }
}
