//! cuBLASLt, with the fastest of the algorithms that its heuristic offers.

mod api;
mod product;

pub use product::{Operand, Product};

use crate::contest::fastest;
use crate::library::{self, Handle, Owned, address, call};
use api::*;
use std::ffi::{c_int, c_void};
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result};

/// The algorithms that are asked for.
const CANDIDATES: usize = 12;
/// Twice what NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 64 << 20;

/// The library.
///
/// ```no_run
/// use warpsmith_peers::cublas::{Cublas, Operand, Product};
///
/// let device = warpsmith_runtime::Device::open("cuda")?;
/// let (ones, d) = (device.upload(&[1.0f32; 4])?, device.alloc::<f32>(4)?);
/// let square = |items: &warpsmith_runtime::RawBuffer| Operand {
///     items: items.clone(), sides: [2, 2], is_row_major: true, leading: 2, batch_stride: 0
/// };
/// let product = Product::new(square(&ones), square(&ones), square(&d));
/// // SAFETY: each buffer holds its matrix.
/// unsafe { Cublas::find()?.prepare(&device, product) }?.run()?;
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Cublas(&'static Api);

impl Cublas {
    /// Looks where NVRTC is looked for.
    pub fn find() -> Result<Self> {
        let library = library::load("cuBLASLt", &["libcublasLt.so.13", "libcublasLt.so.12"])?;
        Ok(Self(Box::leak(Box::new(Api::of(library)?))))
    }

    /// Such as `13.1.0`.
    pub fn version(&self) -> String {
        // SAFETY: it takes nothing.
        library::dotted(unsafe { (self.0.cublasLtGetVersion)() })
    }

    /// Binds a product to a CUDA device. Each algorithm is run, which overwrites D.
    ///
    /// # Safety
    ///
    /// cuBLASLt checks no lengths: each buffer holds what the product says of it.
    pub unsafe fn prepare(&self, device: &Device, product: Product) -> Result<Prepared> {
        let bound = Bound::new(self.0, device, product.with_column_major_d()?)?;
        let offered = bound.algorithms()?.into_iter().map(Ok);
        let none = || Error::Unavailable("cuBLASLt has no algorithm for this product".into());
        let algorithm =
            fastest(device, offered, |algorithm| bound.run(algorithm)).ok_or_else(none)??;
        Ok(Prepared { bound, algorithm })
    }
}

/// A product that only has to be queued.
pub struct Prepared {
    bound: Bound,
    algorithm: Heuristic,
}

impl Prepared {
    /// The scratch memory that its algorithm asked for.
    pub fn scratch_bytes(&self) -> usize {
        self.algorithm.workspace_bytes
    }

    /// Queues it on the device's stream.
    pub fn run(&self) -> Result {
        self.bound.run(&self.algorithm)
    }
}

/// A product with its descriptors.
struct Bound {
    api: &'static Api,
    device: Device,
    product: Product,
    description: Owned,
    /// Of A, B, C and D.
    layouts: [Owned; 4],
    workspace: RawBuffer,
    handle: Owned,
}

type Setter = unsafe extern "C" fn(Handle, c_int, *const c_void, usize) -> c_int;

fn set<T>(setter: Setter, target: &Owned, attribute: c_int, value: T) -> Result {
    // SAFETY: the setter is that of the target's kind, and is told the value's size.
    let status =
        unsafe { setter(target.raw, attribute, (&raw const value).cast(), size_of::<T>()) };
    library::checked("setting an attribute of cuBLASLt", status)
}

impl Bound {
    fn new(api: &'static Api, device: &Device, product: Product) -> Result<Self> {
        library::stream_of(device)?;
        // Allocating also makes the device's context this thread's, which is how cuBLASLt finds it.
        let workspace = device.alloc_raw(ElementType::U8, WORKSPACE_BYTES)?;
        // SAFETY: it only writes the handle.
        let handle =
            Owned::new(|raw| unsafe { call!(api, cublasLtCreate(raw)) }, api.cublasLtDestroy)?;
        let [a, b, c, d] = product.matrices().map(|matrix| layout_of(api, matrix, product.count));
        let (description, layouts) = (describe(api, &product)?, [a?, b?, c?, d?]);
        Ok(Self { api, device: device.clone(), product, description, layouts, workspace, handle })
    }

    fn algorithms(&self) -> Result<Vec<Heuristic>> {
        let (api, [a, b, c, d]) = (self.api, self.layouts.each_ref().map(|layout| layout.raw));
        // SAFETY: it only writes the handle.
        let create = |raw| unsafe { call!(api, cublasLtMatmulPreferenceCreate(raw)) };
        let wishes = Owned::new(create, api.cublasLtMatmulPreferenceDestroy)?;
        let setter = api.cublasLtMatmulPreferenceSetAttribute;
        set(setter, &wishes, MOST_WORKSPACE, WORKSPACE_BYTES)?;
        // Like ours, its partial sums are not rounded to a narrower D.
        if self.product.d.items.element() != self.product.sum() {
            set(setter, &wishes, REDUCTIONS, REDUCES_IN_SUM_TYPE)?;
        }
        for (attribute, matrix) in ALIGNMENTS.into_iter().zip(self.product.matrices()) {
            set(
                setter,
                &wishes,
                attribute,
                1u32 << address(&matrix.items)?.trailing_zeros().min(8),
            )?;
        }
        let (mut found, mut count) = ([Heuristic::default(); CANDIDATES], 0);
        let (handle, description, room) =
            (self.handle.raw, self.description.raw, CANDIDATES as c_int);
        // SAFETY: all descriptors are alive, and there is room for as many results as it is told.
        unsafe {
            call!(
                api,
                cublasLtMatmulAlgoGetHeuristic(
                    handle,
                    description,
                    a,
                    b,
                    c,
                    d,
                    wishes.raw,
                    room,
                    found.as_mut_ptr(),
                    &mut count
                )
            )
        }?;
        Ok(found[..count as usize].to_vec())
    }

    fn run(&self, algorithm: &Heuristic) -> Result {
        let [alpha, beta] = self.product.factor_bits();
        let [a, b, c, d] = self.product.matrices().map(|matrix| address(&matrix.items));
        let [of_a, of_b, of_c, of_d] = self.layouts.each_ref().map(|layout| layout.raw);
        let (workspace, stream) = (address(&self.workspace)?, library::stream_of(&self.device)?);
        // SAFETY: the buffers suit the product, as whoever prepared it promised, and live as long as `self`.
        unsafe {
            call!(
                self.api,
                cublasLtMatmul(
                    self.handle.raw,
                    self.description.raw,
                    (&raw const alpha).cast(),
                    a?,
                    of_a,
                    b?,
                    of_b,
                    (&raw const beta).cast(),
                    c?,
                    of_c,
                    d?,
                    of_d,
                    &algorithm.algorithm,
                    workspace,
                    WORKSPACE_BYTES,
                    stream
                )
            )
        }
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        // The device does not know that queued work still uses these buffers.
        let _ = self.device.sync();
    }
}

fn describe(api: &Api, product: &Product) -> Result<Owned> {
    let (compute, scale) =
        (compute_type(product.sum(), product.allows_tf32), data_type(product.factor_type()));
    // SAFETY: it only writes the handle.
    let create = |raw| unsafe { call!(api, cublasLtMatmulDescCreate(raw, compute, scale)) };
    let description = Owned::new(create, api.cublasLtMatmulDescDestroy)?;
    let setter = api.cublasLtMatmulDescSetAttribute;
    for (side, factor) in [&product.a, &product.b].into_iter().enumerate() {
        set(setter, &description, TRANSPOSES[side], u32::from(factor.is_row_major))?;
        let Some(scales) = product.scales.as_ref().map(|both| &both[side]) else { continue };
        set(setter, &description, SCALES[side], address(scales)?)?;
        if scales.len() > 1 {
            set(setter, &description, SCALE_MODES[side], SCALE_FOR_EACH)?;
        }
    }
    let epilogue = u32::from(product.has_relu) * EPILOGUE_RELU
        + u32::from(product.bias.is_some()) * EPILOGUE_BIAS;
    if epilogue != 0 {
        set(setter, &description, EPILOGUE, epilogue)?;
    }
    if let Some(bias) = &product.bias {
        set(setter, &description, BIAS, address(bias)?)?;
    }
    Ok(description)
}

/// cuBLASLt sees a row-major matrix as the column-major one of its transpose.
fn layout_of(api: &Api, matrix: &Operand, count: usize) -> Result<Owned> {
    let inner = usize::from(matrix.is_row_major);
    let [rows, columns] = [inner, 1 - inner].map(|side| matrix.sides[side] as u64);
    let (kind, leading) = (data_type(matrix.items.element()), matrix.leading as i64);
    // SAFETY: it only writes the handle.
    let create =
        |raw| unsafe { call!(api, cublasLtMatrixLayoutCreate(raw, kind, rows, columns, leading)) };
    let layout = Owned::new(create, api.cublasLtMatrixLayoutDestroy)?;
    if count > 1 {
        set(api.cublasLtMatrixLayoutSetAttribute, &layout, BATCH_COUNT, count as i32)?;
        set(
            api.cublasLtMatrixLayoutSetAttribute,
            &layout,
            BATCH_STRIDE,
            matrix.batch_stride as i64,
        )?;
    }
    Ok(layout)
}
