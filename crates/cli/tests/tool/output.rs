//! Outputs appear whole and together, or not at all.

use crate::{Folder, npy};
use std::fs;
use std::os::unix::fs::PermissionsExt;

fn folder() -> Folder {
    Folder::new().with("in.npy", npy("<u4", "(3,)", &[3u32, 1, 2])).with("old.npy", "precious")
}

#[test]
fn a_run_that_fails_changes_no_file() {
    let folder = folder();
    let sort = "run radix_sort in.npy in.npy -o old.npy";
    folder.refuses(&format!("{sort} missing/values.npy"), &["missing/values.npy", "No such file"]);
    folder.refuses(&format!("{sort} ."), &["directory"]);
    folder.refuses(&format!("{sort} ./old.npy"), &["two outputs"]);
    folder.refuses(sort, &["keys and values", "2 files"]);
    folder.refuses("run scan in.npy -o old.npy --out-type bf16", &["NumPy has no dtype for bf16"]);
    folder.command(&format!("{sort} /dev/full")).assert().code(4);
    assert_eq!(folder.read("old.npy"), b"precious");
    assert_eq!(folder.names(), ["in.npy", "old.npy"]);
}

#[test]
fn an_output_may_replace_the_input() {
    let folder = folder();
    folder.run("run scan in.npy -o in.npy");
    folder.assert_holds("in.npy", "<u4", &[3], &[3u32, 4, 6]);
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_links_to_it() {
    let folder = folder();
    fs::set_permissions(folder.path("old.npy"), PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("old.npy", folder.path("link.npy")).unwrap();
    folder.run("run scan in.npy -o link.npy");
    folder.assert_holds("old.npy", "<u4", &[3], &[3u32, 4, 6]);
    assert_eq!(fs::metadata(folder.path("old.npy")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn writes_to_a_pipe() {
    let folder = folder();
    folder.run("run scan in.npy -o out.npy");
    folder
        .command("run scan in.npy -o /dev/stdout")
        .assert()
        .success()
        .stdout(folder.read("out.npy"));
}
