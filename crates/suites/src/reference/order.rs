//! Stable sorts of rows and segments.

use super::{CHUNK_ITEMS, Parts};
use rayon::prelude::*;
use std::ops::Range;
use warpsmith::Result;
use warpsmith_harness::HostArray;

/// An order of keys.
#[derive(Clone, Default)]
pub(crate) struct KeyOrder {
    pub descending: bool,
    /// The bits that count, if not all, of the key's form as an unsigned number in the same order.
    pub bits: Option<Range<u32>>,
    pub floats_by_bits: bool,
}

impl KeyOrder {
    /// A number, no wider than the key, that is less for a key that comes earlier.
    #[inline]
    pub fn rank(&self, keys: &HostArray, index: usize) -> u128 {
        let (element, bits) = (keys.element(), keys.bits(index));
        let width = 8 * element.size() as u32;
        let (sign, ones) = (1 << (width - 1), u128::MAX >> (128 - width));
        let is_numeric_float = element.is_float() && !self.floats_by_bits;
        let ascending = match element {
            _ if is_numeric_float && keys.float(index).is_nan() => ones,
            _ if is_numeric_float && keys.float(index) == 0.0 => sign,
            float if float.is_float() && bits >= sign => ones - bits,
            signed if signed.is_float() || signed.is_signed_integer() => bits ^ sign,
            _ => bits,
        };
        let rank = if self.descending { ones - ascending } else { ascending };
        match &self.bits {
            Some(range) if range.is_empty() => 0,
            Some(range) => (rank >> range.start) & (u128::MAX >> (128 - range.len())),
            None => rank,
        }
    }

    /// For each place in the sorted rows of `n`, the index in `keys` of the key that goes there.
    pub fn sources(&self, keys: &HostArray, n: usize) -> Vec<usize> {
        self.sources_in(keys, &Parts::Rows { n, count: keys.len().div_ceil(n.max(1)) })
    }

    /// [`sources`](Self::sources) for any parts. Keys outside them stay in their places.
    pub fn sources_in(&self, keys: &HostArray, parts: &Parts) -> Vec<usize> {
        // The index breaks ties, which makes the sort stable. Narrow entries sort faster.
        let rank = |index| self.rank(keys, index);
        let len = keys.len();
        match keys.element().size() {
            ..=4 if len <= 1 << 32 => sorted(
                len,
                parts,
                |i| (rank(i) as u64) << 32 | i as u64,
                |entry| entry as u32 as usize,
            ),
            ..=8 => {
                sorted(len, parts, |i| rank(i) << 64 | i as u128, |entry| entry as u64 as usize)
            }
            _ => sorted(len, parts, |i| (rank(i), i), |entry| entry.1),
        }
    }

    /// The sorted rows of `n` keys.
    pub fn sorted(&self, keys: &HostArray, n: usize) -> Result<HostArray> {
        if keys.element().size() > 1 || self.bits.is_some() || n != keys.len() {
            return gather(keys, &self.sources(keys, n));
        }
        // Bytes are counted, since billions of them are checked and indices would not fit in memory.
        let mut sorted = HostArray::zeroed(keys.element(), keys.shape())?;
        let bytes: Vec<_> = (0..=u8::MAX).collect();
        let bytes = HostArray::from_bytes(keys.element(), &[bytes.len()], &bytes)?;
        let counts: Vec<_> = keys.bytes().par_chunks(16 * CHUNK_ITEMS).map(count_bytes).collect();
        let mut rest = sorted.bytes_mut();
        for byte in self.sources(&bytes, bytes.len()) {
            let count: usize = counts.iter().map(|counts| counts[byte]).sum();
            let run = rest.split_off_mut(..count).expect("the counts add up to the length");
            run.par_chunks_mut(CHUNK_ITEMS).for_each(|chunk| chunk.fill(byte as u8));
        }
        Ok(sorted)
    }
}

fn sorted<Entry: Ord + Send>(
    len: usize,
    parts: &Parts,
    entry: impl Fn(usize) -> Entry + Send + Sync,
    index: impl Fn(Entry) -> usize + Send + Sync,
) -> Vec<usize> {
    let mut entries: Vec<_> = (0..len).into_par_iter().map(entry).collect();
    let mut rest = &mut entries[parts.bound(0).unwrap_or(0)..];
    let each = (0..parts.count())
        .map_while(|part| rest.split_off_mut(..parts.range(part).len().min(rest.len())));
    Vec::from_iter(each).into_par_iter().for_each(|part| part.par_sort_unstable());
    entries.into_par_iter().map(index).collect()
}

fn count_bytes(bytes: &[u8]) -> Vec<usize> {
    let mut counts = vec![0; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    counts
}

/// A number that orders items as the library's comparisons do.
#[inline]
pub(crate) fn rank(items: &HostArray, index: usize) -> u128 {
    KeyOrder::default().rank(items, index)
}

/// The indices below `len` of which a test holds.
pub(crate) fn indices_where(len: usize, holds: impl Fn(usize) -> bool + Sync) -> Vec<usize> {
    (0..len).into_par_iter().with_min_len(CHUNK_ITEMS).filter(|&index| holds(index)).collect()
}

/// Whether an item starts a run of equal ones.
#[inline]
pub(crate) fn is_head(items: &HostArray, index: usize) -> bool {
    index == 0 || rank(items, index) != rank(items, index - 1)
}

/// The items at those indices.
pub(crate) fn gather(items: &HostArray, sources: &[usize]) -> Result<HostArray> {
    let (element, size) = (items.element(), items.element().size());
    if size <= 16 {
        return HostArray::from_bits(element, &[sources.len()], |place| items.bits(sources[place]));
    }
    let mut gathered = HostArray::zeroed(element, &[sources.len()])?;
    let places = gathered.bytes_mut().par_chunks_mut(size).zip(sources);
    places.for_each(|(item, source)| item.copy_from_slice(&items.bytes()[source * size..][..size]));
    Ok(gathered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_sort_by_value_with_nans_last_or_else_by_bits() {
        let keys =
            HostArray::from_items(&[-f32::NAN, 0.0, -0.0, f32::INFINITY, -2.0, f32::NAN]).unwrap();
        let order = KeyOrder::default();
        assert_eq!(order.sources(&keys, 6), [4, 1, 2, 3, 0, 5]);
        let descending = KeyOrder { descending: true, ..order.clone() };
        assert_eq!(descending.sources(&keys, 6), [0, 5, 3, 1, 2, 4]);
        assert_eq!(
            KeyOrder { floats_by_bits: true, ..order }.sources(&keys, 6),
            [0, 4, 2, 1, 3, 5]
        );
    }

    #[test]
    fn bit_ranges_leave_ties_in_place_and_rows_apart() {
        let keys = HostArray::from_items(&[0x12u64, 0x101, 0x10, 0x20, 0x00, 0x10]).unwrap();
        let order = |bits| KeyOrder { bits: Some(bits), ..KeyOrder::default() };
        assert_eq!(order(4..8).sources(&keys, 3), [1, 0, 2, 4, 5, 3]);
        assert_eq!(order(64..64).sources(&keys, 6), [0, 1, 2, 3, 4, 5]);
    }

    #[test]
    fn counted_bytes_come_in_their_signed_order() {
        let keys = HostArray::from_items(&[5i8, -128, 127, -1, 5]).unwrap();
        let sorted = KeyOrder { descending: true, ..KeyOrder::default() }.sorted(&keys, 5).unwrap();
        assert_eq!(sorted.items::<i8>().unwrap(), [127, 5, 5, -1, -128]);
    }
}
