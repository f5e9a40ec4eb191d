//! A convolution, and its two gradients.

use super::{ALPHA, BETA, NO_EFFECT, Operation, SPLIT_K_MODE, SPLIT_K_SLICES, Translation};
use crate::profiler::input::{Argument, Problem, Provider};
use crate::profiler::kernels::Operands;
use warpsmith::{Result, require};

const ITERATORS: [&str; 4] = ["optimized", "analytic", "fixed_channels", "few_channels"];
const PROVIDERS: [&str; 2] = ["none", "cutlass|hytlass"];

pub static CONV2D: Operation = Operation {
    name: "conv2d",
    vendor: (Provider::Cudnn, "cuDNN"),
    operands,
    translate,
    own_arguments: &[
        Argument::words("conv_kind", "", &["fprop", "dgrad", "wgrad"], "the pass [default: all]"),
        Argument::count("n|input_n", "1", "images"),
        Argument::count("h|input_h", "16", "their height"),
        Argument::count("w|input_w", "16", "their width"),
        Argument::count("c|input_c", "64", "their channels"),
        Argument::count("k|filter_k", "64", "filters"),
        Argument::positive("r|filter_r", "3", "a filter's height"),
        Argument::positive("s|filter_s", "3", "its width"),
        Argument::positive("p|output_p", "", "the output's height; sets the padding below"),
        Argument::positive("q|output_q", "", "its width; sets the padding on the right"),
        Argument::positive("g|groups", "1", "groups of channels"),
        Argument::count("pad_h", "1", "padding above and below"),
        Argument::count("pad_w", "1", "padding on the left and right"),
        Argument::positive("stride_h", "1", "step down"),
        Argument::positive("stride_w", "1", "step across"),
        Argument::positive("dilation_h", "1", "distance between a filter's rows"),
        Argument::positive("dilation_w", "1", "distance between its columns"),
        Argument::tensor("Activation", "keep the kernels with such images; * is any"),
        Argument::tensor("Filter", "likewise for the filters"),
        Argument::tensor("Output", "likewise for the output"),
        Argument::words("conv_mode", "cross", &["cross", "conv"], "conv flips the filters"),
        Argument::words("iterator_algorithm|iterator_algo", "optimized", &ITERATORS, NO_EFFECT),
        ALPHA,
        BETA,
        SPLIT_K_MODE,
        SPLIT_K_SLICES,
        Argument::words("eq_gemm_provider", "none", &PROVIDERS, NO_EFFECT),
    ],
};

/// Each with its two factors and its result.
const PASSES: [(&str, [&str; 3]); 3] = [
    ("fprop", ["Activation", "Filter", "Output"]),
    ("dgrad", ["Output", "Filter", "Activation"]),
    ("wgrad", ["Activation", "Output", "Filter"]),
];

fn operands() -> Vec<Operands> {
    let all = PASSES.into_iter().flat_map(|(pass, roles)| Operands::of_all_types(pass, roles));
    let exists = |own: &Operands| match own.tensors[0].type_name {
        "s8" => own.routine == "fprop",
        _ => own.tensors[0].element().size() > 1,
    };
    let both = |own: Operands| [own.laid_out(["nhwc"; 3]), own.laid_out(["nchw"; 3]).rarer_by(1)];
    all.filter(exists).flat_map(both).collect()
}

/// The output's side in one direction, and the padding after the image that gives it.
fn side(problem: Problem, output: &str, names: [&str; 5]) -> Result<(u64, u64)> {
    let [image, filter, pad, stride, dilation] = problem.counts(names);
    let reach = (filter - 1) * dilation + 1;
    let with = |end: u64| (image + pad + end + stride).saturating_sub(reach) / stride;
    let Some(wanted) = problem.optional_count(output).filter(|&own| own != with(pad)) else {
        return Ok((with(pad), pad));
    };
    let end = ((wanted - 1) * stride + reach).saturating_sub(image + pad);
    require!(with(end) == wanted, "{output} is {wanted}, but the image gives at least {}", with(0));
    Ok((wanted, end))
}

fn translate(problem: Problem, operands: &Operands) -> Result<Translation> {
    let (p, pad_end) = side(problem, "p", ["h", "r", "pad_h", "stride_h", "dilation_h"])?;
    let (q, pad_end_w) = side(problem, "q", ["w", "s", "pad_w", "stride_w", "dilation_w"])?;
    let same = ["n", "h", "w", "c", "k", "r", "s", "pad_w", "stride_w", "dilation_w"];
    let renamed = [
        ("groups", "g"),
        ("pad", "pad_h"),
        ("stride", "stride_h"),
        ("dilation", "dilation_h"),
        ("mode", "conv_mode"),
    ];
    let copied = same.map(|name| (name, name)).into_iter().chain(renamed);
    let layout = operands.tensors[0].layout;
    let axes = copied.map(|(axis, name)| (axis, problem.value(name).into())).chain([
        ("pad_end", pad_end.to_string()),
        ("pad_end_w", pad_end_w.to_string()),
        ("pass", operands.routine.into()),
        ("layout", layout.into()),
    ]);

    let [n, h, w, c, k, r, s, groups, down, across] =
        problem.counts(["n", "h", "w", "c", "k", "r", "s", "g", "stride_h", "stride_w"]);
    let volume = |sides: [u64; 3]| sides.map(u128::from).iter().product::<u128>();
    let (outputs, taps) = (volume([n, p, q]), volume([r, s, c]));
    let (product, sparsity, channels) = match operands.routine {
        "fprop" => ([outputs, k.into(), taps / u128::from(groups)], 1, [c, c]),
        "dgrad" => ([volume([n, h, w]), c.into(), volume([k, r, s])], down * across, [k, c]),
        _ => ([k.into(), taps, outputs], 1, [c, k]),
    };
    Ok(Translation {
        axes: axes.collect(),
        implied: vec![("p", p), ("q", q)],
        product,
        batch: 1,
        sparsity: sparsity.into(),
        pitches: if layout == "nhwc" { channels.map(|own| own / groups) } else { [w, q] },
        line_lengths: None,
    })
}
