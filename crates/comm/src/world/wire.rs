//! What carries bytes between the ranks' hosts.

/// One rank's connection to all ranks.
pub(crate) trait Wire: Send + Sync {
    /// This rank's end of the line with that number, which is opened once.
    fn open(&self, number: usize) -> Box<dyn Line>;

    /// Ends the connection, once every rank has said that it is done.
    fn close(&self) {}
}

/// Messages from one rank to another arrive whole and in order. Neither call waits.
pub(crate) trait Line: Send {
    fn send(&mut self, to: usize, message: Vec<u8>);

    /// A message that has arrived, and its sender.
    fn receive(&mut self) -> Option<(usize, Vec<u8>)>;
}
