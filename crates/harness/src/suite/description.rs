//! An operation as data: its names, axes, arrays and cases.

use super::notation::{MAX_CASES, canonical};
use super::{Axis, Case, Value};
use warpsmith_runtime::{Error, Result, require};

/// What [`Suite::describe`](super::Suite::describe) returns.
///
/// Cases are written as *sweeps*: `"n=1k,2^20:2^24:x4 type=u32,f32"` is every combination of those
/// values, with the other axes at their defaults.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// The name that selects it, in lower case.
    pub name: &'static str,
    /// What it does, in one line.
    pub summary: &'static str,
    /// Other names that select it.
    pub aliases: Vec<Alias>,
    /// Its axes, in the order in which they are shown.
    pub axes: Vec<Axis>,
    /// The arrays that it reads, in the order in which users give them.
    pub inputs: Vec<Port>,
    /// The arrays that it writes.
    pub outputs: Vec<Port>,
    /// Its scoreboard cases.
    pub targets: Vec<Target>,
    sweeps: Vec<(CaseSet, String)>,
    pub(crate) survey_draws: Vec<&'static str>,
}

/// Another name for an operation, or for a part of it.
#[derive(Clone, Debug)]
pub struct Alias {
    /// The name.
    pub name: &'static str,
    /// The axis values that it stands for, as a sweep; flags override them.
    pub sweep: &'static str,
    /// The sweeps that take the place of the operation's own, if it names a set of cases.
    pub cases: Vec<String>,
}

/// An input or output.
#[derive(Clone, Debug)]
pub struct Port {
    /// Its name.
    pub name: &'static str,
    /// Whether some cases do without it.
    pub optional: bool,
}

/// The occasions for which an operation lists cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseSet {
    /// `--quick`: a few that take seconds on a software device. If none are listed, the default case.
    Quick,
    /// `bench`. If none are listed, the default case.
    Bench,
    /// `verify`: edge sizes, types and variants. If none are listed, those of `Quick`.
    Verify,
    /// `tune`: a case for each type and size class. If none are listed, those of `Bench`.
    Tune,
}

/// A part of the scoreboard that has a geometric mean of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    /// Its name.
    pub name: &'static str,
    /// The mean ratio that it aims at.
    pub goal: f64,
}

/// Scoreboard cases, and the ratios of the peer's time to ours that they are held to.
#[derive(Clone, Debug)]
pub struct Target {
    /// Whose mean they count in.
    pub group: Group,
    /// The cases.
    pub sweep: &'static str,
    /// The least that is acceptable.
    pub must: f64,
    /// What is aimed at.
    pub goal: f64,
    /// The time that the two ratios are to, if not the peer's; see [`Description::against`].
    pub baseline_us: Option<f64>,
}

impl Target {
    /// The must and the goal as ratios to a peer that took so long. Losing to it is never enough.
    pub(crate) fn beside(&self, peer_us: f64) -> [f64; 2] {
        [self.must, self.goal].map(|ratio| match self.baseline_us {
            Some(baseline_us) => ((100.0 * ratio * peer_us / baseline_us).ceil() / 100.0).max(1.0),
            None => ratio,
        })
    }
}

