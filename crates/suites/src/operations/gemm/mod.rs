//! D = alpha·A·B + beta·C.

mod arrays;
mod cases;
mod reference;

use crate::Peers;
use crate::dispatch::with_type;
use crate::items::in_place_axis;
use crate::products::peak_flops;
use arrays::Arrays;
use std::sync::Arc;
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::{Class, Device, Epilogue, Matrix, Result, require};
use warpsmith_harness::{Axis, Case, Description, HostArray, Setup, Suite, Trial, Work};

pub(crate) struct Gemm(pub Peers);

impl Suite for Gemm {
    fn describe(&self) -> Description {
        let classes = Class::ALL.map(Class::name).into_iter();
        let classes =
            Vec::from_iter(classes.chain(Class::ALL.into_iter().filter_map(Class::rocwmma_name)));
        let layouts = ["rrr", "rcr", "crr", "ccr", "rrc", "rcc", "crc", "ccc"];
        let description =
            Description::new("gemm", "alpha·A·B + beta·C, for matrices or batches of them")
                .axes([
                    Axis::count("m", "4096", "rows of A and D"),
                    Axis::count("n", "4096", "columns of B and D"),
                    Axis::count("k", "4096", "columns of A and rows of B"),
                    Axis::count("batch", "1", "number of products"),
                    Axis::item_type("bf16"),
                    Axis::element("b_type", "same", "type of B, if an 8-bit float unlike A's")
                        .or("same"),
                    Axis::element("out_type", "auto", "type of the results").or("auto"),
                    Axis::choice(
                        "tf32",
                        &["no", "yes"],
                        "whether f32 factors may be rounded to tf32",
                    ),
                    Axis::choice(
                        "layouts",
                        &layouts,
                        "row- or column-major, for A, B, and both C and D",
                    ),
                    Axis::count("padding", "0", "items after each row or column"),
                    Axis::optional_count("lda", "leading dimension of A, in place of padding"),
                    Axis::optional_count("ldb", "leading dimension of B, likewise"),
                    Axis::optional_count("ldc", "leading dimension of C and D, likewise"),
                    Axis::choice(
                        "shared",
                        &["none", "a", "b"],
                        "the factor that is one matrix for the whole batch",
                    ),
                    Axis::real("alpha", "1", "factor of the product"),
                    Axis::real("beta", "auto", "factor of C; auto is 1 if C is given, else 0")
                        .or("auto"),
                    in_place_axis(),
                    Axis::choice(
                        "scales",
                        &["none", "one", "each"],
                        "scales of A and B: one, or one for each row and column",
                    ),
                    Axis::choice(
                        "epilogue",
                        &["none", "relu", "bias_relu"],
                        "what is done to each result",
                    ),
                    Axis::choice("class", &classes, "the class of kernel"),
                    Axis::count("splits", "auto", "parts that k is cut into").or("auto"),
                    Axis::choice(
                        "reference",
                        &["auto", "host", "device", "vendor"],
                        "what results are checked against",
                    ),
                    Axis::distribution(),
                    Axis::offset(),
                ])
                .survey("m=1..8192 n=1..8192 k=16..8192 batch=1 class=auto offset=0,0,1")
                .survey("m=2..256 n=2..256 k=2..256 batch=2..2048 class=auto")
                .input("a")
                .input("b")
                .input("[c]")
                .output("d");
        cases::add(description)
    }

    fn axes_of(&self, inputs: &[Arc<HostArray>], _: &Case) -> Result<String> {
        require!(inputs.len() >= 2, "gemm takes A and B together");
        arrays::axes_of(&inputs[0], &inputs[1], inputs.get(2).map(|c| &**c))
    }

    fn prepare(&self, case: &Case, setup: &mut Setup) -> Result<Trial> {
        let arrays = Arrays::new(case, setup)?;
        let peak_flops = peak_flops(setup.device(), case.element("type")?, arrays.allows_tf32);
        let flops = 2 * arrays.factors().multiply_adds();
        let work = Work { flops, peak_flops, ..Work::moving(arrays.results(), arrays.bytes()) };
        let class = case.word("class")?.parse()?;
        let splits = case.count("splits").ok().map(|splits| splits.min(u32::MAX as usize) as u32);
        let (peers, product) = (self.0.clone(), arrays.for_cublas());
        let reference = reference::of(&arrays, case, setup.device(), &self.0)?;
        let call = move |device: &Device| call(device, &arrays, class, splits);
        Ok(Trial::new(work, call, reference).peer(move |device| peers.of_product(device, product)))
    }
}

fn call(device: &Device, arrays: &Arrays, class: Class, splits: Option<u32>) -> Result {
    let (d, [m, n]) = (arrays.d_layout.matrix(&arrays.d), arrays.d_layout.sides);
    let mut gemm = warpsmith::Gemm::new().alpha(arrays.alpha).tf32(arrays.allows_tf32).class(class);
    if let Some(c) = &arrays.c {
        gemm = gemm.plus(arrays.beta, if arrays.is_in_place { d } else { arrays.c_matrix(c) });
    }
    if let Some([of_a, of_b]) = &arrays.scales {
        gemm = gemm.scales(&of_a.buffer, &of_b.buffer);
    }
    if arrays.has_relu {
        let bias =
            arrays.bias.as_ref().map(|bias| Matrix::row_major(&bias.buffer, m, n).leading(0));
        gemm =
            gemm.epilogue(with_type!(arrays.types().sum(), [f32, f64, i32], V => Ok(match bias {
                Some(bias) => Epilogue::with::<V, _>(bias_and_relu::expand::<V>, bias),
                None => Epilogue::new::<V, _>(relu::expand::<V>),
            }))?);
    }
    splits.map_or(gemm, |splits| gemm.split_k(splits)).run(
        device,
        arrays.a.matrix(),
        arrays.b.matrix(),
        d,
    )
}

#[cube]
fn relu<V: Numeric>(result: V) -> V {
    select(result > V::from_int(0), result, V::from_int(0))
}

#[cube]
fn bias_and_relu<V: Numeric>(result: V, bias: V) -> V {
    relu::<V>(result + bias)
}
