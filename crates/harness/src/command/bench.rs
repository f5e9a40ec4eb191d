//! `verify` and `bench`: one loop over the cases, with or without a timer.

use super::{BenchArgs, Harness, VerifyArgs};
use crate::exit::interrupted;
use crate::measure::{Monitor, measure_limit};
use crate::plan::{Basis, Grid, Planned, Variant, plan};
use crate::print::{Format, ResultFiles, console::Progress, say, table};
use crate::record::{Context, Results, Status, Summary};
use crate::runner::{Runner, Timer};
use crate::suite::notation::MAX_CASES;
use crate::{CaseSet, Exit};
use rayon::prelude::*;
use std::sync::Arc;
use warpsmith_runtime::tuning::{Choice, Table};
use warpsmith_runtime::{CacheState, Device, Error, Result, require};

pub fn verify(harness: &Harness, arguments: &VerifyArgs) -> Result<Exit> {
    run(harness, arguments, None)
}

pub fn bench(harness: &Harness, arguments: &BenchArgs) -> Result<Exit> {
    run(harness, &arguments.cases, Some(arguments))
}

fn run(harness: &Harness, arguments: &VerifyArgs, timing: Option<&BenchArgs>) -> Result<Exit> {
    let selection = &arguments.selection;
    let arrays = arguments.input.iter().map(|path| (harness.read_array)(path).map(Arc::new));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    require!(arrays.is_empty() || !selection.names.is_empty(), "name the operation for --input");
    let basis = match timing {
        _ if !arrays.is_empty() => Basis::Arrays(&arrays),
        _ if arguments.scoreboard => Basis::Scoreboard,
        _ if arguments.survey => Basis::Survey(selection.seed),
        _ if selection.quick => Basis::Set(CaseSet::Quick),
        None => Basis::Set(CaseSet::Verify),
        Some(_) if selection.axes.0.is_empty() => Basis::Set(CaseSet::Bench),
        Some(_) => Basis::Defaults,
    };
    let mut plan = plan(&harness.operations, selection, basis)?;
    let mut variants = variants(arguments);
    let rows = plan.len() * variants.len();
    require!(rows <= MAX_CASES, "{rows} rows pass the limit of {MAX_CASES}");
    if arguments.tuned_types_only {
        plan = keep_tuned_types(plan, &selection.open_device()?)?;
    }
    if selection.dry {
        return Ok(super::list::cases(&plan));
    }

    let files = result_files(arguments)?;
    let device = selection.open_device()?;
    if timing.is_none() && device.capabilities().forward_progress && arguments.config.is_empty() {
        variants.push(Variant::WithoutForwardProgress);
    }
    compile_ahead(&plan, &variants, &device);
    let mut context = Context::of(device.info(), selection.seed);
    let groups = plan.iter().filter_map(|planned| Some(planned.target?.group));
    context.group_goals = groups.map(|group| (group.name.into(), group.goal)).collect();
    let runner = Runner {
        device: &device,
        variants: &variants,
        arrays: &arrays,
        files: arguments.input.iter().map(|path| path.display().to_string()).collect(),
        verifies: timing.is_none_or(|timing| !timing.no_verify),
        has_peer: true,
        timer: timing.map(|timing| start_timer(timing, &device, &mut context)).transpose()?,
        command: selection.command(if timing.is_some() { "bench" } else { "verify" }),
    };
    run_plan(&runner, &plan, Results::new(context), files)
}

fn variants(arguments: &VerifyArgs) -> Vec<Variant> {
    let forced = arguments.config.iter().flat_map(Grid::combinations).map(Variant::Forced);
    let automatic = arguments.config.is_empty().then_some(Variant::Automatic);
    forced.chain(automatic).chain(arguments.naive.then_some(Variant::Naive)).collect()
}

