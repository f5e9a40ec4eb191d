//! The benchmarks' kernels. Each block has its own context, and uses its signal 0 and counter 0.

use super::benchmark::{Pattern, Shape};
use super::flags::Operation;
use warpsmith::comm::{Context, Group, Link, Linked, Place, Then, Window};
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::kernel::warp_index;
use warpsmith::launch::Block;

/// One launch of a benchmark.
#[derive(CubeType)]
pub struct Run {
    pub bytes: u64,
    pub slots: u32,
    pub iterations: u32,
    /// The iterations of earlier launches, and so how often signals and counters have gone up.
    pub before: u64,
}

warpsmith::parameter_struct!(RunExpand { bytes, slots, iterations, before });

impl warpsmith::launch::Argument<'_, &'static RunExpand> for Run {
    fn push(self, arguments: &mut warpsmith::launch::Arguments) {
        let words = [self.bytes, self.slots.into(), self.iterations.into(), self.before];
        words.into_iter().for_each(|word| arguments.scalar(word));
    }
}

/// `payload` is this rank's part of `source`.
#[cube]
pub fn communicate(
    link: &Link,
    source: &Window,
    target: &Window,
    payload: &mut [u32],
    run: &Run,
    #[comptime] linked: Linked<Shape>,
) {
    let shape = comptime!(linked.own);
    let (context, peer) = (link.open(CUBE_POS_X), link.peer(link.rank() ^ 1));
    let offset = (group_number(shape) % run.slots) as u64 * run.bytes;
    let mut ends = Sequence::<Place>::new();
    if comptime!(shape.operation == Operation::Get) {
        ends.push(target.own(offset));
        ends.push(source.at(&peer, offset));
    } else {
        ends.push(target.at(&peer, offset));
        ends.push(source.own(offset));
    }
    let sender = Sender { context, peer, to: ends[0usize], from: ends[1usize], bytes: run.bytes };
    if comptime!(shape.pattern == Pattern::PingPong) {
        rally(&sender, &target.own(run.bytes - 4), payload, run, link.rank() == 1, shape);
    } else {
        stream(&sender, run, shape);
    }
}

#[cube]
fn group_number(#[comptime] shape: Shape) -> u32 {
    if comptime!(shape.group == Group::Thread) {
        UNIT_POS_X
    } else if comptime!(shape.group == Group::Warp) {
        CUBE_POS_X * comptime!(shape.groups()) + warp_index()
    } else {
        CUBE_POS_X
    }
}

#[derive(CubeType)]
struct Sender {
    context: Context,
    peer: warpsmith::comm::Peer,
    to: Place,
    from: Place,
    bytes: u64,
}

#[cube]
impl Sender {
    fn issue(&self, #[comptime] shape: Shape) {
        if comptime!(shape.operation == Operation::Get) {
            self.context.get(&self.to, &self.from, self.bytes, shape.group);
        } else if comptime!(shape.is_strong) {
            self.send(&Then::strong_signal(0u32, 1u64), shape);
        } else if comptime!(shape.operation.signals()) {
            self.send(&Then::weak_signal(0u32, 1u64), shape);
        } else if comptime!(shape.operation == Operation::PutCounter) {
            self.send(&Then::nothing().and_count(0u32), shape);
        } else {
            self.send(&Then::nothing(), shape);
        }
    }

    fn send(&self, then: &Then, #[comptime] shape: Shape) {
        if comptime!(shape.operation == Operation::Signal) {
            self.context.signal(&self.peer, then, shape.group);
        } else {
            self.context.put(&self.to, &self.from, self.bytes, then, shape.group);
        }
    }
}

#[cube]
fn stream(sender: &Sender, run: &Run, #[comptime] shape: Shape) {
    let context = &sender.context;
    for iteration in 0..run.iterations {
        sender.issue(shape);
        let mut is_alive = true;
        if comptime!(shape.pattern == Pattern::Ping && shape.operation == Operation::PutCounter) {
            is_alive =
                context.wait_for_counter(0u32, run.before + iteration as u64 + 1, shape.group);
        } else if comptime!(shape.pattern == Pattern::Ping || shape.flush_every == Some(1)) {
            is_alive = context.flush(comptime!(if shape.groups() == 1 {
                shape.group
            } else {
                Group::Block
            }));
        } else if comptime!(shape.flush_every.is_some()) {
            if (iteration + 1) % comptime!(shape.flush_every.unwrap_or(2)) == 0 {
                is_alive = context.flush(Group::Block);
            }
        } else {
            sync_cube();
        }
        if !is_alive {
            break;
        }
    }
    context.flush(Group::Block);
}

/// Without signals, a turn shows in the last word of the payload, which arrives at `last`.
#[cube]
fn rally(
    sender: &Sender,
    last: &Place,
    payload: &mut [u32],
    run: &Run,
    serves: bool,
    #[comptime] shape: Shape,
) {
    let (last_turn, mut turn) = (run.before + run.iterations as u64, run.before);
    let mut is_alive = true;
    while is_alive & (turn != last_turn) {
        if !serves | (turn != run.before) {
            is_alive = wait_for_turn(&sender.context, last, turn + !serves as u64, shape);
        }
        turn += 1;
        if comptime!(!shape.operation.signals()) {
            if UNIT_POS_X == 0 {
                payload[run.bytes as usize / 4 - 1] = turn as u32;
            }
        }
        sender.issue(shape);
    }
    if is_alive & serves & (run.iterations != 0) {
        wait_for_turn(&sender.context, last, last_turn, shape);
    }
    sender.context.flush(shape.group);
}

#[cube]
fn wait_for_turn(context: &Context, last: &Place, turn: u64, #[comptime] shape: Shape) -> bool {
    if comptime!(shape.operation.signals()) {
        context.wait_for_signal(0u32, turn, shape.group)
    } else {
        context.wait_for_value(last, turn as u32, shape.group)
    }
}

/// Stands for the kernel that must end before the host can send what it made.
#[cube]
pub fn end(_nothing: u32, #[comptime] _block: Block) {}
