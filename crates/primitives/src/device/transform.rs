//! `output[i] = map(input[i])`.

use super::arguments::check_item_for_item;
use super::tiling::{self, MapConfig, Named, Output, items_from, warp_number};
use crate::block::Layout;
use crate::function::{Function, NO_PARAMETER};
use crate::fused::{Expression, Reader, Recipe, Sink, Source, Writer, shapes};
use cubecl::prelude::*;
use std::any::Any;
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Bits, Length, Slot};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, Element, ElementType, Result};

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
        Self { map: Function::unary(function), parameter: NO_PARAMETER, signature: PhantomData }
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
    pub fn run<In, Out>(
        &self,
        device: &Device,
        input: impl Into<Source<In>>,
        output: impl Into<Sink<Out>>,
    ) -> Result
    where
        In: Element<Value = A>,
        Out: Element<Value = R>,
    {
        let mapped = input.into().raw.map(Out::TYPE, self.map, self.parameter);
        evaluate(device, &mapped, &output.into().raw)
    }
}

#[derive(Clone, Copy)]
struct Evaluate;

impl Named for Evaluate {
    const KERNEL: &str = "transform";
}

/// Writes each item of `input` to `output`.
pub(crate) fn evaluate(device: &Device, input: &Expression, output: &Expression) -> Result {
    check_item_for_item(device, input, output)?;
    if input.len == 0 {
        return Ok(());
    }
    let problem = tiling::problem_of(input, Some(output.recipe.widest()));
    let config: MapConfig<Evaluate> = device.config(problem)?;
    let (width, runs, run_len) =
        (device.capabilities().lanes, config.runs_per_thread, tiling::run_len(&problem));
    // Items that are written one by one coalesce only if neighbouring lanes hold them.
    let layout = match output.recipe.takes_runs() {
        true => Layout { width, runs, run_len },
        false => Layout { width, runs: (runs * run_len).min(16), run_len: 1 },
    };
    let spec =
        Spec { recipes: [input.recipe, output.recipe], threads: config.threads_per_block, layout };
    let warps = input.len.div_ceil(layout.items() as usize) + 1;
    let blocks = warps.div_ceil((spec.threads / width) as usize);
    // SAFETY: the two have one length, which bounds every access, and a warp stores only what it loaded.
    unsafe { device.launch(transform_tiles::expand, blocks, (input, output, input.extent()), spec) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    recipes: [Recipe; 2],
    threads: u32,
    layout: Layout,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Output::bind(scope, self.recipes[1].element());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
fn transform_tiles(
    input: &Reader<Output>,
    output: &Writer<Output>,
    length: &mut Length,
    #[comptime] spec: Spec,
) {
    let layout = spec.layout;
    let stretch = comptime!(layout.items() as usize);
    let all = length.get();
    // The items before the output's first boundary go to one more warp, so that all others store whole runs.
    let lead = usize::min(output.items_before_boundary(layout.run_len) as usize, all);
    let start = warp_number(spec.threads, layout) * stretch;
    let is_spare = (start >= all) & (start - all < stretch);
    let first = select(is_spare, 0usize, lead + start);
    let len = items_from(select(is_spare, lead, all), first, comptime!(layout.items()));
    output.store(&input.load(first, len, layout), first, len, layout, spec.threads);
}
