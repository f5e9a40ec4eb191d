//! Lengths that may live on the device, and the faults that kernels report.

use crate::RawBuffer;
use crate::launch::{Argument, Arguments};
use cubecl::prelude::*;
use std::sync::atomic::Ordering;

/// Bad input that only a kernel could see. It is clamped, and the next sync or download says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A count on the device exceeded the length of its buffer.
    #[error("a count on the device is larger than its buffer; the whole buffer was used instead")]
    CountPastEnd = 1,
}

impl Fault {
    pub(crate) fn from_code(code: u32) -> Option<Self> {
        [Self::CountPastEnd].into_iter().find(|&fault| fault as u32 == code)
    }
}

/// A kernel parameter: the number of items in a buffer, which may have a
/// [count](crate::Buffer::with_count). The host passes [`LengthOf`].
#[derive(CubeType)]
pub struct Length {
    capacity: usize,
    /// Zero without a count.
    count_words: u32,
    count: Box<[u32]>,
    status: Box<[u32]>,
}

/// The argument for a [`Length`].
#[derive(Clone, Copy)]
pub struct LengthOf<'a>(pub &'a RawBuffer);

#[cube]
impl Length {
    /// The number of items, never more than the buffer holds.
    pub fn get(&mut self) -> usize {
        let mut len = self.capacity;
        if self.count_words != 0 {
            let mut count = self.count[0] as u64;
            if self.count_words == 2 {
                count |= (self.count[1] as u64) << 32;
            }
            if count <= self.capacity as u64 {
                len = count as usize;
            } else {
                self.status[0] = comptime!(Fault::CountPastEnd as u32).runtime();
            }
        }
        len
    }
}

crate::parameter_struct!(LengthExpand { capacity, count_words, count, status });

impl<'a> Argument<'a, &'static mut LengthExpand> for LengthOf<'a> {
    fn push(self, arguments: &mut Arguments<'a>) {
        let (queue, count) = (&arguments.device.queue, self.0.count());
        if count.is_some() {
            queue.may_fault.store(true, Ordering::Relaxed);
        }
        arguments.scalar(self.0.len() as u64);
        arguments.scalar(count.map_or(0, |count| count.size() as u64 / 4));
        arguments.buffer(count.unwrap_or(&queue.status));
        arguments.buffer(&queue.status);
    }
}
