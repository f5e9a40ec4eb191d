//! The exact edges of even bins, as the least sample that reaches each.

use warpsmith_runtime::{ElementType, Result, bf16, f16, require};

/// An end of a histogram's range: any integer or float.
///
/// ```
/// use warpsmith_primitives::Bound;
///
/// assert_eq!(Bound::from(256), Bound::from(256.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Bound {
    /// The nearest `f64`, and what that leaves.
    terms: [f64; 2],
}

impl From<f64> for Bound {
    fn from(real: f64) -> Self {
        Self { terms: [real, 0.0] }
    }
}

impl From<i128> for Bound {
    fn from(whole: i128) -> Self {
        let nearest = whole as f64;
        Self { terms: [nearest, (whole - nearest as i128) as f64] }
    }
}

macro_rules! bounds_from {
    ($wide:ty: $($narrow:ty),*) => {$(
        impl From<$narrow> for Bound {
            fn from(value: $narrow) -> Self {
                <$wide>::from(value).into()
            }
        }
    )*};
}
bounds_from!(i128: u8, u16, u32, u64, i8, i16, i32, i64);
bounds_from!(f64: f32, f16, bf16);

/// Products of such numbers with a count of bins, and sums of a few of those, stay finite.
const LARGEST: f64 = 1e290;

impl Bound {
    pub(super) fn nearest(self) -> f64 {
        self.terms[0]
    }

    pub(super) fn whole(self) -> Option<i128> {
        let [nearest, rest] = self.terms;
        (nearest.fract() == 0.0 && nearest.abs() < 1e30).then(|| nearest as i128 + rest as i128)
    }

    pub(super) fn check_range(lower: Self, upper: Self) -> Result {
        let (from, to) = (lower.nearest(), upper.nearest());
        require!(
            lower < upper && from.abs().max(to.abs()) <= LARGEST,
            "a histogram's range rises and lies within ±{LARGEST:e}, unlike {from} to {to}"
        );
        Ok(())
    }
}

/// The least and the greatest integer of a type.
pub(super) fn integer_limits(element: ElementType) -> (i128, i128) {
    let values = 1 << (8 * element.size());
    let least = if element.is_signed_integer() { -values / 2 } else { 0 };
    (least, least + values - 1)
}

/// The values of a type, numbered in their order. Floats run from one infinity to the other.
#[derive(Clone, Copy)]
struct Values(ElementType);

impl Values {
    fn limits(self) -> (i128, i128) {
        let infinity = self.near(f64::INFINITY);
        if self.0.is_float() { (-infinity, infinity) } else { integer_limits(self.0) }
    }

    fn near(self, real: f64) -> i128 {
        let magnitude: u64 = match self.0 {
            ElementType::F16 => f16::from_f64(real.abs()).to_bits().into(),
            ElementType::BF16 => bf16::from_f64(real.abs()).to_bits().into(),
            ElementType::F32 => (real.abs() as f32).to_bits().into(),
            ElementType::F64 => real.abs().to_bits(),
            _ => return real as i128,
        };
        i128::from(magnitude) * real.signum() as i128
    }

    fn value(self, number: i128) -> Bound {
        let bits = number.unsigned_abs();
        let magnitude = match self.0 {
            ElementType::F16 => f16::from_bits(bits as u16).to_f64(),
            ElementType::BF16 => bf16::from_bits(bits as u16).to_f64(),
            ElementType::F32 => f32::from_bits(bits as u32).into(),
            ElementType::F64 => f64::from_bits(bits as u64),
            _ => return number.into(),
        };
        (magnitude.min(2.0 * LARGEST) * number.signum() as f64).into()
    }

    fn bytes(self, number: i128) -> impl Iterator<Item = u8> {
        let sign = i128::from(number < 0) << (8 * self.0.size() - 1);
        let bits = if self.0.is_float() { number.abs() | sign } else { number };
        bits.to_le_bytes().into_iter().take(self.0.size())
    }
}

/// For each edge that any sample reaches, the bytes of the least one that does.
pub(super) fn least_samples(
    element: ElementType,
    bins: u32,
    lower: Bound,
    upper: Bound,
) -> Vec<u8> {
    let values = Values(element);
    let (least, greatest) = values.limits();
    let threshold = |edge: u32| {
        let weights = [f64::from(bins), -f64::from(bins - edge), -f64::from(edge)];
        let reaches = |number| sign_of_sum([values.value(number), lower, upper], weights) >= 0.0;
        let estimate = (lower.nearest() * weights[1] + upper.nearest() * weights[2]) / -weights[0];
        first_that(reaches, values.near(estimate).clamp(least, greatest), least, greatest)
    };
    (0..=bins).map_while(threshold).flat_map(|number| values.bytes(number)).collect()
}

/// The first of `least..=greatest` of which a rising test holds, searching outwards from `guess`.
fn first_that(
    holds: impl Fn(i128) -> bool,
    guess: i128,
    least: i128,
    greatest: i128,
) -> Option<i128> {
    let (mut below, mut above, mut step) = (guess - 1, guess, 1);
    while below >= least && holds(below) {
        (above, below, step) = (below, (below - step).max(least - 1), 2 * step);
    }
    while above <= greatest && !holds(above) {
        (below, above, step) = (above, (above + step).min(greatest + 1), 2 * step);
    }
    while above - below > 1 {
        let middle = below + (above - below) / 2;
        *(if holds(middle) { &mut above } else { &mut below }) = middle;
    }
    (above <= greatest).then_some(above)
}

/// A number with the sign of the exact weighted sum, whose weights are whole numbers.
///
/// The sum is kept as floats that share no digits, from the least up (Shewchuk, 1997).
fn sign_of_sum(numbers: [Bound; 3], weights: [f64; 3]) -> f64 {
    let (mut parts, mut len) = ([0.0f64; 12], 0);
    for (number, weight) in numbers.into_iter().zip(weights) {
        let products =
            number.terms.map(|term| [term * weight, term.mul_add(weight, -(term * weight))]);
        for mut carry in products.into_iter().flatten().filter(|&term| term != 0.0) {
            for part in &mut parts[..len] {
                let sum = carry + *part;
                let taken = sum - carry;
                (*part, carry) = ((carry - (sum - taken)) + (*part - taken), sum);
            }
            (parts[len], len) = (carry, len + 1);
        }
    }
    parts.into_iter().rfind(|&part| part != 0.0).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_that_a_float_only_approximates_goes_to_the_next_one_up() {
        let edges = least_samples(ElementType::F64, 10, 0.into(), 1.into());
        let edges: Vec<f64> = bytemuck::pod_collect_to_vec(&edges);
        // 0.1 is rounded up as a float, and 0.3 down.
        assert_eq!([edges[1], edges[3], edges[5]], [0.1, 0.3f64.next_up(), 0.5]);
    }

    #[test]
    fn edges_below_an_integer_type_are_its_least_and_those_above_are_left_out() {
        assert_eq!(
            least_samples(ElementType::U8, 5, (-100.5).into(), 399.5.into()),
            [0, 0, 100, 200]
        );
        let edges = least_samples(ElementType::U64, 3, (-1).into(), u64::MAX.into());
        let edges: Vec<u64> = bytemuck::pod_collect_to_vec(&edges);
        assert_eq!(edges, [0, u64::MAX / 3, u64::MAX / 3 * 2, u64::MAX]);
    }
}
