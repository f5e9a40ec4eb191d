//! The result of one case.

use super::Limit;
use crate::{Case, Work};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};
use warpsmith_runtime::tuning::{Choice, Settings};

/// One case, run in one way. Times are present only if the status is `passed` or `not_verified`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The operation.
    pub op: String,
    /// The case.
    pub axes: Case,
    /// The operation, and the axes that are not at their defaults; `n` and `type` always.
    pub label: Option<String>,
    /// How it ran, if not as the library would by itself: `naive`, or a `--config`.
    pub variant: Option<String>,
    /// The files that its inputs came from.
    #[serde(default)]
    pub inputs: Vec<String>,
    /// The config of each kernel that ran.
    #[serde(default)]
    pub config: BTreeMap<String, ConfigUsed>,
    /// Its scoreboard group.
    pub group: Option<String>,
    /// The verdict.
    pub status: Status,
    /// Why it is wrong, was skipped or failed.
    pub message: Option<String>,
    /// A command that runs a wrong or failed case again.
    pub repeat: Option<String>,
    /// The median time of one call.
    pub time_us: Option<f64>,
    /// See [`Timing::noise`].
    pub noise: Option<f64>,
    /// How many calls were timed.
    pub samples: Option<usize>,
    /// What the case has to do.
    pub work: Option<Work>,
    /// The least time that the hardware allows for that.
    pub limit_us: Option<f64>,
    /// The temporary memory that our call took.
    pub scratch_bytes: Option<usize>,
    /// The peer.
    pub peer: Option<PeerResult>,
    /// Why there is none.
    pub no_peer: Option<String>,
    /// The peer's time divided by ours.
    pub ratio: Option<f64>,
    /// The least ratio that the scoreboard accepts.
    pub must: Option<f64>,
    /// The ratio that it aims at.
    pub goal: Option<f64>,
    /// The state of the GPU as the timing ended.
    pub sensors: Option<Sensors>,
}

/// The verdict on a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It differs from the reference.
    Wrong,
    /// It could not run to its end.
    Error,
    /// It agrees with the reference.
    Passed,
    /// Checking was turned off.
    #[default]
    NotVerified,
    /// The device or the config cannot do it.
    Skipped,
}

/// What samples of one call's time say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// Their median.
    pub time_us: f64,
    /// Half the width of its 95% confidence interval, as a share of it.
    pub noise: f64,
    /// Their number.
    pub samples: usize,
}

/// The config with which a kernel ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigUsed {
    /// `forced`, `user`, `shipped` or `generic`.
    pub source: String,
    /// Its fields.
    pub settings: Settings,
}

/// How the peer did on the same case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PeerResult {
    /// The library.
    pub name: String,
    /// The median time of one call.
    pub time_us: f64,
    /// See [`Timing::noise`].
    pub noise: f64,
    /// The temporary memory that it asked for.
    pub scratch_bytes: usize,
}

/// What NVML reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sensors {
    /// The multiprocessors' clock.
    pub clock_mhz: Option<u32>,
    /// The memory's clock.
    pub memory_clock_mhz: Option<u32>,
    /// The die's temperature.
    pub temperature_c: Option<u32>,
    /// The board's draw.
    pub power_w: Option<f64>,
    /// What held the clocks down, by NVML's names.
    pub throttle: Vec<String>,
}

impl PeerResult {
    /// Its timing. The number of samples is not kept.
    pub fn timing(&self) -> Timing {
        Timing { time_us: self.time_us, noise: self.noise, samples: 0 }
    }
}

impl Sensors {
    /// Whether heat held the clocks down.
    pub fn is_overheated(&self) -> bool {
        self.throttle.iter().any(|reason| reason.contains("thermal") || reason == "hw_slowdown")
    }
}

impl Status {
    /// Whether it is `wrong` or `error`.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Wrong | Self::Error)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

impl Row {
    /// The operation, axes, inputs and variant, as one line.
    pub fn title(&self) -> String {
        format!("{} {}{}", self.op, self.axes, self.qualifier())
    }

    /// The title without the axes that go without saying.
    pub fn short_title(&self) -> String {
        self.label.clone().map_or_else(|| self.title(), |label| label + &self.qualifier())
    }

    /// What tells it from other rows of its case: nothing, or a bracket after a space.
    fn qualifier(&self) -> String {
        let words: Vec<_> = self.inputs.iter().chain(&self.variant).map(String::as_str).collect();
        if words.is_empty() { String::new() } else { format!(" [{}]", words.join(", ")) }
    }

    /// Our timing, if there is one.
    pub fn timing(&self) -> Option<Timing> {
        let (noise, samples) = (self.noise.unwrap_or(0.0), self.samples.unwrap_or(0));
        Some(Timing { time_us: self.time_us?, noise, samples })
    }

    /// Records our timing, and what follows from it.
    pub fn set_timing(&mut self, timing: Timing, limit: Limit, peer: Option<PeerResult>) {
        (self.time_us, self.noise) = (Some(timing.time_us), Some(timing.noise));
        self.samples = Some(timing.samples);
        self.limit_us = self.work.map(|work| {
            let computing = work.peak_flops.map_or(0.0, |peak| 1e6 * work.flops as f64 / peak);
            limit.time_us(work.bytes).max(computing)
        });
        self.ratio = peer.as_ref().and_then(|peer| self.per_us(peer.time_us));
        self.peer = peer;
    }

    pub(crate) fn set_config(&mut self, choices: &[Choice]) {
        for choice in choices {
            let source = format!("{:?}", choice.source).to_lowercase();
            // A call may run one kernel on several problems.
            let mut names = (1..).map(|nth| match nth {
                1 => choice.kernel.to_owned(),
                nth => format!("{}#{nth}", choice.kernel),
            });
            let name = names.find(|name| !self.config.contains_key(name)).unwrap_or_default();
            self.config.insert(name, ConfigUsed { source, settings: choice.config.clone() });
        }
    }

    /// The configs, as `kernel(field=value,…)` words.
    pub fn config_text(&self) -> String {
        let kernels = self.config.iter();
        let words = kernels
            .map(|(kernel, used)| format!("{kernel}({})", crate::print::settings(&used.settings)));
        words.collect::<Vec<_>>().join(" ")
    }

    /// Our throughput in bytes.
    pub fn bytes_per_second(&self) -> Option<f64> {
        self.per_us(self.work?.bytes as f64 * 1e6)
    }

    /// Our throughput in items.
    pub fn items_per_second(&self) -> Option<f64> {
        self.per_us(self.work?.items as f64 * 1e6)
    }

    /// Our throughput in floating-point operations, if they are counted.
    pub fn flops_per_second(&self) -> Option<f64> {
        self.per_us(self.work.filter(|work| work.flops > 0)?.flops as f64 * 1e6)
    }

    /// The least time that the hardware allows, divided by ours.
    pub fn share_of_limit(&self) -> Option<f64> {
        self.per_us(self.limit_us?)
    }

    /// Whether it has a ratio, and a must that is higher.
    pub fn misses_must(&self) -> bool {
        self.ratio.zip(self.must).is_some_and(|(ratio, must)| ratio < must)
    }

    /// Whether heat held the GPU back even when the timing was retaken.
    pub fn is_overheated(&self) -> bool {
        self.sensors.as_ref().is_some_and(Sensors::is_overheated)
    }

    fn per_us(&self, amount: f64) -> Option<f64> {
        self.time_us.filter(|&time| time > 0.0).map(|time| amount / time)
    }
}
