//! What kernels need that wait for kernels on other streams.

use super::definition::Instance;
use super::{Definition, Kernel, Specialization};
use crate::backend::Backend;
use crate::{Device, Error, Result};
use std::sync::atomic::Ordering;

/// The driver's default for `CUDA_DEVICE_MAX_CONNECTIONS`.
const HARDWARE_QUEUES: usize = 8;

impl Device {
    /// How many streams can run their work side by side. More share the hardware's queues, in which
    /// a kernel that waits holds up the others. It is an error where kernels may not wait at all.
    pub fn side_by_side_streams(&self) -> Result<usize> {
        if !self.capabilities().forward_progress {
            let name = &self.info().name;
            return Err(Error::Unsupported(format!("{name} cannot run kernels side by side")));
        }
        let chosen = std::env::var("CUDA_DEVICE_MAX_CONNECTIONS").ok();
        Ok(chosen.and_then(|queues| queues.parse().ok()).unwrap_or(HARDWARE_QUEUES))
    }

    /// Compiles and loads a kernel, and says how many of its blocks the device holds at once.
    ///
    /// Loading may wait for all running kernels, so load first whatever one of them will wait for.
    /// An [offline](Self::offline) device sets no limit.
    pub fn load<K, P, S>(&self, kernel: K, specialization: S) -> Result<usize>
    where
        K: Kernel<P, S>,
        P: 'static,
        S: Specialization,
    {
        self.side_by_side_streams()?;
        let kernel = Instance::new(kernel, specialization);
        self.check_block_size(kernel.threads_per_block())?;
        match self.backend() {
            Backend::Cuda(stream) => {
                let each = stream.context.resident_blocks(&kernel)?;
                Ok(each * self.capabilities().multiprocessors as usize)
            }
            backend => {
                backend.launch(&kernel, 1, &super::Arguments::new(self, 1)).map(|()| usize::MAX)
            }
        }
    }

    /// The address of a `u32` at which kernels may store a [`Fault`](crate::kernel::Fault), for the
    /// next sync or download to return.
    pub fn fault_address(&self) -> u64 {
        self.queue.may_fault.store(true, Ordering::Relaxed);
        self.queue.status.address()
    }
}
