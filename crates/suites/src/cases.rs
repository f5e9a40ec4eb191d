//! What the operations' lists of cases are made of.

use std::collections::BTreeSet;
use warpsmith_harness::{CaseSet, Description, Group};

pub(crate) const LARGE: Group = Group { name: "large", goal: 1.2 };
pub(crate) const SMALL: Group = Group { name: "small", goal: 1.75 };
pub(crate) const IRREGULAR: Group = Group { name: "irregular", goal: 6.0 };

/// The types that kernels do arithmetic on, as a factor.
pub(crate) const NUMBERS: &str = "type=u8|u16|u32|u64|i8|i16|i32|i64|f16|bf16|f32|f64";

/// Several tiles and a part of one, on any device.
pub(crate) const SEVERAL_TILES: &str = "n=2^16+77";

/// One array, and rows shorter than a warp's share, shorter than a tile and longer than one.
pub(crate) const ROW_SHAPES: [&str; 6] = [
    "n=0 rows=3",
    "n=5 rows=0",
    "n=1,2,3,32,33 rows=1001",
    "n=255,256,1000 rows=70",
    "n=4096,9001 rows=7",
    "n=2^17+1 rows=2",
];

/// So far past 2^32 items that the greatest of sorted bytes lies past it too.
pub(crate) const HUGE: &str = "n=4400M+1 type=u8";

/// 0 to 3, and each power of two that a tile may be with its neighbours.
pub(crate) fn edge_sizes() -> String {
    let sizes = (2..=15).map(|exponent| format!(",2^{exponent}-1:2^{exponent}+1"));
    format!("n=0:2{}", sizes.collect::<String>())
}

/// Whether `WARPSMITH_TEST_ALL` asks for all combinations of types and variants, not only all pairs.
pub(crate) fn tests_all_combinations() -> bool {
    std::env::var_os("WARPSMITH_TEST_ALL").is_some_and(|value| !value.is_empty() && value != "0")
}

/// Adds cases to `verify`.
pub(crate) trait Verified: Sized {
    fn verify(self, sweeps: impl IntoIterator<Item = impl Into<String>>) -> Self;

    /// Cases of `common` in which each level of each factor meets each level of every other.
    ///
    /// A factor is `axis=a|b|c`. A level may go on to set more axes: `type=u8|i8 out_type=i64`.
    fn verify_pairwise(self, common: &str, factors: &[&str]) -> Self {
        let factors = factors.iter().map(|factor| factor.split_once('=').expect("axis=levels"));
        let factors: Vec<Vec<_>> = factors
            .map(|(axis, levels)| {
                levels.split('|').map(|level| format!(" {axis}={level}")).collect()
            })
            .collect();
        let all = combinations(&factors.iter().map(Vec::len).collect::<Vec<_>>());
        let chosen = if tests_all_combinations() { all } else { covering_pairs(&all) };
        self.verify(chosen.into_iter().map(|levels| {
            let words = factors.iter().zip(levels).map(|(factor, level)| factor[level].as_str());
            std::iter::once(common).chain(words).collect::<String>()
        }))
    }
}

impl Verified for Description {
    fn verify(self, sweeps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        sweeps.into_iter().fold(self, |this, sweep| this.cases(CaseSet::Verify, sweep))
    }
}

/// Every choice of one level for each factor, given how many each has.
fn combinations(levels: &[usize]) -> Vec<Vec<usize>> {
    levels.iter().fold(vec![Vec::new()], |heads, &count| {
        let longer =
            heads.iter().flat_map(|head| (0..count).map(|last| [head, &[last][..]].concat()));
        longer.collect()
    })
}

/// Two factors, each with a level.
fn pairs(levels: &[usize]) -> impl Iterator<Item = [usize; 4]> {
    (0..levels.len()).flat_map(move |a| (0..a).map(move |b| [a, levels[a], b, levels[b]]))
}

/// A few combinations that have all the pairs of `all`: greedily, whichever adds the most.
fn covering_pairs(all: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut missing: BTreeSet<_> = all.iter().flat_map(|levels| pairs(levels)).collect();
    let mut chosen = Vec::new();
    while let Some(&wanted) = missing.first() {
        let fitting = all
            .iter()
            .filter(|levels| levels[wanted[0]] == wanted[1] && levels[wanted[2]] == wanted[3]);
        let best = fitting
            .max_by_key(|levels| pairs(levels).filter(|pair| missing.contains(pair)).count());
        let best = best.expect("the pair came from a combination");
        pairs(best).for_each(|pair| _ = missing.remove(&pair));
        chosen.push(best.clone());
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_combinations_cover_every_pair() {
        let all = combinations(&[12, 3, 2, 2, 2]);
        let chosen = covering_pairs(&all);
        let pairs_of = |rows: &[Vec<usize>]| -> BTreeSet<_> {
            rows.iter().flat_map(|row| pairs(row)).collect()
        };
        assert_eq!(pairs_of(&chosen), pairs_of(&all));
        assert_eq!((all.len(), chosen.len()), (288, 36));
    }
}
