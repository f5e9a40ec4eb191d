//! A pyramid over the keys: each *entry* of a level is the best of a group of those one level down.
//!
//! Groups are aligned in the whole buffer, whatever its rows or segments. Only whole ones are summed up.

use super::Job;
use super::results::Span;
use crate::block::{Layout, Runs};
use crate::device::ordering::{Key, KeyFormat, Limb, Ordering};
use crate::device::tiling::{MapConfig, Named, items_from, warp_number};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::shuffle_xor;
use warpsmith_runtime::kernel::{Length, lane, lanes, warp_index};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{RawBuffer, Result};

pub(super) const LEAST_GROUP: usize = 8;

/// The loads that a thread has in flight where one block sums up a whole segment.
const RUNS_ALONE: u32 = 8;

fn run_len(format: KeyFormat) -> u32 {
    Layout::longest_run(&[format.key_size()]).min(LEAST_GROUP as u32)
}

/// What a warp loads at once.
pub(super) fn greatest_group(job: &Job) -> usize {
    (run_len(job.format) * job.device.capabilities().lanes) as usize
}

/// Where a level starts, from level 1 up, over `len` keys in groups of `2^group_bits`.
///
/// Each level is aligned for wide loads, and has room for the group that is not whole.
#[cube]
pub(super) fn level_start(len: usize, group_bits: u32, level: u32) -> usize {
    let mut start = 0usize;
    for below in 1..level {
        start += (len >> (below * group_bits) as usize) / 16 * 16 + 16;
    }
    start
}

/// Queues filling so many `levels` of `pyramid`.
pub(super) fn build(job: &Job, pyramid: &RawBuffer, group_bits: u32, levels: u32) -> Result {
    let (device, len) = (job.device, job.keys.len());
    let mut source = job.keys.clone();
    for level in 1..=levels {
        let shift = (level - 1) * group_bits;
        let config: MapConfig<Summaries> =
            device.config(Problem::new(job.keys.element(), None, len >> shift))?;
        let (threads, width) = (config.threads_per_block, device.capabilities().lanes);
        let layout = Layout { width, runs: config.runs_per_thread, run_len: run_len(job.format) };
        let target = pyramid.slice(level_start(len, group_bits, level)..)?;
        let blocks = (len >> shift).div_ceil((threads / width * layout.items()) as usize);
        let arguments = (&source, &target, job.keys.extent(), job.mask(), shift, group_bits);
        let spec = Spec { format: job.format.bare(), threads, layout };
        // SAFETY: it reads the entries of one level, and writes those of the next.
        unsafe { device.launch(sum_up::expand, blocks, arguments, spec) }?;
        source = target;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Summaries;

impl Named for Summaries {
    const KERNEL: &str = "top_k_summaries";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    format: KeyFormat,
    threads: u32,
    layout: Layout,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        self.format.bind_types(scope);
    }
}

/// The `source` has an entry for each `2^shift` keys.
#[cube]
fn sum_up(
    source: &[Key],
    target: &mut [Key],
    length: &mut Length,
    ordering: &Ordering,
    shift: u32,
    group_bits: u32,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let all = (length.get() >> (shift + group_bits) as usize) << group_bits as usize;
    let first = warp_number(spec.threads, layout) * comptime!(layout.items() as usize);
    let len = items_from(all, first, comptime!(layout.items()));
    let held = Runs::<Key>::load(source, first, len, layout);
    post_best(&held, target, first >> group_bits as usize, len, ordering, group_bits, spec);
}

/// Fills so many `levels` of the entries that lie within `span`. For a whole block; it ends with a barrier.
#[cube]
pub(super) fn sum_up_span(
    keys: &[Key],
    pyramid: &mut [Key],
    span: &Span,
    levels: u32,
    ordering: &Ordering,
    group_bits: u32,
    #[comptime] of_block: (KeyFormat, u32),
) {
    let (width, format, threads) = (lanes(), comptime!(of_block.0.bare()), comptime!(of_block.1));
    let layout = comptime!(Layout { width, runs: RUNS_ALONE, run_len: run_len(format) });
    let (spec, bits) = (comptime!(Spec { format, threads, layout }), group_bits as usize);
    let (step, warps) = comptime!((layout.items() as usize, (threads / width) as usize));
    for level in 0..levels {
        let shift = ((level + 1) * group_bits) as usize;
        let (start, end) = ((span.start + (1usize << shift) - 1) >> shift, span.end >> shift);
        let below = level_start(keys.len(), group_bits, level);
        let above = level_start(keys.len(), group_bits, level + 1);
        let own = (start << bits) + warp_index() as usize * step;
        for first in range_stepped(own, end << bits, comptime!(warps * step)) {
            let (len, entry) = (
                items_from(end << bits, first, comptime!(layout.items())),
                above + (first >> bits),
            );
            if level == 0 {
                let held = Runs::<Key>::load(keys, first, len, layout);
                post_best(&held, pyramid, entry, len, ordering, group_bits, spec);
            } else {
                let held = Runs::<Key>::load(&*pyramid, below + first, len, layout);
                post_best(&held, pyramid, entry, len, ordering, group_bits, spec);
            }
        }
        sync_storage();
    }
}

/// Writes the best of each group among a warp's first `len` entries, from `first` on.
#[cube]
fn post_best(
    held: &Runs<Key>,
    target: &mut [Key],
    first: usize,
    len: u32,
    ordering: &Ordering,
    group_bits: u32,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let width = (1u32 << group_bits) / layout.run_len;
    #[unroll]
    for run in 0..layout.runs {
        let mut best = ordering.ordinal(held.get(run, 0u32), spec.format);
        #[unroll]
        for item in 1..layout.run_len {
            best = min(best, ordering.ordinal(held.get(run, item), spec.format));
        }
        #[unroll]
        for step in 0..comptime!(layout.width.ilog2()) {
            // Past the group's width, a lane meets itself.
            best = min(best, shuffle_xor::<Limb>(best, comptime!(1u32 << step) & (width - 1)));
        }
        if (held.place(run) < len) & (lane() & (width - 1) == 0) {
            let entry = first + (held.place(run) >> group_bits) as usize;
            target[entry] = ordering.key_of(best, spec.format);
        }
    }
}
