//! Choosing a few combinations of types and options that still try every pair of them.

use std::collections::BTreeSet;
use warpsmith::ElementType;

/// One value of a factor.
struct Level {
    number: usize,
    sweep: String,
    /// What the other factors' levels must meet.
    traits: Vec<Trait>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trait {
    /// Being that level of its factor.
    Level(usize),
    Size(usize),
    Kind {
        float: bool,
        signed: bool,
    },
}

/// Two factors, each with a trait.
type Pair = [(usize, Trait); 2];

/// Sweeps in which each level of each factor meets each level of every other; or `all` combinations.
///
/// A factor is `axis=a|b|c`, and a level may go on to set more axes: `type=u8|i8 out_type=i64`.
/// Every type occurs, but types meet the other factors by size and by kind, which is all that
/// kernels tell them by: each combination costs a compilation.
pub(crate) fn sweeps(factors: &[&str], all: bool) -> Vec<String> {
    let factors: Vec<_> = factors.iter().map(|factor| levels(factor)).collect();
    let combinations = combinations(&factors);
    let chosen = if all { combinations } else { covering_pairs(&combinations) };
    let sweep =
        |levels: Vec<&Level>| Vec::from_iter(levels.iter().map(|level| &*level.sweep)).join(" ");
    chosen.into_iter().map(sweep).collect()
}

fn levels(factor: &str) -> Vec<Level> {
    let (axis, levels) = factor.split_once('=').expect("a factor is axis=levels");
    let level = |(number, text): (usize, &str)| {
        let traits = match text.split(' ').next().map(str::parse::<ElementType>) {
            Some(Ok(element)) if axis == "type" => {
                let (float, signed) = (element.is_float(), element.is_signed_integer());
                vec![Trait::Size(element.size()), Trait::Kind { float, signed }]
            }
            _ => vec![Trait::Level(number)],
        };
        Level { number, sweep: format!("{axis}={text}"), traits }
    };
    levels.split('|').enumerate().map(level).collect()
}

/// Every choice of one level for each factor.
fn combinations(factors: &[Vec<Level>]) -> Vec<Vec<&Level>> {
    factors.iter().fold(vec![Vec::new()], |heads, levels| {
        let longer =
            heads.iter().flat_map(|head| levels.iter().map(|last| [head, &[last][..]].concat()));
        longer.collect()
    })
}

/// A level that is paired with itself only has to occur.
fn pairs(levels: &[&Level]) -> Vec<Pair> {
    let traits = levels.iter().enumerate();
    let traits: Vec<_> = traits
        .flat_map(|(factor, level)| level.traits.iter().map(move |&own| (factor, own)))
        .collect();
    let across =
        traits.iter().flat_map(|&a| traits.iter().filter(move |b| a.0 < b.0).map(move |&b| [a, b]));
    let alone =
        levels.iter().enumerate().map(|(factor, level)| [(factor, Trait::Level(level.number)); 2]);
    across.chain(alone).collect()
}

/// For each pair that is still missing, takes the combination with it that adds the most others.
fn covering_pairs<'a>(combinations: &[Vec<&'a Level>]) -> Vec<Vec<&'a Level>> {
    let offers: Vec<_> = combinations.iter().map(|levels| (levels, pairs(levels))).collect();
    let mut missing: BTreeSet<_> = offers.iter().flat_map(|(_, pairs)| pairs).collect();
    let mut chosen = Vec::new();
    while let Some(&wanted) = missing.first() {
        let fitting = offers.iter().filter(|(_, pairs)| pairs.contains(wanted));
        let best = fitting
            .max_by_key(|(_, pairs)| pairs.iter().filter(|pair| missing.contains(pair)).count());
        let (levels, pairs) = best.expect("the pair came from a combination");
        missing.retain(|pair| !pairs.contains(pair));
        chosen.push(levels.to_vec());
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    const FACTORS: [&str; 4] = ["type=u8|i8|u32|i32|f32|f64", "op=a|b|c", "x=0|1", "y=0|1"];

    #[test]
    fn a_few_sweeps_cover_every_pair() {
        let chosen = sweeps(&FACTORS, false);
        let has = |any: &[&str], other: &str| {
            chosen
                .iter()
                .any(|sweep| any.iter().any(|word| sweep.contains(word)) && sweep.contains(other))
        };
        let types: [&[&str]; 6] = [&["8 "], &["32 "], &["64 "], &["=u"], &["=i"], &["=f"]];
        for other in ["op=a", "op=b", "op=c", "x=0", "x=1"] {
            assert!(
                types.iter().chain(&[&["y=0"][..], &["y=1"]]).all(|any| has(any, other)),
                "{other}"
            );
        }
        assert!(["u8", "i8", "u32", "i32", "f32", "f64"].iter().all(|name| has(&[name], "")));
        assert!(chosen.len() <= 12, "{chosen:?}");
    }

    #[test]
    fn all_combinations_are_there_on_request() {
        assert_eq!(BTreeSet::from_iter(sweeps(&FACTORS, true)).len(), 6 * 3 * 2 * 2);
    }
}
