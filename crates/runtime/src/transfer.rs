//! Moving bytes: to the device, from it, and within it.

use crate::backend::Backend;
use crate::kernel::block_index;
use crate::launch::Block;
use crate::{Buffer, Device, Element, ElementType, Error, RawBuffer, Result, require};
use cubecl::prelude::*;

impl Device {
    /// A new buffer with a copy of `items`.
    pub fn upload<T: Element>(&self, items: &[T]) -> Result<Buffer<T>> {
        let buffer = self.alloc(items.len())?;
        self.write(&buffer, items)?;
        Ok(buffer)
    }

    /// Overwrites `buffer` with as many `items`, after the queued work.
    pub fn write<T: Element>(&self, buffer: &Buffer<T>, items: &[T]) -> Result {
        self.write_bytes(buffer, bytemuck::cast_slice(items))
    }

    /// [`write`](Self::write) for a type chosen at run time.
    pub fn write_bytes(&self, buffer: &RawBuffer, bytes: &[u8]) -> Result {
        self.check_transfer(buffer, bytes.len())?;
        let whole_words = buffer.is_aligned_to(4) && bytes.len().is_multiple_of(4);
        match self.backend() {
            _ if bytes.is_empty() => Ok(()),
            // Vulkan transfers move whole words.
            Backend::Portable(_) if !whole_words => {
                let mut padded = bytes.to_vec();
                padded.resize(bytes.len().next_multiple_of(4), 0);
                let staged = self.upload(&padded)?.slice(..bytes.len())?;
                self.copy(&staged, buffer)
            }
            backend => backend.write(buffer, bytes),
        }
    }

    /// Waits for the queued work and returns the items; with a count, only that many.
    pub fn download<T: Element>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let len = buffer.count().map_or(Ok(buffer.len()), |count| self.read_count(count))?;
        if len > buffer.len() {
            self.take_fault()?;
            return Err(Error::Fault(crate::kernel::Fault::CountPastEnd));
        }
        let bytes = buffer.reinterpret(ElementType::U8)?.slice(..len * size_of::<T>())?;
        let mut items = bytemuck::zeroed_vec::<T::Bits>(len);
        // SAFETY: the vector holds `bytes.len()` initialised bytes, and any bytes are a `T::Bits`.
        let target =
            unsafe { std::slice::from_raw_parts_mut(items.as_mut_ptr().cast(), bytes.len()) };
        self.read_bytes(&bytes, target)?;
        require!(
            items.iter().all(T::is_valid_bit_pattern),
            "the buffer holds invalid {} items",
            T::TYPE
        );
        let mut items = std::mem::ManuallyDrop::new(items);
        // SAFETY: `CheckedBitPattern` gives `T` the layout of `T::Bits`, and each item was checked.
        Ok(unsafe { Vec::from_raw_parts(items.as_mut_ptr().cast(), len, items.capacity()) })
    }

    fn read_count(&self, count: &RawBuffer) -> Result<usize> {
        let mut little_endian = [0; 8];
        self.read_bytes(count, &mut little_endian[..count.size()])?;
        Ok(u64::from_le_bytes(little_endian) as usize)
    }

    /// Waits for the queued work and copies the whole buffer into as many `bytes`.
    pub fn read_bytes(&self, buffer: &RawBuffer, bytes: &mut [u8]) -> Result {
        self.check_transfer(buffer, bytes.len())?;
        if bytes.is_empty() {
            return self.sync();
        }
        self.backend().read(buffer, bytes)?;
        self.take_fault()
    }

    /// Queues a copy of all bytes of `source` to `target`, which has the same size.
    pub fn copy(&self, source: &RawBuffer, target: &RawBuffer) -> Result {
        self.check_transfer(source, target.size())?;
        self.backend().check_owns(target)?;
        if source.is_empty() || source.coincides(target) {
            return Ok(());
        }
        require!(!source.overlaps(target), "the source and target of a copy overlap");
        match self.backend() {
            Backend::Cuda(stream) => stream.copy(source, target),
            _ => self.copy_or_fill(Some(source), target, 0),
        }
    }

    /// Queues setting every byte of `buffer` to `byte`.
    pub fn fill_bytes(&self, buffer: &RawBuffer, byte: u8) -> Result {
        self.backend().check_owns(buffer)?;
        match self.backend() {
            Backend::Cuda(stream) => stream.fill(buffer, byte),
            _ => self.copy_or_fill(None, buffer, byte),
        }
    }

    fn check_transfer(&self, buffer: &RawBuffer, bytes: usize) -> Result {
        require!(buffer.size() == bytes, "cannot transfer {bytes} bytes with {buffer:?}");
        self.backend().check_owns(buffer)
    }

    /// CubeCL clients have neither call.
    fn copy_or_fill(&self, source: Option<&RawBuffer>, target: &RawBuffer, byte: u8) -> Result {
        let (copies, source) = (u32::from(source.is_some()), source.unwrap_or(target));
        let in_words =
            source.is_aligned_to(4) && target.is_aligned_to(4) && target.size().is_multiple_of(4);
        let len = if in_words { target.size() / 4 } else { target.size() };
        let block = Block(self.capabilities().max_threads_per_block.min(256));
        let blocks = len.div_ceil(block.0 as usize);
        let arguments = (source, target, len, copies, u32::from_ne_bytes([byte; 4]));
        // SAFETY: both buffers hold `len` units, and the kernel touches no others.
        unsafe {
            if in_words {
                self.launch(copy_or_fill::expand::<u32>, blocks, arguments, block)
            } else {
                self.launch(copy_or_fill::expand::<u8>, blocks, arguments, block)
            }
        }
    }
}

#[cube]
fn copy_or_fill<T: CubePrimitive>(
    source: &[T],
    target: &mut [T],
    len: usize,
    copies: u32,
    pattern: u32,
    #[comptime] block: Block,
) {
    let index = block_index() * comptime!(block.0 as usize) + UNIT_POS_X as usize;
    if index < len {
        let mut unit = T::cast_from(pattern);
        if copies != 0 {
            unit = source[index];
        }
        target[index] = unit;
    }
}
