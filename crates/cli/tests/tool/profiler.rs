//! `profiler`: problems, data, verification and exit codes.

use crate::Folder;
use std::collections::HashMap;

/// One kernel of true f32, which every device has, timed briefly.
pub const SGEMM: &str = "--kernels=sgemm*_tn_ --warmup-iterations=0 --profiling-iterations=1";

/// Rows of results.
#[derive(Debug, PartialEq)]
pub struct Table(pub Vec<HashMap<String, String>>);

impl Table {
    pub fn parse(csv: &[u8]) -> Self {
        Self(csv::Reader::from_reader(csv).deserialize().map(Result::unwrap).collect())
    }

    /// Of each row, the cells of those columns between spaces.
    pub fn cells(&self, columns: &str) -> Vec<String> {
        let of = |row: &HashMap<_, String>| {
            Vec::from_iter(columns.split(' ').map(|own| &*row[own])).join(" ")
        };
        self.0.iter().map(of).collect()
    }

    pub fn numbers(&self, column: &str) -> Vec<f64> {
        self.cells(column).iter().map(|cell| cell.parse().unwrap()).collect()
    }

    /// There must be rows, and each must have passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(!self.0.is_empty());
        assert_eq!(self.cells("Disposition"), vec!["passed"; self.0.len()]);
    }
}

impl Folder {
    /// The table on standard output, and standard error, of a run that must end with `code`.
    #[track_caller]
    pub fn profile_to(&self, code: i32, words: &str) -> (Table, String) {
        let outcome =
            self.command(&format!("profiler --verbose=false {words}")).assert().code(code);
        let output = outcome.get_output();
        (Table::parse(&output.stdout), String::from_utf8_lossy(&output.stderr).into_owned())
    }

    #[track_caller]
    pub fn profile(&self, words: &str) -> Table {
        self.profile_to(0, words).0
    }

    /// The one saved array whose file's name ends so.
    pub fn saved(&self, ending: &str) -> String {
        let names = Vec::from_iter(self.names().into_iter().filter(|name| name.ends_with(ending)));
        assert_eq!(names.len(), 1, "{ending} in {:?}", self.names());
        String::from_utf8(self.read(&names[0])).unwrap()
    }
}

