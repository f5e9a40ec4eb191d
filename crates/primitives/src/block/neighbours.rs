//! Each of a block's blocked items beside its neighbour.

use super::raking::own_items;
use crate::comparison::{Comparison, Relation, holds};
use crate::fold::Fold;
use crate::operator::{Operator, combine};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::words::size_of_type;
use warpsmith_runtime::kernel::{element_of, has_ptx};

/// Which neighbour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Side {
    /// The item before.
    #[default]
    Left,
    /// The item after.
    Right,
}

/// The `value` of the thread on that side, or `edge` where the block ends. One barrier.
#[cube]
pub fn neighbour<T: CubePrimitive>(
    value: T,
    edge: T,
    #[comptime] side: Side,
    #[comptime] threads: u32,
) -> T {
    select(is_at_edge(side, threads), edge, passed_along::<T>(value, side, threads))
}

#[cube]
fn is_at_edge(#[comptime] side: Side, #[comptime] threads: u32) -> bool {
    UNIT_POS_X == comptime!(if side == Side::Left { 0 } else { threads - 1 })
}

/// Arbitrary where the block ends.
#[cube]
fn passed_along<T: CubePrimitive>(value: T, #[comptime] side: Side, #[comptime] threads: u32) -> T {
    let mut values = Shared::<[T]>::new_slice(comptime!(threads as usize + 1));
    let shift = comptime!((side == Side::Left) as usize);
    values[UNIT_POS_X as usize + shift] = value;
    sync_cube();
    values[UNIT_POS_X as usize + comptime!(1 - shift)]
}

/// Replaces each of the first `count` items by `operator(item, neighbour)`. The outermost item's
/// neighbour is `edge`; if that is empty, the item stays as it is. One barrier.
#[cube]
pub fn adjacent_differences<T: CubePrimitive>(
    items: &mut Array<T>,
    count: u32,
    edge: Fold<T>,
    #[comptime] side: Side,
    #[comptime] threads: u32,
    #[comptime] operator: Operator<T>,
) {
    let others = neighbours_of::<T>(&*items, count, edge, side, threads);
    #[unroll]
    for item in 0..items.len() {
        let other = others.index(item);
        if other.exists {
            items[item] = combine::<T>(items[item], other.value, operator);
        }
    }
}

/// For each of the first `count` items, 1 if it is not `equal` to its neighbour, else 0: on the left
/// the heads of runs, on the right their tails. An empty `edge` equals nothing. One barrier.
#[cube]
pub fn discontinuities<T: CubePrimitive>(
    items: &Array<T>,
    count: u32,
    edge: Fold<T>,
    #[comptime] side: Side,
    #[comptime] threads: u32,
    #[comptime] equal: Comparison<T>,
) -> Array<u32> {
    let others = neighbours_of::<T>(items, count, edge, side, threads);
    let mut flags = Array::<u32>::new(items.len());
    let (element, is_native) = (element_of::<T>(), has_ptx(0u32));
    if comptime!(is_native && element.is_float() && equal.relation == Relation::Equal) {
        // Taking NaNs for equal triples the comparisons, so only threads that hold one do it.
        flag::<T>(
            &mut flags,
            items,
            &others,
            side,
            comptime!(Comparison::new(same_number::expand::<T>)),
        );
        let mut are_numbers = true;
        #[unroll]
        for item in 0..items.len() {
            are_numbers &= same_number::<T>(items[item], items[item]);
        }
        if !are_numbers {
            flag::<T>(&mut flags, items, &others, side, equal);
        }
    } else {
        flag::<T>(&mut flags, items, &others, side, equal);
    }
    flags
}

#[cube]
fn same_number<T: CubePrimitive>(first: T, second: T) -> bool {
    let size = size_of_type::<T>();
    if comptime!(size == 8) {
        f64::cast_from(first) == f64::cast_from(second)
    } else {
        f32::cast_from(first) == f32::cast_from(second)
    }
}

#[cube]
fn flag<T: CubePrimitive>(
    flags: &mut Array<u32>,
    items: &Array<T>,
    others: &Sequence<Fold<T>>,
    #[comptime] side: Side,
    #[comptime] equal: Comparison<T>,
) {
    #[unroll]
    for item in 0..items.len() {
        let other = others.index(item);
        flags[item] = 1;
        if other.exists {
            let same = if comptime!(side == Side::Left) {
                holds::<T>(other.value, items[item], equal)
            } else {
                holds::<T>(items[item], other.value, equal)
            };
            flags[item] = !same as u32;
        }
    }
}

/// Empty for an item that is missing, or has no neighbour.
#[cube]
fn neighbours_of<T: CubePrimitive>(
    items: &Array<T>,
    count: u32,
    edge: Fold<T>,
    #[comptime] side: Side,
    #[comptime] threads: u32,
) -> Sequence<Fold<T>> {
    let each = items.len();
    let own_count = own_items(count, comptime!(each as u32), threads);
    let is_left = comptime!(side == Side::Left);
    let outer = items[comptime!(if is_left { each - 1 } else { 0 })];
    let outer = passed_along::<T>(outer, side, threads);
    let outer = select(edge.exists & is_at_edge(side, threads), edge.value, outer);
    let mut others = Sequence::new();
    #[unroll]
    for item in 0..each {
        let inner = comptime!(if is_left { item.wrapping_sub(1) } else { item + 1 });
        let other = if comptime!(inner < each) { items[inner] } else { outer };
        let place = UNIT_POS_X * comptime!(each as u32) + comptime!(item as u32);
        let is_outermost = if is_left {
            (UNIT_POS_X == 0) & comptime!(item == 0)
        } else {
            (place + 1 == count)
                & ((count < comptime!(each as u32 * threads)) | comptime!(inner == each))
        };
        let exists = (own_count > comptime!(item as u32)) & (edge.exists | !is_outermost);
        // At the ends of a whole tile, `outer` is the edge already.
        let is_cut_short =
            is_outermost & (count < comptime!(each as u32 * threads)) & comptime!(!is_left);
        others.push(Fold::<T>::new(select(is_cut_short, edge.value, other), exists, false));
    }
    others
}
