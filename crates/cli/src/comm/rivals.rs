//! The peers: the same transfers driven by the host, and NVSHMEM putting to itself.

use super::benchmark::{Benchmark, Pattern};
use super::flags::{Operation, Rival};
use super::kernels::end;
use super::measure::time_together;
use super::payload::{POISON, Payloads, fault_in};
use super::session::Session;
use warpsmith::comm::{Communicator, Group, Registered, Transport};
use warpsmith::launch::Block;
use warpsmith::{Error, Result};
use warpsmith_harness::ranks::{Clock, time_in_step};
use warpsmith_harness::record::{PeerResult, Timing};
use warpsmith_peers::nvshmem::{self, Nvshmem, Pe, Puts};

/// The most of one iteration that the host is asked to do, since a sample is a batch of them.
const MAX_MESSAGES: usize = 4096;
const MAX_BYTES: usize = 64 << 20;

/// A rival's time for one iteration, or why there is none. Only rank 0's counts.
pub type Outcome = Result<PeerResult, String>;

#[derive(Default)]
pub struct Rivals {
    /// Started at its first use, by rank 0. All benchmarks of a run have windows of one size.
    nvshmem: Option<Result<Pe>>,
}

impl Rivals {
    /// Collective. `windows` are the source and the target.
    pub fn time(
        &mut self,
        session: &mut Session,
        benchmark: &Benchmark,
        communicator: &Communicator,
        payloads: &Payloads,
        windows: [&Registered; 2],
        size: usize,
    ) -> Result<Outcome> {
        if benchmark.rival == Rival::Nvshmem {
            let outcome = match session.world.rank() {
                0 => self.time_nvshmem(session, benchmark, payloads, size),
                _ => Err(Error::Unavailable("rank 0 runs it".into())),
            };
            session.patiently().barrier()?;
            return Ok(outcome.map_err(|error| error.to_string()));
        }
        if benchmark.messages() > MAX_MESSAGES || benchmark.messages() * size > MAX_BYTES {
            let mebibytes = MAX_BYTES >> 20;
            return Ok(Err(format!(
                "the host sends at most {MAX_MESSAGES} messages or {mebibytes} MiB at a time"
            )));
        }
        let is_direct = communicator.transport(session.world.rank() ^ 1) == Some(Transport::Direct);
        let host = Host { session, benchmark, payloads, windows, size, is_direct };
        payloads.reset(size)?;
        let timing = time_together(session, Clock::Host, &|| host.iterate())?;
        session.world.barrier()?;
        let fault =
            session.world.all_gather(&payloads.check(size, None)?)?.into_iter().flatten().next();
        Ok(result("host-driven", timing, fault.filter(|_| session.runs_kernels())))
    }

    fn time_nvshmem(
        &mut self,
        session: &mut Session,
        benchmark: &Benchmark,
        payloads: &Payloads,
        size: usize,
    ) -> Result<PeerResult> {
        let device = &session.device;
        let pe = self.nvshmem.get_or_insert_with(|| {
            let found = Nvshmem::find()?;
            device
                .capabilities()
                .ptx
                .map(|architecture| found.compile(architecture))
                .transpose()?;
            if let Some(recording) = &mut session.recording {
                recording.results.context.peers.insert("NVSHMEM".into(), found.version().into());
            }
            found.start(device, benchmark.window_bytes)
        });
        let (pe, shape) = (pe.as_ref().map_err(Clone::clone)?, benchmark.shape);
        let puts = |iterations| Puts {
            bytes: size as u64,
            slots: benchmark.slots(size) as u32,
            iterations,
            blocks: benchmark.blocks(),
            threads: shape.threads,
            group: match shape.group {
                Group::Thread => nvshmem::Group::Thread,
                Group::Warp => nvshmem::Group::Warp,
                Group::Block => nvshmem::Group::Block,
            },
            signals: shape.operation.signals(),
            waits_for_each: shape.pattern == Pattern::Ping,
        };
        let words = payloads.words(0, size);
        pe.prepare(&words, POISON).and_then(|()| pe.queue(&puts(1)))?;
        let fault = fault_in(&pe.target(payloads.checked_len(words.len()))?, words);
        let warm_up = || pe.queue(&puts(benchmark.warm_up));
        let timed = || pe.queue(&puts(benchmark.iterations));
        let mut timing = time_in_step(device, Clock::Device(&warm_up), &timed, Ok)?;
        timing.time_us /= f64::from(benchmark.iterations);
        result("NVSHMEM", timing, fault).map_err(Error::Unavailable)
    }
}

