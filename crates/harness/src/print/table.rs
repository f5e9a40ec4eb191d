//! The table on the terminal.

use super::{figure, or_dash};
use crate::record::{Context, Row, Status, Summary};
use comfy_table::{Table, presets};

/// One figure of a timed row.
#[derive(Clone, Copy)]
pub struct Column {
    pub heading: &'static str,
    width: usize,
    /// What rows are sorted by.
    pub number: fn(&Row) -> Option<f64>,
    format: fn(f64, &Row) -> String,
}

pub const TIMING: [Column; 9] = [
    Column::new("time µs", 8, |row| row.time_us, |time, _| figure(time)),
    Column::new("noise", 6, |row| row.noise, |noise, _| format!("{:.1}%", noise * 100.0)),
    Column::new(
        "throughput",
        13,
        |row| row.flops_per_second().or(row.bytes_per_second()),
        throughput,
    ),
    Column::new("limit", 5, Row::share_of_limit, |share, _| format!("{:.0}%", share * 100.0)),
    Column::new("peer µs", 8, |row| Some(row.peer.as_ref()?.time_us), |time, _| figure(time)),
    Column::new("ratio", 6, |row| row.ratio, |ratio, _| format!("{ratio:.2}")),
    Column::new("must/goal", 11, |row| row.must, target),
    Column::new("scratch", 10, |row| Some(row.scratch_bytes? as f64), size),
    Column::new("peer's", 10, |row| Some(row.peer.as_ref()?.scratch_bytes as f64), size),
];

impl Column {
    const fn new(
        heading: &'static str,
        width: usize,
        number: fn(&Row) -> Option<f64>,
        format: fn(f64, &Row) -> String,
    ) -> Self {
        Self { heading, width, number, format }
    }

    pub fn show(&self, row: &Row) -> String {
        or_dash((self.number)(row), |number| (self.format)(number, row))
    }
}

fn throughput(per_second: f64, row: &Row) -> String {
    let (unit, scale) =
        if row.flops_per_second().is_some() { ("TFLOP/s", 1e12) } else { ("GB/s", 1e9) };
    format!("{} {unit}", figure(per_second / scale))
}

fn target(must: f64, row: &Row) -> String {
    let mark = if row.misses_must() { "! " } else { "" };
    format!("{mark}{must}/{}", or_dash(row.goal, |goal| goal.to_string()))
}

fn size(bytes: f64, _: &Row) -> String {
    indicatif::BinaryBytes(bytes as u64).to_string()
}

/// The widths of a table whose rows are printed one by one.
pub struct Layout {
    label_width: usize,
    columns: Vec<Column>,
}

impl Layout {
    pub fn new(label_width: usize, timed: bool, has_targets: bool) -> Self {
        let shown = |column: &Column| timed && (has_targets || column.heading != "must/goal");
        Self { label_width, columns: TIMING.into_iter().filter(shown).collect() }
    }

    pub fn heading(&self) -> String {
        self.line("case", |column| column.heading.into(), "status", "config")
    }

    pub fn row(&self, row: &Row) -> String {
        let mut remark = match (&row.message, row.status) {
            (Some(reason), Status::Skipped) => reason.clone(),
            _ => row.config_text(),
        };
        if row.is_overheated() {
            remark.insert_str(0, "(thermally throttled) ");
        }
        let line = self.line(
            &row.short_title(),
            |column| column.show(row),
            &row.status.to_string(),
            &remark,
        );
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
        let cells =
            self.columns.iter().map(|column| format!(" {:>1$}", cell(column), column.width));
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
