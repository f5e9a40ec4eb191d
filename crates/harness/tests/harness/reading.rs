//! Reading result files: summaries, `compare` and `report`.

use crate::{refusal, run};
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use warpsmith_harness::Exit;
use warpsmith_harness::record::{Results, Status, Summary};

/// Made-up results as the first release wrote them. Later ones must go on reading this very file.
fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/harness/fixtures/format-1.json")
}

fn edited(edit: impl FnOnce(&mut Results)) -> (TempDir, PathBuf) {
    let (folder, mut results) = (tempfile::tempdir().unwrap(), Results::load(&fixture()).unwrap());
    edit(&mut results);
    let path = folder.path().join("edited.json");
    std::fs::write(&path, serde_json::to_vec(&results).unwrap()).unwrap();
    (folder, path)
}

#[test]
fn a_group_has_the_geometric_mean_of_the_ratios_that_exist() {
    let group = Summary::of(&Results::load(&fixture()).unwrap()).groups.remove(0);
    assert_eq!((group.cases, group.rated, group.below_must), (3, 2, 1));
    assert!((group.mean.unwrap() - 2.0).abs() < 1e-12);
}

#[test]
fn compare_has_an_exit_code_for_slower_and_another_for_wrong() {
    let compare = |line, edit: fn(&mut Results)| run(line, &[&fixture(), &edited(edit).1]).unwrap();
    assert_eq!(compare("compare", |new| new.rows.truncate(1)), Exit::Fine);
    assert_eq!(compare("compare", |new| new.rows[1].time_us = Some(50.0)), Exit::Fine);
    assert_eq!(compare("compare", |new| new.rows[1].time_us = Some(105.0)), Exit::Regression);
    assert_eq!(
        compare("compare --threshold 6%", |new| new.rows[1].time_us = Some(105.0)),
        Exit::Fine
    );
    assert_eq!(compare("compare", |new| new.rows[2].status = Status::Wrong), Exit::Wrong);
}

#[test]
fn files_that_cannot_be_compared_are_refused_with_the_cause() {
    let cause = |edit: fn(&mut Results)| refusal("compare", &[&fixture(), &edited(edit).1]);
    assert!(cause(|new| new.format = 2).contains("edited.json: it has format 2"));
    assert!(cause(|new| new.rows.clear()).contains("no case has a time in both"));
    assert!(refusal("report absent.json", &[]).contains("absent.json"));
}

#[test]
fn the_page_has_failures_first_needs_no_network_and_keeps_names_as_text() {
    let (folder, results) = edited(|results| {
        results.context.gpu = "<img src=x>".into();
        results.rows.iter_mut().for_each(|row| row.op = "</text><img src=x>".into());
        (results.rows[2].status, results.rows[2].message) =
            (Status::Wrong, Some("<img> at 7".into()));
    });
    let page = folder.path().join("page.html");
    run("report -o", &[&page, &results, &fixture()]).unwrap();
    let page = std::fs::read_to_string(page).unwrap();
    assert!(!page.contains("<img") && !page.contains("href=") && !page.contains("src=\""));
    assert!(page.find("&lt;img&gt; at 7").unwrap() < page.find("<svg").unwrap());
    assert_eq!(page.matches("<svg").count(), 2 * 3);
}

#[test]
fn one_chart_can_be_written_by_itself() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("chart.SVG");
    run("report --chart Type=f32 -o", &[&path, &fixture()]).unwrap();
    let svg = std::fs::read_to_string(&path).unwrap();
    assert!(
        svg.starts_with("<svg")
            && ["hardware limit", "twin", "ours"].iter().all(|name| svg.contains(name))
    );
    assert!(refusal("report --chart pie -o", &[&path, &fixture()]).contains("Roofline"));
}
