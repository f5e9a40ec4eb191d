//! An array whose element type is chosen at run time.

use super::CHUNK_ITEMS;
use bytemuck::Pod;
use float8::{F8E4M3, F8E5M2};
use rayon::prelude::*;
use std::fmt;
use warpsmith_runtime::{Element, ElementType, Error, Result, bf16, f16, require};

/// Items in host memory, in row-major order.
#[derive(Clone, PartialEq)]
pub struct HostArray {
    element: ElementType,
    shape: Vec<usize>,
    /// The widest alignment that an element needs.
    words: Vec<u128>,
}

impl HostArray {
    /// All zeros. It takes no memory until it is written.
    pub fn zeroed(element: ElementType, shape: &[usize]) -> Result<Self> {
        let size = shape.iter().try_fold(element.size(), |size, &len| size.checked_mul(len));
        let words = size.and_then(|size| bytemuck::try_zeroed_vec(size.div_ceil(16)).ok());
        let words = words.ok_or_else(|| {
            Error::Unsupported(format!("the host has no room for {shape:?} items of {element}"))
        })?;
        Ok(Self { element, shape: shape.to_vec(), words })
    }

    /// A one-dimensional copy of `items`.
    pub fn from_items<T: Element>(items: &[T]) -> Result<Self> {
        Self::from_bytes(T::TYPE, &[items.len()], bytemuck::cast_slice(items))
    }

    /// A copy of little-endian `bytes`, which are as many as the shape needs.
    pub fn from_bytes(element: ElementType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let mut array = Self::zeroed(element, shape)?;
        let len = bytes.len();
        require!(array.size() == len, "{len} bytes are not {shape:?} items of {element}");
        (array.bytes_mut().par_chunks_mut(CHUNK_ITEMS).zip(bytes.par_chunks(CHUNK_ITEMS)))
            .for_each(|(target, source)| target.copy_from_slice(source));
        Ok(array)
    }

    /// Item `i` is the low bits of `bits(i)`, so integers wrap. Runs on all cores.
    pub fn from_bits(
        element: ElementType,
        shape: &[usize],
        bits: impl Fn(usize) -> u128 + Sync,
    ) -> Result<Self> {
        require!(element.size() <= 16, "{element} items have more than 128 bits");
        let mut array = Self::zeroed(element, shape)?;
        array.fill(element, |_| |index| bits(index));
        Ok(array)
    }

    /// Item `i` is `value(i)`, rounded to a float type. Runs on all cores.
    pub fn from_floats(
        element: ElementType,
        shape: &[usize],
        value: impl Fn(usize) -> f64 + Sync,
    ) -> Result<Self> {
        require!(element.is_float(), "{element} is not a float type");
        Self::from_bits(element, shape, |index| float_bits(element, value(index)))
    }

    /// Sets every `scalar` in it, with one `source` of bits for each numbered chunk.
    pub(super) fn fill<S: FnMut(usize) -> u128>(
        &mut self,
        scalar: ElementType,
        source: impl Fn(usize) -> S + Sync,
    ) {
        fn fill<const SIZE: usize, S: FnMut(usize) -> u128>(
            bytes: &mut [u8],
            source: impl Fn(usize) -> S + Sync,
        ) {
            let chunks = bytes.as_chunks_mut::<SIZE>().0.par_chunks_mut(CHUNK_ITEMS);
            chunks.enumerate().for_each(|(chunk, items)| {
                let mut bits = source(chunk);
                for (item, index) in items.iter_mut().zip(chunk * CHUNK_ITEMS..) {
                    item.copy_from_slice(&bits(index).to_le_bytes()[..SIZE]);
                }
            });
        }
        match scalar.size() {
            1 => fill::<1, S>(self.bytes_mut(), source),
            2 => fill::<2, S>(self.bytes_mut(), source),
            4 => fill::<4, S>(self.bytes_mut(), source),
            8 => fill::<8, S>(self.bytes_mut(), source),
            _ => fill::<16, S>(self.bytes_mut(), source),
        }
    }

