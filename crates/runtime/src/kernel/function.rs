//! Users' `#[cube]` functions as plain values.
//!
//! Kernels take a [`Function`] at specialisation time and not as a type parameter, so they are
//! compiled by Rust once, in their own crate, and not again in each crate that brings an operator.

use cubecl::ir::ExpandValue;
use cubecl::prelude::*;
use std::any::TypeId;
use std::hash::{Hash, Hasher};

type Expand = dyn Fn(&Scope, ExpandValue, ExpandValue) -> ExpandValue + Send + Sync;

/// A function of two values with its types erased. Those of one value ignore the second.
#[derive(Clone, Copy)]
pub struct Function {
    id: TypeId,
    name: &'static str,
    expand: &'static Expand,
}

impl Function {
    /// Of `function::expand`, for a function of one value.
    pub fn unary<A, R, F>(function: F) -> Self
    where
        F: Fn(&Scope, NativeExpand<A>) -> NativeExpand<R> + Send + Sync + 'static,
        A: CubePrimitive,
        R: CubePrimitive,
    {
        Self::named::<F, _>(move |scope, item, _| function(scope, item.into()).expand)
    }

    /// Of `function::expand`, for a function of two values.
    pub fn binary<A, B, R, F>(function: F) -> Self
    where
        F: Fn(&Scope, NativeExpand<A>, NativeExpand<B>) -> NativeExpand<R> + Send + Sync + 'static,
        A: CubePrimitive,
        B: CubePrimitive,
        R: CubePrimitive,
    {
        Self::named::<F, _>(move |scope, left, right| {
            function(scope, left.into(), right.into()).expand
        })
    }

    /// Calls it on values of its real types.
    pub fn call(&self, scope: &Scope, left: ExpandValue, right: ExpandValue) -> ExpandValue {
        (self.expand)(scope, left, right)
    }

    fn named<F: 'static, E>(expand: E) -> Self
    where
        E: Fn(&Scope, ExpandValue, ExpandValue) -> ExpandValue + Send + Sync + 'static,
    {
        const { assert!(size_of::<E>() == 0, "pass `function::expand`: kernels are cached by its type") };
        // A box of nothing allocates nothing, so nothing leaks.
        Self {
            id: TypeId::of::<E>(),
            name: std::any::type_name::<F>(),
            expand: Box::leak(Box::new(expand)),
        }
    }
}

/// Calls `function`, whose real types must be `A`, `B` and `R`.
#[cube]
pub fn apply<A: CubePrimitive, B: CubePrimitive, R: CubePrimitive>(
    left: A,
    right: B,
    #[comptime] function: Function,
) -> R {
    intrinsic!(|scope| {
        function.call(scope, left.read_value(scope).into(), right.read_value(scope).into()).into()
    })
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name)
    }
}
