//! Judging what changed between two runs.

use crate::record::{Context, Results, Row, Timing};
use std::collections::HashMap;

/// How far a median moves between runs of unchanged code, beyond what its own samples show: memory
/// lands at other addresses, and clocks and temperature differ.
const DRIFT: f64 = 0.02;

/// The same in time, which matters for short calls: blocks that hand results to each other do so
/// through whichever slice of the cache holds that address.
const DRIFT_US: f64 = 0.4;

/// A relative change in time, and the half-width of its confidence interval.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub share: f64,
    pub margin: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The new row is wrong or failed.
    Broken,
    Slower,
    /// The peer moved as far, so the machine changed rather than the code.
    Drift,
    Faster,
    Same,
    /// One of the two has no time.
    Untimed,
}

/// The rows of one case in both runs.
pub struct Pair<'a> {
    pub old: &'a Row,
    pub new: &'a Row,
    pub change: Option<Change>,
    pub verdict: Verdict,
}

pub struct Comparison<'a> {
    /// The worst first.
    pub pairs: Vec<Pair<'a>>,
    pub only_old: Vec<&'a Row>,
    pub only_new: Vec<&'a Row>,
    /// How the hardware and settings differ.
    pub differences: Vec<String>,
}

impl Change {
    fn between(old: Timing, new: Timing) -> Option<Self> {
        let spreads = [old.noise, new.noise, DRIFT, DRIFT_US / old.time_us];
        let margin = spreads.into_iter().fold(0.0, f64::hypot);
        (old.time_us > 0.0).then_some(Self { share: new.time_us / old.time_us - 1.0, margin })
    }

    fn exceeds(self, threshold: f64) -> bool {
        self.share.abs() > self.margin.max(threshold)
    }
}

impl<'a> Comparison<'a> {
    /// A change counts if it is beyond both `threshold` and the noise.
    pub fn new(old: &'a Results, new: &'a Results, threshold: f64) -> Self {
        let mut unmatched: HashMap<_, _> =
            old.rows.iter().map(|row| (identity(row), row)).collect();
        let (mut pairs, mut only_new) = (Vec::new(), Vec::new());
        let same_peers =
            old.context.peers.iter().all(|(name, version)| {
                new.context.peers.get(name).is_none_or(|now| now == version)
            });
        for row in &new.rows {
            match unmatched.remove(&identity(row)) {
                Some(before) => pairs.push(Pair::judge(before, row, threshold, same_peers)),
                None => only_new.push(row),
            }
        }
        pairs.sort_by_key(|pair| pair.verdict);
        let only_old =
            old.rows.iter().filter(|row| unmatched.contains_key(&identity(row))).collect();
        Self { pairs, only_old, only_new, differences: differences(&old.context, &new.context) }
    }
}

impl<'a> Pair<'a> {
    fn judge(old: &'a Row, new: &'a Row, threshold: f64, same_peers: bool) -> Self {
        let change =
            old.timing().zip(new.timing()).and_then(|(old, new)| Change::between(old, new));
        let peers = old
            .peer
            .as_ref()
            .zip(new.peer.as_ref())
            .filter(|(old, new)| same_peers && old.name == new.name);
        let peer_change = peers.and_then(|(old, new)| Change::between(old.timing(), new.timing()));
        let explains = |peer: Change, ours: Change| {
            let rest = Change { share: (1.0 + ours.share) / (1.0 + peer.share) - 1.0, ..ours };
            peer.exceeds(0.0) && !rest.exceeds(threshold)
        };
        let verdict = match change {
            _ if new.status.is_failure() => Verdict::Broken,
            None => Verdict::Untimed,
            Some(change) if !change.exceeds(threshold) => Verdict::Same,
            Some(change) if peer_change.is_some_and(|peer| explains(peer, change)) => {
                Verdict::Drift
            }
            Some(change) if change.share > 0.0 => Verdict::Slower,
            Some(_) => Verdict::Faster,
        };
        Self { old, new, change, verdict }
    }
}

