//! Copying a factor into aligned lines, and if need be transposing it.

use super::factor::Factor;
use super::job::Job;
use super::loader::{Loader, Share, place_of};
use super::operand::{CHUNK_BYTES, Corner, Form, Item, Operand};
use super::stage::{Stage, Staging};
use super::target::Target;
use crate::Matrix;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::any::Any;
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::kernel::memory::{load_words, store_words};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Capabilities, Device, RawBuffer, Result};

/// Lines start on whole cache lines, from which the copy engine loads fastest.
const LINE_ALIGNMENT: usize = 128;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct PackConfig {
    /// A block reads so many items of so many of the factor's lines.
    items: u32,
    lines: u32,
}

impl Config for PackConfig {
    const KERNEL: &str = "gemm_pack";

    /// The problem has a second type if the copy is transposed.
    fn generic(_: &Capabilities, problem: &Problem) -> Self {
        let size = problem.element.size() as u32;
        let items = if problem.second.is_none() { 512 / size } else { 128 / size.min(2) };
        Self { items, lines: (16 << 10) / size / items }
    }

    fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
        let with_lines = |items| [16, 32, 64, 128].map(|lines| Self { items, lines });
        [32, 64, 128, 256, 512].into_iter().flat_map(with_lines).collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        let are_whole = [self.items, self.lines]
            .iter()
            .all(|side| side.is_power_of_two() && (16..=512).contains(side));
        let most = (device.max_shared_bytes / 2).min(64 << 10);
        let fits = are_whole && (self.items * self.lines) as usize * problem.element.size() <= most;
        fits.then_some(())
            .ok_or(format!("the sides are powers of two from 16 to 512, for {most} bytes at most"))
    }
}

/// The copy of a factor that is to be made.
#[derive(Clone, Copy)]
pub(crate) struct Packing<'a> {
    pub source: Matrix<'a>,
    pub is_k_major: bool,
}

/// Whether the factor needs no copy: it is aligned, and k-major or not if that is `wanted`.
#[inline]
pub(super) fn suits(factor: &Factor, wanted: Option<bool>) -> bool {
    let Factor::Matrix(matrix) = factor else { return true };
    let (lines, _, stride) = matrix.lines();
    let repeats_a_line = lines > 1 && stride == 0;
    matrix.is_aligned_to(CHUNK_BYTES)
        && wanted.is_none_or(|wanted| wanted == matrix.is_row_major())
        && !repeats_a_line
}

/// The copies after which both factors [suit](suits).
pub(super) fn needed<'a>(job: &Job<'a>, wanted: Option<bool>) -> [Option<Packing<'a>>; 2] {
    let packing = |factor: &Factor<'a>| {
        let source = factor.matrix().filter(|_| !suits(factor, wanted))?;
        Some(Packing { source, is_k_major: wanted.unwrap_or(source.is_row_major()) })
    };
    [packing(&job.factors[0]), packing(&job.factors[1])]
}

/// Makes those copies, and calls `launch` with the job on them.
pub(super) fn with_aligned(job: &Job, wanted: Option<bool>, launch: fn(&Job) -> Result) -> Result {
    let copies = needed(job, wanted);
    if copies.iter().all(Option::is_none) {
        return launch(job);
    }
    with_copies(job.device, copies, |copies| {
        let factors =
            [0, 1].map(|factor| copies[factor].map_or(job.factors[factor], Factor::Matrix));
        launch(&Job { factors, target: Target { is_independent: false, ..job.target }, ..*job })
    })
}

/// Makes the copies in scratch memory, and calls `then` with them.
pub(crate) fn with_copies(
    device: &Device,
    copies: [Option<Packing>; 2],
    then: impl FnOnce([Option<Matrix>; 2]) -> Result,
) -> Result {
    if copies.iter().all(Option::is_none) {
        return then([None; 2]);
    }
    let (_scratch, rooms) = device.scratch(copies.map(|copy| copy.map_or(0, Packing::bytes)))?;
    let [a, b] = [0, 1].map(|number| {
        copies[number].map(|copy| rooms[number].reinterpret(copy.source.element())).transpose()
    });
    let rooms = [a?, b?];
    let [a, b] = [0, 1].map(|number| {
        copies[number]
            .zip(rooms[number].as_ref())
            .map(|(copy, room)| copy.copy(device, room))
            .transpose()
    });
    then([a?, b?])
}

