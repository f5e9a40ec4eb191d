//! The operators that reductions and scans fold items with.

use crate::function::{Function, apply};
use cubecl::prelude::*;
use std::marker::PhantomData;
use warpsmith_runtime::kernel::instructions::extreme_or_nan;
use warpsmith_runtime::kernel::words::{reinterpret, size_of_type};
use warpsmith_runtime::kernel::{Bits, has_ptx};
use warpsmith_runtime::{ElementType, bf16, f16};

/// Addition. Integers wrap.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The least item. A NaN wins over any number, and -0 over +0.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greatest item. A NaN wins over any number, and +0 over -0.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// An associative operator on values of type `V`: [`Sum`], [`Min`], [`Max`] or your own.
///
/// It need not commute, needs no identity, and is only ever given real items and folds of them.
///
/// ```
/// use warpsmith_primitives::{Operator, Primitives};
/// use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*};
///
/// #[cube]
/// fn last_nonzero(first: u32, then: u32) -> u32 {
///     select(then != 0, then, first)
/// }
///
/// # fn main() -> warpsmith_runtime::Result {
/// let device = Device::new()?;
/// let items = device.upload(&[7u32, 0, 0, 4, 0])?;
/// device.inclusive_scan(&items, &items, Operator::new(last_nonzero::expand))?;
/// assert_eq!(device.download(&items)?, [7, 7, 7, 4, 4]);
/// # Ok(()) }
/// ```
pub struct Operator<V> {
    pub(crate) rule: Rule,
    value: PhantomData<fn(V) -> V>,
}

/// An operator without its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rule {
    Sum,
    Min,
    Max,
    Custom { function: Function, commutes: bool },
}

impl<V: CubePrimitive> Operator<V> {
    /// The operator `function(first, then)`, named as `function::expand`.
    pub fn new<F>(function: F) -> Self
    where
        F: Fn(&Scope, NativeExpand<V>, NativeExpand<V>) -> NativeExpand<V> + Send + Sync + 'static,
    {
        Rule::Custom { function: Function::binary(function), commutes: false }.on()
    }

    /// `first - then` on numbers; integers wrap. It is not associative, and so only for differences.
    pub fn minus() -> Self {
        Self::new(subtract::expand::<V>)
    }

    /// Promises that the order of the operands does not matter, which makes reductions cheaper.
    pub fn commutative(self) -> Self {
        match self.rule {
            Rule::Custom { function, .. } => Rule::Custom { function, commutes: true }.on(),
            _ => self,
        }
    }

    /// Whether the order of the operands does not matter.
    pub fn commutes(self) -> bool {
        !matches!(self.rule, Rule::Custom { commutes: false, .. })
    }

    /// Whether it does no harm to apply it to padding.
    pub(crate) fn is_total(self) -> bool {
        !matches!(self.rule, Rule::Custom { .. })
    }
}

impl<V> Operator<V> {
    /// [`Sum`], in the form that warp and block calls take.
    pub const SUM: Self = Self { rule: Rule::Sum, value: PhantomData };
    /// [`Min`], likewise.
    pub const MIN: Self = Self { rule: Rule::Min, value: PhantomData };
    /// [`Max`], likewise.
    pub const MAX: Self = Self { rule: Rule::Max, value: PhantomData };
}

impl Rule {
    pub fn on<V>(self) -> Operator<V> {
        Operator { rule: self, value: PhantomData }
    }

    /// The result for no items, if the operator has one for this type.
    pub fn identity(self, element: ElementType) -> Option<Bits> {
        let infinity = match self {
            Self::Sum => return Some(Bits::default()),
            Self::Min => f32::INFINITY,
            Self::Max => f32::NEG_INFINITY,
            Self::Custom { .. } => return None,
        };
        let all_ones = u128::MAX >> (128 - 8 * element.size().min(16));
        let sign = if element.is_signed_integer() { all_ones / 2 + 1 } else { 0 };
        Some(match element {
            ElementType::F16 => Bits::of(f16::from_f32(infinity)),
            ElementType::BF16 => Bits::of(bf16::from_f32(infinity)),
            ElementType::F32 => Bits::of(infinity),
            ElementType::F64 => Bits::of(f64::from(infinity)),
            ElementType::Bool => Bits::of(self == Self::Min),
            _ if self == Self::Min => Bits::of(all_ones ^ sign),
            _ => Bits::of(sign),
        })
    }
}

