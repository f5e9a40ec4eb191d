//! One item of any element type as a kernel argument.

use super::words::{from_words, word_count};
use crate::Element;
use crate::launch::{Argument, Arguments};
use cubecl::prelude::*;

/// The bits of one item of up to 32 bytes: the argument for a [`Literal`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bits([u64; 4]);

impl Bits {
    /// No bit is set.
    pub const ZERO: Self = Self([0; 4]);

    /// The bits of `item`.
    pub fn of<T: Element>(item: T) -> Self {
        let mut bits = Self::default();
        bytemuck::bytes_of_mut(&mut bits.0)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&item));
        bits
    }
}

/// A kernel parameter that holds one item, whose type the kernel knows. The host passes [`Bits`].
#[derive(CubeType)]
pub struct Literal {
    first: u64,
    second: u64,
    third: u64,
    fourth: u64,
}

crate::parameter_struct!(LiteralExpand { first, second, third, fourth });

#[cube]
impl Literal {
    /// The item, in its stored form.
    pub fn get<T: CubePrimitive>(&self) -> T {
        let count = word_count::<T>();
        let mut words = Sequence::new();
        #[unroll]
        for word in 0..count {
            words.push(
                (self.quarter(comptime!(word / 2)) >> comptime!(word as u64 % 2 * 32)) as u32,
            );
        }
        from_words::<T>(&words, 0usize)
    }

    /// Eight of the 32 bytes.
    pub fn quarter(&self, #[comptime] index: usize) -> u64 {
        match index {
            0 => self.first,
            1 => self.second,
            2 => self.third,
            _ => self.fourth,
        }
    }
}

impl Argument<'_, &'static LiteralExpand> for Bits {
    fn push(self, arguments: &mut Arguments) {
        self.0.into_iter().for_each(|word| arguments.scalar(word));
    }
}
