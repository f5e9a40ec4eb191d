//! The look-up itself, remembered per kernel and problem.

use super::{Config, Problem, Settings, Table};
use crate::{Capabilities, Device, Error, Result};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::any::{Any, TypeId};
use std::sync::Arc;

/// Each new shape of a matrix is a new problem, so a long-lived process would never stop growing.
const MOST_REMEMBERED: usize = 4096;

/// Where a config came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// [`Device::with_config`].
    Forced,
    /// The user's tuning file.
    User,
    /// A table that ships with the library.
    Shipped,
    /// [`Config::generic`].
    Generic,
}

/// One look-up, as [`Device::observe`] reports it.
#[derive(Clone, Debug)]
pub struct Choice {
    /// [`Config::KERNEL`].
    pub kernel: &'static str,
    /// What was asked.
    pub problem: Problem,
    /// What was chosen.
    pub config: Settings,
    /// Where it came from.
    pub source: Source,
    capabilities: Capabilities,
    candidates: fn(&Capabilities, &Problem) -> Vec<Settings>,
    check: fn(&Settings, &Capabilities, &Problem) -> Result<(), String>,
}

impl Choice {
    /// The legal configs that a tuner should try in its place.
    pub fn candidates(&self) -> Vec<Settings> {
        let mut candidates = (self.candidates)(&self.capabilities, &self.problem);
        candidates.retain(|candidate| self.check(candidate).is_ok());
        candidates
    }

    /// Why a whole config could not take its place, if it could not.
    pub fn check(&self, config: &Settings) -> Result<(), String> {
        (self.check)(config, &self.capabilities, &self.problem)
    }
}

#[derive(Default)]
pub(crate) struct Chooser {
    forced: Vec<(Option<String>, Settings)>,
    user: Option<Arc<Table>>,
    shipped: Option<&'static Table>,
    memory: RwLock<Memory>,
}

#[derive(Default)]
struct Memory {
    configs: FxHashMap<(TypeId, Problem), Box<dyn Any + Send + Sync>>,
    choices: Vec<Choice>,
}

impl Chooser {
    pub fn from_environment() -> Result<Self> {
        Ok(Self {
            user: Table::of_user()?.map(Arc::new),
            shipped: Some(Table::shipped()),
            ..Self::default()
        })
    }

    /// The same rules, with nothing looked up yet.
    pub fn afresh(&self) -> Self {
        Self {
            forced: self.forced.clone(),
            user: self.user.clone(),
            shipped: self.shipped,
            memory: RwLock::default(),
        }
    }

    pub fn forcing(&self, kernel: Option<&str>, settings: Settings) -> Self {
        let mut chooser = self.afresh();
        chooser.forced.push((kernel.map(String::from), settings));
        chooser
    }

    pub fn with_user_table(&self, table: Table) -> Self {
        Self { user: Some(Arc::new(table)), ..self.afresh() }
    }

    pub fn choices(&self) -> Vec<Choice> {
        self.memory.read().choices.clone()
    }

    pub fn choose<C: Config>(&self, device: &Device, problem: Problem) -> Result<C> {
        let key = (TypeId::of::<C>(), problem);
        if let Some(config) =
            self.memory.read().configs.get(&key).and_then(|config| config.downcast_ref())
        {
            return Ok(*config);
        }
        let capabilities = *device.capabilities();
        let mut choice = Choice {
            kernel: C::KERNEL,
            problem,
            config: settings(&C::generic(&capabilities, &problem)),
            source: Source::Generic,
            capabilities,
            candidates: |device, problem| {
                C::candidates(device, problem).iter().map(settings).collect()
            },
            check: |config, device, problem| parse::<C>(config)?.check(device, problem),
        };
        self.improve(&mut choice, device)?;
        let config = parse::<C>(&choice.config).map_err(Error::InvalidArgument)?;
        let mut memory = self.memory.write();
        if memory.choices.len() == MOST_REMEMBERED {
            *memory = Memory::default();
        }
        memory.configs.insert(key, Box::new(config));
        memory.choices.push(choice);
        Ok(config)
    }

    /// Replaces the generic config by what the tables and the user say.
    fn improve(&self, choice: &mut Choice, device: &Device) -> Result {
        let tables = [(self.user.as_deref(), Source::User), (self.shipped, Source::Shipped)];
        let tuned = tables.into_iter().find_map(|(table, source)| {
            let entries = table?.matching(device.info(), choice.kernel, &choice.problem);
            // Fields that a kernel gained since the entry was written keep their generic value.
            let mut configs =
                entries.into_iter().map(|entry| overlay(&choice.config, &entry.config));
            configs.find(|config| choice.check(config).is_ok()).map(|config| (config, source))
        });
        if let Some(tuned) = tuned {
            (choice.config, choice.source) = tuned;
        }
        for (kernel, settings) in &self.forced {
            let unknown = settings.keys().find(|field| !choice.config.contains_key(*field));
            match (kernel.as_deref(), unknown) {
                (Some(kernel), Some(field)) if kernel == choice.kernel => {
                    return Err(Error::InvalidArgument(format!(
                        "the config of {kernel} has no field `{field}`"
                    )));
                }
                (kernel, None) if kernel.is_none_or(|kernel| kernel == choice.kernel) => {
                    (choice.config, choice.source) =
                        (overlay(&choice.config, settings), Source::Forced);
                }
                _ => {}
            }
        }
        choice.check(&choice.config).map_err(|why| {
            let message = format!(
                "{} cannot run with {}: {why}",
                choice.kernel,
                serde_json::Value::from(choice.config.clone())
            );
            if choice.source == Source::Forced {
                Error::InvalidArgument(message)
            } else {
                Error::Unsupported(message)
            }
        })
    }
}

/// `base`, with the values of `changes` for the fields that both have.
fn overlay(base: &Settings, changes: &Settings) -> Settings {
    base.iter()
        .map(|(field, value)| (field.clone(), changes.get(field).unwrap_or(value).clone()))
        .collect()
}

fn settings<C: Config>(config: &C) -> Settings {
    match serde_json::to_value(config) {
        Ok(serde_json::Value::Object(fields)) => fields,
        _ => panic!("the config of {} must be a struct with named fields", C::KERNEL),
    }
}

fn parse<C: Config>(settings: &Settings) -> Result<C, String> {
    serde_json::from_value(settings.clone().into()).map_err(|error| error.to_string())
}
