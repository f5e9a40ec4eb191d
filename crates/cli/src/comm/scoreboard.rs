//! The cases that have a speed target on one H100.

use super::benchmark::Benchmark;
use super::flags::{Load, Name, Operation, Rival, Scope};
use super::measure::measure;
use super::rivals::Rivals;
use super::session::Session;
use warpsmith::Result;
use warpsmith::comm::Transport::{self, Direct, Proxy};

const WINDOW_BYTES: usize = 4 << 20;

/// The must and the goal.
enum Target {
    /// Times, which a row restates as ratios to its peer.
    Microseconds(f64, f64),
    Ratio(f64, f64),
}

fn cases() -> Vec<(Name, Transport, Load, Target)> {
    // One size, in windows that suit all cases.
    let sized = |size| Load {
        minbytes: Some(size),
        maxbytes: Some(WINDOW_BYTES),
        step: Some(WINDOW_BYTES),
        ..Load::default()
    };
    let signalled = |size| Load { operation: Some(Operation::PutSignal), ..sized(size) };
    let alone = |size| Load { peer: Some(Rival::Nvshmem), ..signalled(size) };
    let shared_by = |blocks: u32| Load {
        blocks: Some(blocks),
        threads: Some(1024),
        scope: Some(Scope::Block),
        peer: Some(Rival::Nvshmem),
        ..sized(WINDOW_BYTES / blocks as usize)
    };
    let system = Load { system_scope: true, ..signalled(8) };
    vec![
        (Name::PutPingPong, Direct, signalled(8), Target::Microseconds(1.6, 1.3)),
        (Name::PutPingPong, Direct, system, Target::Microseconds(2.4, 2.0)),
        (Name::SignalPingPong, Proxy, Load::default(), Target::Microseconds(10.0, 7.5)),
        (Name::PutPing, Direct, alone(8), Target::Ratio(1.0, 2.0)),
        (Name::PutPing, Direct, alone(1 << 10), Target::Ratio(2.0, 4.0)),
        (Name::PutPing, Direct, alone(64 << 10), Target::Ratio(8.0, 50.0)),
        (Name::PutBandwidth, Direct, shared_by(1), Target::Ratio(1.0, 1.7)),
        (Name::PutBandwidth, Direct, shared_by(32), Target::Ratio(1.0, 1.7)),
    ]
}

pub fn run(session: &mut Session) -> Result {
    let mut rivals = Rivals::default();
    for (name, transport, load, target) in cases() {
        let benchmark = Benchmark::new(name, &load, Some(transport))?;
        measure(session, &mut rivals, &benchmark, |session, mut row| {
            let ratios = row.peer.as_ref().map(|peer| match target {
                Target::Microseconds(must, goal) => [must, goal].map(|time| peer.time_us / time),
                Target::Ratio(must, goal) => [must, goal],
            });
            [row.must, row.goal] =
                [0, 1].map(|which| Some((ratios?[which] * 100.0).ceil() / 100.0));
            session.record(row)
        })?;
    }
    Ok(())
}
