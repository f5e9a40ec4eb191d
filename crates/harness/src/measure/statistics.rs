//! What a list of samples says. Nothing here touches a device.

use crate::record::Timing;
use statrs::distribution::{Binomial, DiscreteCDF};
use statrs::statistics::{Data, Median};

/// The step in which CUDA events count time.
pub const TICK_US: f64 = 0.032;

/// The median, and its 95% confidence interval from order statistics, which assumes no distribution
/// and ignores outliers. With fewer than nine samples the interval is their whole range.
pub fn estimate(samples_us: &[f64]) -> Timing {
    let mut sorted = samples_us.to_vec();
    sorted.sort_by(f64::total_cmp);
    let count = sorted.len();
    let below_median = Binomial::new(0.5, count as u64).expect("0.5 is a probability");
    let outside = (1..count / 2).take_while(|&rank| below_median.cdf(rank as u64) <= 0.025).count();
    let width = sorted[count - 1 - outside] - sorted[outside];
    let time_us = Data::new(sorted).median();
    let noise = if time_us > 0.0 { width / 2.0 / time_us } else { 0.0 };
    Timing { time_us, noise, samples: count }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_a_hundred_samples_is_the_40th_to_the_61st() {
        let timing = estimate(&(1..=100).rev().map(f64::from).collect::<Vec<_>>());
        assert_eq!((timing.time_us, timing.noise, timing.samples), (50.5, 10.5 / 50.5, 100));
    }

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_noise() {
        let mut samples = vec![10.0; 20];
        samples[3] = 5000.0;
        assert_eq!(estimate(&samples), Timing { time_us: 10.0, noise: 0.0, samples: 20 });
    }

    #[test]
    fn calls_that_queue_nothing_have_no_noise() {
        assert_eq!(estimate(&[0.0]), Timing { time_us: 0.0, noise: 0.0, samples: 1 });
    }
}
