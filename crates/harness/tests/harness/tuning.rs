//! `tune`, on a real device. Which right config wins there is a matter of timing, and not tested.

use crate::{refusal, run};
use std::path::Path;
use warpsmith_harness::Exit;
use warpsmith_runtime::tuning::{Entry, Problem, Table};
use warpsmith_runtime::{Device, ElementType};

fn tune(flags: &str, path: &Path) -> (Exit, Vec<Entry>) {
    let exit = run(&format!("tune --max-time 1ms {flags} --out"), &[path]).unwrap();
    (exit, Table::load(path).unwrap().entries)
}

#[test]
fn each_size_class_gets_one_entry_and_runs_add_up() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    assert_eq!(tune("--n 10,20 --param threads_per_block=2,4", &path).1.len(), 1);
    let (exit, entries) = tune("--n 4096 --param threads_per_block=2,4,65 --exhaustive", &path);
    assert_eq!(entries.iter().map(|entry| entry.size_class).collect::<Vec<_>>(), [10, 12]);
    assert!([2, 4, 64].iter().any(|&threads| entries[1].config["threads_per_block"] == threads));
    assert_eq!((exit, entries[1].case.as_deref()), (Exit::Fine, Some("sums n=4096 type=f32")));
}

#[test]
fn a_wrong_config_in_the_file_is_found_and_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    let config = [("threads_per_block".to_owned(), 1.into())].into_iter().collect();
    let problem = Problem::new(ElementType::F32, None, 10);
    let entry = Entry::new(Device::new().unwrap().info(), "sum_halves", &problem, config);
    Table { entries: vec![entry] }.merge_into(&path).unwrap();
    let (_, entries) = tune("--quick --param sum_halves.threads_per_block=8", &path);
    assert_eq!((entries.len(), &entries[0].config["threads_per_block"]), (1, &8.into()));
}

#[test]
fn nothing_is_saved_for_a_kernel_that_is_always_wrong() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(tune("--fault value", &folder.path().join("tuning.json")), (Exit::Wrong, vec![]));
}

#[test]
fn a_damaged_file_and_an_unknown_field_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    assert!(refusal("tune --param colour=red --out", &[&path]).contains("`colour`"));
    std::fs::write(&path, "{").unwrap();
    assert!(refusal("tune --out", &[&path]).contains("damaged"));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "{");
}
