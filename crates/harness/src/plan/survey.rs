//! Cases that nobody chose, and so nobody tuned for.

use crate::suite::Sweep;
use crate::suite::notation::parse_count;
use crate::{Case, CaseSet, Description, Value};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use warpsmith_runtime::{Error, Result};

const CASES_OF_EACH: usize = 4;
const FEWEST_ITEMS: usize = 100;
const MOST_ITEMS: usize = 1 << 28;
const USUAL_DRAWS: [(&str, &str); 3] = [
    ("type", "u8,i16,u32,i32,u64,f16,f32,f64"),
    ("distribution", "uniform,low_entropy,sorted,few_values,zipf"),
    ("offset", "0,1,3"),
];

impl Description {
    /// The cases of `--survey` for a seed.
    pub fn surveyed(&self, seed: u64) -> Result<Vec<Case>> {
        let cases = draw(self, seed)?.into_iter().map(|sweep| self.expand(&sweep));
        Ok(cases.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Benchmark cases with some axes drawn anew. They depend on no other operation.
pub(super) fn draw(description: &Description, seed: u64) -> Result<Vec<Sweep>> {
    let of_name = |hash: u64, byte| hash.wrapping_mul(257).wrapping_add(u64::from(byte));
    let mut random = StdRng::seed_from_u64(description.name.bytes().fold(seed, of_name));
    let listed = description.sweeps(CaseSet::Bench).into_iter().map(|own| description.sweep(own));
    let listed = listed.collect::<Result<Vec<_>>>()?.concat();
    let one = |_| {
        let base = &listed[random.random_range(0..listed.len())];
        let draws = match description.survey_draws.choose(&mut random) {
            Some(own) => own.to_string(),
            None => usual_draws(description, base, &listed),
        };
        let mut sweep = description.parse_sweep(&base.to_string())?;
        for (axis, values) in draws.split_whitespace().filter_map(|word| word.split_once('=')) {
            let (axis, values) = description.parse_list(axis, &draw_count(values, &mut random)?)?;
            sweep.push((axis, Vec::from_iter(values.choose(&mut random).cloned())));
        }
        Ok(sweep)
    };
    (0..CASES_OF_EACH).map(one).collect()
}

/// A number of the range `least..most`, each octave as likely as the next. A list stays as it is.
fn draw_count(values: &str, random: &mut StdRng) -> Result<String> {
    let Some((least, most)) = values.split_once("..") else { return Ok(values.into()) };
    let octave =
        |end| parse_count(end).map(|end| (end as f64).log2()).map_err(Error::InvalidArgument);
    Ok(random.random_range(octave(least)?..=octave(most)?).exp2().round().to_string())
}

/// `n` stays above the case's other counts, such as a `k`, and within four times the largest listed.
fn usual_draws(description: &Description, base: &Case, listed: &[Case]) -> String {
    let usual = USUAL_DRAWS.iter().filter(|(axis, _)| description.axis(axis).is_some());
    let mut draws: String = usual.map(|(axis, values)| format!("{axis}={values} ")).collect();
    if let Ok(n) = base.count("n") {
        let others = base.values().filter_map(|(axis, value)| match value {
            Value::Count(count) if !matches!(axis, "n" | "rows") => Some(*count as usize + 1),
            _ => None,
        });
        let least = others.fold(FEWEST_ITEMS, usize::max).min(n.max(1));
        let largest = listed.iter().filter_map(|case| case.count("n").ok()).fold(n, usize::max);
        let most =
            largest.saturating_mul(4).min(MOST_ITEMS / base.count("rows").unwrap_or(1).max(1));
        draws += &format!("n={least}..{}", most.max(least));
    }
    draws
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Axis;

    fn cases(description: &Description, seed: u64) -> Vec<Case> {
        description.surveyed(seed).unwrap()
    }

    #[test]
    fn a_seed_gives_its_own_cases_of_every_size() {
        let axes = [Axis::n("2^27"), Axis::item_type("u32"), Axis::count("k", "500", "")];
        let description = Description::new("op", "").axes(axes);
        assert!(cases(&description, 1) == cases(&description, 1));
        let all = (0..50).flat_map(|seed| cases(&description, seed));
        let mut sizes = Vec::from_iter(all.map(|case| case.count("n").unwrap()));
        sizes.sort();
        assert!((501..1000).contains(&sizes[0]) && (1 << 27..=MOST_ITEMS).contains(&sizes[199]));
        assert!((1 << 17..1 << 20).contains(&sizes[100]), "the median is half-way in octaves");

        let own = cases(&description.survey("k=7..9 type=f64"), 0);
        assert!(own.iter().all(|case| case.is("type", "f64") && case.count("k").unwrap() < 10));
    }
}
