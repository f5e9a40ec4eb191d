//! Hopper's bulk copies of plain ranges of bytes, and a lock for the shared memory that they pass.
//!
//! Ranges start and end on multiples of 16 bytes. [`super::bulk`] has the barriers.

use super::instructions::by_value;
use cubecl::prelude::*;

/// Arrives at `barrier`, and starts a copy into shared memory that its phase then waits for.
#[cube]
pub fn load_range(target: u32, source: u64, bytes: u32, barrier: u32) {
    let (bytes, barrier) = (by_value::<u32>(bytes), by_value::<u32>(barrier));
    gpu_asm!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", in(_) barrier, in(_) bytes);
    gpu_asm!(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}], {}, [{}];",
        in(_) by_value::<u32>(target), in(_) by_value::<u64>(source), in(_) bytes, in(_) barrier
    );
}

/// Starts a copy out of shared memory.
#[cube]
pub fn store_range(target: u64, source: u32, bytes: u32) {
    gpu_asm!(
        "cp.async.bulk.global.shared::cta.bulk_group [{}], [{}], {};",
        in(_) by_value::<u64>(target), in(_) by_value::<u32>(source), in(_) by_value::<u32>(bytes)
    );
    gpu_asm!("cp.async.bulk.commit_group;");
}

/// Waits until all of this thread's stores have written their targets.
#[cube]
pub fn finish_stores() {
    gpu_asm!("cp.async.bulk.wait_group 0;");
}

/// Orders ordinary accesses against bulk copies, in all memory and in both directions.
#[cube]
pub fn fence_copies() {
    gpu_asm!("fence.proxy.async;");
}

/// Ends a barrier, so that another can be made in its place.
#[cube]
pub fn discard_barrier(barrier: u32) {
    gpu_asm!("mbarrier.inval.shared::cta.b64 [{}];", in(_) by_value::<u32>(barrier));
}

/// Takes the lock in that word of shared memory, and says whether it was free.
#[cube]
pub fn try_lock(lock: u32) -> bool {
    let held: u32;
    gpu_asm!("atom.acquire.cta.shared.exch.b32 {}, [{}], 1;", out(_) held, in(_) by_value::<u32>(lock));
    held == 0
}

/// Frees the lock. Call it once before the first [`try_lock`] too.
#[cube]
pub fn unlock(lock: u32) {
    gpu_asm!("st.release.cta.shared.b32 [{}], 0;", in(_) by_value::<u32>(lock));
}

/// Steps aside for about a microsecond, so that the lock's holder runs even if it is of this warp.
#[cube]
pub fn pause() {
    gpu_asm!("nanosleep.u32 1000;");
}
