//! A recipe while a kernel is being expanded: each step with the parameters that it declared.
//!
//! Steps differ in type, so values pass between them untyped, and [`Item`] is bound before each use.

use super::Recipe;
use crate::block::{Layout, Runs, RunsExpand};
use crate::function::{Function, seen, stored};
use crate::predicate::{Test, passes};
use cubecl::ir::ExpandValue;
use cubecl::prelude::*;
use std::rc::Rc;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::words::reinterpret;
use warpsmith_runtime::kernel::{Dynamic, Fault, Faults, FaultsExpand, LiteralExpand, Slot};
use warpsmith_runtime::launch::{Parameter, Signature};

pub(super) type Item = Dynamic<Node>;
type Number = Dynamic<Step>;
type Index = NativeExpand<usize>;

pub(super) struct Node {
    pub recipe: Recipe,
    pub step: Step,
}

pub(super) enum Step {
    Nothing,
    Buffer(NativeExpand<[Item]>),
    /// A buffer whose runs were loaded ahead.
    Held(RunsExpand<Item>),
    Counting {
        start: Rc<LiteralExpand>,
        step: Rc<LiteralExpand>,
    },
    Constant(Rc<LiteralExpand>),
    Map {
        function: Function,
        parameter: (ElementType, Rc<LiteralExpand>),
        inner: Rc<Node>,
    },
    Tested {
        test: Test,
        parameter: Rc<LiteralExpand>,
        inner: Rc<Node>,
    },
    Zip {
        function: Function,
        left: Rc<Node>,
        right: Rc<Node>,
    },
    Tee {
        left: Rc<Node>,
        right: Rc<Node>,
    },
    Indexed {
        len: Rc<LiteralExpand>,
        faults: Rc<FaultsExpand>,
        inner: Rc<Node>,
        indices: Rc<Node>,
    },
    Masked {
        otherwise: Rc<LiteralExpand>,
        inner: Rc<Node>,
        mask: Rc<Node>,
    },
}

/// Which item: its index, and where held buffers have it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub index: Index,
    pub run: u32,
    pub item: u32,
}

impl Place {
    pub fn at(index: Index) -> Self {
        Self { index, run: 0, item: 0 }
    }
}

impl Node {
    pub fn declare(recipe: Recipe, signature: &mut Signature) -> Rc<Self> {
        fn own<P: Parameter>(signature: &mut Signature) -> Rc<P> {
            Rc::new(P::declare(signature))
        }
        let step = match recipe {
            Recipe::Nothing => Step::Nothing,
            Recipe::Buffer(element) => {
                Item::bind(&signature.builder, element);
                Step::Buffer(Parameter::declare(signature))
            }
            Recipe::Counting(_) => Step::Counting { start: own(signature), step: own(signature) },
            Recipe::Constant(_) => Step::Constant(own(signature)),
            Recipe::Map { function, parameter, inner, .. } => Step::Map {
                function,
                parameter: (parameter, own(signature)),
                inner: Self::declare(*inner, signature),
            },
            Recipe::Tested { test, inner } => Step::Tested {
                test,
                parameter: own(signature),
                inner: Self::declare(*inner, signature),
            },
            Recipe::Zip { function, left, right, .. } => Step::Zip {
                function,
                left: Self::declare(*left, signature),
                right: Self::declare(*right, signature),
            },
            Recipe::Tee { left, right } => Step::Tee {
                left: Self::declare(*left, signature),
                right: Self::declare(*right, signature),
            },
            Recipe::Indexed { inner, indices } => Step::Indexed {
                len: own(signature),
                faults: own(signature),
                inner: Self::declare(*inner, signature),
                indices: Self::declare(*indices, signature),
            },
            Recipe::Masked { inner, mask } => Step::Masked {
                otherwise: own(signature),
                inner: Self::declare(*inner, signature),
                mask: Self::declare(*mask, signature),
            },
        };
        Rc::new(Self { recipe, step })
    }

    pub fn element(&self) -> ElementType {
        self.recipe.element()
    }

