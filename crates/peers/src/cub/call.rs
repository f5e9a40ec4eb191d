//! What is asked of CUB: a file of the shim, its operands, and the ways to call it.

use crate::builder::Unit;
use std::fmt::Display;
use std::sync::Arc;
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result};

/// One file of the shim. Its first lines say which operands, numbers and macros it takes.
#[derive(Clone, Copy, Debug)]
pub struct Shim(&'static str, &'static str);

macro_rules! shims {
    ($($name:ident: $file:literal,)*) => {
        impl Shim {$(
            #[doc = concat!("`shim/", $file, "`.")]
            pub const $name: Self = Self($file, include_str!(concat!("shim/", $file)));
        )*}
    };
}

shims! {
    ADJACENT_DIFFERENCE: "adjacent_difference.cu",
    ARG_REDUCE: "arg_reduce.cu",
    BATCH_COPY: "batch_copy.cu",
    BINARY_SEARCH: "binary_search.cu",
    COLLECTIVE: "collective.cu",
    FIND: "find.cu",
    HISTOGRAM: "histogram.cu",
    MERGE: "merge.cu",
    REDUCE: "reduce.cu",
    RUNS: "runs.cu",
    SCAN: "scan.cu",
    SELECT: "select.cu",
    SORT: "sort.cu",
    TOP_K: "top_k.cu",
    TRANSFORM: "transform.cu",
}

/// An array that a call reads or writes.
#[derive(Clone)]
pub struct Operand {
    element: ElementType,
    make: Arc<Make>,
}

type Make = dyn Fn(&Device) -> Result<RawBuffer>;

impl Operand {
    /// Room that only CUB needs. Like [`counts`](Self::counts), it is made when the call is prepared.
    pub fn spare(element: ElementType, len: usize) -> Self {
        Self { element, make: Arc::new(move |device| device.alloc_raw(element, len)) }
    }

    /// The numbers `count(0)` to `count(len - 1)`, as integers of 32 or 64 bits.
    pub fn counts(
        element: ElementType,
        len: usize,
        count: impl Fn(usize) -> usize + 'static,
    ) -> Self {
        let make = move |device: &Device| {
            let counts = (0..len).map(&count);
            match element.size() {
                4 => device
                    .upload(&Vec::from_iter(counts.map(|count| count as u32)))?
                    .reinterpret(element),
                _ => device
                    .upload(&Vec::from_iter(counts.map(|count| count as u64)))?
                    .reinterpret(element),
            }
        };
        Self { element, make: Arc::new(make) }
    }

    pub(super) fn buffer(&self, device: &Device) -> Result<RawBuffer> {
        (self.make)(device)
    }
}

impl From<&RawBuffer> for Operand {
    fn from(buffer: &RawBuffer) -> Self {
        let buffer = buffer.clone();
        Self { element: buffer.element(), make: Arc::new(move |_| Ok(buffer.clone())) }
    }
}

/// One call. The shim knows its operands' types as `In0`, `Out0` and so on. See [`super::Cub`].
#[derive(Clone)]
pub struct Call {
    shim: Shim,
    pub(super) len: usize,
    pub(super) inputs: Vec<Operand>,
    pub(super) outputs: Vec<Operand>,
    pub(super) numbers: Vec<u64>,
    macros: Vec<String>,
    /// CUB's name for each, and its own macros.
    ways: Vec<(String, Vec<String>)>,
    refusal: Option<String>,
}

impl Call {
    /// A call on `len` items.
    pub fn new(shim: Shim, len: usize) -> Self {
        let (inputs, outputs, numbers, macros, ways) = Default::default();
        Self { shim, len, inputs, outputs, numbers, macros, ways, refusal: None }
    }

    /// Adds an array that it reads.
    pub fn input(mut self, operand: impl Into<Operand>) -> Self {
        self.inputs.push(operand.into());
        self
    }

    /// Adds an array that it writes.
    pub fn output(mut self, operand: impl Into<Operand>) -> Self {
        self.outputs.push(operand.into());
        self
    }

    /// Adds a number, or the bits of an item.
    pub fn number(mut self, bits: u64) -> Self {
        self.numbers.push(bits);
        self
    }

    /// Defines a macro. One that is not defined counts as 0 in an `#if`.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.macros.push(format!("{name}={value}"));
        self
    }

    /// Defines a macro as 1 if `condition` holds.
    pub fn flag(self, name: &str, condition: bool) -> Self {
        if condition { self.define(name, 1) } else { self }
    }

    /// Adds a way to make the call: CUB's `Class::Method`, which the shim knows as `METHOD`, and more
    /// macros as `NAME` or `NAME=value`. Of several ways, the fastest is taken.
    pub fn way(mut self, method: impl Into<String>, macros: &[&str]) -> Self {
        self.ways.push((method.into(), macros.iter().map(|&text| text.into()).collect()));
        self
    }

    /// Says why CUB cannot make the call, if `condition` holds.
    pub fn refused_if(mut self, condition: bool, why: &str) -> Self {
        self.refusal = self.refusal.or(condition.then(|| why.into()));
        self
    }

    /// The narrowest type that counts the items, which is the one that CUB is fastest with.
    pub fn count_type(&self) -> ElementType {
        match self.len {
            ..0x8000_0000 => ElementType::I32,
            0x8000_0000..=0xffff_ffff => ElementType::U32,
            _ => ElementType::I64,
        }
    }

    /// What has to be compiled for each way.
    pub fn units(&self) -> Result<Vec<Unit>> {
        if let Some(why) = &self.refusal {
            return Err(Error::Unavailable(why.clone()));
        }
        let mut common = self.macros.clone();
        common.push(format!("COUNT={}", cpp_type(self.count_type())));
        for (side, operands) in [("IN", &self.inputs), ("OUT", &self.outputs)] {
            for number in 0..super::prepared::OPERANDS {
                let name = operands.get(number).map_or("char", |operand| cpp_type(operand.element));
                common.push(format!("{side}{number}={name}"));
            }
        }
        let files = [(self.shim.0, self.shim.1), ("common.cuh", include_str!("shim/common.cuh"))];
        let unit = |(name, own): &(String, Vec<String>)| {
            let macros = [&common[..], own, &[format!("METHOD={name}")]].concat();
            Unit { name: name.clone(), files, macros }
        };
        Ok(self.ways.iter().map(unit).collect())
    }
}

/// The shim's name for a type. Records and 8-bit floats can only be moved.
pub fn cpp_type(element: ElementType) -> &'static str {
    use ElementType::*;
    match element {
        Bool | U8 | E4M3 | E5M2 => "uint8_t",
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
        Record(..) => ["uint2", "uint4", "Bytes32"][element.size().ilog2() as usize - 3],
    }
}
