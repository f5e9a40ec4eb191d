//! What proxies send each other: a header, and then any bytes.

use crate::request::NO_TALLY;
use bytemuck::{Pod, Zeroable};

pub(super) const HEADER: usize = size_of::<Header>();

/// Writes the bytes to the window, and then adds `amount` to the signal.
pub(super) const WRITE: u32 = 0;
/// Asks for `amount` bytes of the window.
pub(super) const READ: u32 = 1;
/// The bytes for the oldest `READ` that has none yet.
pub(super) const REPLY: u32 = 2;
/// Gives back `amount` of the sender's budget.
pub(super) const CREDIT: u32 = 3;
/// Comes after all that the sender's kernels posted before a barrier of the hosts.
pub(super) const FENCE: u32 = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    pub kind: u32,
    pub window: u32,
    pub offset: u64,
    pub context: u32,
    pub signal: u32,
    pub amount: u64,
}

impl Header {
    pub fn new(kind: u32, amount: u64) -> Self {
        Self { kind, amount, signal: NO_TALLY, ..Self::zeroed() }
    }

    pub fn split(message: &[u8]) -> (Self, &[u8]) {
        (bytemuck::pod_read_unaligned(&message[..HEADER]), &message[HEADER..])
    }

    /// The message so far, with room for so many bytes.
    pub fn begin(self, bytes: usize) -> Vec<u8> {
        let mut message = Vec::with_capacity(HEADER + bytes);
        message.extend(bytemuck::bytes_of(&self));
        message
    }
}
