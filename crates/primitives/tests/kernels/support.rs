//! Devices, seeded data and comparisons.

use bytemuck::Pod;
use rand::{Rng, RngCore, SeedableRng, rngs::StdRng};
use std::fmt::Debug;
use warpsmith_runtime::kernel::Fault;
use warpsmith_runtime::{Buffer, Device, DeviceKind, Element, Error};

pub fn device() -> Device {
    Device::new().expect("the tests need a device; scripts/test provides a software one")
}

/// The device, and its twin whose blocks never wait for each other if that is a different thing.
pub fn devices() -> Vec<Device> {
    let device = device();
    let twin = device.capabilities().forward_progress.then(|| device.without_forward_progress());
    [Some(device), twin].into_iter().flatten().collect()
}

pub fn with_config(device: &Device, kernel: &str, config: serde_json::Value) -> Device {
    device.with_config(Some(kernel), config.as_object().unwrap().clone())
}

/// Nothing, one item, both sides of a few powers of two, and seeded lengths of many tiles.
pub fn lengths(device: &Device) -> Vec<usize> {
    let (edges, longest): (&[usize], _) = match device.info().kind {
        DeviceKind::Gpu => (&[128, 512, 2048, 4096, 8192, 1 << 16, 1 << 18], 5_000_000),
        _ => (&[128, 1024], 30_000),
    };
    let mut rng = rng(0);
    let edges = edges.iter().flat_map(|edge| [edge - 1, *edge, edge + 1]);
    [0, 1, 5]
        .into_iter()
        .chain(edges)
        .chain([longest / 7, longest].map(|most| rng.random_range(most / 2..most)))
        .collect()
}

/// Nothing, one item, a few, and the longest of [`lengths`].
pub fn few_lengths(device: &Device) -> [usize; 4] {
    [0, 1, 777, lengths(device).into_iter().max().unwrap()]
}

/// The next sync reports `fault`, and the one after it nothing.
#[track_caller]
pub fn assert_faults(device: &Device, fault: Fault) {
    let outcome = device.sync();
    assert!(matches!(outcome, Err(Error::Fault(found)) if found == fault), "{outcome:?}");
    device.sync().unwrap();
}

pub fn rng(seed: usize) -> StdRng {
    StdRng::seed_from_u64(seed as u64)
}

/// Random bits: for floats, that includes NaNs.
pub fn random<T: Pod>(len: usize) -> Vec<T> {
    let mut items = bytemuck::zeroed_vec(len);
    rng(len).fill_bytes(bytemuck::cast_slice_mut(&mut items));
    items
}

/// A copy of `items` that starts `offset` items into its allocation.
pub fn upload_at<T: Element>(device: &Device, items: &[T], offset: usize) -> Buffer<T> {
    let buffer = device.alloc(items.len() + offset).unwrap().slice(offset..).unwrap();
    device.write(&buffer, items).unwrap();
    buffer
}

/// Room for `len` items, filled with a pattern that no test expects.
pub fn poisoned<T: Element>(device: &Device, len: usize, offset: usize) -> Buffer<T> {
    let buffer = device.alloc(len + offset).unwrap();
    device.fill_bytes(&buffer, 0xa5).unwrap();
    buffer.slice(offset..).unwrap()
}

/// Compares bits, and names the first difference.
#[track_caller]
pub fn assert_holds<T: Element + Debug>(
    device: &Device,
    buffer: &Buffer<T>,
    expected: &[T],
    case: impl Debug,
) {
    let found = device.download(buffer).unwrap();
    assert_eq!(found.len(), expected.len(), "{case:?}");
    let wrong = found
        .iter()
        .zip(expected)
        .position(|(a, b)| bytemuck::bytes_of(a) != bytemuck::bytes_of(b));
    if let Some(index) = wrong {
        panic!(
            "{case:?}: item {index} of {} is {:?}, not {:?}",
            found.len(),
            found[index],
            expected[index]
        );
    }
}
