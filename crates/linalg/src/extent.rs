//! Which items a strided view covers.

use warpsmith_runtime::{RawBuffer, Result, require};

/// The stride and the length of each of a view's dimensions.
pub(crate) type Dimensions<const RANK: usize> = [(usize, usize); RANK];

/// The part of `items` from the view's first item to its last, if it has those. No length passes 2^32.
pub(crate) fn checked<const RANK: usize>(
    name: &str,
    items: &RawBuffer,
    dimensions: Dimensions<RANK>,
) -> Result<RawBuffer> {
    require!(items.count().is_none(), "{name} cannot have a count on the device");
    let steps = dimensions.map(|(stride, len)| stride as u128 * (len.max(1) - 1) as u128);
    let is_empty = dimensions.iter().any(|&(_, len)| len == 0);
    let (needed, held) = (if is_empty { 0 } else { steps.iter().sum::<u128>() + 1 }, items.len());
    require!(needed <= held as u128, "{name} needs {needed} items, but its buffer has {held}");
    items.slice(..needed as usize)
}

/// Whether no two places of a checked view can be one item.
pub(crate) fn has_distinct_places<const RANK: usize>(mut dimensions: Dimensions<RANK>) -> bool {
    dimensions.sort_unstable();
    let mut reach = 0;
    dimensions.into_iter().filter(|&(_, len)| len > 1).all(|(stride, len)| {
        let is_clear = stride > reach;
        reach += stride * (len - 1);
        is_clear
    })
}

/// Whether two views of one shape step alike.
pub(crate) fn agree<const RANK: usize>(one: Dimensions<RANK>, other: Dimensions<RANK>) -> bool {
    let steps = |own: Dimensions<RANK>| own.map(|(stride, len)| (len > 1).then_some(stride));
    steps(one) == steps(other)
}

/// The dimensions as one, the slowest first, if one stride leads through all their places in order.
pub(crate) fn merged(dimensions: &[(usize, usize)]) -> Option<(usize, usize)> {
    let mut stepped = dimensions.iter().rev().copied().filter(|&(_, len)| len != 1);
    let fastest = stepped.next().unwrap_or((0, 1));
    stepped.try_fold(fastest, |(stride, len), (outer, count)| {
        (stride.checked_mul(len) == Some(outer)).then_some((stride, len * count))
    })
}
