//! What each result should be, and how far off it may be.

use rayon::prelude::*;
use warpsmith::kernel::tensor_cores::Factors;
use warpsmith::{ElementType, bf16, f16};
use warpsmith_harness::{Expected, HostArray, Mismatch, POISONS, rounding_bound};

/// Matrix cores may cut a factor short to tf32's 11 bits, twice in each term.
const TF32_ERROR: f64 = 1.0 / 512.0;
/// Hopper's keep about 14 bits of a short sum of 8-bit floats. NVIDIA states no bound; this allows
/// for sixteen times that.
const FP8_ERROR: f64 = 1.0 / 1024.0;
/// Sums of multiples of a quarter are exact in f32 up to here.
const EXACT_UP_TO: f64 = (1 << 22) as f64;

/// The arithmetic of a case.
#[derive(Clone, Copy)]
pub(crate) struct Formula {
    pub types: Factors,
    pub output: ElementType,
    /// The terms of a sum.
    pub depth: usize,
    pub allows_tf32: bool,
    /// Whether all inputs are small whole numbers, and alpha and beta multiples of a quarter.
    pub has_whole_terms: bool,
    pub has_relu: bool,
}

/// A true value, and the largest error allowed.
pub(crate) type Verdict = (f64, f64);

impl Formula {
    /// For `factor * sum + addends`, where the sum's terms have at most that `magnitude` together.
    pub fn verdict(self, factor: f64, sum: f64, magnitude: f64, addends: [f64; 2]) -> Verdict {
        let (input, sum_type) = (self.types.0[0], self.types.sum());
        let last = |value: f64| if self.has_relu { value.max(0.0) } else { value };
        if !sum_type.is_float() {
            let exact = factor as i128 * sum as i128 + addends.iter().sum::<f64>() as i128;
            return (self.rounded(last(f64::from(exact as i32))), 0.0);
        }
        let (product, magnitude) = (factor * sum, factor.abs() * magnitude);
        let (value, added) =
            (last(product + addends[0] + addends[1]), addends[0].abs() + addends[1].abs());
        if self.has_whole_terms && magnitude + added < EXACT_UP_TO {
            return (self.rounded(value), 0.0);
        }
        let narrowing = match input {
            ElementType::F32 if self.allows_tf32 => TF32_ERROR,
            _ if input.size() == 1 => FP8_ERROR,
            _ => 0.0,
        };
        // Matrix cores cut sums short instead of rounding them, and the reference's own err too.
        let summing = rounding_bound(sum_type, 2 * self.depth, magnitude) + narrowing * magnitude;
        let error = summing + rounding_bound(sum_type, 8, product.abs() + added);
        match self.rounded(value) {
            overflown if overflown.is_infinite() => (overflown, 0.0),
            _ => (value, error + rounding_bound(self.output, 1, value.abs() + error)),
        }
    }

    fn rounded(self, value: f64) -> f64 {
        match self.output {
            ElementType::I8 => value.clamp(-128.0, 127.0),
            ElementType::F16 => f16::from_f64(value).to_f64(),
            ElementType::BF16 => bf16::from_f64(value).to_f64(),
            ElementType::F32 => f64::from(value as f32),
            _ => value,
        }
    }

    /// An output of which `verdict` judges each item, or says that it is padding. That must be as it
    /// was: what `before` holds, or else poison.
    pub fn expected(
        len: usize,
        verdict: impl Fn(usize) -> Option<Verdict> + Clone + Sync + 'static,
        before: Option<std::sync::Arc<HostArray>>,
    ) -> Expected {
        let is_padding = {
            let verdict = verdict.clone();
            move |index| verdict(index).is_none()
        };
        Expected::where_given(len, verdict).and(move |actual| {
            // Padding ends each line, so there is some only if the last item is.
            let last = len.checked_sub(1).filter(|&last| is_padding(last))?;
            let poison = POISONS[usize::from(actual.bits(last) as u8 == POISONS[1])];
            let poison = u128::from_le_bytes([poison; 16]) >> (128 - 8 * actual.element().size());
            let kept = |index| before.as_ref().map_or(poison, |before| before.bits(index));
            let index = (0..len)
                .into_par_iter()
                .find_first(|&own| is_padding(own) && actual.bits(own) != kept(own))?;
            Some(Mismatch {
                index,
                detail: format!("padding was overwritten with {}", actual.show(index)),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsmith_harness::Distribution;

    /// Whether 256 results pass that each lack the last `missing` of 4096 terms.
    fn passes(input: ElementType, output: ElementType, missing: usize) -> bool {
        const DEPTH: usize = 4096;
        let [a, b] =
            [1, 2].map(|seed| Distribution::Uniform.generate(input, &[256 * DEPTH], seed).unwrap());
        let dot = |one: &HostArray, other: &HostArray, row: usize, depth: usize| -> f64 {
            (row * DEPTH..).take(depth).map(|index| one.float(index) * other.float(index)).sum()
        };
        let formula = Formula {
            types: Factors([input; 2]),
            output,
            depth: DEPTH,
            allows_tf32: true,
            has_whole_terms: false,
            has_relu: false,
        };
        let verdicts = Vec::from_iter((0..256).map(|row| {
            let magnitude = (dot(&a, &a, row, DEPTH) * dot(&b, &b, row, DEPTH)).sqrt();
            formula.verdict(1.0, dot(&a, &b, row, DEPTH), magnitude, [0.0; 2])
        }));
        let actual =
            HostArray::from_floats(output, &[256], |row| dot(&a, &b, row, DEPTH - missing))
                .unwrap();
        Formula::expected(256, move |index| Some(verdicts[index]), None).mismatch(&actual).is_none()
    }

    #[test]
    fn the_tolerance_rejects_a_result_with_one_slice_of_k_missing() {
        use ElementType::*;
        // Each slice is the ks of one step of our kernels.
        for (input, output, slice) in
            [(F16, F16, 16), (BF16, BF16, 16), (E4M3, BF16, 32), (F32, F32, 32), (F64, F64, 1)]
        {
            assert!(passes(input, output, 0) && !passes(input, output, slice), "{input}");
        }
    }
}
