//! What calls cost the host: the first of each kind, and each later one beside a bare CUDA launch.
//!
//! Run it with `WARPSMITH_CACHE` naming an empty folder to time compiling, and again to time the
//! disk cache.

use std::error::Error;
use std::time::Instant;
use warpsmith::cubecl::{self, prelude::*};
use warpsmith::cudarc::driver::result::{launch_kernel, module};
use warpsmith::{Device, ElementType, Gemm, Matrix, Primitives, RawBuffer, Sum};

type Call<'a> = &'a dyn Fn() -> Result<(), Box<dyn Error>>;

#[cube]
fn doubled(item: u32) -> u32 {
    item * 2
}

/// A call's time, and how much more that is than the `bare` one's: medians over batches that take turns,
/// each short enough that the driver's queue never fills.
fn host_times(device: &Device, call: Call, bare: Call) -> Result<[f64; 2], Box<dyn Error>> {
    const BATCH: u32 = 50;
    let microseconds = |call: Call| -> Result<f64, Box<dyn Error>> {
        device.sync()?;
        let start = Instant::now();
        (0..BATCH).try_for_each(|_| call())?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(BATCH))
    };
    let (mut times, mut gaps) = (Vec::new(), Vec::new());
    for _ in 0..201 {
        let time = microseconds(call)?;
        times.push(time);
        gaps.push(time - microseconds(bare)?);
    }
    Ok([times, gaps].map(|mut own| *own.select_nth_unstable_by(100, f64::total_cmp).1))
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::new()?;
    let (_, stream) = device.cuda_stream().ok_or("this compares with CUDA's own launch")?;
    let large = device.upload(&(0..1u32 << 24).map(u32::reverse_bits).collect::<Vec<_>>())?;
    let (output, total) = (device.alloc::<u32>(large.len())?, device.alloc::<u32>(1)?);
    let (small, small_output) = (large.slice(..4096)?, output.slice(..4096)?);

    let ptx = c".version 7.0\n.target sm_75\n.address_size 64\n.entry nothing() { ret; }";
    // SAFETY: the text is a whole module, and the device made its context current on this thread.
    let nothing = unsafe {
        module::get_function(module::load_data(ptx.as_ptr().cast())?, c"nothing".into())?
    };
    let bare = || {
        // SAFETY: the kernel has no parameters, and the stream lives as long as the device.
        unsafe { launch_kernel(nothing, (1, 1, 1), (32, 1, 1), 0, stream, &mut []) }?;
        Ok(())
    };

    let (halves, floats) =
        (large.reinterpret(ElementType::BF16)?, large.reinterpret(ElementType::F32)?);
    let results = output.reinterpret(ElementType::F32)?;
    let gemm = |factor: &RawBuffer, side: usize| {
        let (factor, d) =
            (Matrix::row_major(factor, side, side), Matrix::row_major(&results, side, side));
        Ok(Gemm::new().run(&device, factor.transposed(), factor, d)?)
    };

    let calls: [(&str, Call); 8] = [
        ("bare launch", &bare),
        ("transform 4096", &|| Ok(device.transform(&small, &small_output, doubled::expand)?)),
        ("reduce 4096", &|| Ok(device.reduce(&small, &total, Sum)?)),
        ("scan 4096", &|| Ok(device.inclusive_scan(&small, &small_output, Sum)?)),
        ("sort 4096", &|| Ok(device.sort(&small, &small_output)?)),
        ("sort 2^24 (11 launches)", &|| Ok(device.sort(&large, &output)?)),
        ("gemm bf16 1024", &|| gemm(&halves, 1024)),
        ("gemm f32 2048", &|| gemm(&floats, 2048)),
    ];
    println!("{:<24} {:>12} {:>12} {:>14}", "call", "first", "later µs", "over bare µs");
    for (name, call) in calls {
        let start = Instant::now();
        call()?;
        let (first, [later, gap]) = (start.elapsed(), host_times(&device, call, &bare)?);
        println!("{name:<24} {first:>12.2?} {later:>12.2} {gap:>14.2}");
    }
    Ok(())
}
