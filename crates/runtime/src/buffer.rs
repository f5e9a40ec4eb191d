//! Handles to device memory.

use crate::backend::Allocation;
use crate::kernel::Extent;
use crate::{Element, ElementType, Result, require};
use std::ops::{Bound, Deref, Range, RangeBounds};
use std::{fmt, marker::PhantomData, sync::Arc};

/// Items of type `T` in device memory.
///
/// A buffer is a handle: clones and [slices](Self::slice) share the memory, which lives as long
/// as any of them. To work in place, pass one buffer as both input and output.
///
/// ```
/// let device = warpsmith_runtime::Device::new()?;
/// let items = device.upload(&[1i16, 2, 3, 4])?;
/// device.write(&items.slice(1..3)?, &[20, 30])?;
/// assert_eq!(device.download(&items)?, [1, 20, 30, 4]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer<T: Element> {
    raw: RawBuffer,
    element: PhantomData<T>,
}

/// A [`Buffer`] whose element type is known only at run time.
///
/// ```
/// use warpsmith_runtime::{Device, ElementType};
///
/// let raw = Device::new()?.alloc_raw(ElementType::F32, 8)?;
/// assert!(raw.typed::<f32>().is_ok() && raw.typed::<u32>().is_err());
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct RawBuffer {
    pub(crate) allocation: Arc<Allocation>,
    /// In bytes from the start of the allocation.
    pub(crate) offset: usize,
    /// The allocation's [location](Allocation::location), which every call asks for several times.
    location: (usize, usize),
    len: usize,
    element: ElementType,
    count: Option<Arc<RawBuffer>>,
}

impl<T: Element> Buffer<T> {
    pub(crate) fn new(raw: RawBuffer) -> Self {
        const { assert!(size_of::<T>() == T::TYPE.size(), "Element::TYPE has another size") };
        Self { raw, element: PhantomData }
    }

    /// A handle to some of the items, at any offset.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.raw.slice(range).map(Self::new)
    }

    /// A handle whose length, as an input, is the number that `count` holds when the kernel runs.
    ///
    /// `count` is one `u32` or `u64`. A count past [`len`](RawBuffer::len) is clamped, and the next
    /// sync or download returns [`crate::Error::Fault`].
    pub fn with_count<C: Element>(&self, count: &Buffer<C>) -> Result<Self> {
        self.raw.with_count(count).map(Self::new)
    }
}

impl<T: Element> Deref for Buffer<T> {
    type Target = RawBuffer;

    fn deref(&self) -> &RawBuffer {
        &self.raw
    }
}

impl RawBuffer {
    pub(crate) fn new(allocation: Allocation, element: ElementType, len: usize) -> Self {
        let allocation = Arc::new(allocation);
        Self { location: allocation.location(), allocation, offset: 0, len, element, count: None }
    }

    /// The number of items; with a count on the device, the most that there can be.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.len * self.element.size()
    }

    /// The type of the items.
    #[inline]
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The count given to [`Buffer::with_count`].
    #[inline]
    pub fn count(&self) -> Option<&RawBuffer> {
        self.count.as_deref()
    }

    /// Its length and count, as a kernel takes them.
    pub fn extent(&self) -> Extent<'_> {
        Extent { capacity: self.len, count: self.count() }
    }

    /// The typed handle, if the items are `T`s.
    pub fn typed<T: Element>(&self) -> Result<Buffer<T>> {
        require!(self.element == T::TYPE, "the buffer holds {}, not {}", self.element, T::TYPE);
        Ok(Buffer::new(self.clone()))
    }

    /// The same bytes as items of another type.
    pub fn reinterpret(&self, element: ElementType) -> Result<Self> {
        let size = element.size();
        require!(
            self.size().is_multiple_of(size) && self.is_aligned_to(size),
            "{} bytes at byte offset {} are not whole, aligned {element} items",
            self.size(),
            self.offset
        );
        Ok(Self { len: self.size() / size, element, count: None, ..self.clone() })
    }

    /// See [`Buffer::slice`].
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        require!(self.count.is_none(), "slice a buffer before giving it a count");
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        require!(
            start <= end && end <= self.len,
            "the range {start}..{end} is not within a buffer of {} items",
            self.len
        );
        let offset = self.offset + start * self.element.size();
        Ok(Self { offset, len: end - start, ..self.clone() })
    }

    /// See [`Buffer::with_count`].
    pub fn with_count(&self, count: &RawBuffer) -> Result<Self> {
        require!(
            count.len == 1 && matches!(count.element, ElementType::U32 | ElementType::U64),
            "a count is one u32 or u64, not {} of {}",
            count.len,
            count.element
        );
        Ok(Self { count: Some(Arc::new(count.clone())), ..self.clone() })
    }

    /// Whether the first item's address is a multiple of `bytes`, a power of two up to 32.
    #[inline]
    pub fn is_aligned_to(&self, bytes: usize) -> bool {
        (self.location.1 + self.offset) & (bytes - 1) == 0
    }

    /// Whether the two share a byte.
    pub fn overlaps(&self, other: &RawBuffer) -> bool {
        self.addresses(self.len).overlaps(&other.addresses(other.len))
    }

    /// Whether the two start at one address and have items of one size: the shape of in-place work.
    pub fn coincides(&self, other: &RawBuffer) -> bool {
        self.addresses(0) == other.addresses(0) && self.element.size() == other.element.size()
    }

    /// Where its first `len` items lie, or all if it has fewer.
    #[inline]
    pub fn addresses(&self, len: usize) -> Addresses {
        let (space, base) = self.location;
        let start = base + self.offset;
        Addresses { space, bytes: start..start + len.min(self.len) * self.element.size() }
    }
}

/// Where some items lie. Unlike a slice of their buffer, it costs nothing to make.
///
/// ```
/// let items = warpsmith_runtime::Device::new()?.alloc::<u32>(8)?;
/// let tail = items.slice(4..)?.addresses(4);
/// assert!(items.addresses(5).overlaps(&tail) && !items.addresses(4).overlaps(&tail));
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addresses {
    space: usize,
    bytes: Range<usize>,
}

impl Addresses {
    /// Whether the two share a byte.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.bytes, &other.bytes);
        self.space == other.space && ours.start.max(theirs.start) < ours.end.min(theirs.end)
    }
}

impl fmt::Debug for RawBuffer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Buffer[{}; {}]", self.element, self.len)
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(out)
    }
}
