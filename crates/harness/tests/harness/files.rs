//! The files that runs write.

use crate::{refusal, run};
use warpsmith_harness::Exit;

#[test]
fn csv_and_junit_have_a_record_for_each_row() {
    let folder = tempfile::tempdir().unwrap();
    let (csv, xml) = (folder.path().join("a.csv"), folder.path().join("a.xml"));
    let line = "bench --max-time 1ms --fault none,value,unsupported --csv-out";
    assert_eq!(run(line, &[&csv, "--junit-out".as_ref(), &xml]).unwrap(), Exit::Wrong);
    let mut reader = csv::Reader::from_path(csv).unwrap();
    let status = reader.headers().unwrap().iter().position(|name| name == "status").unwrap();
    let statuses: Vec<_> =
        reader.records().map(|record| record.unwrap()[status].to_owned()).collect();
    assert_eq!(statuses, ["passed", "wrong", "skipped"]);
    let xml = std::fs::read_to_string(xml).unwrap();
    assert_eq!(
        ["<testcase", "<failure", "<skipped"].map(|tag| xml.matches(tag).count()),
        [3, 1, 1]
    );
}

#[test]
fn outputs_that_cannot_be_written_are_refused_before_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let (file, lost) = (folder.path().join("a"), folder.path().join("absent/a"));
    assert!(refusal("bench --json-out", &[&lost]).contains("absent/a"));
    assert!(refusal("bench --json-out", &[folder.path()]).contains("not a regular file"));
    let twice = refusal("bench --json-out", &[&file, "--csv-out".as_ref(), &file]);
    assert!(twice.contains("another output") && !file.exists());
}
