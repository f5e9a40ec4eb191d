//! Runs that prove the calls right, and time nothing.

mod lost_peer;
mod ordering;
mod rules;
mod transfers;

pub use lost_peer::lose_peer;
pub use ordering::Ordering;

use super::session::{Session, route_axes};
use warpsmith::Result;
use warpsmith::comm::{Communicator, Group, Options, Transport};
use warpsmith::launch::Specialization;
use warpsmith_harness::Value;

/// A kernel's block size, and who makes its calls together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Team {
    threads: u32,
    group: Group,
}

impl Specialization for Team {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }
}

impl Team {
    fn members(self) -> u32 {
        match self.group {
            Group::Thread => 1,
            Group::Warp => super::benchmark::LANES,
            Group::Block => self.threads,
        }
    }

    fn axis(self) -> (&'static str, Value) {
        ("scope", Value::Word(format!("{:?}", self.group).to_lowercase()))
    }
}

/// Collective: what is wrong on this rank. Each gets a new communicator.
type Check = fn(&Session, &Communicator, Team) -> Result<Option<String>>;

const CHECKS: [(&str, Check); 5] = [
    ("put", transfers::puts),
    ("get", transfers::gets),
    ("values", rules::values),
    ("barrier", rules::barriers),
    ("refusals", rules::refusals),
];

/// Without a `transport`, on the default one and by proxy.
pub fn verify(session: &mut Session, transport: Option<Transport>) -> Result {
    let transports = transport.map_or(vec![None, Some(Transport::Proxy)], |one| vec![Some(one)]);
    for transport in transports {
        // A short ring, so that credits run out.
        let options = Options { transport, ring_depth: 8, barriers: 2, ..Options::default() };
        for group in [Group::Thread, Group::Warp, Group::Block] {
            for (name, check) in CHECKS {
                let (communicator, team) = (session.connect(options)?, Team { threads: 64, group });
                let fault = check(session, &communicator, team)?;
                let axes = [("check", Value::Word(name.into())), team.axis()].into_iter();
                let row = session.judge(
                    "comm_verify",
                    axes.chain(route_axes(&communicator)).collect(),
                    fault,
                )?;
                session.record(row)?;
                communicator.close()?;
            }
        }
    }
    Ok(())
}
