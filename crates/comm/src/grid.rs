//! Loading and launching kernels that communicate.

use crate::Communicator;
use crate::kernel::{LinkExpand, Wiring};
use cubecl::prelude::Scope;
use std::{any::Any, marker::PhantomData};
use warpsmith_runtime::launch::{Argument, ArgumentList, Arguments, Kernel, Specialization};
use warpsmith_runtime::{Error, Result};

/// The last parameter of a kernel that communicates: its own specialisation, and the communicator's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Linked<S> {
    /// What was given to [`Communicator::load`].
    pub own: S,
    wiring: Wiring,
}

impl<S: Specialization> Specialization for Linked<S> {
    fn threads_per_block(&self) -> u32 {
        self.own.threads_per_block()
    }

    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        self.own.blocks_per_multiprocessor()
    }

    fn blocks_per_cluster(&self) -> u32 {
        self.own.blocks_per_cluster()
    }

    fn waits_for_other_kernels(&self) -> bool {
        true
    }

    fn bind_types(&self, scope: &Scope) {
        self.own.bind_types(scope);
    }

    /// The link is the first parameter.
    fn shapes(&self) -> Vec<Box<dyn Any>> {
        [Box::new(self.wiring) as Box<dyn Any>].into_iter().chain(self.own.shapes()).collect()
    }
}

/// A kernel that is loaded, with a number of blocks that fit beside those of the other ranks.
pub struct Grid<'a, K, P, S> {
    communicator: &'a Communicator,
    kernel: K,
    blocks: usize,
    specialization: Linked<S>,
    parameters: PhantomData<fn() -> P>,
}

impl Communicator {
    /// Collective: compiles and loads each rank's kernel, whose first parameter is a [`Link`].
    ///
    /// Blocks that wait must all be on the GPU at once, with those of the other ranks that share it;
    /// more are [`Error::Unsupported`]. A rank that will launch nothing asks for no blocks.
    ///
    /// [`Link`]: crate::Link
    pub fn load<K, P, S>(&self, kernel: K, blocks: usize, own: S) -> Result<Grid<'_, K, P, S>>
    where
        K: Kernel<P, Linked<S>>,
        P: 'static,
        S: Specialization,
    {
        let name = format!("{} {own:?}", std::any::type_name::<K>());
        let specialization = Linked { own, wiring: self.wiring };
        // Loading may wait for all kernels on the GPU, so none may be waiting for a launch.
        self.world.agree(self.sync())?;
        let room = self.world.agree(self.device.load(kernel, specialization.clone()))?;
        let all = self.world.gather_in("load", &(name, blocks))?;
        let grids: Vec<_> = self.routes.ranks_on_this_gpu().map(|rank| &all[rank]).collect();
        let multiprocessors = self.device.capabilities().multiprocessors as usize;
        self.world.agree(check_residence(&grids, room, multiprocessors))?;
        Ok(Grid { communicator: self, kernel, blocks, specialization, parameters: PhantomData })
    }
}

/// `room` is for blocks of this rank's kernel, and `grids` are the names and blocks of all on its GPU.
fn check_residence(grids: &[&(String, usize)], room: usize, multiprocessors: usize) -> Result {
    let blocks = grids.iter().fold(0, |sum: usize, grid| sum.saturating_add(grid.1));
    // Kernels that split a multiprocessor's memory differently cannot share one.
    let is_one_kernel = grids.iter().all(|grid| grid.0 == grids[0].0);
    let room = if is_one_kernel { room } else { room.min(multiprocessors) };
    if blocks > room {
        return Err(Error::Unsupported(format!(
            "the ranks on this GPU ask for {blocks} blocks that may wait, and it holds {room} at once"
        )));
    }
    Ok(())
}

impl<K: Kernel<P, Linked<S>>, P: 'static, S: Specialization> Grid<'_, K, P, S> {
    /// Queues the kernel. The argument for its link is the communicator.
    ///
    /// # Safety
    ///
    /// That of [`Device::launch`](warpsmith_runtime::Device::launch), and the communicator and all
    /// windows are those that this was loaded for.
    pub unsafe fn launch<'a>(&'a self, arguments: impl ArgumentList<'a, P>) -> Result {
        let device = &self.communicator.device;
        // SAFETY: the caller's.
        unsafe { device.launch(self.kernel, self.blocks, arguments, self.specialization.clone()) }
    }
}

impl<'a> Argument<'a, &'static LinkExpand> for &'a Communicator {
    fn push(self, arguments: &mut Arguments<'a>) {
        let deadline = self.world.deadline().as_nanos().try_into().unwrap_or(u64::MAX);
        let blocks = [self.state.address(), self.control.address(), self.peer_states.address()];
        let others = [self.device.fault_address(), deadline, self.world.rank() as u64];
        blocks.into_iter().chain(others).for_each(|word| arguments.scalar(word));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_more_blocks_than_the_gpu_holds_for_all_its_ranks() {
        let fits = |grids: [(&str, usize); 2]| {
            let grids = grids.map(|(name, blocks)| (name.to_owned(), blocks));
            check_residence(&[&grids[0], &grids[1]], 264, 132).is_ok()
        };
        assert!(fits([("a", 132), ("a", 132)]) && fits([("a", 264), ("a", 0)]));
        assert!(!fits([("a", 132), ("a", 133)]) && !fits([("a", usize::MAX), ("a", 2)]));
        assert!(fits([("a", 66), ("b", 66)]) && !fits([("a", 66), ("b", 67)]));
    }
}
