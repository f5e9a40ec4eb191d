//! The named sets of GEMM cases.

use crate::pairwise;

/// The four weight matrices of a Llama-3 layer, for 1, 16, 128 and 4096 tokens. A model has that
/// `width`, `hidden` width in its feed-forward block, and 1024 channels of keys and as many of values.
pub(crate) fn llama(width: usize, hidden: usize) -> impl Iterator<Item = String> {
    let weights = [(width + 2 * 1024, width), (width, width), (2 * hidden, width), (width, hidden)];
    weights.into_iter().map(|(n, k)| format!("m=1,16,128,4096 n={n} k={k} type=bf16 layouts=rcr"))
}

/// From Baidu's DeepBench, whose matrices are column-major.
pub(crate) fn deepbench() -> impl Iterator<Item = String> {
    let shapes = [
        [1760, 16, 1760],
        [4096, 7000, 4096],
        [5124, 9124, 2560],
        [35, 8457, 2560],
        [7680, 1, 2560],
        [512, 8, 500_000],
    ];
    shapes.into_iter().map(|[m, n, k]| format!("m={m} n={n} k={k} type=f16,f32 layouts=ccc"))
}

/// The classes, types, layouts and sizes of rocWMMA's tests, or with `is_timed` of its benchmarks: `all`
/// combinations, or enough for each pair of values to occur.
pub(crate) fn rocwmma(is_timed: bool, all: bool) -> Vec<String> {
    let tested = [
        [64, 64, 1024],
        [32, 64, 1024],
        [64, 32, 1024],
        [256, 256, 1024],
        [2048, 64, 1024],
        [64, 2048, 1024],
        [512; 3],
    ];
    let cubes = [1024, 2048, 2560, 3072, 3584, 4096, 5120].map(|side| [side; 3]);
    let sizes = tested.into_iter().chain(cubes.into_iter().filter(|_| is_timed));
    let sizes = format!(
        "m={}",
        Vec::from_iter(sizes.map(|[m, n, k]| format!("{m} n={n} k={k}"))).join("|")
    );
    let types = "type=e4m3 out_type=f32|e5m2 out_type=f32|f16 out_type=f32|bf16 out_type=f32|f16|bf16|f32 tf32=yes|f64|i8|i8 out_type=i8";
    let (classes, layouts) =
        ("class=single_block|multi_block|cooperative", "layouts=ccc|crc|rcc|rrc");
    let on_cores = pairwise::sweeps(&[&sizes, types, classes, layouts], all);
    let true_f32 = pairwise::sweeps(
        &[&sizes, if all { layouts } else { "layouts=ccc" }, "type=f32 class=fma"],
        all,
    );
    on_cores.into_iter().chain(true_f32).map(|sweep| sweep + " alpha=2 beta=2").collect()
}
