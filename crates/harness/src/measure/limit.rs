//! Measuring what the hardware can do at best.

use super::{Effort, Stopwatch};
use crate::record::Limit;
use warpsmith_runtime::{CacheState, Device, DeviceKind, Result};

/// Times a copy far larger than any cache, and the smallest operation there is.
pub fn measure_limit(device: &Device, cache: CacheState, effort: Effort) -> Result<Limit> {
    let info = device.info();
    let wanted = match info.memory_bytes {
        _ if info.kind != DeviceKind::Gpu => 4 << 20,
        Some(memory) => (1 << 30).min(memory / 8),
        None => 256 << 20,
    };
    let words = wanted.min(device.capabilities().max_buffer_bytes) / size_of::<u32>();
    let (source, target) = (device.alloc::<u32>(words)?, device.alloc::<u32>(words)?);
    let word = target.slice(..1)?;
    device.fill_bytes(&source, 0x5a)?;
    let time = |call: &dyn Fn() -> Result| {
        call()?;
        let timings =
            Stopwatch { device, cache, restore: None, host_batch: None }.measure(&[call], effort);
        timings.map(|timings| timings[0].time_us.max(super::TICK_US))
    };
    Ok(Limit {
        bytes_per_second: 2e6 * source.size() as f64 / time(&|| device.copy(&source, &target))?,
        floor_us: time(&|| device.fill_bytes(&word, 0))?,
    })
}
