//! Expanding runs of equal items.

use super::raking::scan_items;
use crate::fold::Fold;
use crate::operator::Operator;
use cubecl::prelude::*;

/// The items that a block's runs stand for, of which any thread can read any.
#[derive(CubeType)]
pub struct RunDecoder<T: CubePrimitive> {
    /// The items in all runs. Every thread holds it.
    pub len: u32,
    values: Shared<[T]>,
    /// Where each run ends.
    ends: Shared<[u32]>,
    #[cube(comptime)]
    runs: u32,
}

#[cube]
impl<T: CubePrimitive> RunDecoder<T> {
    /// Takes each thread's blocked runs, any of which may be empty. Three barriers.
    pub fn new(values: &Array<T>, lengths: &Array<u32>, #[comptime] threads: u32) -> RunDecoder<T> {
        let each = values.len();
        let runs = comptime!(each as u32 * threads);
        let mut own_ends = Array::<u32>::new(each);
        #[unroll]
        for run in 0..each {
            own_ends[run] = lengths[run];
        }
        let start = Fold::<u32>::empty();
        let len = scan_items::<u32>(&mut own_ends, runs, start, true, threads, Operator::SUM).value;
        let mut shared_values = Shared::<[T]>::new_aligned_slice(comptime!(runs as usize), 32usize);
        let mut ends = Shared::<[u32]>::new_aligned_slice(comptime!(runs as usize), 32usize);
        #[unroll]
        for run in 0..each {
            shared_values[UNIT_POS_X as usize * each + run] = values[run];
            ends[UNIT_POS_X as usize * each + run] = own_ends[run];
        }
        sync_cube();
        RunDecoder::<T> { len, values: shared_values, ends, runs }
    }

    /// Fills `items` with those from `first` on; past the end they are arbitrary. A thread may call
    /// this alone.
    pub fn decode(&self, first: u32, items: &mut Array<T>) {
        let last_run = comptime!(self.runs - 1);
        let mut run = 0u32;
        #[unroll]
        for step in 0..comptime!(self.runs.next_power_of_two().ilog2()) {
            // Each step keeps the larger half, so that all threads take the same number.
            let half = comptime!(self.runs.div_ceil(1 << step) / 2);
            if self.ends[run as usize + comptime!(half as usize - 1)] <= first {
                run += half;
            }
        }
        let mut left = self.ends[run as usize] - first;
        let mut value = self.values[run as usize];
        items[0] = value;
        #[unroll]
        for item in 1..items.len() {
            if left <= comptime!(item as u32) {
                while (left <= comptime!(item as u32)) & (run < last_run) {
                    run += 1;
                    left = self.ends[run as usize] - first;
                }
                value = self.values[run as usize];
            }
            items[item] = value;
        }
    }
}
