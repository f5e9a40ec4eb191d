//! Choosing the fastest of a library's ways to do one call.

use std::time::Duration;
use warpsmith_runtime::{CacheState, Device, Result};

/// Timed calls of each way.
const TRIALS: usize = 5;
/// From twice this up, one call's time is exact enough.
const SLOW: Duration = Duration::from_millis(2);

/// The way whose median time is least, or else the first failure. A lone way is not run.
pub(crate) fn fastest<T>(
    device: &Device,
    ways: impl ExactSizeIterator<Item = Result<T>>,
    run: impl Fn(&T) -> Result,
) -> Option<Result<T>> {
    let (is_contested, mut best) = (ways.len() > 1, Duration::MAX);
    let timed = ways.map(|way| {
        let way = way?;
        let time = if is_contested { trial(device, || run(&way), best)? } else { Duration::ZERO };
        best = best.min(time);
        Ok((time, way))
    });
    let winner = timed.min_by_key(|timed| timed.as_ref().map_or(Duration::MAX, |own| own.0));
    winner.map(|winner| winner.map(|(_, way)| way))
}

/// A way that is far behind the `best` so far is timed only once: some take seconds.
fn trial(device: &Device, run: impl Fn() -> Result, best: Duration) -> Result<Duration> {
    run()?;
    let time = |calls| device.time_calls(calls, CacheState::Cold, |_| run());
    let mut times = time(1)?;
    if times[0] / 2 < best.min(SLOW) {
        times.extend(time(TRIALS - 1)?);
    }
    times.sort();
    Ok(times[times.len() / 2])
}
