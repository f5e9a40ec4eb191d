//! Temporary device memory that calls borrow from their stream.
//!
//! A block goes back to the pool as soon as a call has queued its kernels: the next call's kernels
//! run after them, so it may use the same bytes. A graph is replayed at times that the pool knows
//! nothing of, so each capture gets blocks of its own, which the graph keeps.

use crate::{Device, ElementType, RawBuffer, Result};

/// Parts start on a boundary that suits every load width and keeps them on separate cache lines.
const ALIGNMENT: usize = 256;

#[derive(Default)]
pub(crate) struct Pool {
    free: Vec<Idle>,
}

struct Idle {
    owner: Owner,
    bytes: RawBuffer,
}

/// Who may reuse a block.
#[derive(Clone, Copy, PartialEq)]
struct Owner {
    capture: Option<u64>,
    protocol: Option<&'static str>,
    /// Sizes below a MiB, then each factor of eight. A call that took a large block for its counters
    /// would have to allocate another for its keys.
    scale: Option<u32>,
}

impl Pool {
    /// The smallest block of `owner` that is large enough. If there is none, the largest is freed: the
    /// new block will serve in its place, so all earlier calls still find theirs.
    fn take(&mut self, owner: Owner, size: usize) -> Option<RawBuffer> {
        self.forget_other_captures(owner.capture);
        let own = self.free.iter().enumerate().filter(|(_, idle)| idle.owner == owner);
        let (index, _) =
            own.min_by_key(|(_, idle)| (idle.bytes.len() < size, idle.bytes.len().abs_diff(size)))?;
        Some(self.free.swap_remove(index).bytes).filter(|bytes| bytes.len() >= size)
    }

    pub fn forget_other_captures(&mut self, current: Option<u64>) {
        self.free.retain(|idle| idle.owner.capture.is_none_or(|id| Some(id) == current));
    }
}

/// Borrowed device memory; see [`Device::scratch`]. Keep it until the kernels are queued.
pub struct Scratch<'a> {
    device: &'a Device,
    owner: Owner,
    bytes: RawBuffer,
}

impl Scratch<'_> {
    /// The whole block, which may be larger than was asked for.
    pub fn bytes(&self) -> &RawBuffer {
        &self.bytes
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        let idle = Idle { owner: self.owner, bytes: self.bytes.clone() };
        self.device.queue.pool.lock().free.push(idle);
    }
}

impl Device {
    /// Borrows byte buffers of the given sizes, with arbitrary contents. Allocates nothing once warm.
    ///
    /// ```
    /// let device = warpsmith_runtime::Device::new()?;
    /// let (_scratch, [counts, keys]) = device.scratch([1024, 4000])?;
    /// assert!(!counts.overlaps(&keys));
    /// # Ok::<(), warpsmith_runtime::Error>(())
    /// ```
    pub fn scratch<const N: usize>(
        &self,
        sizes: [usize; N],
    ) -> Result<(Scratch<'_>, [RawBuffer; N])> {
        let padded = sizes.map(|size| size.next_multiple_of(ALIGNMENT));
        let scratch = self.borrow(None, padded.iter().sum())?;
        let mut next = 0;
        let parts = std::array::from_fn(|index| {
            let start = next;
            next += padded[index];
            scratch.bytes.slice(start..start + sizes[index]).expect("the block holds all parts")
        });
        Ok((scratch, parts))
    }

    /// Borrows memory that is zeroed when first allocated, and afterwards holds whatever the last
    /// kernel of the same `protocol` left in it. Kernels that tidy up so need no clearing launch.
    ///
    /// Its size is a power of two of at least `size` bytes.
    pub fn persistent_scratch(&self, protocol: &'static str, size: usize) -> Result<Scratch<'_>> {
        self.borrow(Some(protocol), size.next_power_of_two())
    }

    fn borrow(&self, protocol: Option<&'static str>, size: usize) -> Result<Scratch<'_>> {
        let scale = (size >> 20).checked_ilog(8);
        let owner = Owner { capture: self.backend().capture_id()?, protocol, scale };
        let reused = self.queue.pool.lock().take(owner, size);
        let bytes = match reused {
            Some(bytes) => bytes,
            None => {
                let size = self.checked_size(size.max(ALIGNMENT))?;
                let bytes =
                    RawBuffer::new(self.backend().alloc_scratch(size)?, ElementType::U8, size);
                if protocol.is_some() {
                    self.fill_bytes(&bytes, 0)?;
                }
                bytes
            }
        };
        Ok(Scratch { device: self, owner, bytes })
    }

    /// The bytes of scratch memory that this stream keeps for later calls.
    pub fn scratch_bytes(&self) -> usize {
        self.queue.pool.lock().free.iter().map(|idle| idle.bytes.len()).sum()
    }

    /// Gives that memory back. Later calls allocate again.
    pub fn release_scratch(&self) {
        self.queue.pool.lock().free.clear();
    }
}
