//! The ring of stages, as the producer or a consumer goes round it.
//!
//! A stage's *full* barrier ends a phase when its bytes have arrived, and its *empty* one when every
//! warpgroup of the cluster has multiplied from it. Only then may any block load into it again.

use super::config::HopperConfig;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::bulk::{
    BARRIER_BYTES, arrive_at, arrive_expecting, init_barrier, publish_barriers, wait_for_phase,
};

#[derive(CubeType)]
pub(super) struct Ring {
    /// The address of the block's shared memory.
    base: u32,
    stage: u32,
    parity: u32,
    #[cube(comptime)]
    config: HopperConfig,
}

#[cube]
impl Ring {
    pub fn new(base: u32, #[comptime] config: HopperConfig) -> Ring {
        Ring { base, stage: 0u32, parity: 0u32, config }
    }

    /// By one thread, before a barrier of the cluster.
    pub fn init(&self) {
        let config = self.config;
        #[unroll]
        for stage in 0..config.stages {
            init_barrier(self.full(stage), 1u32);
            init_barrier(
                self.empty(stage),
                comptime!(config.groups() * config.blocks_per_cluster()),
            );
        }
        publish_barriers();
    }

    /// The address of this stage.
    pub fn address(&self) -> u32 {
        self.base + self.stage * comptime!(self.config.stage_bytes())
    }

    /// The address of the room for results.
    pub fn results(&self) -> u32 {
        self.base + comptime!(self.config.stages * self.config.stage_bytes())
    }

    /// Waits until this stage may be loaded, and gives the barrier that its bytes count at.
    pub fn claim(&self) -> u32 {
        wait_for_phase(self.empty(self.stage), self.parity ^ 1);
        arrive_expecting(self.full(self.stage), comptime!(self.config.stage_bytes()));
        self.full(self.stage)
    }

    pub fn wait_until_loaded(&self) {
        wait_for_phase(self.full(self.stage), self.parity);
    }

    /// What gives this stage back.
    pub fn empty_barrier(&self) -> u32 {
        self.empty(self.stage)
    }

    /// By all threads of a warpgroup, of which this is number `member`.
    pub fn release(&self, barrier: u32, member: u32) {
        arrive_at(barrier, member, comptime!(self.config.blocks_per_cluster()));
    }

    pub fn advance(&mut self) {
        let is_last = self.stage == comptime!(self.config.stages - 1);
        self.stage = select(is_last, 0u32, self.stage + 1);
        self.parity ^= is_last as u32;
    }

    fn full(&self, stage: u32) -> u32 {
        self.results() + comptime!(self.config.store_kib << 10) + stage * BARRIER_BYTES
    }

    fn empty(&self, stage: u32) -> u32 {
        self.full(stage + self.config.stages)
    }
}
