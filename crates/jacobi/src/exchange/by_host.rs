//! Mail that passes through the hosts, on a stream beside that of the kernels.

use super::{Courier, Mail, SUMS};
use crate::Solver;
use std::cell::RefCell;
use warpsmith_comm::Copier;
use warpsmith_runtime::{RawBuffer, Result, trace};

pub(super) struct ByHost<'a> {
    solver: &'a Solver,
    mail: &'a Mail,
    copier: Copier,
    /// The host's copy of a box.
    bytes: RefCell<Vec<u8>>,
}

impl<'a> ByHost<'a> {
    pub fn new(solver: &'a Solver, mail: &'a Mail) -> Result<Self> {
        let (device, field) = (&solver.device, &solver.fields[0]);
        // These compile the two kernels. The halo is filled again before it is read.
        mail.to_pack.pack(device, field, &mail.boxes(0).outbox)?;
        mail.to_unpack.unpack(device, &mail.boxes(0).inbox, field)?;
        let copier =
            Copier::new(device, mail.boxes(0).outbox.size().max(mail.boxes(0).inbox.size()))?;
        Ok(Self { solver, mail, copier, bytes: RefCell::default() })
    }

    /// Replaces the bytes of the outbox by those of the inbox.
    fn swap(&self, bytes: &mut Vec<u8>) -> Result {
        let _range = trace::range("MPI Exchange::Halo Exchange");
        let (world, size) = (&self.solver.world, self.solver.precision.size());
        for (rank, parcel) in self.mail.outgoing.iter().enumerate() {
            let halo = &bytes[parcel.start * size..][..parcel.points.len() * size];
            world.send(rank, [&bytes[..SUMS * size], halo].concat())?;
        }
        let messages = (0..world.ranks()).map(|rank| world.receive(rank));
        let messages = messages.collect::<Result<Vec<_>>>()?;
        bytes.clear();
        messages.iter().for_each(|message| bytes.extend_from_slice(&message[..SUMS * size]));
        messages.iter().for_each(|message| bytes.extend_from_slice(&message[SUMS * size..]));
        Ok(())
    }
}

impl Courier for ByHost<'_> {
    fn send(&self, field: &RawBuffer, round: usize) -> Result {
        self.mail.to_pack.pack(&self.solver.device, field, &self.mail.boxes(round).outbox)?;
        self.sync()
    }

    fn receive(&self, field: &RawBuffer, round: usize) -> Result {
        let boxes = self.mail.boxes(round);
        let mut bytes = self.bytes.borrow_mut();
        bytes.resize(boxes.outbox.size(), 0);
        {
            let _range = trace::range("Halo D2H::Halo Exchange");
            // SAFETY: the outbox is packed, and the interior's kernel touches no box.
            unsafe { self.copier.read(&boxes.outbox, &mut bytes) }?;
        }
        self.swap(&mut bytes)?;
        let _range = trace::range("Halo H2D::Halo Exchange");
        // SAFETY: what used this inbox two rounds ago ended before this round was sent.
        unsafe { self.copier.write(&boxes.inbox, &bytes) }?;
        self.mail.to_unpack.unpack(&self.solver.device, &boxes.inbox, field)
    }

    fn sync(&self) -> Result {
        self.solver.device.sync()
    }
}
