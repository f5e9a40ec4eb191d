//! Ordered accesses to memory that other kernels, other GPUs or the host use at the same time.
//!
//! All need PTX. Memory is named by its [address](crate::RawBuffer::address), and each access is
//! aligned to its size. Those that name no order are relaxed.

use super::instructions::{self, by_value};
use super::words::{from_words, to_words};
use cubecl::prelude::*;
use std::fmt;

/// Whom an access is atomic and ordered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// All of this process's kernels on this GPU.
    Gpu,
    /// Other GPUs and the host too. Fences take longer.
    System,
}

impl fmt::Display for Reach {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if *self == Self::Gpu { "gpu" } else { "sys" })
    }
}

/// Reads a word.
#[cube]
pub fn load(address: u64, #[comptime] reach: Reach) -> u64 {
    let word: u64;
    gpu_asm!("ld.relaxed.{reach}.global.u64 {}, [{}];", out(_) word, in(_) by_value::<u64>(address));
    word
}

/// Reads a word of 32 or 64 `bits`. Later accesses see all that was released with it.
#[cube]
pub fn load_acquire(address: u64, #[comptime] bits: u32, #[comptime] reach: Reach) -> u64 {
    let word: u64;
    gpu_asm!("ld.acquire.{reach}.global.u{bits} {}, [{}];", out(_) word, in(_) by_value::<u64>(address));
    word
}

/// Writes the low `bits` of a word, from 8 to 64.
#[cube]
pub fn store(address: u64, word: u64, #[comptime] bits: u32, #[comptime] reach: Reach) {
    gpu_asm!("st.relaxed.{reach}.global.u{bits} [{}], {};", in(_) by_value::<u64>(address), in(_) by_value::<u64>(word));
}

/// Writes two neighbouring words with one instruction. Each is atomic, but not the two together.
#[cube]
pub fn store_pair(address: u64, first: u64, second: u64, #[comptime] reach: Reach) {
    gpu_asm!(
        "st.relaxed.{reach}.global.v2.u64 [{}], {{{}, {}}};",
        in(_) by_value::<u64>(address), in(_) by_value::<u64>(first), in(_) by_value::<u64>(second)
    );
}

/// Adds to a word.
#[cube]
pub fn add(address: u64, amount: u64, #[comptime] reach: Reach) {
    gpu_asm!("red.relaxed.{reach}.global.add.u64 [{}], {};", in(_) by_value::<u64>(address), in(_) by_value::<u64>(amount));
}

/// Adds to a word, and releases with it all accesses that happened before.
#[cube]
pub fn add_release(address: u64, amount: u64, #[comptime] reach: Reach) {
    gpu_asm!("red.release.{reach}.global.add.u64 [{}], {};", in(_) by_value::<u64>(address), in(_) by_value::<u64>(amount));
}

/// Adds to a word, and gives what it held.
#[cube]
pub fn fetch_add(address: u64, amount: u64, #[comptime] reach: Reach) -> u64 {
    let held: u64;
    gpu_asm!(
        "atom.relaxed.{reach}.global.add.u64 {}, [{}], {};",
        out(_) held, in(_) by_value::<u64>(address), in(_) by_value::<u64>(amount)
    );
    held
}

/// Makes the reads before it acquire, and the writes after it release.
#[cube]
pub fn fence(#[comptime] reach: Reach) {
    gpu_asm!("fence.acq_rel.{reach};");
}

/// Reads 1, 4, 8 or 16 `bytes`, as whole words. Without a `reach` it is a plain read, which may stay in
/// the L1 cache and must not race with a write.
#[cube]
pub fn load_unit(
    address: u64,
    #[comptime] bytes: usize,
    #[comptime] reach: Option<Reach>,
) -> Sequence<u32> {
    let address = by_value::<u64>(address);
    let size!(N) = comptime!(bytes.div_ceil(4));
    let form = comptime!(unit_form(bytes));
    let unit: Vector<u32, N>;
    let order = comptime!(reach.map_or("weak".into(), |reach| format!("relaxed.{reach}")));
    gpu_asm!("ld.{order}.global.{form} {}, [{}];", out(_) unit, in(_) address);
    to_words::<Vector<u32, N>>(by_value::<Vector<u32, N>>(unit))
}

/// The inverse of [`load_unit`]. It takes no room in the L1 cache.
#[cube]
pub fn store_unit(
    address: u64,
    words: &Sequence<u32>,
    #[comptime] bytes: usize,
    #[comptime] reach: Reach,
) {
    let size!(N) = comptime!(bytes.div_ceil(4));
    let form = comptime!(unit_form(bytes));
    let unit = by_value::<Vector<u32, N>>(from_words::<Vector<u32, N>>(words, 0usize));
    gpu_asm!("st.relaxed.{reach}.global.L1::no_allocate.{form} [{}], {};", in(_) by_value::<u64>(address), in(_) unit);
}

fn unit_form(bytes: usize) -> &'static str {
    match bytes {
        1 => "u8",
        4 => "u32",
        8 => "v2.u32",
        16 => "v4.u32",
        _ => panic!("a unit has 1, 4, 8 or 16 bytes, not {bytes}"),
    }
}

/// The GPU's wall clock, in nanoseconds. It goes on while another process has the GPU.
#[cube]
pub fn clock() -> u64 {
    instructions::nanoseconds()
}

/// A barrier of the block, which tells each thread whether `condition` held in all.
#[cube]
pub fn all_in_block(condition: bool) -> bool {
    let all: u32;
    gpu_asm!(
        "{{ .reg .pred p, q; setp.ne.u32 p, {1}, 0; barrier.red.and.pred q, 0, p; selp.u32 {0}, 1, 0, q; }}",
        out(_) all, in(_) by_value::<u32>(condition as u32)
    );
    all != 0
}
