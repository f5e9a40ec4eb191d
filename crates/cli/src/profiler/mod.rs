//! `profiler`: the command lines and files of `cutlass_profiler` and `hytlass_profiler`.
//!
//! [`input`] reads the problems, [`operations`] turns each into a case of a suite, and [`kernels`]
//! finds the configs that the filters ask for. The harness checks and times those in a [`trial`], and
//! [`report`] writes the rows.

mod ahead;
mod device;
mod input;
mod kernels;
mod operations;
mod report;
mod run;
mod tally;
#[cfg(test)]
mod tests;
mod trial;

pub use input::Flags;

use crate::say;
use input::{Mode, Sweep};
use kernels::{Pattern, Selector};
use rayon::prelude::*;
use report::Report;
use run::{Run, Stop};
use std::collections::HashSet;
use warpsmith::{DeviceKind, Error, Result, require};
use warpsmith_harness::{Exit, Harness};
use warpsmith_suites::Peers;

const NO_MATCH: &str = "no kernel matches the filters on this device; --mode=enumerate without \
                        them lists kernels";

pub fn run(harness: &Harness, peers: &Peers, flags: &Flags) -> Result<Exit> {
    if flags.device_info {
        return crate::devices::show(peers);
    }
    let sweeps = input::sweeps(flags)?;
    let device = device::open(flags, &sweeps)?;
    let ignored = Pattern::all(&flags.ignore_kernels);
    let selector = Selector { flags, harness, device: &device, ignored };
    let sweeps = with_kernels(sweeps, &selector)?;
    let by_operation = sweeps.chunk_by(|one, next| one.operation.name == next.operation.name);
    let reports = by_operation.map(|own| Ok((own, Report::new(flags, own)?)));
    let reports = reports.collect::<Result<Vec<_>>>()?;
    if flags.verbose {
        say(format!("warpsmith {} on {}", env!("CARGO_PKG_VERSION"), device.info().name));
    }
    if device.info().kind == DeviceKind::Software {
        eprintln!("note: this is a software device, whose times say nothing about a GPU");
    }

    let examiner = trial::examiner(flags, device.clone());
    let compilers = rayon::ThreadPoolBuilder::new().build();
    let compilers = compilers.map_err(|error| Error::Unavailable(error.to_string()))?;
    let mut run = Run {
        selector: &selector,
        examiner: &examiner,
        compilers,
        tally: Default::default(),
        steps: 0,
    };
    for (sweeps, mut report) in reports {
        let stop = run.sweep(sweeps, &mut report);
        report.finish();
        if let Some(stop) = stop? {
            return Ok(run.tally.finish(flags).max(after(stop)?));
        }
    }
    // The steps before a resumed run's may have had the rows.
    if flags.resume_at.is_none() {
        check_use(&sweeps, &mut run, flags)?;
    }
    Ok(run.tally.finish(flags))
}

/// Those that may have kernels. Each line of a test list must.
fn with_kernels(sweeps: Vec<Sweep>, selector: &Selector) -> Result<Vec<Sweep>> {
    let has_kernels =
        |sweep: &Sweep| sweep.unlike_problems().any(|problem| !selector.tasks(problem).is_empty());
    let (mut kept, dropped): (Vec<_>, Vec<_>) = sweeps.into_par_iter().partition(has_kernels);
    let places = HashSet::<_>::from_iter(kept.iter().map(|sweep| &sweep.place));
    if let Some(sweep) = dropped.iter().find(|sweep| !places.contains(&sweep.place)) {
        let place = sweep.place.as_ref().map_or(String::new(), |place| format!("{place}: "));
        return Err(Error::InvalidArgument(place + NO_MATCH));
    }
    let flags = selector.flags;
    if !flags.reports_ours() {
        kept.retain(|sweep| sweep.operation.vendor_is_among(&flags.providers));
        let is_timed = flags.mode == Mode::Profile && flags.profiling_enabled;
        require!(is_timed && !kept.is_empty(), "--providers selects no rows; add cutlass to it");
        if selector.device.capabilities().ptx.is_none() {
            return Err(Error::Unavailable("the vendor's providers need a CUDA device".into()));
        }
    }
    Sweep::number(&mut kept);
    Ok(kept)
}

/// Tells of the patterns and lines that selected nothing.
fn check_use(sweeps: &[Sweep], run: &mut Run, flags: &Flags) -> Result {
    let all = sweeps.iter().flat_map(|own| own.patterns.iter().map(move |pattern| (own, pattern)));
    let mut seen = HashSet::new();
    let mut unused = all
        .filter(|(own, pattern)| {
            !pattern.was_used() && seen.insert((&own.place, &pattern.as_given))
        })
        .peekable();
    if run.tally.is_empty() && flags.testlist_file.is_none() {
        return Err(match unused.peek() {
            Some(_) => Error::InvalidArgument(NO_MATCH.into()),
            None => Error::Unavailable("the vendor's library timed nothing; see `devices`".into()),
        });
    }
    for (sweep, pattern) in unused {
        match &sweep.place {
            Some(place) => {
                eprintln!("error: {place}: no kernel ran");
                run.tally.raise(Exit::Usage);
            }
            None if pattern.as_given.is_empty() => {}
            None => eprintln!("note: no kernel that matches `{}` ran", pattern.as_given),
        }
    }
    Ok(())
}

/// Only a new process can use a device that a kernel has aborted on.
fn after(stop: Stop) -> Result<Exit> {
    match stop {
        Stop::Interrupted(step) => {
            eprintln!("stopped; the same command with --resume-at={step} goes on");
            Ok(Exit::Interrupted)
        }
        Stop::DeviceLost(step) => {
            eprintln!("error: the device no longer works; going on in a new process");
            let status = std::env::current_exe().and_then(|program| {
                let mut command = std::process::Command::new(program);
                command
                    .args(std::env::args_os().skip(1))
                    .arg(format!("--resume-at={step}"))
                    .status()
            });
            let status = status.map_err(|error| Error::Unavailable(error.to_string()))?;
            let is_wrong = status.code() == Some(Exit::Wrong.code().into());
            Ok(if is_wrong { Exit::Wrong } else { Exit::Environment })
        }
    }
}
