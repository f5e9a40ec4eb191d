//! `--kernels-file` and `--testlist-file`, as editors and spreadsheets save them.

use super::Argument;
use super::given::all_arguments;
use csv::{ReaderBuilder, StringRecord, Trim};
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;
use warpsmith::{Error, Result, require};

const SEPARATORS: [u8; 4] = *b",;\t|";
const NAME_COLUMNS: [&str; 5] = ["operation_name", "operation", "kernel_name", "kernel", "kernels"];

/// A point or comma that may end the thousands as well as the whole part.
static AMBIGUOUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^-?[1-9]\d{0,2}[.,]\d{3}$").expect("it is valid"));

/// One problem of a test list.
pub struct Line {
    /// The file and the line's number.
    pub place: String,
    pub kernel: Option<String>,
    pub values: Vec<(&'static str, String)>,
}

/// With each line ended by `\n`.
fn read(path: &Path) -> Result<String> {
    let unreadable = |error| Error::InvalidArgument(format!("{}: {error}", path.display()));
    let text = std::fs::read_to_string(path).map_err(unreadable)?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn read_patterns(path: &Path) -> Result<Vec<String>> {
    let text = read(path)?;
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let cells = lines.flat_map(|line| line.split(SEPARATORS.map(char::from)));
    let cells = cells.map(|cell| cell.trim().trim_matches(['"', '\'']).to_owned());
    let patterns = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
    require!(!patterns.is_empty(), "{} names no kernel", path.display());
    Ok(patterns)
}

pub fn read_testlist(path: &Path) -> Result<Vec<Line>> {
    let (text, file) = (read(path)?, path.display());
    let headers = SEPARATORS.into_iter().flat_map(|separator| {
        let numbered = records(&text, separator).take(100).enumerate();
        numbered.map(move |(skipped, (_, header))| (separator, skipped, header))
    });
    // A title may hold the name of a column too, but not as many.
    let known = |header: &StringRecord| header.iter().filter(|cell| is_known(cell)).count();
    let best = headers.min_by_key(|(.., header)| std::cmp::Reverse(known(header)));
    let Some((separator, skipped, header)) = best.filter(|(.., header)| known(header) > 0) else {
        return Err(Error::InvalidArgument(format!(
            "{file} has no header that names its columns, such as operation_name,m,n,k"
        )));
    };
    let rows = records(&text, separator).skip(skipped + 1).filter(|(_, row)| *row != header);
    let rows = Vec::from_iter(rows);
    require!(!rows.is_empty(), "{file} has no problem below its header");

    // Upstream takes the first column for the names, whatever it is called.
    let is_name = |cell: &str| cell.to_lowercase().contains("tlass");
    let names = header.iter().position(|cell| NAME_COLUMNS.contains(&&*canonical(cell)));
    let names = names.or_else(|| rows.iter().any(|(_, row)| is_name(&row[0])).then_some(0));
    for (column, title) in header.iter().enumerate() {
        if !is_known(title) && !title.is_empty() && Some(column) != names {
            eprintln!("note: {file}: the column `{title}` is no argument, and is ignored");
        }
    }
    let lines = rows.iter().map(|(number, row)| {
        let place = format!("{file}, line {number}");
        let values = values_of(&header, row, separator);
        let values = values.map_err(|why| Error::InvalidArgument(format!("{place}: {why}")))?;
        let kernel = names.and_then(|column| row.get(column)).filter(|name| !name.is_empty());
        require!(kernel.is_some() || !values.is_empty(), "{place} has no kernel and no argument");
        Ok(Line { place, kernel: kernel.map(String::from), values })
    });
    lines.collect()
}

/// Those that are neither empty nor comments, with the numbers of their lines.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
    // Text has no faults for a flexible reader.
    let records = builder.from_reader(text.as_bytes()).into_records().flatten();
    let numbered = records.filter_map(move |record| {
        // A record's position is that of the empty lines before it.
        let start = record.position()?;
        let empty = text[start.byte() as usize..].bytes().take_while(|&byte| byte == b'\n');
        Some((start.line() as usize + empty.count(), record))
    });
    numbered.filter(|(_, record)| !record.as_slice().is_empty() && !record[0].starts_with('#'))
}

fn canonical(title: &str) -> String {
    title.trim_start_matches('-').to_lowercase().replace(['-', ' '], "_")
}

/// `C` and `c` are two.
fn arguments_called(title: &str) -> Vec<&'static Argument> {
    static SPELLINGS: LazyLock<Vec<(String, &Argument)>> = LazyLock::new(|| {
        let of = |own: &'static Argument| own.spellings().map(move |word| (canonical(&word), own));
        all_arguments().flat_map(of).collect()
    });
    let title = canonical(title);
    SPELLINGS.iter().filter(|(word, _)| *word == title).map(|&(_, argument)| argument).collect()
}

fn is_known(title: &str) -> bool {
    NAME_COLUMNS.contains(&&*canonical(title)) || !arguments_called(title).is_empty()
}

fn values_of(
    header: &StringRecord,
    row: &StringRecord,
    separator: u8,
) -> Result<Vec<(&'static str, String)>, String> {
    if let Some(cell) = row.iter().skip(header.len()).find(|cell| !cell.is_empty()) {
        return Err(format!("`{cell}` is in no column, as the header has {}", header.len()));
    }
    let mut values = Vec::new();
    for (title, cell) in header.iter().zip(row).filter(|(_, cell)| !cell.is_empty()) {
        let is_count = cell.starts_with(char::is_numeric) || cell.starts_with("rand");
        let called = arguments_called(title).into_iter();
        let Some(argument) = called.min_by_key(|own| own.is_count() != is_count) else { continue };
        if values.iter().any(|(name, _)| *name == argument.name()) {
            return Err(format!("two columns give {}", argument.name()));
        }
        let has_decimal_comma = argument.is_real() && separator != b',';
        let is_plain_real = argument.is_real() && !cell.contains(',');
        if AMBIGUOUS.is_match(cell) && !is_plain_real {
            return Err(format!("{title} is `{cell}`; write it without a mark for thousands"));
        }
        if cell.contains(',') && !has_decimal_comma {
            return Err(format!("{title} is `{cell}`; a cell holds one value or range, no comma"));
        }
        values.push((argument.name(), cell.replace(',', ".")));
    }
    Ok(values)
}
