//! NVIDIA's matrix instructions: those of a warp from sm_80, and those of Hopper's warpgroups.
//!
//! With `g = lane / 4` and `t = lane % 4`, a lane holds the sums of rows `g` and `g + 8` and columns
//! `2t` and `2t + 1` of each 16 × 8 of them. Of a factor's 16 rows and eight words along k, it holds
//! the same rows' words `t` and `t + 4`, row first. An f64 counts as one word.

use super::has_ptx;
use super::instructions::by_value;
use crate::ElementType;
use cubecl::prelude::*;

/// Four of a fragment's registers.
pub type Quad<T> = Vector<T, Const<4>>;
type Pair<T> = Vector<T, Const<2>>;

/// The types of a product's two factors. Here `F32` means tf32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Factors(pub [ElementType; 2]);

impl Factors {
    /// The items along k that one instruction multiplies.
    pub fn depth(self) -> u32 {
        8 * (4 / self.0[0].size() as u32).max(1)
    }

    /// The type of the sums.
    pub fn sum(self) -> ElementType {
        if self.0[0].is_float() { self.0[0].value() } else { ElementType::I32 }
    }

    fn name(element: ElementType) -> String {
        element.to_string().replace('i', "s")
    }

    /// Those of the sum and the two factors, as instructions list them.
    fn names(self) -> String {
        let [a, b] = self.0.map(|factor| Self::name(factor).replace("f32", "tf32"));
        format!("{}.{a}.{b}", Self::name(self.sum()))
    }
}

/// `sums` plus the product of 16 rows of the first factor and 8 of the second. 8-bit floats need sm_89.
#[cube]
pub fn multiply_add<W: Scalar, S: Scalar>(
    first: Quad<W>,
    second: Pair<W>,
    sums: Quad<S>,
    #[comptime] factors: Factors,
) -> Quad<S> {
    let has_wide_doubles = has_ptx(90u32);
    if comptime!(factors.sum() == ElementType::F64 && !has_wide_doubles) {
        multiply_add_in_quarters::<W, S>(first, second, sums)
    } else {
        let (depth, types) = comptime!((factors.depth(), factors.names()));
        let sum = comptime!(Factors::name(factors.sum()));
        let result: Quad<S>;
        gpu_asm!(
            "mma.sync.aligned.m16n8k{depth}.row.col.{types}.{sum} {}, {}, {}, {};",
            out(_) result, in(_) by_value::<Quad<W>>(first), in(_) by_value::<Pair<W>>(second), in(_) by_value::<Quad<S>>(sums), options(nomem)
        );
        result
    }
}

/// Before Hopper, f64 has only a shape of 8 × 8 × 4.
#[cube]
fn multiply_add_in_quarters<W: Scalar, S: Scalar>(
    first: Quad<W>,
    second: Pair<W>,
    sums: Quad<S>,
) -> Quad<S> {
    let mut all = sums;
    #[unroll]
    for quarter in 0..4usize {
        let (even, odd) = comptime!((quarter % 2 * 2, quarter % 2 * 2 + 1));
        let pair: Pair<S>;
        gpu_asm!(
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {}, {{{}}}, {{{}}}, {{{}, {}}};",
            out(_) pair, in(_) first.extract(quarter), in(_) second.extract(comptime!(quarter / 2)), in(_) all.extract(even), in(_) all.extract(odd), options(nomem)
        );
        all.insert(even, pair.extract(0usize));
        all.insert(odd, pair.extract(1usize));
    }
    all
}

/// A factor's fragment from shared memory. Each eight lanes give the addresses of the rows, of 16 bytes,
/// that hold one of its words. With `transposes`, the rows hold 16-bit items of one k each.
#[cube]
pub fn load_fragment(row_address: u32, #[comptime] transposes: bool) -> Quad<u32> {
    let form = comptime!(if transposes { ".trans" } else { "" });
    let words: Quad<u32>;
    gpu_asm!("ldmatrix.sync.aligned.m8n8.x4{form}.shared.b16 {}, [{}];", out(_) words, in(_) by_value::<u32>(row_address));
    words
}

