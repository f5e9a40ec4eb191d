//! The arguments that describe a problem or a kernel, and how their values are written.

use crate::profiler::kernels::Tensor;
use warpsmith::ElementType;
use warpsmith_harness::{Law, MAX_CASES, Recipe, parse_count, parse_counts};

/// The library takes no longer side, and no greater stride or number of parts.
const MOST: u64 = i32::MAX as u64;

/// A flag that takes a list, and a column of the results.
pub struct Argument {
    /// The column's name and then its aliases, between bars.
    names: &'static str,
    kind: Kind,
    /// If empty, it follows from the other arguments or from the kernel.
    pub default: &'static str,
    pub help: &'static str,
    /// The one of the two profilers that has it, unless both do.
    pub brand: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// From this number up.
    Count(u64),
    Real,
    Tensor,
    /// Each with its aliases.
    Words(&'static [&'static str]),
}

const SWITCH: Kind = Kind::Words(&["false|0", "true|1"]);

type Text = &'static str;

impl Argument {
    const fn new(names: Text, kind: Kind, default: Text, help: Text) -> Self {
        Self { names, kind, default, help, brand: None }
    }

    pub const fn count(names: Text, default: Text, help: Text) -> Self {
        Self::new(names, Kind::Count(0), default, help)
    }

    pub const fn positive(names: Text, default: Text, help: Text) -> Self {
        Self::new(names, Kind::Count(1), default, help)
    }

    pub const fn real(names: Text, default: Text, help: Text) -> Self {
        Self::new(names, Kind::Real, default, help)
    }

    pub const fn tensor(names: Text, help: Text) -> Self {
        Self::new(names, Kind::Tensor, "", help)
    }

    pub const fn words(names: Text, default: Text, words: &'static [Text], help: Text) -> Self {
        Self::new(names, Kind::Words(words), default, help)
    }

    pub const fn switch(names: Text, help: Text) -> Self {
        Self::new(names, SWITCH, "false", help)
    }

    pub const fn only_in(self, brand: Text) -> Self {
        Self { brand: Some(brand), ..self }
    }

    pub fn name(&self) -> Text {
        first_of(self.names)
    }

    /// All that it may be called, its name first.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        self.names.split('|').flat_map(|name| [name.to_owned(), name.replace('_', "-")])
    }

    pub fn is_count(&self) -> bool {
        matches!(self.kind, Kind::Count(_))
    }

    pub fn is_real(&self) -> bool {
        self.kind == Kind::Real
    }

    pub fn is_switch(&self) -> bool {
        self.kind == SWITCH
    }

    /// What it takes, for `--help`.
    pub fn takes(&self) -> String {
        match self.kind {
            Kind::Count(_) => "COUNTS".into(),
            Kind::Real => "NUMBERS".into(),
            Kind::Tensor => "TYPE[:LAYOUT]".into(),
            Kind::Words(words) => Vec::from_iter(words.iter().copied().map(first_of)).join("|"),
        }
    }

    /// The values of a list, as the results spell them.
    pub fn parse(&self, list: &str, seed: u64) -> Result<Vec<String>, String> {
        // Each item of each argument draws numbers of its own.
        let seed = self.name().bytes().fold(seed, |seed, byte| seed.rotate_left(7) ^ byte as u64);
        let mut values = Vec::new();
        for (item, number) in list.to_lowercase().split(',').zip(0u64..) {
            values.extend(self.parse_item(item.trim(), seed ^ number << 32)?);
            if values.len() > MAX_CASES {
                return Err(format!("the list has more than the limit of {MAX_CASES} values"));
            }
        }
        Ok(values)
    }

    fn parse_item(&self, item: &str, seed: u64) -> Result<Vec<String>, String> {
        let value = match self.kind {
            Kind::Count(least) => {
                let is_random = item.starts_with("rand");
                let counts = if is_random { draw(item, seed) } else { parse_counts(item) }?;
                return match counts.iter().find(|count| !(least..=MOST).contains(count)) {
                    Some(count) => Err(format!("{count} is not from {least} to {MOST}")),
                    None => Ok(counts.iter().map(u64::to_string).collect()),
                };
            }
            Kind::Real => parse_real(item)?.to_string(),
            Kind::Tensor => Tensor::parse(item)?.to_string(),
            Kind::Words(words) => {
                let found = words.iter().find(|word| word.split('|').any(|own| own == item));
                first_of(found.ok_or(format!("`{item}` is not one of {}", self.takes()))?).into()
            }
        };
        Ok(vec![value])
    }
}

fn first_of(names: Text) -> Text {
    names.split_once('|').map_or(names, |(first, _)| first)
}

pub fn parse_real(text: &str) -> Result<f64, String> {
    let real = text.trim().parse().ok().filter(|real: &f64| real.is_finite());
    real.ok_or_else(|| format!("`{}` is not a finite number", text.trim()))
}

/// The counts of `rand:min:max:count[:multiple]`, or of `randlg2`, whose logarithms are even.
fn draw(item: &str, seed: u64) -> Result<Vec<u64>, String> {
    let malformed =
        || format!("`{item}` is not rand:min:max:count[:multiple], nor that of randlg2");
    let (mode, numbers) = item.split_once(':').ok_or_else(malformed)?;
    let numbers = numbers.split(':').map(parse_count).collect::<Result<Vec<_>, _>>()?;
    let (min, max, count, multiple) = match (mode, &numbers[..]) {
        ("rand" | "randlg2", &[min, max, count]) => (min, max, count, 1),
        ("rand" | "randlg2", &[min, max, count, multiple @ (1..)]) => (min, max, count, multiple),
        _ => return Err(malformed()),
    };
    let (first, last) = (min.div_ceil(multiple), max / multiple);
    if first > last || !(1..=MAX_CASES as u64).contains(&count) {
        return Err(format!("`{item}` needs a value from min to max, and 1 to {MAX_CASES} draws"));
    }
    let shares = Recipe::of(Law::Uniform(0.0, 1.0));
    let shares = shares.generate(ElementType::F64, &[count as usize], seed);
    let shares = shares.map_err(|error| error.to_string())?;
    let (start, end) = (first as f64, last as f64 + 1.0);
    let steps = |share: f64| match mode {
        "rand" => start + share * (end - start),
        _ => start.max(1.0) * (end / start.max(1.0)).powf(share),
    };
    let value = |index| (steps(shares.float(index)) as u64).clamp(first, last) * multiple;
    Ok((0..shares.len()).map(value).collect())
}
