//! What the rows of a run add up to.

use super::{Results, Row, Status};
use serde::Serialize;
use statrs::statistics::Statistics;
use std::collections::BTreeMap;

/// Counts and means over a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// How many rows have each status.
    pub statuses: BTreeMap<Status, usize>,
    /// How many were skipped for each reason.
    pub skips: BTreeMap<String, usize>,
    /// How many have no peer for each reason.
    pub no_peer: BTreeMap<String, usize>,
    /// The scoreboard's groups, in the order in which they first appear.
    pub groups: Vec<GroupMean>,
}

/// How one scoreboard group did. Groups are never blended.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GroupMean {
    /// Its name.
    pub name: String,
    /// Its rows.
    pub cases: usize,
    /// Those that have a ratio.
    pub rated: usize,
    /// Those whose ratio is below their must.
    pub below_must: usize,
    /// The geometric mean of the ratios.
    pub mean: Option<f64>,
    /// What that aims at.
    pub goal: Option<f64>,
}

impl Summary {
    /// The summary of a run.
    pub fn of(results: &Results) -> Self {
        let rows = || results.rows.iter();
        let skipped = rows().filter(|row| row.status == Status::Skipped);
        let mut groups: Vec<GroupMean> = Vec::new();
        for name in rows().filter_map(|row| row.group.as_ref()) {
            if groups.iter().all(|group| group.name != *name) {
                groups.push(GroupMean::of(name, results));
            }
        }
        Self {
            statuses: tally(rows().map(|row| row.status)),
            skips: tally(skipped.filter_map(|row| row.message.clone())),
            no_peer: tally(rows().filter_map(|row| row.no_peer.clone())),
            groups,
        }
    }
}

impl GroupMean {
    fn of(name: &str, results: &Results) -> Self {
        let rows: Vec<&Row> =
            results.rows.iter().filter(|row| row.group.as_deref() == Some(name)).collect();
        let ratios: Vec<f64> = rows.iter().filter_map(|row| row.ratio).collect();
        Self {
            name: name.into(),
            cases: rows.len(),
            rated: ratios.len(),
            below_must: rows.iter().filter(|row| row.misses_must()).count(),
            mean: (!ratios.is_empty()).then(|| ratios.geometric_mean()),
            goal: results.context.group_goals.get(name).copied(),
        }
    }
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}
