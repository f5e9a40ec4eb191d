//! Top-k and argsort along the last axis of a candle tensor, in its own memory and in order with its work.

use candle_core::cuda_backend::CudaDType;
use candle_core::{DType, Storage, Tensor};
use std::sync::Arc;
use warpsmith::cudarc::driver::{CudaStream, DevicePtr};
use warpsmith::{Buffer, Device, Element, Order, RadixSort, TopK};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Sorter {
    device: Device,
    /// After the device, which it must outlive.
    stream: Arc<CudaStream>,
}

impl Sorter {
    fn new(candle: &candle_core::Device) -> Result<Self> {
        let stream = candle.as_cuda_device()?.cuda_stream();
        // candle's usual stream is another on each thread. CUDA orders the null stream with them all.
        let is_per_thread = stream.cu_stream() == stream.context().per_thread_stream().cu_stream();
        let ours = if is_per_thread { std::ptr::null_mut() } else { stream.cu_stream() };
        // SAFETY: candle uses the primary context, and we keep the stream.
        let device = unsafe { Device::from_cuda_stream(stream.context().ordinal(), ours) }?;
        Ok(Self { device, stream })
    }

    /// # Safety
    ///
    /// The tensor lives until the work on the buffer is queued. It is then freed in the stream's order.
    unsafe fn view<T: Element + CudaDType>(&self, tensor: &Tensor) -> Result<Buffer<T>> {
        let (storage, layout) = tensor.storage_and_layout();
        let (Storage::Cuda(storage), Some((start, end))) = (&*storage, layout.contiguous_offsets())
        else {
            return Err("the tensor must be contiguous, and on a GPU".into());
        };
        let slice = storage.as_cuda_slice::<T>()?;
        if *slice.stream() != self.stream {
            return Err("the tensor is on another device or stream".into());
        }
        let (pointer, _guard) = slice.device_ptr(&self.stream);
        // SAFETY: the slice holds these items, for as long as the caller says.
        Ok(unsafe { self.device.wrap_pointer::<T>(pointer, end) }?.slice(start..)?)
    }

    /// The `k` greatest `f32` scores of each row, greatest first, and where they are.
    fn top_k(&self, scores: &Tensor, k: usize) -> Result<(Tensor, Tensor)> {
        let (&row_len, outer) = scores.dims().split_last().ok_or("a scalar has no rows")?;
        let output = |dtype| Tensor::zeros([outer, &[k]].concat(), dtype, scores.device());
        let (best, places) = (output(DType::F32)?, output(DType::U32)?);
        // SAFETY: all three outlive the call.
        let (keys, values, indices) =
            unsafe { (self.view::<f32>(scores)?, self.view(&best)?, self.view::<u32>(&places)?) };
        TopK::greatest(k).row_len(row_len).run(&self.device, &keys, &values, &indices)?;
        Ok((best, places))
    }

    fn argsort(&self, scores: &Tensor, order: Order) -> Result<Tensor> {
        let places = Tensor::zeros(scores.shape(), DType::U32, scores.device())?;
        // SAFETY: both outlive the call.
        let (keys, indices) = unsafe { (self.view::<f32>(scores)?, self.view::<u32>(&places)?) };
        let sort = RadixSort::new().order(order).row_len(scores.dim(candle_core::D::Minus1)?);
        sort.indices(&self.device, &keys, &indices)?;
        Ok(places)
    }
}

fn main() -> Result<()> {
    let candle = candle_core::Device::new_cuda(0)?;
    let (sorter, logits) =
        (Sorter::new(&candle)?, Tensor::randn(0f32, 3.0, (64, 128_256), &candle)?);
    let (best, tokens) = sorter.top_k(&logits, 50)?;
    let ranking = sorter.argsort(&logits, Order::Descending)?;

    let sorted = logits.gather(&ranking, 1)?.to_vec2::<f32>()?;
    assert!(sorted.iter().all(|row| row.is_sorted_by(|one, next| one >= next)));
    assert!(tokens.to_vec2::<u32>()? == ranking.narrow(1, 0, 50)?.to_vec2::<u32>()?);
    assert!(best.to_vec2::<f32>()?.iter().zip(&sorted).all(|(best, row)| row.starts_with(best)));
    println!("the best 50 of {:?} agree with its argsort", logits.dims());
    Ok(())
}
