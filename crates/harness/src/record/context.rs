//! What the rows of one run have in common.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::process::Command;
use std::time::SystemTime;
use warpsmith_runtime::{DeviceInfo, DeviceKind};

/// The hardware, software and settings of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// The device's name.
    pub gpu: String,
    /// `cuda`, or the name of the CubeCL runtime.
    pub backend: String,
    /// What kernels were compiled for.
    pub architecture: String,
    /// Versions of the driver and the kernel compiler.
    pub driver: String,
    /// Whether a CPU emulated the GPU, so that times say nothing about one.
    pub software_device: bool,
    /// The version of each peer that ran.
    pub peers: BTreeMap<String, String>,
    /// The version of the harness.
    pub version: String,
    /// The branch of the checkout that holds the executable.
    pub branch: Option<String>,
    /// Its commit, with `-dirty` if tracked files differ from it.
    pub commit: Option<String>,
    /// The command line.
    pub command: String,
    /// When it started, in seconds since 1970.
    pub started: u64,
    /// What inputs were generated from.
    pub seed: u64,
    /// Whether calls found the L2 cache as the previous one left it.
    pub hot: bool,
    /// What the hardware can do, if anything was timed.
    pub limit: Option<Limit>,
    /// The mean ratio that each scoreboard group aims at.
    pub group_goals: BTreeMap<String, f64>,
}

/// The measured limits of the hardware.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// Bytes read plus bytes written by a large copy.
    pub bytes_per_second: f64,
    /// The time of the smallest operation.
    pub floor_us: f64,
}

impl Limit {
    /// The least time in which so many bytes can be moved.
    pub fn time_us(&self, bytes: usize) -> f64 {
        (bytes as f64 / self.bytes_per_second * 1e6).max(self.floor_us)
    }
}

impl Context {
    /// The context of a run that starts now.
    pub fn of(device: &DeviceInfo, seed: u64) -> Self {
        let arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        let commit = || git(&["describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]);
        let named = |variable| std::env::var(variable).ok().filter(|name| !name.is_empty());
        Self {
            gpu: device.name.clone(),
            backend: device.backend.clone(),
            architecture: device.architecture.clone(),
            driver: device.driver.clone(),
            software_device: device.kind == DeviceKind::Software,
            version: env!("CARGO_PKG_VERSION").into(),
            branch: named("WARPSMITH_BRANCH").or_else(|| git(&["branch", "--show-current"])),
            commit: named("WARPSMITH_COMMIT").or_else(commit),
            command: crate::print::shell_command(arguments),
            started: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            seed,
            ..Self::default()
        }
    }
}

/// Asked at run time: a stamp built into this crate would describe this crate, not a user's kernels.
fn git(arguments: &[&str]) -> Option<String> {
    let executable = std::env::current_exe().ok()?;
    let output =
        Command::new("git").current_dir(executable.parent()?).args(arguments).output().ok()?;
    let answer = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (output.status.success() && !answer.is_empty()).then_some(answer)
}
