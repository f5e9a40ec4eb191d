//! Bad input that only a kernel can see.

use crate::launch::{Argument, Arguments};
use cubecl::prelude::*;
use std::sync::atomic::Ordering;

/// Bad input that a kernel met. It was clamped, and the next sync or download says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A count on the device exceeded the length of its buffer.
    #[error("a count on the device is larger than its buffer; the whole buffer was used instead")]
    CountPastEnd = 1,
    /// The offsets of segments were out of order or out of range.
    #[error("segment offsets decrease, or pass the end of the items")]
    BadOffsets,
    /// A segment was longer than the caller had promised.
    #[error("a segment is longer than the longest that the call was told of")]
    SegmentTooLong,
    /// A gather or scatter had an index out of range.
    #[error("an index is past the end of what it indexes")]
    IndexPastEnd,
    /// An output had too little room for a result whose size depends on the data.
    #[error("an output is too short for the result; the items that did not fit were dropped")]
    OutputFull,
    /// A copy of a batch lay outside its buffers.
    #[error("a copy passes the end of its source or target, and was left out")]
    CopyPastEnd,
    /// A put or get lay outside its windows.
    #[error("a put, get or wait lies outside its window or is misaligned, and was left out")]
    OutsideWindow,
    /// A kernel named something that its communicator does not have.
    #[error("a kernel named a rank, context, signal, counter or barrier that does not exist")]
    NoSuchChannel,
    /// A kernel gave up a wait.
    #[error("a kernel waited past the deadline: another rank is dead, absent or too slow")]
    DeadlinePassed,
}

impl Fault {
    pub(crate) fn from_code(code: u32) -> Option<Self> {
        use Fault::*;
        let all = [
            CountPastEnd,
            BadOffsets,
            SegmentTooLong,
            IndexPastEnd,
            OutputFull,
            CopyPastEnd,
            OutsideWindow,
            NoSuchChannel,
            DeadlinePassed,
        ];
        all.into_iter().find(|&fault| fault as u32 == code)
    }
}

/// A kernel parameter through which it reports a [`Fault`]. The host passes [`MayFault`].
#[derive(CubeType)]
pub struct Faults {
    status: Box<[u32]>,
}

/// The argument for [`Faults`]: whether this launch can report any. Syncs look only if one could.
#[derive(Clone, Copy)]
pub struct MayFault(pub bool);

#[cube]
impl Faults {
    /// Makes the next sync or download fail. Of several faults, it names any one.
    pub fn report(&mut self, #[comptime] fault: Fault) {
        self.status[0] = comptime!(fault as u32).runtime();
    }
}

crate::parameter_struct!(FaultsExpand { status });

impl<'a> Argument<'a, &'static mut FaultsExpand> for MayFault {
    fn push(self, arguments: &mut Arguments<'a>) {
        let queue = &arguments.device.queue;
        if self.0 {
            queue.may_fault.store(true, Ordering::Relaxed);
        }
        arguments.buffer(&queue.status);
    }
}
