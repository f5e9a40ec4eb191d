//! What a run has found so far, and how it ends.

use super::input::Flags;
use super::report::{Disposition, Record};
use std::collections::BTreeMap;
use warpsmith_harness::Exit;

#[derive(Default)]
pub struct Tally {
    rows: BTreeMap<Disposition, usize>,
    /// The kernels that could not run a problem, by reason.
    left_out: BTreeMap<String, usize>,
    exit: Option<Exit>,
}

impl Tally {
    pub fn raise(&mut self, exit: Exit) {
        self.exit = self.exit.max(Some(exit));
    }

    pub fn add(&mut self, record: &Record, flags: &Flags) {
        *self.rows.entry(record.disposition).or_default() += 1;
        self.raise(record.exit);
        let is_unchecked = record.is_ours && record.disposition == Disposition::NotVerified;
        let fault = match &record.cause {
            Some(cause) if record.exit != Exit::Fine => cause,
            _ if is_unchecked && flags.verification_required => {
                self.raise(Exit::Wrong);
                "verification is required, but no provider ran"
            }
            _ => return,
        };
        eprintln!("error: problem {}, {}: {fault}", record.problem, record.kernel);
    }

    pub fn leave_out(&mut self, record: &Record) {
        *self.left_out.entry(record.cause.clone().unwrap_or_default()).or_default() += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.exit.is_none()
    }

    /// Prints the counts.
    pub fn finish(mut self, flags: &Flags) -> Exit {
        for (why, count) in &self.left_out {
            eprintln!("note: {count} of the kernels cannot run their problem: {why}");
        }
        if flags.verbose && !self.rows.is_empty() {
            let counts = self.rows.iter().map(|(own, count)| format!("{count} {}", own.names()[0]));
            eprintln!("rows: {}", Vec::from_iter(counts).join(", "));
        }
        if self.rows.keys().eq([&Disposition::NotSupported]) {
            eprintln!("error: the device could run none of the problems");
            self.raise(Exit::Environment);
        }
        self.exit.unwrap_or(Exit::Fine)
    }
}