fn result(name: &str, Timing { time_us, noise, .. }: Timing, fault: Option<String>) -> Outcome {
    let result = PeerResult { name: name.into(), time_us, noise, scratch_bytes: 0 };
    fault.map_or(Ok(result), |fault| Err(format!("{name} is wrong: {fault}")))
}

/// What a program does without communication in its kernels: one ends, and the host moves the bytes.
/// That is a copy on the stream where the memory is mapped, and else a message between the hosts.
struct Host<'a> {
    session: &'a Session,
    benchmark: &'a Benchmark,
    payloads: &'a Payloads<'a>,
    windows: [&'a Registered<'a>; 2],
    size: usize,
    is_direct: bool,
}

impl Host<'_> {
    fn iterate(&self) -> Result {
        let rank = self.session.world.rank();
        let (acts, answers) = (self.benchmark.is_active(rank), self.benchmark.is_active(rank ^ 1));
        if self.benchmark.shape.pattern == Pattern::PingPong && rank == 0 {
            return self.answer().and_then(|()| self.act());
        }
        if acts {
            self.act()?;
        }
        if answers {
            self.answer()?;
        }
        if acts && !self.is_direct && self.benchmark.shape.operation == Operation::Get {
            self.receive_slots()?;
        }
        Ok(())
    }

    /// Whether the other host takes part.
    fn sends_word(&self) -> bool {
        let shape = self.benchmark.shape;
        !self.is_direct || shape.operation.signals() || shape.pattern == Pattern::PingPong
    }

    fn act(&self) -> Result {
        let Session { device, world, .. } = self.session;
        let (operation, peer) = (self.benchmark.shape.operation, world.rank() ^ 1);
        // SAFETY: the kernel does nothing.
        unsafe { device.launch(end::expand, 1, (0u32,), Block(1)) }?;
        for (offset, words) in self.slots().filter(|_| self.is_direct) {
            if operation == Operation::Get {
                self.windows[0].queue_get(peer, offset, &*self.payloads.target.slice(words)?)?;
            } else {
                self.windows[1].queue_put(peer, offset, &*self.payloads.source.slice(words)?)?;
            }
        }
        if !self.is_direct && operation != Operation::Get {
            self.send_slots()?;
        }
        device.sync()?;
        if self.sends_word() { world.send(peer, Vec::new()) } else { Ok(()) }
    }

    fn answer(&self) -> Result {
        let (world, is_get) =
            (&self.session.world, self.benchmark.shape.operation == Operation::Get);
        if !self.is_direct && !is_get {
            self.receive_slots()?;
        }
        if self.sends_word() {
            world.receive(world.rank() ^ 1)?;
        }
        if !self.is_direct && is_get { self.send_slots() } else { Ok(()) }
    }

    fn send_slots(&self) -> Result {
        let Session { device, world, .. } = self.session;
        self.slots().try_for_each(|(_, words)| {
            let mut bytes = vec![0; self.size];
            device.read_bytes(&*self.payloads.source.slice(words)?, &mut bytes)?;
            world.send(world.rank() ^ 1, bytes)
        })
    }

    fn receive_slots(&self) -> Result {
        let Session { device, world, .. } = self.session;
        self.slots().try_for_each(|(_, words)| {
            device.write_bytes(
                &*self.payloads.target.slice(words)?,
                &world.receive(world.rank() ^ 1)?,
            )
        })
    }

    /// For each message with bytes, its offset and its words.
    fn slots(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let has_bytes = self.benchmark.shape.operation != Operation::Signal;
        let messages = if has_bytes { self.benchmark.messages() } else { 0 };
        let (size, slots) = (self.size, self.benchmark.slots(self.size));
        (0..messages)
            .map(move |message| message % slots * size)
            .map(move |at| (at, at / 4..(at + size) / 4))
    }
}
