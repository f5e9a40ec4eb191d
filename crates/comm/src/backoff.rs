//! How a host thread waits for something that it can only poll.

use std::time::{Duration, Instant};

/// An answer that comes this soon is worth a core.
const SPINNING: Duration = Duration::from_micros(50);
/// Longer than the time slice of another process on the GPU, after which answers come in bursts.
const YIELDING: Duration = Duration::from_millis(50);
const NAP: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(crate) struct Backoff(Option<Instant>);

impl Backoff {
    /// Pauses after a poll that found nothing, and says how long ago the first such poll was.
    pub fn pause(&mut self) -> Duration {
        let waited = self.0.get_or_insert_with(Instant::now).elapsed();
        if waited < SPINNING {
            std::hint::spin_loop();
        } else if waited < YIELDING {
            std::thread::yield_now();
        } else {
            std::thread::sleep(NAP);
        }
        waited
    }
}