macro_rules! built_in {
    ($($name:ident),*) => {$(
        impl<V> From<$name> for Operator<V> {
            fn from(_: $name) -> Self {
                Rule::$name.on()
            }
        }
    )*};
}
built_in!(Sum, Min, Max);

impl<V> Clone for Operator<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V> Copy for Operator<V> {}

impl<V> std::fmt::Debug for Operator<V> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.rule.fmt(out)
    }
}

/// Applies `operator` inside a kernel.
#[cube]
pub fn combine<V: CubePrimitive>(first: V, then: V, #[comptime] operator: Operator<V>) -> V {
    intrinsic!(|scope| {
        if let Rule::Custom { function, .. } = operator.rule {
            return apply::expand::<V, V, V>(scope, first, then, function);
        }
        let element = V::Scalar::elem_type(scope);
        scope.register_type::<Number>(element);
        let (first, then) = (first.read_value(scope).into(), then.read_value(scope).into());
        let combined = match (operator.rule, element.is_float()) {
            (Rule::Sum, _) if element.is_signed_int() => {
                scope.register_type::<Unsigned>(unsigned(element.size()));
                wrapping_add::expand(scope, first, then)
            }
            (Rule::Sum, _) => add::expand(scope, first, then),
            (rule, true) => {
                scope.register_type::<Unsigned>(unsigned(element.size()));
                float_extreme::expand(scope, first, then, rule == Rule::Min)
            }
            (rule, false) => extreme::expand(scope, first, then, rule == Rule::Min),
        };
        combined.expand.into()
    })
}

#[cube]
pub(crate) fn subtract<V: CubePrimitive>(first: V, then: V) -> V {
    intrinsic!(|scope| {
        let element = V::Scalar::elem_type(scope);
        scope.register_type::<Number>(element);
        scope.register_type::<Unsigned>(if element.is_float() {
            element
        } else {
            unsigned(element.size())
        });
        wrapping_subtract::expand(
            scope,
            first.read_value(scope).into(),
            then.read_value(scope).into(),
        )
        .expand
        .into()
    })
}

#[cube]
fn wrapping_subtract(first: Number, then: Number) -> Number {
    reinterpret::<Unsigned, Number>(
        reinterpret::<Number, Unsigned>(first) - reinterpret::<Number, Unsigned>(then),
    )
}

define_scalar!(Number);
define_scalar!(Unsigned);

fn unsigned(size: usize) -> ElemType {
    use cubecl::ir::UIntKind::{U8, U16, U32, U64};
    ElemType::UInt([U8, U16, U32, U64][size.ilog2() as usize])
}

#[cube]
fn add(first: Number, then: Number) -> Number {
    first + then
}

/// Signed overflow is undefined in the C++ that kernels become.
#[cube]
fn wrapping_add(first: Number, then: Number) -> Number {
    reinterpret::<Unsigned, Number>(
        reinterpret::<Number, Unsigned>(first) + reinterpret::<Number, Unsigned>(then),
    )
}

#[cube]
fn extreme(first: Number, then: Number, #[comptime] least: bool) -> Number {
    if least { select(then < first, then, first) } else { select(then > first, then, first) }
}

#[cube]
fn float_extreme(first: Number, then: Number, #[comptime] least: bool) -> Number {
    let size = size_of_type::<Number>();
    if has_ptx(80u32) {
        extreme_or_nan::<Number>(first, then, least)
    } else {
        // Compared as integers, since shader compilers may assume that there are no NaNs.
        let first_rank = float_rank(Unsigned::reinterpret(first), size, least);
        let then_rank = float_rank(Unsigned::reinterpret(then), size, least);
        select(then_rank > first_rank, then, first)
    }
}

/// A number that is greater the more a float deserves to win.
#[cube]
fn float_rank(bits: Unsigned, #[comptime] size: usize, #[comptime] least: bool) -> Unsigned {
    let element = comptime!(if size == 4 { ElementType::F32 } else { ElementType::F64 });
    let ordered = crate::ordinal::float_bits_in_order::<Unsigned>(bits, element);
    let rank = if least { !ordered } else { ordered };
    select(crate::ordinal::is_nan::<Unsigned>(bits, element), Unsigned::max_value(), rank)
}
