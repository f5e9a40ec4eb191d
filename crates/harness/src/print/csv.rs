//! Results as CSV, with a column for each axis.

use crate::record::{Results, Row, Sensors};
use serde_json::{Value, json};

type Column = (&'static str, fn(&Row) -> Value);

const COLUMNS: [Column; 28] = [
    ("variant", |row| json!(row.variant)),
    ("inputs", |row| json!(row.inputs.join(" "))),
    ("group", |row| json!(row.group)),
    ("status", |row| json!(row.status)),
    ("time_us", |row| json!(row.time_us)),
    ("noise", |row| json!(row.noise)),
    ("samples", |row| json!(row.samples)),
    ("bytes_per_second", |row| json!(row.bytes_per_second())),
    ("items_per_second", |row| json!(row.items_per_second())),
    ("flops_per_second", |row| json!(row.flops_per_second())),
    ("share_of_limit", |row| json!(row.share_of_limit())),
    ("peer", |row| json!(row.peer.as_ref().map(|peer| &peer.name))),
    ("peer_time_us", |row| json!(row.peer.as_ref().map(|peer| peer.time_us))),
    ("peer_noise", |row| json!(row.peer.as_ref().map(|peer| peer.noise))),
    ("ratio", |row| json!(row.ratio)),
    ("must", |row| json!(row.must)),
    ("goal", |row| json!(row.goal)),
    ("scratch_bytes", |row| json!(row.scratch_bytes)),
    ("peer_scratch_bytes", |row| json!(row.peer.as_ref().map(|peer| peer.scratch_bytes))),
    ("clock_mhz", |row| json!(sensors(row).clock_mhz)),
    ("memory_clock_mhz", |row| json!(sensors(row).memory_clock_mhz)),
    ("temperature_c", |row| json!(sensors(row).temperature_c)),
    ("power_w", |row| json!(sensors(row).power_w)),
    ("throttle", |row| json!(sensors(row).throttle.join(" "))),
    ("config", |row| json!(row.config_text())),
    ("message", |row| json!(row.message)),
    ("no_peer", |row| json!(row.no_peer)),
    ("repeat", |row| json!(row.repeat)),
];

fn sensors(row: &Row) -> Sensors {
    row.sensors.clone().unwrap_or_default()
}

pub fn render(results: &Results) -> std::io::Result<Vec<u8>> {
    let mut axes = Vec::new();
    for (name, _) in results.rows.iter().flat_map(|row| row.axes.values()) {
        if !axes.contains(&name) {
            axes.push(name);
        }
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["op"].iter().chain(&axes).chain(&COLUMNS.map(|column| column.0)))?;
    for row in &results.rows {
        let axes = axes.iter().map(|axis| json!(row.axes.get(axis)));
        let values = [json!(row.op)].into_iter().chain(axes);
        writer.write_record(values.chain(COLUMNS.map(|column| column.1(row))).map(cell))?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

fn cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inert_cell(text),
        number => number.to_string(),
    }
}

/// Text for a CSV cell, marked as such if a spreadsheet would run it as a formula.
///
/// ```
/// assert_eq!(warpsmith_harness::inert_cell("=A1".into()), "'=A1");
/// ```
pub fn inert_cell(text: String) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_never_a_formula_and_numbers_stay_numbers() {
        let axes = serde_json::from_value(json!({"alpha": -0.5})).unwrap();
        let row =
            Row { op: "a,\"b\"".into(), axes, inputs: vec!["=1+1.npy".into()], ..Row::default() };
        let csv = render(&Results { rows: vec![row], ..Results::new(Default::default()) }).unwrap();
        let record = csv::Reader::from_reader(&csv[..]).records().next().unwrap().unwrap();
        assert_eq!(record.iter().take(4).collect::<Vec<_>>(), ["a,\"b\"", "-0.5", "", "'=1+1.npy"]);
    }
}
