//! What a kernel asks of its proxy, as the words of a ring's slot. Kernels and the host run the same code.

use cubecl::prelude::*;

/// The words of a request. Each has 63 bits; the ring takes the highest.
pub(crate) const WORDS: usize = 6;
/// In place of a tally.
pub(crate) const NO_TALLY: u32 = 0x7fff_ffff;
pub(crate) const MAX_WINDOWS: usize = 1 << 16;

pub(crate) const PUT: u32 = 0;
/// `local_offset` is the value. A signal is one of these with no bytes.
pub(crate) const PUT_VALUE: u32 = 1;
pub(crate) const GET: u32 = 2;

const LOW_63: u64 = u64::MAX >> 1;

#[derive(CubeType, Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub kind: u32,
    pub peer: u32,
    pub remote_window: u32,
    pub remote_offset: u64,
    pub local_window: u32,
    pub local_offset: u64,
    pub bytes: u64,
    /// The place in the peer's context of a tally that gains `amount`.
    pub signal: u32,
    pub amount: u64,
    /// The place in our own of one that gains 1.
    pub counter: u32,
}

#[cube]
impl Request {
    /// The first word also holds the highest bits of the two fields that use all 64.
    pub fn word(&self, #[comptime] index: usize) -> u64 {
        if comptime!(index == 0) {
            let windows = (self.remote_window | self.local_window << 16) as u64;
            let highest = self.local_offset >> 63 | self.amount >> 63 << 1;
            windows | ((self.peer | self.kind << 24) as u64) << 32 | highest << 60
        } else if comptime!(index == 1) {
            self.remote_offset
        } else if comptime!(index == 2) {
            self.local_offset & LOW_63
        } else if comptime!(index == 3) {
            self.bytes
        } else if comptime!(index == 4) {
            self.amount & LOW_63
        } else {
            self.signal as u64 | (self.counter as u64) << 32
        }
    }
}

impl Request {
    pub fn from_words([first, remote_offset, local, bytes, amount, tallies]: [u64; WORDS]) -> Self {
        let field = |shift: u32, bits: u32| (first >> shift) as u32 & ((1 << bits) - 1);
        Self {
            kind: field(56, 4),
            peer: field(32, 24),
            remote_window: field(0, 16),
            remote_offset,
            local_window: field(16, 16),
            local_offset: local | u64::from(field(60, 1)) << 63,
            bytes,
            signal: tallies as u32,
            amount: amount | u64::from(field(61, 1)) << 63,
            counter: (tallies >> 32) as u32,
        }
    }
}

/// Whether a count of so many `bits`, which wraps, is at `target` or less than half its range past it.
///
/// ```
/// use warpsmith_comm::has_reached;
///
/// assert!(has_reached(3, u64::MAX - 1, 64) && !has_reached(u64::MAX - 1, 3, 64));
/// ```
#[cube]
pub fn has_reached(count: u64, target: u64, #[comptime] bits: u32) -> bool {
    (wrapping_difference(count, target) << comptime!(u64::from(64 - bits))) as i64 >= 0
}

fn wrapping_difference(count: u64, target: u64) -> u64 {
    count.wrapping_sub(target)
}

/// CubeCL has no `wrapping_sub`, but in a kernel every subtraction wraps.
mod wrapping_difference {
    use cubecl::prelude::*;
    pub(super) use subtract::expand;

    #[cube]
    pub(crate) fn subtract(count: u64, target: u64) -> u64 {
        count - target
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng, rngs::StdRng};

    #[test]
    fn a_request_survives_its_words_and_leaves_their_highest_bits_free() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..1000 {
            let request = Request {
                kind: random.random_range(PUT..=GET),
                peer: random.random_range(0..1 << 24),
                remote_window: random.random_range(0..MAX_WINDOWS as u32),
                remote_offset: random.random_range(0..=LOW_63),
                local_window: random.random_range(0..MAX_WINDOWS as u32),
                local_offset: random.random(),
                bytes: random.random_range(0..=LOW_63),
                signal: random.random_range(0..=NO_TALLY),
                amount: random.random(),
                counter: random.random_range(0..=NO_TALLY),
            };
            let words = std::array::from_fn(|index| request.word(index));
            assert!(words.iter().all(|&word| word <= LOW_63), "{request:?}");
            assert_eq!(Request::from_words(words), request);
        }
    }

    #[test]
    fn counts_compare_across_their_wrap() {
        let mut random = StdRng::seed_from_u64(2);
        for bits in [56, 64] {
            let half = 1u64 << (bits - 1);
            for target in [0, 1, half - 1, half, u64::MAX >> (64 - bits), random.random()] {
                for ahead in [0, 1, half - 1, random.random_range(0..half)] {
                    let count = target.wrapping_add(ahead);
                    assert!(has_reached(count, target, bits), "{count} {target} {bits}");
                    assert!(!has_reached(count.wrapping_add(half), target, bits));
                    assert_eq!(has_reached(target, count, bits), ahead == 0);
                }
            }
        }
    }
}
