//! The ways in which one case can be run.

use crate::suite::notation::{MAX_CASES, canonical, parse_count};
use serde_json::Value;
use warpsmith_runtime::tuning::{Choice, Settings};
use warpsmith_runtime::{Device, Error, Result, require};

/// One way to run a case; each gives a row.
///
/// ```
/// let fields = [("scan.threads_per_block".into(), 256.into())].into_iter().collect();
/// let variant = warpsmith_harness::Variant::Forced(fields);
/// assert_eq!(variant.name().unwrap(), "scan.threads_per_block=256");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Variant {
    /// As the library would by itself.
    Automatic,
    /// With every kernel's generic config.
    Naive,
    /// With the algorithms that never make one block wait for another.
    WithoutForwardProgress,
    /// With these values for `field` or `kernel.field`.
    Forced(Settings),
}

/// Config fields, as `field` or `kernel.field`, and the values to try for each.
#[derive(Clone, Debug, Default)]
pub struct Grid(Vec<(String, Vec<Value>)>);

impl Variant {
    /// What rows call it, unless it is the automatic one.
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Automatic => None,
            Self::Naive => Some("naive".into()),
            Self::WithoutForwardProgress => Some("no forward progress".into()),
            Self::Forced(fields) => Some(crate::print::settings(fields)),
        }
    }

    /// The twin of `device` that runs calls in this way.
    pub fn apply(&self, device: &Device) -> Device {
        match self {
            Self::Automatic => device.clone(),
            Self::Naive => device.untuned(),
            Self::WithoutForwardProgress => device.without_forward_progress(),
            Self::Forced(fields) => by_kernel(fields)
                .fold(device.clone(), |device, (kernel, settings)| {
                    device.with_config(kernel, settings)
                }),
        }
    }

    /// Fails if a call made these choices without heeding all that was forced.
    pub(crate) fn check_heeded(&self, choices: &[Choice]) -> Result {
        let Self::Forced(fields) = self else { return Ok(()) };
        for (kernel, settings) in by_kernel(fields) {
            let heeds = |choice: &Choice| {
                kernel.is_none_or(|kernel| kernel == choice.kernel)
                    && settings.keys().all(|field| choice.config.contains_key(field))
            };
            let ran: Vec<_> = choices
                .iter()
                .map(|choice| format!("{}({})", choice.kernel, names(&choice.config)))
                .collect();
            let (kernel, fields, ran) =
                (kernel.unwrap_or("kernel"), names(&settings), ran.join(" "));
            require!(
                choices.iter().any(heeds),
                "the case runs no {kernel} with {fields}, only: {ran}"
            );
        }
        Ok(())
    }
}

fn names(settings: &Settings) -> String {
    settings.keys().cloned().collect::<Vec<_>>().join(",")
}

/// The settings for every kernel, then those for each named one.
fn by_kernel(fields: &Settings) -> impl Iterator<Item = (Option<&str>, Settings)> {
    let mut kernels = std::collections::BTreeMap::<_, Settings>::new();
    for (name, value) in fields {
        let (kernel, field) = split(name);
        kernels.entry(kernel).or_default().insert(field.into(), value.clone());
    }
    kernels.into_iter()
}

fn split(name: &str) -> (Option<&str>, &str) {
    name.split_once('.').map_or((None, name), |(kernel, field)| (Some(kernel), field))
}

fn applies(name: &str, choice: &Choice) -> bool {
    let (kernel, field) = split(name);
    kernel.is_none_or(|kernel| kernel == choice.kernel) && choice.config.contains_key(field)
}

impl Grid {
    /// Reads `a=1/2,kernel.b=x,y`: values are separated by slashes or by commas.
    pub fn parse(text: &str) -> Result<Self> {
        let mut fields: Vec<(String, Vec<Value>)> = Vec::new();
        for item in text.split([',', '/']) {
            let value = item.split_once('=').map_or(item, |(name, value)| {
                fields.push((canonical(name), Vec::new()));
                value
            });
            let field =
                fields.last_mut().filter(|(name, _)| !name.is_empty() && !value.trim().is_empty());
            let malformed =
                || Error::InvalidArgument(format!("`{text}` is not a list of field=value"));
            field.ok_or_else(malformed)?.1.push(parse_value(value.trim()));
        }
        let count = fields.iter().fold(1usize, |count, (_, list)| count.saturating_mul(list.len()));
        require!(count <= MAX_CASES, "{count} configs pass the limit of {MAX_CASES}");
        Ok(Self(fields))
    }

    /// The fields that apply to the kernel of `choice`, without its name.
    pub fn for_kernel(&self, choice: &Choice) -> Self {
        let own = self.0.iter().filter(|(name, _)| applies(name, choice));
        Self(own.map(|(name, values)| (split(name).1.into(), values.clone())).collect())
    }

    /// A field that applies to none of these choices.
    pub fn stray_field(&self, choices: &[Choice]) -> Option<&str> {
        let mut names = self.0.iter().map(|(name, _)| name.as_str());
        names.find(|name| !choices.iter().any(|choice| applies(name, choice)))
    }

    /// Every combination of the values.
    pub fn combinations(&self) -> Vec<Settings> {
        self.0.iter().fold(vec![Settings::new()], |partial, (name, values)| {
            let extended = partial.iter().flat_map(|settings| {
                values.iter().map(|value| {
                    let mut settings = settings.clone();
                    settings.insert(name.clone(), value.clone());
                    settings
                })
            });
            extended.collect()
        })
    }
}

fn parse_value(text: &str) -> Value {
    let literal = serde_json::from_str(&text.to_lowercase()).ok();
    literal.or_else(|| parse_count(text).ok().map(Value::from)).unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_is_the_product_of_its_lists() {
        let grid = Grid::parse(" Threads=64/2^7, scan.order=Fast,true").unwrap();
        let configs: Vec<_> = grid.combinations().iter().map(crate::print::settings).collect();
        let expected = [
            "64,scan.order=Fast",
            "64,scan.order=true",
            "128,scan.order=Fast",
            "128,scan.order=true",
        ];
        assert_eq!(configs, expected.map(|rest| format!("threads={rest}")));
    }

    #[test]
    fn refuses_a_value_without_a_field_and_a_field_without_a_value() {
        for text in ["", "64", "threads=", "=64", "threads=64,,"] {
            assert!(Grid::parse(text).is_err(), "{text}");
        }
    }
}
