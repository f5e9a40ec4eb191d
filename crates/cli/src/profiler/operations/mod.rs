//! Upstream's operations: their arguments, and the cases of our suites that those stand for.

mod conv2d;
mod gemm;

use super::input::{Argument, CUTLASS, Problem, Provider};
use super::kernels::Operands;
use warpsmith::Result;

pub static OPERATIONS: [&Operation; 2] = [&gemm::GEMM, &conv2d::CONV2D];

pub struct Operation {
    /// In the results, and of our suite.
    pub name: &'static str,
    /// The vendor's library, and its name in the results.
    pub vendor: (Provider, &'static str),
    /// Every combination of types and layouts that it has kernels for.
    pub operands: fn() -> Vec<Operands>,
    /// Fails for a problem that makes no sense.
    pub translate: fn(Problem, &Operands) -> Result<Translation>,
    own_arguments: &'static [Argument],
}

/// A problem, for one combination of types and layouts.
#[derive(Default)]
pub struct Translation {
    /// The axes of the suite's case that only this operation has.
    pub axes: Vec<(&'static str, String)>,
    /// The arguments that may follow from others.
    pub implied: Vec<(&'static str, u64)>,
    /// The m, n and k of the product that it is counted as.
    pub product: [u128; 3],
    pub batch: u128,
    /// By how much fewer its multiply-adds are than that product's.
    pub sparsity: u128,
    /// The items from each line of the two factors to the next.
    pub pitches: [u64; 2],
    /// For the factors and the result, the items of a line without its padding, if it may have any.
    pub line_lengths: Option<[u64; 3]>,
}

impl Operation {
    /// In the order of their columns.
    pub fn arguments(&self) -> impl Iterator<Item = &'static Argument> + use<> {
        self.own_arguments.iter().chain(&OF_KERNELS)
    }

    pub fn argument(&self, name: &str) -> Option<&'static Argument> {
        self.arguments().find(|argument| argument.name() == name)
    }

    pub fn vendor_is_among(&self, providers: &[Provider]) -> bool {
        providers.contains(&self.vendor.0) || providers.contains(&Provider::Vendor)
    }
}

impl Translation {
    /// Upstream's `Bytes` and `Flops`.
    pub fn counts(&self, operands: &Operands, reads_c: bool) -> [u128; 2] {
        let times =
            |factors: &[u128]| factors.iter().fold(1u128, |all, &own| all.saturating_mul(own));
        let ([m, n, k], batch) = (self.product, self.batch);
        let [a, b, c] = operands.tensors.map(|tensor| tensor.element().size() as u128);
        let bytes = [[m, k, a], [k, n, b], [m, n, c << u8::from(reads_c)]].map(|own| times(&own));
        let flops = [times(&[2, m, n, k]) / self.sparsity.max(1), times(&[2, m, n])];
        let total = |terms: &[u128]| terms.iter().fold(0u128, |all, &own| all.saturating_add(own));
        [total(&bytes), total(&flops)].map(|each| each.saturating_mul(batch))
    }
}

/// The axes that both suites have.
pub fn shared_axes(problem: Problem, operands: &Operands) -> Vec<(&'static str, String)> {
    let [factor, _, result] = operands.tensors.map(|tensor| tensor.element().to_string());
    vec![
        ("type", factor),
        ("out_type", result),
        ("tf32", if operands.is_tf32 { "yes" } else { "no" }.into()),
        ("alpha", problem.value("alpha").into()),
        ("beta", problem.value("beta").into()),
        // One part is forced on the config instead, which leaves the choice of kernel open.
        (
            "splits",
            problem.given("split_k_slices").filter(|own| *own != "1").unwrap_or("auto").into(),
        ),
    ]
}

const NO_EFFECT: &str = "no effect";

const ALPHA: Argument = Argument::real("alpha|epilogue::alpha", "1", "factor of the product");
const BETA: Argument = Argument::real("beta|epilogue::beta", "0", "factor of C");
const SPLIT_K_MODE: Argument =
    Argument::words("split_k_mode", "serial", &["serial", "parallel"], NO_EFFECT);
const SPLIT_K_SLICES: Argument =
    Argument::positive("split_k_slices", "", "the most parts of k [default: the config's]");

const fn filter(names: &'static str) -> Argument {
    Argument::count(names, "", "keep the kernels that have this value")
}

const CLASSES: [&str; 4] = ["simt", "tensorop", "wmmatensorop|wmma", "sparsetensorop"];
const SUMS: [&str; 6] = ["f16", "f32", "f64", "s32", "cf32", "cf64"];

static OF_KERNELS: [Argument; 20] = [
    Argument::words("op_class|opcode-class", "", &CLASSES, "plain multiply-adds, or matrix cores"),
    Argument::words("accum|accumulator-type", "", &SUMS, "type of the sums"),
    filter("cta_m|threadblock-shape::m"),
    filter("cta_n|threadblock-shape::n"),
    filter("cta_k|threadblock-shape::k"),
    filter("cluster_m|cluster-shape::m"),
    filter("cluster_n|cluster-shape::n"),
    filter("cluster_k|cluster-shape::k"),
    Argument::count("cluster_m_fallback|cluster-shape-fallback::m", "0", NO_EFFECT)
        .only_in(CUTLASS),
    Argument::count("cluster_n_fallback|cluster-shape-fallback::n", "0", NO_EFFECT)
        .only_in(CUTLASS),
    Argument::count("cluster_k_fallback|cluster-shape-fallback::k", "0", NO_EFFECT)
        .only_in(CUTLASS),
    filter("stages|threadblock-stages"),
    filter("warps_m|warp-count::m"),
    filter("warps_n|warp-count::n"),
    filter("warps_k|warp-count::k"),
    filter("inst_m|instruction-shape::m"),
    filter("inst_n|instruction-shape::n"),
    filter("inst_k|instruction-shape::k"),
    filter("min_cc|minimum-compute-capability"),
    filter("max_cc|maximum-compute-capability"),
];
