//! Making the ranks.

use super::threads::Threads;
use super::{World, launcher};
use std::panic::resume_unwind;
use std::sync::OnceLock;
use warpsmith_runtime::{Error, Result, require, trace};

impl World {
    /// The most ranks that are threads of one process.
    pub const MAX_THREADS: usize = 256;

    /// Does `work` as this process's rank if a launcher started it, and else on `threads` new ranks.
    ///
    /// Gives the outcomes of this process's ranks, or the error that came first. If processes
    /// keep a [timeline](trace), all of theirs end up in that of rank 0.
    pub fn run<T: Send>(
        threads: usize,
        work: impl Fn(&World) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if let Some(world) = Self::launched()? {
            trace::set_rank(world.rank());
            let outcome = work(&world);
            world.collect_traces(outcome.is_ok());
            return Ok(vec![outcome?]);
        }
        let (worlds, first_error) = (Self::threads(threads)?, OnceLock::new());
        // The error is noted before the rank leaves, and so before those that its leaving causes.
        let rank = |world: World| {
            trace::set_rank(world.rank());
            work(&world).inspect_err(|error| drop(first_error.set(error.clone())))
        };
        let outcomes: Vec<Result<T>> = std::thread::scope(|scope| {
            let start = |world| std::thread::Builder::new().spawn_scoped(scope, || rank(world));
            let started: Vec<_> = worlds.into_iter().map(start).collect();
            let ended = started.into_iter().map(|thread| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(error) => Err(Error::Unavailable(format!("cannot start a rank: {error}"))),
            });
            ended.collect()
        });
        first_error.into_inner().map_or_else(|| outcomes.into_iter().collect(), Err)
    }

    /// A timeline that does not arrive is left out: the work's own outcome matters more.
    fn collect_traces(&self, has_succeeded: bool) {
        if self.rank() != 0 {
            let spans = trace::stop().and_then(|spans| serde_json::to_vec(&spans).ok());
            spans.into_iter().for_each(|spans| drop(self.send(0, spans)));
        } else if trace::is_on() && has_succeeded {
            let sent = (1..self.ranks()).filter_map(|rank| self.receive(rank).ok());
            sent.filter_map(|spans| serde_json::from_slice(&spans).ok()).for_each(trace::add);
        }
    }

    /// Ranks to give a thread each.
    pub fn threads(ranks: usize) -> Result<Vec<World>> {
        let limit = Self::MAX_THREADS;
        require!((1..=limit).contains(&ranks), "a process has 1 to {limit} ranks, not {ranks}");
        let wires = Threads::connect(ranks).enumerate();
        Ok(wires
            .map(|(rank, wire)| Self::new(Box::new(wire), rank, vec![0; ranks], false))
            .collect())
    }

    /// This process's rank, if `mpirun` or `srun` started it. That is an error without the feature `mpi`.
    ///
    /// It starts MPI, which ends when the last clone is dropped: do both once, on one thread.
    pub fn launched() -> Result<Option<World>> {
        let Some(launched) = launcher::processes(|name| std::env::var(name).ok()) else {
            return Ok(None);
        };
        #[cfg(feature = "mpi")]
        let world = super::processes::Processes::join()
            .map(|(wire, rank, machines)| Some(Self::new(Box::new(wire), rank, machines, true)))?;
        #[cfg(not(feature = "mpi"))]
        let world = None;
        launcher::check_joined(launched, world.as_ref().map(Self::ranks))?;
        Ok(world)
    }
}
