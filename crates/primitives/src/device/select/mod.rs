//! Keeping some of the items, or sorting them into two or three parts: the calls.

mod kernel;

use super::arguments::{check_as_long, check_beside, check_counts};
use super::single_pass::{self, Link, Needs, Pass};
use super::{evaluate, tiling};
use crate::comparison::{Comparison, Relation};
use crate::fused::{Expression, InPlace, Sink, Source, check_apart};
use crate::predicate::Predicate;
use kernel::{Criterion, Rest, Spec};
use std::marker::PhantomData;
use warpsmith_runtime::kernel::{Bits, MayFault};
use warpsmith_runtime::tuning::Problem;
use warpsmith_runtime::{Device, Element, ElementType, Result, Scratch, require};

/// Picks some of the items, in one pass and in their order.
///
/// Counts are `u32` or `u64`, and stay on the device: see [`warpsmith_runtime::Buffer::with_count`].
/// Outputs may be shorter than the input; if the items do not fit, the next sync or download returns
/// an error.
///
/// ```
/// use warpsmith_primitives::{Predicate, Select};
///
/// let device = warpsmith_runtime::Device::new()?;
/// let (items, parted) = (device.upload(&[5i32, -1, 7, -2])?, device.alloc::<i32>(4)?);
/// let count = device.alloc::<u32>(1)?;
/// Select::matching(Predicate::less_than(0)).partition(&device, &items, &parted, &count)?;
/// assert_eq!(device.download(&parted)?, [-1, -2, 7, 5]);
/// assert_eq!(device.download(&count)?, [2]);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Select<T> {
    rule: Rule,
    element: PhantomData<T>,
}

#[derive(Clone, Debug)]
struct Rule {
    criterion: Criterion,
    flags: Expression,
    parameter: Bits,
}

const NOTHING: Expression = Expression::NOTHING;

impl<T: Element> Select<T> {
    fn new(criterion: Criterion, flags: Expression, parameter: Bits) -> Self {
        Self { rule: Rule { criterion, flags, parameter }, element: PhantomData }
    }

    /// The items whose flag, a `bool` or an integer, is not zero.
    pub fn flagged<F: Element>(flags: impl Into<Source<F>>) -> Self {
        Self::new(Criterion::Flags, flags.into().raw, Bits::ZERO)
    }

    /// The items of which `predicate` holds.
    pub fn matching(predicate: Predicate<T>) -> Self {
        Self::new(Criterion::Test(predicate.test), NOTHING, predicate.parameter)
    }

    /// The first item of each run of [equal](Comparison::EQUAL) ones.
    pub fn unique() -> Self {
        Self::new(Criterion::Heads(Relation::Equal), NOTHING, Bits::ZERO)
    }

    /// The first item, and each for which `equality(previous, item)` does not hold.
    pub fn unique_by(equality: Comparison<T::Value>) -> Self {
        Self::new(Criterion::Heads(equality.relation), NOTHING, Bits::ZERO)
    }

    /// Queues the selection. `selected` may be `items`.
    pub fn run<Count: Element>(
        &self,
        device: &Device,
        items: impl Into<Source<T>>,
        selected: impl Into<Sink<T>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        let parts = [selected.into().raw, NOTHING, NOTHING];
        Call::new(items.into().raw, parts, Rest::Dropped, count.into().raw).run(device, &self.rule)
    }

    /// Queues the selection of keys, with each of the `values` following its key. Each output may be
    /// its own input.
    pub fn pairs<V: Element, Count: Element>(
        &self,
        device: &Device,
        keys: impl Into<Source<T>>,
        values: impl Into<Source<V>>,
        selected_keys: impl Into<Sink<T>>,
        selected_values: impl Into<Sink<V>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        let parts = [selected_keys.into().raw, NOTHING, NOTHING];
        let call = Call::new(keys.into().raw, parts, Rest::Dropped, count.into().raw);
        Call { values: values.into().raw, selected_values: selected_values.into().raw, ..call }
            .run(device, &self.rule)
    }

    /// Queues filling `output`, which is as long as `items`, with the selected items and then the
    /// others in reverse order. `count` gets the number of the selected.
    pub fn partition<Count: Element>(
        &self,
        device: &Device,
        items: impl Into<Source<T>>,
        output: impl Into<Sink<T>>,
        count: impl Into<Sink<Count>>,
    ) -> Result {
        let (items, output) = (items.into().raw, output.into().raw);
        check_as_long(&items, &output, "the output")?;
        Call::new(items, [output, NOTHING, NOTHING], Rest::Reversed, count.into().raw)
            .run(device, &self.rule)
    }

    /// Queues writing the selected items to one output and the others to another. `counts` gets the
    /// size of both.
    pub fn two_way<Count: Element>(
        &self,
        device: &Device,
        items: impl Into<Source<T>>,
        [selected, others]: [impl Into<Sink<T>>; 2],
        counts: impl Into<Sink<Count>>,
    ) -> Result {
        let parts = [selected.into().raw, NOTHING, others.into().raw];
        Call::new(items.into().raw, parts, Rest::Apart, counts.into().raw).run(device, &self.rule)
    }

    /// [`two_way`](Self::two_way) with a middle part: of the items that are not selected, those of
    /// which `second` holds.
    pub fn three_way<Count: Element>(
        &self,
        device: &Device,
        items: impl Into<Source<T>>,
        second: Predicate<T>,
        parts: [impl Into<Sink<T>>; 3],
        counts: impl Into<Sink<Count>>,
    ) -> Result {
        let parts = parts.map(|part| part.into().raw);
        let call = Call::new(items.into().raw, parts, Rest::Split(second.test), counts.into().raw);
        Call { second_parameter: second.parameter, ..call }.run(device, &self.rule)
    }
}

