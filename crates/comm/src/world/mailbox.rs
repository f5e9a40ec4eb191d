//! One rank's messages to and from the other ranks' host code.

use super::wire::Line;
use crate::backoff::Backoff;
use std::{collections::VecDeque, time::Duration};
use warpsmith_runtime::{Error, Result};

/// A message ends with the name of the step that it belongs to, and the length of that name. So
/// ranks that are out of step get an error, not each other's data. An empty message is a farewell.
pub(super) struct Mailbox {
    line: Box<dyn Line>,
    /// By sender.
    unread: Vec<VecDeque<Vec<u8>>>,
    /// Set once a rank has passed a deadline. Nothing waits after that.
    pub loss: Option<Error>,
}

impl Mailbox {
    pub fn new(line: Box<dyn Line>, ranks: usize) -> Self {
        Self { line, unread: vec![VecDeque::new(); ranks], loss: None }
    }

    pub fn send(&mut self, to: usize, step: &'static str, mut bytes: Vec<u8>) {
        bytes.extend(step.bytes().chain([step.len() as u8]));
        self.line.send(to, bytes);
    }

    pub fn receive(&mut self, from: usize, step: &str, deadline: Duration) -> Result<Vec<u8>> {
        self.wait_for(from, deadline, |unread| !unread.is_empty())?;
        let Some(mut bytes) = self.unread[from].pop_front_if(|bytes| !bytes.is_empty()) else {
            return Err(Error::Unavailable(format!("rank {from} has left")));
        };
        let len = usize::from(bytes.pop().unwrap_or_default());
        let theirs = bytes.split_off(bytes.len() - len);
        if theirs != step.as_bytes() {
            let theirs = String::from_utf8_lossy(&theirs);
            return Err(Error::InvalidArgument(format!(
                "the ranks are out of step: rank {from} is in `{theirs}`, and this one in `{step}`"
            )));
        }
        Ok(bytes)
    }

    pub fn say_farewell(&mut self) {
        (0..self.unread.len()).for_each(|to| self.line.send(to, Vec::new()));
    }

    pub fn wait_for_farewells(&mut self, deadline: Duration) -> Result {
        let has_left = |unread: &VecDeque<Vec<u8>>| unread.back().is_some_and(Vec::is_empty);
        (0..self.unread.len()).try_for_each(|from| self.wait_for(from, deadline, has_left))
    }

    fn wait_for(
        &mut self,
        from: usize,
        deadline: Duration,
        is_there: impl Fn(&VecDeque<Vec<u8>>) -> bool,
    ) -> Result {
        let mut backoff = Backoff::default();
        while self.loss.is_none() && !is_there(&self.unread[from]) {
            if let Some((sender, bytes)) = self.line.receive() {
                self.unread[sender].push_back(bytes);
            } else if backoff.pause() > deadline {
                self.loss = Some(Error::Unavailable(format!(
                    "rank {from} did not answer within the deadline of {deadline:?}"
                )));
            }
        }
        self.loss.clone().map_or(Ok(()), Err)
    }
}
