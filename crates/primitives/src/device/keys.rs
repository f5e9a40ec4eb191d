//! Keys whose runs split the values that go with them.

use crate::comparison::{Comparison, Relation};
use crate::fused::{Expression, Source};
use warpsmith_runtime::{Buffer, Element, Result, require};

/// Keys, and what makes two neighbours equal. A buffer or [`Source`] will do for one.
///
/// ```
/// use warpsmith_primitives::{Comparison, Keys, Reduce, Sum};
/// use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*};
///
/// #[cube]
/// fn same_decade(first: u32, second: u32) -> bool {
///     first / 10 == second / 10
/// }
///
/// # fn main() -> warpsmith_runtime::Result {
/// let device = Device::new()?;
/// let (years, sales) = (device.upload(&[1994u32, 1999, 2003])?, device.upload(&[1.0f32, 2.0, 4.0])?);
/// let (firsts, sums, count) = (device.alloc(3)?, device.alloc::<f32>(3)?, device.alloc::<u32>(1)?);
/// let decades = Keys::from(&years).equal_by(Comparison::new(same_decade::expand));
/// Reduce::new(Sum).run_by_key(&device, decades, &sales, &firsts, &sums, &count)?;
/// assert_eq!(device.download(&firsts.with_count(&count)?)?, [1994, 2003]);
/// assert_eq!(device.download(&sums.with_count(&count)?)?, [3.0, 4.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Keys<K> {
    source: Source<K>,
    equality: Relation,
}

impl<K: Element> Keys<K> {
    /// Takes each key and the next for equal if `equality` holds, in place of [`Comparison::EQUAL`].
    pub fn equal_by(self, equality: Comparison<K::Value>) -> Self {
        Self { equality: equality.relation, ..self }
    }

    /// Its parts, unless the call was also told to go by rows.
    pub(super) fn instead_of(self, row_len: Option<usize>) -> Result<(Expression, Relation)> {
        require!(row_len.is_none(), "a call goes by rows or by keys, not by both");
        Ok((self.source.raw, self.equality))
    }
}

impl<K: Element> From<Source<K>> for Keys<K> {
    fn from(source: Source<K>) -> Self {
        Self { source, equality: Relation::Equal }
    }
}

impl<K: Element> From<&Buffer<K>> for Keys<K> {
    fn from(buffer: &Buffer<K>) -> Self {
        Source::from(buffer).into()
    }
}
