//! Reading a GPU's clocks, temperature and power through NVML. Nothing is ever set.

use crate::record::Sensors;
use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use std::time::Duration;
use warpsmith_runtime::{DeviceInfo, Result};

const RETAKES: usize = 2;
const COOLING: Duration = Duration::from_secs(1);

/// The sensors of one device. Where NVML does not know the device, it reads nothing.
pub struct Monitor(Option<(Nvml, String)>);

impl Monitor {
    pub fn of(device: &DeviceInfo) -> Self {
        Self(device.pci_address.clone().and_then(|address| Some((Nvml::init().ok()?, address))))
    }

    /// The version of the kernel driver, which CUDA does not give.
    pub fn driver(&self) -> Option<String> {
        self.0.as_ref()?.0.sys_driver_version().ok()
    }

    /// Measures, and again after a pause if heat held the GPU back.
    pub fn watch<T>(&self, measure: impl Fn() -> Result<T>) -> Result<(T, Option<Sensors>)> {
        retake_while_hot(|| Ok((measure()?, self.read())), || std::thread::sleep(COOLING))
    }

    fn read(&self) -> Option<Sensors> {
        let (nvml, address) = self.0.as_ref()?;
        let gpu = nvml.device_by_pci_bus_id(address.as_str()).ok()?;
        let reasons = gpu.current_throttle_reasons().into_iter();
        let reasons = reasons.flat_map(|reasons| reasons.iter_names());
        let reasons = reasons.map(|(name, _)| name.to_lowercase());
        Some(Sensors {
            clock_mhz: gpu.clock_info(Clock::SM).ok(),
            memory_clock_mhz: gpu.clock_info(Clock::Memory).ok(),
            temperature_c: gpu.temperature(TemperatureSensor::Gpu).ok(),
            power_w: gpu.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
            throttle: reasons.filter(|name| name != "none" && name != "gpu_idle").collect(),
        })
    }
}

fn retake_while_hot<T>(
    mut take: impl FnMut() -> Result<(T, Option<Sensors>)>,
    cool: impl Fn(),
) -> Result<(T, Option<Sensors>)> {
    for _ in 0..RETAKES {
        let taken = take()?;
        if !taken.1.as_ref().is_some_and(Sensors::is_overheated) {
            return Ok(taken);
        }
        cool();
    }
    take()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of the take that was kept, and whether it is flagged.
    fn kept(reasons: &[&str]) -> (usize, bool) {
        let mut takes = reasons.iter().enumerate().map(|(number, &reason)| {
            Ok((number, Some(Sensors { throttle: vec![reason.into()], ..Sensors::default() })))
        });
        let (number, sensors) = retake_while_hot(|| takes.next().unwrap(), || ()).unwrap();
        (number, sensors.unwrap().is_overheated())
    }

    #[test]
    fn retakes_thermally_throttled_samples_and_flags_those_that_stay_so() {
        assert_eq!(kept(&["sw_power_cap"]), (0, false));
        assert_eq!(kept(&["sw_thermal_slowdown", "sw_power_cap"]), (1, false));
        assert_eq!(kept(&["hw_thermal_slowdown"; 9]), (RETAKES, true));
    }
}
