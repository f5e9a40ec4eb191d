//! The vendor libraries that the operations share.

use parking_lot::Mutex;
use rayon::prelude::*;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use warpsmith::{Device, Error, Result};
use warpsmith_harness::{Input, Peer};
use warpsmith_peers::Unit;
use warpsmith_peers::cub::{Call, Cub};
use warpsmith_peers::cublas::{self, Cublas, Product};
use warpsmith_peers::cudnn::{self, Convolution, Cudnn};

/// The peers, each looked for when it is first needed. Clones share what was found.
#[derive(Clone, Default)]
pub struct Peers(Arc<Shared>);

#[derive(Default)]
struct Shared {
    cccl: Option<PathBuf>,
    cub: OnceLock<Result<Cub>>,
    cublas: OnceLock<Result<Cublas>>,
    cudnn: OnceLock<Result<Cudnn>>,
    /// What the calls need of the cases that were prepared or rehearsed since the last compilation.
    announced: Mutex<HashSet<Unit>>,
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

    /// cuBLASLt, or why there is none.
    pub fn cublas(&self) -> Result<Cublas> {
        self.0.cublas.get_or_init(Cublas::find).clone()
    }

    /// cuDNN, or why there is none.
    pub fn cudnn(&self) -> Result<Cudnn> {
        self.0.cudnn.get_or_init(Cudnn::find).clone()
    }

    /// cuDNN's best way to do a convolution whose arrays our own call has taken.
    pub(crate) fn prepare_convolution(
        &self,
        device: &Device,
        convolution: Convolution,
    ) -> Result<cudnn::Prepared> {
        let absent = || Error::Unavailable("cuDNN needs a CUDA device".into());
        device.capabilities().ptx.ok_or_else(absent)?;
        // SAFETY: our own call checks that each buffer holds its tensor.
        unsafe { self.cudnn()?.prepare(device, convolution) }
    }

    /// cuBLASLt's best way to do a product, if it can be told of it. Our own call has taken its arrays.
    pub(crate) fn prepare_product(
        &self,
        device: &Device,
        product: Option<Product>,
    ) -> Result<cublas::Prepared> {
        let absent = |why: &str| Error::Unavailable(why.into());
        device.capabilities().ptx.ok_or_else(|| absent("cuBLASLt needs a CUDA device"))?;
        let product =
            product.ok_or_else(|| absent("cuBLASLt takes no empty product, and no repeated C"))?;
        // SAFETY: our own call checks that each buffer holds its matrix.
        unsafe { self.cublas()?.prepare(device, product) }
    }

    /// That way as a trial's peer.
    pub(crate) fn of_product(&self, device: &Device, product: Option<Product>) -> Result<Peer> {
        let prepared = self.prepare_product(device, product)?;
        let scratch_bytes = prepared.scratch_bytes();
        Ok(Peer::new("cuBLASLt", self.cublas()?.version(), move || prepared.run())
            .scratch_bytes(scratch_bytes))
    }

    /// Compiles, side by side, the peer calls of all cases prepared or rehearsed so far.
    ///
    /// Returns the outcome for each unit.
    pub fn compile_announced(&self, compute_capability: u32) -> Result<Vec<Result>> {
        let units = std::mem::take(&mut *self.0.announced.lock());
        Ok(self.cub()?.compile(compute_capability, units))
    }

    /// What a trial needs to make its peer, if it comes to that. `compared` are the inputs whose
    /// values matter. The call's arrays and numbers are those of the trial's own call.
    pub(crate) fn of(
        &self,
        call: Call,
        compared: &[&Input],
    ) -> impl FnOnce(&Device) -> Result<Peer> + use<> {
        self.0.announced.lock().extend(call.units().unwrap_or_default());
        let peers = self.clone();
        let compared: Vec<_> = compared.iter().map(|input| input.host.clone()).collect();
        move |device| {
            let absent = |why: &str| Error::Unavailable(why.into());
            let compute_capability = device.capabilities().ptx;
            let compute_capability =
                compute_capability.ok_or_else(|| absent("CUB needs a CUDA device"))?;
            for items in compared {
                if items.is_empty() {
                    return Err(absent("there are no items to give CUB"));
                }
                let is_nan = |index| items.float(index).is_nan();
                if items.element().is_float() && (0..items.len()).into_par_iter().any(is_nan) {
                    return Err(absent("CUB treats NaNs differently"));
                }
            }
            // A unit that fails says so again when its own case prepares it.
            peers.compile_announced(compute_capability)?;
            let cub = peers.cub()?;
            // SAFETY: a peer is made only after our own call, which checks lengths and offsets, has
            // taken the same arrays; and each output has room for all items.
            let prepared = unsafe { cub.prepare(device, &call) }?;
            let scratch_bytes = prepared.scratch_bytes();
            let peer = Peer::new("CUB", &cub.toolkit().cccl_version, move || prepared.run());
            Ok(peer.scratch_bytes(scratch_bytes))
        }
    }
}
