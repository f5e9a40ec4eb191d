//! cuDNN's descriptors: each is created, given attributes, finalised, and then read.

use super::api::{Api, Attribute};
use crate::library::{Handle, Owned, call};
use std::ffi::c_int;
use warpsmith_runtime::Result;

pub(super) struct Descriptor {
    api: &'static Api,
    owned: Owned,
}

impl Descriptor {
    pub fn new(api: &'static Api, kind: c_int) -> Result<Self> {
        // SAFETY: it only writes the handle.
        let create = |raw| unsafe { call!(api, cudnnBackendCreateDescriptor(kind, raw)) };
        Ok(Self { api, owned: Owned::new(create, api.cudnnBackendDestroyDescriptor)? })
    }

    pub fn raw(&self) -> Handle {
        self.owned.raw
    }

    /// # Panics
    ///
    /// If a `T` has not the size of the attribute's values.
    pub fn with<T>(self, (name, kind): Attribute, values: &[T]) -> Result<Self> {
        assert_eq!(size_of::<T>(), kind.size());
        let (len, values) = (values.len() as i64, values.as_ptr().cast());
        // SAFETY: it reads so many values of that size.
        unsafe {
            call!(self.api, cudnnBackendSetAttribute(self.raw(), name, kind as c_int, len, values))
        }?;
        Ok(self)
    }

    pub fn finalized(self) -> Result<Self> {
        // SAFETY: the descriptor is alive.
        unsafe { call!(self.api, cudnnBackendFinalize(self.raw())) }?;
        Ok(self)
    }

    /// Fills the first `values`, and says how many there are. With none, it only counts.
    pub fn read<T>(&self, (name, kind): Attribute, values: &mut [T]) -> Result<usize> {
        assert_eq!(size_of::<T>(), kind.size());
        let (room, mut count) = (values.len() as i64, 0);
        let values = if room == 0 { std::ptr::null_mut() } else { values.as_mut_ptr().cast() };
        // SAFETY: it writes the count, and no more values of that size than there is room for.
        unsafe {
            call!(
                self.api,
                cudnnBackendGetAttribute(self.raw(), name, kind as c_int, room, &mut count, values)
            )
        }?;
        Ok(count as usize)
    }

    /// The first of an attribute's descriptors, which are of that `kind`.
    pub fn children(&self, attribute: Attribute, kind: c_int, most: usize) -> Result<Vec<Self>> {
        let mut children =
            (0..most).map(|_| Self::new(self.api, kind)).collect::<Result<Vec<_>>>()?;
        let count = self.read(attribute, &mut Vec::from_iter(children.iter().map(Self::raw)))?;
        children.truncate(count);
        Ok(children)
    }
}
