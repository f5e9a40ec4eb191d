//! Upstream's outputs. Each row is in its files as soon as it is known.

mod junit;
mod record;
mod table;
mod text;
mod workspace;

pub use record::{Disposition, Record};
pub use workspace::save_workspace;

use super::input::{Argument, Flags, Sweep};
use super::operations::Operation;
use crate::say;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use warpsmith::{Error, Result};
use warpsmith_harness::check_outputs;

/// Columns, and their values in every row.
type Tags<'a> = Vec<(&'a str, &'a str)>;

/// The outputs of one operation. Its files are not touched until it has a row.
pub struct Report<'a> {
    flags: &'a Flags,
    tags: Tags<'a>,
    /// The arguments that have columns: those of the brand, and any other that was given.
    shown: Vec<&'static str>,
    header: Vec<String>,
    csv: Option<Output>,
    junit: Option<Output>,
    /// For standard output, where there is no CSV file.
    kept: Vec<Record>,
}

struct Output {
    path: PathBuf,
    appends: bool,
    file: Option<File>,
}

impl<'a> Report<'a> {
    /// Fails now, not during the run, if a file cannot be written.
    pub fn new(flags: &'a Flags, sweeps: &[Sweep]) -> Result<Self> {
        let tags = flags.tags.iter().filter(|tag| !tag.trim().is_empty());
        let tags = Tags::from_iter(tags.map(|tag| tag.split_once(':').unwrap_or((tag, ""))));
        let is_shown = |argument: &&Argument| {
            argument.brand.is_none_or(|brand| brand == flags.brand())
                || sweeps.iter().any(|sweep| sweep.has_list(argument.name()))
        };
        let operation = sweeps[0].operation;
        let shown = Vec::from_iter(operation.arguments().filter(is_shown).map(Argument::name));
        let header = table::header(&tags, &shown);
        let resumes = flags.resume_at.is_some();
        let named = |base: &Option<PathBuf>, endings, appends| {
            base.as_deref().map(|base| Output::new(base, operation, endings, appends))
        };
        let csv = named(&flags.output, &[".csv"][..], flags.append || resumes);
        let junit = named(&flags.junit_output, &[".junit", ".xml"], resumes);
        let inputs = flags.testlist_file.iter().chain(&flags.kernels_file).cloned();
        check_outputs(csv.iter().chain(&junit).map(|own| &own.path), &Vec::from_iter(inputs))?;
        if let Some(csv) = csv.as_ref().filter(|csv| csv.appends) {
            table::check_header(&csv.path, &header).map_err(|why| unwritable(&csv.path, why))?;
        }
        Ok(Self { flags, tags, shown, header, csv, junit, kept: Vec::new() })
    }

    pub fn add(&mut self, mut record: Record) -> Result {
        record.arguments.retain(|(name, _)| self.shown.contains(name));
        let (flags, tags) = (self.flags, &self.tags);
        let text = text::of(&record, tags, flags.verification_enabled);
        if flags.verbose {
            say(format!("\n{text}"));
        }
        if let Some(junit) = &mut self.junit {
            junit.write(|file| junit::append(file, flags.brand(), tags, &record, &text))?;
        }
        match &mut self.csv {
            Some(csv) => {
                csv.write(|file| table::append(file, &self.header, &table::row(tags, &record)))?
            }
            None => self.kept.push(record),
        }
        Ok(())
    }

    /// Prints the table, or where it went.
    pub fn finish(mut self) {
        let flags = self.flags;
        if flags.sort_results_flops_per_sec {
            let speed = |record: &Record| record.rates().map_or(0.0, |[_, flops]| flops);
            self.kept.sort_by(|one, other| speed(other).total_cmp(&speed(one)));
        } else if flags.sort_results_flops_per_byte {
            let intensity = |record: &Record| record.flops as f64 / record.bytes.max(1) as f64;
            self.kept.sort_by(|one, other| intensity(one).total_cmp(&intensity(other)));
        }
        if !self.kept.is_empty() {
            if flags.verbose {
                say(format!("\n{}\n\nCSV Results:\n", text::RULE));
            }
            let rows = self.kept.iter().map(|record| table::row(&self.tags, record));
            for cells in [self.header].into_iter().chain(rows) {
                say(table::line(&cells).trim_end_matches('\n'));
            }
        }
        let written = self.csv.iter().chain(&self.junit).filter(|own| own.file.is_some());
        for output in written.filter(|_| flags.verbose) {
            say(format!("\nWrote results to '{}'", output.path.display()));
        }
    }
}

impl Output {
    /// The operation's name goes before the `endings`, which `base` may have already.
    fn new(base: &Path, operation: &Operation, endings: &[&str], appends: bool) -> Self {
        let mut stem = base.to_owned();
        for ending in endings.iter().rev() {
            if stem.extension().is_some_and(|own| own == &ending[1..]) {
                stem.set_extension("");
            }
        }
        stem.as_mut_os_string().push(format!(".{}{}", operation.name, endings.concat()));
        Self { path: stem, appends, file: None }
    }

    fn write(&mut self, add: impl FnOnce(&mut File) -> io::Result<()>) -> Result {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(!self.appends);
        let file = self.file.take().map_or_else(|| options.open(&self.path), Ok);
        let written = file.and_then(|file| add(self.file.insert(file)));
        written.map_err(|error| unwritable(&self.path, error))
    }
}

fn unwritable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::InvalidArgument(format!("cannot write {}: {why}", path.display()))
}
