//! Device arrays between guard bands, which show writes outside them.

use crate::HostArray;
use rayon::prelude::*;
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result};

/// A multiple of every alignment that kernels look for.
const BAND_BYTES: usize = 4096;

pub(super) struct Guarded {
    pub name: String,
    pub shape: Vec<usize>,
    pub items: RawBuffer,
    whole: RawBuffer,
    bands: [RawBuffer; 2],
}

impl Guarded {
    /// Room that starts `offset` items after an aligned address.
    pub fn new(
        device: &Device,
        name: &str,
        element: ElementType,
        shape: &[usize],
        offset: usize,
    ) -> Result<Self> {
        let band = BAND_BYTES / element.size();
        let len = shape.iter().fold(1usize, |len, &side| len.saturating_mul(side));
        let start = band.saturating_add(offset);
        let end = start.saturating_add(len);
        // The length is even in words, so that filling and reading it take the fast path.
        let total = end.checked_add(band + 3).ok_or(Error::OutOfMemory { bytes: usize::MAX })? & !3;
        let whole = device.alloc_raw(element, total)?;
        Ok(Self {
            name: name.into(),
            shape: shape.to_vec(),
            items: whole.slice(start..end)?,
            bands: [whole.slice(..start)?, whole.slice(end..)?],
            whole,
        })
    }

    /// Leaves the first `len` items, in one dimension.
    pub fn shorten(&mut self, len: usize) -> Result {
        (self.items, self.shape) = (self.items.slice(..len)?, vec![len]);
        Ok(())
    }

    /// Sets every byte, of the items and of the bands.
    pub fn poison(&self, device: &Device, poison: u8) -> Result {
        device.fill_bytes(&self.whole, poison)
    }

    pub fn download(&self, device: &Device) -> Result<HostArray> {
        let mut array = HostArray::zeroed(self.items.element(), &self.shape)?;
        // Page faults would otherwise take most of a large download's time, on one core.
        array.bytes_mut().par_chunks_mut(4096).with_min_len(256).for_each(|page| page[0] = 1);
        device.read_bytes(&self.items, array.bytes_mut())?;
        Ok(array)
    }

    /// The index of the first item outside the array that no longer holds `poison`.
    pub fn stray_write(&self, device: &Device, poison: u8) -> Result<Option<isize>> {
        let starts = [-(self.bands[0].len() as isize), self.items.len() as isize];
        for (band, start) in self.bands.iter().zip(starts) {
            let mut bytes = vec![0; band.size()];
            device.read_bytes(band, &mut bytes)?;
            if let Some(byte) = bytes.iter().position(|&byte| byte != poison) {
                return Ok(Some(start + (byte / band.element().size()) as isize));
            }
        }
        Ok(None)
    }
}
