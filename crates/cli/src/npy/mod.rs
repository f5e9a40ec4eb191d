//! NumPy's `.npy` files. `npyz` reads and writes their headers; the items are moved in bulk.

mod read;

pub use read::read;

use npyz::{DType, TypeStr, WriteOptions, WriterBuilder};
use std::io::{self, Write};
use warpsmith::{ElementType, Error, Result};
use warpsmith_harness::HostArray;

/// The types that both sides have, with NumPy's codes for them.
const TYPES: [(ElementType, &str); 12] = {
    use ElementType::*;
    [
        (Bool, "b1"),
        (U8, "u1"),
        (U16, "u2"),
        (U32, "u4"),
        (U64, "u8"),
        (I8, "i1"),
        (I16, "i2"),
        (I32, "i4"),
        (I64, "i8"),
        (F16, "f2"),
        (F32, "f4"),
        (F64, "f8"),
    ]
};

/// The little-endian dtype of such items.
pub fn dtype(element: ElementType) -> Result<TypeStr> {
    let known = TYPES.iter().find(|(known, _)| *known == element);
    let order = if element.size() == 1 { '|' } else { '<' };
    known.and_then(|(_, code)| format!("{order}{code}").parse().ok()).ok_or_else(|| {
        Error::InvalidArgument(format!("NumPy has no dtype for {element}; choose another type"))
    })
}

fn element_of(dtype: &TypeStr) -> Option<ElementType> {
    let code = format!("{}{}", dtype.type_char().to_str(), dtype.size_field());
    TYPES.iter().find(|(_, known)| *known == code).map(|&(element, _)| element)
}

/// Writes a whole file, in C order.
pub fn write(array: &HostArray, mut file: impl Write) -> io::Result<()> {
    let shape: Vec<_> = array.shape().iter().map(|&side| side as u64).collect();
    let dtype = DType::Plain(dtype(array.element()).map_err(io::Error::other)?);
    let mut header = Vec::new();
    // The header is complete once the writer exists. Its items would go one at a time.
    drop(
        WriteOptions::<Unwritten>::new()
            .dtype(dtype)
            .shape(&shape)
            .writer(&mut header)
            .begin_nd()?,
    );
    file.write_all(&header)?;
    file.write_all(array.bytes())
}

/// The items of a writer that is only asked for its header, and so takes any dtype.
struct Unwritten;

impl npyz::Serialize for Unwritten {
    type TypeWriter = Self;

    fn writer(_: &DType) -> Result<Self, npyz::DTypeError> {
        Ok(Self)
    }
}

impl npyz::TypeWrite for Unwritten {
    type Value = Self;

    fn write_one<W: Write>(&self, _: W, _: &Self) -> io::Result<()> {
        Ok(())
    }
}
