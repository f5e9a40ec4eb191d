//! D = alpha·A·B + beta·C.

use super::{ALPHA, BETA, NO_EFFECT, Operation, SPLIT_K_MODE, SPLIT_K_SLICES, Translation};
use crate::profiler::input::{Argument, CUTLASS, HYTLASS, Problem, Provider};
use crate::profiler::kernels::Operands;
use warpsmith::Result;

const KINDS: [&str; 2] = ["universal", "gemm"];
const ORDERS: [&str; 3] = ["heuristic|h", "along_m|m", "along_n|n"];
const ENCODINGS: [&str; 3] = ["invalid", "e4m3", "e5m2"];

pub static GEMM: Operation = Operation {
    name: "gemm",
    vendor: (Provider::Cublas, "cuBLAS"),
    operands,
    translate,
    own_arguments: &[
        Argument::words("gemm_kind", "universal", &KINDS, NO_EFFECT),
        Argument::count("m|problem-size::m", "1024", "rows of A and D"),
        Argument::count("n|problem-size::n", "1024", "columns of B and D"),
        Argument::count("k|problem-size::k", "1024", "columns of A and rows of B"),
        Argument::count("lda", "", "leading dimension of A [default: packed]").only_in(HYTLASS),
        Argument::count("ldb", "", "that of B").only_in(HYTLASS),
        Argument::count("ldc", "", "that of C and D").only_in(HYTLASS),
        Argument::tensor("A", "keep the kernels with such an A; * is any type or layout"),
        Argument::tensor("B", "likewise for B"),
        Argument::tensor("C", "likewise for C, which is as D"),
        Argument::tensor("D", "likewise for D"),
        ALPHA,
        BETA,
        SPLIT_K_MODE,
        SPLIT_K_SLICES,
        Argument::positive("batch_count", "1", "number of products"),
        Argument::words("raster_order", "heuristic", &ORDERS, NO_EFFECT),
        Argument::count("stagger_k", "1", NO_EFFECT).only_in(HYTLASS),
        Argument::count("stagger_k_stride", "0", NO_EFFECT).only_in(HYTLASS),
        Argument::words("runtime_input_datatype_a", "invalid", &ENCODINGS, "A's 8-bit floats")
            .only_in(CUTLASS),
        Argument::words("runtime_input_datatype_b", "invalid", &ENCODINGS, "B's 8-bit floats")
            .only_in(CUTLASS),
        Argument::switch("use_pdl", NO_EFFECT).only_in(CUTLASS),
        Argument::switch("enable_sm90_mixed_dtype_shuffle_test", NO_EFFECT).only_in(CUTLASS),
        Argument::count("swizzle_size", "1", NO_EFFECT),
    ],
};

fn operands() -> Vec<Operands> {
    let layouts = |bits: usize| [2, 1, 0].map(|bit| ["column", "row"][bits >> bit & 1]);
    let each_layout = |types: Operands| {
        (0..8).map(move |bits| {
            let own = types.laid_out(layouts(bits));
            // The matrix cores take 8-bit factors only with k along their lines.
            let is_copied = own.tensors[0].element().size() == 1 && bits >> 1 != 0b10;
            own.rarer_by(u32::from(is_copied) + bits as u32 % 2)
        })
    };
    Operands::of_all_types("gemm", ["A", "B", "D"]).flat_map(each_layout).collect()
}

fn translate(problem: Problem, operands: &Operands) -> Result<Translation> {
    let [m, n, k, batch] = problem.counts(["m", "n", "k", "batch_count"]);
    let are_rows = operands.tensors.map(|tensor| tensor.layout == "row");
    let sides = [[m, k], [k, n], [m, n]];
    let lines = [0, 1, 2].map(|own| sides[own][usize::from(are_rows[own])]);
    let leading = ["lda", "ldb", "ldc"].into_iter().zip(lines);
    let leading = leading.map(|(name, line)| (name, problem.optional_count(name).unwrap_or(line)));
    let implied = Vec::from_iter(leading);
    let counts =
        [("m", m), ("n", n), ("k", k), ("batch", batch)].into_iter().chain(implied.clone());
    let words = [
        ("b_type", operands.tensors[1].element().to_string()),
        ("layouts", String::from_iter(are_rows.map(|is_row| if is_row { 'r' } else { 'c' }))),
    ];
    Ok(Translation {
        axes: counts.map(|(axis, count)| (axis, count.to_string())).chain(words).collect(),
        product: [m, n, k].map(u128::from),
        batch: batch.into(),
        sparsity: 1,
        pitches: [implied[0].1, implied[1].1],
        line_lengths: Some(lines),
        implied,
    })
}
