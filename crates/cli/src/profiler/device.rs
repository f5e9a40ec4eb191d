//! The device that the flags name.

use super::input::{Flags, Mode, Sweep};
use warpsmith::{Device, Result, require};

pub fn open(flags: &Flags, sweeps: &[Sweep]) -> Result<Device> {
    if flags.mode != Mode::DryRun {
        return named(flags);
    }
    let patterns = || sweeps.iter().flat_map(|sweep| sweep.patterns.iter());
    let wanted = flags.compute_capability.or_else(|| patterns().find_map(|own| own.capability()));
    match (named(flags), wanted) {
        (Ok(device), _) if wanted == device.capabilities().ptx => Ok(device),
        (_, Some(capability)) => {
            eprintln!("note: these are the kernels for sm_{capability}, which is not this device");
            Device::offline(capability)
        }
        (device, None) => device,
    }
}

/// A bare number counts the devices of the default back end.
fn named(flags: &Flags) -> Result<Device> {
    let Some(selector) = flags.device.as_deref().map(str::trim) else { return Device::new() };
    require!(!selector.contains(','), "--device={selector}: a run takes one device");
    if selector.parse::<usize>().is_err() {
        return Device::open(selector);
    }
    let default = std::env::var("WARPSMITH_DEVICE").unwrap_or_default();
    match default.split(':').next().unwrap_or_default() {
        "" => Device::open(&format!("cuda:{selector}")).or_else(|error| match Device::new() {
            Ok(other) if other.capabilities().ptx.is_none() => {
                Device::open(&format!("vulkan:{selector}"))
            }
            _ => Err(error),
        }),
        backend => Device::open(&format!("{backend}:{selector}")),
    }
}
