//! Wide, atomic and relaxed accesses to plain slices of device or shared memory.

use super::has_ptx;
use super::instructions::{by_value, funnel_shift};
use super::words::{from_words, join, pack, size_of_type, to_words};
use cubecl::ir::AddressSpace;
use cubecl::ir::dialect::general::ReinterpretCastOp;
use cubecl::ir::pliron::{r#type::Typed, value::Value};
use cubecl::ir::types::PointerType;
use cubecl::prelude::*;
use cubecl_cpp::cuda::ptx::generic_to_shared;

/// The bits of the `count` items from `first` on, which are aligned to their joint size.
///
/// It is one access with PTX. CubeCL cannot retype Vulkan buffers, so there the driver may join them.
#[cube]
pub fn load_words<T: CubePrimitive>(
    items: &[T],
    first: usize,
    #[comptime] count: usize,
) -> Sequence<u32> {
    let size = size_of_type::<T>();
    let is_wide = has_ptx(0u32);
    if comptime!(is_wide && count * size >= 4) {
        let size!(N) = comptime!(count * size / 4);
        to_words::<Vector<u32, N>>(*retype::<T, Vector<u32, N>>(&items[first]))
    } else {
        load_narrowly::<T>(items, first, count)
    }
}

#[cube]
fn load_narrowly<T: CubePrimitive>(
    items: &[T],
    first: usize,
    #[comptime] count: usize,
) -> Sequence<u32> {
    let mut loaded = Sequence::<T>::new();
    #[unroll]
    for item in 0..count {
        loaded.push(items[first + item]);
    }
    pack::<T>(&loaded)
}

/// [`load_words`] for items at any place, which four more bytes of `items` follow.
///
/// Items narrower than a word are cut out of the aligned words that hold them.
#[cube]
pub fn load_words_anywhere<T: CubePrimitive>(
    items: &[T],
    first: usize,
    #[comptime] count: usize,
) -> Sequence<u32> {
    cut_words::<T>(items, first, count, false)
}

/// [`load_words`], or unless they are aligned [`load_words_anywhere`], for items of device memory that
/// are read only once. With PTX they are the first to leave the caches, and so displace nothing else.
#[cube]
pub fn stream_words<T: CubePrimitive>(
    items: &[T],
    first: usize,
    #[comptime] count: usize,
    #[comptime] is_aligned: bool,
) -> Sequence<u32> {
    let (size, has_hints) = (size_of_type::<T>(), has_ptx(0u32));
    if comptime!(has_hints && is_aligned && count * size == 16) {
        let words: Vector<u32, Const<4>>;
        gpu_asm!("ld.cs.v4.b32 {}, [{}];", out(_) words, in(_) &items[first], options(readonly));
        to_words::<Vector<u32, Const<4>>>(words)
    } else if is_aligned {
        load_words::<T>(items, first, count)
    } else {
        cut_words::<T>(items, first, count, true)
    }
}

#[cube]
fn cut_words<T: CubePrimitive>(
    items: &[T],
    first: usize,
    #[comptime] count: usize,
    #[comptime] is_streamed: bool,
) -> Sequence<u32> {
    let size = size_of_type::<T>();
    let is_wide = has_ptx(0u32);
    if comptime!(is_wide && size < 4 && count * size >= 4) {
        let per_word = comptime!(4 / size);
        let lead = past_boundary::<T>(items, first, comptime!(per_word as u32));
        let mut holders = Sequence::<u32>::new();
        #[unroll]
        for word in 0..comptime!(count / per_word + 1) {
            let start = first - lead as usize + comptime!(word * per_word);
            if is_streamed {
                let holder: u32;
                gpu_asm!("ld.cs.b32 {}, [{}];", out(_) holder, in(_) &items[start], options(readonly));
                holders.push(by_value::<u32>(holder));
            } else {
                holders.push(*retype::<T, u32>(&items[start]));
            }
        }
        let mut words = Sequence::new();
        #[unroll]
        for word in 0..comptime!(count / per_word) {
            let shift = lead * comptime!(8 * size as u32);
            words.push(funnel_shift(holders[word], holders[comptime!(word + 1)], shift));
        }
        words
    } else {
        load_narrowly::<T>(items, first, count)
    }
}

/// How many items lie between the last boundary of `count` items and the one at `index`.
///
/// Always 0 without PTX, where [`load_words`] and [`store_words`] need no alignment.
#[cube]
pub fn past_boundary<T: CubePrimitive>(items: &[T], index: usize, #[comptime] count: u32) -> u32 {
    if has_ptx(0u32) {
        let size = size_of_type::<T>();
        let address: u64;
        gpu_asm!("mov.u64 {}, {};", out(_) address, in(_) &items[0], options(pure, nomem));
        ((address as u32 >> comptime!(size.ilog2())) + index as u32) & comptime!(count - 1)
    } else {
        0u32.runtime()
    }
}

/// The inverse of [`load_words`].
#[cube]
pub fn store_words<T: CubePrimitive>(
    items: &mut [T],
    first: usize,
    words: &Sequence<u32>,
    #[comptime] count: usize,
) {
    let size = size_of_type::<T>();
    let is_wide = has_ptx(0u32);
    if comptime!(is_wide && count * size >= 4) {
        let size!(N) = comptime!(count * size / 4);
        *retype_mut::<T, Vector<u32, N>>(&mut items[first]) =
            from_words::<Vector<u32, N>>(words, 0usize);
    } else {
        #[unroll]
        for item in 0..count {
            items[first + item] = from_words::<T>(words, item);
        }
    }
}

/// A place in a slice of shared memory, for [`append_if`].
#[cube]
pub fn cursor_at<T: CubePrimitive>(items: &[T], index: u32) -> u32 {
    let size = size_of_type::<T>();
    if has_ptx(0u32) {
        shared_address::<T>(&items[0]) + index * comptime!(size as u32)
    } else {
        index
    }
}

/// Unless `wanted` is zero, writes `item` at the cursor and gives the next one; else gives the same.
///
/// For a plain store under a condition, the compiler works the slice's address out again each time.
#[cube]
pub fn append_if<T: CubePrimitive>(items: &mut [T], cursor: u32, item: T, wanted: u32) -> u32 {
    if has_ptx(0u32) {
        let (size, words) = (size_of_type::<T>(), to_words::<T>(item));
        let (bits, count) = comptime!((8 * size.min(8), size.div_ceil(8)));
        let mut next = by_value::<u32>(cursor);
        #[unroll]
        for part in 0..count {
            let after: u32;
            if comptime!(size <= 4) {
                gpu_asm!(
                    "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; @p st.shared.b{bits} [{2}], {3}; mov.b32 {0}, {2}; @p add.u32 {0}, {0}, {size}; }}",
                    out(_) after, in(_) by_value::<u32>(wanted), in(_) by_value::<u32>(next), in(_) by_value::<u32>(words[0usize])
                );
            } else {
                let both = join(words[comptime!(2 * part)], words[comptime!(2 * part + 1)]);
                gpu_asm!(
                    "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; @p st.shared.b64 [{2}], {3}; mov.b32 {0}, {2}; @p add.u32 {0}, {0}, 8; }}",
                    out(_) after, in(_) by_value::<u32>(wanted), in(_) by_value::<u32>(next), in(_) both
                );
            }
            next = after;
        }
        next
    } else {
        if wanted != 0 {
            items[cursor as usize] = item;
        }
        cursor + (wanted != 0) as u32
    }
}

/// Adds to an unsigned word atomically, and returns what it held. It orders nothing.
///
/// CubeCL's own atomics take generic addresses, which is several times slower on shared memory.
#[cube]
pub fn fetch_add<W: Int>(words: &mut [W], index: usize, amount: W) -> W {
    if has_ptx(0u32) {
        atomic::<W>(words, index, amount, "add.u")
    } else {
        retype_mut::<W, Atomic<W>>(&mut words[index]).fetch_add(amount)
    }
}

/// [`fetch_add`], but it sets bits.
#[cube]
pub fn fetch_or<W: Int>(words: &mut [W], index: usize, bits: W) -> W {
    if has_ptx(0u32) {
        atomic::<W>(words, index, bits, "or.b")
    } else {
        retype_mut::<W, Atomic<W>>(&mut words[index]).fetch_or(bits)
    }
}

/// [`fetch_add`], but it keeps the greater.
#[cube]
pub fn fetch_max<W: Int>(words: &mut [W], index: usize, other: W) -> W {
    if has_ptx(0u32) {
        atomic::<W>(words, index, other, "max.u")
    } else {
        retype_mut::<W, Atomic<W>>(&mut words[index]).fetch_max(other)
    }
}

#[cube]
fn atomic<W: Int>(words: &mut [W], index: usize, operand: W, #[comptime] name: &str) -> W {
    let bits = bit_width::<W>();
    let operand = by_value::<W>(operand);
    let held: W;
    if is_shared::<W>(&words[index]) {
        let address = shared_address::<W>(&words[0]) + index as u32 * comptime!(bits as u32 / 8);
        gpu_asm!("atom.relaxed.cta.shared.{name}{bits} {}, [{}], {};", out(_) held, in(_) address, in(_) operand);
    } else {
        gpu_asm!(
            "{{ .reg .u64 a; cvta.to.global.u64 a, {1}; atom.relaxed.gpu.global.{name}{bits} {0}, [a], {2}; }}",
            out(_) held, in(_) &mut words[index], in(_) operand
        );
    }
    held
}

/// Atomically replaces a word if it holds `expected`, and returns what it held. It orders nothing.
#[cube]
pub fn compare_exchange<W: Int>(words: &mut [W], index: usize, expected: W, new: W) -> W {
    retype_mut::<W, Atomic<W>>(&mut words[index]).compare_exchange_weak(expected, new)
}

/// Reads a word that other blocks write, from the level of memory that they share. It orders nothing.
#[cube]
pub fn load_relaxed<W: Numeric>(words: &[W], index: usize) -> W {
    if has_ptx(0u32) {
        let bits = bit_width::<W>();
        let word: W;
        gpu_asm!(
            "{{ .reg .u64 a; cvta.to.global.u64 a, {1}; ld.relaxed.gpu.global.b{bits} {0}, [a]; }}",
            out(_) word, in(_) &words[index]
        );
        word
    } else {
        words[index]
    }
}

/// Writes a word for [`load_relaxed`]. Without PTX, only later kernels are sure to see it.
#[cube]
pub fn store_relaxed<W: Numeric>(words: &mut [W], index: usize, word: W) {
    if has_ptx(0u32) {
        let bits = bit_width::<W>();
        gpu_asm!(
            "{{ .reg .u64 a; cvta.to.global.u64 a, {0}; st.relaxed.gpu.global.b{bits} [a], {1}; }}",
            in(_) &mut words[index], in(_) by_value::<W>(word)
        );
    } else {
        words[index] = word;
    }
}

/// Asks for an item of device memory to be brought into the L2 cache. A hint, and only with PTX.
#[cube]
pub fn prefetch<T: CubePrimitive>(items: &[T], index: usize) {
    if has_ptx(0u32) {
        gpu_asm!("prefetch.L2 [{}];", in(_) &items[index], options(nomem));
    }
}

/// [`prefetch`] for `count` items from `first` on, by one thread. Only from sm_90.
#[cube]
pub fn prefetch_range<T: CubePrimitive>(items: &[T], first: usize, count: u32) {
    if has_ptx(90u32) {
        let size = size_of_type::<T>();
        let address: u64;
        gpu_asm!("cvta.to.global.u64 {}, {};", out(_) address, in(_) &items[first], options(pure, nomem));
        // The instruction takes whole 16-byte units; these are the ones within the range.
        let start = (address + 15) & !15u64;
        let end = (address + count as u64 * comptime!(size as u64)) & !15u64;
        if start < end {
            gpu_asm!("cp.async.bulk.prefetch.L2.global [{}], {};", in(_) start, in(_) (end - start) as u32, options(nomem));
        }
    }
}

#[cube]
fn bit_width<W: Numeric>() -> comptime_type!(usize) {
    let size = size_of_type::<W>();
    comptime!(size * 8)
}

#[cube]
fn is_shared<T: CubePrimitive>(item: &T) -> comptime_type!(bool) {
    intrinsic!(|scope| address_space(scope, item.value(scope)) == AddressSpace::Shared)
}

/// Where an item of shared memory is, as PTX instructions take it.
#[cube]
pub fn shared_address<T: CubePrimitive>(item: &T) -> u32 {
    intrinsic!(|scope| generic_to_shared::expand::<T>(scope, item))
}

fn address_space(scope: &Scope, pointer: Value) -> AddressSpace {
    let pointer = pointer.get_type(scope.ctx()).deref(scope.ctx());
    pointer.downcast_ref::<PointerType>().expect("references are pointers").address_space
}

#[cube]
fn retype<T: CubePrimitive, U: CubePrimitive>(item: &T) -> &U {
    intrinsic!(|scope| &*pointer_to::<U>(scope, item.value(scope)))
}

#[cube]
fn retype_mut<T: CubePrimitive, U: CubePrimitive>(item: &mut T) -> &mut U {
    intrinsic!(|scope| pointer_to::<U>(scope, item.value(scope)))
}

fn pointer_to<'a, U: CubePrimitive>(scope: &Scope, pointer: Value) -> &'a mut NativeExpand<U> {
    let retyped =
        PointerType::get(scope.ctx(), U::__expand_as_type(scope), address_space(scope, pointer))
            .into();
    let cast = ReinterpretCastOp::new(scope.ctx_mut(), retyped, pointer);
    scope.create_kernel_ref(scope.register_with_result(&cast).into())
}
