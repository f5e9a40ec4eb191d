//! Single instructions: PTX where the device has it, else the portable equivalent.
//!
//! CubeCL's own warp operations ask for the active mask each time, and its atomic store is an
//! exchange. Every lane of a warp must reach a warp instruction here together.

use super::words::{from_words, join, to_words, word_count};
use super::{capabilities, element_of, has_ptx, lane, lanes};
use crate::ElementType;
use cubecl::prelude::*;

/// `gpu_asm!` takes the address of a `let mut` variable, even one passed down through functions.
#[cube]
pub fn by_value<T: CubePrimitive>(value: T) -> T {
    intrinsic!(|scope| value.read_value(scope).into())
}

/// Where our warp starts in the hardware's, which may be wider.
#[cube]
fn first_hardware_lane() -> u32 {
    UNIT_POS_PLANE - lane()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

#[cube]
fn shuffle_word(word: u32, operand: u32, #[comptime] mode: Shuffle) -> u32 {
    if has_ptx(0u32) {
        let name = comptime!(["idx", "up", "down", "bfly"][mode as usize]);
        let clamp = comptime!(if mode == Shuffle::Up { 0 } else { 31 });
        let moved: u32;
        gpu_asm!("shfl.sync.{name}.b32 {}, {}, {}, {clamp}, -1;", out(_) moved, in(_) by_value::<u32>(word), in(_) by_value::<u32>(operand), options(nomem));
        moved
    } else {
        let lanes = lanes();
        let source = if comptime!(mode == Shuffle::Index) {
            operand % lanes
        } else if comptime!(mode == Shuffle::Up) {
            lane() - operand
        } else if comptime!(mode == Shuffle::Down) {
            lane() + operand
        } else {
            lane() ^ operand
        };
        plane_shuffle(word, first_hardware_lane() + select(source < lanes, source, lane()))
    }
}

#[cube]
fn shuffle_value<T: CubePrimitive>(value: T, operand: u32, #[comptime] mode: Shuffle) -> T {
    let words = to_words::<T>(value);
    let mut moved = Sequence::new();
    #[unroll]
    for index in 0..word_count::<T>() {
        moved.push(shuffle_word(words[index], operand, mode));
    }
    from_words::<T>(&moved, 0usize)
}

/// The `value` of lane `source`.
#[cube]
pub fn shuffle<T: CubePrimitive>(value: T, source: u32) -> T {
    shuffle_value::<T>(value, source, Shuffle::Index)
}

/// The `value` of the lane `distance` below; its own where there is none.
#[cube]
pub fn shuffle_up<T: CubePrimitive>(value: T, distance: u32) -> T {
    shuffle_value::<T>(value, distance, Shuffle::Up)
}

/// Whether [`add_from_below`] takes this type on this device.
#[cube]
pub fn can_add_from_below<T: CubePrimitive>() -> comptime_type!(bool) {
    let (element, has_ptx) = (element_of::<T>(), has_ptx(0u32));
    comptime!(has_ptx && addition_form(element).is_some())
}

fn addition_form(element: ElementType) -> Option<&'static str> {
    match element {
        ElementType::U32 | ElementType::I32 => Some("u32"),
        ElementType::U64 | ElementType::I64 => Some("u64"),
        ElementType::F32 => Some("f32"),
        ElementType::F64 => Some("f64"),
        _ => None,
    }
}

