//! The kernels that a problem runs on.
//!
//! Which config the library takes is known only by rehearsing the call, and that compiles it. So the
//! operands are first narrowed down by sketches of their kernels.

use super::geometry::reshaped;
use super::{Geometry, Operands, Pattern, names};
use crate::profiler::input::{Flags, Problem};
use crate::profiler::operations::{Translation, shared_axes};
use std::collections::HashMap;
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

    /// Those of all patterns, each once. Those of a class are together.
    pub fn kernels(&self, task: &Task, translation: &Translation) -> Result<Vec<Kernel>> {
        let choose = |class| self.rehearse(task, translation, class, &Variant::Automatic);
        let mut choices = HashMap::from([(AUTOMATIC, Ok(choose(AUTOMATIC)?))]);
        // The library's own choice if that passes the filters, or else the most promising config.
        let most = if self.flags.searches() { usize::MAX } else { 1 };
        let is_split_by_user = task.problem.given("split_k_slices").is_some();
        let identity = |own: &Kernel| (own.geometry, (!is_split_by_user).then_some(own.splits));
        let mut kernels: Vec<Kernel> = Vec::new();
        for (pattern, classes) in &task.patterns {
            let found = [AUTOMATIC].iter().chain(classes).find_map(|&class| {
                let choice = choices.entry(class).or_insert_with(|| choose(class)).as_ref().ok()?;
                let all = self.configs(task.problem, choice.as_ref(), class, pattern).into_iter();
                let passing = all.filter_map(|own| self.named(own, task, translation, pattern));
                Some(Vec::from_iter(passing.take(most))).filter(|found| !found.is_empty())
            });
            for kernel in found.into_iter().flatten() {
                pattern.note_use();
                if kernels.iter().all(|other| identity(other) != identity(&kernel)) {
                    kernels.push(kernel);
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
        problem: Problem,
        choice: Option<&Choice>,
        class: &'static str,
        pattern: &Pattern,
    ) -> Vec<Kernel> {
        let kernel = |variant, geometry, splits| Kernel {
            name: String::new(),
            class,
            variant,
            geometry,
            splits,
        };
        let Some(choice) = choice else {
            return vec![kernel(Variant::Automatic, Geometry::default(), 1)];
        };
        let wish = |name: &str| problem.optional_count(name).or_else(|| pattern.wish(name));
        let configs = [vec![choice.config.clone()], choice.candidates(), reshaped(choice, wish)];
        let kernels = configs.iter().flatten().map(|config| {
            let splits = config.get("splits").and_then(|splits| splits.as_u64());
            let mut forced =
                if *config == choice.config { Settings::new() } else { config.clone() };
            if splits.is_some() && problem.given("split_k_slices") == Some("1") {
                forced.insert("splits".into(), 1.into());
            }
            let in_full = |(field, value)| (format!("{}.{field}", choice.kernel), value);
            let variant = match forced.is_empty() {
                true => Variant::Automatic,
                false => Variant::Forced(forced.into_iter().map(in_full).collect()),
            };
            let geometry = Geometry::of(choice, config, self.device.capabilities().ptx);
            kernel(variant, geometry, splits.unwrap_or(1))
        });
        kernels.collect()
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
