//! Finding the fastest right candidate in few calls. Nothing here touches a device.

use crate::measure::{TICK_US, estimate};
use crate::record::Timing;
use warpsmith_runtime::Result;

/// The candidate that is in use now.
pub const INCUMBENT: usize = 0;

/// What the search asks about candidates, which it knows by number.
pub trait Arena {
    /// The times of `rounds` calls of each candidate, taken in turn.
    fn sample(&mut self, candidates: &[usize], rounds: usize) -> Result<Vec<Vec<f64>>>;
    /// Fresh timings, as tight as a benchmark's.
    fn measure(&mut self, candidates: &[usize]) -> Result<Vec<Timing>>;
    /// Whether its result is right. This is slow, so only those about to win are asked.
    fn is_right(&mut self, candidate: usize) -> Result<bool>;
    /// Whether to make do with what is known.
    fn is_out_of_time(&self) -> bool;
}

/// The candidate to use from now on.
#[derive(Debug, PartialEq)]
pub struct Winner {
    pub candidate: usize,
    pub time_us: f64,
    pub incumbent_us: f64,
}

/// The winner among `count` candidates, unless none is right.
pub fn search(arena: &mut impl Arena, count: usize, exhaustive: bool) -> Result<Option<Winner>> {
    let mut ranking: Vec<usize> = (0..count).collect();
    if exhaustive {
        let timings = arena.measure(&ranking)?;
        ranking.sort_by(|&a, &b| timings[a].time_us.total_cmp(&timings[b].time_us));
    } else {
        halve(arena, &mut ranking)?;
    }
    let mut incumbent_is_wrong = false;
    for candidate in ranking {
        // The best of many noisy times is too good to be true, so it has to win again.
        let timings = arena.measure(&[INCUMBENT, candidate])?;
        let (incumbent, challenger) = (timings[0], timings[1]);
        let winner = |candidate, time_us| {
            Ok(Some(Winner { candidate, time_us, incumbent_us: incumbent.time_us }))
        };
        if !incumbent_is_wrong && (candidate == INCUMBENT || !beats(challenger, incumbent)) {
            if arena.is_right(INCUMBENT)? {
                return winner(INCUMBENT, incumbent.time_us);
            }
            incumbent_is_wrong = true;
        }
        if candidate != INCUMBENT && arena.is_right(candidate)? {
            return winner(candidate, challenger.time_us);
        }
    }
    Ok(None)
}

/// Successive halving: the faster half of the field goes on, and is sampled twice as often.
fn halve(arena: &mut impl Arena, ranking: &mut [usize]) -> Result {
    let mut samples = vec![Vec::new(); ranking.len()];
    let (mut alive, mut rounds) = (ranking.len(), 3);
    while alive > 1 {
        let field = &mut ranking[..alive];
        for (&candidate, times) in field.iter().zip(arena.sample(field, rounds)?) {
            samples[candidate].extend(times);
        }
        // Times are not negative, so their bits sort as they do.
        field.sort_by_cached_key(|&candidate| estimate(&samples[candidate]).time_us.to_bits());
        if arena.is_out_of_time() {
            break;
        }
        (alive, rounds) = (alive.div_ceil(2), rounds * 2);
    }
    Ok(())
}

fn beats(challenger: Timing, incumbent: Timing) -> bool {
    let noise_us =
        (challenger.noise * challenger.time_us).hypot(incumbent.noise * incumbent.time_us);
    incumbent.time_us - challenger.time_us > noise_us + TICK_US
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    /// Candidates with known times, which are sampled with 3% of noise and some outliers.
    struct MadeUp {
        times: Vec<f64>,
        wrong: Vec<usize>,
        random: SmallRng,
        calls: usize,
        checked: Vec<usize>,
        is_out_of_time: bool,
    }

    impl MadeUp {
        fn new(times: &[f64], wrong: &[usize], seed: u64) -> Self {
            let (times, wrong, random) =
                (times.into(), wrong.into(), SmallRng::seed_from_u64(seed));
            Self { times, wrong, random, calls: 0, checked: Vec::new(), is_out_of_time: false }
        }

        fn winner(&mut self, exhaustive: bool) -> Option<usize> {
            let count = self.times.len();
            search(self, count, exhaustive).unwrap().map(|winner| winner.candidate)
        }
    }

    impl Arena for MadeUp {
        fn sample(&mut self, candidates: &[usize], rounds: usize) -> Result<Vec<Vec<f64>>> {
            self.calls += candidates.len() * rounds;
            let mut draw = |candidate: usize| {
                let outlier = if self.random.random_bool(0.02) { 3.0 } else { 1.0 };
                self.times[candidate] * self.random.random_range(0.97..1.03) * outlier
            };
            Ok(candidates.iter().map(|&one| (0..rounds).map(|_| draw(one)).collect()).collect())
        }

        fn measure(&mut self, candidates: &[usize]) -> Result<Vec<Timing>> {
            Ok(self.sample(candidates, 100)?.iter().map(|times| estimate(times)).collect())
        }

        fn is_right(&mut self, candidate: usize) -> Result<bool> {
            self.checked.push(candidate);
            Ok(!self.wrong.contains(&candidate))
        }

        fn is_out_of_time(&self) -> bool {
            self.is_out_of_time
        }
    }

    #[test]
    fn halving_comes_within_two_percent_of_the_best_in_a_quarter_of_the_calls() {
        let times: Vec<f64> =
            (0..64).map(|index| f64::from(100 + (index * 37 + 20) % 64)).collect();
        for seed in 0..50 {
            let [mut halving, mut exhaustive] = [(); 2].map(|()| MadeUp::new(&times, &[], seed));
            let winner = halving.winner(false).unwrap();
            assert!(times[winner] <= 1.02 * times[exhaustive.winner(true).unwrap()], "seed {seed}");
            assert!(halving.calls * 4 < exhaustive.calls && halving.checked == [winner]);
        }
    }

    #[test]
    fn luck_rarely_unseats_the_incumbent() {
        let kept =
            |&seed: &u64| MadeUp::new(&[100.0; 20], &[], seed).winner(false) == Some(INCUMBENT);
        assert!((0..100).filter(kept).count() >= 95);
    }

    #[test]
    fn a_wrong_candidate_never_wins() {
        let winner = |wrong| MadeUp::new(&[100.0, 10.0, 50.0, 200.0], wrong, 1).winner(false);
        assert_eq!(winner(&[1]), Some(2));
        assert_eq!(winner(&[1, 2]), Some(INCUMBENT));
        assert_eq!(winner(&[0, 1, 2]), Some(3));
        assert_eq!(winner(&[0, 1, 2, 3]), None);
    }

    #[test]
    fn without_time_it_samples_once_and_still_checks_the_winner() {
        let mut arena =
            MadeUp { is_out_of_time: true, ..MadeUp::new(&[100.0, 50.0, 70.0, 80.0], &[], 1) };
        assert_eq!(arena.winner(false), Some(1));
        assert_eq!((arena.calls, arena.checked), (4 * 3 + 2 * 100, vec![1]));
    }
}
