//! `output[i] = map(input[i])`.

use super::arguments::check_item_for_item;
use super::tiling::{self, Input, Output, Value, is_aligned, items_from};
use crate::block::{Layout, Runs};
use crate::function::{Function, apply};
use cubecl::prelude::*;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{
    Bits, Dynamic, Length, LengthOf, Literal, Slot, block_index, from_value, to_value, warp_index,
};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::tuning::{Config, Problem};
use warpsmith_runtime::{Buffer, Capabilities, Device, Element, ElementType, RawBuffer, Result};

/// Applies a `#[cube]` function from `A` to `R` to every item.
///
/// ```
/// use warpsmith_primitives::Transform;
/// use warpsmith_runtime::{Device, cubecl, cubecl::prelude::*};
///
/// #[cube]
/// fn scaled(item: u8, factor: f32) -> f32 {
///     item as f32 * factor
/// }
///
/// # fn main() -> warpsmith_runtime::Result {
/// let device = Device::new()?;
/// let (input, output) = (device.upload(&[2u8, 4])?, device.alloc::<f32>(2)?);
/// Transform::with_parameter(scaled::expand, 0.5f32).run(&device, &input, &output)?;
/// assert_eq!(device.download(&output)?, [1.0, 2.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Transform<A, R> {
    map: Function,
    parameter: (ElementType, Bits),
    signature: PhantomData<fn(A) -> R>,
}

impl<A: CubePrimitive, R: CubePrimitive> Transform<A, R> {
    /// The map `function(item)`, named as `function::expand`.
    pub fn new<F>(function: F) -> Self
    where
        F: Fn(&Scope, NativeExpand<A>) -> NativeExpand<R> + Send + Sync + 'static,
    {
        Self {
            map: Function::unary(function),
            parameter: (ElementType::U32, Bits::default()),
            signature: PhantomData,
        }
    }

    /// The map `function(item, parameter)`. Another parameter compiles nothing.
    pub fn with_parameter<P: Element, F>(function: F, parameter: P) -> Self
    where
        F: Fn(&Scope, NativeExpand<A>, NativeExpand<P::Value>) -> NativeExpand<R>
            + Send
            + Sync
            + 'static,
    {
        Self {
            map: Function::binary(function),
            parameter: (P::TYPE, Bits::of(parameter)),
            signature: PhantomData,
        }
    }

    /// Queues the map. `output` is as long as `input`, and may be the same buffer.
    pub fn run<In, Out>(&self, device: &Device, input: &Buffer<In>, output: &Buffer<Out>) -> Result
    where
        In: Element<Value = A>,
        Out: Element<Value = R>,
    {
        launch(device, input, output, self.map, self.parameter)
    }
}

fn launch(
    device: &Device,
    input: &RawBuffer,
    output: &RawBuffer,
    map: Function,
    parameter: (ElementType, Bits),
) -> Result {
    check_item_for_item(device, input, output)?;
    let problem = Problem::new(input.element(), Some(output.element()), input.len());
    let config: TransformConfig = device.config(problem)?;
    let (lanes, run_len) = (device.capabilities().lanes, tiling::run_len(&problem));
    let spec = Spec {
        input: input.element(),
        output: output.element(),
        parameter: parameter.0,
        map,
        threads: config.threads_per_block,
        layout: Layout { width: lanes, runs: config.runs_per_thread, run_len },
    };
    let blocks = input.len().div_ceil((spec.layout.items() * spec.threads / lanes) as usize);
    let arguments = (
        input,
        output,
        LengthOf(input),
        is_aligned(input, run_len),
        is_aligned(output, run_len),
        parameter.1,
    );
    // SAFETY: the buffers have one length, which bounds every access, and a warp stores only what it loaded.
    unsafe { device.launch(transform_tiles::expand, blocks, arguments, spec) }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct TransformConfig {
    threads_per_block: u32,
    runs_per_thread: u32,
}

impl Config for TransformConfig {
    const KERNEL: &str = "transform";

    fn generic(device: &Capabilities, problem: &Problem) -> Self {
        // It takes about 32 bytes of loads in flight for each thread to keep the memory busy.
        let run_bytes = problem.element.size() as u32 * tiling::run_len(problem);
        let runs_per_thread =
            if problem.size_class <= 18 { 1 } else { (32 / run_bytes).clamp(1, 8) };
        Self { threads_per_block: tiling::threads_of(8, device), runs_per_thread }
    }

    fn candidates(device: &Capabilities, _: &Problem) -> Vec<Self> {
        let threads = [4, 8, 16, 32].map(|warps| warps * device.lanes).into_iter();
        threads
            .flat_map(|threads_per_block| {
                [1, 2, 4, 8].map(|runs_per_thread| Self { threads_per_block, runs_per_thread })
            })
            .collect()
    }

    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String> {
        tiling::check_staging(self.threads_per_block, problem, device)?;
        tiling::check_range("runs_per_thread", self.runs_per_thread, 32)
    }
}

type Item = Dynamic<Spec>;
type StoredParameter = Dynamic<Bits>;
type Parameter = Dynamic<Literal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    input: ElementType,
    output: ElementType,
    parameter: ElementType,
    map: Function,
    threads: u32,
    layout: Layout,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Input::bind(scope, self.input);
        Item::bind(scope, self.input.value());
        StoredParameter::bind(scope, self.parameter);
        Parameter::bind(scope, self.parameter.value());
        Value::bind(scope, self.output.value());
        Output::bind(scope, self.output);
    }
}

#[cube]
fn transform_tiles(
    input: &[Input],
    output: &mut [Output],
    length: &mut Length,
    input_aligned: u32,
    output_aligned: u32,
    parameter: &Literal,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let warp =
        block_index() * comptime!((spec.threads / layout.width) as usize) + warp_index() as usize;
    let first = warp * comptime!(layout.items() as usize);
    let len = items_from(length.get(), first, comptime!(layout.items()));
    let parameter =
        to_value::<StoredParameter, Parameter>(parameter.get::<StoredParameter>(), spec.parameter);

    let items = Runs::<Input>::load(input, first, len, input_aligned != 0, layout);
    let mut mapped = Runs::<Output>::zeroed(layout);
    #[unroll]
    for run in 0..layout.runs {
        // A run that is partly past the end is padded with its last item, so `map` sees real ones.
        if items.place(run) < len {
            #[unroll]
            for index in 0..layout.run_len {
                let item = to_value::<Input, Item>(items.get(run, index), spec.input);
                let value = apply::<Item, Parameter, Value>(item, parameter, spec.map);
                mapped.set(run, index, from_value::<Value, Output>(value, spec.output));
            }
        }
    }
    mapped.store(output, first, len, output_aligned != 0, spec.threads);
}
