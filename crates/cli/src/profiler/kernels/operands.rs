//! The types and layouts of a kernel's tensors.

use crate::profiler::input::Problem;
use warpsmith::ElementType;
use warpsmith::kernel::tensor_cores::Factors;

const ANY: &str = "*";

/// Each with its aliases. Those after `s32` are upstream's, and select nothing.
const TYPES: &str = "* void f16 bf16 tf32 f32 f64 fe4m3|e4m3 fe5m2|e5m2 f8 s8|i8 s32|i32 \
    b1 s2 u2 s4 u4 u8 s16 u16 u32 s64 u64 f4 f6 fe2m1 fe2m3 fe3m2 cf16 cbf16 ctf32 cf32 cf64";
const LAYOUTS: &str = "* row|t column|col|n nhwc nchw";

/// A type and a layout, in upstream's words. As a filter, either may be `*`.
#[derive(Clone, Copy, PartialEq)]
pub struct Tensor {
    pub type_name: &'static str,
    pub layout: &'static str,
}

impl Tensor {
    /// Reads `type[:layout]` in lower case.
    pub fn parse(text: &str) -> Result<Self, String> {
        let find = |known: &'static str, word: &str| {
            let is_it = |own: &&str| own.split('|').any(|alias| alias == word.trim());
            let found = known.split(' ').find(is_it).and_then(|own| own.split('|').next());
            found.ok_or_else(|| format!("`{word}` is not one of {known}"))
        };
        let (type_name, layout) = text.split_once(':').unwrap_or((text, ANY));
        Ok(Self { type_name: find(TYPES, type_name)?, layout: find(LAYOUTS, layout)? })
    }

    /// The type as kernels' names have it.
    pub fn short_type(self) -> &'static str {
        if self.is_8_bit_float() { &self.type_name[1..] } else { self.type_name }
    }

    pub fn element(self) -> ElementType {
        let name = self.short_type().replace("tf", "f").replace('s', "i");
        name.parse().expect("kernels have only types that the library knows")
    }

    fn is_8_bit_float(self) -> bool {
        self.type_name.starts_with("fe")
    }

    fn admits(self, tensor: Self) -> bool {
        // A kernel that does not read C is the same kernel.
        let has_type = [ANY, "void", tensor.type_name].contains(&self.type_name)
            || (self.type_name == "f8" && tensor.is_8_bit_float());
        has_type && [ANY, tensor.layout].contains(&self.layout)
    }
}

impl std::fmt::Display for Tensor {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.type_name, self.layout)
    }
}

/// What a kernel computes, and on what.
#[derive(Clone, Copy)]
pub struct Operands {
    /// `gemm`, or the pass of a convolution.
    pub routine: &'static str,
    /// The two factors and the result.
    pub tensors: [Tensor; 3],
    /// The arguments that describe those.
    roles: [&'static str; 3],
    pub is_tf32: bool,
    /// Of those of one [kind](Self::kind) that the filters leave, only the least rare run.
    pub rarity: u32,
}

/// The types of two factors, whether they are rounded to tf32, their rarity, and the types of their
/// results from the usual one on.
const PRODUCTS: [([&str; 2], bool, u32, &[&str]); 11] = [
    (["f16"; 2], false, 0, &["f16", "f32"]),
    (["bf16"; 2], false, 0, &["bf16", "f32"]),
    (["tf32"; 2], true, 0, &["f32"]),
    (["f32"; 2], true, 1, &["f32"]),
    (["f32"; 2], false, 0, &["f32"]),
    (["f64"; 2], false, 0, &["f64"]),
    (["fe4m3", "fe4m3"], false, 0, &["bf16", "f16", "f32"]),
    (["fe4m3", "fe5m2"], false, 1, &["bf16", "f16", "f32"]),
    (["fe5m2", "fe4m3"], false, 2, &["bf16", "f16", "f32"]),
    (["fe5m2", "fe5m2"], false, 1, &["bf16", "f16", "f32"]),
    (["s8"; 2], false, 0, &["s32", "s8"]),
];

impl Operands {
    /// With no layouts yet.
    pub fn of_all_types(
        routine: &'static str,
        roles: [&'static str; 3],
    ) -> impl Iterator<Item = Self> {
        PRODUCTS.into_iter().flat_map(move |([a, b], is_tf32, rarity, results)| {
            results.iter().zip(rarity..).map(move |(&result, rarity)| {
                let tensors = [a, b, result].map(|type_name| Tensor { type_name, layout: ANY });
                Self { routine, tensors, roles, is_tf32, rarity }
            })
        })
    }

    pub fn laid_out(self, layouts: [&'static str; 3]) -> Self {
        let tensors = [0, 1, 2].map(|own| Tensor { layout: layouts[own], ..self.tensors[own] });
        Self { tensors, ..self }
    }

    pub fn rarer_by(self, steps: u32) -> Self {
        Self { rarity: self.rarity + steps, ..self }
    }

    /// The routine and its arithmetic, with all 8-bit floats as one.
    pub fn kind(&self) -> impl PartialEq + use<> {
        let factor = self.tensors[0];
        (self.routine, self.is_tf32, (!factor.is_8_bit_float()).then(|| factor.element()))
    }

    pub fn sum_type(&self) -> String {
        let factors = Factors([0, 1].map(|factor| self.tensors[factor].element()));
        factors.sum().to_string().replace('i', "s")
    }

    /// The tensors by their arguments. GEMM's C is as its D.
    fn by_role(&self) -> impl Iterator<Item = (&'static str, Tensor)> {
        self.roles.into_iter().zip(self.tensors).chain([("C", self.tensors[2])])
    }

    /// The values of the arguments that describe them.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, String)> {
        let tensors = self.by_role().map(|(role, tensor)| (role, tensor.to_string()));
        tensors.chain([("conv_kind", self.routine.into()), ("accum", self.sum_type())])
    }

    pub fn suit(&self, problem: Problem) -> bool {
        let filter = |role| Tensor::parse(problem.given(role)?).ok();
        let has_encoding = |(name, factor): (&str, Tensor)| {
            !factor.is_8_bit_float()
                || ["invalid", "", factor.short_type()].contains(&problem.value(name))
        };
        let encodings = ["runtime_input_datatype_a", "runtime_input_datatype_b"];
        self.by_role().all(|(role, tensor)| filter(role).is_none_or(|own| own.admits(tensor)))
            && encodings.into_iter().zip(self.tensors).all(has_encoding)
            && problem.given("conv_kind").is_none_or(|kind| kind == self.routine)
            && problem.given("accum").is_none_or(|sum| sum == self.sum_type())
    }
}
