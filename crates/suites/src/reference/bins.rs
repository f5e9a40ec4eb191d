//! Even bins, by exact arithmetic.

use super::Number;
use num_bigint::BigInt;

/// `bins` bins of one width from `lower` up to `upper`.
#[derive(Clone, Copy)]
pub(crate) struct EvenBins {
    pub bins: usize,
    pub lower: f64,
    pub upper: f64,
}

impl EvenBins {
    #[inline]
    pub fn bin(&self, sample: Number) -> Option<usize> {
        let Self { bins, lower, upper } = *self;
        let is_whole = |value: f64| value.fract() == 0.0 && value.abs() < 1e20;
        let real = sample.float();
        let bin = if is_whole(real) && is_whole(lower) && is_whole(upper) {
            let whole = if let Number::Integer(whole) = sample { whole } else { real as i128 };
            ((whole - lower as i128) * bins as i128).div_euclid(upper as i128 - lower as i128)
        } else if !(lower..=upper).contains(&real) {
            return None;
        } else {
            let estimate = (real - lower) / (upper - lower) * bins as f64;
            let is_clear = (1e-5..1.0 - 1e-5).contains(&estimate.fract()) && real.abs() < 1e15;
            if is_clear { estimate as i128 } else { self.exact_bin(sample)? }
        };
        usize::try_from(bin).ok().filter(|&bin| bin < bins)
    }

    fn exact_bin(&self, sample: Number) -> Option<i128> {
        let [lower, upper] =
            [self.lower, self.upper].map(|bound| fixed_point(Number::Float(bound)));
        let sample = fixed_point(sample);
        (sample >= lower)
            .then(|| ((sample - &lower) * self.bins / (upper - lower)).try_into().ok())?
    }
}

/// A finite number in units of the least `f64`.
fn fixed_point(number: Number) -> BigInt {
    match number {
        Number::Integer(whole) => BigInt::from(whole) << 1074,
        Number::Float(real) => {
            let (exponent, fraction) = (real.abs().to_bits() >> 52, real.to_bits() % (1 << 52));
            let significand = fraction + if exponent == 0 { 0 } else { 1 << 52 };
            (BigInt::from(significand) << exponent.saturating_sub(1)) * real.signum() as i8
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_that_only_approximate_an_edge_fall_on_their_own_side() {
        let tenths = EvenBins { bins: 10, lower: 0.0, upper: 1.0 };
        let bins =
            [0.1, 0.3, 0.0, 1.0, -1e-300, f64::NAN].map(|real| tenths.bin(Number::Float(real)));
        assert_eq!(bins, [Some(1), Some(2), Some(0), None, None, None]);
    }
}