/// The bits of the nearest tf32. The tensor cores would cut an f32 short.
#[cube]
pub fn round_to_tf32(bits: u32) -> u32 {
    let rounded: u32;
    gpu_asm!("cvt.rna.tf32.f32 {}, {};", out(_) rounded, in(_) f32::reinterpret(bits), options(pure, nomem));
    rounded
}

/// A product of 64 rows by `columns`, which a warpgroup of four warps takes from shared memory.
///
/// Its sums are registers that the compiler does not know of, since `gpu_asm!` cannot update its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupProduct {
    /// What is multiplied.
    pub factors: Factors,
    /// A multiple of 8, up to 256.
    pub columns: u32,
    /// For each factor, whether k runs along its rows in shared memory. Only 16-bit types may differ.
    pub is_k_major: [bool; 2],
}

impl GroupProduct {
    /// The sums that a thread holds.
    pub fn sums(self) -> u32 {
        self.columns / 2
    }

    /// The instruction up to its two descriptors, and what follows the predicate.
    fn text(self, first_sum: u32) -> (String, String) {
        let (Self { factors, columns, is_k_major }, types) = (self, self.factors.names());
        let sums =
            Vec::from_iter((0..self.sums()).map(|index| format!("sum{}", first_sum + index)));
        let [a_transposed, b_transposed] = is_k_major.map(|k_major| u8::from(!k_major));
        let (depth, sums) = (factors.depth(), sums.join(","));
        let options = match factors.0[0] {
            ElementType::I8 => String::new(),
            half if half.size() == 2 => format!(", 1, 1, {a_transposed}, {b_transposed}"),
            _ => ", 1, 1".into(),
        };
        (format!("wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{types} {{{sums}}}"), options)
    }
}

/// Declares so many registers for sums. Call it once, outside all loops.
#[cube]
pub fn declare_sums(#[comptime] count: u32) {
    gpu_asm!(".reg .b32 sum<{count}>;", options(nomem));
}

/// The bits of one of those sums, once its products have [ended](wait_for_products).
#[cube]
pub fn read_sum(#[comptime] index: u32) -> u32 {
    let bits: u32;
    gpu_asm!("mov.b32 {}, sum{index};", out(_) bits, options(nomem));
    bits
}

/// The lower word of the descriptor of a factor in swizzled rows of 128 bytes. Unless it is k-major,
/// each 64 of its rows lie `leap` bytes after the last. Adding 1 to it moves it by 16 bytes.
#[cube]
pub fn describe_factor(address: u32, #[comptime] leap: u32) -> u32 {
    (address & 0x3_ffff) >> 4 | comptime!(leap >> 4 << 16)
}

/// Starts a product into the sums from `first_sum` on. Unless `adds` is zero, they keep what they hold.
#[cube]
pub fn start_product(
    first: u32,
    second: u32,
    adds: u32,
    #[comptime] first_sum: u32,
    #[comptime] product: GroupProduct,
) {
    let (start, options) = comptime!(product.text(first_sum));
    // The descriptors' upper word: 1024 bytes from each eight rows to the next, and the swizzle.
    gpu_asm!(
        "{{ .reg .pred p; .reg .b64 a, b; .reg .b32 u; mov.b32 u, 0x40000040; mov.b64 a, {{{}, u}}; mov.b64 b, {{{}, u}}; setp.ne.u32 p, {}, 0; {start}, a, b, p{options}; }}",
        in(_) by_value::<u32>(first), in(_) by_value::<u32>(second), in(_) by_value::<u32>(adds)
    );
}

/// Opens a batch of products: earlier uses of the sums come before them.
#[cube]
pub fn open_products() {
    gpu_asm!("wgmma.fence.sync.aligned;");
}

/// Closes the batch.
#[cube]
pub fn close_products() {
    gpu_asm!("wgmma.commit_group.sync.aligned;");
}

/// Waits until all batches but the last `pending` have ended.
#[cube]
pub fn wait_for_products(#[comptime] pending: u32) {
    gpu_asm!("wgmma.wait_group.sync.aligned {pending};");
}

/// Gives each thread of this warpgroup so many registers, out of or into the block's pool.
#[cube]
pub fn resize_registers(#[comptime] registers: u32, #[comptime] grows: bool) {
    let way = comptime!(if grows { "inc" } else { "dec" });
    gpu_asm!("setmaxnreg.{way}.sync.aligned.u32 {registers};");
}
