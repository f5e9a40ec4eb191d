//! The loop over a run's steps, each of which is a problem on one combination of types and layouts.

use super::ahead::map_ahead;
use super::input::{Mode, Sweep};
use super::kernels::{Kernel, Selector, Task};
use super::operations::Translation;
use super::report::{Disposition, Record, Report};
use super::tally::Tally;
use super::trial::Trial;
use rayon::prelude::*;
use warpsmith::{Error, Result};
use warpsmith_harness::{Examiner, Exit, Variant, interrupted};

pub struct Run<'a> {
    pub selector: &'a Selector<'a>,
    pub examiner: &'a Examiner,
    /// Compiles beside the pool of the references, which would else wait for it.
    pub compilers: rayon::ThreadPool,
    pub tally: Tally,
    /// Those of earlier operations.
    pub steps: usize,
}

/// Why a run ended early, and the step with which it can go on.
pub enum Stop {
    Interrupted(usize),
    DeviceLost(usize),
}

struct Step<'a> {
    number: usize,
    task: Task<'a>,
    ends_problem: bool,
}

/// Of the problem under way.
#[derive(Default)]
struct Progress {
    has_rows: bool,
    refusals: Vec<Record>,
}

impl<'a> Run<'a> {
    /// Runs the sweeps of one operation.
    pub fn sweep(&mut self, sweeps: &'a [Sweep], report: &mut Report) -> Result<Option<Stop>> {
        let Self { selector, examiner, compilers, tally, steps: count } = self;
        let (selector, flags) = (*selector, selector.flags);
        let tasks = sweeps.iter().flat_map(Sweep::problems).flat_map(|problem| {
            let tasks = selector.tasks(problem);
            let ends = (0..tasks.len()).rev().map(|later| later == 0);
            tasks.into_iter().zip(ends)
        });
        let steps = tasks.map(|(task, ends_problem)| {
            *count += 1;
            Step { number: *count, task, ends_problem }
        });
        let steps = steps.filter(|step| Some(step.number) >= flags.resume_at);
        let prepare = |step: Step<'a>| (plan(selector, compilers, &step.task), step);
        let mut progress = Progress::default();
        std::thread::scope(|scope| {
            for ((translation, kernels), step) in map_ahead(scope, steps, &prepare) {
                if interrupted() {
                    return Ok(Some(Stop::Interrupted(step.number)));
                }
                let mut records = records(selector, examiner, &step.task, &translation, kernels);
                progress.sift(&mut records, &step, selector, tally);
                for record in records {
                    tally.add(&record, flags);
                    report.add(record)?;
                }
                // After a stray access, CUDA fails every later call of the process.
                if let Err(Error::Driver(_)) = selector.device.sync() {
                    return Ok(Some(Stop::DeviceLost(step.number + 1)));
                }
            }
            Ok(None)
        })
    }
}

/// Chooses a task's kernels, and compiles them.
fn plan(
    selector: &Selector,
    compilers: &rayon::ThreadPool,
    task: &Task,
) -> (Translation, Result<Vec<Kernel>>) {
    let translation = match (task.problem.sweep.operation.translate)(task.problem, &task.operands) {
        Ok(translation) => translation,
        Err(error) => return (Translation::default(), Err(error)),
    };
    let kernels = selector.kernels(task, &translation);
    let forced = kernels.iter().flatten().filter(|kernel| kernel.variant != Variant::Automatic);
    let forced = Vec::from_iter(forced.filter(|_| selector.flags.mode != Mode::DryRun));
    // Failures show again in the first real call.
    compilers.install(|| {
        forced.par_iter().with_max_len(1).filter(|_| !interrupted()).for_each(|kernel| {
            let _ = selector.rehearse(task, &translation, kernel.class, &kernel.variant);
        });
    });
    (translation, kernels)
}

fn records(
    selector: &Selector,
    examiner: &Examiner,
    task: &Task,
    translation: &Translation,
    kernels: Result<Vec<Kernel>>,
) -> Vec<Record> {
    let flags = selector.flags;
    let kernels = match kernels {
        Ok(kernels) => kernels,
        Err(error) => {
            let mut record = Record::new(flags, task, translation, None);
            record.refuse(&error);
            return vec![record];
        }
    };
    let wants_vendor = task.problem.sweep.operation.vendor_is_among(&flags.providers);
    let classes = kernels.chunk_by(|one, next| one.class == next.class).enumerate();
    let records = classes.flat_map(|(number, kernels)| {
        let times_vendor = wants_vendor && number == 0;
        Trial { selector, examiner, task, translation, kernels, times_vendor }.run()
    });
    records.collect()
}

impl Progress {
    /// Leaves the records that get rows. A kernel that cannot run a problem gets none, unless no
    /// other can: then the first does.
    fn sift(
        &mut self,
        records: &mut Vec<Record>,
        step: &Step,
        selector: &Selector,
        tally: &mut Tally,
    ) {
        let flags = selector.flags;
        let is_refusal = |record: &mut Record| {
            matches!(record.disposition, Disposition::NotSupported | Disposition::InvalidProblem)
        };
        self.refusals.extend(records.extract_if(.., is_refusal));
        self.has_rows |= !records.is_empty();
        if !flags.reports_ours() {
            records.retain(|record| !record.is_ours || record.exit != Exit::Fine);
        }
        if !step.ends_problem {
            return;
        }
        let Self { has_rows, refusals } = std::mem::take(self);
        if let Some(place) = &step.task.problem.sweep.place
            && !has_rows
        {
            let cause = refusals.first().and_then(|first| first.cause.as_deref());
            eprintln!("note: {place}: {}", cause.unwrap_or("no kernel has these sizes"));
        }
        for (number, mut refusal) in refusals.into_iter().enumerate() {
            if has_rows || number > 0 {
                refusal.exit = Exit::Fine;
            }
            match flags.report_not_run || (!has_rows && number == 0) {
                true => records.push(refusal),
                false if has_rows => tally.leave_out(&refusal),
                false => {}
            }
        }
    }
}
