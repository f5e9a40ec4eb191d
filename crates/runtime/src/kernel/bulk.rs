//! Hopper's bulk copies, the barriers in shared memory that they complete on, and clusters.
//!
//! All need sm_90. Shared memory is named by its [address](super::memory::shared_address).

use super::instructions::by_value;
use super::words::to_words;
use crate::launch::BoxMap;
use cubecl::prelude::*;

/// The bytes of a barrier, and its alignment.
pub const BARRIER_BYTES: u32 = 8;

/// Makes a barrier whose phases end after so many `arrivals`, and once all expected bytes are there.
#[cube]
pub fn init_barrier(barrier: u32, #[comptime] arrivals: u32) {
    gpu_asm!("mbarrier.init.shared::cta.b64 [{}], {arrivals};", in(_) by_value::<u32>(barrier));
}

/// Lets the copy engine and the cluster see the barriers that this thread made, after the next sync.
#[cube]
pub fn publish_barriers() {
    gpu_asm!("fence.mbarrier_init.release.cluster;");
}

/// Waits until the phase of that parity has ended. In a new barrier, phase 1 counts as ended.
#[cube]
pub fn wait_for_phase(barrier: u32, parity: u32) {
    gpu_asm!(
        "{{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [{}], {}; @!p bra AGAIN; }}",
        in(_) by_value::<u32>(barrier), in(_) by_value::<u32>(parity)
    );
}

/// Arrives, and adds `bytes` to those that the phase waits for.
#[cube]
pub fn arrive_expecting(barrier: u32, #[comptime] bytes: u32) {
    gpu_asm!("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {bytes};", in(_) by_value::<u32>(barrier));
}

/// If `block` is below `blocks`, the size of the cluster, arrives at that block's barrier.
#[cube]
pub fn arrive_at(barrier: u32, block: u32, #[comptime] blocks: u32) {
    let (barrier, block) = (by_value::<u32>(barrier), by_value::<u32>(block));
    if comptime!(blocks == 1) {
        gpu_asm!("{{ .reg .pred p; setp.eq.u32 p, {1}, 0; @p mbarrier.arrive.shared::cta.b64 _, [{0}]; }}", in(_) barrier, in(_) block);
    } else {
        gpu_asm!(
            "{{ .reg .pred p; .reg .u32 a; setp.lt.u32 p, {1}, {blocks}; @p mapa.shared::cluster.u32 a, {0}, {1}; @p mbarrier.arrive.shared::cluster.b64 _, [a]; }}",
            in(_) barrier, in(_) block
        );
    }
}

/// Whether this is the one lane that the warp elects. In a branch on it, the assembler knows that one
/// thread runs, and keeps a copy's operands in uniform registers.
#[cube]
pub fn is_elected() -> bool {
    let elected: u32;
    gpu_asm!("{{ .reg .pred p; elect.sync _|p, -1; selp.u32 {}, 1, 0, p; }}", out(_) elected, options(nomem));
    elected != 0
}

/// A barrier for all threads of the cluster. It orders nothing but [published](publish_barriers) barriers.
#[cube]
pub fn sync_cluster() {
    gpu_asm!("barrier.cluster.arrive.relaxed;");
    gpu_asm!("barrier.cluster.wait;");
}

/// Starts fetching a map, ahead of its first use.
#[cube]
pub fn prefetch_map(map: &BoxMap) {
    gpu_asm!("prefetch.tensormap [{}];", in(_) map.address);
}

/// Where a box starts in an array of three dimensions.
#[derive(CubeType)]
pub struct BoxStart {
    /// Along the fastest.
    pub item: u32,
    pub line: u32,
    pub layer: u32,
}

/// Starts copying a box to `target`, and counts its bytes at `barrier`. The two `options` say whether it
/// does so in each block of the cluster that has a bit in `blocks`, and whether the box is the first
/// to leave the L2 cache again.
#[cube]
pub fn load_box(
    map: &BoxMap,
    start: &BoxStart,
    target: u32,
    barrier: u32,
    blocks: u32,
    #[comptime] options: (bool, bool),
) {
    let (x, y, z) =
        (by_value::<u32>(start.item), by_value::<u32>(start.line), by_value::<u32>(start.layer));
    let (multicast, mask) = comptime!(multicasting(options.0));
    let (hint, hinted) = comptime!(if options.1 { (".L2::cache_hint", ", h") } else { ("", "") });
    gpu_asm!(
        "{{ .reg .b16 m; .reg .b64 h; cvt.u16.u32 m, {}; createpolicy.fractional.L2::evict_first.b64 h; cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes{multicast}{hint} [{}], [{}, {{{}, {}, {}}}], [{}]{mask}{hinted}; }}",
        in(_) by_value::<u32>(blocks), in(_) by_value::<u32>(target), in(_) map.address,
        in(_) x, in(_) y, in(_) z, in(_) by_value::<u32>(barrier)
    );
}

/// What a copy's name and operands gain if it goes to the blocks in the register `m`.
fn multicasting(is_wanted: bool) -> (&'static str, &'static str) {
    if is_wanted { (".multicast::cluster", ", m") } else { ("", "") }
}

