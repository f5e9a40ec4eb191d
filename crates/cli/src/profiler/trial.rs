//! Having the harness check and time the kernels of one task.

use super::input::{Flags, Mode, Provider, Saving};
use super::kernels::{Kernel, Selector, Task};
use super::operations::Translation;
use super::report::{Disposition, Record, save_workspace};
use std::time::Duration;
use warpsmith::{CacheState, Device, Error, Result};
use warpsmith_harness::record::Status;
use warpsmith_harness::{Conditions, Effort, Examiner, Exit, Outcome, Prepared, Tolerance};

pub fn examiner(flags: &Flags, device: Device) -> Examiner {
    let milliseconds = |count: u32| Duration::from_millis(count.into());
    let quota = flags.profiling_iterations.map(|count| match count {
        0 => (flags.min_iterations as usize, milliseconds(flags.profiling_duration)),
        count => (count as usize, Duration::ZERO),
    });
    let (rest, warm_ups) = (milliseconds(flags.sleep_duration), flags.warmup_iterations as usize);
    let is_hot = flags.workspace_count == Some(1) || flags.llc_capacity == Some(0);
    let cache = if is_hot { CacheState::Hot } else { CacheState::Cold };
    let effort = Effort { quota, rest, warm_ups, ..Effort::default() };
    let mut examiner = Examiner::new(device, flags.seed).timing(cache, effort);
    examiner.conditions = Conditions {
        recipes: flags.dist.clone().map(|distribution| distribution.0).unwrap_or_default(),
        tolerance: flags.epsilon.map(|share| Tolerance { share, floor: flags.nonzero_floor }),
        calls_once: flags.mode == Mode::Trace,
    };
    examiner
}

/// Kernels of one class, which share their arrays.
pub struct Trial<'a> {
    pub selector: &'a Selector<'a>,
    pub examiner: &'a Examiner,
    pub task: &'a Task<'a>,
    pub translation: &'a Translation,
    pub kernels: &'a [Kernel],
    pub times_vendor: bool,
}

/// A value of the suites' axis `reference`, and its name in the results.
type Reference = (&'static str, &'static str);

impl Trial<'_> {
    /// A record for each kernel, and then the vendor's.
    pub fn run(&self) -> Vec<Record> {
        let (flags, task) = (self.selector.flags, self.task);
        let blank = |kernel| Record::new(flags, task, self.translation, Some(kernel));
        let mut records = Vec::from_iter(self.kernels.iter().map(blank));
        if flags.mode != Mode::DryRun
            && let Err(error) = self.fill(&mut records)
        {
            records.iter_mut().for_each(|record| record.refuse(&error));
        }
        records
    }

    fn fill(&self, records: &mut Vec<Record>) -> Result {
        let (mut last, mut worst) = (None, vec![None; self.kernels.len()]);
        for (axis, name) in self.references() {
            let checked = self.check(axis, &mut last)?;
            for ((record, worst), place) in records.iter_mut().zip(&mut worst).zip(0..) {
                match &checked {
                    Ok(outcomes) => {
                        record.add_check(name, &outcomes[place].0);
                        let both = worst.take().into_iter().chain([outcomes[place].clone()]);
                        *worst = both.min_by_key(|(row, _): &Outcome| row.status);
                    }
                    Err(why) => record.add_absent(name, why),
                }
            }
        }
        let mut outcomes = Vec::from_iter(worst.into_iter().flatten());
        if outcomes.is_empty() {
            last = None;
            outcomes = self.check(UNCHECKED, &mut last)?.map_err(Error::Unavailable)?;
        }

        let flags = self.selector.flags;
        let times = flags.profiling_enabled && flags.mode == Mode::Profile;
        // The vendor's result would be checked against itself.
        let checks_vendor =
            last.as_ref().is_some_and(|own| !["vendor", UNCHECKED].contains(&own.0));
        if let Some((_, prepared)) = last.as_ref().filter(|_| times) {
            let variants = self.kernels.iter().map(|kernel| &kernel.variant);
            let entrants = variants.zip(&mut outcomes);
            self.examiner.time(prepared, entrants, self.times_vendor, checks_vendor);
        }
        for (record, outcome) in records.iter_mut().zip(&outcomes) {
            record.conclude(outcome, self.times_vendor);
        }
        if let Some(peer) = outcomes.iter().find_map(|(row, _)| row.peer.as_ref()) {
            let blank = Record::new(flags, self.task, self.translation, None);
            let verdict =
                if checks_vendor { Disposition::Passed } else { Disposition::NotVerified };
            records.push(blank.of_vendor(peer, verdict));
        }
        Ok(())
    }

    /// The vendor comes first, so that its own result is checked against another's.
    fn references(&self) -> Vec<Reference> {
        let (flags, operation) = (self.selector.flags, self.task.problem.sweep.operation);
        let is_trace = flags.mode == Mode::Trace;
        let named = if is_trace { &[Provider::Host] } else { &flags.verification_providers[..] };
        let all = [
            (operation.vendor_is_among(named), ("vendor", operation.vendor.1)),
            (named.contains(&Provider::Host), ("host", "reference_host")),
            (named.contains(&Provider::Device), ("device", "reference_device")),
        ];
        let wanted = all.into_iter().filter(|own| own.0 && flags.verification_enabled);
        wanted.map(|(_, reference)| reference).collect()
    }

    /// Each kernel's outcome against one reference, or why this device has none such. If it has, the
    /// arrays are left in `kept`.
    fn check(
        &self,
        reference: &'static str,
        kept: &mut Option<(&'static str, Prepared)>,
    ) -> Result<Result<Vec<Outcome>, String>> {
        let flags = self.selector.flags;
        if reference == "vendor" && self.examiner.device.capabilities().ptx.is_none() {
            return Ok(Err("it needs a CUDA device".into()));
        }
        // A relative tolerance cannot be met where rounded terms cancel.
        let is_whole = flags.epsilon.is_some() && flags.dist.is_none();
        let distribution = if is_whole { "small_integers" } else { "uniform" };
        let class = self.kernels[0].class;
        let axes = [("class", class), ("reference", reference), ("distribution", distribution)];
        let (suite, case) = self.selector.case(self.task, self.translation, &axes)?;
        let prepared = self.examiner.prepare(suite, &case)?;
        let mut outcomes = Vec::new();
        for kernel in self.kernels {
            if flags.print_kernel_before_running && kept.is_none() {
                crate::say(format!("Profiling kernel: {}", flags.branded(&kernel.name)));
            }
            let mut outcome =
                self.examiner.check(&prepared, &kernel.variant, reference != UNCHECKED);
            match prepared.reference_error() {
                Some(Error::Unavailable(why) | Error::Unsupported(why)) => {
                    return Ok(Err(why.clone()));
                }
                // That the vendor's library fails says nothing about our kernel.
                Some(error) if reference == "vendor" => return Ok(Err(error.to_string())),
                _ => {}
            }
            let is_wrong = outcome.0.status == Status::Wrong;
            let saves = flags.save_workspace == Saving::Always
                || (flags.save_workspace == Saving::Incorrect && is_wrong);
            let save = |arrays| save_workspace(flags, self.task, self.translation, kernel, arrays);
            if saves && let Err(error) = prepared.arrays().and_then(save) {
                eprintln!("error: {error}");
                outcome.1 = outcome.1.max(Exit::of(&error));
            }
            outcomes.push(outcome);
        }
        *kept = Some((reference, prepared));
        Ok(Ok(outcomes))
    }
}

/// The reference of a case that is never checked.
const UNCHECKED: &str = "auto";
