//! From names and flags to the list of cases to run.

mod names;
mod part;
mod survey;
mod variant;

pub use names::{Chosen, choose};
pub use part::Part;
pub use variant::{Grid, Variant};

use crate::suite::Sweep;
use crate::suite::notation::{MAX_CASES, parse_count};
use crate::{Case, CaseSet, Description, HostArray, Selection, Suite, Target, Value};
use crate::{Prepared, exit::contain};
use std::{collections::HashSet, sync::Arc};
use warpsmith_runtime::tuning::Choice;
use warpsmith_runtime::{Device, Error, Result, require};

/// A suite, with its description at hand.
pub struct Operation {
    pub suite: Box<dyn Suite>,
    pub description: Description,
}

/// One case to run.
pub struct Planned<'a> {
    pub operation: &'a Operation,
    pub case: Case,
    pub target: Option<&'a Target>,
}

/// Where the cases come from, before flags change them.
#[derive(Clone, Copy)]
pub enum Basis<'a> {
    /// Flags replace the values of their axes in each of the set's sweeps.
    Set(CaseSet),
    /// Flags replace the values of the default case.
    Defaults,
    /// Flags select among the scoreboard's cases, which stay as they are.
    Scoreboard,
    /// Flags replace the values of their axes in cases that are drawn from this seed.
    Survey(u64),
    /// The user's arrays, whose type and size flags cannot change.
    Arrays(&'a [Arc<HostArray>]),
}

impl Planned<'_> {
    pub fn title(&self) -> String {
        format!("{} {}", self.operation.description.name, self.case)
    }

    /// See [`crate::rehearse`].
    pub fn rehearse(&self, device: &Device) -> Result<Vec<Choice>> {
        contain(|| crate::rehearse(&*self.operation.suite, &self.case, device))
    }

    /// See [`Prepared::new`].
    pub fn prepare(
        &self,
        device: &Device,
        seed: u64,
        arrays: &[Arc<HostArray>],
    ) -> Result<Prepared> {
        contain(|| Prepared::new(&*self.operation.suite, &self.case, device, seed, arrays))
    }

    /// The title without the axes that go without saying.
    pub fn label(&self) -> String {
        let description = &self.operation.description;
        let mut case = self.case.clone();
        case.0.retain(|(name, value)| {
            let axis = description.axis(name);
            let default = axis.and_then(|axis| axis.parse(axis.default).ok());
            name == "n"
                || name == "type"
                || default.is_none_or(|default| default != [value.clone()])
        });
        format!("{} {case}", description.name)
    }
}

/// The cases that `selection` asks for, each once. Selecting none is an error.
pub fn plan<'a>(
    operations: &'a [Operation],
    selection: &Selection,
    basis: Basis,
) -> Result<Vec<Planned<'a>>> {
    let chosen = choose(operations, &selection.names)?;
    let flagged = parse_flags(&chosen, &selection.axes.0)?;
    let (mut plan, mut seen) = (Vec::new(), HashSet::new());
    for (chosen, flags) in chosen.iter().zip(flagged) {
        let Some(flags) = flags else { continue };
        let mut changes = chosen.operation.description.parse_sweep(chosen.sweep)?;
        changes.extend(flags);
        let mut sieve = selection.part.map(Part::sieve);
        for mut planned in cases_of(chosen, basis, &changes)? {
            if let Some(size) = &selection.size {
                resize(&mut planned.case, size)?;
            }
            let title = planned.title();
            if selection.filter.as_ref().is_none_or(|filter| filter.is_match(&title))
                && sieve.as_mut().is_none_or(|is_in_part| is_in_part(&planned.case))
                && seen.insert(title)
            {
                plan.push(planned);
            }
        }
        require!(plan.len() <= MAX_CASES, "the selection passes the limit of {MAX_CASES} cases");
    }
    require!(!plan.is_empty(), "no case matches the selection; `list NAME` shows the cases");
    Ok(plan)
}