    /// The same tree, with each buffer that is read in order replaced by what `replace` makes of it.
    pub fn with_buffers(
        self: &Rc<Self>,
        scope: &Scope,
        replace: &dyn Fn(&NativeExpand<[Item]>) -> Step,
    ) -> Rc<Self> {
        let below = |node: &Rc<Self>| node.with_buffers(scope, replace);
        let step = match &self.step {
            Step::Buffer(buffer) => {
                Item::bind(scope, self.element());
                replace(buffer)
            }
            Step::Map { function, parameter, inner } => {
                Step::Map { function: *function, parameter: parameter.clone(), inner: below(inner) }
            }
            Step::Tested { test, parameter, inner } => {
                Step::Tested { test: *test, parameter: parameter.clone(), inner: below(inner) }
            }
            Step::Zip { function, left, right } => {
                Step::Zip { function: *function, left: below(left), right: below(right) }
            }
            Step::Indexed { len, faults, inner, indices } => Step::Indexed {
                len: len.clone(),
                faults: faults.clone(),
                inner: inner.clone(),
                indices: below(indices),
            },
            Step::Masked { otherwise, inner, mask } => Step::Masked {
                otherwise: otherwise.clone(),
                inner: below(inner),
                mask: below(mask),
            },
            _ => return self.clone(),
        };
        Rc::new(Self { recipe: self.recipe, step })
    }

    /// Loads the runs of each buffer that is read in order.
    pub fn holding(
        self: &Rc<Self>,
        scope: &Scope,
        first: Index,
        len: NativeExpand<u32>,
        layout: Layout,
    ) -> Rc<Self> {
        self.with_buffers(scope, &|buffer| {
            Step::Held(Runs::<Item>::__expand_load(scope, buffer, first, len, layout))
        })
    }

    /// The same sink, with the runs of its masks and indices loaded.
    pub fn holding_places(
        self: &Rc<Self>,
        scope: &Scope,
        first: Index,
        len: NativeExpand<u32>,
        layout: Layout,
    ) -> Rc<Self> {
        let step = match &self.step {
            Step::Indexed { .. } => return self.holding(scope, first, len, layout),
            Step::Masked { otherwise, inner, mask } => Step::Masked {
                otherwise: otherwise.clone(),
                inner: inner.holding_places(scope, first, len, layout),
                mask: mask.holding(scope, first, len, layout),
            },
            _ => return self.clone(),
        };
        Rc::new(Self { recipe: self.recipe, step })
    }

    /// An item, in its stored form.
    pub fn get(&self, scope: &Scope, place: Place) -> ExpandValue {
        let element = self.element();
        let value_of = |node: &Node| seen(scope, node.get(scope, place), node.element());
        Item::bind(scope, element);
        match &self.step {
            Step::Nothing | Step::Tee { .. } => zero::expand(scope).expand,
            Step::Buffer(buffer) => read::expand(scope, buffer, place.index).expand,
            Step::Held(runs) => runs.__expand_get_method(scope, place.run, place.item).expand,
            Step::Constant(value) => literal(scope, value, element),
            Step::Counting { start, step } => count(scope, [start, step], place.index, element),
            Step::Map { function, parameter, inner } => {
                let value = function.call(scope, value_of(inner), parameter_of(scope, parameter));
                stored(scope, value, element)
            }
            Step::Tested { test, parameter, inner } => {
                let item = inner.get(scope, place);
                Item::bind(scope, inner.element());
                let holds =
                    passes::expand::<Item>(scope, item.into(), parameter, inner.element(), *test);
                Item::bind(scope, element);
                Item::__expand_cast_from(scope, holds).expand
            }
            Step::Zip { function, left, right } => {
                stored(scope, function.call(scope, value_of(left), value_of(right)), element)
            }
            Step::Indexed { inner, .. } => {
                let otherwise = zero::expand(scope).expand;
                let (index, is_within) = self.checked_index(scope, place);
                inner.get_if(scope, is_within, Place::at(index), otherwise)
            }
            Step::Masked { otherwise, inner, mask } => {
                let otherwise = literal(scope, otherwise, element);
                inner.get_if(scope, mask.holds(scope, place), place, otherwise)
            }
        }
    }

