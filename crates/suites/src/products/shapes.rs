//! The named sets of GEMM cases.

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

/// The classes, types, layouts and sizes of rocWMMA's tests, or with `is_timed` of its benchmarks.
pub(crate) fn rocwmma(is_timed: bool) -> Vec<String> {
    let types = [
        "type=e4m3,e5m2,f16,bf16 out_type=f32",
        "type=f16,bf16,f64",
        "type=f32 tf32=yes",
        "type=i8 out_type=i32,i8",
    ];
    let tested = [
        "m=64 n=64,32 k=1024",
        "m=32,2048 n=64 k=1024",
        "m=256 n=256 k=1024",
        "m=64 n=2048 k=1024",
        "m=512 n=512 k=512",
    ];
    let cubes = [1024, 2048, 2560, 3072, 3584, 4096, 5120]
        .map(|side| format!("m={side} n={side} k={side}"));
    let sizes = Vec::from_iter(
        tested.map(String::from).into_iter().chain(cubes.into_iter().filter(|_| is_timed)),
    );
    let common = "layouts=ccc,crc,rcc,rrc alpha=2 beta=2";
    let with_classes =
        types.map(|types| format!("{types} class=single_block,multi_block,cooperative"));
    let all = with_classes.into_iter().chain(["type=f32 class=fma".into()]);
    all.flat_map(|types| {
        Vec::from_iter(sizes.iter().map(|size| format!("{size} {types} {common}")))
    })
    .collect()
}
