//! `tune`.

use super::arguments::{Sampling, Selection, parse_duration};
use crate::exit::{contain, interrupted};
use crate::measure::Monitor;
use crate::plan::{Basis, Grid, Operation, Planned, Variant, plan};
use crate::print::{console::Progress, figure, say, settings};
use crate::tune::{Finding, Tuner};
use crate::{CaseSet, Exit};
use crate::{record::Row, runner::repeat_command};
use clap::Args;
use rayon::prelude::*;
use std::time::{Duration, Instant};
use std::{collections::HashSet, path::PathBuf};
use warpsmith_runtime::tuning::{Choice, Entry, Problem, Table};
use warpsmith_runtime::{Error, Result, require};

/// The flags of `tune`.
#[derive(Clone, Debug, Args)]
pub struct TuneArgs {
    #[command(flatten)]
    selection: Selection,
    /// Start no more work after this long, such as 60s
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    budget: Option<Duration>,
    /// Try these values for a field in place of the kernel's own: [kernel.]field=a,b,c
    #[arg(long, value_name = "FIELD", value_parser = Grid::parse)]
    param: Vec<Grid>,
    /// Time and list every candidate in full, dropping none early
    #[arg(long)]
    exhaustive: bool,
    /// The tuning file to merge winners into [default: the one that the library reads]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    sampling: Sampling,
}

/// One run of `tune`.
struct Run<'a> {
    tuner: Tuner,
    path: PathBuf,
    selection: &'a Selection,
    /// Of the cases that pose a problem, the first tunes it.
    searched: HashSet<(&'static str, Problem)>,
    saved: usize,
    exit: Exit,
    progress: Progress,
}

pub fn run(operations: &[Operation], arguments: &TuneArgs) -> Result<Exit> {
    let (start, selection) = (Instant::now(), &arguments.selection);
    let set = if selection.quick { CaseSet::Quick } else { CaseSet::Tune };
    let plan = plan(operations, selection, Basis::Set(set))?;
    if selection.dry {
        return Ok(super::list::cases(&plan));
    }
    let path = arguments.out.clone().or_else(Table::user_path);
    let path =
        path.ok_or(Error::InvalidArgument("there is no config folder; give --out".into()))?;
    let (table, device) = (Table::load(&path)?, selection.open_device()?);
    let tuner = Tuner {
        table,
        grids: arguments.param.clone(),
        exhaustive: arguments.exhaustive,
        deadline: arguments.budget.and_then(|budget| start.checked_add(budget)),
        cache: arguments.sampling.cache(),
        effort: arguments.sampling.effort(),
        monitor: Monitor::of(device.info()),
        device,
    };
    check_fields(&tuner, &plan)?;
    // So that a file that cannot be written fails now, not after a search.
    Table::default().merge_into(&path)?;
    say(format!("Tuning for {} into {}", tuner.device.info().name, path.display()));

    let (searched, progress) = (HashSet::new(), Progress::new("tuning", plan.len()));
    let mut run = Run { tuner, path, selection, searched, saved: 0, exit: Exit::Fine, progress };
    let mut finished = 0;
    for planned in &plan {
        match contain(|| run.tune_case(planned)) {
            Ok(false) => break,
            Ok(true) => {}
            Err(Error::Unsupported(why)) => {
                run.progress.say(format!("{}: skipped: {why}", planned.label()))
            }
            Err(error) => {
                run.progress.say(format!("{}: error: {error}", planned.label()));
                run.exit = run.exit.max(Exit::of(&error));
                run.tuner.device.sync()?;
            }
        }
        finished += 1;
        run.progress.advance();
    }
    let (saved, seconds) = (run.saved, start.elapsed().as_secs_f64());
    run.progress.say(format!(
        "{saved} entries saved, from {finished} of {} cases, in {seconds:.1} s",
        plan.len()
    ));
    require!(
        saved > 0 || run.exit != Exit::Fine || interrupted(),
        "nothing was tuned: no case ran a kernel that has a config within the budget"
    );
    Ok(if interrupted() { run.exit.max(Exit::Interrupted) } else { run.exit })
}

