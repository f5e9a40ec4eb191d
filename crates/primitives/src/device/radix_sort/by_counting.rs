//! Sorting by counting, for each key, the keys of its row that go before it.
//!
//! The work is quadratic, but it is one launch in which no block needs another, and no distribution
//! is slower than any other. A small input spreads over the whole GPU, each block taking all keys
//! into shared memory and placing one warp's worth. Short rows go several to a block.

use super::Job;
use super::keys::{Columns, Key, KeyFormat, Limb, Ordering, Pairs, Value};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::memory::load_words;
use warpsmith_runtime::kernel::words::from_words;
use warpsmith_runtime::kernel::{Length, block_index, place_in_group};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Capabilities, Result};

/// Up to here, counting is less work than a block's fixed costs in [`super::in_tiles`].
const SHORT_ROW: usize = 128;
const LONGEST_ROW: usize = 8192;
/// About four microseconds of work.
const COMPARISONS_PER_MULTIPROCESSOR: usize = 1 << 19;

fn threads(device: &Capabilities, warps: u32) -> u32 {
    (warps * device.lanes).max(SHORT_ROW as u32).min(device.max_threads_per_block)
}

pub(super) fn suits(job: &Job) -> bool {
    let device = job.device.capabilities();
    let longest = LONGEST_ROW.min(device.max_shared_bytes / 16);
    let affordable = COMPARISONS_PER_MULTIPROCESSOR * device.multiprocessors as usize;
    let is_small =
        job.row_len <= longest && job.row_len.saturating_mul(job.source.keys.len()) <= affordable;
    !job.format.is_wide() && (job.row_len <= SHORT_ROW || is_small)
}

