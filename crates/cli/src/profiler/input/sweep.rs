//! The problems of a run: for each operation, every combination of its arguments' values.

use super::files::{read_patterns, read_testlist};
use super::given::Given;
use super::{Argument, Flags};
use crate::profiler::kernels::Pattern;
use crate::profiler::operations::{OPERATIONS, Operation};
use std::sync::Arc;
use warpsmith::{Error, Result, require};
use warpsmith_harness::MAX_CASES;

/// What the command line, or a line of a test list, asks of one operation.
pub struct Sweep {
    pub operation: &'static Operation,
    /// The operations of one request share them.
    pub patterns: Arc<[Pattern]>,
    /// The line of the test list.
    pub place: Option<String>,
    lists: Vec<(&'static Argument, Vec<String>)>,
    /// The operation's problems in the sweeps before it.
    earlier: usize,
}

/// One value for each argument that was given.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub sweep: &'a Sweep,
    index: usize,
}

/// Those of each operation together. A run that is too large is refused here.
pub fn sweeps(flags: &Flags) -> Result<Vec<Sweep>> {
    let (mut sweeps, mut total) = (Vec::new(), 0);
    for Request { given, patterns, place } in requests(flags)? {
        let at_place = |why: String| match &place {
            Some(place) => Error::InvalidArgument(format!("{place}: {why}")),
            None => Error::InvalidArgument(why),
        };
        for operation in operations(flags, &given).map_err(at_place)? {
            let lists = operation.arguments().filter_map(|argument| {
                let values = argument.parse(given.get(argument.name())?, flags.seed);
                let values =
                    values.map_err(|why| at_place(format!("--{}: {why}", argument.name())));
                Some(values.map(|values| (argument, values)))
            });
            let (lists, patterns) = (lists.collect::<Result<_>>()?, patterns.clone());
            let sweep = Sweep { operation, patterns, place: place.clone(), lists, earlier: 0 };
            total = sweep.len().saturating_add(total);
            require!(total <= MAX_CASES, "{total} problems pass the limit of {MAX_CASES}");
            sweeps.push(sweep);
        }
    }
    sweeps.sort_by_key(|sweep| OPERATIONS.iter().position(|own| own.name == sweep.operation.name));
    Ok(sweeps)
}

struct Request {
    given: Given,
    patterns: Arc<[Pattern]>,
    place: Option<String>,
}

fn requests(flags: &Flags) -> Result<Vec<Request>> {
    if let Some(path) = &flags.testlist_file {
        let requests = read_testlist(path)?.into_iter().map(|line| Request {
            given: flags.given.overridden(line.values),
            patterns: [Pattern::new(&line.kernel.unwrap_or_default())].into(),
            place: Some(line.place),
        });
        return Ok(requests.collect());
    }
    let listed = flags.kernels_file.as_deref().map(read_patterns).transpose()?;
    let mut patterns = Pattern::all(flags.kernels.iter().chain(listed.iter().flatten()));
    if patterns.is_empty() {
        patterns.push(Pattern::new(""));
    }
    let patterns = Arc::<[_]>::from(patterns);
    let cubes = (1024..=8192).step_by(1024).filter(|_| flags.enable_kernel_performance_search);
    let cubes = cubes.map(|side| ["m", "n", "k"].map(|name| (name, side.to_string())));
    let is_for_gemm = |given: &Given| operations(flags, given).is_ok_and(|own| own.len() == 1);
    let cubes = cubes.map(|cube| flags.given.overridden(cube)).filter(is_for_gemm);
    let request = |given| Request { given, patterns: patterns.clone(), place: None };
    Ok([flags.given.clone()].into_iter().chain(cubes).map(request).collect())
}

/// The one that is named; else those with an argument of their own among the given; else all.
fn operations(flags: &Flags, given: &Given) -> Result<Vec<&'static Operation>, String> {
    let names = || given.0.iter().map(|&(name, _)| name);
    let wanted = flags.operation.as_deref().unwrap_or_default();
    if let Some(named) = OPERATIONS.into_iter().find(|own| own.name.eq_ignore_ascii_case(wanted)) {
        return match names().find(|name| named.argument(name).is_none()) {
            Some(name) => Err(format!("--{name} is no argument of {wanted}")),
            None => Ok(vec![named]),
        };
    }
    let is_shared = |name: &str| OPERATIONS.iter().all(|own| own.argument(name).is_some());
    let is_meant = |own: &&Operation| {
        !wanted.is_empty()
            || names().all(is_shared)
            || names().any(|name| own.argument(name).is_some() && !is_shared(name))
    };
    Ok(OPERATIONS.into_iter().filter(is_meant).collect())
}

impl Sweep {
    fn len(&self) -> usize {
        self.lists.iter().fold(1, |count, (_, values)| count.saturating_mul(values.len()))
    }

    pub fn has_list(&self, name: &str) -> bool {
        self.lists.iter().any(|(argument, _)| argument.name() == name)
    }

    /// Counts each operation's problems from 1.
    pub fn number(sweeps: &mut [Self]) {
        for own in sweeps.chunk_by_mut(|one, next| one.operation.name == next.operation.name) {
            let mut earlier = 0;
            for sweep in own {
                (sweep.earlier, earlier) = (earlier, earlier + sweep.len());
            }
        }
    }

    /// With the first argument changing fastest.
    pub fn problems(&self) -> impl Iterator<Item = Problem<'_>> {
        (0..self.len()).map(|index| Problem { sweep: self, index })
    }

    /// Enough of them for each combination of the arguments that are not numbers.
    pub fn unlike_problems(&self) -> impl Iterator<Item = Problem<'_>> {
        let is_first = |(own, place, _): (&Argument, usize, _)| {
            place == 0 || !(own.is_count() || own.is_real())
        };
        self.problems().filter(move |problem| problem.places().all(is_first))
    }
}

impl<'a> Problem<'a> {
    pub fn number(self) -> usize {
        self.sweep.earlier + self.index + 1
    }

    /// Each given argument, with the place of its value in its list, and that value.
    fn places(self) -> impl Iterator<Item = (&'static Argument, usize, &'a str)> {
        self.sweep.lists.iter().scan(self.index, |rest, (argument, values)| {
            let place = *rest % values.len();
            *rest /= values.len();
            Some((*argument, place, values[place].as_str()))
        })
    }

    pub fn given(self, name: &str) -> Option<&'a str> {
        self.places().find(|(argument, ..)| argument.name() == name).map(|(.., value)| value)
    }

    /// What was given, or else the default.
    pub fn value(self, name: &str) -> &'a str {
        let default = || Some(self.sweep.operation.argument(name)?.default);
        self.given(name).or_else(default).unwrap_or_default()
    }

    /// The value of a count, unless it is left to follow from others.
    pub fn optional_count(self, name: &str) -> Option<u64> {
        self.value(name).parse().ok()
    }

    /// The values of counts that have defaults.
    pub fn counts<const N: usize>(self, names: [&str; N]) -> [u64; N] {
        names.map(|name| self.optional_count(name).expect("it is a count with a default"))
    }
}
