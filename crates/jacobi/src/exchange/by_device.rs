//! Mail that kernels put into each other's inboxes, with no step on any host.
//!
//! Every put adds 1 to a signal of its round's parity, and the receiver waits for as many as it is due.
//! Two sets of boxes and signals are enough. Every rank hears from every other in each round, so one that
//! starts round `n + 2` knows that all have started `n + 1`, and so have ended `n`: its puts of that round
//! have landed, and their inboxes are unpacked. Sums are read before the next round starts.

use super::{Courier, Mail, SUMS};
use crate::Solver;
use crate::pieces::Pieces;
use crate::stencil::{Precision, Real};
use cubecl::prelude::*;
use warpsmith_comm::{Communicator, Group, Link, Linked, Options, Then, Transport, Window};
use warpsmith_runtime::kernel::block_index;
use warpsmith_runtime::{RawBuffer, Result, trace};

/// Enough blocks to copy the halos of a large part in a few microseconds.
const MOST_BLOCKS: usize = 32;

type Launch<'a> = &'a dyn Fn(&RawBuffer, usize) -> Result;

pub(super) struct ByDevice<'a> {
    communicator: &'a Communicator,
    send: Launch<'a>,
    receive: Launch<'a>,
}

impl ByDevice<'_> {
    /// Collective.
    pub fn open<T>(
        solver: &Solver,
        mail: &Mail,
        transport: Option<Transport>,
        work: impl FnOnce(&ByDevice) -> Result<T>,
    ) -> Result<T> {
        let Solver { world, device, precision, .. } = solver;
        let options = Options { transport, contexts: 1, bulk_copies: false, ..Options::default() };
        let communicator = Communicator::new(world, device, options)?;
        let register = |round| {
            let boxes = mail.boxes(round);
            Result::Ok([
                communicator.register(&boxes.outbox)?,
                communicator.register(&boxes.inbox)?,
            ])
        };
        let windows = [register(0)?, register(1)?];
        // Blocks that wait leave half of a GPU that ranks share to those that they wait for.
        let room = device.capabilities().multiprocessors as usize / (2 * world.ranks());
        let blocks = room.clamp(1, MOST_BLOCKS);
        let sender = communicator.load(send_halos::expand, blocks, *precision)?;
        let receiver = communicator.load(receive_halos::expand, blocks, *precision)?;

        let send = |field: &RawBuffer, round: usize| {
            let ([from, to], outbox) = (&windows[round % 2], &mail.boxes(round).outbox);
            let (pieces, parity) = (&mail.to_pack, round as u32 % 2);
            // SAFETY: the pieces lie within the field and the outbox; the module says why nothing races.
            unsafe { sender.launch((&communicator, field, outbox, from, to, pieces, parity)) }
        };
        let receive = |field: &RawBuffer, round: usize| {
            let (pieces, inbox) = (&mail.to_unpack, &mail.boxes(round).inbox);
            let due = ((round / 2 + 1) * (pieces.pieces() + world.ranks())) as u64;
            // SAFETY: as above, for the inbox.
            unsafe { receiver.launch((&communicator, inbox, field, pieces, round as u32 % 2, due)) }
        };
        let outcome =
            work(&ByDevice { communicator: &communicator, send: &send, receive: &receive })?;
        communicator.close().map(|()| outcome)
    }
}

impl Courier for ByDevice<'_> {
    fn send(&self, field: &RawBuffer, round: usize) -> Result {
        let _range = trace::range("Put::Halo Exchange");
        (self.send)(field, round)
    }

    fn receive(&self, field: &RawBuffer, round: usize) -> Result {
        let _range = trace::range("Wait::Halo Exchange");
        (self.receive)(field, round)
    }

    fn sync(&self) -> Result {
        self.communicator.sync()
    }
}

#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel's buffers and windows")]
fn send_halos(
    link: &Link,
    field: &[Real],
    outbox: &mut [Real],
    from: &Window,
    to: &Window,
    pieces: &Pieces,
    parity: u32,
    #[comptime] spec: Linked<Precision>,
) {
    let (context, then) = (link.open(0u32), Then::weak_signal(parity, 1u64));
    let (size, sums) = comptime!((spec.own.size() as u64, (SUMS * spec.own.size()) as u64));
    for number in range_stepped(block_index(), pieces.count(), CUBE_COUNT_X as usize) {
        let piece = pieces.get(number);
        piece.pack(field, outbox);
        let target = to.at(&link.peer(piece.rank), piece.remote_start as u64 * size);
        let source = from.own(piece.start as u64 * size);
        context.put(&target, &source, piece.len as u64 * size, &then, Group::Block);
    }
    for rank in range_stepped(ABSOLUTE_POS_X, link.ranks(), CUBE_COUNT_X * CUBE_DIM_X) {
        let target = to.at(&link.peer(rank), link.rank() as u64 * sums);
        context.put(&target, &from.own(0u64), sums, &then, Group::Thread);
    }
}

#[cube]
fn receive_halos(
    link: &Link,
    inbox: &[Real],
    field: &mut [Real],
    pieces: &Pieces,
    parity: u32,
    due: u64,
    #[comptime] _spec: Linked<Precision>,
) {
    if link.open(0u32).wait_for_signal(parity, due, Group::Block) {
        for number in range_stepped(block_index(), pieces.count(), CUBE_COUNT_X as usize) {
            pieces.get(number).unpack(inbox, field);
        }
    }
}
