//! How the proxy reads and writes its rank's windows while kernels run.

use parking_lot::RwLock;
use std::sync::Arc;
use warpsmith_runtime::{Device, Error, RawBuffer, Result};

/// The most bytes in one message.
pub(super) const CHUNK: usize = 1 << 20;

pub(super) struct Windows {
    /// As bytes, by their numbers.
    pub registered: Arc<RwLock<Vec<RawBuffer>>>,
    /// A stream of its own: the rank's is held up by the kernel that waits for us.
    copier: Device,
    /// The copy engine serves pinned memory with no help from the multiprocessors, which may be full.
    staging: Option<RawBuffer>,
}

impl Windows {
    pub fn new(device: &Device) -> Result<Self> {
        let staging = match device.alloc_pinned::<u8>(CHUNK) {
            Ok(staging) => staging.host_pointer().map(|_| RawBuffer::clone(&staging)),
            Err(Error::Unsupported(_)) => None,
            Err(error) => return Err(error),
        };
        Ok(Self { registered: Arc::default(), copier: device.new_stream()?, staging })
    }

    /// Appends up to a [`CHUNK`] of a window to `message`.
    pub fn read(&self, window: u32, offset: u64, len: usize, message: &mut Vec<u8>) -> Result {
        let mut range = self.range(window, offset, len)?;
        if let (None, Some(staging)) = (range.host_pointer(), &self.staging) {
            let staged = staging.slice(..len)?;
            self.copier.copy(&range, &staged).and_then(|()| self.copier.sync())?;
            range = staged;
        }
        let start = message.len();
        message.resize(start + len, 0);
        let Some(source) = range.host_pointer() else {
            return self.copier.read_bytes(&range, &mut message[start..]);
        };
        // SAFETY: both hold `len` bytes, and kernels leave a source alone until its request is done.
        unsafe { source.as_ptr().copy_to_nonoverlapping(message[start..].as_mut_ptr(), len) };
        Ok(())
    }

    /// Writes up to a [`CHUNK`]. Kernels that acquire a later signal see it.
    pub fn write(&self, window: u32, offset: u64, bytes: &[u8]) -> Result {
        let range = self.range(window, offset, bytes.len())?;
        let staging = self.staging.as_ref().filter(|_| range.host_pointer().is_none());
        let staged = staging.map(|staging| staging.slice(..bytes.len())).transpose()?;
        let Some(target) = staged.as_ref().unwrap_or(&range).host_pointer() else {
            return self.copier.write_bytes(&range, bytes);
        };
        // SAFETY: both hold that many bytes, and kernels leave a target alone until they are told.
        unsafe { target.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        staged.map_or(Ok(()), |staged| {
            self.copier.copy(&staged, &range).and_then(|()| self.copier.sync())
        })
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
