//! The dimensions along which an operation's cases differ.

use super::notation::{canonical, parse_counts, show_count};
use crate::Distribution;
use serde::{Deserialize, Serialize};
use std::fmt;
use warpsmith_runtime::{ElementType, Error};

/// The value of one axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// A whole number.
    Count(u64),
    /// A finite number.
    Real(f64),
    /// A type's name, or a choice.
    Word(String),
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => out.write_str(&show_count(*count)),
            Self::Real(real) => write!(out, "{real}"),
            Self::Word(word) => out.write_str(word),
        }
    }
}

/// One dimension of an operation's cases. The axis `out_type` is the flag `--out-type`.
#[derive(Clone, Debug)]
pub struct Axis {
    /// Its name in result files.
    pub name: &'static str,
    /// What it means, in a few words.
    pub help: &'static str,
    /// Its value where none is given.
    pub default: &'static str,
    kind: Kind,
    words: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Count,
    Real,
    Element,
    Choice,
}

impl Axis {
    /// The value that leaves an axis out of a case.
    pub(super) const UNSET: &str = "unset";

    /// An axis of whole numbers.
    pub fn count(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { name, help, default, kind: Kind::Count, words: Vec::new() }
    }

    /// An axis of finite numbers.
    pub fn real(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { kind: Kind::Real, ..Self::count(name, default, help) }
    }

    /// An axis of element types.
    pub fn element(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { kind: Kind::Element, ..Self::count(name, default, help) }
    }

    /// An axis of a few lower-case words, of which the first is the default.
    pub fn choice(name: &'static str, words: &[&'static str], help: &'static str) -> Self {
        Self { name, help, default: words[0], kind: Kind::Choice, words: words.to_vec() }
    }

    /// An axis of whole numbers that a case has only if one is given. So an operation can gain it,
    /// and its rows still match those of older result files.
    pub fn optional_count(name: &'static str, help: &'static str) -> Self {
        Self::count(name, Self::UNSET, help).or(Self::UNSET)
    }

    /// Also takes `word`, such as `same` or `none`, which may be the default; see [`crate::Case::is`].
    pub fn or(mut self, word: &'static str) -> Self {
        self.words.push(word);
        self
    }

    /// The axis `n`, which `--size` sets and charts plot against.
    pub fn n(default: &'static str) -> Self {
        Self::count("n", default, "number of items")
    }

    /// The axis `type`.
    pub fn item_type(default: &'static str) -> Self {
        Self::element("type", default, "type of the items")
    }

    /// The axis `distribution`, which [`crate::Setup::random`] follows.
    pub fn distribution() -> Self {
        Self::choice("distribution", &Distribution::names(), "what generated inputs look like")
    }

    /// The axis `offset`, by which [`crate::Setup`] shifts every array.
    pub fn offset() -> Self {
        Self::count("offset", "0", "items from an aligned address to the start of each array")
    }

    /// Its flag, without the dashes.
    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    /// What it takes, for people.
    pub fn takes(&self) -> String {
        let kind = match self.kind {
            Kind::Count => Some("a count"),
            Kind::Real => Some("a number"),
            Kind::Element => Some("a type"),
            Kind::Choice => None,
        };
        kind.iter().chain(&self.words).copied().collect::<Vec<_>>().join(", ")
    }

    /// The values of one item of a list: several if it is a range.
    pub(crate) fn parse(&self, text: &str) -> Result<Vec<Value>, String> {
        let word = canonical(text);
        let unknown = || format!("`{}` is not one of: {}", text.trim(), self.takes());
        let value = match self.kind {
            _ if self.words.contains(&word.as_str()) => Value::Word(word),
            Kind::Count => return Ok(parse_counts(text)?.into_iter().map(Value::Count).collect()),
            Kind::Real => {
                let real = text.trim().parse().ok().filter(|real: &f64| real.is_finite());
                Value::Real(real.ok_or_else(unknown)?)
            }
            Kind::Element => {
                word.parse::<ElementType>().map_err(|error: Error| error.to_string())?;
                Value::Word(word)
            }
            Kind::Choice => return Err(unknown()),
        };
        Ok(vec![value])
    }
}