/// What the flags say to each operation; nothing to one that takes none of a flag's values.
/// Every flag and value must suit some operation.
fn parse_flags(chosen: &[Chosen], flags: &[(String, String)]) -> Result<Vec<Option<Sweep>>> {
    let mut sweeps = vec![Some(Sweep::new()); chosen.len()];
    for (name, list) in flags {
        let mut lists = vec![Vec::new(); chosen.len()];
        for item in list.split(',') {
            let descriptions = chosen.iter().map(|chosen| &chosen.operation.description);
            let having = descriptions.zip(&mut lists).filter(|(own, _)| own.axis(name).is_some());
            let outcomes = having.map(|(own, list)| {
                own.parse_list(name, item).map(|(_, values)| list.extend(values))
            });
            outcomes.reduce(|first, next| next.or(first)).ok_or_else(|| {
                let flag = name.replace('_', "-");
                Error::InvalidArgument(format!("no selected operation has the axis --{flag}"))
            })??;
        }
        for ((chosen, sweep), values) in chosen.iter().zip(&mut sweeps).zip(lists) {
            match chosen.operation.description.axis(name) {
                Some(_) if values.is_empty() => *sweep = None,
                Some(axis) => {
                    sweep.iter_mut().for_each(|sweep| sweep.push((axis.name, values.clone())))
                }
                None => {}
            }
        }
    }
    Ok(sweeps)
}

fn cases_of<'a>(
    &Chosen { operation, cases: named, .. }: &Chosen<'a>,
    basis: Basis,
    changes: &Sweep,
) -> Result<Vec<Planned<'a>>> {
    let description = &operation.description;
    let changed = |sweep: &str| {
        description.expand(&[description.parse_sweep(sweep)?, changes.clone()].concat())
    };
    let mut plan = Vec::new();
    let mut add = |cases: Vec<Case>, target| {
        plan.extend(cases.into_iter().map(|case| Planned { operation, case, target }));
    };
    match basis {
        Basis::Defaults | Basis::Set(_) if !named.is_empty() => {
            for sweep in named {
                add(changed(sweep)?, None);
            }
        }
        Basis::Defaults => add(changed("")?, None),
        Basis::Set(set) => {
            for sweep in description.sweeps(set) {
                add(changed(sweep)?, None);
            }
        }
        Basis::Survey(seed) => {
            for drawn in survey::draw(description, seed)? {
                add(description.expand(&[drawn, changes.clone()].concat())?, None);
            }
        }
        Basis::Scoreboard => {
            for target in &description.targets {
                let mut cases = description.sweep(target.sweep)?;
                cases.retain(|case| {
                    changes.iter().all(|(axis, values)| {
                        case.get(axis).is_some_and(|value| values.contains(value))
                    })
                });
                add(cases, Some(target));
            }
        }
        Basis::Arrays(arrays) => {
            for mut case in changed("")? {
                let implied = operation.suite.axes_of(arrays, &case)?;
                for (axis, mut values) in description.parse_sweep(&implied)? {
                    let agrees =
                        changes.iter().all(|change| change.0 != axis || change.1 == values);
                    require!(agrees, "the input files set `{axis}`, to {}", values[0]);
                    case.0.retain(|(name, _)| name != axis);
                    case.0.push((axis.into(), values.remove(0)));
                }
                case.0.sort_by_key(|(name, _)| {
                    description.axes.iter().position(|axis| axis.name == name)
                });
                add(vec![case], None);
            }
        }
    }
    Ok(plan)
}

/// Sets `n` so that the items take `size` bytes.
fn resize(case: &mut Case, size: &str) -> Result {
    let bytes =
        parse_count(size).map_err(|why| Error::InvalidArgument(format!("--size: {why}")))?;
    let item_bytes = case.element("type").map_or(1, |element| element.size() as u64);
    if let Some((_, n)) = case.0.iter_mut().find(|(name, _)| name == "n") {
        *n = Value::Count(bytes / item_bytes);
    }
    Ok(())
}
