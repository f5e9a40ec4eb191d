//! Lengths that may live on the device.

use super::words::join;
use super::{Fault, Faults, MayFault};
use crate::RawBuffer;
use crate::launch::{Argument, Arguments};
use cubecl::prelude::*;

/// A kernel parameter: a number of items, which may be a [count](crate::Buffer::with_count) on the
/// device. The host passes an [`Extent`].
#[derive(CubeType)]
pub struct Length {
    capacity: usize,
    /// Zero without a count.
    count_words: u32,
    count: Box<[u32]>,
    faults: Faults,
}

/// The argument for a [`Length`]; see [`RawBuffer::extent`].
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    /// The most items that there can be.
    pub capacity: usize,
    /// One `u32` or `u64` that says how many there are, if not that many.
    pub count: Option<&'a RawBuffer>,
}

#[cube]
impl Length {
    /// The number of items, never more than the buffer holds.
    pub fn get(&mut self) -> usize {
        let mut len = self.capacity;
        if self.count_words != 0 {
            let mut count = self.count[0] as u64;
            if self.count_words == 2 {
                count = join(self.count[0], self.count[1]);
            }
            if count <= self.capacity as u64 {
                len = count as usize;
            } else {
                self.faults.report(Fault::CountPastEnd);
            }
        }
        len
    }
}

crate::parameter_struct!(LengthExpand { capacity, count_words, count, faults });

impl<'a> Argument<'a, &'static mut LengthExpand> for Extent<'a> {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.scalar(self.capacity as u64);
        arguments.scalar(self.count.map_or(0, |count| count.size() as u64 / 4));
        arguments.buffer(self.count.unwrap_or(&arguments.device.queue.status));
        MayFault(self.count.is_some()).push(arguments);
    }
}
