//! The ranks, and what their host code says to each other.

mod launcher;
mod mailbox;
#[cfg(feature = "mpi")]
mod processes;
mod start;
mod threads;
mod wire;

pub(crate) use wire::Line;

use mailbox::Mailbox;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use warpsmith_runtime::{Error, RawBuffer, Result, require};
use wire::Wire;

/// One rank's place among all: threads of this process, or processes that MPI joins.
///
/// Calls marked *collective* are made by every rank, in the same order. Each wait ends with an error
/// at the [deadline](Self::with_deadline). Clones are the same rank.
///
/// ```
/// use warpsmith_comm::World;
///
/// let squares = World::run(3, |world| world.all_gather(&world.rank().pow(2)))?;
/// assert_eq!(squares, [[0, 1, 4]; 3]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct World {
    member: Arc<Member>,
    deadline: Duration,
}

struct Member {
    rank: usize,
    /// For each rank, the first one on its machine.
    machines: Vec<usize>,
    has_processes: bool,
    wire: Box<dyn Wire>,
    lines: AtomicUsize,
    mailbox: Mutex<Mailbox>,
    /// Memory that other ranks' kernels may use until those ranks have left.
    lent: Mutex<Vec<RawBuffer>>,
}

impl World {
    /// The deadline unless another is set.
    pub const DEADLINE: Duration = Duration::from_secs(30);
    /// The most bytes in one message.
    pub const MAX_MESSAGE: usize = 1 << 30;

    fn new(wire: Box<dyn Wire>, rank: usize, machines: Vec<usize>, has_processes: bool) -> Self {
        let mailbox = Mutex::new(Mailbox::new(wire.open(0), machines.len()));
        let (lines, lent) = (AtomicUsize::new(1), Mutex::default());
        let member = Member { rank, machines, has_processes, wire, lines, mailbox, lent };
        Self { member: Arc::new(member), deadline: Self::DEADLINE }
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.member.rank
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> usize {
        self.member.machines.len()
    }

    /// This rank's number among those on its machine, for [`Device::for_local_rank`].
    ///
    /// [`Device::for_local_rank`]: warpsmith_runtime::Device::for_local_rank
    pub fn local_rank(&self) -> usize {
        (0..self.rank()).filter(|&rank| self.shares_machine_with(rank)).count()
    }

    /// Whether the ranks are processes, not threads.
    pub fn has_processes(&self) -> bool {
        self.member.has_processes
    }

    /// How long a wait may last.
    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    /// The same rank with another deadline, which a communicator that is made from it keeps.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Starts sending bytes to a rank. They arrive in order.
    pub fn send(&self, to: usize, bytes: Vec<u8>) -> Result {
        self.check_rank(to)?;
        let (len, limit) = (bytes.len(), Self::MAX_MESSAGE);
        require!(len <= limit, "a message of {len} bytes passes the limit of {limit}");
        self.member.mailbox.lock().send(to, "send", bytes);
        Ok(())
    }

    /// Waits for the next bytes that a rank [sends](Self::send). Receive them before the collective
    /// call that it makes next.
    pub fn receive(&self, from: usize) -> Result<Vec<u8>> {
        self.check_rank(from)?;
        self.member.mailbox.lock().receive(from, "send", self.deadline)
    }

    /// Collective: every rank's value, in the order of the ranks. Floats must be finite.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        self.gather_in("all_gather", value)
    }

    /// Collective: waits until every rank is here.
    pub fn barrier(&self) -> Result {
        self.gather_in("barrier", &()).map(drop)
    }

    /// Collective: this rank's outcome if all succeeded, and else an error on every rank.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let failure = outcome
            .as_ref()
            .err()
            .map(|error| (matches!(error, Error::InvalidArgument(_)), error.to_string()));
        let failures = self.gather_in("agree", &failure);
        let value = outcome?;
        match failures?.into_iter().enumerate().find_map(|(rank, why)| Some((rank, why?))) {
            None => Ok(value),
            Some((rank, (true, why))) => Err(Error::InvalidArgument(format!("rank {rank}: {why}"))),
            Some((rank, (false, why))) => Err(Error::Unavailable(format!("rank {rank}: {why}"))),
        }
    }

    /// [`all_gather`](Self::all_gather) as part of the named step.
    pub(crate) fn gather_in<T>(&self, step: &'static str, value: &T) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let unfit = |error| Error::InvalidArgument(format!("cannot exchange a value: {error}"));
        let bytes = serde_json::to_vec(value).map_err(unfit)?;
        let mut mailbox = self.member.mailbox.lock();
        (0..self.ranks()).for_each(|to| mailbox.send(to, step, bytes.clone()));
        let receive = |from| {
            serde_json::from_slice(&mailbox.receive(from, step, self.deadline)?).map_err(unfit)
        };
        (0..self.ranks()).map(receive).collect()
    }

    pub(crate) fn shares_machine_with(&self, rank: usize) -> bool {
        self.member.machines[rank] == self.member.machines[self.rank()]
    }

    /// Collective, though it does not wait.
    pub(crate) fn open_line(&self) -> Box<dyn Line> {
        self.member.wire.open(self.member.lines.fetch_add(1, Ordering::Relaxed))
    }

    /// Makes all later waits fail at once with the first such error, which it returns.
    pub(crate) fn give_up(&self, error: Error) -> Error {
        self.member.mailbox.lock().loss.get_or_insert(error).clone()
    }

    pub(crate) fn keep_until_all_have_left(&self, buffers: impl IntoIterator<Item = RawBuffer>) {
        self.member.lent.lock().extend(buffers);
    }

    fn check_rank(&self, rank: usize) -> Result {
        require!(rank < self.ranks(), "there is no rank {rank} among {}", self.ranks());
        Ok(())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let (mailbox, lent) = (self.mailbox.get_mut(), std::mem::take(self.lent.get_mut()));
        mailbox.say_farewell();
        if lent.is_empty() && !self.has_processes {
            return;
        }
        match mailbox.wait_for_farewells(World::DEADLINE) {
            Ok(()) => self.wire.close(),
            // The missing rank may only be slow, and its kernels still at work.
            Err(_) => std::mem::forget(lent),
        }
    }
}
