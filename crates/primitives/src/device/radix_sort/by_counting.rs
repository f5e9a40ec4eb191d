//! Sorting by counting, for each key, the keys of its row that go before it.
//!
//! The work is quadratic, but it is one launch in which no block needs another, and no distribution
//! is slower than any other. The input spreads over the whole GPU, each block taking all keys of a row
//! into shared memory and placing a few warps' worth.

use super::Job;
use crate::device::columns::{Columns, Pairs};
use crate::device::ordering::{Key, KeyFormat, Limb, Ordering, Value};
use crate::device::tiling::threads_of;
use cubecl::prelude::*;
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::memory::load_words;
use warpsmith_runtime::kernel::words::from_words;
use warpsmith_runtime::kernel::{Length, block_index, place_in_group};
use warpsmith_runtime::launch::Specialization;

const LONGEST_ROW: usize = 8192;
/// About four microseconds of work.
const COMPARISONS_PER_MULTIPROCESSOR: usize = 1 << 19;

pub(super) fn suits(job: &Job) -> bool {
    let device = job.device.capabilities();
    let longest = LONGEST_ROW.min(device.max_shared_bytes / 16);
    let affordable = COMPARISONS_PER_MULTIPROCESSOR * device.multiprocessors as usize;
    let is_small =
        job.row_len <= longest && job.row_len.saturating_mul(job.source.keys.len()) <= affordable;
    is_small && !job.format.is_wide()
}

pub(super) fn sort(job: &Job) -> Result {
    let device = job.device.capabilities();
    // Blocks place as many keys as it takes for one wave of them to do.
    let per_multiprocessor = job.source.keys.len().div_ceil(device.multiprocessors as usize);
    let threads = threads_of(16, device);
    let placed = (per_multiprocessor.next_power_of_two() as u32).clamp(device.lanes, threads / 4);
    let spec = Spec {
        format: job.format,
        threads,
        placed,
        capacity: job.row_len.next_power_of_two().max(2048) as u32,
    };
    let blocks_per_row = job.row_len.div_ceil(placed as usize);
    let launch = |source: Columns| {
        let extent = job.source.keys.extent();
        let arguments =
            (source, job.target, extent, job.mask, job.row_len as u32, blocks_per_row as u32);
        let blocks = job.rows * blocks_per_row;
        // SAFETY: the spec has room for a row, every access is within it, and no block reads the target.
        unsafe { job.device.launch(sort_by_counting::expand, blocks, arguments, spec) }
    };
    if !job.is_in_place() {
        return launch(job.source);
    }
    let Columns { keys, values } = job.source;
    let (_scratch, [key_copy, value_copy]) = job.device.scratch([keys.size(), values.size()])?;
    job.device.copy(keys, &key_copy)?;
    if job.format.has_values() {
        job.device.copy(values, &value_copy)?;
    }
    launch(Columns { keys: &key_copy, values: &value_copy })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    format: KeyFormat,
    threads: u32,
    /// The keys that a block places. Each has `threads / placed` threads, which share out its row.
    placed: u32,
    /// The ordinals that shared memory holds.
    capacity: u32,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
    }
}

#[cube]
fn sort_by_counting(
    source: &Pairs,
    target: &mut Pairs,
    length: &mut Length,
    ordering: &Ordering,
    row_len: u32,
    blocks_per_row: u32,
    #[comptime] spec: Spec,
) {
    let format = spec.format;
    let len = usize::min(row_len as usize, length.get()) as u32;
    let first = (block_index() as u32 / blocks_per_row) as usize * row_len as usize;
    let place = block_index() as u32 % blocks_per_row * spec.placed + place_in_group(spec.placed);
    let mut key = Key::cast_from(0u32);
    let mut value = Value::cast_from(0u32);
    if place < len {
        key = source.keys[first + place as usize];
        if comptime!(format.has_values()) {
            value = source.value(first, place as usize, format);
        }
    }
    let ordinal = ordering.ordinal(key, format);

    // Padding is never counted: it is less than no key, and follows all keys that it equals.
    let mut ordinals =
        Shared::<[Limb]>::new_aligned_slice(comptime!(spec.capacity as usize), 32usize);
    let mut keys = Sequence::<Key>::new();
    let rounds = comptime!(spec.capacity / spec.threads);
    #[unroll]
    for round in 0..rounds {
        let index = u32::min(UNIT_POS_X + comptime!(round * spec.threads), row_len - 1);
        keys.push(source.keys[first + index as usize]);
    }
    #[unroll]
    for round in 0..rounds {
        let index = UNIT_POS_X + comptime!(round * spec.threads);
        let ordinal = ordering.ordinal(keys[comptime!(round as usize)], format);
        ordinals[index as usize] = select(index < len, ordinal, Limb::max_value());
    }
    sync_cube();

    let helpers = comptime!(spec.threads / spec.placed);
    let quads = (len + 3) / 4;
    let each = (quads + helpers - 1) / helpers;
    let start = UNIT_POS_X / spec.placed * each;
    let mut rank = count_before(&ordinals, start, u32::min(start + each, quads), ordinal, place);
    let mut counts = Shared::<[u32]>::new_slice(comptime!(spec.threads as usize));
    counts[UNIT_POS_X as usize] = rank;
    sync_cube();
    if (place < len) & (UNIT_POS_X < spec.placed) {
        #[unroll]
        for helper in 1..helpers {
            rank += counts[(UNIT_POS_X + comptime!(helper * spec.placed)) as usize];
        }
        target.deliver(first + rank as usize, key, value, format);
    }
}

/// How many keys in the quads `start..end` go before the one with `ordinal` at `place`.
#[cube]
pub(in crate::device) fn count_before(
    ordinals: &[Limb],
    start: u32,
    end: u32,
    ordinal: Limb,
    place: u32,
) -> u32 {
    let own_quad = place / 4;
    let mut count = 0u32;
    // Two loops with one comparison a key; the lanes of a warp change over at about one place.
    for quad in start..u32::min(own_quad, end) {
        count += count_in_quad(ordinals, quad, ordinal, 4u32);
    }
    if (start <= own_quad) & (own_quad < end) {
        count += count_in_quad(ordinals, own_quad, ordinal, place % 4);
    }
    for quad in u32::max(own_quad + 1, start)..end {
        count += count_in_quad(ordinals, quad, ordinal, 0u32);
    }
    count
}

/// The first `earlier` keys of the quad also count if they are equal.
#[cube]
fn count_in_quad(ordinals: &[Limb], quad: u32, ordinal: Limb, earlier: u32) -> u32 {
    let words = load_words::<Limb>(ordinals, quad as usize * 4, 4usize);
    let mut count = 0u32;
    #[unroll]
    for index in 0..4usize {
        let other = from_words::<Limb>(&words, index);
        count +=
            select(earlier > comptime!(index as u32), other <= ordinal, other < ordinal) as u32;
    }
    count
}