/// Refuses a `--param` that no kernel would heed. It also compiles the incumbents side by side.
fn check_fields(tuner: &Tuner, plan: &[Planned]) -> Result {
    let device = tuner.tuned_device();
    let cases = plan.par_iter().with_max_len(1).filter(|_| !tuner.is_out_of_time());
    let choices: Vec<_> =
        cases.flat_map(|planned| planned.rehearse(&device).unwrap_or_default()).collect();
    match tuner.grids.iter().find_map(|grid| grid.stray_field(&choices)) {
        Some(field) if !tuner.is_out_of_time() => Err(Error::InvalidArgument(format!(
            "--param: no selected kernel has the field `{field}`"
        ))),
        _ => Ok(()),
    }
}

impl Run<'_> {
    /// Tunes the case's kernels one after the other. Returns whether there was time for all.
    fn tune_case(&mut self, planned: &Planned) -> Result<bool> {
        let device = self.tuner.device.clone();
        let seed = self.selection.seed;
        let prepared = std::cell::LazyCell::new(|| planned.prepare(&device, seed, &[]));
        while !self.tuner.is_out_of_time() {
            // Asked afresh each time, since a winner may change which other kernels run.
            let choices = planned.rehearse(&self.tuner.tuned_device())?;
            let is_new =
                |choice: &&Choice| !self.searched.contains(&(choice.kernel, choice.problem));
            let Some(choice) = choices.iter().find(is_new) else { return Ok(true) };
            self.progress.working_on(format!("{} on {}", choice.kernel, planned.label()));
            let finding = self.tuner.tune(prepared.as_ref().map_err(Clone::clone)?, choice)?;
            self.searched.insert((choice.kernel, choice.problem));
            self.progress.say(describe(planned, choice, &finding, self.selection));
            self.record(planned, choice, finding)?;
        }
        Ok(false)
    }

    fn record(&mut self, planned: &Planned, choice: &Choice, finding: Finding) -> Result {
        if !finding.wrong.is_empty() {
            self.exit = Exit::Wrong;
        }
        let Some((config, winner)) = finding.winner else { return Ok(()) };
        let entry = Entry {
            case: Some(planned.label()),
            time_us: Some(winner.time_us),
            ..Entry::new(self.tuner.device.info(), choice.kernel, &choice.problem, config)
        };
        self.tuner.table.insert(entry.clone());
        Table { entries: vec![entry] }.merge_into(&self.path)?;
        self.saved += 1;
        Ok(())
    }
}

fn describe(
    planned: &Planned,
    choice: &Choice,
    finding: &Finding,
    selection: &Selection,
) -> String {
    let outcome = match &finding.winner {
        None => "none is right".into(),
        Some((config, winner)) if *config == choice.config => {
            format!("{} µs, kept {}", figure(winner.time_us), settings(config))
        }
        Some((config, winner)) => {
            let (before, after) = (figure(winner.incumbent_us), figure(winner.time_us));
            format!("{before} → {after} µs with {}", settings(config))
        }
    };
    let (label, kernel, tried) = (planned.label(), choice.kernel, finding.tried);
    let mut lines = vec![format!("{label}: {kernel}, {tried} configs: {outcome}")];
    let times = finding.times.iter();
    lines.extend(
        times.map(|(config, time)| format!("  {} µs: {}", figure(*time), settings(config))),
    );
    let failed = finding.failed.iter();
    lines.extend(failed.map(|(config, why)| {
        format!("  failed: {}: {}", settings(config), why.lines().next().unwrap_or_default())
    }));
    let row = Row {
        op: planned.operation.description.name.into(),
        axes: planned.case.clone(),
        ..Row::default()
    };
    for (config, fault) in &finding.wrong {
        let fields =
            config.iter().map(|(field, value)| (format!("{kernel}.{field}"), value.clone()));
        let repeat =
            repeat_command(&selection.command("verify"), &row, &Variant::Forced(fields.collect()));
        lines.push(format!("  wrong: {}: {fault}\n  repeat: {repeat}", settings(config)));
    }
    lines.join("\n")
}
