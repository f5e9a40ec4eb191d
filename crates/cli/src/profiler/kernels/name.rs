//! What upstream would call a kernel.

use super::{Geometry, Operands};

/// The usual name first. Hopper's kernels have two in the scheme of CUTLASS 3, and all have one in
/// that of CUTLASS 2. `pitches` are the items from each line of the factors to the next.
pub fn names(operands: &Operands, geometry: &Geometry, pitches: [u64; 2]) -> Vec<String> {
    let [a, b, result] = operands.tensors.map(|tensor| tensor.short_type());
    let (sum, class, is_gemm) =
        (operands.sum_type(), geometry.op_class(), operands.routine == "gemm");
    let most = 16 / operands.tensors[0].element().size() as u64;
    let alignment = 1 << (pitches[0] | pitches[1] | most).trailing_zeros();
    let letters = operands.tensors.map(|tensor| if tensor.layout == "row" { 't' } else { 'n' });
    let layouts =
        if is_gemm { String::from_iter(letters) } else { operands.tensors[0].layout.into() };
    let routine = match a {
        "f32" if operands.is_tf32 => format!("tf32{}", operands.routine),
        _ => operands.routine.into(),
    };
    let [m, n, k] = geometry.instruction;
    let precision = match &*sum {
        "f64" => "d",
        "s32" => "i",
        // Upstream's `sgemm` is a product of f32, and its `hgemm` adds in f16.
        _ if geometry.has_cores || a == sum => "s",
        _ => "",
    };
    let instruction = match m {
        _ if !geometry.has_cores => precision.into(),
        64.. => format!("{precision}{m}x{n}x{k}"),
        _ => format!("{precision}{m}{n}{k}"),
    };
    let ([rows, columns, depth], [down, across]) = (geometry.tile, geometry.cluster);

    let newer = ["", &instruction].into_iter().filter(|_| geometry.is_hopper).map(|instruction| {
        let types = format!("{a}_{b}_{sum}_{result}_{result}");
        let shape = format!("{rows}x{columns}x{depth}_{down}x{across}x1_0");
        let schedule = if m >= 64 { "_warpspecialized" } else { "" };
        let end = format!("{layouts}_align{alignment}{schedule}");
        format!("cutlass3x_sm90_{class}_{instruction}{routine}_{types}_{shape}_{end}")
    });

    let core = format!("{instruction}{routine}");
    let shape = match rows {
        0 => "direct".into(),
        _ => format!("{rows}x{columns}_{depth}x{}", geometry.stages),
    };
    let parts = [
        Some(class),
        (result != sum).then_some(result),
        Some(&core),
        (!is_gemm).then_some("optimized"),
        (a != sum).then_some(a),
        (b != a).then_some(b),
        Some(&shape),
        Some(if is_gemm && letters[2] == 'n' { &layouts[..2] } else { &layouts }),
    ];
    let parts = Vec::from_iter(parts.into_iter().flatten()).join("_");
    newer.chain([format!("cutlass_{parts}_align{alignment}")]).collect()
}
