//! Checks on arguments that the device-wide calls share.

use crate::operator::Rule;
use warpsmith_runtime::kernel::Bits;
use warpsmith_runtime::{Device, ElementType, RawBuffer, Result, require};

/// An output that has an item for each of the input's, and may be the input itself.
pub(super) fn check_item_for_item(
    device: &Device,
    input: &RawBuffer,
    output: &RawBuffer,
) -> Result {
    device.check_type(input.element())?;
    device.check_type(output.element())?;
    require!(
        input.len() == output.len(),
        "the input has {} items, but the output has {}",
        input.len(),
        output.len()
    );
    require!(
        !input.overlaps(output) || input.coincides(output),
        "the input and the output overlap; use separate buffers, or one buffer for both"
    );
    check_count_survives(input, output)
}

/// Blocks read the count when they start, by which time others may have written.
pub(super) fn check_count_survives(input: &RawBuffer, output: &RawBuffer) -> Result {
    require!(
        input.count().is_none_or(|count| !count.overlaps(output)),
        "the output overlaps the input's count"
    );
    Ok(())
}

/// How many rows of `row_len` items the input has, if it has items.
pub(super) fn count_rows(input: &RawBuffer, row_len: Option<usize>) -> Result<usize> {
    let Some(row_len) = row_len else { return Ok(1) };
    require!(
        input.count().is_none(),
        "an input with a count on the device cannot be split into rows"
    );
    require!(
        input.len().is_multiple_of(row_len),
        "{} items are not whole rows of {row_len}",
        input.len()
    );
    Ok(input.len().checked_div(row_len).unwrap_or(0))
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

/// What the result is where there are no items.
pub(super) fn value_of_nothing(
    initial: Option<Bits>,
    rule: Rule,
    output: ElementType,
    who: &str,
) -> Result<Bits> {
    initial.or(rule.identity(output)).ok_or_else(|| {
        warpsmith_runtime::Error::InvalidArgument(format!(
            "{who} with your own operator needs an initial value"
        ))
    })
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