    fn get_if(
        &self,
        scope: &Scope,
        condition: NativeExpand<bool>,
        place: Place,
        otherwise: ExpandValue,
    ) -> ExpandValue {
        Item::bind(scope, self.element());
        let otherwise = NativeExpand::<Item>::from(otherwise);
        let mut item = otherwise.init_mut(scope);
        item.__expand_assign_method(scope, otherwise);
        branch::if_expand(scope, condition, |scope| {
            let found = self.get(scope, place);
            Item::bind(scope, self.element());
            item.__expand_assign_method(scope, found.into());
        });
        item.read_value(scope).into()
    }

    /// Passes on an item, given in its stored form.
    pub fn put(&self, scope: &Scope, place: Place, item: ExpandValue) {
        Item::bind(scope, self.element());
        match &self.step {
            Step::Buffer(buffer) => {
                write::expand(scope, &mut buffer.expand.into(), place.index, item.into());
            }
            Step::Map { inner, .. } => inner.put(scope, place, self.passed_on(scope, item)),
            Step::Tee { left, right } => {
                [left, right].iter().for_each(|side| side.put(scope, place, item));
            }
            Step::Indexed { inner, .. } => {
                let (index, is_within) = self.checked_index(scope, place);
                branch::if_expand(scope, is_within, |scope| {
                    inner.put(scope, Place::at(index), item)
                });
            }
            Step::Masked { inner, mask, .. } => {
                let holds = mask.holds(scope, place);
                branch::if_expand(scope, holds, |scope| inner.put(scope, place, item));
            }
            _ => {}
        }
    }

    /// What a sink's map makes of an item.
    pub fn passed_on(&self, scope: &Scope, item: ExpandValue) -> ExpandValue {
        let Step::Map { function, parameter, inner } = &self.step else { return item };
        let item = seen(scope, item, self.element());
        stored(scope, function.call(scope, item, parameter_of(scope, parameter)), inner.element())
    }

    fn holds(&self, scope: &Scope, place: Place) -> NativeExpand<bool> {
        is_true::expand(scope, self.get(scope, place).into())
    }

    /// Where a gather or scatter leads, and whether that is in range.
    fn checked_index(&self, scope: &Scope, place: Place) -> (Index, NativeExpand<bool>) {
        let Step::Indexed { len, faults, indices, .. } = &self.step else {
            unreachable!("only gathers and scatters have indices")
        };
        let index = indices.get(scope, place);
        Item::bind(scope, indices.element());
        let index = u64::__expand_cast_from(scope, NativeExpand::<Item>::from(index));
        let len = len.__expand_quarter_method(scope, 0);
        let is_within = check_index::expand(scope, index, len, &mut (**faults).clone_unchecked());
        (usize::__expand_cast_from(scope, index), is_within)
    }
}

fn literal(scope: &Scope, literal: &LiteralExpand, element: ElementType) -> ExpandValue {
    Item::bind(scope, element);
    literal.__expand_get_method::<Item>(scope).expand
}

fn parameter_of(scope: &Scope, (element, bits): &(ElementType, Rc<LiteralExpand>)) -> ExpandValue {
    seen(scope, literal(scope, bits, *element), *element)
}

/// Integers are counted without their sign, since signed overflow is undefined.
fn count(
    scope: &Scope,
    terms: [&LiteralExpand; 2],
    index: Index,
    element: ElementType,
) -> ExpandValue {
    let counted = if element.is_float() { element } else { element.bits() };
    let [start, step] = terms.map(|term| seen(scope, literal(scope, term, counted), counted));
    Number::bind(scope, counted.value());
    let number = nth::expand(scope, start.into(), step.into(), index);
    if element.is_float() {
        return stored(scope, number.expand, element);
    }
    Item::bind(scope, element);
    reinterpret::expand::<Number, Item>(scope, number).expand
}

#[cube]
fn nth(start: Number, step: Number, index: usize) -> Number {
    start + step * Number::cast_from(index)
}

#[cube]
fn zero() -> Item {
    Item::cast_from(0u32)
}

#[cube]
fn read(buffer: &[Item], index: usize) -> Item {
    buffer[index]
}

#[cube]
fn write(buffer: &mut [Item], index: usize, item: Item) {
    buffer[index] = item;
}

#[cube]
fn is_true(flag: u8) -> bool {
    flag != 0
}

#[cube]
fn check_index(index: u64, len: u64, faults: &mut Faults) -> bool {
    if index >= len {
        faults.report(Fault::IndexPastEnd);
    }
    index < len
}
