//! Rows as CSV, with upstream's columns and units.

use super::{Record, Tags};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use warpsmith_harness::inert_cell;

const BEFORE: [&str; 6] =
    ["Problem", "Provider", "OperationKind", "Operation", "Disposition", "Status"];
const AFTER: [&str; 6] = ["Bytes", "Flops", "Flops/Byte", "Runtime", "GB/s", "GFLOPs"];

/// A user's text. A negative number is no formula.
fn tag_cell(text: &str) -> String {
    if text.parse::<f64>().is_ok() { text.into() } else { inert_cell(text.into()) }
}

pub fn header(tags: &Tags, arguments: &[&str]) -> Vec<String> {
    let own = BEFORE.into_iter().chain(arguments.iter().copied()).chain(AFTER);
    tags.iter().map(|(column, _)| tag_cell(column)).chain(own.map(String::from)).collect()
}

pub fn row(tags: &Tags, record: &Record) -> Vec<String> {
    let ([disposition, status], problem) = (record.disposition.names(), record.problem.to_string());
    let before = [&problem, &record.provider, record.operation.name, &record.kernel];
    let counts = [record.bytes, record.flops, record.flops_per_byte()];
    let figure = |value: f64| (value as f32).to_string();
    (tags.iter().map(|(_, value)| tag_cell(value)))
        .chain(before.into_iter().chain([disposition, status]).map(String::from))
        .chain(record.arguments.iter().map(|(_, value)| value.clone()))
        .chain(counts.map(|count| count.to_string()))
        .chain([figure(record.milliseconds())])
        .chain(record.rates().map(|rates| rates.map(figure)).unwrap_or_default())
        .collect()
}

pub fn line(cells: &[String]) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let bytes = writer.write_record(cells).ok().and_then(|()| writer.into_inner().ok());
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).expect("text can be written to memory")
}

/// Fails if rows that were added to the file would be under the wrong columns.
pub fn check_header(path: &Path, header: &[String]) -> csv::Result<()> {
    let mut reader = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        file => csv::Reader::from_reader(file?),
    };
    let found = reader.headers()?;
    if found.is_empty() || found == header {
        return Ok(());
    }
    Err(io::Error::other(
        "it has other columns; append with the tags and flags that it was made with",
    )
    .into())
}

/// Other runs may append to the file meanwhile.
pub fn append(file: &mut File, header: &[String], row: &[String]) -> io::Result<()> {
    // A file system without locks still serves one run at a time.
    let _ = file.lock();
    let mut last = [0];
    let start = match file.seek(SeekFrom::End(0))? {
        0 => line(header),
        len => {
            file.seek(SeekFrom::Start(len - 1))?;
            file.read_exact(&mut last)?;
            if last == *b"\n" { "" } else { "\n" }.into()
        }
    };
    let written = file.write_all((start + &line(row)).as_bytes());
    let _ = file.unlock();
    written
}
