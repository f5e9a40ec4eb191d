//! Which cases names and flags select.

use crate::{refusal, results};

fn sizes(line: &str) -> Vec<usize> {
    let rows = results(line).1.rows.into_iter().filter(|row| row.variant.is_none());
    rows.map(|row| row.axes.count("n").unwrap()).collect()
}

#[test]
fn names_globs_and_aliases_select_each_case_once() {
    assert_eq!(sizes("verify SUMS s* device_sums"), [0, 2, 100, 200]);
    let (_, results) = results("verify Exact-Sums --quick");
    assert!(results.rows[0].axes.is("distribution", "small_integers"));
}

#[test]
fn flags_change_a_set_of_cases_but_only_select_from_the_scoreboard() {
    assert_eq!(sizes("verify --n 1k,4:8:2 --n 2^4"), [1000, 4, 6, 8, 16]);
    assert_eq!(sizes("verify --size 1KiB"), [256]);
    assert_eq!(sizes("verify --filter N=.00"), [100, 200]);
    assert_eq!(sizes("verify --scoreboard --n 20,30"), [20]);
}

#[test]
fn an_input_file_sets_the_size() {
    assert_eq!(sizes("verify sums --input 6.npy"), [6]);
    assert!(refusal("verify sums --input 6.npy --n 8", &[]).contains("input files set `n`"));
}

#[test]
fn bad_selections_are_refused_with_the_cause() {
    for (line, cause) in [
        ("bench sort", "no operation matches `sort`"),
        ("bench --filter nothing", "no case matches"),
        ("bench --fault typo", "--fault: `typo` is not one of: none, value"),
        ("bench --type f33", "unknown element type `f33`"),
        ("bench --n 1,,2", "is not a count"),
        ("bench --n -5", "is not a count"),
        ("bench --n 1:1G", "limit of 100000"),
        ("bench --n 1:90k --type u8,f32", "180000 cases pass the limit"),
        ("bench --config 5", "not a list of field=value"),
        ("bench --device abacus", "names no device"),
    ] {
        let message = refusal(line, &[]);
        assert!(message.contains(cause), "{line}: {message}");
    }
}
