//! Choosing each kernel's config.
//!
//! The first of these that is legal wins: a config [forced](Device::with_config) on the device;
//! the user's tuning file; the shipped table for this GPU, then for its architecture; the kernel's
//! own [generic](Config::generic) one.

mod chooser;
mod table;

pub(crate) use chooser::Chooser;
pub use chooser::{Choice, Source};
pub use table::{Entry, Table};

use crate::{Capabilities, Device, ElementType, Result};
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;

/// A config as data: its fields by name.
pub type Settings = serde_json::Map<String, serde_json::Value>;

/// The tunable choices of one kernel.
///
/// ```
/// use warpsmith_runtime::tuning::{Config, Problem};
/// use warpsmith_runtime::{Capabilities, Device, ElementType};
///
/// #[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
/// struct Saxpy { threads_per_block: u32 }
///
/// impl Config for Saxpy {
///     const KERNEL: &str = "saxpy";
///     fn generic(_: &Capabilities, _: &Problem) -> Self {
///         Self { threads_per_block: 128 }
///     }
///     fn candidates(_: &Capabilities, _: &Problem) -> Vec<Self> {
///         [64, 128, 256].map(|threads_per_block| Self { threads_per_block }).into()
///     }
///     fn check(&self, device: &Capabilities, _: &Problem) -> Result<(), String> {
///         let fits = self.threads_per_block <= device.max_threads_per_block;
///         fits.then_some(()).ok_or("the block is too large".into())
///     }
/// }
///
/// let config: Saxpy = Device::new()?.config(Problem::new(ElementType::F32, None, 1000))?;
/// assert_eq!(config.threads_per_block, 128);
/// # Ok::<(), warpsmith_runtime::Error>(())
/// ```
pub trait Config: Copy + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The kernel's name in tuning files.
    const KERNEL: &'static str;

    /// A sound choice for a device that was never tuned.
    fn generic(device: &Capabilities, problem: &Problem) -> Self;

    /// What a tuner should try. Those that fail [`check`](Self::check) are left out for it.
    fn candidates(device: &Capabilities, problem: &Problem) -> Vec<Self>;

    /// Why this config cannot run, if it cannot.
    fn check(&self, device: &Capabilities, problem: &Problem) -> Result<(), String>;
}

/// What a config is chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    /// The type of the items or keys.
    pub element: ElementType,
    /// The other type that matters, if any: of the output, or of the values.
    pub second: Option<ElementType>,
    /// What tuning files tell problems apart by. For a length, it is the even `k` for which `2^k` is
    /// within a factor of two of it, from 10 to 26.
    pub size_class: u32,
    /// What else a kernel's generic config depends on, such as the sides of its matrices.
    pub shape: [u32; 8],
}

impl Problem {
    /// The problem of `len` items.
    pub fn new(element: ElementType, second: Option<ElementType>, len: usize) -> Self {
        let size_class = len.max(1).ilog2().next_multiple_of(2).clamp(10, 26);
        Self { element, second, size_class, shape: [0; 8] }
    }

    /// The names of its one or two types.
    pub fn types(&self) -> Vec<String> {
        [Some(self.element), self.second].iter().flatten().map(ElementType::to_string).collect()
    }
}

impl Device {
    /// The config to run a kernel with; see the [module](self).
    pub fn config<C: Config>(&self, problem: Problem) -> Result<C> {
        self.chooser.choose(self, problem)
    }

    /// The same stream, with `settings` laid over the config of `kernel`, or of every kernel that
    /// has all those fields. A call fails if that makes its config illegal.
    pub fn with_config(&self, kernel: Option<&str>, settings: Settings) -> Self {
        self.with_chooser(self.chooser.forcing(kernel, settings))
    }

    /// The same stream, with `table` in place of the user's tuning file.
    pub fn with_tuning(&self, table: Table) -> Self {
        self.with_chooser(self.chooser.with_user_table(table))
    }

    /// The same stream, with no table and nothing forced: every kernel gets its generic config.
    pub fn untuned(&self) -> Self {
        self.with_chooser(Chooser::default())
    }

    /// Runs `calls` on the same stream, and also returns the configs that they chose, in order.
    pub fn observe<T>(&self, calls: impl FnOnce(&Device) -> T) -> (T, Vec<Choice>) {
        let observed = self.with_chooser(self.chooser.afresh());
        (calls(&observed), observed.chooser.choices())
    }

    fn with_chooser(&self, chooser: Chooser) -> Self {
        let mut device = self.clone();
        device.chooser = Arc::new(chooser);
        device
    }
}
