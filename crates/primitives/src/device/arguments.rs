//! Checks on arguments that the device-wide calls share.

use crate::fused::{Expression, InPlace, check_apart};
use crate::operator::Rule;
use warpsmith_runtime::kernel::Extent;
use warpsmith_runtime::{Device, ElementType, Result, require};

/// An output that has an item for each of the input's, and may be the input itself.
pub(super) fn check_item_for_item(
    device: &Device,
    input: &Expression,
    output: &Expression,
) -> Result {
    check_as_long(input, output, "the output")?;
    check_apart(device, &[input, output], InPlace::Allowed)
}

/// `other`, which messages call `name`, has an item for each of the input's.
pub(super) fn check_as_long(input: &Expression, other: &Expression, name: &str) -> Result {
    let (ours, theirs) = (input.len, other.len);
    require!(ours == theirs, "the input has {ours} items, but {name} has {theirs}");
    Ok(())
}

/// A second input, which goes beside the first item for item and ends where that does.
pub(super) fn check_beside(input: &Expression, other: &Expression, name: &str) -> Result {
    check_as_long(input, other, &format!("the input of {name}"))?;
    let is_shared = |count| input.extent().count.is_some_and(|own| own.coincides(count));
    require!(
        other.extent().count.is_none_or(is_shared),
        "the {name} have a count of their own; give it to the items or keys that they go with"
    );
    Ok(())
}

/// How many rows of `row_len` items the input has, if it has items.
pub(super) fn count_rows(input: Extent, row_len: Option<usize>) -> Result<usize> {
    let Some(row_len) = row_len else { return Ok(1) };
    let len = input.capacity;
    require!(
        input.count.is_none(),
        "an input with a count on the device cannot be split into rows"
    );
    require!(len.is_multiple_of(row_len), "{len} items are not whole rows of {row_len}");
    Ok(len.checked_div(row_len).unwrap_or(0))
}

/// Room for `expected` numbers, each from 0 to `most`.
pub(super) fn check_counts(counts: &Expression, expected: usize, most: usize) -> Result {
    require!(
        counts.len == expected,
        "room for {expected} counts or indices is needed, not {}",
        counts.len
    );
    check_index_type(counts.element(), most.saturating_add(1))
}

/// Whether `rule` can fold items of type `input` into `output`.
pub(super) fn check_fold_types(rule: Rule, input: ElementType, output: ElementType) -> Result {
    let is_truth = output == ElementType::Bool && rule != Rule::Sum;
    require!(
        matches!(rule, Rule::Custom { .. }) || output.is_number() || is_truth,
        "{rule:?} is not defined for {output}; choose another output type, or bring an operator"
    );
    let widens = match (input.is_float(), output.is_float()) {
        (false, true) => true,
        (false, false) => input.size() <= output.size(),
        (true, true) => input.size() < output.size(),
        (true, false) => false,
    };
    require!(
        input == output
            || (output.is_number()
                && (input == ElementType::Bool || (input.is_number() && widens))),
        "{input} items cannot be accumulated as {output}; the output type must be at least as wide"
    );
    Ok(())
}

/// A type that can hold every index below `len`.
pub(super) fn check_index_type(indices: ElementType, len: usize) -> Result {
    require!(
        matches!(indices, ElementType::U32 | ElementType::U64),
        "indices are u32 or u64, not {indices}"
    );
    require!(
        indices == ElementType::U64 || len as u64 <= 1 << 32,
        "u32 indices are too narrow for {len} items"
    );
    Ok(())
}
