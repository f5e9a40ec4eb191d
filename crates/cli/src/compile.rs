//! `compile`: filling the cache for a CUDA GPU that need not be here.

use crate::say;
use rayon::prelude::*;
use warpsmith::{Device, Error, Result, require};
use warpsmith_harness::{AxisFlags, Case, CaseSet, Description, Exit, Harness, rehearse};
use warpsmith_suites::Peers;

const EXAMPLES: &str = "\
The cache can be copied to a machine with the same CUDA release and CCCL version.

Examples:
  WARPSMITH_CACHE=cache warpsmith compile --arch 90
  warpsmith compile scan reduce --arch sm_80 --cases bench --type f16";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Operations [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The compute capability, such as 90 or sm_90
    #[arg(long, value_parser = parse_architecture)]
    arch: u32,
    /// The cases of these commands
    #[arg(long, value_delimiter = ',', default_value = "scoreboard", ignore_case = true)]
    cases: Vec<Cases>,
    /// What the survey's cases are drawn from
    #[arg(long, default_value_t = 42)]
    seed: u64,
    /// Leave out the peers, which take seconds each
    #[arg(long)]
    no_peers: bool,
    #[command(flatten)]
    axes: AxisFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Cases {
    Scoreboard,
    Quick,
    Bench,
    Verify,
    Survey,
}

pub fn compile(harness: &Harness, peers: &Peers, arguments: &Arguments) -> Result<Exit> {
    let mut names = arguments.names.clone();
    if names.is_empty() {
        names.extend(warpsmith_suites::all(peers).iter().map(|suite| suite.describe().name.into()));
    }
    let mut plan = Vec::new();
    for name in &names {
        let (suite, description) = harness.operation(name)?;
        plan.extend(cases(description, arguments)?.into_iter().map(|case| (suite, case)));
    }
    require!(!plan.is_empty(), "no case matches the selection");
    if !arguments.no_peers {
        peers.cub()?;
    }

    let device = Device::offline(arguments.arch)?;
    let kernels = plan.par_iter().map(|(suite, case)| rehearse(*suite, case, &device).map(drop));
    let mut exit = report("cases", kernels.collect());
    if !arguments.no_peers {
        exit = exit.max(report("peer units", peers.compile_announced(arguments.arch)?));
    }
    Ok(exit)
}

fn cases(description: &Description, arguments: &Arguments) -> Result<Vec<Case>> {
    let mut sweeps = Vec::<String>::new();
    for cases in &arguments.cases {
        let listed = |set| description.sweeps(set).into_iter().map(String::from);
        match cases {
            Cases::Scoreboard => {
                sweeps.extend(description.targets.iter().map(|own| own.sweep.into()))
            }
            Cases::Quick => sweeps.extend(listed(CaseSet::Quick)),
            Cases::Bench => sweeps.extend(listed(CaseSet::Bench)),
            Cases::Verify => sweeps.extend(listed(CaseSet::Verify)),
            Cases::Survey => {
                sweeps.extend(description.surveyed(arguments.seed)?.iter().map(Case::to_string));
            }
        }
    }
    let flags = arguments.axes.0.iter().filter(|(axis, _)| description.axis(axis).is_some());
    let flags: String =
        flags.map(|(axis, list)| format!(" {axis}={}", list.replace(' ', ""))).collect();
    let cases = sweeps.iter().map(|sweep| description.sweep(&format!("{sweep}{flags}")));
    Ok(cases.collect::<Result<Vec<_>>>()?.concat())
}

fn report(what: &str, outcomes: Vec<Result>) -> Exit {
    let errors: Vec<&Error> =
        outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    errors.iter().for_each(|error| eprintln!("error: {error}"));
    say(format!("compiled {} of {} {what}", outcomes.len() - errors.len(), outcomes.len()));
    errors.into_iter().map(Exit::of).max().unwrap_or(Exit::Fine)
}

pub fn parse_architecture(text: &str) -> Result<u32, &'static str> {
    let number = text.trim().to_lowercase().replace("sm_", "").replace('.', "");
    let number = number.trim_end_matches('a').parse().ok().filter(|&number| number >= 70);
    number.ok_or("write a compute capability from 70 up, such as 90 or sm_90")
}
