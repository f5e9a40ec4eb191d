//! CUB, through a thin shim that nvcc compiles on first use.
//!
//! CUB gets its best: narrow counts, its own functors so that its tunings apply, scratch allocated
//! ahead, and the fastest of its ways where it has several.

mod call;
mod prepared;

pub use call::{Call, Operand, Shim, cpp_type};
pub use prepared::Prepared;

use crate::Toolkit;
use crate::builder::{Builder, Unit};
use crate::contest::fastest;
use prepared::Bound;
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::Path;
use warpsmith_runtime::{Device, Error, Result, cache_directory};

/// The CUB of one toolkit and set of headers.
///
/// ```no_run
/// use warpsmith_peers::cub::{Call, Cub, Shim};
///
/// let device = warpsmith_runtime::Device::open("cuda")?;
/// let (items, sum) = (device.upload(&[1u32; 1000])?, device.alloc::<u32>(1)?);
/// let call = Call::new(Shim::REDUCE, 1000).input(&*items).output(&*sum).number(0);
/// let call = call.define("OPERATOR", "cuda::std::plus").way("DeviceReduce::Reduce", &[]);
/// // SAFETY: there are that many items, and room for their sum.
/// unsafe { Cub::find(None)?.prepare(&device, &call) }?.run()?;
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
pub struct Cub {
    builder: Builder,
}

impl Cub {
    /// See [`Toolkit::find`].
    pub fn find(cccl: Option<&Path>) -> Result<Self> {
        let toolkit = Toolkit::find(cccl)?;
        let cache = cache_directory().and_then(|folder| std::path::absolute(folder).ok());
        let cache = cache.ok_or_else(|| {
            Error::Unavailable("there is no cache folder; name one in WARPSMITH_CACHE".into())
        })?;
        Ok(Self { builder: Builder::new(toolkit, cache.join("peers")) })
    }

    /// The compiler and headers in use.
    pub fn toolkit(&self) -> &Toolkit {
        &self.builder.toolkit
    }

    /// Compiles [units](Call::units) into the cache, on all cores, and returns the outcome for each.
    /// No GPU is needed.
    pub fn compile(&self, compute_capability: u32, units: HashSet<Unit>) -> Vec<Result> {
        let units = Vec::from_iter(units).into_par_iter().with_max_len(1);
        units.map(|unit| self.builder.library(&unit, compute_capability).map(drop)).collect()
    }

    /// Binds a call to a CUDA device, and allocates its scratch.
    ///
    /// Where CUB has several ways, each is run, which overwrites the outputs, and the fastest is kept.
    ///
    /// # Safety
    ///
    /// CUB checks nothing: the operands and numbers are those that the call's [`Shim`] asks for.
    pub unsafe fn prepare(&self, device: &Device, call: &Call) -> Result<Prepared> {
        let compute_capability = device.capabilities().ptx.ok_or_else(needs_cuda)?;
        let candidates = call.units()?;
        let bound = Bound::new(device, call)?;
        let ways = candidates.into_iter().map(|unit| {
            let library = self.builder.library(&unit, compute_capability)?;
            Prepared::new(unit.name, &library, bound.clone())
        });
        let no_way = || Error::Unavailable("CUB has no such call".into());
        fastest(device, ways, Prepared::run).ok_or_else(no_way)?
    }
}

fn needs_cuda() -> Error {
    Error::Unavailable("CUB needs a CUDA device".into())
}
