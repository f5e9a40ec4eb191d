//! Finding operations by name, alias or glob.

use super::Operation;
use crate::suite::notation::canonical;
use warpsmith_runtime::{Error, Result, require};

/// An operation, and the axis values that the name it was found by stands for.
pub struct Chosen<'a> {
    pub operation: &'a Operation,
    pub sweep: &'static str,
    /// See [`crate::Alias::cases`].
    pub cases: &'a [String],
}

/// What each name matches, in order; without names, every operation.
pub fn choose<'a>(operations: &'a [Operation], names: &[String]) -> Result<Vec<Chosen<'a>>> {
    if names.is_empty() {
        return Ok(operations
            .iter()
            .map(|operation| Chosen { operation, sweep: "", cases: &[] })
            .collect());
    }
    let mut chosen = Vec::new();
    for name in names {
        let glob = globset::Glob::new(&canonical(name));
        let glob =
            glob.map_err(|error| Error::InvalidArgument(error.to_string()))?.compile_matcher();
        let matches = |known: &str| {
            let short = known.strip_prefix("device_").unwrap_or(known);
            [known, short, &format!("device_{short}")].iter().any(|form| glob.is_match(form))
        };
        let before = chosen.len();
        for operation in operations {
            let aliases = operation.description.aliases.iter();
            if matches(operation.description.name) {
                chosen.push(Chosen { operation, sweep: "", cases: &[] });
            } else {
                let aliases = aliases.filter(|alias| matches(alias.name));
                chosen.extend(aliases.map(|alias| Chosen {
                    operation,
                    sweep: alias.sweep,
                    cases: &alias.cases,
                }));
            }
        }
        let known: Vec<_> = operations.iter().map(|operation| operation.description.name).collect();
        require!(
            chosen.len() > before,
            "no operation matches `{name}`; choose from {}",
            known.join(", ")
        );
    }
    Ok(chosen)
}