/// Where a box starts in images or filters.
#[derive(CubeType)]
pub struct PixelStart {
    pub channel: u32,
    /// These two wrap around below 0.
    pub x: u32,
    pub y: u32,
    pub image: u32,
}

/// [`load_box`] for an array of channels, width, height, images and one more dimension, the `layer`.
#[cube]
pub fn load_box_5d(
    map: &BoxMap,
    start: &PixelStart,
    layer: u32,
    target: u32,
    barrier: u32,
    blocks: u32,
    #[comptime] multicasts: bool,
) {
    let (multicast, mask) = comptime!(multicasting(multicasts));
    gpu_asm!(
        "{{ .reg .b16 m; cvt.u16.u32 m, {}; cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes{multicast} [{}], [{}, {{{}, {}, {}, {}, {}}}], [{}]{mask}; }}",
        in(_) by_value::<u32>(blocks), in(_) by_value::<u32>(target), in(_) map.address,
        in(_) by_value::<u32>(start.channel), in(_) by_value::<u32>(start.x), in(_) by_value::<u32>(start.y),
        in(_) by_value::<u32>(start.image), in(_) by_value::<u32>(layer), in(_) by_value::<u32>(barrier)
    );
}

/// [`load_box`] for a map of [pixels](crate::launch::Boxes::encode_pixels), from a place of its walks
/// on. Each pixel is taken from up to 255 to the right of its place and below it, as `shift` says.
#[cube]
pub fn load_pixels(
    map: &BoxMap,
    start: &PixelStart,
    shift: (u32, u32),
    target: u32,
    barrier: u32,
    blocks: u32,
    #[comptime] multicasts: bool,
) {
    let (multicast, mask) = comptime!(multicasting(multicasts));
    let (right, down) = shift;
    gpu_asm!(
        "{{ .reg .b16 m, s, t; cvt.u16.u32 m, {}; cvt.u16.u32 s, {}; cvt.u16.u32 t, {}; cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes{multicast} [{}], [{}, {{{}, {}, {}, {}}}], [{}], {{s, t}}{mask}; }}",
        in(_) by_value::<u32>(blocks), in(_) by_value::<u32>(right), in(_) by_value::<u32>(down),
        in(_) by_value::<u32>(target), in(_) map.address,
        in(_) by_value::<u32>(start.channel), in(_) by_value::<u32>(start.x), in(_) by_value::<u32>(start.y),
        in(_) by_value::<u32>(start.image), in(_) by_value::<u32>(barrier)
    );
}

/// Starts copying `source` to a box. Its writers have [published](publish_shared) it.
#[cube]
pub fn store_box(map: &BoxMap, start: &BoxStart, source: u32) {
    let (x, y, z) =
        (by_value::<u32>(start.item), by_value::<u32>(start.line), by_value::<u32>(start.layer));
    gpu_asm!(
        "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [{}, {{{}, {}, {}}}], [{}];",
        in(_) map.address, in(_) x, in(_) y, in(_) z, in(_) by_value::<u32>(source)
    );
    gpu_asm!("cp.async.bulk.commit_group;");
}

/// Waits until all of this thread's stores but the last `pending` have read their sources.
#[cube]
pub fn wait_for_stores(#[comptime] pending: u32) {
    gpu_asm!("cp.async.bulk.wait_group.read {pending};");
}

/// Orders this thread's writes to shared memory before bulk copies that follow the next sync.
#[cube]
pub fn publish_shared() {
    gpu_asm!("fence.proxy.async.shared::cta;");
}

/// Where the byte at `offset` of a box lies, if its rows have `row_bytes`. The box starts on a boundary
/// of eight rows.
#[cube]
pub fn swizzled(offset: u32, #[comptime] row_bytes: u32) -> u32 {
    offset ^ (offset >> 3 & comptime!(row_bytes - 16))
}

/// Writes the first `bytes` of `words`, from 2 to 8, to shared memory.
#[cube]
pub fn store_shared(address: u32, words: &Sequence<u32>, #[comptime] bytes: usize) {
    let (address, low) = (by_value::<u32>(address), by_value::<u32>(words[0usize]));
    if comptime!(bytes == 8) {
        gpu_asm!("st.shared.v2.b32 [{}], {{{}, {}}};", in(_) address, in(_) low, in(_) by_value::<u32>(words[1usize]), options(nomem));
    } else {
        let bits = comptime!(8 * bytes);
        gpu_asm!("st.shared.b{bits} [{}], {};", in(_) address, in(_) low, options(nomem));
    }
}

/// Reads four words of shared memory, from a multiple of 16 bytes on.
#[cube]
pub fn load_shared(address: u32) -> Sequence<u32> {
    let words: Vector<u32, Const<4>>;
    gpu_asm!("ld.shared.v4.b32 {}, [{}];", out(_) words, in(_) by_value::<u32>(address));
    to_words::<Vector<u32, Const<4>>>(by_value::<Vector<u32, Const<4>>>(words))
}
