//! Any value as 32-bit words, the unit of shuffles and wide loads.

use super::has_ptx;
use cubecl::ir::interfaces::TypedExt;
use cubecl::prelude::*;

/// The size of `T` in bytes, also where it is chosen at run time.
#[cube]
pub fn size_of_type<T: CubePrimitive>() -> comptime_type!(usize) {
    intrinsic!(|scope| T::__expand_size(scope))
}

/// The words that one `T` takes.
#[cube]
pub fn word_count<T: CubePrimitive>() -> comptime_type!(usize) {
    let size = size_of_type::<T>();
    comptime!(size.div_ceil(4))
}

/// The bits of `value`, lowest word first; a narrower value is extended with zeros.
#[cube]
pub fn to_words<T: CubePrimitive>(value: T) -> Sequence<u32> {
    let size = size_of_type::<T>();
    let mut words = Sequence::new();
    if comptime!(size == 1) {
        words.push(reinterpret::<T, u8>(value) as u32);
    } else if comptime!(size == 2) {
        words.push(reinterpret::<T, u16>(value) as u32);
    } else {
        let count = word_count::<T::Scalar>();
        let size!(N) = comptime!(size / count / 4);
        let size!(W) = count;
        // Field by field, as Vulkan has no vectors of more than four.
        let fields = Vector::<T::Scalar, N>::reinterpret(value);
        #[unroll]
        for index in 0..comptime!(size / 4) {
            let field =
                reinterpret::<T::Scalar, Vector<u32, W>>(fields.extract(comptime!(index / count)));
            words.push(field.extract(comptime!(index % count)));
        }
    }
    words
}

/// The bits of `items`, side by side.
#[cube]
pub fn pack<T: CubePrimitive>(items: &Sequence<T>) -> Sequence<u32> {
    let (size, count) = (size_of_type::<T>(), items.len());
    let mut words = Sequence::new();
    #[unroll]
    for index in 0..comptime!((count * size).div_ceil(4)) {
        let first = comptime!(index * 4 / size);
        let parts = to_words::<T>(items[first]);
        let mut word = parts[comptime!(index % size.div_ceil(4))];
        #[unroll]
        for item in 1..comptime!((count - first).min(4 / size).max(1)) {
            let bits = to_words::<T>(items[comptime!(first + item)]);
            word |= bits[0usize] << comptime!((item * size * 8) as u32);
        }
        words.push(word);
    }
    words
}

/// Item `index` of the `T`s that lie side by side in `words`.
#[cube]
pub fn from_words<T: CubePrimitive>(words: &Sequence<u32>, #[comptime] index: usize) -> T {
    let size = size_of_type::<T>();
    let first = comptime!(index * size / 4);
    let shift = comptime!((index * size % 4 * 8) as u32);
    if comptime!(size == 1) {
        reinterpret::<u8, T>((words[first] >> shift) as u8)
    } else if comptime!(size == 2) {
        reinterpret::<u16, T>((words[first] >> shift) as u16)
    } else {
        let count = word_count::<T::Scalar>();
        let size!(N) = comptime!(size / count / 4);
        let mut fields = Vector::<T::Scalar, N>::empty();
        #[unroll]
        for index in 0..comptime!(size / count / 4) {
            let low = words[comptime!(first + index * count)];
            let field = if comptime!(count == 1) {
                reinterpret::<u32, T::Scalar>(low)
            } else {
                reinterpret::<u64, T::Scalar>(join(low, words[comptime!(first + index * 2 + 1)]))
            };
            fields.insert(index, field);
        }
        T::reinterpret(fields)
    }
}

/// Two words as one number.
///
/// With 16 lanes, Mesa's software driver overruns its stack on the instruction that does this, so
/// without PTX it is spelt in a way that the driver does not recognise.
#[cube]
pub fn join(low: u32, high: u32) -> u64 {
    if has_ptx(0u32) {
        (high as u64) << 32 | low as u64
    } else {
        high as u64 * 0x1_0000_0001u64 - high as u64 + low as u64
    }
}

/// The bits of `value` as a `B` of the same size.
///
/// For Vulkan, CubeCL merges integers that differ only in sign into one value, and may then widen
/// either by the other's sign. Inverting twice on both sides, which drivers undo, keeps them apart.
#[cube]
pub fn reinterpret<A: CubePrimitive, B: CubePrimitive>(value: A) -> B {
    intrinsic!(|scope| {
        let (from, to) = (A::__expand_as_type(scope), B::__expand_as_type(scope));
        let changes_sign = from != to && from.is_int(scope.ctx()) && to.is_int(scope.ctx());
        if !changes_sign || has_ptx::expand(scope, 0) {
            return B::__expand_reinterpret(scope, value);
        }
        scope.register_type::<Integer>(A::Scalar::elem_type(scope));
        let value = invert_twice::expand(scope, value.expand.into());
        let value = B::__expand_reinterpret(scope, value);
        scope.register_type::<Integer>(B::Scalar::elem_type(scope));
        invert_twice::expand(scope, value.expand.into()).expand.into()
    })
}

define_scalar!(Integer);

#[cube]
fn invert_twice(value: Integer) -> Integer {
    !!value
}
