//! A rank that dies while the other's kernel waits for it.

use super::super::session::{Session, route_axes};
use std::time::{Duration, Instant};
use warpsmith::Result;
use warpsmith::comm::{Group, Link, Linked, Options, Then, Transport};
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::launch::Block;

const DEADLINE: Duration = Duration::from_secs(2);
/// For the rounds before the death, the launch and the sync.
const GRACE: Duration = Duration::from_secs(1);
const ROUNDS_ALIVE: u32 = 10;

pub fn lose_peer(
    session: &mut Session,
    transport: Option<Transport>,
    deadline: Option<Duration>,
) -> Result {
    let deadline = deadline.unwrap_or(DEADLINE);
    session.world = session.world.with_deadline(deadline);
    let communicator = session.connect(Options { transport, ..Options::default() })?;
    let grid = communicator.load(answer::expand, 1, Block(1))?;
    let (survives, start) = (session.world.rank() == 0, Instant::now());
    // SAFETY: the kernel indexes nothing.
    unsafe { grid.launch((&communicator, if survives { u32::MAX } else { ROUNDS_ALIVE })) }?;
    let outcome = communicator.sync();
    if !survives {
        if session.world.has_processes() && session.runs_kernels() {
            std::process::abort();
        }
        return outcome;
    }
    let waited = start.elapsed();
    let fault = match outcome {
        Ok(()) => Some("the kernel ended without an error".into()),
        Err(error) => {
            session.say(format!("After {waited:.2?}, with a deadline of {deadline:?}: {error}"));
            (waited > deadline.saturating_add(GRACE)).then(|| "the error came too late".into())
        }
    };
    session.record(session.row("comm_lost_peer", route_axes(&communicator).into(), fault))
}

#[cube]
fn answer(link: &Link, rounds: u32, #[comptime] _block: Linked<Block>) {
    let (context, peer) = (link.open(0u32), link.peer(link.rank() ^ 1));
    for round in 0..rounds {
        context.signal(&peer, &Then::weak_signal(0u32, 1u64), Group::Thread);
        if !context.wait_for_signal(0u32, round as u64 + 1, Group::Thread) {
            break;
        }
    }
}
