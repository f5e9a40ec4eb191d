//! The kernels that a problem runs on.
//!
//! Which config the library takes is known only by rehearsing the call, and that compiles it. So the
//! operands are first narrowed down by sketches of their kernels.

use super::geometry::reshaped;
use super::{Geometry, Operands, Pattern, names};
use crate::profiler::input::{Flags, Problem};
use crate::profiler::operations::{Translation, shared_axes};
use warpsmith::tuning::{Choice, Settings};
use warpsmith::{Device, Result};
use warpsmith_harness::{Case, Harness, Suite, Variant, contain, rehearse};

const AUTOMATIC: &str = "auto";

/// A problem, on one combination of types and layouts.
pub struct Task<'a> {
    pub problem: Problem<'a>,
    pub operands: Operands,
    /// Those that may match one of its kernels, each with the classes that it may be of.
    patterns: Vec<(&'a Pattern, Vec<&'static str>)>,
}

#[derive(Clone)]
pub struct Kernel {
    pub name: String,
    pub class: &'static str,
    pub variant: Variant,
    pub geometry: Geometry,
    /// The parts of k.
    pub splits: u64,
}

pub struct Selector<'a> {
    pub flags: &'a Flags,
    pub harness: &'a Harness,
    pub device: &'a Device,
    pub ignored: Vec<Pattern>,
}

