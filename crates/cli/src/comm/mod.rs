//! `comm`: benchmarks and checks of the puts, gets and signals that kernels issue.

mod benchmark;
mod checks;
mod flags;
#[allow(clippy::collapsible_if, reason = "a comptime condition cannot be joined with another")]
mod kernels;
mod measure;
mod payload;
mod rivals;
mod scoreboard;
mod session;
mod table;

pub use flags::Arguments;

use crate::word;
use benchmark::Benchmark;
use checks::Ordering;
use flags::{Load, Name, Rival};
use session::Session;
use warpsmith::comm::{Transport, World};
use warpsmith::{Result, require};
use warpsmith_harness::Exit;

enum Task {
    Benchmark(Box<Benchmark>),
    Scoreboard,
    Verify,
    Ordering(Ordering),
    LostPeer,
}

pub fn run(arguments: &Arguments) -> Result<Exit> {
    let transport = arguments.transport.map(Transport::from);
    let task = task(arguments, transport)?;
    let exits = World::run(arguments.ranks.unwrap_or(2), |world| {
        check_world(world, arguments)?;
        let mut session = Session::open(world, arguments)?;
        if world.has_processes()
            && std::thread::available_parallelism().is_ok_and(|cores| cores.get() < 2)
        {
            session.say(
                "A rank has one core, which its proxy must share: start with `--bind-to none`.",
            );
        }
        match &task {
            Task::Benchmark(benchmark) => run_benchmark(&mut session, benchmark),
            Task::Scoreboard => scoreboard::run(&mut session),
            Task::Verify => checks::verify(&mut session, transport),
            Task::Ordering(ordering) => ordering.run(&mut session, transport),
            Task::LostPeer => checks::lose_peer(&mut session, transport, arguments.deadline),
        }?;
        session.finish(!matches!(task, Task::Benchmark(_)))
    })?;
    Ok(exits.into_iter().max().unwrap_or(Exit::Fine))
}

fn task(arguments: &Arguments, transport: Option<Transport>) -> Result<Task> {
    let (name, load) = (arguments.name, &arguments.load);
    require!(arguments.ranks.is_none() || name == Name::Verify, "--ranks is for `verify`");
    let task = match name {
        Name::Scoreboard => Task::Scoreboard,
        Name::Verify => Task::Verify,
        Name::LostPeer => Task::LostPeer,
        Name::Ordering => return Ordering::new(load).map(Task::Ordering),
        _ => return Benchmark::new(name, load, transport).map(|it| Task::Benchmark(Box::new(it))),
    };
    require!(*load == Load::default(), "`{}` takes none of the benchmarks' flags", word(name));
    require!(
        transport.is_none() || name != Name::Scoreboard,
        "`scoreboard` chooses its transports"
    );
    Ok(task)
}

fn check_world(world: &World, arguments: &Arguments) -> Result {
    let (name, ranks) = (word(arguments.name), world.ranks());
    require!(ranks == 2 || arguments.name == Name::Verify, "`{name}` needs 2 ranks, not {ranks}");
    if world.has_processes() {
        require!(arguments.ranks.is_none(), "the launcher sets the ranks; leave out --ranks");
        let needs_threads =
            arguments.name == Name::Scoreboard || arguments.load.peer == Some(Rival::Nvshmem);
        require!(!needs_threads, "NVSHMEM runs as one process here; start this without a launcher");
    }
    Ok(())
}

fn run_benchmark(session: &mut Session, benchmark: &Benchmark) -> Result {
    let mut is_first = true;
    measure::measure(session, &mut Default::default(), benchmark, |session, row| {
        if std::mem::take(&mut is_first) {
            session.say(table::heading(benchmark, &row));
        }
        session.say(table::row(benchmark, &row));
        session.record(row)
    })
}
