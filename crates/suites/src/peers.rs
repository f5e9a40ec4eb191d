//! The vendor libraries that the operations share.

use parking_lot::Mutex;
use rayon::prelude::*;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use warpsmith::{Device, Error, RawBuffer, Result};
use warpsmith_harness::{Input, Peer};
use warpsmith_peers::cub::{Call, Cub};

/// The peers, each looked for when it is first needed. Clones share what was found.
#[derive(Clone, Default)]
pub struct Peers(Arc<Shared>);

#[derive(Default)]
struct Shared {
    cccl: Option<PathBuf>,
    cub: OnceLock<Result<Cub>>,
    /// The calls of cases that were prepared or rehearsed since the last compilation.
    announced: Mutex<Vec<Call>>,
}

impl Peers {
    /// With CUB from that CCCL include folder, or else from the CUDA toolkit.
    pub fn new(cccl: Option<PathBuf>) -> Self {
        Self(Arc::new(Shared { cccl, ..Shared::default() }))
    }

    /// CUB, or why there is none.
    pub fn cub(&self) -> Result<&Cub> {
        let found = self.0.cub.get_or_init(|| Cub::find(self.0.cccl.as_deref()));
        found.as_ref().map_err(Clone::clone)
    }

    /// Compiles, side by side, the peer calls of all cases prepared or rehearsed so far.
    ///
    /// Returns the outcome for each unit.
    pub fn compile_announced(&self, compute_capability: u32) -> Result<Vec<Result>> {
        let calls = std::mem::take(&mut *self.0.announced.lock());
        Ok(self.cub()?.compile(compute_capability, &calls))
    }

    /// What a trial needs to make its peer, if it comes to that.
    pub(crate) fn cub_call(
        &self,
        call: Call,
        inputs: &[&Input],
        outputs: &[&RawBuffer],
    ) -> impl FnOnce(&Device) -> Result<Peer> + use<> {
        self.0.announced.lock().push(call.clone());
        let (peers, first) = (self.clone(), inputs[0].host.clone());
        let inputs: Vec<_> = inputs.iter().map(|input| input.buffer.clone()).collect();
        let outputs: Vec<_> = outputs.iter().map(|&output| output.clone()).collect();
        move |device| {
            let absent = |why: &str| Error::Unavailable(why.into());
            let compute_capability = device.capabilities().ptx;
            let compute_capability =
                compute_capability.ok_or_else(|| absent("CUB needs a CUDA device"))?;
            if first.is_empty() {
                return Err(absent("there are no items to give CUB"));
            }
            let is_nan = |index| first.float(index).is_nan();
            if first.element().is_float() && (0..first.len()).into_par_iter().any(is_nan) {
                return Err(absent("CUB treats NaNs differently"));
            }
            // A unit that fails says so again when its own case prepares it.
            peers.compile_announced(compute_capability)?;
            let cub = peers.cub()?;
            let prepared = cub.prepare(device, &call, &inputs, &outputs)?;
            let scratch_bytes = prepared.scratch_bytes();
            let peer = Peer::new("CUB", &cub.toolkit().cccl_version, move || prepared.run());
            Ok(peer.scratch_bytes(scratch_bytes))
        }
    }
}
