//! Keys with the values that travel with them, as sorts and merges take them.

use super::arguments;
use super::tiling::{Key, Value};
use crate::fused::Expression;
use cubecl::prelude::*;
use warpsmith_runtime::launch::{Argument, Arguments};
use warpsmith_runtime::{Device, RawBuffer, Result, parameter_struct, require};

/// Keys and their values. Without values, `values` is any buffer.
#[derive(Clone, Copy)]
pub(super) struct Columns<'a> {
    pub keys: &'a RawBuffer,
    pub values: &'a RawBuffer,
}

impl<'a> Columns<'a> {
    pub fn of_keys(keys: &'a RawBuffer) -> Self {
        Self { keys, values: keys }
    }

    pub fn overlaps(self, other: Columns) -> bool {
        self.keys.overlaps(other.keys) || self.values.overlaps(other.values)
    }
}

/// The kernel parameter for [`Columns`].
#[derive(CubeType)]
pub(super) struct Pairs {
    pub keys: Box<[Key]>,
    pub values: Box<[Value]>,
}

parameter_struct!(PairsExpand { keys, values });

macro_rules! columns_argument {
    ($parameter:ty) => {
        impl<'a> Argument<'a, $parameter> for Columns<'a> {
            fn push(self, arguments: &mut Arguments<'a>) {
                arguments.buffer(self.keys);
                arguments.buffer(self.values);
            }
        }
    };
}
columns_argument!(&'static PairsExpand);
columns_argument!(&'static mut PairsExpand);

pub(super) fn check_values(items: Columns) -> Result {
    let (keys, values) = (items.keys.len(), items.values.len());
    require!(keys == values, "there are {keys} keys, but {values} values");
    require!(items.values.count().is_none(), "give the count to the keys; the values follow them");
    Ok(())
}

pub(super) fn check_pairs(device: &Device, source: Columns, target: Columns) -> Result {
    check_values(source)?;
    check_item_for_item(device, source.keys, target.keys)?;
    check_item_for_item(device, source.values, target.values)?;
    let crossed: [(&RawBuffer, _); 3] =
        [(target.keys, target.values), (source.keys, target.values), (source.values, target.keys)];
    require!(
        crossed.iter().all(|(one, other)| !one.overlaps(other)),
        "a buffer of keys overlaps one of values"
    );
    require!(
        source.keys.count().is_none_or(|count| !count.overlaps(target.values)),
        "the output overlaps the input's count"
    );
    Ok(())
}

pub(super) fn check_item_for_item(
    device: &Device,
    input: &RawBuffer,
    output: &RawBuffer,
) -> Result {
    let (input, output) = (Expression::reading(input), Expression::writing(output));
    arguments::check_item_for_item(device, &input, &output)
}
