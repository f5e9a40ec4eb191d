//! `--dist`: what the inputs hold.

use super::argument::parse_real;
use std::collections::BTreeMap;
use warpsmith_harness::{Law, Recipe};

/// A recipe for each of the suites' inputs.
#[derive(Clone)]
pub struct Distribution(pub Vec<(&'static str, Recipe)>);

impl Distribution {
    /// Reads such as `uniform,min:-1,max:1,scale:-1`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase();
        let mut items = text.split(',').map(str::trim);
        let name = items.next().unwrap_or_default();
        let parameters = items.map(|item| {
            let (key, value) = item.split_once(':').ok_or(format!("`{item}` is not name:value"))?;
            Ok((key.trim(), parse_real(value)?))
        });
        let mut parameters = parameters.collect::<Result<BTreeMap<_, _>, String>>()?;
        let mut take = |key: &str, default: f64| parameters.remove(key).unwrap_or(default);

        let law = match name {
            "uniform" => Law::Uniform(take("min", -4.0), take("max", 4.0)),
            "gaussian" => Law::Gaussian(take("mean", 0.0), take("stddev", 4.0)),
            "sequential" => Law::Sequential(take("start", 0.0), take("delta", 1.0)),
            "identity" => Law::Identity,
            _ => return Err(format!("`{name}` is not uniform, gaussian, sequential or identity")),
        };
        let scale = take("scale", if matches!(law, Law::Sequential(..)) { -1.0 } else { 0.0 });
        let shares = ["a", "b", "c"].map(|input| (input, take(&format!("pnz{input}"), 1.0)));

        if let Some(key) = parameters.keys().next() {
            return Err(format!("{name} has no parameter `{key}`"));
        }
        let rules = [
            (matches!(law, Law::Uniform(min, max) if min > max), "min is above max"),
            (matches!(law, Law::Gaussian(_, deviation) if deviation < 0.0), "stddev is negative"),
            (scale.fract() != 0.0 || scale > 64.0, "scale is a whole number, up to 64"),
            (shares.iter().any(|own| !(0.0..=1.0).contains(&own.1)), "pnz is from 0 to 1"),
        ];
        if let Some((_, rule)) = rules.into_iter().find(|(is_broken, _)| *is_broken) {
            return Err(rule.into());
        }
        let fraction_bits = (scale >= 0.0).then_some(scale as u8);
        let recipe = |(input, kept_share)| (input, Recipe { law, fraction_bits, kept_share });
        Ok(Self(shares.map(recipe).into()))
    }
}
