//! The options that reductions and scans share.

use crate::items::Items;
use crate::reference::{Folds, Number};
use warpsmith::{Element, ElementType, Max, Min, Result, Sum, require};
use warpsmith_harness::{Axis, Case, Setup};
use warpsmith_peers::cub::{Initial, Operator};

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
            Axis::real("initial", "none", "value folded in ahead of each row").or("none"),
        ]
    }

    pub fn new(items: &Items, case: &Case, setup: &Setup) -> Result<Self> {
        let operator = match case.word("op")? {
            "sum" => Operator::Sum,
            "min" => Operator::Min,
            _ => Operator::Max,
        };
        let output = match (case.word("out_type")?, items.element()) {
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
            && setup.given("items").is_none()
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
        let bytes = self.initial?.bits(self.output).to_le_bytes();
        Some(bytemuck::checked::pod_read_unaligned(&bytes[..size_of::<Out>()]))
    }

    /// What each row starts from: the initial value, or else the operator's identity.
    pub fn start(&self) -> Number {
        self.initial.unwrap_or_else(|| Number::identity(self.operator, self.output))
    }

    /// [`start`](Self::start) as CUB takes it.
    pub fn cub_start(&self) -> Initial {
        (self.start().bits(self.output) as u64).to_le_bytes()
    }

    /// The reference for these items.
    pub fn of(self, items: &Items) -> Folds {
        Folds { folding: self, items: items.input.host.clone(), n: items.n }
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
