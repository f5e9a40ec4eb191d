//! The wire between ranks that are threads of one process.

use super::wire::{Line, Wire};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

type Letter = (usize, Vec<u8>);

pub(super) struct Threads {
    rank: usize,
    ranks: usize,
    /// The ends that are not open yet, by line and rank.
    ends: Arc<Mutex<HashMap<(usize, usize), End>>>,
}

struct End {
    rank: usize,
    outboxes: Vec<Sender<Letter>>,
    inbox: Receiver<Letter>,
}

impl Threads {
    pub fn connect(ranks: usize) -> impl Iterator<Item = Self> {
        let ends = Arc::default();
        (0..ranks).map(move |rank| Self { rank, ranks, ends: Arc::clone(&ends) })
    }
}

impl Wire for Threads {
    fn open(&self, number: usize) -> Box<dyn Line> {
        let mut ends = self.ends.lock();
        if !ends.contains_key(&(number, self.rank)) {
            let (outboxes, inboxes): (Vec<_>, Vec<_>) = (0..self.ranks).map(|_| channel()).unzip();
            for (rank, inbox) in inboxes.into_iter().enumerate() {
                ends.insert((number, rank), End { rank, outboxes: outboxes.clone(), inbox });
            }
        }
        Box::new(ends.remove(&(number, self.rank)).expect("the first rank to come makes all ends"))
    }
}

impl Line for End {
    fn send(&mut self, to: usize, message: Vec<u8>) {
        // A rank that has left shows in the answer that never comes.
        let _ = self.outboxes[to].send((self.rank, message));
    }

    fn receive(&mut self) -> Option<Letter> {
        self.inbox.try_recv().ok()
    }
}
