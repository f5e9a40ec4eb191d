//! Rows as upstream's JUnit XML: one test suite, without counts or times.

use super::{Disposition, Record, Tags};
use quick_xml::Writer;
use quick_xml::events::{BytesCData, BytesDecl, BytesStart, Event};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

const END: &[u8] = b"\n</testsuite>\n";

/// Puts a test case before the file's last tag, so that it is whole after each.
pub fn append(
    file: &mut File,
    brand: &str,
    tags: &Tags,
    record: &Record,
    text: &str,
) -> io::Result<()> {
    let mut writer = Writer::new(Vec::new());
    match file.metadata()?.len() {
        0 => {
            writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
            writer.get_mut().push(b'\n');
            let name = [("name", &*format!("{brand}_profiler"))];
            writer.write_event(Event::Start(BytesStart::new("testsuite").with_attributes(name)))?;
        }
        len => {
            let (start, mut last) = (SeekFrom::Start(len.saturating_sub(END.len() as u64)), vec![]);
            file.seek(start)?;
            file.read_to_end(&mut last)?;
            if last != END {
                return Err(io::Error::other("it does not end as the profiler left it"));
            }
            file.seek(start)?;
        }
    }
    writer.get_mut().push(b'\n');
    write_case(&mut writer, tags, record, text)?;
    file.write_all(&[&writer.into_inner(), END].concat())
}

fn write_case(
    writer: &mut Writer<Vec<u8>>,
    tags: &Tags,
    record: &Record,
    text: &str,
) -> io::Result<()> {
    let words = tags.iter().map(|&(_, value)| value).chain([record.operation.name, &record.kernel]);
    let name =
        Vec::from_iter(words.chain(record.arguments.iter().map(|(_, value)| &**value))).join("_");
    let (status, fault) = match record.disposition {
        Disposition::Passed | Disposition::NotVerified => ("run", None),
        Disposition::Incorrect | Disposition::Failed => ("run", Some("failure")),
        Disposition::InvalidProblem => ("run", Some("error")),
        Disposition::NotRun | Disposition::NotSupported => ("notrun", None),
    };
    let case = writer.create_element("testcase");
    let case = case.with_attributes([("name", &*printable(&name)), ("status", status)]);
    case.write_inner_content(|writer| {
        if let Some(fault) = fault {
            let message = ("message", record.disposition.names()[0]);
            writer.create_element(fault).with_attribute(message).write_empty()?;
        }
        writer.create_element("system-out").write_inner_content(|writer| {
            let text = printable(text);
            BytesCData::escaped(&text).try_for_each(|piece| writer.write_event(Event::CData(piece)))
        })?;
        Ok(())
    })?;
    Ok(())
}

/// XML has no way to write most control characters.
fn printable(text: &str) -> String {
    text.replace(
        |own: char| (own.is_control() && own != '\n') || ('\u{fffe}'..='\u{ffff}').contains(&own),
        " ",
    )
}
