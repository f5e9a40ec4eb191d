//! Values, signals that wrap, barriers, and calls that must be refused.

use super::super::session::{Session, difference};
use super::Team;
use warpsmith::comm::{Communicator, Link, Linked, Then, Window};
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::kernel::{Fault, instructions::by_value};
use warpsmith::{Error, Result};

/// Both of its highest bits are set, which a proxy's request keeps apart from the others.
const VALUE: u64 = 0xf1e2_d3c4_b5a6_9788;
const ROUNDS: u64 = 200;

/// One group, in a block of its size.
fn alone(team: Team) -> Team {
    Team { threads: team.members(), ..team }
}

pub fn values(
    session: &Session,
    communicator: &Communicator,
    team: Team,
) -> Result<Option<String>> {
    let (words, seen) = (session.device.upload(&[0u64; 4])?, session.device.upload(&[1u64; 8])?);
    let window = communicator.register(&words)?;
    let grid = communicator.load(put_values::expand, 1, alone(team))?;
    // SAFETY: the kernel indexes 4 words and 8.
    unsafe { grid.launch((communicator, &window, &words, &seen)) }?;
    communicator.barrier()?;
    let expected = [3, 1, 0, 0, 0x8800, 0x9788_0000, VALUE << 32, VALUE];
    Ok(difference("what was seen", &session.device.download(&seen)?, &expected))
}

#[cube]
fn put_values(
    link: &Link,
    window: &Window,
    words: &[u64],
    seen: &mut [u64],
    #[comptime] linked: Linked<Team>,
) {
    let group = comptime!(linked.own.group);
    let (context, next) = (link.open(1u32), link.peer((link.rank() + 1) % link.ranks()));
    let (start, nothing) = (window.at(&next, 0u64), Then::nothing());
    context.put_value(&start.plus(1u64), VALUE, 1u32, &nothing, group);
    context.put_value(&start.plus(10u64), VALUE, 2u32, &nothing, group);
    // Two additions that pass the end of the signal's range: 2^64 - 2, and 5.
    context.put_value(
        &start.plus(20u64),
        VALUE,
        4u32,
        &Then::weak_signal(0u32, comptime!(u64::MAX - 1)),
        group,
    );
    context.put_value(&start.plus(24u64), VALUE, 8u32, &nothing.and_count(0u32), group);
    context.signal(&next, &Then::strong_signal(0u32, 5u64), group);
    context.wait_for_signal(0u32, 3u64, group);
    context.wait_for_counter(0u32, 1u64, group);
    if UNIT_POS_X == 0 {
        for word in 0..words.len() {
            seen[4 + word] = by_value::<u64>(words[word]);
        }
        seen[0] = context.read_signal(0u32);
        seen[1] = context.read_counter(0u32);
        context.reset_signal(0u32);
        context.reset_counter(0u32);
        seen[2] = context.read_signal(0u32);
        seen[3] = context.read_counter(0u32);
    }
}

pub fn barriers(
    session: &Session,
    communicator: &Communicator,
    team: Team,
) -> Result<Option<String>> {
    let ranks = session.world.ranks();
    let (words, hits) =
        (session.device.upload(&vec![0u64; ranks])?, session.device.upload(&[0u64])?);
    let window = communicator.register(&words)?;
    let grid = communicator.load(meet_in_rounds::expand, 1, alone(team))?;
    // SAFETY: there is a word for each rank, and barriers part the puts from the reads.
    unsafe { grid.launch((communicator, &window, &words, &hits)) }?;
    communicator.barrier()?;
    Ok(difference("the fresh words", &session.device.download(&hits)?, &[ROUNDS * ranks as u64]))
}

/// In each round every rank puts the round's number to all, with no signal.
#[cube]
fn meet_in_rounds(
    link: &Link,
    window: &Window,
    words: &[u64],
    hits: &mut [u64],
    #[comptime] linked: Linked<Team>,
) {
    let (context, group) = (link.open(0u32), comptime!(linked.own.group));
    for round in 0..ROUNDS {
        for rank in 0..link.ranks() {
            let place = window.at(&link.peer(rank), link.rank() as u64 * 8);
            context.put_value(&place, round + 1, 8u32, &Then::nothing(), group);
        }
        context.barrier(1u32, group);
        if UNIT_POS_X == CUBE_DIM_X - 1 {
            for rank in 0..link.ranks() {
                hits[0] += (words[rank as usize] == round + 1) as u64;
            }
        }
        if !context.barrier(1u32, group) {
            break;
        }
    }
}

pub fn refusals(
    session: &Session,
    communicator: &Communicator,
    team: Team,
) -> Result<Option<String>> {
    let contents: Vec<u8> = (0..=255).collect();
    let bytes = session.device.upload(&contents)?;
    let window = communicator.register(&*bytes.slice(64..128)?)?;
    let grid = communicator.load(go_astray::expand, 1, alone(team))?;
    let (next, far) = (((session.world.rank() + 1) % session.world.ranks()) as u32, u64::MAX - 7);
    let cases = [
        (0, next, 0, [33, 0, 32], Fault::OutsideWindow),
        (0, next, 0, [0, 57, 8], Fault::OutsideWindow),
        (0, next, 0, [far, 0, 16], Fault::OutsideWindow),
        (0, next, 0, [16, 16, far], Fault::OutsideWindow),
        (0, session.world.ranks() as u32, 0, [0, 8, 8], Fault::NoSuchChannel),
        (4, next, 0, [0, 8, 8], Fault::NoSuchChannel),
        (0, next, 16, [0, 8, 8], Fault::NoSuchChannel),
    ];
    let mut fault = None;
    for (number, (context, rank, signal, [to, from, len], expected)) in
        cases.into_iter().enumerate()
    {
        // SAFETY: the kernel indexes nothing.
        unsafe {
            grid.launch((communicator, &window, context as u32, rank, signal as u32, to, from, len))
        }?;
        let outcome = communicator.sync();
        if !matches!(outcome, Err(Error::Fault(found)) if found == expected) {
            fault.get_or_insert(format!("case {number} gave {outcome:?}, not {expected:?}"));
        }
    }
    communicator.barrier()?;
    let signals = difference("the signal", &[communicator.signal(0, 0)?], &[0]);
    Ok(fault.or(signals).or(difference("the buffer", &session.device.download(&bytes)?, &contents)))
}

#[cube]
#[allow(clippy::too_many_arguments, reason = "each can be wrong in its own way")]
fn go_astray(
    link: &Link,
    window: &Window,
    context: u32,
    rank: u32,
    signal: u32,
    to: u64,
    from: u64,
    bytes: u64,
    #[comptime] linked: Linked<Team>,
) {
    let (target, then) = (window.at(&link.peer(rank), to), Then::weak_signal(signal, 1u64));
    link.open(context).put(&target, &window.own(from), bytes, &then, comptime!(linked.own.group));
}
