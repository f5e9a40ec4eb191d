//! `compare`.

use super::arguments::parse_percent;
use crate::Exit;
use crate::comparison::{Comparison, Pair, Verdict};
use crate::print::table::{grid, markdown_text};
use crate::print::{figure, or_dash, say};
use crate::record::{Results, Row, Status};
use clap::Args;
use std::path::PathBuf;
use warpsmith_runtime::{Result, require};

/// The flags of `compare`.
#[derive(Clone, Debug, Args)]
pub struct CompareArgs {
    /// The earlier run's --json-out
    old: PathBuf,
    /// The later run's
    new: PathBuf,
    /// The least change that counts, if it is also beyond the noise
    #[arg(long, value_name = "PERCENT", default_value = "3", value_parser = parse_percent)]
    threshold: f64,
    /// Print Markdown
    #[arg(long)]
    markdown: bool,
}

pub fn run(arguments: &CompareArgs) -> Result<Exit> {
    let (old, new) = (Results::load(&arguments.old)?, Results::load(&arguments.new)?);
    let comparison = Comparison::new(&old, &new, arguments.threshold);
    say(render(&comparison, arguments.markdown));
    let failures = new.rows.iter().filter(|row| row.status.is_failure());
    let failures = failures
        .map(|row| if row.status == Status::Wrong { Exit::Wrong } else { Exit::Environment });
    let slower = comparison.pairs.iter().filter(|pair| pair.verdict == Verdict::Slower);
    let exit = failures.chain(slower.map(|_| Exit::Regression)).max();
    let compared = comparison.pairs.iter().any(|pair| pair.change.is_some());
    require!(compared || exit.is_some(), "no case has a time in both files");
    Ok(exit.unwrap_or(Exit::Fine))
}

fn render(comparison: &Comparison, markdown: bool) -> String {
    let unmatched = |side, rows: &[&Row]| -> Vec<_> {
        rows.iter()
            .map(|row| format!("only in the {side} run: {} ({})", row.short_title(), row.status))
            .collect()
    };
    let list = |lines: Vec<String>| {
        let item = |line: &String| {
            if markdown { format!("- {}", markdown_text(line)) } else { line.clone() }
        };
        lines.iter().map(item).collect::<Vec<_>>().join("\n")
    };
    let counts = comparison.pairs.chunk_by(|pair, next| pair.verdict == next.verdict);
    let counts: Vec<_> =
        counts.map(|pairs| format!("{} {}", pairs.len(), name(pairs[0].verdict))).collect();
    let headings = ["case", "old µs", "new µs", "change", "interval", "verdict"];
    let parts = [
        list(comparison.differences.iter().map(|line| format!("note: {line}")).collect()),
        grid(headings, comparison.pairs.iter().map(cells), markdown),
        list(
            [unmatched("old", &comparison.only_old), unmatched("new", &comparison.only_new)]
                .concat(),
        ),
        counts.join(", "),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn cells(pair: &Pair) -> [String; 6] {
    let time = |row: &Row| row.time_us.map_or_else(|| row.status.to_string(), figure);
    let percent = |share: f64| format!("{:+.1}%", share * 100.0);
    let throttled = pair.old.is_overheated() || pair.new.is_overheated();
    [
        pair.new.short_title(),
        time(pair.old),
        time(pair.new),
        or_dash(pair.change, |change| percent(change.share)),
        or_dash(pair.change, |change| {
            format!(
                "{} to {}",
                percent(change.share - change.margin),
                percent(change.share + change.margin)
            )
        }),
        name(pair.verdict) + if throttled { " (thermally throttled)" } else { "" },
    ]
}

fn name(verdict: Verdict) -> String {
    format!("{verdict:?}").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Context;

    fn run_of(gpu: &str, rows: &[(&str, f64)]) -> Results {
        let rows = rows.iter().map(|&(op, time)| Row {
            op: op.into(),
            time_us: Some(time),
            ..Row::default()
        });
        Results {
            rows: rows.collect(),
            ..Results::new(Context { gpu: gpu.into(), ..Context::default() })
        }
    }

    #[test]
    fn shows_other_hardware_the_worst_change_first_and_unmatched_rows() {
        let old = run_of("A", &[("same", 10.0), ("a|<b>", 100.0), ("gone", 1.0)]);
        let new = run_of("B", &[("added", 1.0), ("same", 10.0), ("a|<b>", 110.0)]);
        let text = render(&Comparison::new(&old, &new, 0.03), true);
        let parts = [
            "hardware differs",
            r"a\|\<b\>",
            "+8.0% to +12.0%",
            "| same",
            "old run: gone",
            "new run: added",
            "1 slower, 1 same",
        ];
        let places = parts.map(|part| text.find(part));
        assert!(places[0].is_some() && places.is_sorted(), "{text}");
    }
}
