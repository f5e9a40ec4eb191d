//! Top-k by a block's sort of each row or segment in shared memory: for a `k` that is much of it, or few rows.
//!
//! Only the first `k` keys find their places. Segments that turn out too long are [listed](super::listing) for
//! further launches. In a small call those would be much of the time, so there the segment's own block
//! builds its part of the pyramid and [goes down](super::descent) it.

use super::descent::{go_down, top_level};
use super::listing::{self, enlist};
use super::results::{Grouping, Rows, Span};
use super::summaries::sum_up_span;
use super::{Job, descent};
use crate::device::columns::{Columns, Pairs};
use crate::device::ordering::{Key, KeyFormat, Ordering, Payload};
use crate::device::radix_sort::{Held, TileSort, TileSpec};
use crate::fused::shapes;
use cubecl::prelude::*;
use std::any::Any;
use warpsmith_runtime::Result;
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::launch::Specialization;

/// The longest rows that are sorted only because they are few.
const BRIEF_LEN: usize = 2048;

pub(super) struct Plan {
    tile: TileSpec,
    long: Long,
}

/// What becomes of the segments that are longer than a tile.
#[derive(Clone, Copy)]
enum Long {
    CannotOccur,
    Listed(descent::Shape),
    Kept(descent::Shape),
}

impl Plan {
    /// `None` if most rows would not fit a tile, or another method is expected to be faster.
    pub fn of(job: &Job) -> Result<Option<Self>> {
        let (mean, device) = (job.mean_len(), job.device.capabilities());
        let lanes = device.lanes as usize;
        // A sort has fewer barriers than a selection, so where latency counts it wins for any `k`.
        let is_brief = job.leaves_blocks_idle() && job.longest <= BRIEF_LEN;
        // A block has threads in proportion to the mean, so the number of segments bounds its longest time.
        let is_small = job.segments.is_some()
            && job.rows <= 3 * device.multiprocessors as usize
            && (2 * lanes..=BRIEF_LEN / 2).contains(&mean);
        let takes_much = job.sorts_one_in(16) && (mean >= 3 * lanes || descent::are_few(job));
        if !is_brief && !is_small && !takes_much {
            return Ok(None);
        }
        let payload = job.format.payload.element().map_or(Payload::None, Payload::Indices);
        let largest = TileSpec::new(job.device, job.problem, KeyFormat { payload, ..job.format })?;
        let usual =
            if is_brief { job.longest } else { job.longest.min((2 * mean).next_power_of_two()) };
        let Some(tile) = largest.fitted(usual.max(1), job.rows, job.device) else {
            return Ok(None);
        };
        if job.longest <= tile.tile_len() as usize {
            return Ok(Some(Self { tile, long: Long::CannotOccur }));
        }
        let kept = descent::Shape::beside(tile.shared_bytes(device), job);
        let kept =
            kept.filter(|shape| is_small && shape.spec(job, tile.threads).sorts == job.is_sorted);
        let listed = descent::Shape::of_listed(job)
            .filter(|_| takes_much && job.k <= descent::MOST_SORTED as usize);
        let long = kept.map(Long::Kept).or(listed.map(Long::Listed));
        Ok(long.map(|long| Self { tile, long }))
    }

    pub fn launch(self, job: &Job) -> Result {
        let (tile, listed, kept) = match self.long {
            Long::CannotOccur => (self.tile, None, None),
            Long::Listed(shape) => (self.tile, Some(shape), None),
            Long::Kept(shape) => (self.tile, None, Some(shape)),
        };
        let descent = kept.map(|shape| shape.spec(job, tile.threads));
        let spec = Spec { grouping: Grouping::of(job), tile, enlists: listed.is_some(), descent };
        let (_scratch, [pyramid]) =
            job.device.scratch([kept.map_or(0, |shape| shape.scratch_bytes(job))])?;
        let pyramid = pyramid.reinterpret(job.keys.element())?;
        let group_bits = kept.map_or(0, |shape| shape.group_bits);
        listing::launch(job, tile.tile_len() as usize, listed, |list| {
            let source = Columns::of_keys(job.keys);
            let arguments = (source, job.target, list, &pyramid, job, job.mask(), group_bits);
            // SAFETY: offsets are clamped to the keys, the list to its length, the pyramid has a level at
            // which any segment fits, and the outputs have `k` places for each row.
            unsafe { job.device.launch(keep_first_of_tile::expand, job.rows, arguments, spec) }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    grouping: Grouping,
    tile: TileSpec,
    enlists: bool,
    descent: Option<descent::Spec>,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.tile.threads
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        self.tile.blocks_per_multiprocessor()
    }

    fn bind_types(&self, scope: &Scope) {
        self.grouping.bind_types(scope);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.grouping.offsets)
    }
}

#[cube]
fn keep_first_of_tile(
    source: &Pairs,
    target: &mut Pairs,
    list: &mut [u64],
    pyramid: &mut [Key],
    rows: &mut Rows,
    ordering: &Ordering,
    group_bits: u32,
    #[comptime] spec: Spec,
) {
    let (row, tile) = (block_index(), comptime!(spec.tile));
    let span = rows.span(row, spec.grouping);
    let (len, first) = (span.end - span.start, row * rows.k);
    if len > comptime!(tile.tile_len() as usize) {
        if spec.enlists {
            if UNIT_POS_X == 0 {
                enlist(list, row, span.end);
            }
        } else if comptime!(spec.descent.is_some()) {
            let long = comptime!(spec.descent.expect("it is some"));
            let (level, results) =
                (top_level(&span, group_bits, long), Span { start: first, end: first + rows.k });
            if long.has_pyramid {
                let of_block = comptime!((long.grouping.format, long.threads));
                sum_up_span(&source.keys, pyramid, &span, level, ordering, group_bits, of_block);
            }
            go_down(
                &source.keys,
                &*pyramid,
                target,
                &span,
                &results,
                ordering,
                (level, group_bits),
                long,
            );
            rows.pad_from(target, row, len, spec.grouping.format, tile.threads);
        }
    } else {
        if len != 0 {
            let mut held = Held::load(source, span.start, len as u32, tile);
            let range = held.range(ordering);
            let mut sorter =
                TileSort::keeping(usize::min(rows.k, len) as u32, comptime!(tile.stored()));
            sorter.sort(&mut held, &range, target, first, ordering);
        }
        rows.pad_from(target, row, len, spec.grouping.format, tile.threads);
    }
}
