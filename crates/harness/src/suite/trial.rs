//! How to call an operation, its peer and its reference on one case's arrays.

use crate::{Expected, HostArray};
use serde::{Deserialize, Serialize};
use std::{cell::LazyCell, sync::Arc};
use warpsmith_runtime::{Device, Error, Result};

pub(crate) type Call = Arc<dyn Fn(&Device) -> Result + Send + Sync>;

/// Computed at the first check, and kept for the others.
pub(super) type Reference = LazyCell<Verdicts, Box<dyn FnOnce() -> Verdicts>>;
type Verdicts = Result<Vec<Expected>>;

type PeerMaker = Box<dyn FnOnce(&Device) -> Result<Peer>>;

/// What [`Suite::prepare`](super::Suite::prepare) returns.
pub struct Trial {
    pub(super) work: Work,
    pub(super) call: Call,
    pub(super) reference: Reference,
    pub(super) peer: PeerMaker,
    pub(super) sizing: Sizing,
    pub(super) host_batch: Option<usize>,
}

/// What depends on the numbers in the last output.
#[derive(Default)]
pub(super) struct Sizing {
    /// For each of the other outputs, which of those numbers is its length; or nothing.
    pub counts: Vec<usize>,
    pub more_bytes: Option<Box<MoreBytes>>,
}

type MoreBytes = dyn Fn(&HostArray) -> usize;

/// The least that any implementation must do for a case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Items processed.
    pub items: usize,
    /// Bytes read plus bytes written. The hardware limit is the time in which a copy moves as many.
    pub bytes: usize,
    /// Floating-point operations, where they are what counts.
    #[serde(default)]
    pub flops: usize,
    /// The most of those that the device can do in a second, if known. It then limits the time too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_flops: Option<f64>,
}

/// Another library's way to do the same, on the same stream and into the same outputs.
pub struct Peer {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) scratch_bytes: usize,
    pub(crate) call: Box<dyn Fn() -> Result>,
    pub(super) reference: Option<Reference>,
}

impl Work {
    /// The work of an operation that memory limits.
    pub fn moving(items: usize, bytes: usize) -> Self {
        Self { items, bytes, flops: 0, peak_flops: None }
    }
}

impl Trial {
    /// `call` queues the operation on the device that it is given, which decides the configs.
    /// `reference` says what each output should hold, in the order in which they were made.
    pub fn new(
        work: Work,
        call: impl Fn(&Device) -> Result + Send + Sync + 'static,
        reference: impl FnOnce() -> Result<Vec<Expected>> + 'static,
    ) -> Self {
        Self {
            work,
            call: Arc::new(call),
            reference: LazyCell::new(Box::new(reference)),
            peer: Box::new(|_| Err(Error::Unavailable("the operation has no peer".into()))),
            sizing: Sizing::default(),
            host_batch: None,
        }
    }

    /// Says that the last output holds counts, and that output `i` is filled only as far as count
    /// number `counts[i]`. Those items are added to the work; `run` gives them, and not the counts.
    pub fn counted_by(mut self, counts: impl Into<Vec<usize>>) -> Self {
        self.sizing.counts = counts.into();
        self
    }

    /// Adds bytes to the work that follow from the last output, as in a search that stops early.
    pub fn more_bytes(mut self, of_last_output: impl Fn(&HostArray) -> usize + 'static) -> Self {
        self.sizing.more_bytes = Some(Box::new(of_last_output));
        self
    }

    /// Times how long the host takes to queue a call, in place of how long the device takes to run it.
    pub fn on_host_clock(self) -> Self {
        Self { host_batch: Some(crate::measure::CALLS_PER_BATCH), ..self }
    }

    /// Says that the call and its peer return only once the device is done. The host's clock times each.
    pub fn waiting_for_its_end(self) -> Self {
        Self { host_batch: Some(1), ..self }
    }

    /// Adds the peer, which is made only if it will be timed. An error is shown as the reason why
    /// the row has none.
    pub fn peer(self, make: impl FnOnce(&Device) -> Result<Peer> + 'static) -> Self {
        Self { peer: Box::new(make), ..self }
    }
}

impl Peer {
    /// A library, such as `CUB` in version `3.5.0`. `call` only queues work: allocate beforehand.
    pub fn new(
        name: impl Into<String>,
        version: impl Into<String>,
        call: impl Fn() -> Result + 'static,
    ) -> Self {
        let (name, version) = (name.into(), version.into());
        Self { name, version, scratch_bytes: 0, call: Box::new(call), reference: None }
    }

    /// Says how much temporary memory it asked for.
    pub fn scratch_bytes(self, scratch_bytes: usize) -> Self {
        Self { scratch_bytes, ..self }
    }

    /// Holds it to a reference of its own, where it promises less than we do.
    pub fn reference(self, reference: impl FnOnce() -> Result<Vec<Expected>> + 'static) -> Self {
        Self { reference: Some(LazyCell::new(Box::new(reference))), ..self }
    }
}
