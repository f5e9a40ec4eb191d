//! The command line.

use super::argument::parse_real;
use super::distribution::Distribution;
use super::given::Given;
use clap::{Arg, ArgAction, ValueEnum, value_parser};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Arguments take lists. Counts also take first:last[:step] and rand|randlg2:min:max:count[:multiple].
Of a BOOL, only 0 and false are false.

Examples:
  warpsmith profiler --operation=Gemm --m=512:4096:512 --n=4096 --k=4096 --beta=0,1 --output=sweep
  warpsmith profiler --kernels='sm90*f16*tnn' --mode=enumerate
  warpsmith profiler --operation=Conv2d --Activation=f16:nhwc --n=32 --h=56 --w=56 --tags=net:rn50";

pub const CUTLASS: &str = "cutlass";
pub const HYTLASS: &str = "hytlass";

/// Keeps a row's samples in memory, and its pauses within an hour.
const MOST_ROUNDS: i64 = 1_000_000;
const MOST_MILLISECONDS: i64 = 3_600_000;

/// Upstream's flags that change nothing here.
const WITHOUT_EFFECT: [&str; 9] = [
    "initialization-enabled",
    "initialization",
    "initialization-provider",
    "library-algo-mode",
    "library-algos",
    "sm-count",
    "use-cuda-graphs",
    "error-on-no-match",
    "error-if-nothing-is-profiled",
];

