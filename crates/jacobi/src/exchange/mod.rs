//! The one round of messages in each pass: halos to the neighbours, and sums to all ranks.

mod by_device;
mod by_host;
mod mail;

pub(crate) use mail::SUMS;

use crate::{Halo, Overlap, Solver};
use by_device::ByDevice;
use by_host::ByHost;
use mail::{Boxes, Mail};
use std::cell::Cell;
use std::time::{Duration, Instant};
use warpsmith_runtime::{RawBuffer, Result};

/// How often each of the three parts of an [`Overlap`] is made.
const TIMED_ROUNDS: u32 = 8;

/// What carries the mail of a numbered round.
trait Courier {
    fn send(&self, field: &RawBuffer, round: usize) -> Result;

    fn receive(&self, field: &RawBuffer, round: usize) -> Result;

    /// Waits for the stream.
    fn sync(&self) -> Result;
}

pub(crate) struct Exchange<'a> {
    solver: &'a Solver,
    /// None for a rank that is alone.
    route: Option<(&'a Mail, &'a dyn Courier)>,
    rounds: Cell<usize>,
}

impl Exchange<'_> {
    /// Collective: does `work` with halos of that depth. Every other kernel that it launches has run
    /// before, since loading one may wait for a kernel that waits for us.
    pub fn open<T>(
        solver: &Solver,
        halo: Halo,
        depth: usize,
        work: impl FnOnce(&Exchange) -> Result<T>,
    ) -> Result<T> {
        let world = &solver.world;
        let work = |route: Option<(&Mail, &dyn Courier)>| {
            world.agree(solver.device.sync())?;
            work(&Exchange { solver, route, rounds: Cell::new(0) })
        };
        if world.ranks() == 1 {
            return work(None);
        }
        let mail = world.agree(Mail::new(solver, depth))?;
        match halo {
            Halo::Host => {
                let courier = world.agree(ByHost::new(solver, &mail))?;
                work(Some((&mail, &courier)))
            }
            Halo::Device(transport) => {
                ByDevice::open(solver, &mail, transport, |courier| work(Some((&mail, courier))))
            }
        }
    }

    /// Where to put this rank's [`SUMS`] for the next round, and where all ranks' are after it.
    pub fn sums(&self) -> Option<[&RawBuffer; 2]> {
        let Boxes { outbox, inbox } = self.route?.0.boxes(self.rounds.get());
        Some([outbox, inbox])
    }

    /// Collective: queues a round that fills the halo of `field`. What `meanwhile` queues may read the
    /// own points of the field while their copies travel.
    pub fn around(&self, field: &RawBuffer, meanwhile: impl FnOnce() -> Result) -> Result {
        let Some((_, courier)) = self.route else { return meanwhile() };
        let round = self.rounds.replace(self.rounds.get() + 1);
        courier.send(field, round)?;
        meanwhile()?;
        courier.receive(field, round)
    }

    /// Waits for the stream; call it before a download.
    pub fn sync(&self) -> Result {
        self.route.map_or_else(|| self.solver.device.sync(), |(_, courier)| courier.sync())
    }

    /// Collective: times rounds on `field` and the work on its `interior`, alone and together.
    pub fn time_overlap(
        &self,
        field: &RawBuffer,
        interior: impl Fn() -> Result,
    ) -> Result<Option<Overlap>> {
        let world = &self.solver.world;
        let time = |call: &dyn Fn() -> Result| -> Result<Duration> {
            world.agree(self.sync())?;
            let start = Instant::now();
            (0..TIMED_ROUNDS).try_for_each(|_| call())?;
            self.sync()?;
            let all = world.all_gather(&start.elapsed())?;
            Ok(all.iter().sum::<Duration>() / TIMED_ROUNDS / all.len() as u32)
        };
        let overlap = |_| {
            Ok(Overlap {
                exchange: time(&|| self.around(field, || Ok(())))?,
                interior: time(&interior)?,
                both: time(&|| self.around(field, &interior))?,
            })
        };
        self.route.map(overlap).transpose()
    }
}