#[test]
fn the_line_of_hytlass_s_ci_passes() {
    let folder = Folder::new();
    let printed = folder.run(
        "profiler --operation=Gemm --providers=hytlass --verification-providers=hipblas,device \
         --junit-output=test_profiler_gemm --print-kernel-before-running=true --m=64 --n=64 --k=64",
    );
    let table = Table::parse(
        printed.split("CSV Results:").nth(1).unwrap().split("Wrote").next().unwrap().as_bytes(),
    );
    table.assert_passed();
    assert!(table.cells("Provider lda").iter().all(|cells| cells == "HYTLASS 64"));
    for factor in ["f16:column", "bf16:row", "f32:row", "f64:column", "fe4m3:row", "s8:row"] {
        assert!(table.cells("A").contains(&factor.into()), "{factor}");
    }
    let junit = String::from_utf8(folder.read("test_profiler_gemm.gemm.junit.xml")).unwrap();
    let counts = [
        junit.matches(r#"<testcase name="gemm_hytlass_"#).count(),
        junit.matches(r#"status="run"><system-out>"#).count(),
        printed.matches("Profiling kernel: hytlass_").count(),
        printed.matches("reference_device: Passed").count(),
    ];
    assert_eq!(counts, [table.0.len(); 4]);
}

/// Those of the reference that no other test has, with smaller sizes and fewer kernels.
#[test]
fn upstream_s_examples_give_rows() {
    let (folder, small) =
        (Folder::new(), "--n=24 --k=40 --profiling-iterations=1 --warmup-iterations=0");
    let normal = folder.profile(&format!(
        "--A=bf16:row --B=bf16:column --dist=gaussian,stddev:1,scale:-1 --m=8 {small}"
    ));
    assert_eq!(normal.cells("A B Disposition"), ["bf16:row bf16:column passed"]);
    let exact = "--operation=Gemm --m=8,56 --epsilon=0 --save-workspace=incorrect";
    folder.profile(&format!("{exact} {small} --A=f16:row,s8 --B=*:col")).assert_passed();
    assert!(folder.names().is_empty());
    let split = "--m=64 --n=64 --k=16384 --split_k_mode=parallel --split_k_slices=2,8";
    let split = folder.profile(&format!("{split} {SGEMM}"));
    assert_eq!(
        split.cells("split_k_mode split_k_slices Disposition"),
        ["parallel 2 passed", "parallel 8 passed"]
    );
}

#[test]
fn a_sweep_has_upstream_s_order_counts_and_units() {
    let words = "--problem-size::m=8:16:8 --n=24 --k=40 --beta=0,-1.5 --batch-count=3 --lda=44";
    let table = Folder::new().profile(&format!("{words} {SGEMM} --verification-providers=host"));
    table.assert_passed();
    let expected = [
        "1 8 0 44 17664 47232 2",
        "2 16 0 44 23808 94464 3",
        "3 8 -1.5 44 19968 47232 2",
        "4 16 -1.5 44 28416 94464 3",
    ];
    assert_eq!(table.cells("Problem m beta lda Bytes Flops Flops/Byte"), expected);
    let [time, bytes, flops] = ["Runtime", "GB/s", "GFLOPs"].map(|own| table.numbers(own)[0]);
    assert!((bytes * time * 1073741.824 - 17664.0).abs() < 1.0);
    assert!((flops * time * 1e6 - 47232.0).abs() < 1.0);
}

#[test]
fn random_sizes_follow_the_seed_and_keep_to_their_bounds() {
    let sizes = |more: &str| {
        let words = format!("--mode=dry --m=rand:20:50:30:8,randlg2:1:1000:30 {SGEMM} {more}");
        Folder::new().profile(&words).numbers("m")
    };
    let first = sizes("");
    assert!(first[..30].iter().all(|m| [24.0, 32.0, 40.0, 48.0].contains(m)));
    let small = first[30..].iter().filter(|m| (1.0..32.0).contains(*m)).count();
    assert!(first.len() == 60 && (8..23).contains(&small), "{first:?}");
    assert!(first == sizes("--seed=2019") && first != sizes("--seed=1"));
}

#[test]
fn saved_workspaces_hold_the_distribution_and_the_product() {
    let saved = |words: &str| {
        let folder = Folder::new();
        let words = format!("--m=2 --n=2 --k=3 --save-workspace=always {SGEMM} {words}");
        assert_eq!(folder.profile(&words).0.len(), 1);
        ["A", "B", "D", "Reference"].map(|name| folder.saved(&format!("_cutlass_1_{name}.mat")))
    };
    let product = "14,32\n38,92\n";
    let expected = ["1,2,3\n5,6,7\n", "1,4\n2,5\n3,6\n", product, product];
    assert_eq!(saved("--dist=sequential,start:1,delta:1 --lda=4 --ldc=5"), expected);
    assert_eq!(saved("--dist=identity --mode=trace")[2], "1,0\n0,1\n");
    let sparse = saved("--dist=uniform,min:2,max:2.2,pnzB:0");
    assert_eq!(sparse[..2], ["2,2,2\n2,2,2\n", "0,0\n0,0\n0,0\n"]);
    assert!(saved("")[0].contains('.') && !saved("--epsilon=0")[0].contains('.'));
}

#[test]
fn a_wrong_result_exits_with_1_and_has_no_time() {
    let folder = Folder::new();
    let words = format!("--m=24 --n=24 --k=1,200 --dist=uniform,scale:-1 {SGEMM}");
    folder.profile(&format!("{words} --epsilon=0.01 --nonzero-floor=1")).assert_passed();
    // One product is rounded once, but a long sum is not.
    let exact = format!("{words} --epsilon=0 --save-workspace=incorrect --junit-output=ci.xml");
    let (table, errors) = folder.profile_to(1, &exact);
    assert_eq!(table.cells("Disposition"), ["passed", "incorrect"]);
    assert_eq!(table.cells("Runtime GFLOPs")[1], "0 ");
    assert!(errors.contains("problem 2") && errors.contains("first wrong at index"), "{errors}");
    assert_ne!(folder.saved("D.mat"), folder.saved("_2_Reference.mat"));
    assert_eq!(
        folder.saved("ci.gemm.junit.xml").matches(r#"<failure message="incorrect"/>"#).count(),
        1
    );
}

#[test]
fn what_was_not_checked_or_timed_says_so() {
    let row = |code, words: &str| {
        let table = Folder::new().profile_to(code, &format!("--m=8 --n=8 --k=8 {SGEMM} {words}")).0;
        (table.cells("Disposition").concat(), table.numbers("Runtime")[0] > 0.0)
    };
    let unverified = ("not_verified".into(), true);
    assert_eq!(row(0, "--verification-enabled=0"), unverified);
    assert_eq!(row(0, "--verification-providers=cudnn"), unverified);
    assert_eq!(row(1, "--verification-providers=cudnn --verification-required"), unverified);
    assert_eq!(row(0, "--profiling-enabled=false"), ("passed".into(), false));
    assert_eq!(row(0, "--mode=trace"), ("passed".into(), false));
    assert_eq!(row(0, "--mode=dry_run"), ("not_run".into(), false));
    let tolerated = "--profiling-iterations=0 --min-iterations=2 --profiling-duration=1 \
        --sleep-duration=1 --workspace-count=1 --device=0 --initialization-provider=host \
        --library-algo-mode=best --use-cuda-graphs=true --error-on-no-match --raster_order=M \
        --swizzle_size=2 --use_pdl=1 --stagger_k=4 --verification-required=true";
    assert_eq!(row(0, tolerated), ("passed".into(), true));
}

#[test]
fn a_problem_that_no_kernel_can_run_gets_a_row_and_the_sweep_goes_on() {
    let (folder, words) = (Folder::new(), "--mode=dry --A=f64 --B=*:n --lda=16 --m=8,32,8 --k=24");
    let (table, errors) = folder.profile_to(2, words);
    let expected = ["1 f64:column not_run", "2 f64:column invalid_problem", "3 f64:column not_run"];
    assert_eq!(table.cells("Problem A Disposition"), expected);
    assert!(errors.contains("lda is 16, but a line has 32") && errors.contains("2 of the kernels"));
    assert_eq!(folder.profile_to(2, &format!("{words} --report-not-run")).0.0.len(), 6);
}

#[test]
fn bad_usage_is_refused_with_its_cause() {
    let folder = Folder::new();
    for (words, cause) in [
        ("--no-such-flag=1", "--no-such-flag"),
        ("Gemm", "'Gemm'"),
        ("--operation=Conv3d", "Conv2d"),
        ("--operation=Gemm --h=8", "--h is no argument of Gemm"),
        ("--m=-8", "--m: `-8`"),
        ("--m=8:1", "does not rise"),
        ("--m=rand:9:10:3:8", "a value from min to max"),
        ("--split_k_slices=0", "--split_k_slices: 0 is not from 1"),
        ("--alpha=nan", "finite"),
        ("--A=f16:diagonal", "`diagonal`"),
        ("--dist=uniform,mean:1", "no parameter `mean`"),
        ("--epsilon=-1", "negative"),
        ("--m=1:1000 --n=1:1000 --k=1:1000", "1000000000 problems pass the limit of 100000"),
        ("--kernels=nothing --output=rows", "no kernel matches"),
        ("--A=f64 --cta_m=7 --output=rows", "no kernel matches"),
        ("--accum=f16", "no kernel matches"),
        ("--providers=host", "--providers"),
        ("--devices=0,1", "one device"),
        ("--output=missing/rows", "missing/rows.gemm.csv"),
    ] {
        folder.refuses(&format!("profiler {words}"), &[cause]);
    }
}
