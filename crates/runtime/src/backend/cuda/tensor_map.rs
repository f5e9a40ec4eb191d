//! Having the driver encode tensor maps.

use super::{Stream, driver};
use crate::launch::{Boxes, Dimension, EncodedMap, PixelWalk};
use crate::{ElementType, Result};
use cudarc::driver::sys::{
    self, CUtensorMapDataType::*, CUtensorMapFloatOOBfill::*, CUtensorMapInterleave::*,
    CUtensorMapL2promotion::*, CUtensorMapSwizzle::*,
};
use rustc_hash::FxBuildHasher;
use std::cell::RefCell;
use std::hash::BuildHasher;

const _: () = assert!(size_of::<EncodedMap>() == size_of::<sys::CUtensorMap>());
const _: () = assert!(align_of::<EncodedMap>() >= align_of::<sys::CUtensorMap>());

/// All that a map depends on: the context, the address, the flags, and each of up to five dimensions.
type Key = [u64; 13];

const REMEMBERED: usize = 64;

thread_local! {
    /// Programs make the same calls over and over, and a look-up here is faster than the driver.
    static RECENT: RefCell<Vec<(Key, EncodedMap)>> =
        RefCell::new(vec![(Key::default(), EncodedMap::UNUSED); REMEMBERED]);
}

impl Stream {
    /// With `walks`, the boxes have four dimensions and the map is one of pixels.
    pub fn encode<const RANK: usize>(
        &self,
        boxes: &Boxes<RANK>,
        walks: Option<[PixelWalk; 2]>,
    ) -> Result<EncodedMap> {
        let is_plain = |own: &Dimension| own.len <= u32::MAX as usize;
        if walks.is_some() || !boxes.dimensions.iter().all(is_plain) {
            return self.ask_driver(boxes, walks);
        }
        let mut key = Key::default();
        key[0] = std::ptr::from_ref(self.context).addr() as u64;
        key[1] = boxes.items.address();
        key[2] = (RANK as u64) << 32 | (kind(boxes) as u64) << 16 | swizzle(boxes) as u64;
        for (words, own) in key[3..].chunks_mut(2).zip(&boxes.dimensions) {
            words.copy_from_slice(&[
                own.stride as u64,
                u64::from(own.box_len) << 32 | own.len as u64,
            ]);
        }
        let slot = FxBuildHasher.hash_one(&key[1..7]) as usize % REMEMBERED;
        RECENT.with_borrow_mut(|recent| {
            if recent[slot].0 != key {
                recent[slot] = (key, self.ask_driver(boxes, None)?);
            }
            Ok(recent[slot].1.clone())
        })
    }

    #[inline(never)]
    fn ask_driver<const RANK: usize>(
        &self,
        boxes: &Boxes<RANK>,
        walks: Option<[PixelWalk; 2]>,
    ) -> Result<EncodedMap> {
        let mut encoded = EncodedMap::UNUSED;
        let (map, items) =
            (std::ptr::from_mut(&mut encoded).cast(), boxes.items.address() as *mut _);
        let (size, dimensions) = (boxes.items.element().size(), boxes.dimensions);
        let (lens, box_lens) =
            (dimensions.map(|own| own.len as u64), dimensions.map(|own| own.box_len));
        // The driver checks even the stride of a dimension that is never stepped along.
        let strides =
            dimensions.map(|own| if own.len == 1 { 16 } else { (own.stride * size) as u64 });
        let _entered = self.context.enter()?;
        match walks {
            // SAFETY: each array has an entry for every dimension that the driver reads of it.
            None => unsafe {
                driver!(cuTensorMapEncodeTiled(
                    map,
                    kind(boxes),
                    RANK as u32,
                    items,
                    lens.as_ptr(),
                    strides[1..].as_ptr(),
                    box_lens.as_ptr(),
                    [1; RANK].as_ptr(),
                    CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle(boxes),
                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                ))
            },
            // SAFETY: as above.
            Some(walks) => unsafe {
                let [lower, upper] =
                    [0, 1].map(|end| walks.map(|walk| i32::from(walk.margins[end])));
                driver!(cuTensorMapEncodeIm2col(
                    map,
                    kind(boxes),
                    RANK as u32,
                    items,
                    lens.as_ptr(),
                    strides[1..].as_ptr(),
                    lower.as_ptr(),
                    upper.as_ptr(),
                    box_lens[0],
                    box_lens[1],
                    [1, walks[0].step, walks[1].step, 1].as_ptr(),
                    CU_TENSOR_MAP_INTERLEAVE_NONE,
                    swizzle(boxes),
                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                ))
            },
        }?;
        Ok(encoded)
    }
}

fn kind<const RANK: usize>(boxes: &Boxes<RANK>) -> sys::CUtensorMapDataType {
    match boxes.items.element().size() {
        _ if boxes.rounds_to_tf32 && boxes.items.element() == ElementType::F32 => {
            CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
        }
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
    }
}

fn swizzle<const RANK: usize>(boxes: &Boxes<RANK>) -> sys::CUtensorMapSwizzle {
    match boxes.dimensions[0].box_len as usize * boxes.items.element().size() {
        _ if !boxes.is_swizzled => CU_TENSOR_MAP_SWIZZLE_NONE,
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        _ => CU_TENSOR_MAP_SWIZZLE_128B,
    }
}
