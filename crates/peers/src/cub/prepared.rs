//! A CUB call bound to its buffers, with all that it needs allocated ahead.

use super::{Call, Operand};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result, require};

/// The most inputs of a call, and the most outputs.
pub(super) const OPERANDS: usize = 4;
const NUMBERS: usize = 4;

/// Field for field the `Arguments` of shim/common.cuh. What is not used is 0.
#[repr(C)]
#[derive(Clone, Copy)]
struct Arguments {
    stream: usize,
    inputs: [u64; OPERANDS],
    outputs: [u64; OPERANDS],
    numbers: [u64; NUMBERS],
    len: usize,
    device: c_int,
}

const _: () = assert!(size_of::<Arguments>() == 120);

type Entry = unsafe extern "C" fn(u64, *mut usize, *const Arguments) -> *const c_char;

/// The arguments of a call, and the owners of what they point to.
#[derive(Clone)]
pub(super) struct Bound {
    device: Device,
    arguments: Arguments,
    _buffers: Vec<RawBuffer>,
}

impl Bound {
    pub fn new(device: &Device, call: &Call) -> Result<Self> {
        let (ordinal, stream) = device.cuda_stream().ok_or_else(super::needs_cuda)?;
        let mut _buffers = Vec::new();
        let mut addresses = |operands: &[Operand]| {
            let addresses = operands.iter().map(|operand| {
                let buffer = operand.buffer(device)?;
                _buffers.push(buffer.clone());
                buffer.cuda_pointer().ok_or_else(super::needs_cuda)
            });
            padded(&addresses.collect::<Result<Vec<_>>>()?)
        };
        let arguments = Arguments {
            stream: stream.expose_provenance(),
            inputs: addresses(&call.inputs)?,
            outputs: addresses(&call.outputs)?,
            numbers: padded(&call.numbers)?,
            len: call.len,
            device: ordinal as c_int,
        };
        Ok(Self { device: device.clone(), arguments, _buffers })
    }
}

fn padded<const N: usize>(words: &[u64]) -> Result<[u64; N]> {
    require!(words.len() <= N, "the shim takes {N} operands or numbers, not {}", words.len());
    Ok(std::array::from_fn(|index| words.get(index).copied().unwrap_or(0)))
}

/// A call that only has to be queued. See [`super::Cub::prepare`].
pub struct Prepared {
    name: String,
    entry: Entry,
    bound: Bound,
    scratch: RawBuffer,
    scratch_bytes: usize,
}

impl Prepared {
    /// `library` is a unit of the shim that was built for the call of `bound`.
    pub(super) fn new(name: String, library: &Path, bound: Bound) -> Result<Self> {
        // SAFETY: the library is whole and built from the shim, whose entry has this signature. It is
        // never unloaded, since its CUDA runtime has registered itself with the driver.
        let entry = unsafe {
            Library::new(library)
                .and_then(|library| Box::leak(Box::new(library)).get::<Entry>("warpsmith_run"))
        };
        let entry = *entry.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Error::Unavailable(format!("cannot load {name}: {cause}"))
        })?;
        let mut scratch_bytes = 0;
        // SAFETY: without scratch, CUB only writes the size.
        outcome(&name, unsafe { entry(0, &mut scratch_bytes, &bound.arguments) })?;
        // Never empty: a null pointer would turn the call into another query.
        let scratch = bound.device.alloc_raw(ElementType::U8, scratch_bytes.max(1))?;
        Ok(Self { name, entry, bound, scratch, scratch_bytes })
    }

    /// CUB's name for what is called, such as `DeviceScan::InclusiveScan`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The scratch memory that CUB asked for.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// Queues the call on the device's stream. The inputs stay as they are.
    pub fn run(&self) -> Result {
        let scratch = self.scratch.cuda_pointer().ok_or_else(super::needs_cuda)?;
        let mut bytes = self.scratch_bytes;
        // SAFETY: the buffers suit the call, as whoever prepared it promised, and live as long as `self`, as do the
        // stream and the scratch that CUB asked for.
        outcome(&self.name, unsafe { (self.entry)(scratch, &mut bytes, &self.bound.arguments) })
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // The device does not know that CUB's queued work still uses these buffers.
        let _ = self.bound.device.sync();
    }
}

fn outcome(name: &str, error: *const c_char) -> Result {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the entry returns null or a static string of the CUDA runtime.
    let error = unsafe { CStr::from_ptr(error) }.to_string_lossy();
    Err(Error::Driver(format!("cub::{name} failed: {error}")))
}
