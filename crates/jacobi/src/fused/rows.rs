//! A thread's columns of several rows, in registers.

use super::sweep::Spec;
use crate::stencil::Real;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::by_value;
use warpsmith_runtime::kernel::memory::{load_words, store_words};
use warpsmith_runtime::kernel::words::{from_words, pack};

#[cube]
pub(super) fn zeros(#[comptime] len: usize) -> Array<Real> {
    let mut items = Array::<Real>::new(len);
    #[unroll]
    for index in 0..len {
        items[index] = Real::from_int(0);
    }
    items
}

#[cube]
pub(super) fn row(
    rows: &Array<Real>,
    #[comptime] number: usize,
    #[comptime] columns: usize,
) -> Sequence<Real> {
    let mut items = Sequence::new();
    #[unroll]
    for column in 0..columns {
        items.push(by_value::<Real>(rows[comptime!(number * columns + column)]));
    }
    items
}

#[cube]
pub(super) fn set_row(rows: &mut Array<Real>, #[comptime] number: usize, items: &Sequence<Real>) {
    let columns = items.len();
    #[unroll]
    for column in 0..columns {
        rows[comptime!(number * columns + column)] = items[column];
    }
}

#[cube]
pub(super) fn load_row(array: &[Real], first: usize, #[comptime] spec: Spec) -> Sequence<Real> {
    let (run_len, runs) =
        comptime!((spec.run_len(), spec.config.columns as usize / spec.run_len()));
    let mut items = Sequence::new();
    #[unroll]
    for run in 0..runs {
        let words = load_words::<Real>(array, first + comptime!(run * run_len), run_len);
        #[unroll]
        for item in 0..run_len {
            items.push(from_words::<Real>(&words, item));
        }
    }
    items
}

/// Stores at most `count` of the items.
#[cube]
pub(super) fn store_row(
    array: &mut [Real],
    first: usize,
    items: &Sequence<Real>,
    count: u32,
    #[comptime] spec: Spec,
) {
    let (run_len, columns) = comptime!((spec.run_len(), spec.config.columns as usize));
    if count >= spec.config.columns {
        #[unroll]
        for run in 0..comptime!(columns / run_len) {
            let mut own = Sequence::<Real>::new();
            #[unroll]
            for item in 0..run_len {
                own.push(items[comptime!(run * run_len + item)]);
            }
            store_words::<Real>(
                array,
                first + comptime!(run * run_len),
                &pack::<Real>(&own),
                run_len,
            );
        }
    } else {
        #[unroll]
        for column in 0..comptime!(columns - 1) {
            if comptime!(column as u32) < count {
                array[first + column] = items[column];
            }
        }
    }
}
