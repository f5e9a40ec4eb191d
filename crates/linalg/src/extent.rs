//! Which items a strided view covers.

use warpsmith_runtime::{Addresses, RawBuffer, Result, require};

/// The stride and the length of each of a view's dimensions.
pub(crate) type Dimensions<const RANK: usize> = [(usize, usize); RANK];

/// The part of `items` from the view's first item to its last, if it has those. No length passes 2^32.
pub(crate) fn checked<const RANK: usize>(
    name: &str,
    items: &RawBuffer,
    dimensions: Dimensions<RANK>,
) -> Result<Addresses> {
    require!(items.count().is_none(), "{name} cannot have a count on the device");
    let steps = dimensions.map(|(stride, len)| stride as u128 * (len.max(1) - 1) as u128);
    let is_empty = dimensions.iter().any(|&(_, len)| len == 0);
    let (needed, held) = (if is_empty { 0 } else { steps.iter().sum::<u128>() + 1 }, items.len());
    require!(needed <= held as u128, "{name} needs {needed} items, but its buffer has {held}");
    Ok(items.addresses(needed as usize))
}

/// Whether no two places of a checked view can be one item.
pub(crate) fn has_distinct_places<const RANK: usize>(dimensions: Dimensions<RANK>) -> bool {
    // Each step must clear all that the dimensions with no longer steps reach.
    let reach = |(stride, len): (usize, usize)| stride * (len.max(1) - 1);
    (0..RANK).filter(|&own| dimensions[own].1 > 1).all(|own| {
        let stride = dimensions[own].0;
        let finer = (0..RANK).filter(|&other| other != own && dimensions[other].0 <= stride);
        stride > finer.map(|other| reach(dimensions[other])).sum()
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
