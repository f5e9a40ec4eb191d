//! Scans memory that some other code allocated, given only its address.

use warpsmith::cudarc::driver::{CudaContext, result};
use warpsmith::{Device, Primitives, Sum};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (_context, mut items) = (CudaContext::new(0)?, vec![1i64; 100_000]);
    // SAFETY: a context is current, and the allocation has room for the items.
    let pointer = unsafe {
        let pointer = result::malloc_sync(size_of_val(&items[..]))?;
        result::memcpy_htod_sync(pointer, &items)?;
        // Our stream is ordered with no other, so the copy must have landed.
        result::ctx::synchronize()?;
        pointer
    };

    let device = Device::open("cuda:0")?;
    // SAFETY: the memory is this GPU's, and is freed only after the sync.
    let buffer = unsafe { device.wrap_pointer::<i64>(pointer, items.len()) }?;
    device.exclusive_scan(&buffer, &buffer, Sum)?;
    device.sync()?;

    // SAFETY: it is the same allocation, which nothing uses any more.
    unsafe {
        result::memcpy_dtoh_sync(&mut items, pointer).and_then(|()| result::free_sync(pointer))
    }?;
    assert!(items.iter().copied().eq(0..100_000));
    println!("scanned {} items at {pointer:#x}", items.len());
    Ok(())
}
