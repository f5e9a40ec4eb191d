//! The residuals so far, and the rule for stopping.

use crate::Options;
use crate::equation::Scales;
use crate::stencil::Precision;
use warpsmith_runtime::{Result, require};

pub(crate) struct Convergence<'a> {
    scales: Scales,
    options: &'a Options,
    residuals: Vec<f64>,
    progress: &'a mut dyn FnMut(&[f64]),
}

impl<'a> Convergence<'a> {
    pub fn new(scales: Scales, options: &'a Options, progress: &'a mut dyn FnMut(&[f64])) -> Self {
        Self { scales, options, residuals: Vec::new(), progress }
    }

    /// Takes the sums of the squared changes of the next iterations, as far as they count.
    pub fn extend(&mut self, sums: &[f64]) -> Result {
        for &sum in sums {
            if self.is_over() {
                break;
            }
            let iteration = self.residuals.len();
            require!(sum.is_finite(), "the residual of iteration {iteration} overflows its type");
            self.residuals.push(self.scales.residual(sum));
            if iteration == 0 && !self.is_over() {
                self.residuals.push(self.residuals[0]);
            }
        }
        (self.progress)(&self.residuals);
        Ok(())
    }

    pub fn is_over(&self) -> bool {
        self.residuals.len() > self.options.iterations
            || self.residuals.last().is_some_and(|&last| last <= self.options.tolerance)
    }

    pub fn iterations(&self) -> usize {
        self.residuals.len().saturating_sub(1)
    }

    /// The greatest sum of that precision at which [`is_over`](Self::is_over), to the last bit: a
    /// device that went on after the host had stopped would overwrite the answer.
    pub fn greatest_final_sum(&self, precision: Precision) -> f64 {
        let is_final = |bits| self.scales.residual(f64::from_bits(bits)) <= self.options.tolerance;
        let (mut within, mut beyond) = (0, f64::INFINITY.to_bits());
        while beyond - within > 1 {
            let middle = within.midpoint(beyond);
            *(if is_final(middle) { &mut within } else { &mut beyond }) = middle;
        }
        precision.round_down(f64::from_bits(within))
    }

    pub fn into_residuals(self) -> Vec<f64> {
        self.residuals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_devices_limit_is_the_last_sum_that_stops_the_host() {
        for tolerance in [0.0, 1e-12, 1e-5, 0.3] {
            let (options, scales) =
                (Options { tolerance, ..Options::default() }, Scales::of([77, 4096]));
            let limits = [Precision::Double, Precision::Single]
                .map(|own| Convergence::new(scales, &options, &mut |_| ()).greatest_final_sum(own));
            let next = [limits[0].next_up(), (limits[1] as f32).next_up().into()];
            assert!(limits.iter().all(|&sum| scales.residual(sum) <= tolerance));
            assert!(next.iter().all(|&sum| scales.residual(sum) > tolerance));
        }
    }
}
