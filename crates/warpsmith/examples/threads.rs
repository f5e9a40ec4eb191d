//! Several threads sort at once, each on a stream of its own. They could share one too.

use warpsmith::{Device, Primitives, Result};

fn sort_on(stream: &Device, len: u32) -> Result {
    let keys = stream.upload(&Vec::from_iter((0..len).rev()))?;
    stream.sort(&keys, &keys)?;
    assert!(stream.download(&keys)?.into_iter().eq(0..len));
    println!("sorted {len} keys");
    Ok(())
}

fn main() -> Result {
    let device = &Device::new()?;
    std::thread::scope(|scope| {
        let threads = [100, 10_000, 50_000, 200_000]
            .map(|len| scope.spawn(move || sort_on(&device.new_stream()?, len)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("its keys are sorted"))
    })
}
