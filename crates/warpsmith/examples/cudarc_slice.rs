//! Sorts a cudarc slice where it is, on the caller's stream.

use warpsmith::cudarc::driver::{CudaContext, DevicePtrMut};
use warpsmith::{Device, Primitives};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let mut expected = Vec::from_iter((0..1_000_000u32).map(u32::reverse_bits));
    let mut slice = stream.clone_htod(&expected)?;

    // SAFETY: cudarc uses the primary context, and the stream outlives the device.
    let device = unsafe { Device::from_cuda_stream(0, stream.cu_stream()) }?;
    {
        // When the guard is dropped, cudarc notes that the slice was written on this stream.
        let (pointer, _guard) = slice.device_ptr_mut(&stream);
        // SAFETY: the slice holds these items, and is freed only after the work on its stream.
        let keys = unsafe { device.wrap_pointer::<u32>(pointer, expected.len()) }?;
        device.sort(&keys, &keys)?;
    }

    expected.sort();
    assert!(stream.clone_dtoh(&slice)? == expected);
    println!("sorted {} keys in place", expected.len());
    Ok(())
}
