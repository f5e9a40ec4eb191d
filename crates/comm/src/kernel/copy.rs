//! The direct transport's copy, of any length and alignment. It has ended when it returns.

use super::bulk::try_bulk_copy;
use super::group::{member, members};
use super::{Context, Group};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::remote::{Reach, load_unit, store_unit};

/// The loads that a thread has in flight. A block of 1024 needs 4 to keep its multiprocessor's path
/// to memory busy, and has no registers for more than 8.
const fn loads_in_flight(group: Group, unit: usize) -> usize {
    if matches!(group, Group::Thread) && unit == 16 { 8 } else { 4 }
}

/// How a copy is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Manner {
    group: Group,
    reach: Reach,
    source_reach: Option<Reach>,
}

/// Nobody writes a put's source meanwhile, so that is read plainly, through the L1 cache.
#[cube]
pub(super) fn copy(
    context: &Context,
    target: u64,
    source: u64,
    bytes: u64,
    #[comptime] is_put: bool,
    #[comptime] group: Group,
) {
    let reach = comptime!(context.link.wiring.reach);
    let manner = comptime!(Manner { group, reach, source_reach: (!is_put).then_some(reach) });
    let ends = (target | source) as u32;
    // For the smallest messages, the instructions of the general case would be most of the time.
    if (bytes == 8) & (ends & 7 == 0) {
        copy_one(target, source, 8usize, manner);
    } else if (bytes == 4) & (ends & 3 == 0) {
        copy_one(target, source, 4usize, manner);
    } else {
        // At most three parts: up to a boundary of 16 bytes, whole units of 16, and the rest.
        let mut done = 0u64;
        while done < bytes {
            let (to, from, left) = (target + done, source + done, bytes - done);
            if (((to | from) as u32) & 15 == 0) & (left >= 16) {
                let len = left & !15u64;
                let mut is_copied = false;
                if comptime!(group == Group::Thread && context.link.wiring.has_bulk_copies) {
                    is_copied = try_bulk_copy(context.staging, to, from, len);
                }
                if !is_copied {
                    copy_units(to, from, len, 16usize, manner);
                }
                done += len;
            } else {
                let head = 16u64 - (to & 15);
                let len = select((((to ^ from) as u32) & 15 == 0) & (head < left), head, left);
                if ((to | from | len) as u32) & 3 == 0 {
                    copy_units(to, from, len, 4usize, manner);
                } else {
                    copy_units(to, from, len, 1usize, manner);
                }
                done += len;
            }
        }
    }
}

#[cube]
fn copy_one(target: u64, source: u64, #[comptime] unit: usize, #[comptime] manner: Manner) {
    let (group, reach) = comptime!((manner.group, manner.reach));
    if member(group) == 0 {
        store_unit(target, &load_unit(source, unit, manner.source_reach), unit, reach);
    }
}

/// `bytes` is a positive multiple of `unit`.
#[cube]
fn copy_units(
    target: u64,
    source: u64,
    bytes: u64,
    #[comptime] unit: usize,
    #[comptime] manner: Manner,
) {
    let (group, reach) = comptime!((manner.group, manner.reach));
    let (size, count) = comptime!((unit as u64, loads_in_flight(group, unit)));
    let stride = members(group) as u64 * size;
    let mut first = member(group) as u64 * size;
    while first < bytes {
        let mut loaded = Sequence::<Sequence<u32>>::new();
        #[unroll]
        for step in 0..count {
            // Reading the first again, instead of branching, lets all loads start before any store.
            let offset = first + stride * comptime!(step as u64);
            let address = source + select(offset < bytes, offset, first);
            loaded.push(load_unit(address, unit, manner.source_reach));
        }
        #[unroll]
        for step in 0..count {
            let offset = first + stride * comptime!(step as u64);
            if offset < bytes {
                store_unit(target + offset, &loaded[step], unit, reach);
            }
        }
        first += stride * comptime!(count as u64);
    }
}
