//! What is caught, what is timed, and how a run ends.

use crate::results;
use warpsmith_harness::Exit;
use warpsmith_harness::record::{Results, Row, Status, Summary};

fn statuses(results: &Results) -> Vec<Status> {
    results.rows.iter().map(|row| row.status).collect()
}

/// The one row of a run that must find a wrong result, and must not time it.
fn caught(flags: &str) -> Row {
    let (exit, mut results) = results(&format!("bench --max-time 1ms {flags}"));
    assert_eq!((exit, statuses(&results)), (Exit::Wrong, vec![Status::Wrong]));
    assert_eq!((results.rows[0].time_us, results.rows[0].ratio), (None, None));
    results.rows.remove(0)
}

#[track_caller]
fn assert_says(text: Option<String>, parts: &[&str]) {
    let text = text.unwrap();
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

#[test]
fn a_wrong_value_is_named_with_its_seed_config_and_a_command_that_repeats_it() {
    let row = caught("--fault value --seed 7");
    assert_says(row.message.clone(), &["index 1", "seed 7", "sum_halves(threads_per_block=64)"]);
    let repeat = row.repeat.unwrap();
    let (exit, again) = results(repeat.split_once(' ').unwrap().1);
    assert_eq!((exit, &again.rows[0].message), (Exit::Wrong, &row.message));
}

#[test]
fn a_tile_dropped_from_a_long_float_sum_hides_in_the_bound_but_not_in_small_integers() {
    assert_eq!(results("verify --n 2^16 --fault tile").0, Exit::Fine);
    assert_says(caught("exact_sums --n 2^16 --fault tile").message, &["index 0"]);
    assert_eq!(results("verify exact_sums --n 2^16").0, Exit::Fine);
}

#[test]
fn an_unwritten_output_is_caught_even_where_zero_is_right() {
    assert_says(caught("--n 0 --fault unwritten").message, &["index 1", "never written"]);
}

#[test]
fn a_write_past_the_end_is_caught() {
    assert_says(caught("--fault past_end").message, &["out of bounds, at index 2"]);
}

#[test]
fn a_changed_input_is_caught() {
    assert_says(caught("--n 1000 --fault input").message, &["input `items`", "index 501"]);
}

#[test]
fn a_right_row_has_times_scratch_and_a_ratio() {
    let (exit, results) = results("bench --scoreboard --max-time 5ms");
    assert_eq!((exit, statuses(&results)), (Exit::Fine, vec![Status::Passed; 2]));
    let (row, peer) = (&results.rows[0], results.rows[0].peer.as_ref().unwrap());
    assert_eq!(row.ratio, Some(peer.time_us / row.time_us.unwrap()));
    assert_eq!((row.scratch_bytes, peer.scratch_bytes, row.must), (Some(1024), 7, Some(0.9)));
    assert_eq!(results.context.peers["twin"], "1.0");
    assert_eq!(Summary::of(&results).groups[0].goal, Some(1.75));
}

#[test]
fn a_wrong_peer_gives_no_ratio() {
    let (exit, mut results) = results("bench --fault peer --max-time 1ms");
    let row = results.rows.remove(0);
    assert_eq!((exit, row.status, row.ratio), (Exit::Fine, Status::Passed, None));
    assert_says(row.no_peer, &["twin is wrong"]);
}

#[test]
fn unchecked_rows_do_not_pass() {
    let (exit, results) = results("bench --fault value --no-verify --max-time 1ms");
    assert_eq!((exit, statuses(&results)), (Exit::Fine, vec![Status::NotVerified]));
    assert!(results.rows[0].time_us.is_some());
}

#[test]
fn skips_and_panics_lose_no_other_row() {
    let (exit, results) = results("bench --fault panic,unsupported,none --max-time 1ms");
    assert_eq!(statuses(&results), [Status::Error, Status::Skipped, Status::Passed]);
    assert_eq!((exit, Summary::of(&results).skips["not today"]), (Exit::Environment, 1));
}

#[test]
fn a_run_of_nothing_but_skips_does_not_succeed() {
    assert_eq!(results("verify --quick --fault unsupported").0, Exit::Environment);
    assert_eq!(results("verify --quick --config thread_per_block=2").0, Exit::Usage);
}

#[test]
fn each_config_gets_a_row_and_illegal_ones_are_skipped() {
    let flags = "--config threads_per_block=1/2/65 --config sum_halves.threads_per_block=8 --naive";
    let (_, results) = results(&format!("bench --max-time 1ms {flags}"));
    use Status::{Passed, Skipped, Wrong};
    assert_eq!(statuses(&results), [Wrong, Passed, Skipped, Passed, Passed]);
    let config = |row: usize| &results.rows[row].config["sum_halves"];
    assert_eq!([1, 3, 4].map(|row| config(row).settings["threads_per_block"].clone()), [2, 8, 64]);
    assert_eq!([&config(1).source, &config(4).source], ["forced", "generic"]);
    assert_says(results.rows[2].message.clone(), &["at most 64 threads"]);
}
