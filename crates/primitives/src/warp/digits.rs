//! Finding the lanes that hold the same digit.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::{agree_on_bit, and3};

/// One bit for each lane in whose `word` byte number `byte` is the same as in ours.
///
/// Eight votes: the hardware's own match instruction takes a step for each distinct value.
#[cube]
pub fn match_byte(word: u32, #[comptime] byte: u32) -> u32 {
    let mut peers = agree_on_bit(word, comptime!(8 * byte));
    #[unroll]
    for pair in 0..3u32 {
        let bit = comptime!(8 * byte + 2 * pair + 1);
        peers = and3(peers, agree_on_bit(word, bit), agree_on_bit(word, comptime!(bit + 1)));
    }
    peers & agree_on_bit(word, comptime!(8 * byte + 7))
}
