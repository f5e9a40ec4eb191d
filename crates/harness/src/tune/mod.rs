//! Tuning one kernel on one prepared case.

mod search;

use crate::Prepared;
use crate::exit::{contain, interrupted};
use crate::measure::{Contestant, Effort, Monitor};
use crate::plan::Grid;
use crate::record::Timing;
use rayon::prelude::*;
use search::{Arena, INCUMBENT, Winner, search};
use std::time::Instant;
use warpsmith_runtime::tuning::{Choice, Entry, Settings, Table};
use warpsmith_runtime::{CacheState, Device, Result};

/// What all the searches of a run share.
pub struct Tuner {
    pub device: Device,
    /// The tuning file, with the winners so far.
    pub table: Table,
    pub grids: Vec<Grid>,
    pub exhaustive: bool,
    pub deadline: Option<Instant>,
    pub cache: CacheState,
    pub effort: Effort,
    pub monitor: Monitor,
}

/// What one search found.
pub struct Finding {
    /// The config to keep, and how it did; none if no candidate was right.
    pub winner: Option<(Settings, Winner)>,
    pub tried: usize,
    /// Each candidate's time, if the search was exhaustive.
    pub times: Vec<(Settings, f64)>,
    /// Legal configs that did not compile or launch, and why.
    pub failed: Vec<(Settings, String)>,
    /// Configs that were about to win with a wrong result.
    pub wrong: Vec<(Settings, String)>,
}

/// A config, and the device on which calls choose it.
struct Candidate {
    config: Settings,
    device: Device,
}

impl Tuner {
    /// The device as the library would set it up after reading the tuning file.
    pub fn tuned_device(&self) -> Device {
        self.device.with_tuning(self.table.clone())
    }

    pub fn is_out_of_time(&self) -> bool {
        interrupted() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Searches for a better config than that of `choice`, with the call's other kernels as they are.
    pub fn tune(&self, prepared: &Prepared, choice: &Choice) -> Result<Finding> {
        let candidates = self.configs(choice).into_iter().map(|config| {
            // Through a table, so that what is timed is what will run once it is saved.
            let mut table = self.table.clone();
            table.insert(Entry::new(
                self.device.info(),
                choice.kernel,
                &choice.problem,
                config.clone(),
            ));
            Candidate { config, device: self.device.with_tuning(table) }
        });
        let mut candidates: Vec<_> = candidates.collect();
        let call = &prepared.call;
        // Failures show again in the first real call.
        candidates.par_iter().with_max_len(1).filter(|_| !self.is_out_of_time()).for_each(
            |candidate| {
                let _ = contain(|| call(&candidate.device.compile_only()?));
            },
        );

        prepared.call_on(&candidates[INCUMBENT].device)?;
        let mut failed = Vec::new();
        for candidate in candidates.split_off(1).into_iter().take_while(|_| !self.is_out_of_time())
        {
            match contain(|| prepared.call_on(&candidate.device)) {
                Ok(()) => candidates.push(candidate),
                Err(error) => failed.push((candidate.config, error.to_string())),
            }
        }
        let mut race = Race {
            tuner: self,
            prepared,
            candidates: &candidates,
            wrong: Vec::new(),
            first_times: Vec::new(),
        };
        let winner = search(&mut race, candidates.len(), self.exhaustive)?;
        let winner = winner.map(|winner| (candidates[winner.candidate].config.clone(), winner));
        let timed = candidates.iter().zip(race.first_times).filter(|_| self.exhaustive);
        let times =
            timed.map(|(candidate, timing)| (candidate.config.clone(), timing.time_us)).collect();
        Ok(Finding { winner, times, tried: candidates.len(), failed, wrong: race.wrong })
    }

    /// The incumbent, then the kernel's legal candidates with the user's values laid over them.
    fn configs(&self, choice: &Choice) -> Vec<Settings> {
        let mut candidates = choice.candidates();
        candidates.push(choice.config.clone());
        for grid in &self.grids {
            let changes = grid.for_kernel(choice).combinations();
            let changed = candidates.iter().flat_map(|candidate| {
                changes
                    .iter()
                    .map(|change| candidate.clone().into_iter().chain(change.clone()).collect())
            });
            candidates = distinct(changed);
        }
        candidates.retain(|candidate| choice.check(candidate).is_ok());
        distinct([choice.config.clone()].into_iter().chain(candidates))
    }
}

fn distinct(configs: impl Iterator<Item = Settings>) -> Vec<Settings> {
    let mut seen = std::collections::HashSet::new();
    configs.filter(|config| seen.insert(config.clone())).collect()
}

struct Race<'a> {
    tuner: &'a Tuner,
    prepared: &'a Prepared,
    candidates: &'a [Candidate],
    wrong: Vec<(Settings, String)>,
    /// Of the first field that was measured in full.
    first_times: Vec<Timing>,
}

impl Race<'_> {
    fn time<T>(&self, field: &[usize], time: impl Fn(&[Contestant]) -> Result<T>) -> Result<T> {
        let devices = field.iter().map(|&candidate| &self.candidates[candidate].device);
        let calls: Vec<_> = devices.map(|device| || (self.prepared.call)(device)).collect();
        let contestants: Vec<_> = calls.iter().map(|call| call as Contestant).collect();
        Ok(self.tuner.monitor.watch(|| time(&contestants))?.0)
    }
}

impl Arena for Race<'_> {
    fn sample(&mut self, field: &[usize], rounds: usize) -> Result<Vec<Vec<f64>>> {
        self.time(field, |contestants| {
            let mut samples = vec![Vec::new(); field.len()];
            let stopwatch = self.prepared.stopwatch(self.tuner.cache);
            stopwatch.sample(contestants, rounds, &mut samples).map(|()| samples)
        })
    }

    fn measure(&mut self, field: &[usize]) -> Result<Vec<Timing>> {
        let stopwatch = self.prepared.stopwatch(self.tuner.cache);
        let timings =
            self.time(field, |contestants| stopwatch.measure(contestants, self.tuner.effort))?;
        if self.first_times.is_empty() {
            self.first_times = timings.clone();
        }
        Ok(timings)
    }

    fn is_right(&mut self, candidate: usize) -> Result<bool> {
        let Candidate { config, device } = &self.candidates[candidate];
        let Some(fault) = self.prepared.check(device)? else { return Ok(true) };
        self.wrong.push((config.clone(), fault));
        Ok(false)
    }

    fn is_out_of_time(&self) -> bool {
        self.tuner.is_out_of_time()
    }
}
