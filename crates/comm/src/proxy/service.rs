//! The proxy's work: turning requests into messages, and other ranks' messages into writes.
//!
//! A context's requests are sent in the order of their tickets, a line keeps that order, and the
//! receiver finishes each write before it reads on. So every signal is strong.

use super::Control;
use super::message::{CREDIT, FENCE, Header, READ, REPLY, WRITE};
use super::windows::{CHUNK, Windows};
use crate::request::{GET, PUT, Request};
use crate::world::Line;
use std::collections::VecDeque;
use std::sync::{Arc, atomic::Ordering};
use warpsmith_runtime::{Error, Result, require};

/// The most that may be on its way to one rank, so that a slow receiver holds up the ring instead of
/// filling the host's memory. A message counts as its bytes plus [`OVERHEAD`].
pub(super) const BUDGET: usize = 8 << 20;
const OVERHEAD: usize = 8 << 10;
/// The most messages that one turn takes in, so that the rings get theirs.
const INTAKE: usize = 16;

pub(super) struct Service {
    control: Arc<Control>,
    windows: Windows,
    line: Box<dyn Line>,
    queues: Vec<Queue>,
    peers: Vec<Peer>,
}

/// Our side of a context's ring.
#[derive(Default)]
struct Queue {
    /// The ticket of the request to send next, and how many of its bytes were sent.
    next: u64,
    sent: u64,
    /// The tickets of the gets that have not landed, oldest first.
    open_gets: VecDeque<u64>,
}

#[derive(Default)]
struct Peer {
    /// What we have spent of our budget there, and what it has spent here since our last credit.
    spent: usize,
    owed: usize,
    reads: VecDeque<Read>,
    fences: u64,
}

/// Where the reply to a `READ` goes.
struct Read {
    window: u32,
    offset: u64,
    /// The context and ticket of the get that it ends.
    ends: Option<(u32, u64)>,
}

impl Service {
    pub fn new(control: Arc<Control>, windows: Windows, line: Box<dyn Line>) -> Self {
        let queues = (0..control.layout.options.contexts).map(|context| Queue {
            next: control.ring(context).done.load(Ordering::Relaxed),
            ..Queue::default()
        });
        let peers = (0..control.layout.ranks).map(|_| Peer::default()).collect();
        Self { queues: queues.collect(), control, windows, line, peers }
    }

    /// Does what can be done without waiting, and says whether there was anything.
    pub fn turn(&mut self) -> Result<bool> {
        let mut has_worked = false;
        for context in 0..self.queues.len() as u32 {
            has_worked |= self.send_next(context)?;
        }
        for _ in 0..INTAKE {
            let Some((from, message)) = self.line.receive() else { break };
            self.take_in(from, &message)?;
            has_worked = true;
        }
        Ok(has_worked)
    }

    /// Sends every rank a fence if all requests so far are done, and says whether they are.
    pub fn try_fence(&mut self) -> bool {
        let is_idle = self.queues.iter().zip(0..).all(|(queue, context)| {
            queue.open_gets.is_empty() && self.control.ring(context).read(queue.next).is_none()
        });
        if is_idle {
            (0..self.peers.len()).for_each(|to| self.line.send(to, Header::new(FENCE, 0).begin(0)));
        }
        is_idle
    }

    /// How many fences have come from all ranks.
    pub fn fences(&self) -> u64 {
        self.peers.iter().map(|peer| peer.fences).min().unwrap_or(0)
    }

    /// Sends one chunk of the context's next request, if there is one and the budget allows.
    fn send_next(&mut self, context: u32) -> Result<bool> {
        let queue = &mut self.queues[context as usize];
        let Some(request) = self.control.ring(context).read(queue.next) else {
            return Ok(false);
        };
        let request = Request::from_words(request);
        let no_rank = || Error::InvalidArgument(format!("there is no rank {}", request.peer));
        let peer = self.peers.get_mut(request.peer as usize).ok_or_else(no_rank)?;
        if peer.spent >= BUDGET {
            return Ok(false);
        }
        let len = request.bytes.saturating_sub(queue.sent).min(CHUNK as u64);
        let is_last = queue.sent + len >= request.bytes;
        let (window, offset) = (request.remote_window, request.remote_offset + queue.sent);
        let mut header = Header { window, offset, context, ..Header::new(WRITE, request.amount) };
        if is_last {
            header.signal = request.signal;
        }
        let (window, offset) =
            (request.local_window, request.local_offset.wrapping_add(queue.sent));
        let message = if request.kind == GET {
            peer.reads.push_back(Read {
                window,
                offset,
                ends: is_last.then_some((context, queue.next)),
            });
            queue.open_gets.extend(is_last.then_some(queue.next));
            Header { kind: READ, amount: len, ..header }.begin(0)
        } else {
            let mut message = header.begin(len as usize);
            if request.kind == PUT {
                self.windows.read(window, offset, len as usize, &mut message)?;
            } else {
                require!(len <= 8, "a value has at most 8 bytes, not {}", request.bytes);
                message.extend(&request.local_offset.to_le_bytes()[..len as usize]);
            }
            message
        };
        self.line.send(request.peer as usize, message);
        peer.spent += len as usize + OVERHEAD;
        queue.sent += len;
        if is_last {
            (queue.next, queue.sent) = (queue.next.wrapping_add(1), 0);
            self.control.add(context, request.counter, 1)?;
            self.publish_done(context);
        }
        Ok(true)
    }

    fn take_in(&mut self, from: usize, message: &[u8]) -> Result {
        let ((header, bytes), peer) = (Header::split(message), &mut self.peers[from]);
        match header.kind {
            WRITE => {
                if !bytes.is_empty() {
                    self.windows.write(header.window, header.offset, bytes)?;
                }
                self.control.add(header.context, header.signal, header.amount)?;
                peer.owed += bytes.len() + OVERHEAD;
                if peer.owed >= BUDGET / 4 {
                    let owed = std::mem::take(&mut peer.owed);
                    self.line.send(from, Header::new(CREDIT, owed as u64).begin(0));
                }
            }
            READ => {
                let len = header.amount as usize;
                let mut reply = Header::new(REPLY, 0).begin(len);
                self.windows.read(header.window, header.offset, len, &mut reply)?;
                self.line.send(from, reply);
            }
            REPLY => {
                let read = peer.reads.pop_front().expect("a reply follows its request");
                self.windows.write(read.window, read.offset, bytes)?;
                peer.spent -= bytes.len() + OVERHEAD;
                if let Some((context, ticket)) = read.ends {
                    let open = &mut self.queues[context as usize].open_gets;
                    open.remove(open.iter().position(|&get| get == ticket).unwrap_or(usize::MAX));
                    self.publish_done(context);
                }
            }
            CREDIT => peer.spent -= header.amount as usize,
            _ => peer.fences += 1,
        }
        Ok(())
    }

    /// A put is done once its source was read, and a get once it has landed.
    fn publish_done(&self, context: u32) {
        let queue = &self.queues[context as usize];
        self.control.ring(context).finish_before(*queue.open_gets.front().unwrap_or(&queue.next));
    }
}
