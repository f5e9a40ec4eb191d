//! `profiler`: which kernels the filters select, here and on an H100.

use crate::Folder;
use crate::profiler::{SGEMM, Table};

fn on_hopper(words: &str) -> Table {
    Folder::new().profile(&format!("--mode=enumerate --compute-capability=90 {words}"))
}

#[test]
fn a_pattern_that_names_an_architecture_lists_its_kernels_without_the_gpu() {
    let table = Folder::new().profile("--kernels=sm90*f16*tnn --mode=enumerate");
    let expected = ["f16:row", "bf16:row", "fe4m3:row"].map(|a| format!("{a} tensorop 90 not_run"));
    assert_eq!(table.cells("A op_class min_cc Disposition"), expected);
    assert!(
        table.cells("Operation")[0]
            .starts_with("cutlass3x_sm90_tensorop_gemm_f16_f16_f32_f16_f16_")
    );
}

#[test]
fn upstream_s_names_select_kernels_with_their_tiles() {
    let names = [
        "cutlass3x_sm90_tensorop_gemm_f16_f16_f32_void_f16_128x128x64_1x2x1_0_tnn_align8_warpspecialized_pingpong_epi_tma",
        "cutlass_tensorop_s16816gemm_f16_256x128_32x3_nt_align8",
        "cutlass_simt_sgemm_128x64_8x2_nn_align1",
    ];
    let table = on_hopper(&format!("--kernels={}", names.join(",")));
    let expected = [
        "f16:row f16:column tensorop 128 128 64 2 64 128",
        "f16:column f32:column tensorop 256 128 32 1 16 8",
        "f32:column f32:column simt 128 64 8 1 1 1",
    ];
    assert_eq!(table.cells("A D op_class cta_m cta_n cta_k cluster_n inst_m inst_n"), expected);
    assert_eq!(on_hopper(&format!("--kernels={}", table.cells("Operation").join(","))), table);
}

#[test]
fn a_pattern_of_the_older_scheme_gets_the_library_s_own_choice() {
    let [plain, older] = ["", "--kernels=cutlass_tensorop_*gemm*"]
        .map(|pattern| on_hopper(&format!("--A=bf16:t --B=*:n {pattern}")));
    assert_eq!(plain.cells("cta_m cta_n stages min_cc"), older.cells("cta_m cta_n stages min_cc"));
    assert!(older.cells("Operation").concat().starts_with("cutlass_tensorop_bf16_s64x"));
}

#[test]
fn rarer_types_and_layouts_run_only_when_asked_for() {
    let tensors =
        |words: &str| Folder::new().profile(&format!("--mode=dry {words}")).cells("A B C");
    assert_eq!(tensors("--A=s8"), ["s8:row s8:column s32:column"]);
    assert_eq!(tensors("--A=s8:n --B=*:t --D=s8:row"), ["s8:column s8:row s8:row"]);
    assert_eq!(
        tensors("--A=f8 --runtime_input_datatype_b=e5m2"),
        ["fe4m3:row fe5m2:column bf16:column"]
    );
    assert_eq!(
        tensors("--accum=f64 --ignore-kernels=_nn_,_t*_align"),
        ["f64:column f64:row f64:column"]
    );
}

#[test]
fn a_forced_tile_is_the_one_that_runs_and_its_arguments_repeat_it() {
    let (folder, sizes) = (Folder::new(), "--m=40 --n=24 --k=56 --cta_m=32 --cta_n=64 --cta_k=4");
    let printed = folder.run(&format!("profiler {sizes} --warps_m=1 --warps_n=2 {SGEMM}"));
    let between = |start, end| printed.split(start).nth(1).unwrap().split(end).next().unwrap();
    let config = between("Config: ", "\n");
    assert!(config.starts_with("gemm_fma(warps_m=1,warps_n=2,") && config.contains("depth=4,"));
    let again = folder.profile(&between("Arguments:", "Bytes").replace('\\', ""));
    assert_eq!(
        again.cells("Operation Disposition"),
        ["cutlass_simt_sgemm_32x64_4x2_tn_align4 passed"]
    );
}

#[test]
fn a_search_gives_a_row_to_each_config_and_sorts_them() {
    let words =
        "--operation=Gemm --enable-best-kernel-for-fixed-shape --sort-results-flops-per-sec";
    let table = Folder::new().profile(&format!("{words} --m=16 --n=16 --k=8 --warps_m=2 {SGEMM}"));
    table.assert_passed();
    let mut configs = table.cells("Operation warps_n split_k_slices");
    configs.sort();
    assert!(configs.len() > 1 && configs.windows(2).all(|pair| pair[0] != pair[1]));
    assert!(table.numbers("GFLOPs").iter().rev().is_sorted());

    let wider = format!("--enable-kernel-performance-search --mode=dry --m=8 --n=8 --k=8 {SGEMM}");
    let mut sides = Folder::new().profile(&format!("{wider} --sort-results")).numbers("k");
    sides.dedup();
    assert_eq!(sides, [8, 1024, 2048, 3072, 4096, 5120, 6144, 7168, 8192].map(f64::from));
}