impl Packing<'_> {
    /// The copy's lines, and the items from each to the next.
    fn lines(self) -> (usize, usize) {
        let (along, sides) = (usize::from(self.is_k_major), self.source.sides);
        (
            sides[1 - along],
            sides[along].next_multiple_of(LINE_ALIGNMENT / self.source.element().size()),
        )
    }

    fn count(self) -> usize {
        if self.source.batch_stride == 0 { 1 } else { self.source.count }
    }

    pub fn bytes(self) -> usize {
        let (lines, pitch) = self.lines();
        self.count() * lines * pitch * self.source.element().size()
    }

    /// Queues the copy into `room`, which has its bytes and type.
    fn copy<'b>(self, device: &Device, room: &'b RawBuffer) -> Result<Matrix<'b>> {
        let (form, [rows, depth]) = (Form::of(&self.source), self.source.sides);
        let turned = (self.is_k_major != form.is_k_major).then_some(form.element);
        let problem = Problem::new(form.element, turned, room.len());
        let PackConfig { items: long, lines: short } = device.config(problem)?;
        let [tile_rows, tile_depth] = if form.is_k_major { [short, long] } else { [long, short] };
        let threads =
            (8 * device.capabilities().lanes).min(device.capabilities().max_threads_per_block);
        let read = Share {
            form: Form { is_streamed: true, ..form },
            rows: tile_rows,
            parts: 1,
            depth: tile_depth,
            threads,
        };
        let spec = Spec {
            read,
            written: Share { form: Form { is_k_major: self.is_k_major, ..form }, ..read },
        };
        let tiles = [rows.div_ceil(tile_rows as usize), depth.div_ceil(tile_depth as usize)];
        let (lines, pitch) = self.lines();
        let arguments = (
            Factor::Matrix(self.source),
            room,
            lines * pitch,
            pitch,
            tiles[0],
            tiles[1],
            depth as u32,
        );
        // SAFETY: the loader stays within the factor, and each chunk written within a line's pitch.
        unsafe {
            device.launch(pack_tiles::expand, self.count() * tiles[0] * tiles[1], arguments, spec)
        }?;
        let copy = if self.is_k_major {
            Matrix::row_major(room, rows, depth)
        } else {
            Matrix::column_major(room, rows, depth)
        };
        Ok(copy.leading(pitch).batch(self.count(), lines * pitch))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    read: Share,
    written: Share,
}

impl Spec {
    /// The items after each line of the stage.
    fn padding(self) -> u32 {
        let form = self.written.form;
        // Transposed items are written one by one, and lines a word longer spread them over the banks.
        let bytes = if form.is_k_major == self.read.form.is_k_major { CHUNK_BYTES } else { 4 };
        bytes.div_ceil(form.element.size()) as u32
    }

    fn staging(self) -> Staging {
        let Share { form, rows, depth, .. } = self.written;
        Staging::padded(rows, depth, form.is_k_major, self.padding())
    }
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.read.threads
    }

    fn bind_types(&self, scope: &Scope) {
        scope.register_type::<Item>(self.read.form.element.stored().0);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        vec![self.read.form.shape()]
    }
}

#[cube]
fn pack_tiles(
    source: &Operand,
    target: &mut [Item],
    batch_stride: usize,
    pitch: usize,
    tiles_down: usize,
    tiles_along: usize,
    depth: u32,
    #[comptime] spec: Spec,
) {
    let (written, len) = comptime!((spec.written, spec.written.chunk_len() as usize));
    let strip = block_index() as u32 / tiles_along as u32;
    let batch = strip / tiles_down as u32;
    let corner = Corner {
        batch,
        row: (strip - batch * tiles_down as u32) * written.rows,
        k: (block_index() as u32 - strip * tiles_along as u32) * written.depth,
        k_end: depth,
    };
    let mut stage = Stage::new(comptime!(spec.staging()), 1u32);
    let mut loader = Loader::new(UNIT_POS_X, comptime!(spec.read));
    loader.fetch(source, &corner);
    loader.deposit(&mut stage, 0u32);
    sync_cube();
    #[unroll]
    for turn in 0..comptime!(written.turns()) {
        let place = place_of(UNIT_POS_X, turn, written);
        let (first, step) =
            (stage.offset(place.row, place.k) as usize, comptime!(spec.padding() as usize));
        let mut words = Sequence::<u32>::new();
        #[unroll]
        for piece in 0..comptime!(len / step) {
            let own = load_words::<Item>(&stage.items, first + comptime!(piece * step), step);
            #[unroll]
            for word in 0..own.len() {
                words.push(own[word]);
            }
        }
        let (row, k) = ((corner.row + place.row) as usize, (corner.k + place.k) as usize);
        if place.exists & (row < source.rows as usize) & (k < depth as usize) {
            let within =
                if comptime!(written.form.is_k_major) { row * pitch + k } else { k * pitch + row };
            store_words::<Item>(target, batch as usize * batch_stride + within, &words, len);
        }
    }
}
