//! `comm`, as far as it goes without a GPU: its flags, its host code, and compiling its kernels.

use crate::Folder;
use serde_json::{Value, json};

fn values_of(rows: &[Value], axis: &str) -> Value {
    rows.iter().map(|row| row["axes"][axis].clone()).collect()
}

#[test]
fn every_benchmark_compiles_for_both_transports() {
    let benchmarks = [
        "ginPutLatency_ping --gin_op put_counter",
        "ginGetLatency_ping_perf --remote_mem_type host",
        "ginSignalLatency_ping --gin_strong_signal --system-scope",
        "ginPutLatency_pingPong",
        "ginSignalLatency_pingPong",
        "ginPutBW --gin_op put_signal -c 3 -t 1024 --gin_skip_credit_check",
        "ginGetBW -t 64 --scope warp --gin_bd --gin_ag",
        "ginSignalBW -t 8 --gin_rsm cta --gin_skip_credit_check",
    ];
    for (benchmark, transport) in benchmarks.iter().flat_map(|it| [(it, "direct"), (it, "proxy")]) {
        let words = format!("comm {benchmark} -e 8 -b 8 --transport {transport} --compile-only 90");
        let rows = Folder::new().rows(&words);
        assert!(benchmark.starts_with(rows[0]["op"].as_str().unwrap()));
        assert_eq!(values_of(&rows, "transport"), json!([transport]));
        assert_eq!(
            (&rows[0]["status"], &rows[0]["time_us"]),
            (&json!("not_verified"), &Value::Null)
        );
    }
}

#[test]
fn the_checks_and_the_scoreboard_compile() {
    let rows = |words| Folder::new().rows(&format!("comm {words}")).len();
    assert_eq!(rows("verify --ranks 3 --compile-only 90"), 30);
    assert_eq!(rows("ordering --compile-only 80"), 1);
    assert_eq!(rows("ordering -t 64 --scope block --transport proxy --compile-only 100"), 1);
    assert_eq!(rows("ordering --compile-only 100"), 1);
    assert_eq!(rows("lost_peer --compile-only 75"), 1);
    assert_eq!(rows("scoreboard --compile-only 90"), 8);
}

#[test]
fn sizes_follow_upstreams_flags() {
    let sizes = |flags| {
        let words = format!("comm ginputlatency_ping {flags} --peer none --compile-only 90");
        values_of(&Folder::new().rows(&words), "n")
    };
    assert_eq!(sizes("-e 40"), json!([4, 8, 16, 32]));
    assert_eq!(sizes("-b 1k -e 1M -f 32"), json!([1024, 32_768, 1_048_576]));
    assert_eq!(sizes("--minbytes 8 --maxbytes 32 -i 12 -f 1"), json!([8, 20, 32]));
}

#[test]
fn flags_that_do_not_apply_are_refused() {
    let cases = [
        ("ginGetBW --gin_op put", "for the put benchmarks"),
        ("ginPutLatency_pingPong --gin_op put_counter", "cannot give the peer its turn"),
        ("ginPutLatency_ping -t 2", "-t 1"),
        ("ginPutLatency_ping --gin_bd", "for the bandwidth benchmarks"),
        ("ginPutBW --gin_rsm thread", "for the latency benchmarks"),
        ("ginPutBW --gin_ag -t 48", "multiple of 32"),
        ("ginPutBW --gin_strong_signal", "needs signals"),
        ("ginSignalBW --local_mem_type host", "plain puts and gets"),
        ("ginPutBW -t 1025", "1 to 1024"),
        ("ginPutBW -c 9000", "8192 contexts"),
        ("ginPutBW -t 64 --gin_tx_depth 32 --gin_skip_credit_check", "overrun a ring"),
        ("ginPutBW -b 6", "multiple of 4"),
        ("ginPutBW -b 8M", "-b must be"),
        ("ginPutBW -f 1", "-f must be"),
        ("ginPutBW -i 4", "more sizes than"),
        ("ginPutBW -e 4X", "a number of bytes"),
        ("ginPutBW --ranks 3", "for `verify`"),
        ("ginGetBW --peer nvshmem", "put and put_signal"),
        ("verify -n 5", "takes none"),
        ("ordering --gin_bd", "takes only"),
    ];
    for (words, cause) in cases {
        Folder::new().refuses(&format!("comm {words}"), &[cause]);
    }
}

#[test]
fn the_software_device_is_unsupported() {
    let outcome = Folder::new().command("comm ginPutBW --device vulkan").assert().code(4);
    let message = String::from_utf8_lossy(&outcome.get_output().stderr);
    assert!(message.contains("unsupported") && message.contains("side by side"), "{message}");
}

#[cfg(feature = "mpi")]
#[test]
fn under_mpirun_each_process_is_a_rank_and_one_reports() {
    let folder = Folder::new();
    let words = "comm ginGetBW -e 8 --transport proxy --compile-only 90 --json-out rows.json";
    let launch = |ranks| folder.under_mpirun(ranks, words).output().expect("mpirun is installed");
    let two = launch(2);
    assert!(two.status.success(), "{two:?}");
    assert_eq!(String::from_utf8_lossy(&two.stdout).matches("Bandwidth(MiB/s)").count(), 1);
    assert_eq!(folder.json("rows.json")["rows"][1]["axes"]["ranks"], "processes_on_one_gpu");

    let three = launch(3);
    assert_eq!(three.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&three.stderr).contains("needs 2 ranks, not 3"));
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_a_launcher() {
    let folder = Folder::new();
    let outcome = folder.command("comm verify").env("OMPI_COMM_WORLD_SIZE", "2").assert().code(4);
    assert!(String::from_utf8_lossy(&outcome.get_output().stderr).contains("--features mpi"));
}
