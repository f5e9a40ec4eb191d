//! The running result of a scan or reduction.

use crate::operator::{Operator, combine};
use cubecl::prelude::*;

/// The fold of a stretch of neighbouring items. Tracking emptiness is what spares operators an
/// identity, and tracking segment starts lets the same code scan rows.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Fold<V: CubePrimitive> {
    /// The fold of the items from the last segment start on. Arbitrary for an empty stretch.
    pub value: V,
    /// Whether the stretch has items.
    pub exists: bool,
    /// Whether a segment starts in it, so that nothing before it counts.
    pub closed: bool,
}

/// What a scan gives each participant.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Scanned<V: CubePrimitive> {
    /// The fold of all before it.
    pub before: Fold<V>,
    /// The fold of all.
    pub total: Fold<V>,
}

#[cube]
impl<V: CubePrimitive> Fold<V> {
    /// One item, or the fold of several, in which no segment starts.
    pub fn of(value: V) -> Fold<V> {
        Fold::<V>::new(value, true, false)
    }

    /// No items.
    pub fn empty() -> Fold<V> {
        Fold::<V>::new(V::cast_from(0u32), false, false)
    }

    /// A fold from its fields.
    pub fn new(value: V, exists: bool, closed: bool) -> Fold<V> {
        Fold::<V> { value, exists, closed }
    }

    /// This stretch followed by `next`.
    pub fn then(&self, next: Fold<V>, #[comptime] operator: Operator<V>) -> Fold<V> {
        let mut value = self.value;
        if next.exists {
            value = next.value;
            if self.exists & !next.closed {
                value = combine::<V>(self.value, next.value, operator);
            }
        }
        Fold::<V>::new(value, self.exists | next.exists, self.closed | next.closed)
    }
}

// What makes a fold usable as a `let mut` variable; CubeCL's derive fails on generic structs with
// plain fields.
impl<V: CubePrimitive> Assign for FoldExpand<V> {
    fn __expand_assign_method(&mut self, scope: &Scope, fold: Self) {
        self.value.__expand_assign_method(scope, fold.value);
        self.exists.__expand_assign_method(scope, fold.exists);
        self.closed.__expand_assign_method(scope, fold.closed);
    }
}

impl<V: CubePrimitive> RuntimeAssign for FoldExpand<V> {
    fn init_mut(&self, scope: &Scope) -> Self {
        Self {
            value: self.value.init_mut(scope),
            exists: self.exists.init_mut(scope),
            closed: self.closed.init_mut(scope),
        }
    }
}

impl<V: CubePrimitive> DerefExpand for FoldExpand<V> {
    type Target = Self;

    fn __expand_deref_method(&self, _: &Scope) -> Self {
        *self
    }
}
