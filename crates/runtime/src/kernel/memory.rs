//! Wide and atomic accesses to plain slices of device or shared memory.

use super::has_ptx;
use super::words::{from_words, size_of_type, to_words};
use cubecl::ir::dialect::general::ReinterpretCastOp;
use cubecl::ir::pliron::{r#type::Typed, value::Value};
use cubecl::ir::types::PointerType;
use cubecl::prelude::*;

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
    let mut words = Sequence::new();
    if comptime!(is_wide && count * size >= 4) {
        let size!(N) = comptime!(count * size / 4);
        to_words::<Vector<u32, N>>(*retype::<T, Vector<u32, N>>(&items[first]))
    } else if comptime!(size >= 4) {
        #[unroll]
        for item in 0..count {
            let parts = to_words::<T>(items[first + item]);
            #[unroll]
            for part in 0..comptime!(size / 4) {
                words.push(parts[part]);
            }
        }
        words
    } else {
        #[unroll]
        for index in 0..comptime!((count * size).div_ceil(4)) {
            let mut word = 0u32;
            #[unroll]
            for item in 0..comptime!(count.min(4 / size)) {
                let bits = to_words::<T>(items[first + comptime!(index * 4 / size + item)]);
                word |= bits[0usize] << comptime!((item * size * 8) as u32);
            }
            words.push(word);
        }
        words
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

/// Adds to a word atomically, and returns what it held. It orders nothing.
#[cube]
pub fn fetch_add<W: Numeric>(words: &mut [W], index: usize, amount: W) -> W {
    retype_mut::<W, Atomic<W>>(&mut words[index]).fetch_add(amount)
}

/// Atomically replaces a word if it holds `expected`, and returns what it held. It orders nothing.
#[cube]
pub fn compare_exchange<W: Int>(words: &mut [W], index: usize, expected: W, new: W) -> W {
    retype_mut::<W, Atomic<W>>(&mut words[index]).compare_exchange_weak(expected, new)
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
    let context = scope.ctx();
    let space = pointer
        .get_type(context)
        .deref(context)
        .downcast_ref::<PointerType>()
        .expect("references are pointers")
        .address_space;
    let retyped = PointerType::get(context, U::__expand_as_type(scope), space).into();
    let cast = ReinterpretCastOp::new(scope.ctx_mut(), retyped, pointer);
    scope.create_kernel_ref(scope.register_with_result(&cast).into())
}
