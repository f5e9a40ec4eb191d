//! Sorts the memory behind a CubeCL handle, such as a Burn tensor's, on that handle's client.

use warpsmith::cubecl::{self, device::WgpuDeviceKind, prelude::CubeElement};
use warpsmith::{Device, Primitives};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = cubecl::Device::vulkan(WgpuDeviceKind::DefaultDevice)?.client();
    let handle = client.create_from_slice(f32::as_bytes(&[2.5, -1.0, 7.0, 0.0]));

    // It queues on this thread's stream of the client, so both sides see each other's work in order.
    let device = Device::from_client(client.clone())?;
    let keys = device.wrap_handle::<f32>(handle.clone(), 4)?;
    device.sort(&keys, &keys)?;

    assert_eq!(f32::from_bytes(&client.read_one(handle)?), [-1.0, 0.0, 2.5, 7.0]);
    println!("sorted a handle's keys on {}", device.info().name);
    Ok(())
}
