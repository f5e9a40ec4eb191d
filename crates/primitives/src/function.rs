//! Calling users' functions on items in their stored form.

use cubecl::ir::ExpandValue;
use cubecl::prelude::*;
use warpsmith_runtime::ElementType;
use warpsmith_runtime::kernel::{Bits, Dynamic, Slot, from_value, to_value};
pub(crate) use warpsmith_runtime::kernel::{Function, apply};

/// [`apply`] to items of those `elements`, in their stored form.
#[cube]
pub(crate) fn apply_to_items<A: CubePrimitive, B: CubePrimitive, R: CubePrimitive>(
    left: A,
    right: B,
    #[comptime] elements: [ElementType; 2],
    #[comptime] function: Function,
) -> R {
    intrinsic!(|scope| {
        let left = seen(scope, left.read_value(scope).into(), elements[0]);
        let right = seen(scope, right.read_value(scope).into(), elements[1]);
        function.call(scope, left, right).into()
    })
}

/// What functions without a parameter are given as one.
pub(crate) const NO_PARAMETER: (ElementType, Bits) = (ElementType::U32, Bits::ZERO);

type Stored = Dynamic<Function>;
type Seen = Dynamic<ExpandValue>;

/// A stored item as functions see it.
pub(crate) fn seen(scope: &Scope, item: ExpandValue, element: ElementType) -> ExpandValue {
    Stored::bind(scope, element);
    Seen::bind(scope, element.value());
    to_value::expand::<Stored, Seen>(scope, item.into(), element).expand
}

/// The inverse of [`seen`].
pub(crate) fn stored(scope: &Scope, value: ExpandValue, element: ElementType) -> ExpandValue {
    Stored::bind(scope, element);
    Seen::bind(scope, element.value());
    from_value::expand::<Seen, Stored>(scope, value.into(), element).expand
}
