//! The launches of a sort whose rows do not fit in shared memory; [`super::plan`] tells the story.

use super::histogram::{self, HistogramConfig};
use super::keys::{Columns, KeyFormat, Payload};
use super::pass::{self, Stage};
use super::pass_config::PassConfig;
use super::plan::{self, Slots};
use super::{Job, in_tiles};
use crate::block::{BINS, Layout};
use crate::device::tiling::threads_of;
use warpsmith_runtime::kernel::Extent;
use warpsmith_runtime::{ElementType, RawBuffer, Result};

/// A sort's scratch memory, and what all its launches agree on.
struct Passes<'a> {
    job: &'a Job<'a>,
    config: PassConfig,
    wide_counts: bool,
    tiles: usize,
    output: Columns<'a>,
    spare: Columns<'a>,
    plan: &'a RawBuffer,
    starts: &'a RawBuffer,
    look_back: &'a RawBuffer,
}

pub(super) fn sort(job: &Job) -> Result {
    let (device, format, len) = (job.device, job.format, job.source.keys.len());
    let config: PassConfig = device.config(job.problem)?;
    let digits = job.mask.digits();
    let may_finish = config.finish_in_tiles && job.rows == 1 && !format.is_wide();
    let slots = Slots::new(digits, if may_finish { digits.saturating_sub(2).min(5) } else { 0 });
    let moved = format.payload.element().map_or(Payload::None, Payload::Values);
    let finisher = in_tiles::Spec::new(job, KeyFormat { payload: moved, ..format })?;
    let tile_len = finisher.tile_len();

    let wide_counts = len + config.tile_len() as usize >= 1 << 30;
    let bins_size = BINS as usize * if wide_counts { 8 } else { 4 };
    let tiles = job.rows * job.row_len.div_ceil(config.tile_len() as usize);
    let histograms_size = job.rows * format.key_size() * bins_size;
    let most_bounds = if slots.most_leading > 0 {
        len / (tile_len - plan::largest_bucket(tile_len)) as usize + 2
    } else {
        0
    };
    let has_no_key_output = matches!(format.payload, Payload::Indices(_));
    let keys_size = job.source.keys.size();
    let is_one_pass = digits <= 1 && !job.is_in_place();
    let spare_len = if is_one_pass { 0 } else { len };
    let counts = device.persistent_scratch("radix sort counts", histograms_size)?;
    let (_scratch, [spare_keys, spare_values, own_keys, plan, starts, look_back, bounds]) = device
        .scratch([
            spare_len * format.key_size(),
            spare_len * format.value_size(),
            if has_no_key_output { keys_size } else { 0 },
            slots.plan_bytes(),
            histograms_size,
            tiles * bins_size,
            most_bounds * size_of::<u64>(),
        ])?;
    let passes = Passes {
        job,
        config,
        wide_counts,
        tiles,
        output: Columns {
            keys: if has_no_key_output { &own_keys } else { job.target.keys },
            values: job.target.values,
        },
        spare: Columns { keys: &spare_keys, values: &spare_values },
        plan: &plan.reinterpret(ElementType::U32)?,
        starts: &starts,
        look_back: &look_back.reinterpret(ElementType::U128)?,
    };

    passes.count_digits(counts.bytes())?;
    passes.make_plan(counts.bytes(), slots, tile_len)?;
    if is_one_pass {
        return passes.pass(0);
    }
    // In place, slot 0 is never used.
    (u32::from(job.is_in_place())..slots.leading).try_for_each(|slot| passes.pass(slot))?;
    if slots.most_leading > 0 {
        let bounds = bounds.reinterpret(ElementType::U64)?;
        passes.find_bounds(&bounds, tile_len)?;
        in_tiles::finish(job, passes.output, passes.plan, &bounds, finisher)?;
    }
    (slots.leading..slots.all).try_for_each(|slot| passes.pass(slot))
}

