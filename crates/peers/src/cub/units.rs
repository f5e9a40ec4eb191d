//! Which units of the shim can carry out a call.

use super::{Algorithm, Call, Operator, Ordering};
use crate::builder::Unit;
use warpsmith_runtime::{ElementType, Error, Result};

type File = (&'static str, &'static str);

macro_rules! shim {
    ($name:literal) => {
        ($name, include_str!(concat!("shim/", $name)))
    };
}

/// Every way that CUB has to make the call; the fastest is found by trying them.
pub(super) fn candidates(call: &Call) -> Result<Vec<Unit>> {
    let reducer = if call.row_len.is_some() { "DeviceSegmentedReduce" } else { "DeviceReduce" };
    if call.row_len.is_some_and(|row_len| i32::try_from(row_len).is_err()) {
        return Err(Error::Unavailable("CUB has no rows of 2^31 items or more".into()));
    }
    let only = |file, class, method, macros: &[String]| {
        unit(call, file, class, method, macros).map(|unit| vec![unit])
    };
    match &call.algorithm {
        Algorithm::Add(addend) => {
            let macros = [format!("ADDEND={addend}")];
            only(shim!("transform.cu"), "DeviceTransform", "Transform", &macros)
        }
        Algorithm::Reduce(operator, _) => {
            only(shim!("reduce.cu"), reducer, "Reduce", &[operator_macro(*operator)])
        }
        Algorithm::ArgMin => only(shim!("arg_reduce.cu"), reducer, "ArgMin", &[]),
        Algorithm::ArgMax => only(shim!("arg_reduce.cu"), reducer, "ArgMax", &[]),
        Algorithm::InclusiveScan(operator, _) => scans(call, "Inclusive", *operator),
        Algorithm::ExclusiveScan(operator, _) => scans(call, "Exclusive", *operator),
        Algorithm::SortKeys(ordering) => sorts(call, ordering, None),
        Algorithm::SortPairs(ordering, values) => sorts(call, ordering, Some(*values)),
        Algorithm::Argsort(ordering) => {
            sorts(&Call { output: call.input, ..call.clone() }, ordering, Some(call.output))
        }
    }
}

fn scans(call: &Call, kind: &str, operator: Operator) -> Result<Vec<Unit>> {
    let initial = call.initial().is_some();
    let suffix = if initial && kind == "Inclusive" { "Init" } else { "" };
    let scan = |class, method: &str, keyed: bool, promoted: bool| {
        let flags = [("INITIAL", initial), ("KEYED", keyed), ("PROMOTED", promoted)];
        let mut macros = flags.map(|(name, on)| flag(name, on)).to_vec();
        macros.push(operator_macro(operator));
        unit(call, shim!("scan.cu"), class, &format!("{kind}{method}{suffix}"), &macros)
    };
    let mut units = Vec::new();
    if call.row_len.is_some() {
        units.push(scan("DeviceSegmentedScan", "SegmentedScan", false, false)?);
        // The scan by key sums in the input's type, and has no inclusive form with an initial value.
        if suffix.is_empty() && call.input == call.output.value() {
            units.push(scan("DeviceScan", "ScanByKey", true, false)?);
        }
    } else {
        units.push(scan("DeviceScan", "Scan", false, false)?);
        if operator == Operator::Sum && !call.output.is_float() && call.output.size() < 4 {
            units.push(scan("DeviceScan", "Scan", false, true)?);
        }
    }
    Ok(units)
}

fn sorts(call: &Call, ordering: &Ordering, values: Option<ElementType>) -> Result<Vec<Unit>> {
    let payload = values.map(|values| match values.size() {
        32 => Ok("Bytes32"),
        16 => Ok("uint4"),
        _ => cpp_type(values.bits()),
    });
    let payload = payload.transpose()?.map(|name| format!("PAYLOAD={name}"));
    let what = if values.is_some() { "Pairs" } else { "Keys" };
    let direction = if ordering.descending { "Descending" } else { "" };
    let sort = |class, by_size: bool| {
        let macros: Vec<_> = payload.iter().cloned().chain([flag("BY_SIZE", by_size)]).collect();
        let method = format!("{}Sort{what}{direction}", if by_size { "Stable" } else { "" });
        unit(call, shim!("sort.cu"), class, &method, &macros)
    };
    if call.row_len.is_none() {
        return Ok(vec![sort("DeviceRadixSort", false)?]);
    }
    let mut units = vec![sort("DeviceSegmentedRadixSort", false)?];
    if ordering.bits.is_none() {
        units.push(sort("DeviceSegmentedSort", true)?);
    }
    Ok(units)
}

fn unit(call: &Call, file: File, class: &str, method: &str, own: &[String]) -> Result<Unit> {
    let mut macros = vec![
        format!("IN={}", cpp_type(call.input)?),
        format!("OUT={}", cpp_type(call.output)?),
        format!("COUNT={}", cpp_type(call.count_type())?),
        format!("METHOD={method}"),
        flag("ROWS", class.contains("Segmented")),
    ];
    macros.extend_from_slice(own);
    Ok(Unit { name: format!("{class}::{method}"), files: [file, shim!("common.cuh")], macros })
}

fn flag(name: &str, on: bool) -> String {
    format!("{name}={}", u8::from(on))
}

fn operator_macro(operator: Operator) -> String {
    let functor = match operator {
        Operator::Sum => "cuda::std::plus",
        Operator::Min => "cuda::minimum",
        Operator::Max => "cuda::maximum",
    };
    format!("OPERATOR={functor}")
}

fn cpp_type(element: ElementType) -> Result<&'static str> {
    use ElementType::*;
    Ok(match element {
        Bool | U8 => "uint8_t",
        U16 => "uint16_t",
        U32 => "uint32_t",
        U64 => "uint64_t",
        U128 => "__uint128_t",
        I8 => "int8_t",
        I16 => "int16_t",
        I32 => "int32_t",
        I64 => "int64_t",
        I128 => "__int128_t",
        F16 => "__half",
        BF16 => "__nv_bfloat16",
        F32 => "float",
        F64 => "double",
        Record(..) => return Err(Error::Unavailable(format!("CUB has no {element} items"))),
    })
}
