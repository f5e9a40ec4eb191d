//! One row of the results, in upstream's terms.

use crate::profiler::input::Flags;
use crate::profiler::kernels::{Geometry, Kernel, Task, names};
use crate::profiler::operations::{Operation, Translation};
use warpsmith::Error;
use warpsmith_harness::record::{PeerResult, Row, Status};
use warpsmith_harness::{Exit, Outcome};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposition {
    Passed,
    Incorrect,
    Failed,
    NotVerified,
    NotRun,
    NotSupported,
    InvalidProblem,
}

impl Disposition {
    fn of(status: Status) -> Self {
        match status {
            Status::Passed => Self::Passed,
            Status::Wrong => Self::Incorrect,
            Status::Error => Self::Failed,
            Status::NotVerified => Self::NotVerified,
            Status::Skipped => Self::NotSupported,
        }
    }

    /// Its own name, and that of the status that goes with it.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Passed => ["passed", "success"],
            Self::Incorrect => ["incorrect", "success"],
            Self::Failed => ["failed", "internal"],
            Self::NotVerified => ["not_verified", "success"],
            Self::NotRun => ["not_run", "success"],
            Self::NotSupported => ["not_supported"; 2],
            Self::InvalidProblem => ["invalid_problem"; 2],
        }
    }
}

pub struct Record {
    pub problem: usize,
    pub provider: String,
    pub is_ours: bool,
    pub operation: &'static Operation,
    pub kernel: String,
    pub disposition: Disposition,
    /// Why it is incorrect, or did not run to its end.
    pub cause: Option<String>,
    pub exit: Exit,
    /// What each verification provider found, and why.
    pub checks: Vec<(&'static str, Disposition, Option<String>)>,
    pub arguments: Vec<(&'static str, String)>,
    pub bytes: u128,
    pub flops: u128,
    pub time_us: Option<f64>,
    /// What only the text has, with headings.
    pub remarks: Vec<(&'static str, String)>,
}

impl Record {
    /// One that has not run. Without a kernel, its sizes are zeros.
    pub fn new(
        flags: &Flags,
        task: &Task,
        translation: &Translation,
        kernel: Option<&Kernel>,
    ) -> Self {
        let (problem, operands) = (task.problem, &task.operands);
        let geometry = kernel.map_or_else(Geometry::default, |kernel| kernel.geometry);
        let splits = kernel.map_or(1, |kernel| kernel.splits);
        let splits = problem.optional_count("split_k_slices").unwrap_or(splits);
        let counts = geometry.columns().chain(translation.implied.clone());
        let counts = counts.chain([("split_k_slices", splits)]);
        let mut known = Vec::from_iter(counts.map(|(name, count)| (name, count.to_string())));
        known.extend(operands.columns());
        known.extend(kernel.map(|_| ("op_class", geometry.op_class().into())));
        if splits > 1 && problem.given("split_k_mode").is_none() {
            known.push(("split_k_mode", "parallel".into()));
        }
        let operation = problem.sweep.operation;
        let arguments = operation.arguments().map(|argument| {
            let found = known.iter().find(|(name, _)| *name == argument.name());
            found.cloned().unwrap_or((argument.name(), problem.value(argument.name()).into()))
        });
        let reads_c = problem.value("beta").parse() != Ok(0.0);
        let [bytes, flops] = translation.counts(operands, reads_c);
        let unchosen = || names(operands, &geometry, [0; 2]).concat();
        Self {
            problem: problem.number(),
            provider: flags.brand().to_uppercase(),
            is_ours: true,
            operation,
            kernel: flags.branded(&kernel.map_or_else(unchosen, |kernel| kernel.name.clone())),
            disposition: Disposition::NotRun,
            cause: None,
            exit: Exit::Fine,
            checks: Vec::new(),
            arguments: arguments.collect(),
            bytes,
            flops,
            time_us: None,
            remarks: Vec::new(),
        }
    }

    pub fn of_vendor(self, peer: &PeerResult, disposition: Disposition) -> Self {
        let (provider, kernel) = (self.operation.vendor.1.into(), peer.name.clone());
        Self { provider, is_ours: false, kernel, disposition, time_us: Some(peer.time_us), ..self }
    }

    pub fn refuse(&mut self, error: &Error) {
        (self.disposition, self.exit) = match error {
            Error::Unsupported(_) => (Disposition::NotSupported, Exit::Fine),
            Error::InvalidArgument(_) => (Disposition::InvalidProblem, Exit::Usage),
            _ => (Disposition::Failed, Exit::of(error)),
        };
        self.cause = Some(error.to_string());
    }

    pub fn add_check(&mut self, provider: &'static str, row: &Row) {
        self.checks.push((provider, Disposition::of(row.status), None));
    }

    pub fn add_absent(&mut self, provider: &'static str, why: &str) {
        self.checks.push((provider, Disposition::NotRun, Some(why.into())));
    }

    /// Takes the harness's verdict and time.
    pub fn conclude(&mut self, (row, exit): &Outcome, wants_vendor: bool) {
        (self.disposition, self.exit) = (Disposition::of(row.status), *exit);
        (self.cause, self.time_us) = (row.message.clone(), row.time_us);
        let ratio = row.ratio.map(|ratio| format!("{ratio:.2} times this runtime"));
        let absence = row.no_peer.as_ref().filter(|_| wants_vendor);
        let vendor = ratio.or(absence.map(|why| format!("not timed: {why}")));
        let config = Some(row.config_text()).filter(|config| !config.is_empty());
        let remarks = [("Config", config), ("Vendor", vendor)].into_iter();
        self.remarks.extend(remarks.filter_map(|(heading, text)| Some((heading, text?))));
    }

    pub fn flops_per_byte(&self) -> u128 {
        self.flops.checked_div(self.bytes).unwrap_or(0)
    }

    pub fn milliseconds(&self) -> f64 {
        self.time_us.unwrap_or(0.0) / 1e3
    }

    /// GiB and 10^9 operations in a second.
    pub fn rates(&self) -> Option<[f64; 2]> {
        let seconds = self.time_us.filter(|&time| time > 0.0)? / 1e6;
        Some([self.bytes as f64 / f64::from(1 << 30) / seconds, self.flops as f64 / 1e9 / seconds])
    }
}
