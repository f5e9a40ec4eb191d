//! One point of an operation's axes.

use super::Value;
use serde::{Deserialize, Serialize};
use std::fmt;
use warpsmith_runtime::{ElementType, Error, Result};

/// A value for each axis of an operation. It prints as `n=2^20 type=u32`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Case(pub(crate) Vec<(String, Value)>);

impl Case {
    /// The axes' names and values, in order.
    pub fn values(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The value of an axis, if there is one of that name.
    pub fn get(&self, axis: &str) -> Option<&Value> {
        self.values().find(|(name, _)| *name == axis).map(|(_, value)| value)
    }

    /// Whether the axis has that word as its value.
    pub fn is(&self, axis: &str, word: &str) -> bool {
        self.word(axis).is_ok_and(|value| value == word)
    }

    /// The value of an [`Axis::count`](super::Axis::count).
    pub fn count(&self, axis: &str) -> Result<usize> {
        match self.get(axis) {
            Some(&Value::Count(count)) => Ok(count as usize),
            _ => Err(self.lacks("count", axis)),
        }
    }

    /// The value of an [`Axis::real`](super::Axis::real).
    pub fn real(&self, axis: &str) -> Result<f64> {
        match self.get(axis) {
            Some(&Value::Real(real)) => Ok(real),
            _ => Err(self.lacks("number", axis)),
        }
    }

    /// The value of an [`Axis::choice`](super::Axis::choice).
    pub fn word(&self, axis: &str) -> Result<&str> {
        match self.get(axis) {
            Some(Value::Word(word)) => Ok(word),
            _ => Err(self.lacks("word", axis)),
        }
    }

    /// The value of an [`Axis::element`](super::Axis::element).
    pub fn element(&self, axis: &str) -> Result<ElementType> {
        self.word(axis)?.parse()
    }

    fn lacks(&self, kind: &str, axis: &str) -> Error {
        Error::InvalidArgument(format!("the case `{self}` has no {kind} for `{axis}`"))
    }
}

impl<'a> FromIterator<(&'a str, Value)> for Case {
    fn from_iter<I: IntoIterator<Item = (&'a str, Value)>>(values: I) -> Self {
        Self(values.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.values().map(|(name, value)| format!("{name}={value}")).collect();
        out.write_str(&words.join(" "))
    }
}

impl Serialize for Case {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.values())
    }
}

impl<'de> Deserialize<'de> for Case {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = serde_json::Map::deserialize(deserializer)?.into_iter();
        let values = fields.map(|(name, value)| Ok((name, serde_json::from_value(value)?)));
        values.collect::<serde_json::Result<_>>().map(Self).map_err(serde::de::Error::custom)
    }
}
