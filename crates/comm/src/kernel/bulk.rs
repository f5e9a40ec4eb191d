//! One thread's large copies, by Hopper's bulk copy engine through a ring of stages in shared memory.
//!
//! A block has one such ring. The thread that holds its lock makes the barriers, and ends them again.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::bulk::{
    BARRIER_BYTES, init_barrier, wait_for_phase, wait_for_stores,
};
use warpsmith_runtime::kernel::memory::shared_address;
use warpsmith_runtime::kernel::ranges::{
    discard_barrier, fence_copies, finish_stores, load_range, pause, store_range, try_lock, unlock,
};

const STAGES: u32 = 4;
const STAGE_BYTES: u32 = 8 << 10;
const BARRIERS: u32 = STAGES * STAGE_BYTES;
const LOCK: u32 = BARRIERS + STAGES * BARRIER_BYTES;

/// Below this, a thread's own loads need no more trips to memory than the engine does.
const WORTH_TRYING: u64 = 1024;
/// From here on a thread waits its turn at the engine; else it copies by itself if that is busy.
const WORTH_WAITING: u64 = 32 << 10;

/// By all threads of the block. Gives the address of the ring, if one is wanted.
#[cube]
pub(super) fn reserve_staging(#[comptime] is_wanted: bool) -> u32 {
    if is_wanted {
        let memory = Shared::<[u32]>::new_aligned_slice(comptime!(LOCK as usize / 4 + 1), 128usize);
        let staging = shared_address::<u32>(&memory[0]);
        // A kernel may pass here again while a slower thread still copies.
        sync_cube();
        if UNIT_POS_X == 0 {
            unlock(staging + LOCK);
        }
        sync_cube();
        staging
    } else {
        0u32.runtime()
    }
}

/// Copies whole, aligned units of 16 bytes if that pays, and says whether it did.
#[cube]
pub(super) fn try_bulk_copy(staging: u32, target: u64, source: u64, bytes: u64) -> bool {
    let mut is_copied = false;
    if bytes >= WORTH_TRYING {
        // The holder waits for no other thread, so this needs no deadline.
        loop {
            if try_lock(staging + LOCK) {
                relay(staging, target, source, bytes);
                unlock(staging + LOCK);
                is_copied = true;
            }
            if is_copied | (bytes < WORTH_WAITING) {
                break;
            }
            pause();
        }
    }
    is_copied
}

/// Stores run `STAGES - 1` pieces behind the loads.
#[cube]
fn relay(staging: u32, target: u64, source: u64, bytes: u64) {
    #[unroll]
    for stage in 0..STAGES {
        init_barrier(staging + BARRIERS + stage * BARRIER_BYTES, 1u32);
    }
    // The engine must see the barriers, and what was written to the source.
    fence_copies();
    let pieces =
        ((bytes + comptime!(STAGE_BYTES as u64 - 1)) / comptime!(STAGE_BYTES as u64)) as u32;
    let mut loaded = 0u32;
    for stored in 0..pieces {
        while (loaded < pieces) & (loaded < stored + comptime!(STAGES - 1)) {
            // Of the stores so far only the last may still read, and it has another stage.
            wait_for_stores(1u32);
            let (stage, start) = (loaded % STAGES, start_of(loaded));
            let barrier = staging + BARRIERS + stage * BARRIER_BYTES;
            load_range(
                staging + stage * STAGE_BYTES,
                source + start,
                len_from(start, bytes),
                barrier,
            );
            loaded += 1;
        }
        let (stage, start) = (stored % STAGES, start_of(stored));
        wait_for_phase(staging + BARRIERS + stage * BARRIER_BYTES, (stored / STAGES) % 2);
        store_range(target + start, staging + stage * STAGE_BYTES, len_from(start, bytes));
    }
    // Completion brings a proxy fence with it, so a later release covers the engine's writes.
    finish_stores();
    #[unroll]
    for stage in 0..STAGES {
        discard_barrier(staging + BARRIERS + stage * BARRIER_BYTES);
    }
}

#[cube]
fn start_of(piece: u32) -> u64 {
    piece as u64 * comptime!(STAGE_BYTES as u64)
}

#[cube]
fn len_from(start: u64, bytes: u64) -> u32 {
    let most = comptime!(STAGE_BYTES as u64);
    select(bytes - start < most, (bytes - start) as u32, STAGE_BYTES)
}
