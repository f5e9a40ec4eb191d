//! A communicator, as a kernel's parameter.

use super::Context;
use crate::layout::Layout;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::Fault;
use warpsmith_runtime::kernel::instructions::by_value;
use warpsmith_runtime::kernel::remote::{Reach, load, store};
use warpsmith_runtime::launch::{Parameter, Signature};

/// What a rank's kernels are compiled for. A transport that it does not use costs them nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Wiring {
    pub layout: Layout,
    pub has_direct: bool,
    pub has_proxy: bool,
    pub reach: Reach,
    pub has_bulk_copies: bool,
}

/// The first parameter of a kernel that communicates. The host passes its
/// [`Communicator`](crate::Communicator); the [crate](crate) has an example.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Link {
    /// The addresses of this rank's two blocks of words, and of the table of all ranks' first ones.
    pub(super) state: u64,
    pub(super) control: u64,
    peer_states: u64,
    faults: u64,
    /// In nanoseconds.
    pub(super) deadline: u64,
    own_rank: u32,
    #[cube(comptime)]
    pub(super) wiring: Wiring,
}

/// A rank, and the way to it. Getting one reads memory, so keep it outside of hot loops.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Peer {
    pub(super) rank: u32,
    /// Its block of device memory; 0 if the proxy serves it.
    pub(super) state: u64,
}

#[cube]
impl Link {
    /// This rank's number.
    pub fn rank(&self) -> u32 {
        self.own_rank
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> u32 {
        comptime!(self.wiring.layout.ranks).runtime()
    }

    /// Any rank, this one included.
    pub fn peer(&self, rank: u32) -> Peer {
        let entry = self.peer_states + select(rank < self.ranks(), rank, 0u32) as u64 * 8;
        Peer { rank: by_value::<u32>(rank), state: load(entry, Reach::Gpu) }
    }

    /// A context. All threads of the block call this together, though each may name another.
    ///
    /// With bulk copies, each call site has 32 KiB of shared memory.
    pub fn open(&self, context: u32) -> Context {
        Context::new(self, context)
    }

    /// Makes the next sync fail.
    pub(super) fn report(&self, #[comptime] fault: Fault) {
        store(self.faults, comptime!(fault as u64).runtime(), 32u32, Reach::System);
    }

    /// Unless `is_fine`, reports the fault. Gives `is_fine`.
    pub(super) fn expect(&self, is_fine: bool, #[comptime] fault: Fault) -> bool {
        if !is_fine {
            self.report(fault);
        }
        is_fine
    }

    pub(super) fn is_direct(&self, peer: &Peer) -> bool {
        let wiring = self.wiring;
        if comptime!(wiring.has_direct && wiring.has_proxy) {
            peer.state != 0
        } else {
            comptime!(wiring.has_direct).runtime()
        }
    }
}

impl Parameter for LinkExpand {
    fn declare(signature: &mut Signature) -> Self {
        Self {
            state: Parameter::declare(signature),
            control: Parameter::declare(signature),
            peer_states: Parameter::declare(signature),
            faults: Parameter::declare(signature),
            deadline: Parameter::declare(signature),
            own_rank: Parameter::declare(signature),
            wiring: signature.next_shape(),
        }
    }
}

/// Lets kernels copy these with `*`.
macro_rules! copied_by_deref {
    ($($expanded:ty),*) => {$(
        impl DerefExpand for $expanded {
            type Target = Self;

            fn __expand_deref_method(&self, _scope: &Scope) -> Self {
                *self
            }
        }
    )*};
}
copied_by_deref!(LinkExpand, PeerExpand, super::PlaceExpand);
