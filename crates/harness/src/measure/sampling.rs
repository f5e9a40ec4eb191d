//! Timing several calls in turn, so that drift in the device falls on all alike.

use super::{TICK_US, estimate};
use crate::record::Timing;
use std::time::{Duration, Instant};
use warpsmith_runtime::{CacheState, Device, Result};

/// A call to time.
pub type Contestant<'a> = &'a dyn Fn() -> Result;

/// Few enough to fit in the driver's queue while the stream is held.
pub const CALLS_PER_BATCH: usize = 32;

/// When to start and to stop sampling.
///
/// ```
/// use std::time::Duration;
/// use warpsmith_harness::Effort;
///
/// let a_hundred_samples = Effort { quota: Some((100, Duration::ZERO)), ..Effort::default() };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The noise at which a median is known well enough.
    pub noise: f64,
    /// The time after which to settle for less, for each pair of contestants.
    pub cap: Duration,
    /// If given, sampling takes so many rounds, and more until that time is over, whatever the noise.
    pub quota: Option<(usize, Duration)>,
    /// How long the device is left idle first.
    pub rest: Duration,
    /// The rounds after that which are not counted. They wake the device.
    pub warm_ups: usize,
}

impl Default for Effort {
    fn default() -> Self {
        let cap = Duration::from_millis(250);
        Self { noise: 0.005, cap, quota: None, rest: Duration::ZERO, warm_ups: 1 }
    }
}

impl Effort {
    /// Even past the cap, so that one outlier is never the median.
    const FEWEST_ROUNDS: usize = 3;
    /// Fewer samples may agree by chance.
    const TRUSTED_ROUNDS: usize = 12;
    /// Short calls are cheap to sample, and vary more than their first dozen show.
    const LEAST_TIME: Duration = Duration::from_millis(15);

    /// How many more rounds to take, given what all contestants have after `elapsed`.
    fn more_rounds(&self, timings: &[Timing], elapsed: Duration) -> usize {
        let rounds = timings[0].samples;
        let pairs = timings.len().div_ceil(2) as u32;
        let cap = self.quota.map_or(self.cap, |(_, time)| time).saturating_mul(pairs);
        let is_tight = |timing: &Timing| timing.noise <= self.noise.max(TICK_US / timing.time_us);
        let trusted = rounds >= Self::TRUSTED_ROUNDS && elapsed >= Self::LEAST_TIME;
        if elapsed >= cap || (self.quota.is_none() && trusted && timings.iter().all(is_tight)) {
            return 0;
        }
        let affordable = rounds as f64 * (cap - elapsed).div_duration_f64(elapsed);
        rounds.min(affordable.ceil() as usize)
    }
}

/// Times calls on a device.
pub struct Stopwatch<'a> {
    pub device: &'a Device,
    pub cache: CacheState,
    /// Queued before each call, and not counted.
    pub restore: Option<Box<dyn Fn() -> Result + 'a>>,
    /// If the host's clock does the timing: the calls whose mean is a sample.
    pub host_batch: Option<usize>,
}

impl Stopwatch<'_> {
    /// Samples until every median is tight. Each contestant has run before.
    pub fn measure(&self, contestants: &[Contestant], effort: Effort) -> Result<Vec<Timing>> {
        let mut samples = vec![Vec::new(); contestants.len()];
        std::thread::sleep(effort.rest);
        self.sample(contestants, effort.warm_ups, &mut samples.clone())?;
        let mut rounds = effort.quota.map_or(Effort::FEWEST_ROUNDS, |(rounds, _)| rounds.max(1));
        let start = Instant::now();
        loop {
            self.sample(contestants, rounds, &mut samples)?;
            let timings: Vec<_> = samples.iter().map(|samples| estimate(samples)).collect();
            rounds = effort.more_rounds(&timings, start.elapsed());
            if rounds == 0 {
                return Ok(timings);
            }
        }
    }

    /// Adds `rounds` times, in microseconds, to the samples of each contestant.
    pub fn sample(
        &self,
        contestants: &[Contestant],
        rounds: usize,
        samples: &mut [Vec<f64>],
    ) -> Result {
        let steps = if self.restore.is_some() { 2 } else { 1 };
        let turns: Vec<_> =
            (0..contestants.len()).cycle().take(rounds * contestants.len()).collect();
        if let Some(calls) = self.host_batch {
            return turns.into_iter().try_for_each(|contestant| {
                self.host_time(contestants[contestant], calls)
                    .map(|time| samples[contestant].push(time))
            });
        }
        for batch in turns.chunks(CALLS_PER_BATCH / steps) {
            let times = self.device.time_calls(batch.len() * steps, self.cache, |step| {
                let restore = self.restore.as_deref().filter(|_| step % 2 == 0);
                restore.unwrap_or(contestants[batch[step / steps]])()
            })?;
            for (&contestant, times) in batch.iter().zip(times.chunks(steps)) {
                samples[contestant].push(times[steps - 1].as_nanos() as f64 / 1e3);
            }
        }
        Ok(())
    }

    /// The microseconds that a call keeps the host, as the mean of a batch that starts on an idle stream.
    fn host_time(&self, call: Contestant, calls: usize) -> Result<f64> {
        self.device.sync()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / calls as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn more_rounds(time_us: f64, noises: &[f64], samples: usize, elapsed_ms: u64) -> usize {
        let timings: Vec<_> =
            noises.iter().map(|&noise| Timing { time_us, noise, samples }).collect();
        Effort::default().more_rounds(&timings, Duration::from_millis(elapsed_ms))
    }

    #[test]
    fn stops_only_when_every_contestant_is_tight() {
        assert_eq!(more_rounds(900.0, &[0.001, 0.004], 12, 30), 0);
        assert_eq!(more_rounds(900.0, &[0.001, 0.02], 12, 30), 12);
    }

    #[test]
    fn distrusts_a_few_samples_that_agree() {
        assert_eq!(more_rounds(900.0, &[0.0], 6, 30), 6);
        assert_eq!(more_rounds(4.0, &[0.0], 12, 2), 12);
    }

    #[test]
    fn asks_for_no_more_precision_than_the_clock_has() {
        assert_eq!(more_rounds(4.0, &[0.007], 96, 30), 0);
    }

    #[test]
    fn a_quota_takes_no_notice_of_the_noise() {
        let more = |noise, quota_ms| {
            let quota = Some((20, Duration::from_millis(quota_ms)));
            let timing = Timing { time_us: 900.0, noise, samples: 20 };
            Effort { quota, ..Effort::default() }.more_rounds(&[timing], Duration::from_millis(40))
        };
        assert_eq!([more(0.3, 0), more(0.0, 60)], [0, 10]);
    }

    #[test]
    fn keeps_a_noisy_case_within_the_cap() {
        assert_eq!(more_rounds(900.0, &[0.3], 96, 200), 24);
        assert_eq!(more_rounds(900.0, &[0.3], 120, 251), 0);
    }
}
