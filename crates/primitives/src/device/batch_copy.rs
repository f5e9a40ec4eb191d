//! Many copies of any size in one call.
//!
//! A few lanes take each tiny copy, and their whole warp each small one. The others are queued, and
//! a second kernel shares out their pieces.

use super::tiling;
use crate::fused::{Expression, InPlace, Reader, Recipe, Source, check_apart, shapes};
use crate::warp::Bracket;
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::any::Any;
use warpsmith_runtime::kernel::instructions::{ballot, shuffle};
use warpsmith_runtime::kernel::memory::{
    fetch_add, load_words, load_words_anywhere, past_boundary, store_words,
};
use warpsmith_runtime::kernel::words::join;
use warpsmith_runtime::kernel::{
    Bits, Dynamic, Fault, Faults, Length, MayFault, Slot, block_index, lanes, place_in_group,
    warp_index,
};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{
    Buffer, Capabilities, Device, Element, ElementType, RawBuffer, Result, require,
};

/// A list of copies from one buffer to another: number `i` moves `lens[i]` items from `sources[i]` to
/// `targets[i]`. All three are integers.
///
/// Sources may overlap. Where targets do, each byte comes from any one of its copies. A copy that
/// passes the end of a buffer is left out, and the next sync or download returns an error.
///
/// ```
/// use warpsmith_primitives::BatchCopy;
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (text, target) = (device.upload(b"warpsmith")?, device.upload(b"..........")?);
/// let [sources, targets, lens] = [[4u32, 0], [0, 6], [5, 4]].map(|list| device.upload(&list));
/// BatchCopy::new(&sources?, &targets?, &lens?).run(&device, &text, &target)?;
/// assert_eq!(device.download(&target)?, b"smith.warp");
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BatchCopy {
    /// Sources, targets and lengths.
    lists: [Expression; 3],
}

impl BatchCopy {
    /// The copies of those three lists. A count on the device goes with `lens`.
    pub fn new<O: Element>(
        sources: impl Into<Source<O>>,
        targets: impl Into<Source<O>>,
        lens: impl Into<Source<O>>,
    ) -> Self {
        Self { lists: [sources.into().raw, targets.into().raw, lens.into().raw] }
    }

    /// Queues the copies.
    pub fn run<T: Element>(
        &self,
        device: &Device,
        source: &Buffer<T>,
        target: &Buffer<T>,
    ) -> Result {
        self.run_raw(device, source, target)
    }

