//! The list of segments that a method for short ones leaves to [`super::descent`].

use super::{Job, descent};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::memory::{fetch_add, fetch_max};
use warpsmith_runtime::{ElementType, RawBuffer, Result};

/// The words of the list: how many segments it has, where the last of them ends, and their numbers.
const LISTED: usize = 0;
const REACH: usize = 1;
const NUMBERS: usize = 2;

/// Queues `take_short`, which gets the list for the segments of more than `most_keys`, and then the
/// launches for those. Without a `shape` for them there must be none.
pub(super) fn launch(
    job: &Job,
    most_keys: usize,
    shape: Option<descent::Shape>,
    take_short: impl FnOnce(&RawBuffer) -> Result,
) -> Result {
    let most_listed = job.rows.min(job.keys.len() / (most_keys + 1));
    let (_scratch, [list]) = job.device.scratch([(NUMBERS + most_listed) * size_of::<u64>()])?;
    let list = list.reinterpret(ElementType::U64)?;
    let Some(shape) = shape else { return take_short(&list) };
    job.device.fill_bytes(&list.slice(..NUMBERS)?, 0)?;
    take_short(&list)?;
    let reached = job.keys.with_count(&list.slice(REACH..=REACH)?)?;
    descent::launch_listed(&Job { keys: &reached, ..*job }, shape, &list)
}

/// For one thread.
#[cube]
pub(super) fn enlist(list: &mut [u64], segment: usize, end: usize) {
    let word = NUMBERS + fetch_add::<u64>(list, LISTED, 1u64) as usize;
    fetch_max::<u64>(list, REACH, end as u64);
    // Only wrong offsets fill the list.
    if word < list.len() {
        list[word] = segment as u64;
    }
}

#[cube]
pub(super) fn count_listed(list: &[u64]) -> usize {
    usize::min(list[LISTED] as usize, list.len() - NUMBERS)
}

#[cube]
pub(super) fn listed_segment(list: &[u64], turn: usize) -> usize {
    list[usize::min(NUMBERS + turn, list.len() - 1)] as usize
}
