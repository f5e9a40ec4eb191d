//! The item just outside a warp's stretch, which belongs to another warp.

use super::evaluate;
use crate::block::{Layout, Side};
use crate::fold::Fold;
use crate::fused::{Expression, Reader, Recipe};
use cubecl::prelude::*;
use warpsmith_runtime::{Device, Result, Scratch};

/// Copies of those items, if a call is about to overwrite them.
pub(super) struct Edges<'a> {
    pub saved: Expression,
    _scratch: Option<Scratch<'a>>,
}

impl<'a> Edges<'a> {
    pub fn save(
        device: &'a Device,
        items: &Expression,
        output: &Expression,
        layout: Layout,
        side: Side,
    ) -> Result<Self> {
        let stretch = layout.items() as usize;
        if items.len <= stretch || !items.is_overwritten_by(output) {
            return Ok(Self { saved: Expression::NOTHING, _scratch: None });
        }
        let (count, element) = (items.len.div_ceil(stretch) - 1, items.element());
        let (scratch, [bytes]) = device.scratch([count * element.size()])?;
        let copies = bytes.reinterpret(element)?;
        let places = Expression::indices(stretch - usize::from(side == Side::Left), stretch, count);
        evaluate(
            device,
            &items.clone().uncounted().indexed(places)?,
            &Expression::writing(&copies),
        )?;
        Ok(Self { saved: Expression::reading(&copies), _scratch: Some(scratch) })
    }
}

/// The item on that side of the stretch from `first` on, if it is one of the `all` items.
#[cube]
pub(super) fn edge<T: CubePrimitive>(
    items: &Reader<T>,
    first: usize,
    all: usize,
    #[comptime] side: Side,
    #[comptime] layout: Layout,
) -> Fold<T> {
    saved_edge::<T>(items, items, first, all, side, layout, Recipe::Nothing)
}

/// [`edge`], from `saved` if its `recipe` says that there are [`Edges`].
#[cube]
pub(super) fn saved_edge<T: CubePrimitive>(
    items: &Reader<T>,
    saved: &Reader<T>,
    first: usize,
    all: usize,
    #[comptime] side: Side,
    #[comptime] layout: Layout,
    #[comptime] recipe: Recipe,
) -> Fold<T> {
    let stretch = comptime!(layout.items() as usize);
    let is_left = comptime!(side == Side::Left);
    let boundary = if is_left { first } else { first + stretch };
    let exists = (boundary != 0) & (boundary < all);
    let mut item = T::cast_from(0u32);
    if exists {
        item = if comptime!(recipe.exists()) {
            saved.get(boundary / stretch - 1)
        } else {
            items.get(boundary - comptime!(is_left as usize))
        };
    }
    Fold::<T>::new(item, exists, false)
}
