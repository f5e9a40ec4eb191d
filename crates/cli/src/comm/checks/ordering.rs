//! A long stream of puts, each followed by a strong signal, whose receiver checks every word.

use super::super::benchmark::group_of;
use super::super::flags::Load;
use super::super::session::{Session, route_axes};
use super::Team;
use warpsmith::comm::{Link, Linked, Options, Then, Transport, Window};
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::{Result, require};
use warpsmith_harness::Value;

/// The messages that may be under way. A slot is used again, so a stale payload is an earlier one.
const SLOTS: u32 = 64;
const MAX_BYTES: usize = 16 << 20;

pub struct Ordering {
    team: Team,
    words: usize,
    messages: Option<u32>,
    system_scope: bool,
}

impl Ordering {
    pub fn new(load: &Load) -> Result<Self> {
        let Load { minbytes, iters, threads, scope, system_scope, .. } = *load;
        let understood = Load { minbytes, iters, threads, scope, system_scope, ..Load::default() };
        require!(
            *load == understood,
            "`ordering` takes only -b, -n, -t, --scope and --system-scope"
        );
        let (threads, bytes) = (threads.unwrap_or(1), minbytes.unwrap_or(64));
        let team = Team { threads, group: group_of(scope, threads)? };
        require!(team.members() == threads, "`ordering` needs -t 1, or one --scope of threads");
        let is_fit = bytes.is_multiple_of(4) && (4..=MAX_BYTES).contains(&bytes);
        require!(is_fit, "-b must be a multiple of 4 from 4 to {MAX_BYTES}, not {bytes}");
        require!(iters != Some(0), "-n must be positive");
        Ok(Self { team, words: bytes / 4, messages: iters, system_scope })
    }

    pub fn run(&self, session: &mut Session, transport: Option<Transport>) -> Result {
        let (device, system_scope) = (&session.device, self.system_scope);
        let communicator =
            session.connect(Options { transport, system_scope, ..Options::default() })?;
        let is_direct = communicator.transport(session.world.rank() ^ 1) == Some(Transport::Direct);
        let messages = self.messages.unwrap_or(if is_direct { 10_000_000 } else { 1_000_000 });
        let slots = device.upload(&vec![0u32; SLOTS as usize * self.words])?;
        let fresh = device.upload(&vec![0u64; self.team.threads as usize])?;
        let window = communicator.register(&slots)?;
        let grid = communicator.load(send_in_order::expand, 1, self.team)?;
        // SAFETY: there are that many slots and counts, and signals part a slot's writes from its reads.
        unsafe {
            grid.launch((&communicator, &window, &slots, &fresh, self.words as u32, messages))
        }?;
        communicator.barrier()?;

        let (fresh, all) =
            (device.download(&fresh)?.iter().sum::<u64>(), u64::from(messages) * self.words as u64);
        let is_stale = session.world.rank() == 1 && fresh != all;
        let fault = is_stale.then(|| format!("{} of {all} words were stale", all - fresh));
        let sizes = [("messages", messages.into()), ("n", self.words as u64 * 4)];
        let axes = sizes
            .map(|(axis, count)| (axis, Value::Count(count)))
            .into_iter()
            .chain([self.team.axis()]);
        let row = session.judge(
            "comm_ordering",
            axes.chain(route_axes(&communicator)).collect(),
            fault,
        )?;
        session.record(row)?;
        communicator.close()
    }
}

/// Rank 0 sends. Rank 1 counts, for each of its threads, the words that are this message's.
#[cube]
fn send_in_order(
    link: &Link,
    window: &Window,
    slots: &mut [u32],
    fresh: &mut [u64],
    words: u32,
    messages: u32,
    #[comptime] linked: Linked<Team>,
) {
    let group = comptime!(linked.own.group);
    let (context, peer) = (link.open(0u32), link.peer(link.rank() ^ 1));
    let (theirs, sends) = (window.at(&peer, 0u64), link.rank() == 0);
    let mut count = 0u64;
    for message in 0..messages {
        // The sender needs the slot's last message to have been read, and the receiver this one sent.
        let least = message as u64 + 1 - select(sends, comptime!(SLOTS as u64), 0u64);
        if !context.wait_for_signal(0u32, least, group) {
            break;
        }
        let first = (message % SLOTS) as usize * words as usize;
        for word in range_stepped(UNIT_POS_X, words, CUBE_DIM_X) {
            let (index, content) = (first + word as usize, (message + 1) * 0x9e37_79b1u32 + word);
            if sends {
                slots[index] = content;
            } else {
                count += (slots[index] == content) as u64;
            }
        }
        if sends {
            let (offset, bytes) = (first as u64 * 4, words as u64 * 4);
            context.put(&theirs.plus(offset), &window.own(offset), bytes, &Then::nothing(), group);
        }
        context.signal(&peer, &Then::strong_signal(0u32, 1u64), group);
    }
    fresh[UNIT_POS_X as usize] = count;
}
