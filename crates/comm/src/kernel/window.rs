//! Windows, and places in them.

use super::Peer;
use cubecl::prelude::*;
use warpsmith_runtime::kernel::instructions::by_value;
use warpsmith_runtime::kernel::remote::{Reach, load};

/// A kernel parameter: a buffer of each rank. The host passes a [`Registered`](crate::Registered).
///
/// To read and write this rank's items in the ordinary way, pass its buffer as a slice too.
#[derive(CubeType)]
pub struct Window {
    number: u32,
    own_address: u64,
    own_bytes: u64,
    /// The address of an address and a size for each rank.
    table: u64,
    ranks: u32,
}

warpsmith_runtime::parameter_struct!(WindowExpand { number, own_address, own_bytes, table, ranks });

/// A byte of one rank's part of a window. Whether it is within the window is checked where it is used.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Place {
    pub(super) window: u32,
    pub(super) offset: u64,
    /// The start and the size of that rank's part.
    start: u64,
    size: u64,
    /// [`OWN`] for a place from [`Window::own`].
    pub(super) peer: Peer,
}

pub(super) const OWN: u32 = u32::MAX;

#[cube]
impl Window {
    /// A byte of this rank's part: the source of a put, or the target of a get.
    pub fn own(&self, offset: u64) -> Place {
        let (offset, peer) = (by_value::<u64>(offset), Peer { rank: OWN, state: 0u64 });
        Place { window: self.number, offset, start: self.own_address, size: self.own_bytes, peer }
    }

    /// A byte of a peer's part: the target of a put, or the source of a get.
    ///
    /// It reads memory. In hot loops, [step](Place::plus) from a place that was made before.
    pub fn at(&self, peer: &Peer, offset: u64) -> Place {
        let entry = self.table + select(peer.rank < self.ranks, peer.rank, 0u32) as u64 * 16;
        let (start, size) = (load(entry, Reach::Gpu), load(entry + 8, Reach::Gpu));
        Place { window: self.number, offset: by_value::<u64>(offset), start, size, peer: *peer }
    }
}

#[cube]
impl Place {
    /// The place so many bytes further on.
    pub fn plus(&self, bytes: u64) -> Place {
        let (window, start, size, peer) = (self.window, self.start, self.size, self.peer);
        Place { window, offset: self.offset + bytes, start, size, peer }
    }

    pub(super) fn nowhere(peer: &Peer) -> Place {
        Place { window: 0u32, offset: 0u64, start: 0u64, size: 0u64, peer: *peer }
    }

    pub(super) fn address(&self) -> u64 {
        self.start + self.offset
    }

    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        (self.offset <= self.size) & (bytes <= self.size - self.offset)
    }

    pub(super) fn is_own_with_room_for(&self, bytes: u64) -> bool {
        (self.peer.rank == OWN) & self.has_room_for(bytes)
    }
}
