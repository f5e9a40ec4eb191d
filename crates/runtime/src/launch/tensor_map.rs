//! Tensor maps: what tells Hopper's bulk copy engine how to cut boxes out of an array.

use super::{Argument, Arguments, Parameter, Signature};
use crate::backend::{Backend, cuda::driver};
use crate::{Device, ElementType, RawBuffer, Result};
use cubecl::ir::FuncOpExt;
use cubecl::ir::attributes::{ATTR_TENSOR_MAP_BINDING, FuncInterface};
use cubecl::ir::types::cuda::TensorMapType;
use cubecl::prelude::*;
use cubecl_cpp::cuda::ptx::TensorMapAddrOp;
use cudarc::driver::sys::{
    self, CUtensorMapDataType::*, CUtensorMapFloatOOBfill::*, CUtensorMapInterleave::*,
    CUtensorMapL2promotion::*, CUtensorMapSwizzle::*,
};
use std::ffi::c_void;

/// One dimension of an array, and of the boxes.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    /// The array's length. What a box covers outside it reads as zeros, and is not written.
    pub len: usize,
    /// In items: 1 for the first dimension, and a multiple of 16 bytes for the others.
    pub stride: usize,
    /// A box's length, 256 at most.
    pub box_len: u32,
}

/// The boxes of an array. Along the first dimension, a box is whole units of 16 bytes. A store writes
/// the whole of each unit that starts within the array.
#[derive(Clone, Copy, Debug)]
pub struct Boxes<'a, const RANK: usize> {
    /// It starts on a boundary of 16 bytes.
    pub items: &'a RawBuffer,
    /// The fastest first; five at most.
    pub dimensions: [Dimension; RANK],
    /// Whether those units are [swizzled](crate::kernel::bulk::swizzled) in shared memory. A box's
    /// lines then have 32, 64 or 128 bytes.
    pub is_swizzled: bool,
    /// Whether `f32` items are rounded to tf32 as they are loaded.
    pub rounds_to_tf32: bool,
}

/// The argument for a [`BoxMap`]. It holds only the array's address, so pass the kernel the array too:
/// that is what makes a graph keep it alive.
pub struct EncodedMap {
    pub(crate) raw: sys::CUtensorMap,
}

impl EncodedMap {
    /// For a kernel that is compiled not to use it.
    pub const UNUSED: Self = Self { raw: sys::CUtensorMap { opaque: [0; 16] } };
}

/// How the pixels of a box follow each other, in one direction of the images.
#[derive(Clone, Copy, Debug)]
pub struct PixelWalk {
    /// How far the first place lies after the image's first pixel, and the last after its last.
    pub margins: [i8; 2],
    /// From one place to the next: 1 to 8 pixels.
    pub step: u32,
}

impl<const RANK: usize> Boxes<'_, RANK> {
    /// Their map. On a device that only compiles, it describes nothing.
    pub fn encode(&self, device: &Device) -> Result<EncodedMap> {
        let box_lens = self.dimensions.map(|dimension| dimension.box_len);
        // SAFETY: each array has an entry for every dimension that the driver reads of it.
        self.encoded(device, |map, pointer, lens, strides| unsafe {
            driver!(cuTensorMapEncodeTiled(
                map,
                self.kind(),
                RANK as u32,
                pointer,
                lens.as_ptr(),
                strides.as_ptr(),
                box_lens.as_ptr(),
                [1; RANK].as_ptr(),
                CU_TENSOR_MAP_INTERLEAVE_NONE,
                self.swizzle(),
                CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            ))
        })
    }

    /// `encode` gets the array's address, its lengths, and its strides in bytes but the first.
    fn encoded(
        &self,
        device: &Device,
        encode: impl FnOnce(&mut sys::CUtensorMap, *mut c_void, &[u64], &[u64]) -> Result,
    ) -> Result<EncodedMap> {
        let mut map = EncodedMap::UNUSED;
        let (Backend::Cuda(stream), Some(pointer)) = (device.backend(), self.items.cuda_pointer())
        else {
            return Ok(map);
        };
        let size = self.items.element().size();
        let lens = self.dimensions.map(|dimension| dimension.len as u64);
        // The driver checks even the stride of a dimension that is never stepped along.
        let stride = |own: Dimension| if own.len == 1 { 16 } else { own.stride * size };
        let strides = self.dimensions.map(|dimension| stride(dimension) as u64);
        let _entered = stream.context.enter()?;
        encode(&mut map.raw, pointer as *mut _, &lens, &strides[1..]).map(|()| map)
    }

    fn kind(&self) -> sys::CUtensorMapDataType {
        match self.items.element().size() {
            _ if self.rounds_to_tf32 && self.items.element() == ElementType::F32 => {
                CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
            }
            1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
            2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
            4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
            _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        }
    }

    fn swizzle(&self) -> sys::CUtensorMapSwizzle {
        match self.dimensions[0].box_len as usize * self.items.element().size() {
            _ if !self.is_swizzled => CU_TENSOR_MAP_SWIZZLE_NONE,
            32 => CU_TENSOR_MAP_SWIZZLE_32B,
            64 => CU_TENSOR_MAP_SWIZZLE_64B,
            _ => CU_TENSOR_MAP_SWIZZLE_128B,
        }
    }
}

impl Boxes<'_, 4> {
    /// The map for [`load_pixels`](crate::kernel::bulk::load_pixels), which CUDA calls im2col.
    ///
    /// The dimensions are channels, width, height and images. A box has as many pixels as the second
    /// one says: those at the next places of the `walks`, across, then down, then in the next image.
    pub fn encode_pixels(&self, device: &Device, walks: [PixelWalk; 2]) -> Result<EncodedMap> {
        let [lower, upper] = [0, 1].map(|end| walks.map(|walk| i32::from(walk.margins[end])));
        // SAFETY: each array has an entry for every dimension that the driver reads of it.
        self.encoded(device, |map, pointer, lens, strides| unsafe {
            driver!(cuTensorMapEncodeIm2col(
                map,
                self.kind(),
                4,
                pointer,
                lens.as_ptr(),
                strides.as_ptr(),
                lower.as_ptr(),
                upper.as_ptr(),
                self.dimensions[0].box_len,
                self.dimensions[1].box_len,
                [1, walks[0].step, walks[1].step, 1].as_ptr(),
                CU_TENSOR_MAP_INTERLEAVE_NONE,
                self.swizzle(),
                CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            ))
        })
    }
}

/// The kernel parameter for an [`EncodedMap`]. From sm_90 only.
#[derive(CubeType)]
pub struct BoxMap {
    pub(crate) address: u64,
}

/// CubeCL's own tensor map would add a buffer of shapes to the launch.
impl Parameter for BoxMapExpand {
    fn declare(signature: &mut Signature) -> Self {
        let scope = &signature.builder.scope;
        let (kernel, context) = (scope.state().entry_func, scope.ctx());
        let number = kernel.push_argument(context, TensorMapType::get(context).to_handle());
        kernel.set_arg_attr_unit(context, number, &ATTR_TENSOR_MAP_BINDING);
        let address = TensorMapAddrOp::new(scope.ctx_mut(), scope.kernel_arg(number));
        Self { address: scope.register_with_result(&address).into() }
    }
}

impl<'a> Argument<'a, &'static BoxMapExpand> for &'a EncodedMap {
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.maps.push((arguments.buffers.len(), self));
    }
}
