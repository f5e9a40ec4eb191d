//! Launching `#[cube]` functions, with the arguments checked against the signature.
//!
//! A kernel is a plain `#[cube]` function whose last parameter is one `#[comptime]` value, its
//! [`Specialization`]. Each distinct value compiles once, at its first launch.
//!
//! ```
//! use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*, kernel::block_index, launch::Block};
//!
//! #[cube]
//! fn add(items: &mut [f32], amount: f32, #[comptime] _block: Block) {
//!     let index = block_index() * CUBE_DIM_X as usize + UNIT_POS_X as usize;
//!     if index < items.len() {
//!         items[index] += amount;
//!     }
//! }
//!
//! # fn main() -> warpsmith_runtime::Result {
//! let device = Device::new()?;
//! let items = device.upload(&[1.0f32, 2.0])?;
//! // SAFETY: the kernel checks its index.
//! unsafe { device.launch(add::expand, 1, (&items, 0.5f32), Block(64)) }?;
//! assert_eq!(device.download(&items)?, [1.5, 2.5]);
//! # Ok(()) }
//! ```

mod ahead;
mod arguments;
mod definition;
mod resident;
#[allow(missing_docs, reason = "`CubeType` generates an undocumented twin")]
mod tensor_map;

pub use arguments::{Argument, ArgumentList, Arguments, Parameter, Signature};
pub use definition::Kernel;
pub(crate) use definition::{Definition, KernelKey, KernelMap, OVERLAPPED_LAUNCHES_FROM};
pub use tensor_map::{BoxMap, BoxMapExpand, Boxes, Dimension, EncodedMap, PixelWalk};

use crate::{Device, Error, Result};
use cubecl::prelude::Scope;
use std::{any::Any, fmt::Debug, hash::Hash};

/// Everything that a kernel is compiled for. Derive `Hash` and `Eq`: the caches key on them.
pub trait Specialization: Clone + Debug + Hash + Eq + Send + Sync + 'static {
    /// The block size.
    fn threads_per_block(&self) -> u32;

    /// How many blocks should fit on a multiprocessor; the compiler limits registers to suit.
    fn blocks_per_multiprocessor(&self) -> Option<u32> {
        None
    }

    /// How many neighbouring blocks run together as a cluster. More than 1 needs sm_90.
    fn blocks_per_cluster(&self) -> u32 {
        1
    }

    /// Whether it waits for kernels on other streams. The next on its own stream then loads only once
    /// it has ended, and so cannot take the room that they need.
    fn waits_for_other_kernels(&self) -> bool {
        false
    }

    /// Whether it may start while the kernel before it on its stream still runs. Until it
    /// [waits](crate::kernel::wait_for_previous_kernel), neither touches what the other writes.
    /// All work that that one waited for has ended.
    fn ignores_previous_kernel(&self) -> bool {
        false
    }

    /// Whether its blocks must not be placed before the last kernel has ended. That costs about a
    /// microsecond, but else they crowd onto the multiprocessors that are free first.
    fn needs_idle_device(&self) -> bool {
        false
    }

    /// Says what the kernel's run-time-chosen types are; see [`crate::kernel::Slot`].
    fn bind_types(&self, _scope: &Scope) {}

    /// For each parameter whose buffers and scalars vary, in order, what it needs to know to declare
    /// them; see [`Signature::next_shape`].
    fn shapes(&self) -> Vec<Box<dyn Any>> {
        Vec::new()
    }
}

/// The specialisation of a kernel that has only a block size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub u32);

impl Specialization for Block {
    fn threads_per_block(&self) -> u32 {
        self.0
    }
}

impl Device {
    /// Queues `blocks` blocks of a kernel, named as `function::expand`. See the [module](self).
    ///
    /// # Safety
    ///
    /// Indexing is unchecked: the kernel stays within its buffers and has no data race.
    pub unsafe fn launch<'a, K, P, S>(
        &'a self,
        kernel: K,
        blocks: usize,
        arguments: impl ArgumentList<'a, P>,
        specialization: S,
    ) -> Result
    where
        K: Kernel<P, S>,
        P: 'static,
        S: Specialization,
    {
        let mut packed = Arguments::new(self, blocks);
        arguments.push_all(&mut packed);
        self.launch_packed(&definition::Instance::new(kernel, specialization), blocks, &packed)
    }

    fn launch_packed(
        &self,
        kernel: &dyn Definition,
        blocks: usize,
        arguments: &Arguments,
    ) -> Result {
        self.check_block_size(kernel.threads_per_block())?;
        if blocks == 0 {
            return Ok(());
        }
        if let Some(wanted) = &self.wanted {
            wanted.lock().push(kernel.key());
            return Ok(());
        }
        let launch = || self.backend().launch(kernel, blocks, arguments);
        if crate::trace::is_on() { self.trace_launch(kernel.name(), launch) } else { launch() }
    }

    fn check_block_size(&self, threads: u32) -> Result {
        let limit = self.capabilities().max_threads_per_block;
        if !(1..=limit).contains(&threads) {
            return Err(Error::Unsupported(format!(
                "blocks of {threads} threads; the limit is {limit}"
            )));
        }
        Ok(())
    }
}