/// What makes two rows the same case, whatever the order of their axes.
fn identity(row: &Row) -> String {
    let mut sorted = row.clone();
    sorted.axes.0.sort_by(|(first, _), (second, _)| first.cmp(second));
    sorted.title()
}

fn differences(old: &Context, new: &Context) -> Vec<String> {
    let facts = |context: &Context| {
        let peers = context.peers.iter().map(|(name, version)| format!("{name} {version}"));
        [
            ("the hardware differs", format!("{} through {}", context.gpu, context.backend)),
            ("the driver differs", context.driver.clone()),
            ("the peers differ", peers.collect::<Vec<_>>().join(", ")),
            ("the L2 cache's state differs", if context.hot { "hot" } else { "cold" }.into()),
            ("the seed differs", context.seed.to_string()),
        ]
    };
    let changed = facts(old).into_iter().zip(facts(new)).filter(|(old, new)| old != new);
    changed.map(|((what, old), (_, new))| format!("{what}: was `{old}`, is `{new}`")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::{TICK_US, estimate};
    use crate::record::{PeerResult, Status};
    use rand::{Rng, SeedableRng, rngs::SmallRng};
    use rand_distr::StandardNormal;

    fn row(time_us: f64, noise: f64) -> Row {
        Row { time_us: Some(time_us), noise: Some(noise), status: Status::Passed, ..Row::default() }
    }

    fn verdict(old: &Row, new: &Row) -> Verdict {
        Pair::judge(old, new, 0.03, true).verdict
    }

    /// The share of made-up pairs of runs that get `expected`. Each run drifts by 0.6%, and its
    /// samples scatter by 2% and fall on the clock's steps.
    fn share(time_us: f64, factor: f64, expected: Verdict) -> f64 {
        let mut random = SmallRng::seed_from_u64(1);
        let mut scatter = |spread: f64| 1.0 + spread * random.sample::<f64, _>(StandardNormal);
        let mut run = |time_us: f64| {
            let level = time_us * scatter(0.006);
            let samples: Vec<_> =
                (0..96).map(|_| (level * scatter(0.02) / TICK_US).round() * TICK_US).collect();
            let timing = estimate(&samples);
            row(timing.time_us, timing.noise)
        };
        let hits = (0..1000).filter(|_| verdict(&run(time_us), &run(time_us * factor)) == expected);
        hits.count() as f64 / 1000.0
    }

    #[test]
    fn unchanged_code_is_rarely_flagged_and_slowdowns_are_caught() {
        for time_us in [4.0, 40.0, 900.0] {
            assert!(share(time_us, 1.0, Verdict::Same) > 0.99, "{time_us} µs");
        }
        for (time_us, factor) in [(4.0, 1.15), (40.0, 1.05), (900.0, 1.05)] {
            assert!(share(time_us, factor, Verdict::Slower) > 0.9, "{time_us} µs");
        }
    }

    #[test]
    fn a_change_must_pass_both_the_threshold_and_the_noise() {
        assert_eq!(verdict(&row(100.0, 0.0), &row(102.5, 0.0)), Verdict::Same);
        assert_eq!(verdict(&row(100.0, 0.0), &row(110.0, 0.2)), Verdict::Same);
        assert_eq!(verdict(&row(100.0, 0.0), &row(90.0, 0.01)), Verdict::Faster);
        assert_eq!(verdict(&row(0.0, 0.0), &row(1.0, 0.0)), Verdict::Untimed);
    }

    #[test]
    fn a_slowdown_that_the_peer_shares_is_drift() {
        let beside = |ours, time_us| Row {
            peer: Some(PeerResult { time_us, ..PeerResult::default() }),
            ..row(ours, 0.0)
        };
        assert_eq!(verdict(&beside(100.0, 200.0), &beside(110.0, 219.0)), Verdict::Drift);
        assert_eq!(verdict(&beside(100.0, 200.0), &beside(120.0, 219.0)), Verdict::Slower);
    }
}
