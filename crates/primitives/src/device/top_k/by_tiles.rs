//! Top-k by a block's sort of each row or segment in shared memory: for a `k` that is much of it, or few rows.
//!
//! Only the first `k` keys find their places. Segments that turn out too long are [listed](super::listing).

use super::listing::{self, enlist};
use super::results::{Grouping, Rows};
use super::{Job, descent};
use crate::device::columns::{Columns, Pairs};
use crate::device::ordering::{KeyFormat, Ordering, Payload};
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
    /// For the segments that are longer than a tile, if there can be any.
    long: Option<descent::Shape>,
}

impl Plan {
    /// `None` if most rows would not fit a tile, or another method is expected to be faster.
    pub fn of(job: &Job) -> Result<Option<Self>> {
        let (mean, lanes) = (job.mean_len(), job.device.capabilities().lanes as usize);
        // A sort has fewer barriers than a selection, so where latency counts it wins for any `k`.
        let is_brief = job.leaves_blocks_idle() && job.longest <= BRIEF_LEN;
        let takes_much = job.sorts_one_in(16) && (mean >= 3 * lanes || descent::are_few(job));
        if !is_brief && !takes_much {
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
            return Ok(Some(Self { tile, long: None }));
        }
        let long =
            descent::Shape::of_listed(job).filter(|_| job.k <= descent::MOST_SORTED as usize);
        Ok(long.map(|shape| Self { tile, long: Some(shape) }))
    }

    pub fn launch(self, job: &Job) -> Result {
        let Self { tile, long } = self;
        let spec = Spec { grouping: Grouping::of(job), tile, enlists: long.is_some() };
        listing::launch(job, tile.tile_len() as usize, long, |list| {
            let source = Columns::of_keys(job.keys);
            let arguments = (source, job.target, list, job, job.mask());
            // SAFETY: offsets are clamped to the keys, the list to its length, and the outputs have
            // `k` places for each row.
            unsafe { job.device.launch(keep_first_of_tile::expand, job.rows, arguments, spec) }
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    grouping: Grouping,
    tile: TileSpec,
    enlists: bool,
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
    rows: &mut Rows,
    ordering: &Ordering,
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
