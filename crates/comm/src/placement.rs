//! Where in device memory a rank's signals lie.
//!
//! An H100's L2 cache has two halves, among which pages of 4 KiB are dealt out. A signal whose page is in the
//! half that is far from its waiter arrives 0.15 µs later. A waiter may be on any multiprocessor, but small
//! grids start on the same few, so the block of words starts on the page that a lone thread finds nearest.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::remote::{Reach, clock, fetch_add};
use warpsmith_runtime::launch::Block;
use warpsmith_runtime::{Buffer, Device, Result};

const PAGE_BYTES: usize = 4096;
const PAGE_WORDS: usize = PAGE_BYTES / size_of::<u64>();
const PAGES: usize = 4;
/// Enough to take much longer than a tick of the clock.
const TRIPS: u32 = 64;

/// So many words of zero.
pub(crate) fn near_zeros(device: &Device, len: usize) -> Result<Buffer<u64>> {
    let room = device.upload(&vec![0u64; len + PAGES * PAGE_WORDS])?;
    let first_page = room.address().next_multiple_of(PAGE_BYTES as u64);
    let times = device.alloc::<u64>(PAGES)?;
    // SAFETY: each page starts within the room, and has a time.
    unsafe { device.launch(time_pages::expand, 1, (first_page, &times), Block(1)) }?;
    let times = device.download(&times)?;
    let nearest = (0..PAGES).min_by_key(|&page| times[page]).unwrap_or(0);
    let start = (first_page - room.address()) as usize / size_of::<u64>() + nearest * PAGE_WORDS;
    room.slice(start..start + len)
}

/// Unlike loads, which may hit a copy in the near half, atomics go to a word's own half.
#[cube]
#[allow(clippy::needless_range_loop, reason = "kernels have no iterators over slices")]
fn time_pages(first_page: u64, times: &mut [u64], #[comptime] _block: Block) {
    for page in 0..PAGES {
        let word = first_page + (page * PAGE_BYTES) as u64;
        // Each trip waits for the zero that the last gave. The first warms the caches.
        let (mut zero, mut start) = (0u64.runtime(), 0u64.runtime());
        for trip in 0..TRIPS {
            zero = fetch_add(word + zero, 0u64, Reach::Gpu);
            if trip == 1 {
                start = clock();
            }
        }
        times[page] = clock() - start + zero;
    }
}