/// `value` plus that of the lane `distance` below, if there is one. The shuffle itself tells that,
/// which saves a test of the lane and a selection.
#[cube]
pub fn add_from_below<T: CubePrimitive>(value: T, #[comptime] distance: u32) -> T {
    let (element, words) = (element_of::<T>(), to_words::<T>(value));
    let form = comptime!(addition_form(element).expect("a number of 32 or 64 bits"));
    let mut sums = Sequence::<u32>::new();
    if comptime!(element.size() == 4) {
        let sum: u32;
        gpu_asm!(
            "{{ .reg .pred p; .reg .b32 s; shfl.sync.up.b32 s|p, {1}, {distance}, 0, -1; @p add.{form} s, s, {1}; mov.b32 {0}, s; }}",
            out(_) sum, in(_) by_value::<u32>(words[0]), options(nomem)
        );
        sums.push(sum);
    } else {
        let sum: u64;
        gpu_asm!(
            "{{ .reg .pred p; .reg .b32 l, h; .reg .b64 s; mov.b64 {{l, h}}, {1}; shfl.sync.up.b32 l, l, {distance}, 0, -1; shfl.sync.up.b32 h|p, h, {distance}, 0, -1; mov.b64 s, {{l, h}}; @p add.{form} s, s, {1}; mov.b64 {0}, s; }}",
            out(_) sum, in(_) join(words[0], words[1]), options(nomem)
        );
        sums.push(sum as u32);
        sums.push((sum >> 32) as u32);
    }
    from_words::<T>(&sums, 0usize)
}

/// The `value` of the lane `distance` above; its own where there is none.
#[cube]
pub fn shuffle_down<T: CubePrimitive>(value: T, distance: u32) -> T {
    shuffle_value::<T>(value, distance, Shuffle::Down)
}

/// The `value` of the lane whose number differs in the bits of `mask`.
#[cube]
pub fn shuffle_xor<T: CubePrimitive>(value: T, mask: u32) -> T {
    shuffle_value::<T>(value, mask, Shuffle::Xor)
}

/// One bit for each lane, set where `condition` holds.
#[cube]
pub fn ballot(condition: bool) -> u32 {
    if has_ptx(0u32) {
        let flag = condition as u32;
        let votes: u32;
        gpu_asm!("{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, -1; }}", out(_) votes, in(_) flag, options(nomem));
        votes
    } else {
        let lanes = lanes();
        let first = first_hardware_lane();
        let word = plane_ballot(condition).extract_dynamic(first as usize / 32);
        (word >> (first % 32)) & comptime!(u32::MAX >> (32 - lanes))
    }
}

/// One bit for each lane, set where bit `bit` of its `value` is the same as ours.
#[cube]
pub fn agree_on_bit(value: u32, #[comptime] bit: u32) -> u32 {
    let mask = comptime!(1u32 << bit);
    if has_ptx(0u32) {
        // In this form the assembler tests several bits with one instruction. The votes are inverted
        // as `-votes - 1`, by a factor that it cannot see through: the multiplier is the idle unit.
        let minus_one: u32;
        gpu_asm!("{{ .reg .b32 a, b; mov.b32 a, %%lanemask_le; mov.b32 b, %%lanemask_gt; or.b32 {}, a, b; }}", out(_) minus_one, options(pure, nomem));
        let votes: u32;
        gpu_asm!(
            "{{ .reg .pred p; .reg .b32 t; and.b32 t, {1}, {mask}; setp.ne.u32 p, t, 0; vote.sync.ballot.b32 t, p, -1; @!p mad.lo.u32 t, t, {2}, {2}; mov.b32 {0}, t; }}",
            out(_) votes, in(_) by_value::<u32>(value), in(_) by_value::<u32>(minus_one), options(nomem)
        );
        votes
    } else {
        let is_set = value & mask != 0;
        let votes = ballot(is_set);
        select(is_set, votes, votes ^ ballot(true))
    }
}

/// Byte number `index` of `word`. As one instruction it leaves scaling the byte to the multiplier.
#[cube]
pub fn byte_of(word: u32, #[comptime] index: u32) -> u32 {
    if has_ptx(0u32) {
        let byte: u32;
        gpu_asm!("prmt.b32 {}, {}, 0, 0x444{index};", out(_) byte, in(_) by_value::<u32>(word), options(pure, nomem));
        byte
    } else {
        (word >> comptime!(8 * index)) & 255
    }
}

/// `first & second & third` as one instruction.
#[cube]
pub fn and3(first: u32, second: u32, third: u32) -> u32 {
    if has_ptx(0u32) {
        let all: u32;
        gpu_asm!(
            "lop3.b32 {}, {}, {}, {}, 0x80;",
            out(_) all, in(_) by_value::<u32>(first), in(_) by_value::<u32>(second), in(_) by_value::<u32>(third), options(pure, nomem)
        );
        all
    } else {
        first & second & third
    }
}

