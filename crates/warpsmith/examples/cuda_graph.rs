//! Records a selection, a sort and a sum once, and replays them on new data with one launch each time.

use warpsmith::{Device, Predicate, Primitives, Result, Sum};

const LEN: i32 = 1 << 20;

fn main() -> Result {
    let device = Device::open("cuda")?;
    let (items, kept) = (device.alloc::<i32>(LEN as usize)?, device.alloc::<i32>(LEN as usize)?);
    let (count, sum) = (device.alloc::<u32>(1)?, device.alloc::<i64>(1)?);
    // The count stays on the device, so the graph fits however many items are kept.
    let positive = kept.with_count(&count)?;
    let graph = device.capture(|| {
        device.select(&items, &kept, &count, Predicate::greater_than(0))?;
        device.sort(&positive, &positive)?;
        device.reduce(&positive, &sum, Sum)
    })?;

    for greatest in [1000, 0, LEN] {
        device.write(&items, &Vec::from_iter((0..LEN).map(|index| greatest - index)))?;
        graph.replay()?;
        assert!(device.download(&positive)?.into_iter().eq(1..=greatest));
        assert_eq!(device.download(&sum)?, [(1..=i64::from(greatest)).sum::<i64>()]);
        println!("replayed with {greatest} items kept");
    }
    Ok(())
}
