//! Tensor maps: what tells Hopper's bulk copy engine how to cut boxes out of an array.

use super::{Argument, Arguments, Parameter, Signature};
use crate::backend::Backend;
use crate::{Device, RawBuffer, Result};
use cubecl::ir::FuncOpExt;
use cubecl::ir::attributes::{ATTR_TENSOR_MAP_BINDING, FuncInterface};
use cubecl::ir::types::cuda::TensorMapType;
use cubecl::prelude::*;
use cubecl_cpp::cuda::ptx::TensorMapAddrOp;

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
#[derive(Clone)]
#[repr(C, align(128))]
pub struct EncodedMap([u64; 16]);

impl EncodedMap {
    /// For a kernel that is compiled not to use it.
    pub const UNUSED: Self = Self([0; 16]);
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
        self.encoded(device, None)
    }

    fn encoded(&self, device: &Device, walks: Option<[PixelWalk; 2]>) -> Result<EncodedMap> {
        match device.backend() {
            Backend::Cuda(stream) if self.items.cuda_pointer().is_some() => {
                stream.encode(self, walks)
            }
            _ => Ok(EncodedMap::UNUSED),
        }
    }
}

impl Boxes<'_, 4> {
    /// The map for [`load_pixels`](crate::kernel::bulk::load_pixels), which CUDA calls im2col.
    ///
    /// The dimensions are channels, width, height and images. A box has as many pixels as the second
    /// one says: those at the next places of the `walks`, across, then down, then in the next image.
    pub fn encode_pixels(&self, device: &Device, walks: [PixelWalk; 2]) -> Result<EncodedMap> {
        self.encoded(device, Some(walks))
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
    #[inline]
    fn push(self, arguments: &mut Arguments<'a>) {
        arguments.maps.push((arguments.buffers.len(), self));
    }
}
