//! `devices`: what was found, and what stands in the way of the rest.

use crate::say;
use warpsmith::{Device, DeviceKind, ElementType, Result};
use warpsmith_harness::Exit;
use warpsmith_suites::Peers;

/// Fails if the other commands would find no device to use.
pub fn show(peers: &Peers) -> Result<Exit> {
    for found in warpsmith::discover() {
        match &found.device {
            Ok(device) => say(format!("{}: {}", found.selector, describe(device))),
            Err(why) => say(format!("{}: not available: {why}", found.selector)),
        }
    }
    match peers.cub().map(|cub| cub.toolkit()) {
        Ok(toolkit) => say(format!(
            "peer CUB: version {} in {}, built by nvcc {} at {}",
            toolkit.cccl_version,
            toolkit.cccl.display(),
            toolkit.release,
            toolkit.nvcc.display()
        )),
        Err(why) => say(format!("peer CUB: not available: {why}")),
    }
    match peers.cublas() {
        Ok(cublas) => say(format!("peer cuBLASLt: version {}", cublas.version())),
        Err(why) => say(format!("peer cuBLASLt: not available: {why}")),
    }
    match peers.cudnn() {
        Ok(cudnn) => say(format!("peer cuDNN: version {}", cudnn.version())),
        Err(why) => say(format!("peer cuDNN: not available: {why}")),
    }
    match warpsmith_peers::nvshmem::Nvshmem::find() {
        Ok(nvshmem) => say(format!("peer NVSHMEM: version {}", nvshmem.version())),
        Err(why) => say(format!("peer NVSHMEM: not available: {why}")),
    }
    if let Some(folder) = warpsmith::cache_directory() {
        say(format!("cache: {}", folder.display()));
    }
    say(format!("default device: {}", Device::new()?.info().name));
    Ok(Exit::Fine)
}

fn describe(device: &Device) -> String {
    let (info, can) = (device.info(), device.capabilities());
    let types = ElementType::SCALARS.into_iter().filter(|&ty| device.check_type(ty).is_ok());
    let memory = info.memory_bytes.map(|bytes| format!("{} MiB", bytes >> 20));
    let buffers = info.memory_bytes.is_none_or(|memory| can.max_buffer_bytes < memory);
    let buffers = buffers.then(|| format!("buffers of up to {} MiB", can.max_buffer_bytes >> 20));
    let blocks = format!(
        "up to {} threads and {} KiB of shared memory, in warps of {} lanes",
        can.max_threads_per_block,
        can.max_shared_bytes >> 10,
        can.lanes
    );
    let facts = [
        ("back end", format!("{}, {}", info.backend, info.architecture)),
        ("driver", info.driver.clone()),
        ("memory", Vec::from_iter(memory.into_iter().chain(buffers)).join(", ")),
        ("multiprocessors", can.multiprocessors.to_string()),
        ("blocks", blocks),
        ("forward progress", if can.forward_progress { "yes" } else { "no" }.into()),
        ("types", Vec::from_iter(types.map(|ty| ty.to_string())).join(" ")),
    ];
    let label = match info.kind {
        DeviceKind::Software => " (software device: its times say nothing about GPUs)",
        _ => "",
    };
    let facts = facts.map(|(name, value)| format!("\n  {name:<18}{value}"));
    format!("{}{label}{}", info.name, facts.concat())
}
