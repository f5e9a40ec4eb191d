//! What reductions and scans make of an item, and of the fold of many.

use super::arg_reduce::{self, Candidates};
use super::arguments::check_fold_types;
use super::tiling::{Input, Output, Value};
use crate::fold::Fold;
use crate::operator::{Operator, Rule};
use cubecl::prelude::*;
use warpsmith_runtime::kernel::{Bits, Literal, LiteralExpand, Slot, from_value, to_value};
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{ElementType, Error, Result, parameter_struct};

/// What is wanted of the items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Goal {
    Fold(Rule),
    Index(Candidates),
}

/// How `input` items are folded, as `value`s, into `output` items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Folding {
    pub input: ElementType,
    pub output: ElementType,
    pub value: ElementType,
    pub goal: Goal,
}

impl Folding {
    pub fn new(rule: Rule, input: ElementType, output: ElementType) -> Result<Self> {
        check_fold_types(rule, input, output)?;
        Ok(Self { input, output, value: output.value(), goal: Goal::Fold(rule) })
    }

    /// The same, but narrow integers are not cut back to their width after each step.
    pub fn in_whole_words(self) -> Self {
        let value = match self.value {
            _ if !self.operator().is_total() => self.value,
            ElementType::U8 | ElementType::U16 => ElementType::U32,
            ElementType::I8 | ElementType::I16 => ElementType::I32,
            wide => wide,
        };
        Self { value, ..self }
    }

    pub fn operator(self) -> Operator<Value> {
        match self.goal {
            Goal::Fold(rule) => rule.on(),
            Goal::Index(candidates) => candidates.rule().on(),
        }
    }

    /// The operator for operands that come in the order of their items.
    pub fn operator_in_order(self) -> Operator<Value> {
        match self.goal {
            Goal::Fold(rule) => rule.on(),
            Goal::Index(candidates) => candidates.rule_in_order().on(),
        }
    }

    pub fn bind_types(self, scope: &Scope) {
        Input::bind(scope, self.input);
        Value::bind(scope, self.value);
        Output::bind(scope, self.output);
    }
}

/// The item at `index`, as an operand.
#[cube]
pub(super) fn lift(item: Input, index: usize, #[comptime] folding: Folding) -> Value {
    match folding.goal {
        Goal::Fold(_) => {
            if comptime!(folding.value == folding.output.value()) {
                to_value::<Input, Value>(item, folding.input)
            } else {
                Value::cast_from(Output::cast_from(item))
            }
        }
        Goal::Index(candidates) => {
            arg_reduce::candidate::<Input, Value>(item, index, folding.input, candidates)
        }
    }
}

/// The argument for a [`Seed`]: the result for no items, and whether it is also folded in ahead of any.
#[derive(Clone, Copy)]
pub(super) struct Start {
    bits: Bits,
    pub is_initial: bool,
}

impl Start {
    pub const NONE: Self = Self { bits: Bits::ZERO, is_initial: false };

    /// For `who` needs a result where there are no items.
    pub fn or_identity(initial: Option<Bits>, folding: Folding, who: &str) -> Result<Self> {
        let bits =
            initial.or(folding.operator().rule.identity(folding.output)).ok_or_else(|| {
                Error::InvalidArgument(format!(
                    "{who} with your own operator needs an initial value"
                ))
            })?;
        Ok(Self { bits, is_initial: initial.is_some() })
    }

    pub fn as_initial(self) -> Self {
        Self { is_initial: true, ..self }
    }
}

impl From<Option<Bits>> for Start {
    fn from(initial: Option<Bits>) -> Self {
        Self { bits: initial.unwrap_or_default(), is_initial: initial.is_some() }
    }
}

#[derive(CubeType)]
pub(super) struct Seed {
    bits: Literal,
    is_initial: u32,
}

parameter_struct!(SeedExpand { bits, is_initial });

impl Argument<'_, &'static SeedExpand> for Start {
    fn push(self, arguments: &mut Arguments) {
        Argument::<&LiteralExpand>::push(self.bits, arguments);
        arguments.scalar(self.is_initial.into());
    }
}

#[cube]
impl Seed {
    pub fn initial(&self, #[comptime] folding: Folding) -> Fold<Value> {
        let value = to_value::<Output, Value>(self.bits.get::<Output>(), folding.output);
        Fold::<Value>::new(value, self.is_initial != 0, false)
    }

    /// The result for items whose fold is `total`, and of which the first was lifted at `first`.
    pub fn conclude(
        &self,
        total: Fold<Value>,
        first: usize,
        #[comptime] folding: Folding,
    ) -> Output {
        let mut result = self.bits.get::<Output>();
        if total.exists {
            match folding.goal {
                Goal::Fold(_) => {
                    let all = self.initial(folding).then(total, comptime!(folding.operator()));
                    result = from_value::<Value, Output>(all.value, folding.output);
                }
                Goal::Index(_) => {
                    let index = arg_reduce::index_of::<Value>(total.value);
                    result = Output::cast_from(index - first as u64);
                }
            }
        }
        result
    }
}