impl Passes<'_> {
    fn length(&self) -> Extent<'_> {
        self.job.source.keys.extent()
    }

    /// The format for kernels that read only keys, so that all payloads share them.
    fn bare_format(&self) -> KeyFormat {
        KeyFormat { payload: Payload::None, ties_matter: false, ..self.job.format }
    }

    fn count_digits(&self, counts: &RawBuffer) -> Result {
        let Job { device, source, mask, rows, row_len, problem, .. } = *self.job;
        let config: HistogramConfig = device.config(problem)?;
        let (threads, capabilities) = (config.threads_per_block, device.capabilities());
        let run_len = Layout::longest_run(&[problem.element.size()]);
        let layout = Layout { width: capabilities.lanes, runs: config.runs_per_thread, run_len };
        let wanted = ((capabilities.multiprocessors * config.blocks_per_multiprocessor) as usize)
            .div_ceil(rows);
        let steps = row_len.div_ceil((threads * layout.runs * run_len) as usize);
        let blocks_per_row = wanted.min(steps).max(row_len.div_ceil(1 << 31));
        let blocks = rows * blocks_per_row;
        let spec = histogram::Spec {
            format: self.bare_format(),
            wide_counts: self.wide_counts,
            threads,
            layout,
            copies: config.copies,
        };
        let arguments = (
            source.keys,
            counts,
            self.look_back,
            self.length(),
            mask,
            row_len,
            blocks_per_row as u32,
            blocks,
        );
        // SAFETY: reads stay within each row, and `counts` has all digits of all rows.
        unsafe { device.launch(histogram::count_digits::expand, blocks, arguments, spec) }
    }

    fn make_plan(&self, counts: &RawBuffer, slots: Slots, tile_len: u32) -> Result {
        let Job { device, format, mask, rows, .. } = *self.job;
        let spec = plan::Spec {
            key_size: format.key_size() as u32,
            lanes: device.capabilities().lanes,
            wide_counts: self.wide_counts,
        };
        let in_place = u32::from(self.job.is_in_place());
        let arguments = (
            counts,
            self.starts,
            self.plan,
            self.length(),
            mask,
            rows,
            mask.digits(),
            slots.most_leading,
            slots.leading,
            tile_len,
            in_place,
        );
        // SAFETY: both tables have all digits of all rows, and the plan has every slot that can be given a digit.
        unsafe { device.launch(plan::make_plan::expand, rows, arguments, spec) }
    }

    fn find_bounds(&self, bounds: &RawBuffer, tile_len: u32) -> Result {
        let Job { device, mask, .. } = *self.job;
        let capabilities = device.capabilities();
        let spec =
            plan::BoundsSpec { format: self.bare_format(), threads: threads_of(8, capabilities) };
        let blocks = bounds.len().div_ceil(8).min(8 * capabilities.multiprocessors as usize);
        let arguments = (self.output.keys, bounds, self.plan, self.length(), mask, tile_len);
        // SAFETY: probes stay below the length, and `bounds` has room for the shortest stride.
        unsafe { device.launch(plan::find_bounds::expand, blocks, arguments, spec) }
    }

    fn pass(&self, slot: u32) -> Result {
        let Job { device, format, mask, rows, row_len, .. } = *self.job;
        let (source, target) = match slot {
            0 => (self.job.source, self.output),
            1 => (self.job.source, self.spare),
            _ if slot.is_multiple_of(2) => (self.spare, self.output),
            _ => (self.output, self.spare),
        };
        let spec = pass::Spec {
            format,
            wide_counts: self.wide_counts,
            stage: Stage::Alone,
            config: self.config,
        };
        let resident =
            device.capabilities().multiprocessors * self.config.blocks_per_multiprocessor;
        let run = |stage| {
            let arguments = (
                source,
                target,
                self.plan,
                self.starts,
                self.look_back,
                self.length(),
                mask,
                row_len,
                rows as u32,
                slot,
            );
            // SAFETY: the counts of this very digit make the places a permutation of each row, and
            // source and target are distinct.
            unsafe {
                device.launch(
                    pass::move_by_digit::expand,
                    self.tiles.min(resident as usize),
                    arguments,
                    pass::Spec { stage, ..spec },
                )
            }
        };
        if device.capabilities().forward_progress {
            return run(Stage::Alone);
        }
        run(Stage::PostCounts)?;
        let arguments = (self.look_back, self.plan, self.length(), row_len, slot);
        // SAFETY: each block touches one bin of the tiles of one row.
        unsafe {
            device.launch(pass::accumulate_counts::expand, rows * BINS as usize, arguments, spec)
        }?;
        run(Stage::ReadCounts)
    }
}
