//! The launches of a sort of keys that do not fit in shared memory; [`super::plan`] tells the story.

use super::histogram::{self, HistogramConfig};
use super::pass::{self, Stage};
use super::pass_config::PassConfig;
use super::pieces::{Lists, TILES};
use super::plan::{self, Slots};
use super::{Job, in_tiles};
use crate::block::{BINS, Layout};
use crate::device::columns::Columns;
use crate::device::ordering::{KeyBlock, Payload};
use crate::device::tiling::threads_of;
use warpsmith_runtime::kernel::Extent;
use warpsmith_runtime::{ElementType, RawBuffer, Result, Scratch};

/// Where blocks must not wait, the counts of so many segments are added up side by side.
const ACCUMULATED_ROWS: usize = 8;

/// Sorts all keys as one row.
pub(super) fn sort(job: &Job) -> Result {
    let (device, format, len) = (job.device, job.format, job.source.keys.len());
    let config: PassConfig = device.config(job.problem)?;
    let digits = job.mask.digits();
    let may_finish = config.finish_in_tiles && !format.is_wide();
    let slots = Slots::new(digits, if may_finish { digits.saturating_sub(2).min(5) } else { 0 });
    let finisher = in_tiles::Spec::new(job.device, job.problem, format.stored())?;
    let tile_len = finisher.tile_len();
    let least_stride = (tile_len - plan::largest_bucket(tile_len)) as usize;
    let most_bounds = if slots.most_leading > 0 { len / least_stride + 2 } else { 0 };

    let histograms_size = histograms_size(job, 1)?;
    let counts = device.persistent_scratch("radix sort counts", histograms_size)?;
    let (_scratch, [starts, bounds]) =
        device.scratch([histograms_size, most_bounds * size_of::<u64>()])?;
    let passes = Passes::new(job, None, &starts, slots)?;
    passes.count_digits(counts.bytes())?;
    passes.make_plan(counts.bytes(), tile_len)?;
    passes.run(|| {
        if slots.most_leading == 0 {
            return Ok(());
        }
        let bounds = bounds.reinterpret(ElementType::U64)?;
        passes.find_bounds(&bounds, tile_len)?;
        in_tiles::finish(job, passes.output(), &passes.plan, &bounds, finisher)
    })
}

/// Sorts the long segments, of which there are `most_rows` at most. Their `counts` are zero.
pub(super) fn sort_listed(job: &Job, lists: Lists, most_rows: usize, counts: &RawBuffer) -> Result {
    let passes = Passes::new(job, Some(lists), counts, Slots::new(job.mask.digits(), 0))?;
    passes.count_digits(counts)?;
    passes.make_listed_plan(lists, most_rows)?;
    passes.run(|| Ok(()))
}

pub(super) fn tile_len(job: &Job) -> Result<u32> {
    Ok(job.device.config::<PassConfig>(job.problem)?.tile_len())
}

/// The bytes of the counts of all digits of so many rows.
pub(super) fn histograms_size(job: &Job, rows: usize) -> Result<usize> {
    Ok(rows * job.format.key_size() * bins_size(has_wide_counts(job)?))
}

fn has_wide_counts(job: &Job) -> Result<bool> {
    Ok(job.source.keys.len() + tile_len(job)? as usize >= 1 << 30)
}

fn bins_size(wide_counts: bool) -> usize {
    BINS as usize * if wide_counts { 8 } else { 4 }
}

/// A sort's scratch memory, and what all its launches agree on.
struct Passes<'a> {
    job: &'a Job<'a>,
    lists: Option<Lists<'a>>,
    config: PassConfig,
    slots: Slots,
    wide_counts: bool,
    /// The most that there can be.
    tiles: usize,
    starts: &'a RawBuffer,
    plan: RawBuffer,
    look_back: RawBuffer,
    spare: [RawBuffer; 2],
    /// Where the keys go in a call that has no output for them.
    own_keys: Option<RawBuffer>,
    _scratch: Scratch<'a>,
}