/// Some axes, by name, and the values that each takes.
pub(crate) type Sweep = Vec<(&'static str, Vec<Value>)>;

impl Description {
    /// An operation with no axes, arrays or cases yet.
    pub fn new(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, ..Self::default() }
    }

    /// Adds an [`Alias`]; `sweep` may be empty.
    pub fn alias(mut self, name: &'static str, sweep: &'static str) -> Self {
        self.aliases.push(Alias { name, sweep, cases: Vec::new() });
        self
    }

    /// Adds an [`Alias`] that stands for these sweeps, whichever command it is given to.
    pub fn named_cases(
        mut self,
        name: &'static str,
        cases: impl IntoIterator<Item = String>,
    ) -> Self {
        self.aliases.push(Alias { name, sweep: "", cases: cases.into_iter().collect() });
        self
    }

    /// Adds axes.
    pub fn axes(mut self, axes: impl IntoIterator<Item = Axis>) -> Self {
        self.axes.extend(axes);
        self
    }

    /// Adds an input. A name in brackets, such as `[values]`, is optional.
    pub fn input(mut self, name: &'static str) -> Self {
        self.inputs.push(Port::named(name));
        self
    }

    /// Adds an output. A name in brackets is optional.
    pub fn output(mut self, name: &'static str) -> Self {
        self.outputs.push(Port::named(name));
        self
    }

    /// Adds a sweep to a set of cases.
    pub fn cases(mut self, set: CaseSet, sweep: impl Into<String>) -> Self {
        self.sweeps.push((set, sweep.into()));
        self
    }

    /// Adds a way in which `--survey` changes a benchmark case, such as `m=1..4096 offset=0,1`: each axis
    /// gets one value of its range or list. With none, it draws `n`, `type`, `distribution` and `offset`.
    pub fn survey(mut self, draws: &'static str) -> Self {
        self.survey_draws.push(draws);
        self
    }

    /// Adds a [`Target`].
    pub fn scoreboard(mut self, group: Group, sweep: &'static str, must: f64, goal: f64) -> Self {
        self.targets.push(Target { group, sweep, must, goal, baseline_us: None });
        self
    }

    /// Holds the last [`Target`] to ratios of a fixed time, such as that of the call that users
    /// ordinarily make, where the peer is the best of several.
    pub fn against(mut self, baseline_us: f64) -> Self {
        self.targets.last_mut().into_iter().for_each(|last| last.baseline_us = Some(baseline_us));
        self
    }

    /// The axis of that name.
    pub fn axis(&self, name: &str) -> Option<&Axis> {
        self.axes.iter().find(|axis| axis.name == canonical(name))
    }

    /// The one case that has the given `(axis, value)` pairs, and defaults for the other axes.
    /// Of two values for one axis, the later holds.
    pub fn case<'a>(&self, values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Case> {
        let sweep = values.into_iter().map(|(name, list)| self.parse_list(name, list));
        let mut cases = self.expand(&sweep.collect::<Result<_>>()?)?;
        require!(cases.len() == 1, "{} takes one value for each axis here", self.name);
        Ok(cases.remove(0))
    }

    /// The cases of a sweep.
    pub fn sweep(&self, sweep: &str) -> Result<Vec<Case>> {
        self.expand(&self.parse_sweep(sweep)?)
    }

    /// The sweeps of a set.
    pub fn sweeps(&self, set: CaseSet) -> Vec<&str> {
        let listed = self.sweeps.iter().filter(|(listed, _)| *listed == set);
        let listed: Vec<_> = listed.map(|(_, sweep)| sweep.as_str()).collect();
        match set {
            _ if !listed.is_empty() => listed,
            CaseSet::Verify => self.sweeps(CaseSet::Quick),
            CaseSet::Tune => self.sweeps(CaseSet::Bench),
            CaseSet::Quick | CaseSet::Bench => vec![""],
        }
    }

    pub(crate) fn parse_sweep(&self, sweep: &str) -> Result<Sweep> {
        let words = sweep.split_whitespace().map(|word| word.split_once('=').unwrap_or((word, "")));
        words.map(|(name, list)| self.parse_list(name, list)).collect()
    }

    pub(crate) fn parse_list(&self, name: &str, list: &str) -> Result<(&'static str, Vec<Value>)> {
        let invalid = |why| Error::InvalidArgument(format!("{}: {why}", self.name));
        let axis = self.axis(name).ok_or_else(|| invalid(format!("there is no axis `{name}`")))?;
        let values: Result<Vec<_>, _> = list.split(',').map(|item| axis.parse(item)).collect();
        let values = values.map_err(|why| invalid(format!("--{}: {why}", axis.flag())))?;
        Ok((axis.name, values.concat()))
    }

    /// Every combination, with the first axis changing fastest. An axis's last entry holds.
    pub(crate) fn expand(&self, sweep: &Sweep) -> Result<Vec<Case>> {
        let lists =
            self.axes.iter().map(|axis| match sweep.iter().rfind(|(name, _)| *name == axis.name) {
                Some(listed) => Ok(listed.clone()),
                None => self.parse_list(axis.name, axis.default),
            });
        let lists: Sweep = lists.collect::<Result<_>>()?;
        let count = lists.iter().fold(1usize, |count, (_, list)| count.saturating_mul(list.len()));
        require!(count <= MAX_CASES, "{}: {count} cases pass the limit of {MAX_CASES}", self.name);
        let case = |mut number: usize| {
            let values = lists.iter().map(|(name, list)| {
                let value = list[number % list.len()].clone();
                number /= list.len();
                (name.to_string(), value)
            });
            let is_unset =
                |value: &Value| matches!(value, Value::Word(word) if word == Axis::UNSET);
            Case(values.filter(|(_, value)| !is_unset(value)).collect())
        };
        Ok((0..count).map(case).collect())
    }
}

impl Port {
    fn named(name: &'static str) -> Self {
        Self { name: name.trim_matches(['[', ']']), optional: name.starts_with('[') }
    }
}

impl std::fmt::Display for Port {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.optional { write!(out, "[{}]", self.name) } else { out.write_str(self.name) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_has_an_optional_axis_only_if_it_is_given() {
        let axes = [Axis::optional_count("pitch", ""), Axis::n("5")];
        let cases = Description::new("op", "").axes(axes).sweep("pitch=unset,8").unwrap();
        assert_eq!(Vec::from_iter(cases.iter().map(Case::to_string)), ["n=5", "pitch=8 n=5"]);
    }

    #[test]
    fn a_baseline_fixes_our_time_and_forbids_losing() {
        let plain =
            Description::new("op", "").scoreboard(Group { name: "all", goal: 1.0 }, "", 4.0, 8.0);
        assert_eq!(plain.targets[0].beside(50.0), [4.0, 8.0]);
        let target = &plain.against(100.0).targets[0];
        assert_eq!(
            [200.0, 50.0, 20.0].map(|peer| target.beside(peer)),
            [[8.0, 16.0], [2.0, 4.0], [1.0, 1.6]]
        );
    }
}
