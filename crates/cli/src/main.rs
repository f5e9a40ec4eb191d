//! The `warpsmith` tool: the harness's commands on the library's operations, and a few of its own.

mod comm;
mod compile;
mod destinations;
mod devices;
mod jacobi;
mod npy;
mod profiler;
mod run;

use clap::{Parser, Subcommand};
use destinations::Destinations;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use warpsmith::{Error, Result, trace};
use warpsmith_harness::{Exit, Harness};
use warpsmith_suites::Peers;

const EXAMPLES: &str = "\
Examples:
  warpsmith run radix_sort keys.npy -o sorted.npy
  warpsmith list scan
  warpsmith verify reduce --type f16
  warpsmith bench scan --n 1k,2^20,1M:4M:1M --type u32,f32
  warpsmith bench --scoreboard --json-out results.json
  warpsmith profiler --operation=Gemm --m=1024 --n=1024 --k=128:512:128
  warpsmith jacobi -g 2 1 -m 1024 --trace timeline.json

Exit codes:
  0 fine, 1 wrong result, 2 bad usage or input, 3 regression, 4 device or environment failure";

/// Runs GPU kernels on your arrays, proves them right, and times them beside the vendor's
#[derive(Parser)]
#[command(name = "warpsmith", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The CCCL include folder that CUB is taken from [default: the CUDA toolkit's]
    #[arg(long, global = true, env = "WARPSMITH_CCCL", value_name = "FOLDER")]
    cccl: Option<OsString>,
    /// Write a timeline of the host's ranges and the kernels, which Perfetto opens
    #[arg(long, global = true, value_name = "FILE.json")]
    trace: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Show the devices and peers that were found
    Devices,
    /// Run one operation on .npy files
    Run(run::Arguments),
    #[command(flatten)]
    Harness(Box<warpsmith_harness::Command>),
    /// Profile GEMM and Conv2d, with the flags and files of cutlass_profiler and hytlass_profiler
    Profiler(Box<profiler::Flags>),
    /// Time and check puts, gets and signals that kernels issue themselves
    Comm(Box<comm::Arguments>),
    /// Solve Poisson's equation by Jacobi's method, with the flags and output of jacobi-hip
    Jacobi(Box<jacobi::Arguments>),
    /// Compile CUDA kernels and peers into the cache, without a GPU
    Compile(compile::Arguments),
    /// Print the script that completes this tool's commands and flags in a shell
    #[command(after_help = "Example:\n  source <(warpsmith completions bash)")]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    // Parsing needs the operations' axes, and the operations that run need the parsed folder.
    let Arguments { command, cccl, trace } = harness(&Peers::default()).parse();
    let peers = Peers::new(cccl.filter(|folder| !folder.is_empty()).map(Into::into));
    let execute = || execute(&command, &peers);
    Exit::report(trace.map_or_else(execute, |path| traced(path, execute)))
}

/// The timeline is written even if the work fails. Of several processes, rank 0 has it.
fn traced(path: PathBuf, work: impl FnOnce() -> Result<Exit>) -> Result<Exit> {
    let destination = Destinations::new(&[path])?;
    trace::start();
    let outcome = {
        let _range = trace::range("warpsmith");
        work()
    };
    let Some(spans) = trace::stop() else { return outcome };
    if spans.len() >= trace::MAX_SPANS {
        eprintln!("note: the timeline has only the first {} spans of a process", trace::MAX_SPANS);
    }
    let written =
        destination.write(|_, mut file| file.write_all(trace::to_json(&spans).as_bytes()));
    outcome.and_then(|exit| written.map(|()| exit))
}

fn harness(peers: &Peers) -> Harness {
    Harness::new(warpsmith_suites::all(peers)).reading_arrays_with(npy::read)
}

fn execute(command: &Command, peers: &Peers) -> Result<Exit> {
    match command {
        Command::Devices => devices::show(peers),
        Command::Run(arguments) => run::run(&harness(peers), arguments),
        Command::Profiler(flags) => profiler::run(&harness(peers), peers, flags),
        Command::Comm(arguments) => comm::run(arguments),
        Command::Jacobi(arguments) => jacobi::run(arguments),
        Command::Compile(arguments) => compile::compile(&harness(peers), peers, arguments),
        Command::Completions { shell } => {
            let (mut command, mut script) = (harness(peers).command::<Arguments>(), Vec::new());
            clap_complete::generate(*shell, &mut command, "warpsmith", &mut script);
            say(String::from_utf8_lossy(&script).trim_end());
            Ok(Exit::Fine)
        }
        Command::Harness(command) => {
            // A missing toolkit only leaves rows without a peer, but a mistyped folder is an error.
            if matches!(**command, warpsmith_harness::Command::Bench(_))
                && let Err(error @ Error::InvalidArgument(_)) = peers.cub()
            {
                return Err(error);
            }
            harness(peers).run(command)
        }
    }
}

/// Prints a line. A reader that has left, such as `head`, is no failure.
fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// The word that selects a flag's value.
fn word(value: impl clap::ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().into())
}
