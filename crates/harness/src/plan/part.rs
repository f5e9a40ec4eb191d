//! Sharing an operation's cases among several runs.

use crate::Case;
use std::collections::HashMap;

/// Cases that differ only in these mostly run the same kernels, and so stay together.
const DATA_AXES: [&str; 3] = ["n", "offset", "distribution"];

/// One of several parts, written `2/3`. They take an operation's variants in turn.
///
/// ```
/// use warpsmith_harness::{Axis, Description, Part};
///
/// let description = Description::new("op", "").axes([Axis::n("1"), Axis::item_type("u8")]);
/// let mut cases = description.sweep("n=1,2 type=u8,u16,u32")?;
/// cases.retain("2/2".parse::<Part>().unwrap().sieve());
/// assert!(cases.len() == 2 && cases.iter().all(|case| case.is("type", "u16")));
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Part {
    number: usize,
    count: usize,
}

impl Part {
    /// Says of each of one operation's cases, in order, whether it is in this part.
    pub fn sieve(self) -> impl FnMut(&Case) -> bool {
        let mut variants = HashMap::new();
        move |case| {
            let mut variant = case.clone();
            variant.0.retain(|(axis, _)| !DATA_AXES.contains(&axis.as_str()));
            let next = variants.len();
            *variants.entry(variant.to_string()).or_insert(next) % self.count + 1 == self.number
        }
    }
}

impl std::str::FromStr for Part {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |(number, count): (&str, &str)| {
            Some(Self { number: number.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let part = text.split_once('/').and_then(read);
        part.filter(|part| (1..=part.count).contains(&part.number)).ok_or("write one such as 2/3")
    }
}
