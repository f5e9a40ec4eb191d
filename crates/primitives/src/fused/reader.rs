//! A source as a kernel parameter.

use super::Expression;
use super::node::{Item, Node, Place, Step};
use crate::block::{Layout, Runs};
use cubecl::prelude::*;
use std::marker::PhantomData;
use std::rc::Rc;
use warpsmith_runtime::kernel::Slot;
use warpsmith_runtime::kernel::memory::prefetch_range;
use warpsmith_runtime::launch::{Argument, Arguments, Parameter, Signature};

/// Gives items of type `T`, in their stored form. The kernel's specialisation has its recipe among
/// its shapes, and the host passes an [`Expression`]. Indices are not checked.
#[derive(CubeType)]
pub(crate) struct Reader<T: CubePrimitive> {
    #[cube(comptime)]
    #[allow(dead_code, reason = "only its expanded twin is ever made")]
    node: Rc<Node>,
    #[cube(comptime)]
    item: PhantomData<T>,
}

impl<T: CubePrimitive> Parameter for ReaderExpand<T> {
    fn declare(signature: &mut Signature) -> Self {
        Self { node: Node::declare(signature.next_shape(), signature), item: PhantomData }
    }
}

impl<'a, T: CubePrimitive> Argument<'a, &'static ReaderExpand<T>> for &'a Expression {
    fn push(self, arguments: &mut Arguments<'a>) {
        self.push_operands(arguments);
    }
}

#[cube]
impl<T: CubePrimitive> Reader<T> {
    /// One item.
    pub fn get(&self, index: usize) -> T {
        self.held(index, 0u32, 0u32)
    }

    /// As [`Runs::load`]. Functions see only real items.
    pub fn load(&self, first: usize, len: u32, #[comptime] layout: Layout) -> Runs<T> {
        intrinsic!(|scope| {
            if let Step::Buffer(buffer) = &self.node.step {
                return Runs::<T>::__expand_load(scope, &buffer.expand.into(), first, len, layout);
            }
            let node = self.node.holding(scope, first, len, layout);
            let is_made_up = node.recipe.is_made_up();
            let holder = ReaderExpand { node, item: PhantomData };
            compute::expand::<T>(scope, &holder, first, len, layout, is_made_up)
        })
    }

    /// As [`prefetch_range`], for each buffer that is read in order.
    pub fn prefetch(&self, first: usize, count: u32) {
        intrinsic!(|scope| {
            self.node.with_buffers(scope, &|buffer| {
                prefetch_range::expand::<Item>(scope, buffer, first, count);
                Step::Nothing
            });
        })
    }

    fn held(&self, index: usize, #[comptime] run: u32, #[comptime] item: u32) -> T {
        intrinsic!(|scope| {
            let index = index.read_value(scope).into();
            let found = self.node.get(scope, Place { index, run, item });
            Item::bind(scope, self.node.element());
            found.into()
        })
    }
}

#[cube]
fn compute<T: CubePrimitive>(
    holder: &Reader<T>,
    first: usize,
    len: u32,
    #[comptime] layout: Layout,
    #[comptime] is_made_up: bool,
) -> Runs<T> {
    let mut items = Runs::<T>::zeroed(layout);
    #[unroll]
    for run in 0..layout.runs {
        let place = items.place(run);
        let exists = if is_made_up { true.runtime() } else { place < len };
        if exists {
            #[unroll]
            for item in 0..layout.run_len {
                let index = first + u32::min(place + item, len - 1) as usize;
                items.set(run, item, holder.held(index, run, item));
            }
        }
    }
    items
}
