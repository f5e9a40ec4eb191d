//! cuDNN's graph interface, with the fastest of the engines that its heuristics offer.

mod api;
mod convolution;
mod descriptor;

pub use convolution::{Convolution, Operand, Pass};

use crate::contest::fastest;
use crate::library::{self, Handle, Owned, address, call};
use api::*;
use convolution::TENSOR_NAMES;
use descriptor::Descriptor;
use std::ffi::c_int;
use warpsmith_runtime::{Device, ElementType, Error, RawBuffer, Result};

/// The engines that are tried of each heuristic. PyTorch's benchmark mode tries ten of one.
const CANDIDATES: [(c_int, usize); 3] = [(MODE_A, 12), (MODE_B, 12), (MODE_FALLBACK, 2)];
const MOST_WORKSPACE_BYTES: usize = 1 << 30;

/// The library.
///
/// ```no_run
/// use warpsmith_peers::cudnn::{Convolution, Cudnn, Operand, Pass};
///
/// let device = warpsmith_runtime::Device::open("cuda")?;
/// let (ones, y) = (device.upload(&[1.0f32])?, device.alloc::<f32>(1)?);
/// let tensors = [&ones, &ones, &y]
///     .map(|items| Operand { items: (**items).clone(), sides: [1; 4], strides: [1; 4] });
/// let convolution = Convolution {
///     pass: Pass::Forward, tensors, stride: [1; 2], padding: [0; 2], padding_after: [0; 2],
///     dilation: [1; 2], is_flipped: false, alpha: 1.0, beta: 0.0, allows_tf32: false,
///     allows_narrow_sums: false,
/// };
/// // SAFETY: each buffer holds its tensor.
/// unsafe { Cudnn::find()?.prepare(&device, convolution) }?.run()?;
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Cudnn(&'static Api);

impl Cudnn {
    /// Looks where NVRTC is looked for.
    pub fn find() -> Result<Self> {
        let library = library::load("cuDNN", &["libcudnn.so.9"])?;
        Ok(Self(Box::leak(Box::new(Api::of(library)?))))
    }

    /// Such as `9.19.0`.
    pub fn version(&self) -> String {
        // SAFETY: it takes nothing.
        library::dotted(unsafe { (self.0.cudnnGetVersion)() })
    }

    /// Binds a convolution to a CUDA device. Each engine is run, which overwrites the output.
    ///
    /// # Safety
    ///
    /// cuDNN checks no lengths: each buffer holds what the convolution says of it.
    pub unsafe fn prepare(&self, device: &Device, convolution: Convolution) -> Result<Prepared> {
        let bound = Bound::new(self.0, device, convolution)?;
        let configs = CANDIDATES.map(|(mode, most)| bound.configs(mode, most).unwrap_or_default());
        let configs = Vec::from_iter(configs.into_iter().flatten());
        let plans = configs.into_iter().map(|config| bound.plan(config));
        let none = || Error::Unavailable("cuDNN has no engine for this convolution".into());
        let plan = fastest(device, plans, |plan| bound.run(plan)).ok_or_else(none)??;
        Ok(Prepared { plan, bound })
    }
}

/// A convolution that only has to be queued.
pub struct Prepared {
    plan: Plan,
    bound: Bound,
}

impl Prepared {
    /// The scratch memory that its engine asked for.
    pub fn scratch_bytes(&self) -> usize {
        self.plan.workspace.size()
    }

    /// Queues it on the device's stream.
    pub fn run(&self) -> Result {
        self.bound.run(&self.plan)
    }
}

/// One engine's way to do a convolution.
struct Plan {
    device: Device,
    arguments: Descriptor,
    plan: Descriptor,
    _config: Descriptor,
    workspace: RawBuffer,
}

impl Drop for Plan {
    fn drop(&mut self) {
        // The device does not know that queued work still uses the buffers.
        let _ = self.device.sync();
    }
}

/// A convolution with its graph.
struct Bound {
    api: &'static Api,
    device: Device,
    convolution: Convolution,
    graph: Descriptor,
    _parts: [Descriptor; 5],
    handle: Owned,
}

impl Bound {
    fn new(api: &'static Api, device: &Device, convolution: Convolution) -> Result<Self> {
        let stream = library::stream_of(device)?;
        // Allocating makes the device's context this thread's, which is how cuDNN finds it.
        device.alloc_raw(ElementType::U8, 1)?;
        // SAFETY: it only writes the handle.
        let handle = Owned::new(|raw| unsafe { call!(api, cudnnCreate(raw)) }, api.cudnnDestroy)?;
        // SAFETY: the stream lives as long as the device, which is kept.
        unsafe { call!(api, cudnnSetStream(handle.raw, stream)) }?;
        let parts = convolution.describe(api)?;
        let graph = Descriptor::new(api, GRAPH)?
            .with(GRAPH_OPERATIONS, &[parts[0].raw()])?
            .with(GRAPH_HANDLE, &[handle.raw])?
            .finalized()?;
        Ok(Self { api, device: device.clone(), convolution, graph, _parts: parts, handle })
    }

    /// The first of a heuristic's configs that are exact enough.
    fn configs(&self, mode: c_int, most: usize) -> Result<Vec<Descriptor>> {
        let heuristic = Descriptor::new(self.api, HEURISTIC)?
            .with(HEURISTIC_GRAPH, &[self.graph.raw()])?
            .with(HEURISTIC_MODE, &[mode])?
            .finalized()?;
        let count = heuristic.read::<Handle>(HEURISTIC_RESULTS, &mut [])?;
        let offered = heuristic.children(HEURISTIC_RESULTS, CONFIG, count)?.into_iter();
        Ok(offered.filter(|config| self.is_exact(config).unwrap_or(false)).take(most).collect())
    }

    fn is_exact(&self, config: &Descriptor) -> Result<bool> {
        let is_f32 = self.convolution.input_type() == ElementType::F32;
        let is_true_f32 = is_f32 && !self.convolution.allows_tf32;
        let is_barred = |&note: &c_int| match note {
            USES_TENSOR_CORES => is_true_f32,
            NARROWS_SUMS => !self.convolution.allows_narrow_sums,
            note => note == NARROWS_INPUTS,
        };
        let mut notes = [-1; 16];
        for engine in config.children(CONFIG_ENGINE, ENGINE, 1)? {
            engine.read(NOTES, &mut notes)?;
        }
        Ok(!notes.iter().any(is_barred))
    }

    fn plan(&self, config: Descriptor) -> Result<Plan> {
        let plan = Descriptor::new(self.api, PLAN)?
            .with(PLAN_CONFIG, &[config.raw()])?
            .with(PLAN_HANDLE, &[self.handle.raw])?
            .finalized()?;
        let mut bytes = [0];
        plan.read::<usize>(WORKSPACE_BYTES, &mut bytes)?;
        if bytes[0] > MOST_WORKSPACE_BYTES {
            return Err(Error::Unavailable(format!("cuDNN wants {} bytes of workspace", bytes[0])));
        }
        let workspace = self.device.alloc_raw(ElementType::U8, bytes[0].max(1))?;
        let [x, w, y] = self.convolution.tensors.each_ref().map(|tensor| address(&tensor.items));
        let arguments = Descriptor::new(self.api, ARGUMENTS)?
            .with(POINTERS, &[x?, w?, y?])?
            .with(NAMES, &TENSOR_NAMES)?
            .with(WORKSPACE, &[address(&workspace)?])?
            .finalized()?;
        Ok(Plan { device: self.device.clone(), arguments, plan, _config: config, workspace })
    }

    fn run(&self, plan: &Plan) -> Result {
        // SAFETY: the buffers suit the convolution, as whoever prepared it promised, and live as long as
        // `self` and the plan.
        unsafe {
            call!(
                self.api,
                cudnnBackendExecute(self.handle.raw, plan.plan.raw(), plan.arguments.raw())
            )
        }
    }
}
