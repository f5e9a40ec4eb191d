//! The barriers of a ring of stages, as a thread that loads or reads goes round it.
//!
//! A stage's *full* barrier ends a phase when its bytes have arrived, and its *empty* one when every
//! reader in the cluster is done with it. Only then may any block load into it again.

use cubecl::prelude::*;
use warpsmith_runtime::kernel::bulk::{
    BARRIER_BYTES, arrive_at, arrive_expecting, init_barrier, publish_barriers, wait_for_phase,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RingShape {
    pub stages: u32,
    pub stage_bytes: u32,
    /// The warps or warpgroups of a block that read each stage, and the blocks of the cluster.
    pub readers: u32,
    pub blocks: u32,
}

#[derive(CubeType)]
pub(super) struct Ring {
    /// The address of two barriers for each stage.
    barriers: u32,
    pub stage: u32,
    parity: u32,
    #[cube(comptime)]
    shape: RingShape,
}

#[cube]
impl Ring {
    pub fn new(barriers: u32, #[comptime] shape: RingShape) -> Ring {
        Ring { barriers, stage: 0u32, parity: 0u32, shape }
    }

    /// By one thread, before a barrier of the cluster.
    pub fn init(&self) {
        let shape = self.shape;
        #[unroll]
        for stage in 0..shape.stages {
            init_barrier(self.full(stage), 1u32);
            init_barrier(self.full(stage + shape.stages), comptime!(shape.readers * shape.blocks));
        }
        publish_barriers();
    }

    /// Waits until this stage may be loaded, and gives the barrier that its bytes count at.
    pub fn claim(&self) -> u32 {
        wait_for_phase(self.empty_barrier(), self.parity ^ 1);
        arrive_expecting(self.full(self.stage), comptime!(self.shape.stage_bytes));
        self.full(self.stage)
    }

    pub fn wait_until_loaded(&self) {
        wait_for_phase(self.full(self.stage), self.parity);
    }

    /// What gives this stage back.
    pub fn empty_barrier(&self) -> u32 {
        self.full(self.stage + self.shape.stages)
    }

    /// By all threads of a reader, of which this is number `member`.
    pub fn release(&self, barrier: u32, member: u32) {
        arrive_at(barrier, member, comptime!(self.shape.blocks));
    }

    pub fn advance(&mut self) {
        let is_last = self.stage == comptime!(self.shape.stages - 1);
        self.stage = select(is_last, 0u32, self.stage + 1);
        self.parity ^= is_last as u32;
    }

    fn full(&self, stage: u32) -> u32 {
        self.barriers + stage * BARRIER_BYTES
    }
}