impl<'a> Passes<'a> {
    fn new(
        job: &'a Job<'a>,
        lists: Option<Lists<'a>>,
        starts: &'a RawBuffer,
        slots: Slots,
    ) -> Result<Self> {
        let (format, len) = (job.format, job.source.keys.len());
        let config: PassConfig = job.device.config(job.problem)?;
        let wide_counts = has_wide_counts(job)?;
        let whole = len.div_ceil(config.tile_len() as usize);
        let tiles = lists.map_or(whole, |lists| lists.sizes[TILES as usize].capacity);
        let has_no_key_output = matches!(format.payload, Payload::Indices(_));
        let spare_len = if is_one_pass(job) { 0 } else { len };
        let (_scratch, [spare_keys, spare_values, own_keys, plan, look_back]) =
            job.device.scratch([
                spare_len * format.key_size(),
                spare_len * format.value_size(),
                if has_no_key_output { job.source.keys.size() } else { 0 },
                slots.plan_bytes(),
                tiles * bins_size(wide_counts),
            ])?;
        Ok(Self {
            job,
            lists,
            config,
            slots,
            wide_counts,
            tiles,
            starts,
            plan: plan.reinterpret(ElementType::U32)?,
            look_back: look_back.reinterpret(ElementType::U128)?,
            spare: [spare_keys, spare_values],
            own_keys: has_no_key_output.then_some(own_keys),
            _scratch,
        })
    }