    /// The same items in another shape.
    pub fn reshaped(self, shape: &[usize]) -> Result<Self> {
        let len = shape.iter().try_fold(1usize, |len, &side| len.checked_mul(side));
        require!(len == Some(self.len()), "{self:?} cannot take the shape {shape:?}");
        Ok(Self { shape: shape.to_vec(), ..self })
    }

    /// The type of the items.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The length of each dimension. A single value has none.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size in bytes.
    pub fn size(&self) -> usize {
        self.len() * self.element.size()
    }

    /// The items' bytes.
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.size()]
    }

    /// The items' bytes, to change.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let size = self.size();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size]
    }

    /// The items as `T`s: their own type, or another of that size.
    pub fn items<T: Pod>(&self) -> Result<&[T]> {
        self.check_size_of::<T>().map(|()| bytemuck::cast_slice(self.bytes()))
    }

    /// [`items`](Self::items), to change.
    pub fn items_mut<T: Pod>(&mut self) -> Result<&mut [T]> {
        self.check_size_of::<T>().map(|()| bytemuck::cast_slice_mut(self.bytes_mut()))
    }

    fn check_size_of<T>(&self) -> Result {
        let name = std::any::type_name::<T>();
        require!(size_of::<T>() == self.element.size(), "{self:?} cannot be seen as {name}");
        Ok(())
    }

    /// The bits of one item; of a wider record, the first 128.
    #[inline]
    pub fn bits(&self, index: usize) -> u128 {
        match self.element.size() {
            1 => bytemuck::cast_slice::<_, u8>(&self.words)[index].into(),
            2 => bytemuck::cast_slice::<_, u16>(&self.words)[index].into(),
            4 => bytemuck::cast_slice::<_, u32>(&self.words)[index].into(),
            8 => bytemuck::cast_slice::<_, u64>(&self.words)[index].into(),
            size => self.words[index * (size / 16)],
        }
    }

    /// One item of an integer array, with its sign. A `u128` wraps.
    #[inline]
    pub fn integer(&self, index: usize) -> i128 {
        let unused =
            if self.element.is_signed_integer() { 128 - 8 * self.element.size() } else { 0 };
        (self.bits(index) << unused).cast_signed() >> unused
    }

    /// One item of an array of numbers, as the nearest `f64`.
    #[inline]
    pub fn float(&self, index: usize) -> f64 {
        let bits = self.bits(index);
        match self.element {
            float if float.is_float() => float_value(float, bits),
            signed if signed.is_signed_integer() => self.integer(index) as f64,
            _ => bits as f64,
        }
    }

    pub(super) fn item_bytes(&self, index: usize) -> &[u8] {
        &self.bytes()[index * self.element.size()..][..self.element.size()]
    }

    /// One item, for a message.
    pub fn show(&self, index: usize) -> String {
        match self.element {
            ElementType::Record(..) => format!("bytes {:02x?}", self.item_bytes(index)),
            float if float.is_float() => {
                format!("{:?} ({:#x})", self.float(index), self.bits(index))
            }
            signed if signed.is_signed_integer() => self.integer(index).to_string(),
            _ => self.bits(index).to_string(),
        }
    }
}

/// The value of a float type that has these bits.
#[inline]
pub(super) fn float_value(element: ElementType, bits: u128) -> f64 {
    match element {
        ElementType::E4M3 => F8E4M3::from_bits(bits as u8).to_f64(),
        ElementType::E5M2 => F8E5M2::from_bits(bits as u8).to_f64(),
        ElementType::F16 => f16::from_bits(bits as u16).to_f64(),
        ElementType::BF16 => bf16::from_bits(bits as u16).to_f64(),
        ElementType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    }
}

/// The bits of the value of a float type that is nearest to `value`.
#[inline]
pub(super) fn float_bits(element: ElementType, value: f64) -> u128 {
    match element {
        ElementType::E4M3 => F8E4M3::from_f64(value).to_bits().into(),
        ElementType::E5M2 => F8E5M2::from_f64(value).to_bits().into(),
        ElementType::F16 => f16::from_f64(value).to_bits().into(),
        ElementType::BF16 => bf16::from_f64(value).to_bits().into(),
        ElementType::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits().into(),
    }
}

impl fmt::Debug for HostArray {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{:?}", self.element, self.shape)
    }
}