/// `count`, less 1 if the 64-bit number of the first two words is less than that of the last two.
/// The borrow of a subtraction does it in three instructions, where the compiler takes five.
#[cube]
pub fn count_down_if_less(count: u32, low: u32, high: u32, other_low: u32, other_high: u32) -> u32 {
    if has_ptx(0u32) {
        let after: u32;
        gpu_asm!(
            "{{ .reg .u32 t; sub.cc.u32 t, {2}, {4}; subc.cc.u32 t, {3}, {5}; subc.u32 {0}, {1}, 0; }}",
            out(_) after, in(_) by_value::<u32>(count), in(_) by_value::<u32>(low), in(_) by_value::<u32>(high),
            in(_) by_value::<u32>(other_low), in(_) by_value::<u32>(other_high), options(pure, nomem)
        );
        after
    } else {
        count - select(low < other_low, high <= other_high, high < other_high) as u32
    }
}

/// The 32 bits from bit `shift` on, which is below 32, of two words side by side. PTX only.
#[cube]
pub(super) fn funnel_shift(low: u32, high: u32, shift: u32) -> u32 {
    let bits: u32;
    gpu_asm!(
        "shf.r.wrap.b32 {}, {}, {}, {};",
        out(_) bits, in(_) by_value::<u32>(low), in(_) by_value::<u32>(high), in(_) by_value::<u32>(shift), options(pure, nomem)
    );
    bits
}

/// The fold of all lanes' 32-bit integers by `operation`, such as `add.u32`. From sm_80 only.
#[cube]
pub fn fold_across_warp(word: u32, #[comptime] operation: &str) -> u32 {
    let folded: u32;
    gpu_asm!("redux.sync.{operation} {}, {}, -1;", out(_) folded, in(_) by_value::<u32>(word), options(nomem));
    folded
}

/// `word`, as a value that the compiler has not seen before. What was computed from `word` is then
/// computed again if needed, and does not hold registers meanwhile.
#[cube]
pub fn afresh(word: u32) -> u32 {
    if has_ptx(0u32) {
        let same: u32;
        gpu_asm!("mov.b32 {}, {};", out(_) same, in(_) by_value::<u32>(word), options(nomem));
        same
    } else {
        word
    }
}

/// [`afresh`] in a form that the assembler cannot see through either, for the price of an addition.
#[cube]
pub fn wholly_afresh(word: u32) -> u32 {
    // Blocks are one-dimensional, which the assembler does not know.
    if has_ptx(0u32) {
        let same: u32;
        gpu_asm!("{{ .reg .u32 y; mov.u32 y, %%tid.y; add.u32 {}, {}, y; }}", out(_) same, in(_) by_value::<u32>(word), options(nomem));
        same
    } else {
        word
    }
}

/// One bit for each lane below this one.
#[cube]
pub fn lanes_below() -> u32 {
    (1u32 << lane()) - 1
}

/// Orders the warp's accesses to shared memory: those before the call precede those after it.
#[cube]
pub fn sync_warp() {
    let capabilities = capabilities();
    if comptime!(!capabilities.lockstep) {
        sync_plane();
    }
}

/// Reads a word that the host writes. PTX only.
#[cube]
pub(crate) fn load_system(address: u64) -> u32 {
    let word: u32;
    gpu_asm!("ld.relaxed.sys.u32 {}, [{}];", out(_) word, in(_) by_value::<u64>(address));
    word
}

/// The GPU's wall clock. PTX only.
#[cube]
pub(crate) fn nanoseconds() -> u64 {
    let time: u64;
    gpu_asm!("mov.u64 {}, %%globaltimer;", out(_) time);
    time
}

