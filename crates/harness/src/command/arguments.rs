//! The flags of `verify` and `bench`.

use super::AxisFlags;
use crate::{measure::Effort, plan::Grid};
use clap::Args;
use regex::{Regex, RegexBuilder};
use std::{path::PathBuf, time::Duration};
use warpsmith_runtime::{CacheState, Device, Result};

/// Which cases to run, on what data and where.
#[derive(Clone, Debug, Default, Args)]
pub struct Selection {
    /// Operations, aliases or globs [default: all]
    #[arg(value_name = "NAME")]
    pub(crate) names: Vec<String>,
    /// Set n so that the items take this many bytes, such as 128MiB
    #[arg(long, value_name = "BYTES")]
    pub(crate) size: Option<String>,
    /// Keep the cases whose line in --dry matches
    #[arg(long, value_name = "REGEX", value_parser = parse_filter)]
    pub(crate) filter: Option<Regex>,
    /// Keep one of several parts of each operation's cases, such as 2/3
    #[arg(long, value_name = "K/N")]
    pub(crate) part: Option<crate::Part>,
    /// Only a few small cases
    #[arg(long)]
    pub(crate) quick: bool,
    /// Show the cases and run nothing
    #[arg(long)]
    pub(crate) dry: bool,
    /// What inputs are generated from
    #[arg(long, default_value_t = 42)]
    pub(crate) seed: u64,
    /// cuda, vulkan, or one device such as cuda:1 [default: WARPSMITH_DEVICE, else the best]
    #[arg(long)]
    pub(crate) device: Option<String>,
    #[command(flatten)]
    pub(crate) axes: AxisFlags,
}

/// The flags of `verify`, which `bench` has too.
#[derive(Clone, Debug, Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    pub(crate) selection: Selection,
    /// The scoreboard's cases; axis flags select among them
    #[arg(long, conflicts_with_all = ["quick", "size", "input"])]
    pub(crate) scoreboard: bool,
    /// Cases of random sizes, types, offsets and distributions, drawn from --seed
    #[arg(long, conflicts_with_all = ["quick", "scoreboard", "input"])]
    pub(crate) survey: bool,
    /// Use this array in place of generated data; repeat it for further inputs
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["quick", "size"])]
    pub(crate) input: Vec<PathBuf>,
    /// Force [kernel.]field=value,…; values such as 128/256, or repeating the flag, give a row each
    #[arg(long, value_name = "FIELDS", value_parser = Grid::parse)]
    pub(crate) config: Vec<Grid>,
    /// Add a row with the untuned, generic configs
    #[arg(long)]
    pub(crate) naive: bool,
    /// Keep to the types that a tuning table has for this GPU's architecture
    #[arg(long)]
    pub(crate) tuned_types_only: bool,
    /// Write the results as JSON, which `compare` and `report` read
    #[arg(long, value_name = "FILE")]
    pub(crate) json_out: Option<PathBuf>,
    /// Write the results as CSV
    #[arg(long, value_name = "FILE")]
    pub(crate) csv_out: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub(crate) junit_out: Option<PathBuf>,
}

/// The flags of `bench`.
#[derive(Clone, Debug, Args)]
pub struct BenchArgs {
    #[command(flatten)]
    pub(crate) cases: VerifyArgs,
    /// Time without checking; the rows are marked not_verified
    #[arg(long)]
    pub(crate) no_verify: bool,
    #[command(flatten)]
    pub(crate) sampling: Sampling,
}

/// How calls are timed.
#[derive(Clone, Debug, Args)]
pub struct Sampling {
    /// Leave the L2 cache as the previous call left it
    #[arg(long)]
    hot: bool,
    /// Sample until the median's 95% confidence interval is within this of it
    #[arg(long, value_name = "PERCENT", default_value = "0.5", value_parser = parse_percent)]
    max_noise: f64,
    /// Stop sampling a case after this long, however noisy it is
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = parse_duration)]
    max_time: Duration,
}

impl Sampling {
    pub fn cache(&self) -> CacheState {
        if self.hot { CacheState::Hot } else { CacheState::Cold }
    }

    pub fn effort(&self) -> Effort {
        Effort { noise: self.max_noise, cap: self.max_time, ..Effort::default() }
    }
}

impl Selection {
    /// The start of a command that runs on the same device and data.
    pub(crate) fn command(&self, subcommand: &str) -> Vec<String> {
        let program = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
        let device = self.device.iter().map(|device| format!("--device={device}"));
        [program, subcommand.into(), format!("--seed={}", self.seed)]
            .into_iter()
            .chain(device)
            .collect()
    }

    pub(crate) fn open_device(&self) -> Result<Device> {
        self.device.as_deref().map_or_else(Device::new, Device::open)
    }
}

fn parse_filter(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).case_insensitive(true).build()
}

/// `3` or `3%`, as a share.
pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
    percent.map(|percent| percent / 100.0).ok_or("write a percentage, such as 3 or 0.5%")
}

/// A time in `ms`, `s`, `m` or `h`; without a unit, in seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let units = [("ms", 1e-3), ("s", 1.0), ("min", 60.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = units.iter().find_map(|(unit, scale)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    });
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("write a positive time, such as 250ms, 60s or 5m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_and_percentages() {
        let seconds =
            ["250ms", " 60 S", "2m", "1.5"].map(|text| parse_duration(text).unwrap().as_secs_f64());
        assert_eq!(seconds, [0.25, 60.0, 120.0, 1.5]);
        assert_eq!(parse_percent("3 %"), Ok(0.03));
        for text in ["", "-1", "nan", "inf", "soon"] {
            assert!(parse_duration(text).is_err() && parse_percent(text).is_err(), "{text}");
        }
    }
}
