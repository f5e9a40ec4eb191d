//! What the binary cannot show without a GPU: a vendor's rows, and kernels that fail.

use super::Flags;
use clap::{Args, FromArgMatches};
use warpsmith::{Device, ElementType, Error, Result};
use warpsmith_harness::{Case, Description, Exit, Expected, Harness, Peer, Setup, Suite};
use warpsmith_harness::{Trial, Work};
use warpsmith_suites::Peers;

/// Takes GEMM's place with a copy. With an m of 2 it panics, and with 3 its peer is wrong.
struct StandIn;

impl Suite for StandIn {
    fn describe(&self) -> Description {
        let all = warpsmith_suites::all(&Peers::default()).into_iter();
        all.map(|suite| suite.describe()).find(|own| own.name == "gemm").unwrap()
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let (a, m) = (setup.random("a", ElementType::F32, &[64])?, case.count("m")?);
        let d = setup.output("d", ElementType::F32, &[64])?;
        let (is_rehearsal, has_reference) = (a.host.bits(0) == 0, !case.is("reference", "host"));
        let copy = move |device: &Device| device.copy(&a.buffer, &d);
        let theirs = copy.clone();
        let ours = move |device: &Device| {
            assert!(m != 2 || is_rehearsal, "aborted");
            copy(device)
        };
        let reference = move || match has_reference {
            true => Ok(vec![Expected::exactly(a.host)]),
            false => Err(Error::Unavailable("there is no host today".into())),
        };
        Ok(Trial::new(Work::moving(64, 512), ours, reference).peer(move |device| {
            let device = device.clone();
            Ok(Peer::new("twin", "1", move || if m == 3 { Ok(()) } else { theirs(&device) }))
        }))
    }
}

/// The exit code, and each row as its problem, provider, disposition and whether it has a time.
fn profile(words: &str) -> (Exit, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let output = format!("--output={}", folder.path().join("rows").display());
    let start =
        ["profiler", &output, "--kernels=sgemm*nn", "--verbose=0", "--profiling-iterations=2"];
    let command = Flags::augment_args(clap::Command::new("profiler"));
    let matches = command.get_matches_from(start.into_iter().chain(words.split(' ')));
    let (harness, flags) =
        (Harness::new([Box::new(StandIn) as _]), Flags::from_arg_matches(&matches));
    let exit = super::run(&harness, &Peers::default(), &flags.unwrap()).unwrap();
    let rows = csv::Reader::from_path(folder.path().join("rows.gemm.csv")).unwrap().into_records();
    let rows = rows.map(Result::unwrap).map(|row| {
        let time = if row[row.len() - 1].is_empty() { "untimed" } else { "timed" };
        [&row[0], &row[1], &row[4], time].join(" ")
    });
    (exit, rows.collect())
}

#[test]
fn a_right_vendor_gets_a_row_and_a_kernel_that_aborts_loses_only_its_own() {
    let (exit, rows) = profile("--m=1,2,3 --verification-providers=device");
    let expected = [
        "1 CUTLASS passed timed",
        "1 cuBLAS passed timed",
        "2 CUTLASS failed untimed",
        "3 CUTLASS passed timed",
    ];
    assert_eq!((exit, rows), (Exit::Environment, expected.map(String::from).into()));
}

#[test]
fn without_a_reference_neither_row_passes() {
    let (exit, rows) = profile("--m=1 --verification-providers=host");
    assert_eq!(exit, Exit::Fine);
    assert_eq!(rows, ["1 CUTLASS not_verified timed", "1 cuBLAS not_verified timed"]);
    let (_, rows) = profile("--m=1 --verification-providers=host,device --providers=cutlass");
    assert_eq!(rows, ["1 CUTLASS passed timed"]);
}
