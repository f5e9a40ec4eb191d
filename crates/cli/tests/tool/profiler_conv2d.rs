//! `profiler`: Conv2d.

use crate::Folder;
use crate::profiler::Table;

const BRIEFLY: &str = "--warmup-iterations=0 --profiling-iterations=1";

#[test]
fn upstream_s_example_runs_each_pass_with_its_counts() {
    let words = "--operation=Conv2d --Activation=f16:nhwc --n=2 --h=7 --w=6 --tags=net:rn50";
    let table = Folder::new().profile(&format!("{words} --c=16 --k=8 --stride_h=2 {BRIEFLY}"));
    table.assert_passed();
    // As products: 48×8×144, 84×16×72 with half the multiply-adds, and 8×144×48.
    let expected = [
        "rn50 fprop 4 6 16896 111360",
        "rn50 dgrad 4 6 17088 99456",
        "rn50 wgrad 4 6 16896 112896",
    ];
    assert_eq!(table.cells("net conv_kind p q Bytes Flops"), expected);
}

#[test]
fn each_argument_reaches_the_convolution() {
    let output = |words: &str| {
        let folder = Folder::new();
        let sizes = "--input_h=2 --w=4 --c=1 --filter_k=1 --r=1 --s=2 --pad_h=0 --pad_w=0";
        let rest = "--kernels=simt_sfprop --dist=sequential,start:1 --save-workspace=always";
        folder.profile(&format!("{sizes} {rest} {BRIEFLY} {words}")).assert_passed();
        folder.saved("_D.mat").replace('\n', " ")
    };
    // The image is 1 2 3 4 over 5 6 7 8, and the filter 1 2.
    assert_eq!(output(""), "5 8 11 17 20 23 ");
    assert_eq!(output("--conv_mode=conv --stride_h=2 --alpha=2"), "8 14 20 ");
    assert_eq!(output("--dilation_w=2 --q=3 --Output=*:nchw"), "7,10,3 19,22,7 ");
}

#[test]
fn an_impossible_geometry_names_its_argument() {
    for (words, cause) in
        [("--p=3", "p is 3, but the image gives at least 15"), ("--g=5", "groups")]
    {
        let (table, errors) = Folder::new().profile_to(2, &format!("{words} --junit-output=ci"));
        assert_eq!(table.cells("Disposition Status"), ["invalid_problem invalid_problem"]);
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn an_h100_has_kernels_for_layers_stems_and_depthwise_filters() {
    let cells = |words: &str| {
        let start = "--mode=dry --compute-capability=90 --conv_kind=fprop --Filter=f16 --n=8";
        let table = Folder::new().profile(&format!("{start} --split_k_slices=1 {words}"));
        table.cells("op_class inst_m min_cc").concat()
    };
    assert_eq!(cells("--kernels=tensorop*fprop"), "tensorop 64 90");
    assert_eq!(cells("--kernels=s16816fprop_analytic_f16_128x128_32x3_nhwc"), "tensorop 16 80");
    assert_eq!(cells("--c=3 --r=7 --s=7 --stride_h=2 --stride_w=2"), "tensorop 16 80");
    assert_eq!(cells("--groups=64"), "simt 0 0");
}

#[test]
fn each_operation_has_its_own_file_and_lines_of_a_test_list() {
    let folder =
        Folder::new().with("list.csv", "kernel,n,k,C\nsimt_dwgrad,2,8,24\nsgemm*tn,8,8,f32\n");
    folder.profile("--mode=dry --testlist-file=list.csv --output=rows");
    let [gemm, conv] =
        ["rows.gemm.csv", "rows.conv2d.csv"].map(|own| Table::parse(&folder.read(own)));
    assert_eq!(gemm.cells("Problem OperationKind n C"), ["1 gemm 8 f32:column"]);
    assert_eq!(conv.cells("Problem OperationKind n c Filter"), ["1 conv2d 2 24 f64:nhwc"]);
}
