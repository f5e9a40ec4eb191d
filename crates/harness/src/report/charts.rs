//! Which charts a run has, as data.

use crate::record::{Limit, Results, Row};
use std::collections::HashMap;

/// More bars than this do not read as one picture.
const MOST_BARS: usize = 80;

pub struct Chart {
    pub title: String,
    /// The device.
    pub subtitle: String,
    pub(super) figure: Figure,
}

pub(super) enum Figure {
    Bars(Vec<Bar>),
    Plot { x: Scale, y: Scale, series: Vec<Series> },
}

/// One case's ratio.
pub(super) struct Bar {
    pub label: String,
    pub ratio: f64,
}

/// An axis, by its caption.
#[derive(Clone, Copy)]
pub(super) enum Scale {
    Linear(&'static str),
    Log2(&'static str),
    Log10(&'static str),
}

pub(super) struct Series {
    pub name: String,
    pub role: Role,
    pub points: Vec<(f64, f64)>,
    pub joined: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Ours,
    Peer,
    Limit,
}

/// The ratios, throughput against size for each case that has several sizes, and a roofline.
pub fn charts(results: &Results) -> Vec<Chart> {
    let timed: Vec<&Row> =
        results.rows.iter().filter(|row| row.bytes_per_second().is_some()).collect();
    let roofline = results.context.limit.and_then(|limit| roofline(&timed, limit));
    let throughputs = families(&timed).into_iter().map(|(name, rows)| throughput(&name, &rows));
    let charts = ratios(&timed).into_iter().chain(throughputs).chain(roofline);
    charts
        .map(|(title, figure)| Chart { title, subtitle: results.context.gpu.clone(), figure })
        .collect()
}

/// The scoreboard's rows if there are any, else all.
fn ratios(rows: &[&Row]) -> Option<(String, Figure)> {
    let has_groups = rows.iter().any(|row| row.group.is_some());
    let mut rated: Vec<_> = rows
        .iter()
        .copied()
        .filter(|row| row.ratio.is_some() && row.group.is_some() == has_groups)
        .collect();
    rated.sort_by_key(|row| rows.iter().position(|first| first.group == row.group));
    let bars =
        rated.iter().filter_map(|row| Some(Bar { label: row.short_title(), ratio: row.ratio? }));
    let title = format!("Ratio of the time of {} to ours", peer_names(&rated));
    (1..=MOST_BARS).contains(&rated.len()).then(|| (title, Figure::Bars(bars.collect())))
}

fn peer_names(rows: &[&Row]) -> String {
    let names = rows.iter().filter_map(|row| Some(row.peer.as_ref()?.name.as_str()));
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
}

/// Rows that differ only in `n`, where there are several, by their title without it.
fn families<'a>(rows: &[&'a Row]) -> Vec<(String, Vec<&'a Row>)> {
    let (mut families, mut places) = (Vec::<(String, Vec<&Row>)>::new(), HashMap::new());
    for &row in rows.iter().filter(|row| row.axes.count("n").is_ok_and(|n| n > 0)) {
        let title = row.short_title();
        let rest =
            title.split(' ').filter(|word| !word.starts_with("n=")).collect::<Vec<_>>().join(" ");
        let place = *places.entry(rest.clone()).or_insert(families.len());
        if place == families.len() {
            families.push((rest, Vec::new()));
        }
        families[place].1.push(row);
    }
    families.retain(|(_, rows)| rows.len() > 1);
    families
}

/// Ours, the peer's and the limit's time for a row.
type Time = fn(&Row) -> Option<f64>;
const OURS: Time = |row| row.time_us;
const PEER: Time = |row| Some(row.peer.as_ref()?.time_us);
const LIMIT: Time = |row| row.limit_us;

fn throughput(name: &str, rows: &[&Row]) -> (String, Figure) {
    let series = |name: &str, role, time: Time| {
        let point = |row: &&Row| {
            Some((row.axes.count("n").ok()? as f64, row.work?.bytes as f64 / time(row)? / 1e3))
        };
        let mut points: Vec<_> = rows.iter().filter_map(point).collect();
        points.sort_by(|first, second| first.0.total_cmp(&second.0));
        Series { name: name.into(), role, points, joined: true }
    };
    let series = vec![
        series("hardware limit", Role::Limit, LIMIT),
        series(&peer_names(rows), Role::Peer, PEER),
        series("ours", Role::Ours, OURS),
    ];
    (name.into(), Figure::Plot { x: Scale::Log2("items"), y: Scale::Linear("GB/s"), series })
}

/// Operations are floating-point ones where a case counts them, and otherwise items.
fn roofline(rows: &[&Row], limit: Limit) -> Option<(String, Figure)> {
    let series = |name: &str, role, time: Time| {
        let point = |row: &&Row| {
            let work = row.work.filter(|work| work.bytes > 0 && work.items.max(work.flops) > 0)?;
            let operations = if work.flops > 0 { work.flops } else { work.items } as f64;
            Some((operations / work.bytes as f64, operations / time(row)? * 1e6))
        };
        Series {
            name: name.into(),
            role,
            points: rows.iter().filter_map(point).collect(),
            joined: false,
        }
    };
    let ours = series("ours", Role::Ours, OURS);
    let intensities = || ours.points.iter().map(|point| point.0);
    let ends = [intensities().reduce(f64::min)? / 2.0, intensities().reduce(f64::max)? * 2.0];
    let points = ends.map(|intensity| (intensity, intensity * limit.bytes_per_second)).into();
    let roof = Series { name: "memory limit".into(), role: Role::Limit, points, joined: true };
    let series = vec![roof, series(&peer_names(rows), Role::Peer, PEER), ours];
    let (x, y) = (Scale::Log2("operations per byte"), Scale::Log10("operations per second"));
    Some(("Roofline".into(), Figure::Plot { x, y, series }))
}
