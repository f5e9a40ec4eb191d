//! The wire between processes: MPI, on host memory, with a tag for each line.
//!
//! After the start no call blocks, so that a dead rank cannot hold this one past its deadline.

use super::wire::{Line, Wire};
use mpi::environment::{Threading, Universe};
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::{mem::ManuallyDrop, sync::Arc};
use warpsmith_runtime::{Error, Result};

/// The greatest tag that every MPI takes.
const LAST_TAG: usize = 32_767;

#[derive(Clone)]
pub(super) struct Processes(Arc<Mutex<State>>);

/// Never dropped with work under way: finalising would wait for a dead rank, and MPI may still use
/// the bytes of a transfer.
#[derive(Default)]
struct State {
    universe: Option<ManuallyDrop<Universe>>,
    sending: VecDeque<Transfer>,
    /// In the order in which they were matched.
    receiving: VecDeque<(i32, usize, Transfer)>,
    arrived: HashMap<i32, VecDeque<(usize, Vec<u8>)>>,
}

// SAFETY: MPI was started for calls from any thread, one at a time, which the mutex sees to.
unsafe impl Send for State {}

struct Transfer {
    request: ManuallyDrop<Option<Request<'static, [u8]>>>,
    bytes: *mut [u8],
}

impl Transfer {
    fn start(
        bytes: Vec<u8>,
        call: impl FnOnce(&'static mut [u8]) -> Request<'static, [u8]>,
    ) -> Self {
        let bytes = Box::into_raw(bytes.into_boxed_slice());
        // SAFETY: only the request uses the bytes, until `finish` has seen it end.
        Self { request: ManuallyDrop::new(Some(call(unsafe { &mut *bytes }))), bytes }
    }

    /// The bytes, the first time that it finds the transfer complete.
    fn finish(&mut self) -> Option<Vec<u8>> {
        *self.request = self.request.take()?.test().err();
        // SAFETY: they came from a box, and the request that borrowed them is gone.
        self.request.is_none().then(|| unsafe { Box::from_raw(self.bytes) }.into_vec())
    }
}

impl Processes {
    /// Starts MPI. Gives this process's rank, and for each rank the first one on its machine.
    pub fn join() -> Result<(Self, usize, Vec<usize>)> {
        let unavailable = |why: &str| Error::Unavailable(why.into());
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| unavailable("MPI was started before, and starts once in a process"))?;
        if threading < Threading::Serialized {
            return Err(unavailable("this MPI library cannot be called from several threads"));
        }
        let world = universe.world();
        let (mut first, mut firsts) = (world.rank(), vec![0; world.size() as usize]);
        world.split_shared(world.rank()).process_at_rank(0).broadcast_into(&mut first);
        world.all_gather_into(&first, &mut firsts[..]);
        let state = State { universe: Some(ManuallyDrop::new(universe)), ..State::default() };
        let machines = firsts.into_iter().map(|first| first as usize).collect();
        Ok((Self(Arc::new(Mutex::new(state))), world.rank() as usize, machines))
    }
}

impl State {
    /// Takes messages of any tag, so that a rank's farewell comes after all else that it sent.
    fn progress(&mut self) {
        let world = SimpleCommunicator::world();
        while let Some((message, status)) = world.any_process().immediate_matched_probe() {
            let len = status.count(<u8 as mpi::traits::Equivalence>::equivalent_datatype());
            let receive = |bytes| message.immediate_matched_receive_into(StaticScope, bytes);
            let transfer = Transfer::start(vec![0; len as usize], receive);
            self.receiving.push_back((status.tag(), status.source_rank() as usize, transfer));
        }
        while let Some((tag, from, transfer)) = self.receiving.front_mut()
            && let Some(bytes) = transfer.finish()
        {
            self.arrived.entry(*tag).or_default().push_back((*from, bytes));
            self.receiving.pop_front();
        }
        while self.sending.front_mut().is_some_and(|transfer| transfer.finish().is_some()) {
            self.sending.pop_front();
        }
    }
}

impl Wire for Processes {
    fn open(&self, number: usize) -> Box<dyn Line> {
        // Line 0 lives as long as the world; the others take the remaining tags in turn.
        let tag = number.checked_sub(1).map_or(0, |number| 1 + number % LAST_TAG);
        Box::new(Tagged(self.clone(), tag as i32))
    }

    fn close(&self) {
        let mut state = self.0.lock();
        // Every rank receives up to our farewell, which was the last that we sent.
        while !state.sending.is_empty() {
            state.progress();
        }
        drop(state.universe.take().map(ManuallyDrop::into_inner));
    }
}

struct Tagged(Processes, i32);

impl Line for Tagged {
    fn send(&mut self, to: usize, message: Vec<u8>) {
        let (mut state, world) = (self.0.0.lock(), SimpleCommunicator::world());
        let peer = world.process_at_rank(to as i32);
        let send =
            |bytes: &'static mut [u8]| peer.immediate_send_with_tag(StaticScope, &*bytes, self.1);
        state.sending.push_back(Transfer::start(message, send));
    }

    fn receive(&mut self) -> Option<(usize, Vec<u8>)> {
        let mut state = self.0.0.lock();
        state.progress();
        state.arrived.get_mut(&self.1)?.pop_front()
    }
}