    fn run_raw(&self, device: &Device, source: &RawBuffer, target: &RawBuffer) -> Result {
        let [sources, targets, lens] = &self.lists;
        super::arguments::check_beside(lens, sources, "sources")?;
        super::arguments::check_beside(lens, targets, "targets")?;
        require!(lens.element().is_integer(), "offsets are integers, not {}", lens.element());
        require!(u32::try_from(lens.len).is_ok(), "a batch has fewer than 2^32 copies");
        let (read, written) = (Expression::reading(source), Expression::writing(target));
        check_apart(device, &[sources, targets, lens, &read, &written], InPlace::Refused)?;

        let capabilities = device.capabilities();
        let config: CopyConfig = device.config(Problem::new(ElementType::U8, None, lens.len))?;
        let spec = Spec { recipes: self.lists.each_ref().map(|list| list.recipe), config };
        // Unless targets overlap, no more copies than this can be large.
        let room = lens.len.min(target.size() / config.piece_bytes as usize);
        let (_scratch, [header, queue]) = device.scratch([8, 8 * room])?;
        let (header, queue) =
            (header.reinterpret(ElementType::U64)?, queue.reinterpret(ElementType::U64)?);
        let (from, to) =
            (source.reinterpret(ElementType::U8)?, target.reinterpret(ElementType::U8)?);
        let shift = source.element().size().ilog2();
        if room > 0 {
            super::evaluate(
                device,
                &Expression::constant(ElementType::U64, Bits::ZERO, 1),
                &Expression::writing(&header),
            )?;
        }
        let blocks = lens.len.div_ceil((config.threads_per_block / config.lanes_per_copy) as usize);
        let arguments = (
            sources,
            targets,
            lens,
            &from,
            &to,
            &header,
            &queue,
            lens.extent(),
            shift,
            MayFault(true),
        );
        // SAFETY: each copy is checked against both buffers, and the queue against its length.
        unsafe { device.launch(copy_small::expand, blocks, arguments, spec) }?;
        let most_pieces = 2 * target.size() / config.piece_bytes as usize;
        let warps_per_block = (config.threads_per_block / capabilities.lanes) as usize;
        let blocks = most_pieces
            .div_ceil(warps_per_block)
            .min((capabilities.multiprocessors * 1024 / config.threads_per_block) as usize);
        let arguments = (sources, targets, lens, &from, &to, &header, &queue, blocks, shift);
        // SAFETY: the queue holds only copies that were checked.
        unsafe {
            device.launch(copy_large::expand, if room > 0 { blocks } else { 0 }, arguments, spec)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct CopyConfig {
    threads_per_block: u32,
    lanes_per_copy: u32,
    /// Longer copies are queued, and cut into pieces of this size.
    piece_bytes: u32,
}

impl Config for CopyConfig {
    const KERNEL: &str = "batch_copy";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        let lanes_per_copy = match problem.size_class {
            ..=12 => device.lanes,
            14..=20 => device.lanes.min(8),
            _ => device.lanes.min(4),
        };
        Self { threads_per_block: tiling::threads_of(8, device), lanes_per_copy, piece_bytes: 8192 }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let threads_per_block = tiling::threads_of(8, device);
        let with_pieces = |lanes_per_copy| {
            [4096, 8192, 16_384].map(|piece_bytes| Self {
                threads_per_block,
                lanes_per_copy,
                piece_bytes,
            })
        };
        [2, 4, 8, 16, 32].into_iter().flat_map(with_pieces).collect()
    }

    fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
        tiling::check_block(self.threads_per_block, device)?;
        if !self.lanes_per_copy.is_power_of_two() || self.lanes_per_copy > device.lanes {
            return Err(format!("lanes_per_copy is a power of two up to {}", device.lanes));
        }
        (self.piece_bytes.is_power_of_two() && (1024..=1 << 20).contains(&self.piece_bytes))
            .then_some(())
            .ok_or("piece_bytes is a power of two from 1024 to 2^20".into())
    }
}

type Offset = Dynamic<BatchCopy>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    recipes: [Recipe; 3],
    config: CopyConfig,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.config.threads_per_block
    }

    fn bind_types(&self, scope: &Scope) {
        Offset::bind(scope, self.recipes[0].element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

/// Accesses of 16 bytes that a lane has in flight.
const BATCH: u32 = 4;

/// `header` has the number of queued copies in its upper half, and that of their pieces in its lower.
/// Each entry of `queue` has a copy's number in its upper half, and its first piece in its lower.
#[cube]
fn copy_small(
    sources: &Reader<Offset>,
    targets: &Reader<Offset>,
    lens: &Reader<Offset>,
    source: &[u8],
    target: &mut [u8],
    header: &mut [u64],
    queue: &mut [u64],
    length: &mut Length,
    shift: u32,
    faults: &mut Faults,
    #[comptime] spec: Spec,
) {
    let (threads, width) = comptime!((spec.config.threads_per_block, spec.config.lanes_per_copy));
    let piece = comptime!(spec.config.piece_bytes as u64);
    let number =
        block_index() * comptime!((threads / width) as usize) + (UNIT_POS_X / width) as usize;
    let mut from = 0u64;
    let mut to = 0u64;
    let mut size = 0u64;
    if number < length.get() {
        let shift = shift as u64;
        let (start, place) =
            (u64::cast_from(sources.get(number)), u64::cast_from(targets.get(number)));
        let len = u64::cast_from(lens.get(number));
        let (source_len, target_len) = (source.len() as u64 >> shift, target.len() as u64 >> shift);
        if (len <= u64::min(source_len, target_len))
            & (start <= source_len - len)
            & (place <= target_len - len)
        {
            from = start << shift;
            to = place << shift;
            size = len << shift;
        } else {
            faults.report(Fault::CopyPastEnd);
        }
    }
    let is_leader = place_in_group(width) == 0;
    let room = queue.len();
    let mut is_left = is_leader & (size > comptime!(64 * width as u64));
    if is_leader & (size > piece) & (room != 0) {
        let drawn =
            fetch_add::<u64>(header, 0usize, join(((size + piece - 1) / piece) as u32, 1u32));
        if ((drawn >> 32) as usize) < room {
            queue[(drawn >> 32) as usize] = join(drawn as u32, number as u32);
            is_left = false;
        }
    }
    if size <= comptime!(64 * width as u64) {
        copy(source, target, from as usize, to as usize, size as u32, width);
    }
    let lanes = lanes();
    let mut leaders = ballot(is_left);
    while leaders != 0 {
        let leader = u32::trailing_zeros(leaders);
        let (start, place) = (shuffle::<u64>(from, leader), shuffle::<u64>(to, leader));
        let len = shuffle::<u64>(size, leader);
        for done in range_stepped(0u64, len, piece) {
            copy(
                source,
                target,
                (start + done) as usize,
                (place + done) as usize,
                u64::min(len - done, piece) as u32,
                lanes,
            );
        }
        leaders &= leaders - 1;
    }
}

#[cube]
fn copy_large(
    sources: &Reader<Offset>,
    targets: &Reader<Offset>,
    lens: &Reader<Offset>,
    source: &[u8],
    target: &mut [u8],
    header: &[u64],
    queue: &[u64],
    blocks: usize,
    shift: u32,
    #[comptime] spec: Spec,
) {
    let lanes = lanes();
    let (warps, piece) =
        comptime!((spec.config.threads_per_block / lanes, spec.config.piece_bytes as u64));
    let queued = usize::min((header[0] >> 32) as usize, queue.len());
    let first = block_index() as u32 * warps + warp_index();
    for number in range_stepped(first, header[0] as u32, blocks as u32 * warps) {
        // The last entry whose first piece is not past ours.
        let mut after = Bracket::new(1usize, queued);
        while after.is_open() {
            let is_reached = queue[after.probe()] as u32 <= number;
            after.narrow(is_reached);
        }
        let entry = queue[after.low - 1];
        let (copied, shift) = ((entry >> 32) as usize, shift as u64);
        let done = (number - entry as u32) as u64 * piece;
        let size = u64::cast_from(lens.get(copied)) << shift;
        if done < size {
            let from = (u64::cast_from(sources.get(copied)) << shift) + done;
            let to = (u64::cast_from(targets.get(copied)) << shift) + done;
            copy(
                source,
                target,
                from as usize,
                to as usize,
                u64::min(size - done, piece) as u32,
                lanes,
            );
        }
    }
}

/// A group of `width` lanes copies `size` bytes: singly up to a boundary of the target, then 16 at a
/// time, then singly again.
#[cube]
fn copy(
    source: &[u8],
    target: &mut [u8],
    from: usize,
    to: usize,
    size: u32,
    #[comptime] width: u32,
) {
    let head = u32::min((16 - past_boundary::<u8>(&*target, to, 16u32)) % 16, size);
    let (body_from, body_to) = (from + head as usize, to + head as usize);
    let is_aligned = past_boundary::<u8>(source, body_from, 16u32) == 0;
    // Loads at odd places read up to four bytes more.
    let margin = select(is_aligned | (from + size as usize + 4 <= source.len()), 0u32, 4u32);
    let vectors = (u32::max(size - head, margin) - margin) / 16;
    let tail = head + 16 * vectors;
    // All single bytes are loaded before any is stored, so that the loads overlap.
    let first_bytes = load_bytes(source, from, head, 15u32, width);
    let last_bytes = load_bytes(source, from + tail as usize, size - tail, 19u32, width);
    store_bytes(target, to, head, &first_bytes, width);
    store_bytes(target, to + tail as usize, size - tail, &last_bytes, width);
    if vectors != 0 {
        if is_aligned {
            copy_vectors(source, target, body_from, body_to, vectors, true, width);
        } else {
            copy_vectors(source, target, body_from, body_to, vectors, false, width);
        }
    }
}

/// This lane's share of `count` bytes, which are `most` at most.
#[cube]
fn load_bytes(
    source: &[u8],
    first: usize,
    count: u32,
    #[comptime] most: u32,
    #[comptime] width: u32,
) -> Array<u8> {
    let mut bytes = Array::<u8>::new(comptime!(most.div_ceil(width) as usize));
    let own = first + place_in_group(width) as usize;
    #[unroll]
    for step in 0..bytes.len() {
        if place_in_group(width) + comptime!(step as u32 * width) < count {
            bytes[step] = source[own + comptime!(step * width as usize)];
        }
    }
    bytes
}

#[cube]
fn store_bytes(
    target: &mut [u8],
    first: usize,
    count: u32,
    bytes: &Array<u8>,
    #[comptime] width: u32,
) {
    let own = first + place_in_group(width) as usize;
    #[unroll]
    for step in 0..bytes.len() {
        if place_in_group(width) + comptime!(step as u32 * width) < count {
            target[own + comptime!(step * width as usize)] = bytes[step];
        }
    }
}

#[cube]
fn copy_vectors(
    source: &[u8],
    target: &mut [u8],
    from: usize,
    to: usize,
    count: u32,
    #[comptime] is_aligned: bool,
    #[comptime] width: u32,
) {
    for first in range_stepped(place_in_group(width), count, comptime!(BATCH * width)) {
        let mut vectors = Sequence::<Sequence<u32>>::new();
        #[unroll]
        for step in 0..BATCH {
            // Past the end a lane loads its first vector again, which keeps the loads free of branches.
            let vector = first + comptime!(step * width);
            let start = from + 16 * select(vector < count, vector, first) as usize;
            vectors.push(if is_aligned {
                load_words::<u8>(source, start, 16usize)
            } else {
                load_words_anywhere::<u8>(source, start, 16usize)
            });
        }
        #[unroll]
        for step in 0..BATCH {
            let vector = first + comptime!(step * width);
            if vector < count {
                store_words::<u8>(
                    target,
                    to + 16 * vector as usize,
                    vectors.index(comptime!(step as usize)),
                    16usize,
                );
            }
        }
    }
}
