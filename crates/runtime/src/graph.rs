//! Recording calls once and replaying them with one launch.

use crate::backend::{Backend, cuda};
use crate::{Device, Error, Result};

/// Recorded calls; see [`Device::capture`]. It keeps their buffers and scratch memory alive.
pub struct Graph {
    executable: cuda::Executable,
    device: Device,
}

impl Graph {
    /// Queues the recorded calls on the device that recorded them. They see the buffers' contents,
    /// counts included, as they are then.
    pub fn replay(&self) -> Result {
        self.executable.launch(cuda_stream(&self.device)?)
    }
}

impl Device {
    /// Records, and does not run, the calls that `calls` makes on this device. CUDA only.
    ///
    /// Uploads, downloads and syncs cannot be recorded. Other threads must leave this stream alone
    /// meanwhile.
    ///
    /// ```no_run
    /// let device = warpsmith_runtime::Device::new()?;
    /// let (source, target) = (device.upload(&[1u32, 2])?, device.alloc::<u32>(2)?);
    /// let graph = device.capture(|| device.copy(&source, &target))?;
    /// graph.replay()?;
    /// # Ok::<(), warpsmith_runtime::Error>(())
    /// ```
    pub fn capture(&self, calls: impl FnOnce() -> Result) -> Result<Graph> {
        let executable = cuda::Executable::record(cuda_stream(self)?, calls);
        self.queue.pool.lock().forget_other_captures(None);
        Ok(Graph { executable: executable?, device: self.clone() })
    }
}

fn cuda_stream(device: &Device) -> Result<&cuda::Stream> {
    match device.backend() {
        Backend::Cuda(stream) => Ok(stream),
        _ => Err(Error::Unsupported("only CUDA devices capture graphs".into())),
    }
}