    fn length(&self) -> Extent<'_> {
        self.job.source.keys.extent()
    }

    fn output(&self) -> Columns<'_> {
        let target = self.job.target;
        Columns { keys: self.own_keys.as_ref().unwrap_or(target.keys), values: target.values }
    }

    fn count_digits(&self, counts: &RawBuffer) -> Result {
        let Job { device, source, mask, problem, format, .. } = *self.job;
        let config: HistogramConfig = device.config(problem)?;
        let (threads, capabilities) = (config.threads_per_block, device.capabilities());
        let run_len = Layout::longest_run(&[problem.element.size()]);
        let layout = Layout { width: capabilities.lanes, runs: config.runs_per_thread, run_len };
        let wanted = (capabilities.multiprocessors * config.blocks_per_multiprocessor) as usize;
        let (keys, look_back) = (source.keys, &self.look_back);
        let steps = keys.len().div_ceil((threads * layout.runs * run_len) as usize);
        let blocks = wanted.min(steps).max(keys.len().div_ceil(1 << 31));
        let (format, wide_counts) = (format.bare(), self.wide_counts);
        let spec = histogram::Spec { format, wide_counts, threads, layout, copies: config.copies };
        // SAFETY: reads stay within each row, and `counts` has all digits of all rows.
        unsafe {
            match self.lists {
                None => {
                    let arguments = (keys, counts, look_back, self.length(), mask);
                    device.launch(histogram::count_digits::expand, blocks, arguments, spec)
                }
                Some(lists) => {
                    let arguments = (keys, counts, look_back, lists, mask);
                    device.launch(histogram::count_listed_digits::expand, blocks, arguments, spec)
                }
            }
        }
    }

    fn plan_spec(&self) -> plan::Spec {
        plan::Spec {
            key_size: self.job.format.key_size() as u32,
            lanes: self.job.device.capabilities().lanes,
            wide_counts: self.wide_counts,
        }
    }

    fn make_plan(&self, counts: &RawBuffer, tile_len: u32) -> Result {
        let Job { device, mask, .. } = *self.job;
        let arguments = (
            counts,
            self.starts,
            &self.plan,
            self.length(),
            mask,
            mask.digits(),
            self.slots.most_leading,
            self.slots.leading,
            tile_len,
            u32::from(self.job.is_in_place()),
        );
        // SAFETY: both tables have all digits, and the plan has every slot that can be given one.
        unsafe { device.launch(plan::make_plan::expand, 1, arguments, self.plan_spec()) }
    }

    fn make_listed_plan(&self, lists: Lists, most_rows: usize) -> Result {
        let (device, spec) = (self.job.device, self.plan_spec());
        let blocks = most_rows.min(4 * device.capabilities().multiprocessors as usize);
        // SAFETY: unless the lists are spoilt, and so empty, the table has all digits of all rows.
        unsafe {
            device.launch(plan::find_listed_starts::expand, blocks, (self.starts, lists), spec)
        }?;
        let arguments =
            (&self.plan, lists, self.job.mask.digits(), u32::from(self.job.is_in_place()));
        // SAFETY: the plan has every slot that can be given a digit.
        unsafe { device.launch(plan::make_listed_plan::expand, 1, arguments, spec) }
    }

    fn find_bounds(&self, bounds: &RawBuffer, tile_len: u32) -> Result {
        let Job { device, mask, format, .. } = *self.job;
        let capabilities = device.capabilities();
        let spec = KeyBlock { format: format.bare(), threads: threads_of(8, capabilities) };
        let blocks = bounds.len().div_ceil(8).min(8 * capabilities.multiprocessors as usize);
        let arguments = (self.output().keys, bounds, &self.plan, self.length(), mask, tile_len);
        // SAFETY: probes stay below the length, and `bounds` has room for the shortest stride.
        unsafe { device.launch(plan::find_bounds::expand, blocks, arguments, spec) }
    }

    /// Queues the leading passes, what is to come `between`, and the trailing ones.
    fn run(&self, between: impl FnOnce() -> Result) -> Result {
        if is_one_pass(self.job) {
            return self.pass(0);
        }
        // In place, slot 0 is never used.
        let first = u32::from(self.job.is_in_place());
        (first..self.slots.leading).try_for_each(|slot| self.pass(slot))?;
        between()?;
        (self.slots.leading..self.slots.all).try_for_each(|slot| self.pass(slot))
    }

    fn pass(&self, slot: u32) -> Result {
        let Job { device, format, mask, .. } = *self.job;
        let spare = Columns { keys: &self.spare[0], values: &self.spare[1] };
        let (source, target) = match slot {
            0 => (self.job.source, self.output()),
            1 => (self.job.source, spare),
            _ if slot.is_multiple_of(2) => (spare, self.output()),
            _ => (self.output(), spare),
        };
        let spec = pass::Spec {
            format,
            wide_counts: self.wide_counts,
            is_listed: self.lists.is_some(),
            stage: Stage::Alone,
            config: self.config,
        };
        let (plan, counts, length) = (&self.plan, &self.look_back, self.length());
        let lists = self.lists.unwrap_or(Lists::unused(plan));
        let resident =
            device.capabilities().multiprocessors * self.config.blocks_per_multiprocessor;
        let run = |stage| {
            let arguments = (source, target, plan, self.starts, counts, length, lists, mask, slot);
            let (blocks, spec) = (self.tiles.min(resident as usize), pass::Spec { stage, ..spec });
            // SAFETY: the counts of this very digit make the places a permutation of each row, and
            // source and target are distinct.
            unsafe { device.launch(pass::move_by_digit::expand, blocks, arguments, spec) }
        };
        if device.capabilities().forward_progress {
            return run(Stage::Alone);
        }
        run(Stage::PostCounts)?;
        let groups = if spec.is_listed { ACCUMULATED_ROWS.min(self.tiles) } else { 1 };
        let arguments = (counts, plan, length, lists, slot, groups as u32);
        // SAFETY: each block touches one bin of the tiles of rows that are its own.
        unsafe {
            device.launch(pass::accumulate_counts::expand, groups * BINS as usize, arguments, spec)
        }?;
        run(Stage::ReadCounts)
    }
}

fn is_one_pass(job: &Job) -> bool {
    job.mask.digits() <= 1 && !job.is_in_place()
}
