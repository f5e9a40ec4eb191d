//! A row as text, under the headings that users' scripts look for.

use super::{Record, Tags};

pub const RULE: &str = "=============================";

/// Where the list of arguments goes on to another line.
const WIDTH: usize = 100;

pub fn of(record: &Record, tags: &Tags, verifies: bool) -> String {
    let line = |heading: &str, text: &str| format!("{heading:>16}: {text}\n");
    let mut text = format!("{RULE}\n  Problem ID: {}\n", record.problem);
    if !tags.is_empty() {
        let tags = Vec::from_iter(tags.iter().map(|(column, value)| format!("{column}:{value}")));
        text += &format!("        Tags: {}\n", tags.join(","));
    }
    let [disposition, status] = record.disposition.names().map(as_words);
    let checks = record.checks.iter().map(|(provider, found, why)| {
        let why = why.as_ref().map_or(String::new(), |why| format!(" ({why})"));
        line(provider, &(as_words(found.names()[0]) + &why))
    });
    let rates = record.rates().map(|[bytes, flops]| {
        line("Runtime", &format!("{}  ms", record.milliseconds() as f32))
            + &line("Memory", &format!("{} GiB/s", bytes as f32))
            + &line("Math", &format!("{} GFLOP/s", flops as f32))
    });
    let paragraphs = [
        text,
        line("Provider", &record.provider)
            + &line("OperationKind", record.operation.name)
            + &line("Operation", &record.kernel),
        line("Status", &status)
            + &line("Verification", if verifies { "ON" } else { "OFF" })
            + &line("Disposition", &disposition)
            + &record.cause.as_ref().map_or(String::new(), |cause| line("Cause", cause)),
        checks.collect(),
        line("Arguments", &arguments(record)),
        line("Bytes", &format!("{}  bytes", record.bytes))
            + &line("FLOPs", &format!("{}  flops", record.flops))
            + &line("FLOPs/Byte", &record.flops_per_byte().to_string()),
        rates.unwrap_or_default(),
        record.remarks.iter().map(|(heading, remark)| line(heading, remark)).collect(),
    ];
    Vec::from_iter(paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty())).join("\n")
}

/// `not_run` as `Not run`.
fn as_words(name: &str) -> String {
    name[..1].to_uppercase() + &name[1..].replace('_', " ")
}

/// As a command line that runs the row again.
fn arguments(record: &Record) -> String {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for (name, value) in record.arguments.iter().filter(|(_, value)| !value.is_empty()) {
        if line.len() > WIDTH {
            lines.push(std::mem::take(&mut line));
        }
        line += &format!("--{name}={value} ");
    }
    lines.push(line);
    lines.join(&format!("\\\n{:18}", "")).trim_end().into()
}
