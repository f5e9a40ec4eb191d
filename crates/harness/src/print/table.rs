//! The table on the terminal.

use super::{bytes, figure, or_dash};
use crate::record::{Context, Row, Status, Summary};
use comfy_table::{Table, presets};

/// Heading, width, and how to show a row's value.
type Column = (&'static str, usize, fn(&Row) -> String);

const TIMING: [Column; 9] = [
    ("time µs", 8, |row| or_dash(row.time_us, figure)),
    ("noise", 6, |row| or_dash(row.noise, |noise| format!("{:.1}%", noise * 100.0))),
    ("throughput", 13, throughput),
    ("limit", 5, |row| or_dash(row.share_of_limit(), |share| format!("{:.0}%", share * 100.0))),
    ("peer µs", 8, |row| or_dash(row.peer.as_ref(), |peer| figure(peer.time_us))),
    ("ratio", 6, |row| or_dash(row.ratio, |ratio| format!("{ratio:.2}"))),
    ("must/goal", 11, target),
    ("scratch", 10, |row| or_dash(row.scratch_bytes, bytes)),
    ("peer's", 10, |row| or_dash(row.peer.as_ref(), |peer| bytes(peer.scratch_bytes))),
];

fn throughput(row: &Row) -> String {
    match row.flops_per_second() {
        Some(flops) => format!("{} TFLOP/s", figure(flops / 1e12)),
        None => or_dash(row.bytes_per_second(), |bytes| format!("{} GB/s", figure(bytes / 1e9))),
    }
}

fn target(row: &Row) -> String {
    let mark = if row.misses_must() { "! " } else { "" };
    or_dash(row.must.zip(row.goal), |(must, goal)| format!("{mark}{must}/{goal}"))
}

/// The widths of a table whose rows are printed one by one.
pub struct Layout {
    label_width: usize,
    columns: Vec<Column>,
}

impl Layout {
    pub fn new(label_width: usize, timed: bool, has_targets: bool) -> Self {
        let shown = |column: &Column| timed && (has_targets || column.0 != "must/goal");
        Self { label_width, columns: TIMING.into_iter().filter(shown).collect() }
    }

    pub fn heading(&self) -> String {
        self.line("case", |column| column.0.into(), "status", "config")
    }

    pub fn row(&self, label: &str, row: &Row) -> String {
        let mut remark = match (&row.message, row.status) {
            (Some(reason), Status::Skipped) => reason.clone(),
            _ => row.config_text(),
        };
        if row.is_overheated() {
            remark.insert_str(0, "(thermally throttled) ");
        }
        let line = self.line(label, |column| column.2(row), &row.status.to_string(), &remark);
        match (&row.message, &row.repeat) {
            (Some(message), Some(repeat)) => format!("{line}\n  {message}\n  repeat: {repeat}"),
            _ => line,
        }
    }

    fn line(
        &self,
        label: &str,
        cell: impl Fn(&Column) -> String,
        status: &str,
        remark: &str,
    ) -> String {
        let cells = self.columns.iter().map(|column| format!(" {:>1$}", cell(column), column.1));
        let (cells, width): (String, _) = (cells.collect(), self.label_width);
        format!("{label:width$}{cells}  {status:7} {remark}").trim_end().into()
    }
}

/// The lines above the table.
pub fn context(context: &Context) -> String {
    let Context { gpu, backend, driver, seed, .. } = context;
    let mut text = format!("{gpu} through {backend}, {driver}; seed {seed}");
    if context.software_device {
        text += "\nThis is a software device: results are real, but times say nothing about a GPU.";
    }
    if let Some(limit) = context.limit {
        let (speed, floor) = (figure(limit.bytes_per_second / 1e9), figure(limit.floor_us));
        let cache = if context.hot { "hot" } else { "cold" };
        text += &format!(
            "\nLimit: a copy moves {speed} GB/s, the smallest operation takes {floor} µs; L2 {cache}"
        );
    }
    text
}

/// The lines below it.
pub fn summary(context: &Context, summary: &Summary) -> String {
    let counts = summary.statuses.iter().map(|(status, count)| format!("{count} {status}"));
    let mut lines = vec![counts.collect::<Vec<_>>().join(", ")];
    lines.extend(summary.skips.iter().map(|(why, count)| format!("  {count} skipped: {why}")));
    lines.extend(
        summary.no_peer.iter().map(|(why, count)| format!("  {count} without a peer: {why}")),
    );
    lines.extend(context.peers.iter().map(|(name, version)| format!("  peer: {name} {version}")));
    if !summary.groups.is_empty() {
        let groups = summary.groups.iter().map(|group| {
            [
                group.name.clone(),
                format!("{} of {}", group.rated, group.cases),
                or_dash(group.mean, |mean| format!("{mean:.2}")),
                or_dash(group.goal, |goal| goal.to_string()),
                group.below_must.to_string(),
            ]
        });
        let headings = ["group", "cases with a ratio", "geometric mean", "goal", "below must (!)"];
        lines.push(format!("\n{}", grid(headings, groups, false)));
    }
    lines.join("\n")
}

/// A table whose rows are all known.
pub fn grid<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    markdown: bool,
) -> String {
    let mut table = Table::new();
    table.load_preset(if markdown { presets::ASCII_MARKDOWN } else { presets::NOTHING });
    let escape = |cell: String| if markdown { markdown_text(&cell) } else { cell };
    table.set_header(headings).add_rows(rows.into_iter().map(|row| row.map(escape)));
    table.trim_fmt()
}

/// Text that Markdown shows as it is, on one line.
pub fn markdown_text(text: &str) -> String {
    let escaped = text.chars().flat_map(|c| {
        let backslash = r"\`*_[]<>|&~$".contains(c).then_some('\\');
        backslash.into_iter().chain([if c.is_control() { ' ' } else { c }])
    });
    escaped.collect()
}
