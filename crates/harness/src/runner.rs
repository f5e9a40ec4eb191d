//! Running one case: check each variant, then time those that are right beside the peer.

use crate::exit::contain;
use crate::measure::{Contestant, Effort, Monitor};
use crate::plan::{Planned, Variant};
use crate::print::shell_command;
use crate::record::{Context, Limit, PeerResult, Row, Status};
use crate::{Exit, HostArray, Peer, Prepared};
use std::sync::Arc;
use warpsmith_runtime::{CacheState, Device, Error, Result};

/// What all the cases of a run share.
pub struct Runner<'a> {
    pub device: &'a Device,
    pub variants: &'a [Variant],
    /// The user's arrays, and the names of their files.
    pub arrays: &'a [Arc<HostArray>],
    pub files: Vec<String>,
    pub verifies: bool,
    /// Whether the peer is timed too.
    pub has_peer: bool,
    pub timer: Option<Timer>,
    /// The words that a command to repeat a case starts with.
    pub command: Vec<String>,
}

/// What timing needs.
pub struct Timer {
    pub cache: CacheState,
    pub effort: Effort,
    pub limit: Limit,
    pub monitor: Monitor,
}

/// A row, and the exit code that it calls for.
pub type Outcome = (Row, Exit);

impl Runner<'_> {
    /// A row for each variant. The peer's version goes into `context`.
    pub fn run(&self, planned: &Planned, context: &mut Context) -> Vec<Outcome> {
        let seed = context.seed;
        let prepared = planned.prepare(self.device, seed, self.arrays);
        let mut outcomes = Vec::new();
        for variant in self.variants {
            let mut outcome = (self.blank_row(planned, variant), Exit::Fine);
            let prepared = prepared.as_ref().map_err(Clone::clone);
            if let Err(error) = contain(|| self.check(prepared?, variant, &mut outcome)) {
                fail(&mut outcome, &error);
            }
            outcomes.push(outcome);
        }
        if let (Ok(prepared), Some(timer)) = (&prepared, &self.timer) {
            self.time_right_ones(prepared, timer, self.variants.iter().zip(&mut outcomes), context);
        }
        for (variant, (row, _)) in self.variants.iter().zip(&mut outcomes) {
            if let (Some(target), Some(peer), Some(_)) = (planned.target, &row.peer, row.must) {
                [row.must, row.goal] = target.beside(peer.time_us).map(Some);
            }
            if row.status.is_failure() {
                let config = Some(row.config_text()).filter(|text| !text.is_empty());
                let config = config.map_or(String::new(), |text| format!(", config {text}"));
                row.message =
                    row.message.take().map(|message| format!("{message} (seed {seed}{config})"));
                row.repeat = Some(repeat_command(&self.command, row, variant));
            }
        }
        outcomes
    }

    pub fn blank_row(&self, planned: &Planned, variant: &Variant) -> Row {
        let mut axes = planned.case.clone();
        axes.0.retain(|(name, _)| name != "distribution" || self.files.is_empty());
        // The scoreboard binds only the library's own choice.
        let target = planned.target.filter(|_| *variant == Variant::Automatic);
        Row {
            op: planned.operation.description.name.into(),
            axes,
            label: Some(planned.label()),
            variant: variant.name(),
            inputs: self.files.clone(),
            group: target.map(|target| target.group.name.into()),
            must: target.map(|target| target.must),
            goal: target.map(|target| target.goal),
            ..Row::default()
        }
    }

    pub fn check(
        &self,
        prepared: &Prepared,
        variant: &Variant,
        (row, exit): &mut Outcome,
    ) -> Result {
        self.device.release_scratch();
        let (fault, choices) = variant.apply(self.device).observe(|device| {
            if self.verifies {
                prepared.check(device)
            } else {
                prepared.call_on(device).map(|()| None)
            }
        });
        row.set_config(&choices);
        let fault = match fault.and_then(|fault| variant.check_heeded(&choices).map(|()| fault)) {
            Err(Error::InvalidArgument(why)) if matches!(variant, Variant::Forced(_)) => {
                return Err(Error::Unsupported(why));
            }
            other => other?,
        };
        (row.work, row.scratch_bytes) = (Some(prepared.work()?), Some(self.device.scratch_bytes()));
        if fault.is_some() {
            (row.status, row.message, *exit) = (Status::Wrong, fault, Exit::Wrong);
        } else if self.verifies {
            row.status = Status::Passed;
        }
        Ok(())
    }

    pub fn time_right_ones<'e>(
        &self,
        prepared: &Prepared,
        timer: &Timer,
        entrants: impl IntoIterator<Item = (&'e Variant, &'e mut Outcome)>,
        context: &mut Context,
    ) {
        let entrants = entrants
            .into_iter()
            .filter(|(_, (row, _))| matches!(row.status, Status::Passed | Status::NotVerified));
        let (devices, mut timed): (Vec<_>, Vec<_>) =
            entrants.map(|(variant, outcome)| (variant.apply(self.device), outcome)).unzip();
        if let Err(error) = contain(|| self.time(prepared, timer, &devices, &mut timed, context)) {
            timed.into_iter().for_each(|outcome| fail(outcome, &error));
        }
    }

    fn time(
        &self,
        prepared: &Prepared,
        timer: &Timer,
        devices: &[Device],
        outcomes: &mut [&mut Outcome],
        context: &mut Context,
    ) -> Result {
        if devices.is_empty() {
            return Ok(());
        }
        let peer = self.right_peer(prepared);
        // Checking released the scratch memory, which must not be allocated while the stream is held.
        devices.iter().try_for_each(|device| prepared.call_on(device))?;
        let calls: Vec<_> = devices.iter().map(|device| || (prepared.call)(device)).collect();
        let mut contestants: Vec<_> = calls.iter().map(|call| call as Contestant).collect();
        contestants.extend(peer.iter().map(|peer| &*peer.call));
        let stopwatch = prepared.stopwatch(timer.cache);
        let (timings, sensors) =
            timer.monitor.watch(|| stopwatch.measure(&contestants, timer.effort))?;

        let peer = peer.map(|peer| {
            context.peers.insert(peer.name.clone(), peer.version.clone());
            let (timing, scratch_bytes) = (timings[devices.len()], peer.scratch_bytes);
            PeerResult {
                name: peer.name.clone(),
                time_us: timing.time_us,
                noise: timing.noise,
                scratch_bytes,
            }
        });
        for ((row, _), timing) in outcomes.iter_mut().zip(timings) {
            row.set_timing(timing, timer.limit, peer.clone().ok());
            (row.no_peer, row.sensors) = (peer.clone().err(), sensors.clone());
        }
        Ok(())
    }

    /// The peer, once it has run and was not found wrong; else why there is none.
    fn right_peer<'p>(&self, prepared: &'p Prepared) -> Result<&'p Peer, String> {
        if !self.has_peer {
            return Err("it was not asked for".into());
        }
        let peer = prepared.peer().map_err(|error| error.to_string())?;
        let fault =
            if self.verifies { prepared.check_peer() } else { (peer.call)().map(|()| None) };
        match fault {
            Ok(None) => Ok(peer),
            Ok(Some(fault)) => Err(format!("{} is wrong: {fault}", peer.name)),
            Err(error) => Err(format!("{} failed: {error}", peer.name)),
        }
    }
}

/// The command that runs a row again, given the words that it starts with.
pub fn repeat_command(start: &[String], row: &Row, variant: &Variant) -> String {
    let mut words = [start, std::slice::from_ref(&row.op)].concat();
    let mut flag =
        |name: &str, value: String| words.extend([format!("--{}", name.replace('_', "-")), value]);
    row.axes.values().for_each(|(axis, value)| flag(axis, value.to_string()));
    row.inputs.iter().for_each(|file| flag("input", file.clone()));
    match variant {
        Variant::Forced(_) => flag("config", variant.name().unwrap_or_default()),
        Variant::Naive => words.push("--naive".into()),
        Variant::Automatic | Variant::WithoutForwardProgress => {}
    }
    shell_command(words)
}

pub fn fail((row, exit): &mut Outcome, error: &Error) {
    (row.status, row.message, *exit) = match error {
        Error::Unsupported(why) => (Status::Skipped, Some(why.clone()), Exit::Fine),
        _ => (Status::Error, Some(error.to_string()), Exit::of(error)),
    };
}
