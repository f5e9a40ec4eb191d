//! A benchmark's two windows: what goes into the source, and what must come out in the target.

use super::benchmark::Benchmark;
use super::flags::{Memory, Operation};
use super::session::{Session, difference};
use rand::{Rng, SeedableRng, rngs::StdRng};
use warpsmith::{Buffer, Device, Result, comm::World};

pub const POISON: u8 = 0xff;
/// The words after the last slot that must stay poisoned, where the window has them.
const GUARD: usize = 1024;

pub struct Payloads<'a> {
    world: World,
    device: Device,
    seed: u64,
    benchmark: &'a Benchmark,
    pub source: Buffer<u32>,
    pub target: Buffer<u32>,
}

impl<'a> Payloads<'a> {
    pub fn new(session: &Session, benchmark: &'a Benchmark) -> Result<Self> {
        let (device, len) = (&session.device, benchmark.window_bytes / 4);
        let alloc = |memory| match memory {
            Some(Memory::Host) => device.alloc_pinned(len),
            _ => device.alloc(len),
        };
        let (local, remote) =
            (alloc(benchmark.load.local_memory)?, alloc(benchmark.load.remote_memory)?);
        let is_get = benchmark.shape.operation == Operation::Get;
        let (source, target) = if is_get { (remote, local) } else { (local, remote) };
        let (world, device, seed) = (session.world.clone(), device.clone(), session.seed);
        Ok(Self { world, device, seed, benchmark, source, target })
    }

    /// The slots of that rank's source.
    pub fn words(&self, rank: usize, size: usize) -> Vec<u32> {
        let seed = self.seed ^ ((size as u64) << 1 | rank as u64).rotate_left(20);
        let mut words = vec![0; self.benchmark.slots(size) * size / 4];
        StdRng::seed_from_u64(seed).fill(&mut words[..]);
        words
    }

    /// Collective: fills the source, and poisons the target.
    pub fn reset(&self, size: usize) -> Result {
        let Self { device, world, .. } = self;
        let words = self.words(world.rank(), size);
        device.fill_bytes(&self.target, POISON)?;
        device.write(&self.source.slice(..words.len())?, &words)?;
        world.barrier()
    }

    /// What is wrong with this rank's target, if anything. A ping-pong leaves its `turn` in the last word.
    pub fn check(&self, size: usize, turn: Option<u32>) -> Result<Option<String>> {
        let rank = self.world.rank();
        let mut expected = self.words(rank ^ 1, size);
        if let (Some(last), Some(turn)) = (expected.last_mut(), turn) {
            *last = turn;
        }
        let len = self.checked_len(expected.len());
        let is_written = match self.benchmark.shape.operation {
            Operation::Signal => false,
            Operation::Get => self.benchmark.is_active(rank),
            _ => self.benchmark.is_active(rank ^ 1),
        };
        expected.truncate(if is_written { len } else { 0 });
        Ok(fault_in(&self.device.download(&self.target.slice(..len)?)?, expected))
    }

    pub fn checked_len(&self, written: usize) -> usize {
        self.target.len().min(written + GUARD)
    }
}

/// Compares the start of a target with what was written to it, and the rest with the poison.
pub fn fault_in(found: &[u32], mut written: Vec<u32>) -> Option<String> {
    written.resize(found.len(), u32::from_ne_bytes([POISON; 4]));
    difference("the target", found, &written)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_wrong_word_a_missing_one_and_one_too_many() {
        let fault = |found: [u32; 3]| fault_in(&found, vec![1, 2]);
        assert_eq!(fault([1, 2, u32::MAX]), None);
        assert_eq!(fault([1, 5, u32::MAX]).unwrap(), "the target[1] is 5, not 2");
        assert!(fault([1, u32::MAX, u32::MAX]).is_some() && fault([1, 2, 3]).is_some());
    }
}
