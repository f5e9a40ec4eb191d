//! A CUB call bound to its buffers, with all that it needs allocated ahead.

use super::{Algorithm, Call, Initial};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result, require};

/// Field for field the `Arguments` of shim/common.cuh. Addresses that are not used are 0.
#[repr(C)]
#[derive(Clone, Copy)]
struct Arguments {
    stream: usize,
    input: u64,
    output: u64,
    second_input: u64,
    second_output: u64,
    row_offsets: u64,
    len: usize,
    rows: usize,
    row_len: usize,
    initial: Initial,
    begin_bit: u32,
    end_bit: u32,
    device: c_int,
}

const _: () = assert!(size_of::<Arguments>() == 96);

type Entry = unsafe extern "C" fn(u64, *mut usize, *const Arguments) -> *const c_char;

/// The arguments of a call, and the owners of what they point to.
#[derive(Clone)]
pub(super) struct Bound {
    device: Device,
    arguments: Arguments,
    _buffers: Vec<RawBuffer>,
}

impl Bound {
    pub fn new(
        device: &Device,
        call: &Call,
        inputs: &[RawBuffer],
        outputs: &[RawBuffer],
    ) -> Result<Self> {
        let (ordinal, stream) = device.cuda_stream().ok_or_else(super::needs_cuda)?;
        check_buffers(call, inputs, outputs)?;
        let (mut inputs, mut outputs) = (inputs.to_vec(), outputs.to_vec());
        let row_len = call.row_len.unwrap_or(call.len);
        match call.algorithm {
            Algorithm::ArgMin | Algorithm::ArgMax => outputs.push(device.alloc_raw(call.input, 1)?),
            Algorithm::Argsort(_) => {
                let places = (0..call.rows()).flat_map(|_| 0..row_len);
                inputs.push(upload_counts(device, call.output, places)?);
                outputs.insert(0, device.alloc_raw(call.input, call.len)?);
            }
            _ => {}
        }
        let starts = (0..=call.rows()).map(|row| row * row_len);
        let row_offsets = upload_counts(device, call.count_type(), starts)?;
        let address = |buffer: Option<&RawBuffer>| {
            buffer.map_or(Ok(0), |buffer| buffer.cuda_pointer().ok_or_else(super::needs_cuda))
        };
        let arguments = Arguments {
            stream: stream.expose_provenance(),
            input: address(inputs.first())?,
            output: address(outputs.first())?,
            second_input: address(inputs.get(1))?,
            second_output: address(outputs.get(1))?,
            row_offsets: address(Some(&row_offsets))?,
            len: call.len,
            rows: call.rows(),
            row_len,
            initial: call.initial().unwrap_or_default(),
            begin_bit: call.bits().start,
            end_bit: call.bits().end,
            device: ordinal as c_int,
        };
        let _buffers = [inputs, outputs, vec![row_offsets]].concat();
        Ok(Self { device: device.clone(), arguments, _buffers })
    }
}

/// CUB trusts its pointers, so all that makes a call safe is checked here.
fn check_buffers(call: &Call, inputs: &[RawBuffer], outputs: &[RawBuffer]) -> Result {
    let (mut wanted_inputs, mut wanted_outputs) =
        (vec![(call.input, call.len)], vec![(call.output, call.len)]);
    match call.algorithm {
        Algorithm::Reduce(..) | Algorithm::ArgMin | Algorithm::ArgMax => {
            wanted_outputs[0].1 = call.rows();
        }
        Algorithm::SortPairs(_, values) => {
            wanted_inputs.push((values, call.len));
            wanted_outputs.push((values, call.len));
        }
        _ => {}
    }
    for (given, wanted) in [(inputs, wanted_inputs), (outputs, wanted_outputs)] {
        let shapes = given.iter().map(|buffer| (buffer.element(), buffer.len()));
        require!(shapes.eq(wanted), "{given:?} do not fit {call:?}");
    }
    let bits = call.bits();
    require!(
        bits.start <= bits.end && bits.end as usize <= 8 * call.input.size(),
        "{} has no bits {bits:?}",
        call.input
    );
    require!(
        !inputs.iter().any(|input| outputs.iter().any(|output| input.overlaps(output))),
        "CUB is not called in place"
    );
    Ok(())
}

fn upload_counts(
    device: &Device,
    element: ElementType,
    counts: impl Iterator<Item = usize>,
) -> Result<RawBuffer> {
    let uploaded = match element.size() {
        4 => (*device.upload(&counts.map(|count| count as u32).collect::<Vec<_>>())?).clone(),
        8 => (*device.upload(&counts.map(|count| count as u64).collect::<Vec<_>>())?).clone(),
        _ => return Err(Error::InvalidArgument(format!("{element} is no type for indices"))),
    };
    Ok(uploaded)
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
    /// `library` is a unit of the shim that was built for the call that `bound` was checked against.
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
        // SAFETY: the buffers were checked against the call and live as long as `self`, as do the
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
