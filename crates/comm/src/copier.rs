//! The host's reads and writes of a buffer while kernels run.

use warpsmith_runtime::{Device, Error, RawBuffer, Result, require};

/// Copies between the host and a device, on a stream beside that of its kernels.
///
/// They pass through pinned memory, which the copy engine serves several times as fast, and with no help
/// from the multiprocessors, which may be full.
///
/// ```
/// let device = warpsmith_runtime::Device::new()?;
/// let (copier, items) = (warpsmith_comm::Copier::new(&device, 4)?, device.alloc::<u8>(2)?);
/// let mut bytes = [0; 2];
/// // SAFETY: no kernel uses the items.
/// unsafe { copier.write(&items, &[7, 9]).and_then(|()| copier.read(&items, &mut bytes)) }?;
/// assert_eq!(bytes, [7, 9]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
pub struct Copier {
    stream: Device,
    staging: Option<RawBuffer>,
}

impl Copier {
    /// For copies of up to so many bytes.
    pub fn new(device: &Device, most_bytes: usize) -> Result<Self> {
        let staging = match device.alloc_pinned::<u8>(most_bytes) {
            Ok(staging) => staging.host_pointer().map(|_| RawBuffer::clone(&staging)),
            Err(Error::Unsupported(_)) => None,
            Err(error) => return Err(error),
        };
        Ok(Self { stream: device.new_stream()?, staging })
    }

    /// Fills `bytes` from a buffer of as many.
    ///
    /// # Safety
    ///
    /// Meanwhile no kernel writes the buffer, and no other thread uses the copier.
    pub unsafe fn read(&self, buffer: &RawBuffer, bytes: &mut [u8]) -> Result {
        let staged = self.staged(buffer, bytes.len())?;
        if let Some(staged) = &staged {
            self.stream.copy(buffer, staged).and_then(|()| self.stream.sync())?;
        }
        let Some(source) = staged.as_ref().unwrap_or(buffer).host_pointer() else {
            return self.stream.read_bytes(buffer, bytes);
        };
        // SAFETY: both hold that many bytes, and nothing else touches them.
        unsafe { source.as_ptr().copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// Fills a buffer of as many `bytes`. They are there when it returns.
    ///
    /// # Safety
    ///
    /// Meanwhile no kernel uses the buffer, and no other thread the copier.
    pub unsafe fn write(&self, buffer: &RawBuffer, bytes: &[u8]) -> Result {
        let staged = self.staged(buffer, bytes.len())?;
        let Some(target) = staged.as_ref().unwrap_or(buffer).host_pointer() else {
            return self.stream.write_bytes(buffer, bytes).and_then(|()| self.stream.sync());
        };
        // SAFETY: both hold that many bytes, and nothing else touches them.
        unsafe { target.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        staged.map_or(Ok(()), |staged| {
            self.stream.copy(&staged, buffer).and_then(|()| self.stream.sync())
        })
    }

    /// The pinned stand-in for a buffer that the host cannot reach, which has `len` bytes.
    fn staged(&self, buffer: &RawBuffer, len: usize) -> Result<Option<RawBuffer>> {
        require!(buffer.size() == len, "{buffer:?} does not have {len} bytes");
        let staging = self.staging.as_ref().filter(|_| buffer.host_pointer().is_none());
        staging.map(|staging| staging.slice(..len)?.reinterpret(buffer.element())).transpose()
    }
}