struct Call {
    keys: Expression,
    values: Expression,
    /// The selected keys, the middle part and the rest.
    parts: [Expression; 3],
    selected_values: Expression,
    counts: Expression,
    rest: Rest,
    second_parameter: Bits,
}

impl Call {
    fn new(keys: Expression, parts: [Expression; 3], rest: Rest, counts: Expression) -> Self {
        let (values, selected_values) = (NOTHING, NOTHING);
        Self { keys, values, parts, selected_values, counts, rest, second_parameter: Bits::ZERO }
    }

    fn check(&self, device: &Device, flags: &Expression) -> Result {
        let Self { keys, values, parts: [first, second, third], selected_values, counts, .. } =
            self;
        for (other, name) in [(values, "values"), (flags, "flags")] {
            if other.recipe.exists() {
                check_beside(keys, other, name)?;
            }
        }
        let flag = flags.element();
        require!(
            flag == ElementType::Bool || flag.is_integer(),
            "flags are bools or integers, not {flag}"
        );
        check_counts(
            counts,
            self.parts.iter().filter(|part| part.recipe.exists()).count(),
            keys.len,
        )?;
        let all = [keys, values, flags, first, second, third, selected_values, counts];
        let crosses = keys.is_overwritten_by(selected_values)
            || all[..3].iter().any(|input| input.is_overwritten_by(counts));
        let in_place = self.rest == Rest::Dropped && !crosses;
        check_apart(device, &all, if in_place { InPlace::Allowed } else { InPlace::Refused })
    }

    fn run(self, device: &Device, rule: &Rule) -> Result {
        self.check(device, &rule.flags)?;
        let Self { parts: [first, second, third], selected_values, counts, rest, .. } = &self;
        // A tile that looks back knows that all earlier ones have been read. The key before it is
        // only ever overwritten by itself, unless a map lies between.
        let is_plain =
            |expression: &Expression| matches!(expression.recipe, crate::fused::Recipe::Buffer(_));
        let is_safe = device.capabilities().forward_progress
            && (!matches!(rule.criterion, Criterion::Heads(_))
                || is_plain(&self.keys) && is_plain(first));
        let spared = |input: &Expression| {
            let is_overwritten =
                input.is_overwritten_by(first) || input.is_overwritten_by(selected_values);
            if is_overwritten && !is_safe {
                copied(device, input)
            } else {
                Ok((input.clone(), None))
            }
        };
        let [keys, values, flags] =
            [spared(&self.keys)?, spared(&self.values)?, spared(&rule.flags)?];
        let (keys, values, flags) = (&keys.0, &values.0, &flags.0);

        let problem =
            tiling::problem_of(keys, values.recipe.exists().then(|| values.recipe.widest()));
        let tiling = match rest {
            Rest::Dropped => single_pass::tiling::<Selection>(device, problem)?,
            _ => single_pass::tiling::<Partition>(device, problem)?,
        };
        let links = [0, 1].map(|warp| Link::of_counts(keys.len, warp));
        let used_links = &links[..1 + usize::from(second.recipe.exists())];
        let is_short = |output: &&Expression| output.recipe.exists() && output.len < keys.len;
        let may_fault = MayFault([first, second, third, selected_values].iter().any(is_short));
        single_pass::run(
            device,
            keys.extent(),
            tiling,
            used_links,
            |tiling, tiles, [mailbox, second_mailbox]| {
                let all = [keys, values, flags, first, second, third, selected_values, counts];
                let recipes = all.map(|expression| expression.recipe);
                let spec = Spec { recipes, criterion: rule.criterion, rest: *rest, links, tiling };
                let arguments = (
                    keys,
                    values,
                    flags,
                    first,
                    second,
                    third,
                    selected_values,
                    counts,
                    mailbox,
                    second_mailbox,
                    keys.extent(),
                    rule.parameter,
                    self.second_parameter,
                    may_fault,
                );
                // SAFETY: the inputs have one length, which bounds the reads; writes are clamped to each
                // output; and the mailboxes have the slots of all tiles.
                unsafe { device.launch(kernel::select_tiles::expand, tiles, arguments, spec) }
            },
        )
    }
}

fn copied<'a>(device: &'a Device, input: &Expression) -> Result<(Expression, Option<Scratch<'a>>)> {
    let (scratch, [bytes]) = device.scratch([input.len * input.element().size()])?;
    let copy = bytes.reinterpret(input.element())?;
    evaluate(device, input, &Expression::writing(&copy))?;
    Ok((Expression::reading(&copy).counted_like(input), Some(scratch)))
}

#[derive(Clone, Copy)]
struct Selection;

impl tiling::Named for Selection {
    const KERNEL: &str = "select";
}

impl Pass for Selection {
    const RUN_BYTES: &[u32] = &[16, 32];

    fn needs(problem: &Problem) -> Needs {
        let pair = problem.element.size() + problem.second.map_or(0, ElementType::size);
        Needs { loaded: pair, staged: pair, ..Needs::default() }
    }
}

#[derive(Clone, Copy)]
struct Partition;

impl tiling::Named for Partition {
    const KERNEL: &str = "partition";
}

impl Pass for Partition {
    const RUN_BYTES: &[u32] = Selection::RUN_BYTES;

    fn needs(problem: &Problem) -> Needs {
        Selection::needs(problem)
    }
}