fn result_files(arguments: &VerifyArgs) -> Result<ResultFiles> {
    let paths = [&arguments.json_out, &arguments.csv_out, &arguments.junit_out];
    let files = [Format::Json, Format::Csv, Format::Junit].into_iter().zip(paths);
    let files = files.filter_map(|(format, path)| Some((format, path.clone()?)));
    ResultFiles::new(files.collect(), &arguments.input)
}

fn start_timer(arguments: &BenchArgs, device: &Device, context: &mut Context) -> Result<Timer> {
    let (cache, effort) = (arguments.sampling.cache(), arguments.sampling.effort());
    let (limit, monitor) = (measure_limit(device, cache, effort)?, Monitor::of(device.info()));
    (context.hot, context.limit) = (cache == CacheState::Hot, Some(limit));
    context.driver.extend(monitor.driver().map(|version| format!(", kernel driver {version}")));
    Ok(Timer { cache, effort, limit, monitor })
}

/// Keeps the cases that run a kernel on types for which it has an entry, of any size.
fn keep_tuned_types<'a>(plan: Vec<Planned<'a>>, device: &Device) -> Result<Vec<Planned<'a>>> {
    let user = Table::of_user()?.unwrap_or_default();
    let is_tuned = |choice: &Choice| {
        user.entries.iter().chain(&Table::shipped().entries).any(|entry| {
            entry.architecture == device.info().architecture
                && entry.kernel == choice.kernel
                && entry.types == choice.problem.types()
        })
    };
    let kept = plan
        .into_par_iter()
        .filter(|planned| planned.rehearse(device).unwrap_or_default().iter().any(is_tuned));
    let kept: Vec<_> = kept.collect();
    require!(!kept.is_empty(), "no selected case has a tuned type on {}", device.info().name);
    Ok(kept)
}

/// Failures are left for the run, which reports them with their case.
fn compile_ahead(plan: &[Planned], variants: &[Variant], device: &Device) {
    let progress = Progress::new("compiling", plan.len() * variants.len());
    plan.par_iter().with_max_len(1).for_each(|planned| {
        variants.par_iter().filter(|_| !interrupted()).for_each(|variant| {
            let _ = planned.rehearse(&variant.apply(device));
            progress.advance();
        });
    });
}

fn run_plan(
    runner: &Runner,
    plan: &[Planned],
    mut results: Results,
    mut files: ResultFiles,
) -> Result<Exit> {
    let rows = plan.iter().flat_map(|planned| {
        runner.variants.iter().map(|variant| runner.blank_row(planned, variant))
    });
    let width = rows.map(|row| row.short_title().chars().count()).max().unwrap_or(0);
    let layout = table::Layout::new(width, runner.timer.is_some(), plan[0].target.is_some());
    say(format!("{}\n\n{}", table::context(&results.context), layout.heading()));

    let (mut exit, progress) = (Exit::Fine, Progress::new("running", plan.len()));
    for planned in plan {
        if interrupted() {
            exit = exit.max(Exit::Interrupted);
            break;
        }
        progress.working_on(planned.label());
        for (row, verdict) in runner.run(planned, &mut results.context) {
            progress.say(layout.row(&row));
            results.rows.push(row);
            exit = exit.max(verdict);
        }
        files.update(&results)?;
        progress.advance();
        // After a stray access, CUDA fails every later call of the process.
        if let Err(error @ Error::Driver(_)) = runner.device.sync() {
            progress.say(format!("stopping, as the device no longer works: {error}"));
            exit = exit.max(Exit::Environment);
            break;
        }
    }
    drop(progress);
    if results.rows.is_empty() {
        return Ok(exit);
    }
    say(format!("\n{}", table::summary(&results.context, &Summary::of(&results))));
    files.write(&results)?;
    if exit == Exit::Fine && results.rows.iter().all(|row| row.status == Status::Skipped) {
        let forced = matches!(runner.variants[0], Variant::Forced(_));
        let error = if forced { Error::InvalidArgument } else { Error::Unavailable };
        return Err(error("every case was skipped, so nothing was checked".into()));
    }
    Ok(exit)
}