/// The value of an `f16`'s bits. CubeCL's own type would need the toolkit's headers on CUDA.
#[cube]
pub fn f16_to_f32(bits: u16) -> f32 {
    if has_ptx(0u32) {
        let value: f32;
        gpu_asm!("cvt.f32.f16 {}, {};", out(_) value, in(_) by_value::<u16>(bits), options(pure, nomem));
        value
    } else {
        f32::cast_from(half::f16::reinterpret(bits))
    }
}

/// The bits of the nearest `f16`.
#[cube]
pub fn f32_to_f16(value: f32) -> u16 {
    if has_ptx(0u32) {
        let bits: u16;
        gpu_asm!("cvt.rn.f16.f32 {}, {};", out(_) bits, in(_) by_value::<f32>(value), options(pure, nomem));
        bits
    } else {
        u16::reinterpret(half::f16::cast_from(value))
    }
}

/// The value of a `bf16`'s bits.
#[cube]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::reinterpret((bits as u32) << 16)
}

/// The bits of the nearest `bf16`, ties to even.
#[cube]
pub fn f32_to_bf16(value: f32) -> u16 {
    if has_ptx(80u32) {
        let bits: u16;
        gpu_asm!("cvt.rn.bf16.f32 {}, {};", out(_) bits, in(_) by_value::<f32>(value), options(pure, nomem));
        bits
    } else {
        let bits = u32::reinterpret(value);
        let rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
        select(bits & 0x7fff_ffff > 0x7f80_0000, 0x7fffu32, rounded) as u16
    }
}

/// The bits of the two nearest 16-bit floats of type `name`, `f16` or `bf16`, the first lowest. From
/// sm_80 only, where it takes no longer than converting one.
#[cube]
pub fn pair_of_halves(first: f32, second: f32, #[comptime] name: ElementType) -> u32 {
    let bits: u32;
    gpu_asm!("cvt.rn.{name}x2.f32 {}, {}, {};", out(_) bits, in(_) by_value::<f32>(second), in(_) by_value::<f32>(first), options(pure, nomem));
    bits
}

/// The lesser or the greater of two floats, or NaN if either is one; -0 is below +0. From sm_80 only.
#[cube]
pub fn extreme_or_nan<F: Numeric>(first: F, second: F, #[comptime] least: bool) -> F {
    let name = comptime!(if least { "min" } else { "max" });
    let (first, second) = (by_value::<F>(first), by_value::<F>(second));
    let words = word_count::<F>();
    let extreme: F;
    if comptime!(words == 1) {
        gpu_asm!("{name}.NaN.f32 {}, {}, {};", out(_) extreme, in(_) first, in(_) second, options(pure, nomem));
    } else {
        gpu_asm!(
            "{{ .reg .pred p; .reg .f64 t; {name}.f64 t, {1}, {2}; setp.nan.f64 p, {1}, {2}; @p add.f64 t, {1}, {2}; mov.f64 {0}, t; }}",
            out(_) extreme, in(_) first, in(_) second, options(pure, nomem)
        );
    }
    extreme
}

/// Whether `first` is less than `second`, or else equal to it, where all NaNs are equal and greater
/// than any number. PTX only.
#[cube]
pub fn compare_floats<F: Numeric>(first: F, second: F, #[comptime] less: bool) -> bool {
    let (first, second) = (by_value::<F>(first), by_value::<F>(second));
    let words = word_count::<F>();
    let bits = comptime!(32 * words);
    let holds: u32;
    if less {
        gpu_asm!(
            "{{ .reg .pred p; setp.num.f{bits} p, {1}, {1}; setp.ltu.and.f{bits} p, {1}, {2}, p; selp.u32 {0}, 1, 0, p; }}",
            out(_) holds, in(_) first, in(_) second, options(pure, nomem)
        );
    } else {
        gpu_asm!(
            "{{ .reg .pred p; setp.nan.f{bits} p, {1}, {1}; setp.nan.and.f{bits} p, {2}, {2}, p; setp.eq.or.f{bits} p, {1}, {2}, p; selp.u32 {0}, 1, 0, p; }}",
            out(_) holds, in(_) first, in(_) second, options(pure, nomem)
        );
    }
    holds != 0
}