impl<'a> Selector<'a> {
    /// Those whose kernels may pass the filters. Nothing is compiled.
    pub fn tasks(&self, problem: Problem<'a>) -> Vec<Task<'a>> {
        let all = (problem.sweep.operation.operands)().into_iter();
        let task = |operands| Task { problem, operands, patterns: Vec::new() };
        let mut tasks = Vec::from_iter(all.filter(|operands| operands.suit(problem)).map(task));
        let sketches = Vec::from_iter(tasks.iter().map(|task| {
            let classes = Geometry::classes(&task.operands, self.device.capabilities().ptx);
            let classes = classes.into_iter().filter(|(_, own)| self.admits_class(problem, own));
            Vec::from_iter(classes.map(|(class, own)| (class, names(&task.operands, &own, [0; 2]))))
        }));
        for pattern in problem.sweep.patterns.iter() {
            let matching = sketches.iter().enumerate().filter_map(|(place, classes)| {
                let may_match =
                    |own: &&(_, Vec<String>)| own.1.iter().any(|name| pattern.may_match(name));
                let classes = Vec::from_iter(classes.iter().filter(may_match).map(|own| own.0));
                (!classes.is_empty()).then(|| (place, tasks[place].operands, classes))
            });
            let matching = Vec::from_iter(matching);
            for (place, own, classes) in &matching {
                let is_commoner =
                    |other: &Operands| other.rarity < own.rarity && other.kind() == own.kind();
                if !matching.iter().any(|(_, other, _)| is_commoner(other)) {
                    tasks[*place].patterns.push((pattern, classes.clone()));
                }
            }
        }
        tasks.retain(|task| !task.patterns.is_empty());
        tasks
    }

    /// For each pattern, the library's own choice if that passes the filters, or else the most
    /// promising config that does. A search takes all of that class. Those of a class are together.
    pub fn kernels(&self, task: &Task, translation: &Translation) -> Result<Vec<Kernel>> {
        let choose = |class| self.rehearse(task, translation, class, &Variant::Automatic);
        let mut choices = vec![(AUTOMATIC, Ok(choose(AUTOMATIC)?))];
        let mut kernels: Vec<Kernel> = Vec::new();
        for (pattern, classes) in &task.patterns {
            for &class in [AUTOMATIC].iter().chain(classes) {
                let known =
                    choices.iter().position(|(own, _)| *own == class).unwrap_or_else(|| {
                        choices.push((class, choose(class)));
                        choices.len() - 1
                    });
                let Ok(choice) = &choices[known].1 else { continue };
                let found = self.configs(task, choice.as_ref(), class, pattern);
                let found = found.filter_map(|own| self.named(own, task, translation, pattern));
                let found =
                    Vec::from_iter(found.take(if self.flags.searches() { usize::MAX } else { 1 }));
                let is_done = !found.is_empty();
                for kernel in found {
                    pattern.note_use();
                    let is_split_by_user = task.problem.given("split_k_slices").is_some();
                    let is_same = |other: &Kernel| {
                        other.geometry == kernel.geometry
                            && (is_split_by_user || other.splits == kernel.splits)
                    };
                    if !kernels.iter().any(is_same) {
                        kernels.push(kernel);
                    }
                }
                if is_done {
                    break;
                }
            }
        }
        kernels.sort_by_key(|kernel| kernel.class);
        Ok(kernels)
    }

    /// The suite's case, with `more` axes.
    pub fn case(
        &self,
        task: &Task,
        translation: &Translation,
        more: &[(&'static str, &str)],
    ) -> Result<(&'a dyn Suite, Case)> {
        let (suite, description) = self.harness.operation(task.problem.sweep.operation.name)?;
        let shared = shared_axes(task.problem, &task.operands);
        let axes = shared.iter().chain(&translation.axes).map(|(axis, value)| (*axis, &**value));
        Ok((suite, description.case(axes.chain(more.iter().copied()))?))
    }

    /// Compiles a call, and returns the lookup of its main kernel.
    pub fn rehearse(
        &self,
        task: &Task,
        translation: &Translation,
        class: &str,
        variant: &Variant,
    ) -> Result<Option<Choice>> {
        let (suite, case) = self.case(task, translation, &[("class", class)])?;
        contain(|| rehearse(suite, &case, &variant.apply(self.device))).map(Geometry::main_choice)
    }

    /// The chosen config, the tuner's candidates, and then configs that are made to measure.
    fn configs(
        &self,
        task: &Task,
        choice: Option<&Choice>,
        class: &'static str,
        pattern: &Pattern,
    ) -> impl Iterator<Item = Kernel> {
        let (name, variant, geometry) = (String::new(), Variant::Automatic, Geometry::default());
        let untiled = Kernel { name, class, variant, geometry, splits: 1 };
        let kernel = |choice: &Choice, config: &Settings| {
            let field = |(name, value): (&String, &_)| {
                (format!("{}.{name}", choice.kernel), Clone::clone(value))
            };
            let variant = match *config == choice.config {
                true => Variant::Automatic,
                false => Variant::Forced(config.iter().map(field).collect()),
            };
            let splits = config.get("splits").and_then(|splits| splits.as_u64()).unwrap_or(1);
            let geometry = Geometry::of(choice, config, self.device.capabilities().ptx);
            Kernel { variant, geometry, splits, ..untiled.clone() }
        };
        let wish = |name: &str| task.problem.optional_count(name).or_else(|| pattern.wish(name));
        let all = choice.map(|choice| {
            let configs =
                [vec![choice.config.clone()], choice.candidates(), reshaped(choice, wish)];
            Vec::from_iter(configs.iter().flatten().map(|config| kernel(choice, config)))
        });
        all.unwrap_or_else(|| vec![untiled.clone()]).into_iter()
    }

    /// With the first of its names that the pattern matches, if it passes all filters.
    fn named(
        &self,
        kernel: Kernel,
        task: &Task,
        translation: &Translation,
        pattern: &Pattern,
    ) -> Option<Kernel> {
        let (problem, geometry) = (task.problem, kernel.geometry);
        let is_as_asked =
            |(name, value)| problem.optional_count(name).is_none_or(|own| own == value);
        // Without matrix cores, tf32 is the kernel of f32.
        let exists = geometry.has_cores || !task.operands.is_tf32;
        let passes =
            exists && self.admits_class(problem, &geometry) && geometry.columns().all(is_as_asked);
        let mut names =
            passes.then(|| names(&task.operands, &geometry, translation.pitches))?.into_iter();
        let name = names.find(|name| pattern.matches(name))?;
        (!self.ignored.iter().any(|own| own.matches(&name))).then_some(Kernel { name, ..kernel })
    }

    fn admits_class(&self, problem: Problem, geometry: &Geometry) -> bool {
        let can_run = |have: u32| geometry.capabilities().contains(&have.into());
        problem.given("op_class").is_none_or(|class| class == geometry.op_class())
            && self.flags.compute_capability.is_none_or(can_run)
    }
}
