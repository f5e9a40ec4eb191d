//! Taking times, and deciding when there are enough.

mod limit;
mod monitor;
mod sampling;
mod statistics;

pub use limit::measure_limit;
pub use monitor::Monitor;
pub use sampling::{CALLS_PER_BATCH, Contestant, Effort, Stopwatch};
pub use statistics::{TICK_US, estimate};
