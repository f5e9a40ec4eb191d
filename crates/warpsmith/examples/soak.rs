//! Makes many calls of random kinds and sizes on several streams, checks each, and shows the memory in
//! use as it goes. Then it runs the device out of memory, and goes on.
//!
//! `soak [CALLS [MOST_ITEMS]]`; the defaults are 100000 and 1048576.

use rand::{Rng, SeedableRng, rngs::SmallRng};
use warpsmith::cudarc::driver::{CudaContext, result::mem_get_info};
use warpsmith::{Device, Error, Gemm, Matrix, Predicate, Primitives, Result, Sum, TopK};

const STREAMS: usize = 4;
const STAGES: usize = 10;

fn call_and_check(device: &Device, random: &mut SmallRng, most_items: usize) -> Result {
    let len = random.random_range(0.0..(most_items as f64).log2()).exp2() as usize;
    let mask = u32::MAX >> random.random_range(0..32);
    let mut items = Vec::from_iter((0..len).map(|_| random.random::<u32>() & mask));
    let (input, output) = (device.upload(&items)?, device.alloc::<u32>(len)?);
    let (kind, count) = (random.random_range(0..7), device.alloc::<u32>(1)?);
    let found = match kind {
        0 => {
            items.sort();
            device.sort(&input, &output).map(|()| output)
        }
        1 => {
            (1..len).for_each(|index| items[index] = items[index].wrapping_add(items[index - 1]));
            device.inclusive_scan(&input, &output, Sum).map(|()| output)
        }
        2 => {
            items = vec![items.iter().copied().fold(0, u32::wrapping_add)];
            device.reduce(&input, &count, Sum).map(|()| count)
        }
        3 => {
            items.retain(|&item| item > mask / 2);
            device.select(&input, &output, &count, Predicate::greater_than(mask / 2))?;
            output.with_count(&count)
        }
        4 => {
            items.dedup();
            device.unique(&input, &output, &count).and_then(|()| output.with_count(&count))
        }
        5 => {
            let best = output.slice(..random.random_range(1..=len.min(200)))?;
            items.sort_by(|one, other| other.cmp(one));
            items.truncate(best.len());
            TopK::greatest(best.len()).keys(device, &input, &best).map(|()| best)
        }
        _ => return multiply_and_check(device, random, most_items),
    }?;
    assert!(device.download(&found)? == items, "call {kind} is wrong for {len} items");
    Ok(())
}

/// Small whole numbers, whose sums are exact.
fn multiply_and_check(device: &Device, random: &mut SmallRng, most_items: usize) -> Result {
    let [m, n, k] = [(); 3].map(|()| random.random_range(1..=most_items.isqrt().div_ceil(5)));
    let mut numbers = |len| Vec::from_iter((0..len).map(|_| random.random_range(-3..4) as f32));
    let (a, b, d) = (numbers(m * k), numbers(k * n), device.alloc::<f32>(m * n)?);
    let factors = [device.upload(&a)?, device.upload(&b)?];
    let (left, right) =
        (Matrix::row_major(&factors[0], m, k), Matrix::row_major(&factors[1], k, n));
    Gemm::new().run(device, left, right, Matrix::row_major(&d, m, n))?;
    let dot =
        |at: usize| (0..k).map(|term| a[at / n * k + term] * b[term * n + at % n]).sum::<f32>();
    assert!(device.download(&d)?.into_iter().eq((0..m * n).map(dot)), "{m}×{n}×{k} is wrong");
    Ok(())
}

fn run_stage(streams: &[Device], stage: usize, calls: usize, most_items: usize) -> Result {
    std::thread::scope(|scope| {
        let threads =
            Vec::from_iter(streams.iter().zip(stage * STREAMS..).map(|(stream, seed)| {
                let mut random = SmallRng::seed_from_u64(seed as u64);
                scope.spawn(move || {
                    (0..calls).try_for_each(|_| call_and_check(stream, &mut random, most_items))
                })
            }));
        threads.into_iter().try_for_each(|thread| thread.join().expect("its results are right"))
    })
}

fn memory_in_use(streams: &[Device]) -> Result<String, Box<dyn std::error::Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let host = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("?").trim();
    let scratch = streams.iter().map(Device::scratch_bytes).sum::<usize>() >> 10;
    let mut line = format!("host {host}, scratch {scratch} kB");
    if let Some((ordinal, _)) = streams[0].cuda_stream() {
        let (_context, (free, total)) = (CudaContext::new(ordinal)?, mem_get_info()?);
        line += &format!(", device {} kB", (total - free) >> 10);
    }
    Ok(line)
}

/// A device that does not state its memory may share the host's, and is only asked for too much at once.
fn exhaust(device: &Device) -> Error {
    let (piece, mut held) =
        (device.info().memory_bytes.map_or(usize::MAX, |all| all / 64), Vec::new());
    loop {
        match device.alloc::<u8>(piece) {
            Ok(buffer) => held.push(buffer),
            Err(error) => return error,
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let number =
        |place, default| std::env::args().nth(place).map_or(Ok(default), |word| word.parse());
    let (calls, most_items): (usize, usize) = (number(1, 100_000)?, number(2, 1 << 20)?.max(2));
    let device = Device::new()?;
    let streams = (0..STREAMS).map(|_| device.new_stream()).collect::<Result<Vec<_>>>()?;
    let each = calls.div_ceil(STAGES * STREAMS);
    for stage in 0..STAGES {
        run_stage(&streams, stage, each, most_items)?;
        println!("{:>7} calls: {}", (stage + 1) * each * STREAMS, memory_in_use(&streams)?);
    }
    println!("{}", exhaust(&device));
    run_stage(&streams, STAGES, each.min(100), most_items)?;
    println!("the device still works");
    Ok(())
}
