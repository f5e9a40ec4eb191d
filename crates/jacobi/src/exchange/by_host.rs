//! Mail that passes through the hosts, on a stream beside that of the kernels.

use super::{Courier, Mail, SUMS};
use crate::Solver;
use warpsmith_runtime::{Device, RawBuffer, Result, trace};

pub(super) struct ByHost<'a> {
    solver: &'a Solver,
    mail: &'a Mail,
    copier: Device,
}

impl<'a> ByHost<'a> {
    pub fn new(solver: &'a Solver, mail: &'a Mail) -> Result<Self> {
        let (device, field) = (&solver.device, &solver.fields[0]);
        // These compile the two kernels. The halo is filled again before it is read.
        mail.to_pack.pack(device, field, &mail.boxes(0).outbox)?;
        mail.to_unpack.unpack(device, &mail.boxes(0).inbox, field)?;
        Ok(Self { solver, mail, copier: device.new_stream()? })
    }

    /// What the inbox is to hold.
    fn swap(&self, outbox: &[u8]) -> Result<Vec<u8>> {
        let _range = trace::range("MPI Exchange::Halo Exchange");
        let (world, size) = (&self.solver.world, self.solver.precision.size());
        for (rank, parcel) in self.mail.outgoing.iter().enumerate() {
            let halo = &outbox[parcel.start * size..][..parcel.points.len() * size];
            world.send(rank, [&outbox[..SUMS * size], halo].concat())?;
        }
        let messages = (0..world.ranks()).map(|rank| world.receive(rank));
        let messages = messages.collect::<Result<Vec<_>>>()?;
        let (sums, halos): (Vec<_>, Vec<_>) =
            messages.iter().map(|message| message.split_at(SUMS * size)).unzip();
        Ok([sums, halos].concat().concat())
    }
}

impl Courier for ByHost<'_> {
    fn send(&self, field: &RawBuffer, round: usize) -> Result {
        self.mail.to_pack.pack(&self.solver.device, field, &self.mail.boxes(round).outbox)?;
        self.sync()
    }

    fn receive(&self, field: &RawBuffer, round: usize) -> Result {
        let boxes = self.mail.boxes(round);
        let mut outgoing = vec![0; boxes.outbox.size()];
        {
            let _range = trace::range("Halo D2H::Halo Exchange");
            self.copier.read_bytes(&boxes.outbox, &mut outgoing)?;
        }
        let incoming = self.swap(&outgoing)?;
        let _range = trace::range("Halo H2D::Halo Exchange");
        self.copier.write_bytes(&boxes.inbox, &incoming)?;
        self.copier.sync()?;
        self.mail.to_unpack.unpack(&self.solver.device, &boxes.inbox, field)
    }

    fn sync(&self) -> Result {
        self.solver.device.sync()
    }
}
