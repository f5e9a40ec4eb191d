//! The launches of a sort of segments, or of rows that are very short or long.
//!
//! The first kernel reads the offsets. It sorts the segments that a warp can hold, and lists the
//! others by length. The host does not learn how many there are: it queues the kernels of every list
//! that could have any, and those of an empty one return at once.

use super::bin_counts::{Count, bind_count};
use super::pieces::{COUNTER_BYTES, List, Lists, MEDIUM, Pieces, SHORT, TILES};
use super::{Job, by_merging, by_passes, in_tiles, network};
use crate::device::columns::Pairs;
use crate::device::ordering::Ordering;
use crate::device::segments::{Bounds, Form, Segments, bind_offsets};
use crate::fused::{Recipe, shapes};
use cubecl::prelude::*;
use std::any::Any;
use std::ops::RangeInclusive;
use warpsmith_runtime::kernel::instructions::ballot;
use warpsmith_runtime::kernel::{Length, block_index, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, Result};

pub(super) fn sort(job: &Job, segments: &Segments) -> Result {
    together(job, segments, 0..=job.source.keys.len())
}

pub(super) fn sort_rows(job: &Job) -> Result {
    together(job, &Segments::of_rows(job.rows, job.row_len), job.row_len..=job.row_len)
}

fn together(job: &Job, segments: &Segments, lengths: RangeInclusive<usize>) -> Result {
    let key = (job.format, job.problem, segments.recipes());
    job.device.compile_together(key, |device: &Device| {
        launch(&Job { device, ..*job }, segments, lengths.clone())
    })
}

/// Every segment has one of those `lengths`.
fn launch(job: &Job, segments: &Segments, lengths: RangeInclusive<usize>) -> Result {
    let (device, len) = (job.device, job.source.keys.len());
    let network = network::Spec::new(job, (2 * len / segments.count().max(1)).min(*lengths.end()))?;
    let large = in_tiles::Spec::new(device, job.problem, job.format)?;
    // Most segments should get the small block, of which more run at once.
    let eighths = (16 * len / segments.count().max(1)).div_ceil(large.tile_len() as usize);
    let eighths = if eighths <= 4 { eighths.next_power_of_two() } else { 1 };
    let small = large.narrowed(large.tile_len() as usize * eighths / 8, true, device);
    let merges = by_merging::suits(job, large);
    let tile_len = if merges { large.tile_len() } else { by_passes::tile_len(job)? };
    let limits = [network.longest(), small.tile_len(), large.tile_len()].map(|len| len as usize);
    // How many there can be that are too long for the methods before number `method`, and not for it.
    let most = |method: usize| {
        let shortest = limits[..method].iter().max().map_or(1, |limit| limit + 1);
        let longest = limits.get(method).copied().unwrap_or(len);
        let occurs = shortest <= *lengths.end() && longest >= *lengths.start();
        if occurs { segments.intervals().min(len / shortest) } else { 0 }
    };
    let pieces_of = |intervals: usize, piece_len: u32| List {
        capacity: if intervals == 0 { 0 } else { intervals + len / piece_len as usize },
        piece_len,
    };
    let sizes = [
        pieces_of(most(1), small.tile_len()),
        List { capacity: most(2), piece_len: large.tile_len() },
        pieces_of(most(3), tile_len),
    ];
    let (_scratch, [zeroed, records]) = device.scratch([
        COUNTER_BYTES + if merges { 0 } else { by_passes::histograms_size(job, most(3))? },
        sizes.map(List::bytes).iter().sum(),
    ])?;
    let lists = Lists { counters: &zeroed, records: &records, sizes };
    let enlists = sizes.iter().any(|list| list.capacity != 0);
    if enlists {
        device.fill_bytes(&zeroed, 0)?;
    }

    let spec = Spec {
        network,
        offsets: segments.recipes(),
        form: segments.form(),
        wide_counts: u32::try_from(len).is_err(),
        sorts: most(0) != 0,
        enlists,
    };
    take_segments(job, segments, lists, spec)?;
    in_tiles::sort_listed(job, lists, SHORT, small)?;
    in_tiles::sort_listed(job, lists, MEDIUM, large)?;
    if sizes[TILES as usize].capacity == 0 {
        return Ok(());
    }
    if merges {
        return by_merging::sort_listed(job, lists, large);
    }
    by_passes::sort_listed(job, lists, most(3), &zeroed.slice(COUNTER_BYTES..)?)
}

fn take_segments(job: &Job, segments: &Segments, lists: Lists, spec: Spec) -> Result {
    let (capabilities, len) = (job.device.capabilities(), job.source.keys.len());
    let (lanes, longest) = (capabilities.lanes as usize, spec.network.longest() as usize);
    let mean = len.div_ceil(segments.count().max(1));
    // Each warp fills its lanes up to four times, unless it is likely to do nothing but list.
    let share = (len / (32 * capabilities.multiprocessors as usize)).clamp(longest, 4 * longest);
    let per_warp = if mean > 2 * longest {
        lanes
    } else {
        (share * segments.intervals().div_ceil(segments.count() + 2) / mean).clamp(1, lanes)
    };
    let blocks = segments.intervals().div_ceil(per_warp * spec.network.threads() as usize / lanes);
    let Job { source, target, .. } = *job;
    let has_gaps_in_place =
        source.keys.coincides(target.keys) && source.values.coincides(target.values);
    let arguments = (
        source,
        target,
        segments,
        lists,
        source.keys.extent(),
        job.mask,
        per_warp as u32,
        u32::from(has_gaps_in_place),
    );
    // SAFETY: offsets are clamped to the keys, each list to its capacity, and one warp reads all of
    // a segment before it writes any.
    unsafe { job.device.launch(sort_or_enlist::expand, blocks, arguments, spec) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    network: network::Spec,
    offsets: [Recipe; 2],
    form: Form,
    wide_counts: bool,
    /// Whether any segment can be short enough for a warp, and whether any can be too long.
    sorts: bool,
    enlists: bool,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.network.threads()
    }

    fn bind_types(&self, scope: &Scope) {
        self.network.format.bind_types(scope);
        bind_offsets(scope, self.offsets[0]);
        bind_count(scope, self.wide_counts);
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.offsets)
    }
}

#[cube]
fn sort_or_enlist(
    source: &Pairs,
    target: &mut Pairs,
    bounds: &mut Bounds,
    pieces: &mut Pieces,
    length: &mut Length,
    ordering: &Ordering,
    per_warp: u32,
    skips_gaps: u32,
    #[comptime] spec: Spec,
) {
    let (lanes, all) = (lanes(), length.get());
    let warp = block_index() * comptime!((spec.network.threads() / lanes) as usize)
        + warp_index() as usize;
    let wanted = warp * per_warp as usize + u32::min(lane(), per_warp - 1) as usize;
    let number = usize::min(wanted, bounds.intervals() - 1);
    let own = bounds.checked(number, all, spec.form);
    let has_work = (lane() < per_warp) & (number == wanted) & !(own.is_gap & (skips_gaps != 0));
    let len = select(has_work, own.end - own.start, 0u64);
    let is_long = len > comptime!(spec.network.longest() as u64);
    if spec.enlists {
        if bounds.is_reversed(number, all, spec.form) {
            pieces.spoil();
        }
        if ballot(is_long) != 0 {
            pieces.enlist(own.start, select(is_long, len, 0u64), own.is_gap);
        }
    }
    if spec.sorts {
        let (start, len) = (Count::cast_from(own.start), select(is_long, 0u32, len as u32));
        network::sort_segments(source, target, ordering, start, len, own.is_gap, spec.network);
    }
}
