//! Counts on the device, scratch memory, threads, graphs and callers' streams.

use crate::support::*;
use warpsmith_primitives::{Primitives, Sum};
use warpsmith_runtime::cudarc::driver::{CudaContext, DevicePtr, sys};
use warpsmith_runtime::kernel::Fault;
use warpsmith_runtime::{Buffer, Device, Error, Result};

/// Sorts some items, sums them, and scans them in place.
struct Job {
    items: Vec<u32>,
    count: Buffer<u32>,
    input: Buffer<u32>,
    output: Buffer<u32>,
    total: Buffer<u32>,
}

impl Job {
    fn new(device: &Device, len: usize) -> Self {
        let (items, count) = (random::<u32>(len), device.upload(&[len as u32]).unwrap());
        let input = device.upload(&items).unwrap().with_count(&count).unwrap();
        let output = poisoned(device, len, 0).with_count(&count).unwrap();
        Self { items, count, input, output, total: poisoned(device, 1, 0) }
    }

    fn queue(&self, device: &Device) -> Result {
        device.fill_bytes(&self.output, 0xa5)?;
        device.sort(&self.input, &self.output)?;
        device.reduce(&self.output, &self.total, Sum)?;
        device.inclusive_scan(&self.output, &self.output, Sum)
    }

    fn check(&self, device: &Device, count: usize) {
        let mut expected = self.items[..count].to_vec();
        expected.sort();
        let mut total = 0u32;
        for item in &mut expected {
            total = total.wrapping_add(*item);
            *item = total;
        }
        assert_holds(device, &self.total, &[total], count);
        assert_holds(device, &self.output, &expected, count);
        let all = self.output.reinterpret(self.output.element()).unwrap().typed::<u32>().unwrap();
        assert_holds(
            device,
            &all.slice(count..).unwrap(),
            &vec![0xa5a5_a5a5; self.items.len() - count],
            "past the count",
        );
    }
}

#[test]
fn a_count_on_the_device_is_the_length() {
    for device in devices() {
        for len in [100, 1000, 8200, *lengths(&device).last().unwrap()] {
            let job = Job::new(&device, len);
            for count in [len, 0, 1, len / 3] {
                device.write(&job.count, &[count as u32]).unwrap();
                job.queue(&device).unwrap();
                job.check(&device, count);
            }
        }
    }
}

#[test]
fn a_count_past_the_end_is_clamped_and_reported_once() {
    let device = device();
    let (items, total) = (device.upload(&[1u32, 2, 3]).unwrap(), poisoned::<u32>(&device, 1, 0));
    let count = device.upload(&[1u64 << 32]).unwrap();
    device.reduce(&items.with_count(&count).unwrap(), &total, Sum).unwrap();
    assert!(matches!(device.sync(), Err(Error::Fault(Fault::CountPastEnd))));
    assert_holds(&device, &total, &[6], ());
}

#[test]
fn warm_calls_take_no_more_scratch() {
    let device = device();
    let jobs = [30_000, 500, 12_000].map(|len| Job::new(&device, len));
    let round = || {
        jobs.iter().for_each(|job| job.queue(&device).unwrap());
        device.scratch_bytes()
    };
    let first = round();
    assert!(first > 0 && round() == first);
    device.release_scratch();
    assert_eq!((device.scratch_bytes(), round()), (0, first));
    jobs.iter().for_each(|job| job.check(&device, job.items.len()));
}

#[test]
fn nested_borrows_keep_one_block_each() {
    let device = device();
    let borrow_all = |sizes: &[usize]| {
        drop(Vec::from_iter(sizes.iter().map(|&size| device.scratch([size]).unwrap())));
        device.scratch_bytes()
    };
    borrow_all(&[20 << 20]);
    assert_eq!(borrow_all(&[1024, 2048, 20 << 20]), 3072 + (20 << 20));
    assert_eq!(borrow_all(&[4096]), 5120 + (20 << 20));
    assert_eq!(borrow_all(&[1024, 2048, 20 << 20]), 5120 + (20 << 20));
}

#[test]
fn threads_share_a_stream_or_have_their_own() {
    let shared = device();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let device = if thread < 2 { shared.clone() } else { shared.new_stream().unwrap() };
            scope.spawn(move || {
                let job = Job::new(&device, 20_000 + thread);
                (0..3).for_each(|_| job.queue(&device).unwrap());
                job.check(&device, job.items.len());
            });
        }
    });
}

#[test]
fn the_device_works_after_running_out_of_memory() {
    let device = device();
    for len in [1 << 40, usize::MAX] {
        assert!(matches!(
            device.alloc::<u64>(len),
            Err(Error::OutOfMemory { .. } | Error::Unsupported(_))
        ));
    }
    if let Some(memory) = device.info().memory_bytes {
        assert!(matches!(device.alloc::<u8>(memory), Err(Error::OutOfMemory { .. })));
    }
    let job = Job::new(&device, 100);
    job.queue(&device).unwrap();
    job.check(&device, 100);
}

#[test]
fn graphs_replay_between_other_calls_on_cuda_and_are_refused_elsewhere() {
    let device = device();
    let (job, other) = (Job::new(&device, 300_000), Job::new(&device, 700_000));
    let graph = device.capture(|| job.queue(&device));
    if device.cuda_stream().is_none() {
        return assert!(matches!(graph, Err(Error::Unsupported(_))));
    }
    let graph = graph.unwrap();
    for count in [300_000, 17, 123_456] {
        device.write(&job.count, &[count]).unwrap();
        graph.replay().unwrap();
        other.queue(&device).unwrap();
        device.release_scratch();
        graph.replay().unwrap();
        job.check(&device, count as usize);
        other.check(&device, 700_000);
    }
    assert!(matches!(device.capture(|| device.sync()), Err(Error::InvalidArgument(_))));
    // The graph keeps the buffers that it uses.
    drop(job);
    graph.replay().unwrap();
    device.sync().unwrap();
}

#[test]
fn callers_streams_pointers_and_graphs_work_on_cuda_and_pointers_are_refused_elsewhere() {
    let ours = device();
    let Some((ordinal, _)) = ours.cuda_stream() else {
        // SAFETY: there are no items to access.
        return assert!(matches!(
            unsafe { ours.wrap_pointer::<u32>(256, 0) },
            Err(Error::Unsupported(_))
        ));
    };
    let stream = CudaContext::new(ordinal).unwrap().new_stream().unwrap();
    let mut expected = random::<u32>(100_001);
    let slice = stream.clone_htod(&expected).unwrap();
    let pointer = slice.device_ptr(&stream).0;
    // SAFETY: the stream and the slice outlive the device and its work.
    let (device, keys) = unsafe {
        let device = Device::from_cuda_stream(ordinal, stream.cu_stream()).unwrap();
        let keys = device.wrap_pointer::<u32>(pointer + 4, 100_000).unwrap();
        (device, keys)
    };
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    device.sort(&keys, &keys).unwrap();
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags).unwrap().unwrap();
    drop(device);
    graph.launch().unwrap();
    expected[1..].sort();
    assert_eq!(stream.clone_dtoh(&slice).unwrap(), expected);
}
