//! Reading a `.npy` file into row-major, little-endian items.

use npyz::{DType, Endianness, NpyHeader, Order};
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::Path;
use warpsmith::{ElementType, Error, Result};
use warpsmith_harness::HostArray;

/// How much of a file in Fortran order is held while it is transposed, if its columns allow.
const SLAB_BYTES: usize = 32 << 20;

/// Every failure is [`Error::InvalidArgument`], and names the file and the cause.
pub fn read(path: &Path) -> Result<HostArray> {
    File::open(path).and_then(read_file).map_err(|error| {
        let cause = match error.kind() {
            ErrorKind::UnexpectedEof => "the file is truncated".into(),
            // npyz cannot parse the dtype of pickled objects, which is valid all the same.
            _ if error.to_string().starts_with("invalid type string") => unsupported("its dtype"),
            ErrorKind::InvalidData => format!("not a valid .npy file: {error}"),
            _ => error.to_string(),
        };
        Error::InvalidArgument(format!("cannot read {}: {cause}", path.display()))
    })
}

fn read_file(mut file: File) -> io::Result<HostArray> {
    let header = NpyHeader::from_reader(&mut file)?;
    let (element, big_endian) = item_type(&header.dtype())?;
    let shape: Vec<_> = header.shape().iter().map(|&side| side as usize).collect();
    check_size(&mut file, element, &shape)?;
    let mut array = HostArray::zeroed(element, &shape).map_err(io::Error::other)?;
    let sides: Vec<_> = shape.into_iter().filter(|&side| side != 1).collect();
    if header.order() == Order::Fortran && sides.len() > 1 && !array.is_empty() {
        read_transposed(file, &sides, &mut array, SLAB_BYTES)?;
    } else {
        file.read_exact(array.bytes_mut())?;
    }
    if big_endian {
        array.bytes_mut().par_chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
    }
    if element == ElementType::Bool {
        // NumPy takes any byte but zero for true.
        array.bytes_mut().iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(array)
}

fn item_type(dtype: &DType) -> io::Result<(ElementType, bool)> {
    if let DType::Plain(plain) = dtype
        && let Some(element) = super::element_of(plain)
    {
        return Ok((element, plain.endianness() == Endianness::Big));
    }
    Err(io::Error::other(unsupported(&format!("the dtype {}", dtype.descr()))))
}

fn unsupported(dtype: &str) -> String {
    format!("{dtype} is not supported; save bools, integers, or floats of 16 to 64 bits")
}

/// Refuses a header that claims more than follows it. A pipe's length shows only as it is read.
fn check_size(file: &mut File, element: ElementType, shape: &[usize]) -> io::Result<()> {
    let claimed = shape.iter().try_fold(element.size(), |size, &side| size.checked_mul(side));
    let claimed =
        claimed.ok_or_else(|| io::Error::other(format!("the shape {shape:?} is too large")))?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(());
    }
    match metadata.len().saturating_sub(file.stream_position()?) {
        held if held < claimed as u64 => Err(io::Error::other(format!(
            "the file is truncated: {element}{shape:?} takes {claimed} bytes, but it holds {held}"
        ))),
        _ => Ok(()),
    }
}

/// In Fortran order the last axis changes slowest, so the file is a sequence of columns.
fn read_transposed(
    mut file: impl Read,
    sides: &[usize],
    array: &mut HostArray,
    slab_bytes: usize,
) -> io::Result<()> {
    let (&columns, outer) = sides.split_last().expect("there are several sides");
    let (size, column_bytes) = (array.element().size(), array.size() / columns);
    let place_in_column = |row: usize| {
        let digits = outer.iter().rev();
        digits.fold((0, row), |(place, rest), side| (place * side + rest % side, rest / side)).0
    };
    let columns_per_slab = (slab_bytes / column_bytes).clamp(1, columns);
    let mut slab = vec![0; columns_per_slab * column_bytes];
    for first in (0..columns).step_by(columns_per_slab) {
        let slab = &mut slab[..columns_per_slab.min(columns - first) * column_bytes];
        file.read_exact(slab)?;
        array.bytes_mut().par_chunks_mut(columns * size).enumerate().for_each(|(row, items)| {
            let start = place_in_column(row) * size;
            let items = items[first * size..].chunks_exact_mut(size);
            for (item, column) in items.zip(slab.chunks_exact(column_bytes)) {
                item.copy_from_slice(&column[start..start + size]);
            }
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transposes_alike_whatever_the_size_of_the_slabs() {
        let sides = [2, 3, 5];
        let file: Vec<u8> = (0..30).map(|i| i % 2 * 15 + i / 2 % 3 * 5 + i / 6).collect();
        for slab_bytes in [1, 12, 1000] {
            let mut array = HostArray::zeroed(ElementType::U8, &sides).unwrap();
            read_transposed(&file[..], &sides, &mut array, slab_bytes).unwrap();
            assert_eq!(array.bytes(), Vec::from_iter(0..30));
        }
    }
}