pub(super) fn sort(job: &Job) -> Result {
    let device = job.device.capabilities();
    let padded = job.row_len.next_multiple_of(4);
    let launch = |source: Columns, spec: Spec, rows_per_block: usize, blocks_per_row: usize| {
        let blocks = job.rows.div_ceil(rows_per_block) * blocks_per_row;
        let arguments = (
            source,
            job.target,
            job.source.keys.extent(),
            job.mask,
            job.row_len as u32,
            job.rows,
            rows_per_block as u32,
            blocks_per_row as u32,
        );
        // SAFETY: the spec has room for a block's rows, and every access is within those rows. In
        // place, one block has all of a row and reads it before writing.
        unsafe { job.device.launch(sort_by_counting::expand, blocks, arguments, spec) }
    };
    if job.row_len <= SHORT_ROW {
        let threads = threads(device, 8);
        let spec = Spec { format: job.format, threads, placed: threads, capacity: 4 * threads };
        return launch(job.source, spec, threads as usize / job.row_len, 1);
    }
    // Blocks place as many keys as it takes for one wave of them to do.
    let per_multiprocessor = job.source.keys.len().div_ceil(device.multiprocessors as usize);
    let threads = threads(device, 16);
    let placed = (per_multiprocessor.next_power_of_two() as u32).clamp(device.lanes, threads / 4);
    let spec = Spec {
        format: job.format,
        threads,
        placed,
        capacity: padded.next_power_of_two().max(2048) as u32,
    };
    let blocks_per_row = job.row_len.div_ceil(placed as usize);
    if !job.is_in_place() {
        return launch(job.source, spec, 1, blocks_per_row);
    }
    let Columns { keys, values } = job.source;
    let (_scratch, [key_copy, value_copy]) = job.device.scratch([keys.size(), values.size()])?;
    job.device.copy(keys, &key_copy)?;
    if job.format.has_values() {
        job.device.copy(values, &value_copy)?;
    }
    launch(Columns { keys: &key_copy, values: &value_copy }, spec, 1, blocks_per_row)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    format: KeyFormat,
    threads: u32,
    /// The keys that a block places. Each has `threads / placed` threads, which share out its row.
    placed: u32,
    /// The ordinals that shared memory holds. Rows are padded to a multiple of four there.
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
    rows: usize,
    rows_per_block: u32,
    blocks_per_row: u32,
    #[comptime] spec: Spec,
) {
    let format = spec.format;
    let len = usize::min(row_len as usize, length.get()) as u32;
    let padded = (row_len + 3) / 4 * 4;
    let first_row = (block_index() as u32 / blocks_per_row) as usize * rows_per_block as usize;
    let own_rows = usize::min(rows - first_row, rows_per_block as usize) as u32;
    let first = first_row * row_len as usize;

    let own = block_index() as u32 % blocks_per_row * spec.placed + place_in_group(spec.placed);
    let row = u32::min(own / row_len, own_rows - 1);
    let place = own - row * row_len;
    let row_first = first + (row * row_len) as usize;
    let mut key = Key::cast_from(0u32);
    let mut value = Value::cast_from(0u32);
    if place < len {
        key = source.keys[row_first + place as usize];
        if comptime!(format.has_values()) {
            value = source.value(row_first, place as usize, format);
        }
    }
    let ordinal = ordering.ordinal(key, format);

    // Padding is never counted: it is less than no key, and follows all keys that it equals.
    let mut ordinals =
        Shared::<[Limb]>::new_aligned_slice(comptime!(spec.capacity as usize), 32usize);
    if comptime!(spec.placed == spec.threads) {
        if place < len {
            ordinals[(row * padded + place) as usize] = ordinal;
        }
        if place + 1 == len {
            for spare in len..(len + 3) / 4 * 4 {
                ordinals[(row * padded + spare) as usize] = Limb::max_value();
            }
        }
    } else {
        let mut keys = Sequence::<Key>::new();
        let rounds = comptime!(spec.capacity / spec.threads);
        #[unroll]
        for round in 0..rounds {
            keys.push(
                source.keys[first
                    + u32::min(UNIT_POS_X + comptime!(round * spec.threads), row_len - 1) as usize],
            );
        }
        #[unroll]
        for round in 0..rounds {
            let index = UNIT_POS_X + comptime!(round * spec.threads);
            let ordinal = ordering.ordinal(keys[comptime!(round as usize)], format);
            ordinals[index as usize] = select(index < len, ordinal, Limb::max_value());
        }
    }
    sync_cube();

    let helpers = comptime!(spec.threads / spec.placed);
    let quads = (len + 3) / 4;
    let each = (quads + helpers - 1) / helpers;
    let start = UNIT_POS_X / spec.placed * each;
    let mut rank = count_before(
        &ordinals,
        row * padded / 4,
        start,
        u32::min(start + each, quads),
        ordinal,
        place,
        helpers,
    );
    if comptime!(helpers > 1) {
        let mut counts = Shared::<[u32]>::new_slice(comptime!(spec.threads as usize));
        counts[UNIT_POS_X as usize] = rank;
        sync_cube();
        if UNIT_POS_X < spec.placed {
            #[unroll]
            for helper in 1..helpers {
                rank += counts[(UNIT_POS_X + comptime!(helper * spec.placed)) as usize];
            }
        }
    }
    if (place < len) & (UNIT_POS_X < spec.placed) {
        target.deliver(row_first + rank as usize, key, value, format);
    }
}

/// How many keys in the quads `start..end` of a row go before the one with `ordinal` at `place`.
#[cube]
fn count_before(
    ordinals: &[Limb],
    row: u32,
    start: u32,
    end: u32,
    ordinal: Limb,
    place: u32,
    #[comptime] helpers: u32,
) -> u32 {
    let own_quad = place / 4;
    let mut count = 0u32;
    if comptime!(helpers > 1) {
        // Two loops with one comparison a key; the lanes of a warp change over at about one place.
        for quad in start..u32::min(own_quad, end) {
            count += count_in_quad(ordinals, row + quad, ordinal, 4u32);
        }
        if (start <= own_quad) & (own_quad < end) {
            count += count_in_quad(ordinals, row + own_quad, ordinal, place % 4);
        }
        for quad in u32::max(own_quad + 1, start)..end {
            count += count_in_quad(ordinals, row + quad, ordinal, 0u32);
        }
    } else {
        for quad in start..end {
            count +=
                count_in_quad(ordinals, row + quad, ordinal, place - u32::min(4 * quad, place));
        }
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
