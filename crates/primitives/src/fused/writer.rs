//! A sink as a kernel parameter.

use super::Expression;
use super::node::{Item, Node, Place, Step};
use crate::block::{Layout, Runs, RunsExpand};
use cubecl::prelude::*;
use std::marker::PhantomData;
use std::rc::Rc;
use warpsmith_runtime::kernel::memory::past_boundary;
use warpsmith_runtime::kernel::{Dynamic, Slot};
use warpsmith_runtime::launch::{Argument, Arguments, Parameter, Signature};

/// Takes items of type `T`, in their stored form; otherwise like [`super::Reader`].
#[derive(CubeType)]
pub(crate) struct Writer<T: CubePrimitive> {
    /// The items that it has room for.
    pub len: usize,
    #[cube(comptime)]
    #[allow(dead_code, reason = "only its expanded twin is ever made")]
    node: Rc<Node>,
    #[cube(comptime)]
    item: PhantomData<T>,
}

impl<T: CubePrimitive> Parameter for WriterExpand<T> {
    fn declare(signature: &mut Signature) -> Self {
        let len = Parameter::declare(signature);
        Self { len, node: Node::declare(signature.next_shape(), signature), item: PhantomData }
    }
}

impl<'a, T: CubePrimitive> Argument<'a, &'static WriterExpand<T>> for &'a Expression {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.scalar(self.len as u64);
        self.push_operands(arguments);
    }
}

#[cube]
impl<T: CubePrimitive> Writer<T> {
    /// Writes one item.
    pub fn put(&self, index: usize, item: T) {
        self.put_held(index, item, 0u32, 0u32);
    }

    fn put_held(&self, index: usize, value: T, #[comptime] run: u32, #[comptime] item: u32) {
        intrinsic!(|scope| {
            let place = Place { index: index.read_value(scope).into(), run, item };
            self.node.put(scope, place, value.read_value(scope).into());
        })
    }

    /// As [`Runs::store`]. Functions see only the first `len` items.
    pub fn store(
        &self,
        items: &Runs<T>,
        first: usize,
        len: u32,
        #[comptime] layout: Layout,
        #[comptime] threads: u32,
    ) {
        intrinsic!(|scope| match &self.node.step {
            Step::Buffer(buffer) => {
                items.__expand_store_method(scope, &mut buffer.expand.into(), first, len, threads);
            }
            Step::Map { inner, .. } if matches!(inner.step, Step::Buffer(_)) => {
                Mapped::bind(scope, inner.element());
                let mapped = map_runs::expand::<T>(scope, self, items, len, layout);
                let inner = WriterExpand { len: self.len, node: inner.clone(), item: PhantomData };
                inner.__expand_store_method(scope, &mapped, first, len, layout, threads);
            }
            Step::Tee { left, right } => {
                for node in [left.clone(), right.clone()] {
                    let side = WriterExpand { len: self.len, node, item: PhantomData };
                    side.__expand_store_method(scope, items, first, len, layout, threads);
                }
            }
            _ => {
                let node = self.node.holding_places(scope, first, len, layout);
                let holder = WriterExpand { len: self.len, node, item: PhantomData };
                put_each::expand::<T>(scope, &holder, items, first, len, layout);
            }
        })
    }

    /// How many items come before the first that starts a run of `run_len` in memory.
    pub fn items_before_boundary(&self, #[comptime] run_len: u32) -> u32 {
        intrinsic!(|scope| match &self.node.step {
            Step::Buffer(buffer) => {
                Item::bind(scope, self.node.element());
                to_boundary::expand(scope, buffer, run_len)
            }
            _ => 0u32.into_expand(scope),
        })
    }

    fn passed_on(&self, item: T) -> Mapped {
        intrinsic!(|scope| self.node.passed_on(scope, item.read_value(scope).into()).into())
    }
}

type Mapped = Dynamic<RunsExpand<Item>>;

#[cube]
fn to_boundary(buffer: &[Item], #[comptime] run_len: u32) -> u32 {
    (run_len - past_boundary::<Item>(buffer, 0usize, run_len)) & comptime!(run_len - 1)
}

#[cube]
fn map_runs<T: CubePrimitive>(
    writer: &Writer<T>,
    items: &Runs<T>,
    len: u32,
    #[comptime] layout: Layout,
) -> Runs<Mapped> {
    let mut mapped = Runs::<Mapped>::zeroed(layout);
    #[unroll]
    for run in 0..layout.runs {
        #[unroll]
        for item in 0..layout.run_len {
            if items.place(run) + item < len {
                mapped.set(run, item, writer.passed_on(items.get(run, item)));
            }
        }
    }
    mapped
}

#[cube]
fn put_each<T: CubePrimitive>(
    writer: &Writer<T>,
    items: &Runs<T>,
    first: usize,
    len: u32,
    #[comptime] layout: Layout,
) {
    #[unroll]
    for run in 0..layout.runs {
        #[unroll]
        for item in 0..layout.run_len {
            let place = items.place(run) + item;
            if place < len {
                writer.put_held(first + place as usize, items.get(run, item), run, item);
            }
        }
    }
}
