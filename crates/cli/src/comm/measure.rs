//! Running a benchmark: for each size, check it, time it, check it again, and time its rival.

use super::benchmark::{Benchmark, Pattern};
use super::flags::{Memory, Operation, Rival, Scope};
use super::kernels::{Run, communicate};
use super::payload::Payloads;
use super::rivals::Rivals;
use super::session::{Session, route_axes};
use crate::word;
use std::cell::Cell;
use warpsmith::Result;
use warpsmith::comm::{Communicator, Options, Transport};
use warpsmith_harness::ranks::{Clock, time_in_step};
use warpsmith_harness::record::{Row, Status, Timing};
use warpsmith_harness::{Value, Work};

/// Collective: gives each size's row to `report`. Its time is that of one iteration.
pub fn measure(
    session: &mut Session,
    rivals: &mut Rivals,
    benchmark: &Benchmark,
    mut report: impl FnMut(&mut Session, Row) -> Result,
) -> Result {
    // Other processes cannot map pinned memory.
    let needs_proxy = benchmark.uses_host_memory() && session.world.has_processes();
    let transport = benchmark.options.transport.or(needs_proxy.then_some(Transport::Proxy));
    let communicator = session.connect(Options { transport, ..benchmark.options })?;
    let payloads = session.world.agree(Payloads::new(session, benchmark))?;
    let source = communicator.register(&payloads.source)?;
    let target = communicator.register(&payloads.target)?;
    let is_active = benchmark.is_active(session.world.rank());
    let blocks = if is_active { benchmark.blocks() as usize } else { 0 };
    let grid = communicator.load(communicate::expand, blocks, benchmark.shape)?;

    let done = Cell::new(0);
    for &size in &benchmark.sizes {
        let launch = |iterations: u32| {
            let (bytes, slots) = (size as u64, benchmark.slots(size) as u32);
            let before = done.replace(done.get() + u64::from(iterations));
            let run = Run { bytes, slots, iterations, before };
            // SAFETY: the payload holds a slot, and only the rank's own kernel writes it.
            unsafe { grid.launch((&communicator, &source, &target, &payloads.source, run)) }
        };
        payloads.reset(size)?;
        launch(1)?;
        let mut fault = check(session, benchmark, &communicator, &payloads, size, done.get())?;
        payloads.reset(size)?;
        let (warm_up, timed) = (|| launch(benchmark.warm_up), || launch(benchmark.iterations));
        let timing = time_together(session, Clock::Device(&warm_up), &timed)?;
        fault = fault.or(check(session, benchmark, &communicator, &payloads, size, done.get())?);

        let mut row =
            session.judge(&word(benchmark.name), axes(benchmark, &communicator, size), fault)?;
        let times = session.world.all_gather(&timing.time_us)?;
        if row.status != Status::Wrong && benchmark.rival != Rival::None {
            let rival = rivals.time(
                session,
                benchmark,
                &communicator,
                &payloads,
                [&source, &target],
                size,
            )?;
            (row.peer, row.no_peer) = (rival.clone().ok(), rival.err());
        }
        set_timing(&mut row, benchmark, size, timing, &times);
        report(session, row)?;
    }
    communicator.close()
}

/// Collective.
pub fn time_together(session: &Session, clock: Clock, call: &dyn Fn() -> Result) -> Result<Timing> {
    let slowest = |time| Ok(session.patiently().all_gather(&time)?.into_iter().fold(0.0, f64::max));
    time_in_step(&session.device, clock, call, slowest)
}

/// Collective: what is wrong with this rank's target, signals or counters after so many iterations.
fn check(
    session: &Session,
    benchmark: &Benchmark,
    communicator: &Communicator,
    payloads: &Payloads,
    size: usize,
    iterations: u64,
) -> Result<Option<String>> {
    session.patiently().agree(communicator.sync())?;
    communicator.barrier()?;
    let (shape, rank) = (benchmark.shape, session.world.rank());
    let has_turns = shape.pattern == Pattern::PingPong && !shape.operation.signals();
    let mut fault = payloads.check(size, has_turns.then_some(iterations as u32))?;
    let count_if = |counts: bool| u64::from(counts) * iterations * u64::from(shape.groups());
    let signals = count_if(shape.operation.signals() && benchmark.is_active(rank ^ 1));
    let counts = count_if(shape.operation == Operation::PutCounter && benchmark.is_active(rank));
    for context in 0..benchmark.blocks() {
        let found = (communicator.signal(context, 0)?, communicator.counter(context, 0)?);
        if fault.is_none() && found != (signals, counts) {
            let expected = (signals, counts);
            fault = Some(format!(
                "context {context} has the signal and counter {found:?}, not {expected:?}"
            ));
        }
    }
    Ok(fault)
}

fn set_timing(row: &mut Row, benchmark: &Benchmark, size: usize, timing: Timing, times: &[f64]) {
    let senders = if benchmark.load.is_both_ways { 2 } else { 1 };
    let ways = if benchmark.shape.pattern == Pattern::PingPong { 2 } else { senders };
    let items = ways * benchmark.messages();
    row.work = Some(Work { items, bytes: items * size, ..Work::default() });
    if row.status != Status::Passed {
        row.peer = None;
        return;
    }
    // The harmonic mean, over which both ranks' work gives the sum of their rates.
    let time = senders as f64 / times[..senders].iter().map(|time| time.recip()).sum::<f64>();
    let time = time / f64::from(benchmark.iterations);
    (row.time_us, row.noise, row.samples) = (Some(time), Some(timing.noise), Some(timing.samples));
    row.ratio = row.peer.as_ref().map(|peer| peer.time_us / time);
}

/// The size, the route, and the settings that are not at their defaults.
fn axes(
    benchmark: &Benchmark,
    communicator: &Communicator,
    size: usize,
) -> Vec<(&'static str, Value)> {
    let load = &benchmark.load;
    let count = |count: Option<u32>, default| {
        count.filter(|&it| it != default).map(|it| Value::Count(it.into()))
    };
    let flag = |is_set: bool| is_set.then(|| Value::Word("yes".into()));
    let memory =
        |memory: Option<Memory>| (memory == Some(Memory::Host)).then(|| Value::Word("host".into()));
    let settings = [
        ("gin_op", load.operation.filter(|&it| it != Operation::Put).map(word).map(Value::Word)),
        ("ctas", count(load.blocks, 1)),
        ("threads", count(load.threads, 1)),
        ("scope", load.scope.filter(|&it| it != Scope::Thread).map(word).map(Value::Word)),
        ("gin_tx_depth", count(load.depth, 1024)),
        ("gin_skip_credit_check", flag(load.skips_credit_check)),
        ("gin_strong_signal", flag(load.is_strong)),
        ("gin_bd", flag(load.is_both_ways)),
        ("local_mem_type", memory(load.local_memory)),
        ("remote_mem_type", memory(load.remote_memory)),
        ("system_scope", flag(load.system_scope)),
    ];
    let settings = settings.into_iter().filter_map(|(axis, value)| Some((axis, value?)));
    [("n", Value::Count(size as u64))]
        .into_iter()
        .chain(route_axes(communicator))
        .chain(settings)
        .collect()
}
