//! CUB, through a thin shim that nvcc compiles on first use.
//!
//! CUB gets its best: narrow counts, its own functors so that its tunings apply, scratch allocated
//! ahead, and the fastest of its ways where it has several.

mod call;
mod prepared;
mod units;

pub use call::{Algorithm, Call, Initial, Operator, Ordering};
pub use prepared::Prepared;

use crate::Toolkit;
use crate::builder::{Builder, Unit};
use prepared::Bound;
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;
use warpsmith_runtime::{CacheState, Device, Error, RawBuffer, Result, cache_directory};

/// Timed calls by which one of several ways is chosen.
const TRIALS: usize = 5;

/// The CUB of one toolkit and set of headers.
///
/// ```no_run
/// use warpsmith_peers::cub::{Algorithm, Call, Cub, Operator};
/// use warpsmith_runtime::{Device, ElementType::U32};
///
/// let device = Device::open("cuda")?;
/// let (items, sum) = (device.alloc_raw(U32, 1000)?, device.alloc_raw(U32, 1)?);
/// let algorithm = Algorithm::Reduce(Operator::Sum, [0; 8]);
/// let call = Call { algorithm, input: U32, output: U32, len: 1000, row_len: None };
/// Cub::find(None)?.prepare(&device, &call, &[items], &[sum])?.run()?;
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

    /// Compiles what `calls` need into the cache, on all cores. No GPU is needed.
    ///
    /// Returns the outcome for each unit. Calls that CUB has no way to make are passed over.
    pub fn compile(&self, compute_capability: u32, calls: &[Call]) -> Vec<Result> {
        let units: HashSet<Unit> = calls.iter().flat_map(units::candidates).flatten().collect();
        let units = Vec::from_iter(units).into_par_iter().with_max_len(1);
        units.map(|unit| self.builder.library(&unit, compute_capability).map(drop)).collect()
    }

    /// Binds a call to buffers of a CUDA device, and allocates its scratch.
    ///
    /// Where CUB has several ways, each is run, which overwrites the outputs, and the fastest is kept.
    pub fn prepare(
        &self,
        device: &Device,
        call: &Call,
        inputs: &[RawBuffer],
        outputs: &[RawBuffer],
    ) -> Result<Prepared> {
        let compute_capability = device.capabilities().ptx.ok_or_else(needs_cuda)?;
        let bound = Bound::new(device, call, inputs, outputs)?;
        let candidates = units::candidates(call)?;
        let contested = candidates.len() > 1;
        let tried = candidates.into_iter().map(|unit| {
            let library = self.builder.library(&unit, compute_capability)?;
            let prepared = Prepared::new(unit.name, &library, bound.clone())?;
            let time = if contested { trial(device, &prepared)? } else { Duration::ZERO };
            Ok((time, prepared))
        });
        let time = |tried: &Result<(Duration, _)>| tried.as_ref().map_or(Duration::MAX, |t| t.0);
        Ok(tried.min_by_key(time).expect("every call has a candidate")?.1)
    }
}

fn trial(device: &Device, prepared: &Prepared) -> Result<Duration> {
    prepared.run()?;
    let mut times = device.time_calls(TRIALS, CacheState::Cold, |_| prepared.run())?;
    times.sort();
    Ok(times[TRIALS / 2])
}

fn needs_cuda() -> Error {
    Error::Unavailable("CUB needs a CUDA device".into())
}
