//! How the proxy reads and writes its rank's windows while kernels run.

use crate::Copier;
use parking_lot::RwLock;
use std::sync::Arc;
use warpsmith_runtime::{Device, Error, RawBuffer, Result};

/// The most bytes in one message.
pub(super) const CHUNK: usize = 1 << 20;

pub(super) struct Windows {
    /// As bytes, by their numbers.
    pub registered: Arc<RwLock<Vec<RawBuffer>>>,
    /// The rank's stream is held up by the kernel that waits for us.
    copier: Copier,
}

impl Windows {
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self { registered: Arc::default(), copier: Copier::new(device, CHUNK)? })
    }

    /// Appends up to a [`CHUNK`] of a window to `message`.
    pub fn read(&self, window: u32, offset: u64, len: usize, message: &mut Vec<u8>) -> Result {
        let (range, start) = (self.range(window, offset, len)?, message.len());
        message.resize(start + len, 0);
        // SAFETY: kernels leave a source alone until its request is done, and there is one proxy.
        unsafe { self.copier.read(&range, &mut message[start..]) }
    }

    /// Writes up to a [`CHUNK`]. Kernels that acquire a later signal see it.
    pub fn write(&self, window: u32, offset: u64, bytes: &[u8]) -> Result {
        let range = self.range(window, offset, bytes.len())?;
        // SAFETY: kernels leave a target alone until they are told, and there is one proxy.
        unsafe { self.copier.write(&range, bytes) }
    }

    /// Kernels check their requests, but nothing that they write may lead the host astray.
    fn range(&self, window: u32, offset: u64, len: usize) -> Result<RawBuffer> {
        let range = offset as usize..(offset as usize).saturating_add(len);
        let registered = self.registered.read();
        let bytes = registered.get(window as usize).and_then(|all| all.slice(range.clone()).ok());
        bytes.ok_or_else(|| {
            Error::InvalidArgument(format!("the bytes {range:?} are not within window {window}"))
        })
    }
}
