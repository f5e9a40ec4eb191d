//! The options that reductions and scans share.

use crate::items::Items;
use crate::reference::{Folds, Number, Parts};
use warpsmith::{Element, ElementType, Max, Min, Result, Sum, require};
use warpsmith_harness::{Axis, Case, Setup};
use warpsmith_peers::cub::Call;

/// The operators that the tool has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Sum,
    Min,
    Max,
}

/// Inputs with wider outputs, as a factor.
pub(crate) const WIDENED: &str = "type=bool out_type=wide|u8 out_type=wide|i32 out_type=wide\
    |f16 out_type=wide|f32 out_type=wide|i16 out_type=f64|u64 out_type=f64";

/// How items are folded.
#[derive(Clone, Copy)]
pub(crate) struct Folding {
    pub operator: Operator,
    pub output: ElementType,
    pub initial: Option<Number>,
    /// Whether the items are known to be small whole numbers, whose float sums are exact.
    pub small_integers: bool,
}

impl Folding {
    pub fn axes(operators: &[&'static str]) -> [Axis; 3] {
        [
            Axis::choice("op", operators, "how items are combined"),
            Axis::element("out_type", "auto", "type of the results").or("auto").or("wide"),
            Axis::real("initial", "none", "value folded in ahead of each row, segment or run")
                .or("none"),
        ]
    }

    pub fn new(items: &Items, case: &Case, setup: &Setup) -> Result<Self> {
        let operator = match case.word("op")? {
            "sum" => Operator::Sum,
            "min" => Operator::Min,
            _ => Operator::Max,
        };
        let output = match (case.word("out_type").unwrap_or("auto"), items.element()) {
            ("auto", ElementType::Bool) if operator == Operator::Sum => ElementType::I64,
            ("auto", input) => input,
            ("wide", input) => wide(input),
            (named, _) => named.parse()?,
        };
        require!(
            output.is_number() || output == ElementType::Bool,
            "{output} items cannot be folded"
        );
        let initial = case.real("initial").ok();
        let small_integers = case.is("distribution", "small_integers")
            && setup.given(items.name).is_none()
            && initial.is_none_or(|initial| initial.fract() == 0.0);
        let initial = initial.map(|initial| Number::parse(initial, output)).transpose()?;
        Ok(Self { operator, output, initial, small_integers })
    }

    /// The library's operator.
    pub fn operator<V>(&self) -> warpsmith::Operator<V> {
        match self.operator {
            Operator::Sum => Sum.into(),
            Operator::Min => Min.into(),
            Operator::Max => Max.into(),
        }
    }

    /// The initial value as the library takes it.
    pub fn initial<Out: Element>(&self) -> Option<Out> {
        self.initial.map(Number::typed)
    }

    /// What each row starts from: the initial value, or else the operator's identity.
    pub fn start(&self) -> Number {
        self.initial.unwrap_or_else(|| Number::identity(self.operator, self.output))
    }

    /// Gives CUB the operator, and the [start](Self::start) as its next number.
    pub fn tell_cub(&self, call: Call) -> Call {
        let functor = match self.operator {
            Operator::Sum => "cuda::std::plus",
            Operator::Min => "cuda::minimum",
            Operator::Max => "cuda::maximum",
        };
        call.define("OPERATOR", functor).number(self.start().bits(self.output) as u64)
    }

    /// The library's reduction.
    pub fn reduce<Out: Element>(&self) -> warpsmith::Reduce<Out> {
        let reduce = warpsmith::Reduce::new(self.operator());
        self.initial().into_iter().fold(reduce, warpsmith::Reduce::initial)
    }

    /// The reference for these items.
    pub fn of(self, items: &Items, parts: Parts) -> Folds {
        Folds { folding: self, items: items.input.host.clone(), parts }
    }
}

/// As NumPy sums integers, and one step up for floats.
fn wide(input: ElementType) -> ElementType {
    use ElementType::*;
    match input {
        F16 | BF16 => F32,
        F32 | F64 => F64,
        U8 | U16 | U32 | U64 => U64,
        _ => I64,
    }
}
