//! The shape of a source or sink: what a kernel is compiled for.

use crate::function::Function;
use crate::predicate::Test;
use std::any::Any;
use std::sync::{Mutex, PoisonError};
use warpsmith_runtime::ElementType;

/// One step, and those below it. Reading goes from the leaves to the root, and writing the other way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Recipe {
    /// Stands for an input or output that a call does without.
    Nothing,
    Buffer(ElementType),
    Counting(ElementType),
    /// Drops what is written to it.
    Constant(ElementType),
    Map {
        element: ElementType,
        function: Function,
        parameter: ElementType,
        inner: Inner,
    },
    /// Gives bools.
    Tested {
        test: Test,
        inner: Inner,
    },
    Zip {
        element: ElementType,
        function: Function,
        left: Inner,
        right: Inner,
    },
    /// Writes each item to both.
    Tee {
        left: Inner,
        right: Inner,
    },
    Indexed {
        inner: Inner,
        indices: Inner,
    },
    Masked {
        inner: Inner,
        mask: Inner,
    },
}

type Inner = &'static Recipe;

impl Recipe {
    /// The one lasting copy. There are no more of those than there are kernels in the cache.
    pub(super) fn interned(self) -> Inner {
        static KNOWN: Mutex<Vec<Inner>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().copied().find(|&&recipe| recipe == self).unwrap_or_else(|| {
            let lasting = Box::leak(Box::new(self));
            known.push(lasting);
            lasting
        })
    }

    pub fn exists(self) -> bool {
        self != Self::Nothing
    }

    /// The type of the items at the root.
    pub fn element(self) -> ElementType {
        match self {
            Self::Nothing => ElementType::U32,
            Self::Tested { .. } => ElementType::Bool,
            Self::Buffer(element) | Self::Counting(element) | Self::Constant(element) => element,
            Self::Map { element, .. } | Self::Zip { element, .. } => element,
            Self::Tee { left: inner, .. }
            | Self::Indexed { inner, .. }
            | Self::Masked { inner, .. } => inner.element(),
        }
    }

    /// The widest type among the root and the buffers that are gone through in order.
    pub fn widest(self) -> ElementType {
        let below = match self {
            Self::Map { inner, .. }
            | Self::Tested { inner, .. }
            | Self::Indexed { indices: inner, .. } => [inner.widest(); 2],
            Self::Zip { left, right, .. }
            | Self::Tee { left, right }
            | Self::Masked { inner: left, mask: right } => [left.widest(), right.widest()],
            _ => return self.element(),
        };
        let wider = |best: ElementType, next: ElementType| {
            if next.size() > best.size() { next } else { best }
        };
        below.into_iter().fold(self.element(), wider)
    }

    /// Whether, as a sink, it takes whole runs of items.
    pub fn takes_runs(self) -> bool {
        match self {
            Self::Map { inner, .. } => inner.takes_runs(),
            Self::Tee { left, right } => left.takes_runs() && right.takes_runs(),
            Self::Indexed { .. } | Self::Masked { .. } => false,
            _ => true,
        }
    }

    /// Whether its items come from no memory, and so take no registers to hold.
    pub fn is_made_up(self) -> bool {
        matches!(self, Self::Nothing | Self::Counting(_) | Self::Constant(_))
    }
}

/// What a specialisation says for the readers and writers of its kernel, given in their order.
pub(crate) fn shapes(recipes: &[Recipe]) -> Vec<Box<dyn Any>> {
    recipes.iter().map(|&recipe| Box::new(recipe) as _).collect()
}
