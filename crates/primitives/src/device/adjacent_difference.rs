//! Each item combined with its neighbour.

use super::arguments::check_item_for_item;
use super::edges::{Edges, saved_edge};
use super::tiling::{self, MapConfig, Named, Output, Value, items_from, warp_number};
use crate::block::{Layout, Runs, Side};
use crate::fused::{Expression, Reader, Recipe, Sink, Source, Writer, shapes};
use crate::operator::{Operator, Rule, combine};
use cubecl::prelude::*;
use std::any::Any;
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Length, Slot, from_value, to_value};
use warpsmith_runtime::launch::Specialization;
use warpsmith_runtime::{Device, Element, Result, require};

/// Replaces each item by `item - neighbour`. The one item that has no neighbour is copied.
///
/// ```
/// use warpsmith_primitives::{AdjacentDifference, Side};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let items = device.upload(&[1i32, 4, 9, 16])?;
/// AdjacentDifference::new(Side::Left).run(&device, &items, &items)?;
/// assert_eq!(device.download(&items)?, [1, 3, 5, 7]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AdjacentDifference<T> {
    side: Side,
    rule: Option<Rule>,
    element: PhantomData<T>,
}

impl<T: Element> AdjacentDifference<T> {
    /// With the neighbour on that side. Integers wrap.
    pub fn new(side: Side) -> Self {
        Self { side, rule: None, element: PhantomData }
    }

    /// Takes `operator(item, neighbour)` instead. It need not be associative.
    pub fn by(self, operator: Operator<T::Value>) -> Self {
        Self { rule: Some(operator.rule), ..self }
    }

    /// Queues it. `output` is as long as `input`, and may be the same buffer.
    pub fn run(
        &self,
        device: &Device,
        input: impl Into<Source<T>>,
        output: impl Into<Sink<T>>,
    ) -> Result {
        launch(device, &input.into().raw, &output.into().raw, self.side, self.rule)
    }
}

#[derive(Clone, Copy)]
struct Kernel;

impl Named for Kernel {
    const KERNEL: &str = "adjacent_difference";
}

fn launch(
    device: &Device,
    input: &Expression,
    output: &Expression,
    side: Side,
    rule: Option<Rule>,
) -> Result {
    let element = input.element();
    let is_custom = matches!(rule, Some(Rule::Custom { .. }));
    require!(
        is_custom || element.is_number(),
        "{element} items have no difference; bring an operator"
    );
    check_item_for_item(device, input, output)?;
    let problem = tiling::problem_of(input, None);
    let config: MapConfig<Kernel> = device.config(problem)?;
    let (width, threads) = (device.capabilities().lanes, config.threads_per_block);
    let layout = Layout { width, runs: config.runs_per_thread, run_len: tiling::run_len(&problem) };
    let edges = Edges::save(device, input, output, layout, side)?;
    let rule = rule.unwrap_or(Operator::<Value>::minus().rule);
    let spec = Spec {
        recipes: [input.recipe, edges.saved.recipe, output.recipe],
        side,
        rule,
        threads,
        layout,
    };
    let blocks = input.len.div_ceil((layout.items() * threads / width) as usize);
    // SAFETY: the two have one length, which bounds every access. In place, a warp reads only what it
    // stores, and the saved edges.
    unsafe {
        device.launch(
            subtract_neighbours::expand,
            blocks,
            (input, &edges.saved, output, input.extent()),
            spec,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Spec {
    /// Of the input, its saved edges and the output.
    recipes: [Recipe; 3],
    side: Side,
    rule: Rule,
    threads: u32,
    layout: Layout,
}

impl Specialization for Spec {
    fn threads_per_block(&self) -> u32 {
        self.threads
    }

    fn bind_types(&self, scope: &Scope) {
        Output::bind(scope, self.recipes[0].element());
        Value::bind(scope, self.recipes[0].element().value());
    }

    fn shapes(&self) -> Vec<Box<dyn Any>> {
        shapes(&self.recipes)
    }
}

#[cube]
fn subtract_neighbours(
    input: &Reader<Output>,
    saved: &Reader<Output>,
    output: &Writer<Output>,
    length: &mut Length,
    #[comptime] spec: Spec,
) {
    let (layout, element) = comptime!((spec.layout, spec.recipes[0].element()));
    let is_left = comptime!(spec.side == Side::Left);
    let all = length.get();
    let first = warp_number(spec.threads, layout) * comptime!(layout.items() as usize);
    let len = items_from(all, first, comptime!(layout.items()));
    let items = input.load(first, len, layout);
    let edge = saved_edge::<Output>(
        input,
        saved,
        first,
        all,
        spec.side,
        layout,
        comptime!(spec.recipes[1]),
    );
    let paired = if is_left { len } else { select(edge.exists, len, u32::max(len, 1) - 1) };

    let mut differences = Runs::<Output>::zeroed(layout);
    #[unroll]
    for run in 0..layout.runs {
        let outer =
            if is_left { items.before(run, edge.value) } else { items.after(run, edge.value) };
        #[unroll]
        for item in 0..layout.run_len {
            let inner = comptime!(if is_left { item.wrapping_sub(1) } else { item + 1 });
            let other =
                if comptime!(inner < layout.run_len) { items.get(run, inner) } else { outer };
            let place = items.place(run) + item;
            let is_first = (place == 0) & !edge.exists & comptime!(is_left && run + item == 0);
            let mut result = items.get(run, item);
            if (place < paired) & !is_first {
                let (own, other) = (
                    to_value::<Output, Value>(result, element),
                    to_value::<Output, Value>(other, element),
                );
                result = from_value::<Value, Output>(
                    combine::<Value>(own, other, comptime!(spec.rule.on())),
                    element,
                );
            }
            differences.set(run, item, result);
        }
    }
    output.store(&differences, first, len, layout, spec.threads);
}
