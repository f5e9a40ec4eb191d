//! Timing calls on the device's own clock.

use crate::backend::{Backend, cuda};
use crate::kernel::instructions::{load_system, nanoseconds};
use crate::launch::Block;
use crate::{Device, DeviceKind, Result};
use cubecl::prelude::*;
use std::time::Duration;

/// What the L2 cache holds when a timed call starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheState {
    /// Nothing of the call's: 256 MiB were written just before.
    Cold,
    /// Whatever the previous call left.
    Hot,
}

const EVICTION_BYTES: usize = 256 << 20;

/// A host that blocks while the stream is held (to compile, allocate or sync) loses only this long.
const HOLD_LIMIT: Duration = Duration::from_millis(250);

impl Device {
    /// Queues `call(0)` to `call(count - 1)` and returns the device time that each took.
    ///
    /// On CUDA the stream is held until all are queued, so the host's pace does not show. Make each
    /// call once beforehand, so that it has compiled and allocated.
    ///
    /// ```
    /// use warpsmith_runtime::{CacheState, Device};
    ///
    /// let device = Device::new()?;
    /// let items = device.alloc::<u32>(1 << 16)?;
    /// let times = device.time_calls(3, CacheState::Hot, |_| device.fill_bytes(&items, 0))?;
    /// assert_eq!(times.len(), 3);
    /// # Ok::<(), warpsmith_runtime::Error>(())
    /// ```
    pub fn time_calls(
        &self,
        count: usize,
        cache: CacheState,
        mut call: impl FnMut(usize) -> Result,
    ) -> Result<Vec<Duration>> {
        let evicts = cache == CacheState::Cold && self.info().kind == DeviceKind::Gpu;
        let size = EVICTION_BYTES.min(self.capabilities().max_buffer_bytes);
        let evictor = evicts.then(|| self.persistent_scratch("eviction", size)).transpose()?;
        let evict = || evictor.as_ref().map_or(Ok(()), |block| self.fill_bytes(block.bytes(), 0));
        let times = match self.backend() {
            Backend::Cuda(stream) => {
                let gate = cuda::Gate::closed(stream);
                let limit = HOLD_LIMIT.as_nanos() as u64;
                // SAFETY: the gate's word stays mapped for as long as the stream lives.
                unsafe { self.launch(hold::expand, 1, (gate.address(), limit), Block(1)) }?;
                let mut spans = Vec::with_capacity(count);
                for index in 0..count {
                    evict()?;
                    let start = cuda::Event::record(stream)?;
                    call(index)?;
                    spans.push((start, cuda::Event::record(stream)?));
                }
                drop(gate);
                spans.iter().map(|(start, end)| end.since(start)).collect()
            }
            Backend::Portable(client) => {
                (0..count).map(|index| evict().and_then(|()| client.time(|| call(index)))).collect()
            }
            Backend::CompileOnly(_) => {
                (0..count).map(|i| call(i).map(|()| Duration::ZERO)).collect()
            }
        };
        self.sync().and(times)
    }
}

#[cube]
fn hold(gate: u64, limit: u64, #[comptime] _block: Block) {
    let start = nanoseconds();
    while load_system(gate) == 0 && nanoseconds() - start < limit {}
}
