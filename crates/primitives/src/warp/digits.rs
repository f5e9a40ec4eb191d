//! Finding the lanes that hold the same digit.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::agree_on_bit;

/// One bit for each lane in whose `word` byte number `byte` is the same as in ours.
///
/// Eight votes: the hardware's own match instruction takes a step for each distinct value.
#[cube]
pub fn match_byte(word: u32, #[comptime] byte: u32) -> u32 {
    let mut peers = agree_on_bit(word, comptime!(8 * byte));
    #[unroll]
    for bit in 1..8u32 {
        peers &= agree_on_bit(word, comptime!(8 * byte + bit));
    }
    peers
}