#[derive(clap::Args)]
#[command(version, after_help = EXAMPLES, args_override_self = true)]
#[command(args = WITHOUT_EFFECT.map(without_effect), mut_args = as_upstream)]
pub struct Flags {
    /// What is done with each kernel
    #[arg(long, default_value = "profile")]
    pub mode: Mode,
    /// The operation [default: those whose arguments are given, else both]
    #[arg(long, visible_alias = "function", value_parser = ["Gemm", "Conv2d", "all"])]
    pub operation: Option<String>,
    /// Keep the kernels whose names hold the pieces between the stars of one of these, in order
    #[arg(long, visible_alias = "operation_names", value_name = "PATTERNS", value_delimiter = ',')]
    pub kernels: Vec<String>,
    /// More patterns, one on each line
    #[arg(long, value_name = "FILE")]
    pub kernels_file: Option<PathBuf>,
    /// Leave out the kernels that match
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',')]
    pub ignore_kernels: Vec<String>,
    /// A CSV file with a problem on each line: a kernel's name if you like, then arguments
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kernels", "kernels_file"])]
    pub testlist_file: Option<PathBuf>,
    /// Run each kernel with all the configs that `tune` would try
    #[arg(long)]
    pub enable_best_kernel_for_fixed_shape: bool,
    /// Likewise, and add the cubes 1024:8192:1024 to Gemm's problems
    #[arg(long)]
    pub enable_kernel_performance_search: bool,
    /// Go on with a run that was stopped, at the step that it named, and add to its files
    #[arg(long, value_name = "STEP")]
    pub resume_at: Option<usize>,

    /// A number, or such as cuda:1 [default: WARPSMITH_DEVICE, else the best]
    #[arg(long, visible_alias = "devices")]
    pub device: Option<String>,
    /// Show the devices and the vendor's libraries, and run nothing
    #[arg(long)]
    pub device_info: bool,
    /// Keep the kernels that such a GPU can run; in a dry run, it need not be here
    #[arg(long, value_name = "NUMBER")]
    pub compute_capability: Option<u32>,
    /// What inputs and random sizes are generated from
    #[arg(long, default_value_t = 2019)]
    pub seed: u64,
    /// uniform,min:,max: | gaussian,mean:,stddev: | sequential,start:,delta: | identity; also scale:
    /// and pnzA: [default: full precision, or with --epsilon small integers]
    #[arg(long, value_parser = Distribution::parse)]
    pub dist: Option<Distribution>,

    /// Whose rows to give; cutlass and hytlass are ours, and hipblas and hipdnn the vendor's
    #[arg(long, value_delimiter = ',', default_value = "cutlass,cublas,cudnn")]
    pub providers: Vec<Provider>,
    /// Whether kernels are timed
    #[arg(long, default_value = "true")]
    pub profiling_enabled: bool,
    /// The calls before those that are timed
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = up_to(MOST_ROUNDS))]
    pub warmup_iterations: u32,
    /// The calls that are timed; with 0, the next two flags decide [default: until the median is tight]
    #[arg(long, value_name = "COUNT", value_parser = up_to(MOST_ROUNDS))]
    pub profiling_iterations: Option<u32>,
    /// The least time to sample for
    #[arg(long, value_name = "MS", default_value_t = 10, value_parser = up_to(MOST_MILLISECONDS))]
    pub profiling_duration: u32,
    /// The least calls to time
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = up_to(MOST_ROUNDS))]
    pub min_iterations: u32,
    /// How long the device idles before each timing
    #[arg(long, value_name = "MS", default_value_t = 0, value_parser = up_to(MOST_MILLISECONDS))]
    pub sleep_duration: u32,
    /// With 1, the L2 cache is not emptied before each call
    #[arg(long, value_name = "COUNT")]
    pub workspace_count: Option<u64>,
    /// With 0, likewise
    #[arg(long, value_name = "KIB")]
    pub llc_capacity: Option<u64>,

    /// Whether results are checked
    #[arg(long, default_value = "true")]
    pub verification_enabled: bool,
    /// Exit with 1 if no provider could check a result
    #[arg(long)]
    pub verification_required: bool,
    /// What results are checked against: host, device, or the vendor's library
    #[arg(long, value_name = "PROVIDERS", value_delimiter = ',')]
    #[arg(default_value = "cublas,device,cudnn")]
    pub verification_providers: Vec<Provider>,
    /// Pass a float if |a-b| is within this share of |a|+|b| [default: within its error bound]
    #[arg(long, value_parser = parse_share)]
    pub epsilon: Option<f64>,
    /// With --epsilon, what stands for |a|+|b| near zero
    #[arg(long, value_name = "FLOOR", default_value_t = 1.0 / 256.0, value_parser = parse_share)]
    pub nonzero_floor: f64,
    /// When to write a row's arrays into the current folder, as text
    #[arg(long, value_name = "WHEN", default_value = "never")]
    pub save_workspace: Saving,

    /// Write PATH.gemm.csv and PATH.conv2d.csv [default: standard output]
    #[arg(long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// Add to those files
    #[arg(long)]
    pub append: bool,
    /// Write PATH.gemm.junit.xml and PATH.conv2d.junit.xml
    #[arg(long, value_name = "PATH")]
    pub junit_output: Option<PathBuf>,
    /// Columns to start each row with
    #[arg(long, value_name = "COLUMN:VALUE,…", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Whether each row is also printed as text
    #[arg(long, default_value = "true")]
    pub verbose: bool,
    /// Print each kernel's name before it runs
    #[arg(long)]
    pub print_kernel_before_running: bool,
    /// Give a row to each kernel that cannot run a problem
    #[arg(long)]
    pub report_not_run: bool,
    /// Sort the table on standard output by rising Flops/Byte
    #[arg(long, visible_alias = "sort-results")]
    pub sort_results_flops_per_byte: bool,
    /// Sort it by falling GFLOPs
    #[arg(long)]
    pub sort_results_flops_per_sec: bool,

    #[command(flatten)]
    pub given: Given,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    /// Verify, then time
    Profile,
    /// Give the rows, but allocate and launch nothing; also `dry` and `enumerate`
    #[value(name = "dry_run", aliases = ["dry", "enumerate"])]
    DryRun,
    /// One call, checked on the host and not timed
    Trace,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Provider {
    Cutlass,
    Hytlass,
    #[value(alias = "hipblas")]
    Cublas,
    #[value(alias = "hipdnn")]
    Cudnn,
    Vendor,
    #[value(alias = "reference_host")]
    Host,
    #[value(alias = "reference_device")]
    Device,
    #[value(alias = "")]
    None,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Saving {
    Never,
    Incorrect,
    Always,
}

impl Flags {
    pub fn searches(&self) -> bool {
        self.enable_best_kernel_for_fixed_shape || self.enable_kernel_performance_search
    }

    /// The profiler whose names and columns the results have.
    pub fn brand(&self) -> &'static str {
        let names_it = self.kernels.iter().any(|pattern| pattern.contains(HYTLASS));
        if names_it || self.providers.contains(&Provider::Hytlass) { HYTLASS } else { CUTLASS }
    }

    pub fn branded(&self, kernel: &str) -> String {
        kernel.replace(CUTLASS, self.brand())
    }

    /// Whether our own kernels get rows.
    pub fn reports_ours(&self) -> bool {
        self.providers.iter().any(|own| matches!(own, Provider::Cutlass | Provider::Hytlass))
    }
}

/// Letter case does not matter, and a switch may have a value.
fn as_upstream(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag.ignore_case(true);
    }
    let default = flag.get_default_values().first().cloned().unwrap_or("false".into());
    let is_true = |text: &str| !["0", "false"].contains(&&*text.trim().to_lowercase());
    (flag.action(ArgAction::Set).value_name("BOOL").num_args(0..=1).require_equals(true))
        .default_value(default)
        .default_missing_value("true")
        .value_parser(move |text: &str| Ok::<_, String>(is_true(text)))
}

fn without_effect(name: &'static str) -> Arg {
    Arg::new(name).long(name).value_name("ANY").num_args(0..=1).help_heading("Without effect")
}

fn up_to(most: i64) -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(..=most)
}

fn parse_share(text: &str) -> Result<f64, String> {
    Some(parse_real(text)?).filter(|share| *share >= 0.0).ok_or("it is negative".into())
}
