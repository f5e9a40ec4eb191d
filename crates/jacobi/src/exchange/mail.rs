//! What a rank sends and receives in a round, and where that lies.
//!
//! An outbox holds the rank's sums and then a parcel for each neighbour. An inbox holds all ranks' sums
//! and then a parcel from each neighbour. A neighbour is any rank that owns a point of the halo.

use crate::Solver;
use crate::part::{MARGIN, Part};
use crate::pieces::{Manifest, Parcel};
use warpsmith_runtime::{RawBuffer, Result};

/// One for each iteration of the longest pass.
pub(crate) const SUMS: usize = MARGIN;

pub(super) struct Mail {
    /// By rank; empty for most.
    pub outgoing: Vec<Parcel>,
    pub to_pack: Manifest,
    pub to_unpack: Manifest,
    /// Rounds take them in turn.
    boxes: [Boxes; 2],
}

pub(super) struct Boxes {
    pub outbox: RawBuffer,
    pub inbox: RawBuffer,
}

impl Mail {
    pub fn new(solver: &Solver, depth: usize) -> Result<Self> {
        let Solver { world, device, part, precision, .. } = solver;
        let (incoming, outgoing) = (incoming(*part, depth), outgoing(*part, world.rank(), depth));
        let dense = |parcels: &[Parcel]| precision.zeros(device, parcels.last().map_or(0, end));
        let boxes = || Result::Ok(Boxes { outbox: dense(&outgoing)?, inbox: dense(&incoming)? });
        Ok(Self {
            to_pack: Manifest::new(device, *part, &outgoing)?,
            to_unpack: Manifest::new(device, *part, &incoming)?,
            boxes: [boxes()?, boxes()?],
            outgoing,
        })
    }

    pub fn boxes(&self, round: usize) -> &Boxes {
        &self.boxes[round % 2]
    }
}

fn end(parcel: &Parcel) -> usize {
    parcel.start + parcel.points.len()
}

/// By the rank that sends it.
fn incoming(part: Part, depth: usize) -> Vec<Parcel> {
    let (own, mut parcels) = (part.own(), Vec::new());
    for theirs in (0..part.ranks()).map(|rank| part.of_rank(rank).own()) {
        let mut points = own.grown(depth).within(&theirs);
        if theirs == own {
            points.0[1] = 0..0;
        }
        let start = parcels.last().map_or(part.ranks() * SUMS, end);
        parcels.push(Parcel { start, ..Parcel::whole(points) });
    }
    parcels
}

/// By the rank that gets it.
fn outgoing(part: Part, rank: usize, depth: usize) -> Vec<Parcel> {
    let mut parcels = Vec::new();
    for (peer, ours) in incoming(part, depth).into_iter().enumerate() {
        let is_neighbour = ours.points.len() != 0;
        let theirs =
            if is_neighbour { incoming(part.of_rank(peer), depth).swap_remove(rank) } else { ours };
        let start = parcels.last().map_or(SUMS, end);
        parcels.push(Parcel { start, destination: [peer, theirs.start], ..theirs });
    }
    parcels
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only kernels on a GPU use the destinations.
    #[test]
    fn every_parcel_goes_to_where_its_receiver_looks() {
        let part = Part::new([10, 50], [4, 3], 0, 12).unwrap();
        for (from, to) in (0..12).flat_map(|from| (0..12).map(move |to| (from, to))) {
            let sent = &outgoing(part.of_rank(from), from, 6)[to];
            let awaited = &incoming(part.of_rank(to), 6)[from];
            assert!(sent.points.points().eq(awaited.points.points()));
            assert!(sent.points.len() == 0 || sent.destination == [to, awaited.start]);
        }
    }
}
