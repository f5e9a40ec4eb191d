//! Tuned configs as data.

use super::{Problem, Settings};
use crate::{DeviceInfo, ElementType, Result};
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

/// Tuned configs for any number of devices and kernels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The winners.
    pub entries: Vec<Entry>,
}

/// The best config found for one kernel and problem on one GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// [`DeviceInfo::name`].
    pub gpu: String,
    /// [`DeviceInfo::architecture`].
    pub architecture: String,
    /// [`super::Config::KERNEL`].
    pub kernel: String,
    /// [`Problem::types`].
    pub types: Vec<String>,
    /// [`Problem::size_class`].
    pub size_class: u32,
    /// The winner.
    pub config: Settings,
}

impl Table {
    /// The tables that come with the library.
    pub fn shipped() -> &'static Self {
        static SHIPPED: LazyLock<Table> = LazyLock::new(Table::default);
        &SHIPPED
    }

    pub(super) fn of_user() -> Result<Option<Self>> {
        Ok(None)
    }

    /// The entries that apply, best first: this GPU before its architecture, and the very types
    /// before others of the same sizes.
    pub(super) fn matching(
        &self,
        device: &DeviceInfo,
        kernel: &str,
        problem: &Problem,
    ) -> Vec<&Entry> {
        let types = problem.types();
        let sizes = |types: &[String]| -> Vec<_> {
            types.iter().map(|name| name.parse().map(ElementType::size).ok()).collect()
        };
        let mut entries: Vec<_> = (self.entries.iter())
            .filter(|entry| entry.kernel == kernel && entry.size_class == problem.size_class)
            .filter(|entry| {
                entry.architecture == device.architecture && sizes(&entry.types) == sizes(&types)
            })
            .collect();
        entries.sort_by_key(|entry| (entry.gpu != device.name, entry.types != types));
        entries
    }
}
