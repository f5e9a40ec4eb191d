//! Tuned configs as data, and the file that holds them.

use super::{Problem, Settings};
use crate::{DeviceInfo, ElementType, Error, Result, file};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::{fs, io, sync::LazyLock};

/// The format that this release writes, and the newest that it reads.
const FORMAT: u64 = 1;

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
    /// The case on which it won. Only people read this.
    pub case: Option<String>,
    /// The time of that case's whole call.
    pub time_us: Option<f64>,
}

impl Entry {
    /// An entry that makes `config` the choice for a kernel and problem on that device.
    pub fn new(device: &DeviceInfo, kernel: &str, problem: &Problem, config: Settings) -> Self {
        Self {
            gpu: device.name.clone(),
            architecture: device.architecture.clone(),
            kernel: kernel.into(),
            types: problem.types(),
            size_class: problem.size_class,
            config,
            case: None,
            time_us: None,
        }
    }

    /// What a table has at most one entry for.
    fn key(&self) -> (&str, &str, &str, &[String], u32) {
        (&self.architecture, &self.gpu, &self.kernel, &self.types, self.size_class)
    }
}

impl Table {
    /// The tables that come with the library.
    pub fn shipped() -> &'static Self {
        static SHIPPED: LazyLock<Table> = LazyLock::new(|| {
            file::parse_versioned(include_str!("shipped.json"), FORMAT).expect("a test reads it")
        });
        &SHIPPED
    }

    /// The user's tuning file: `WARPSMITH_TUNING`, else `warpsmith/tuning.json` in their config folder.
    pub fn user_path() -> Option<PathBuf> {
        let named = std::env::var_os("WARPSMITH_TUNING").filter(|path| !path.is_empty());
        named.map(PathBuf::from).or_else(|| Some(dirs::config_dir()?.join("warpsmith/tuning.json")))
    }

    /// What the user's tuning file holds, if they can have one.
    pub fn of_user() -> Result<Option<Self>> {
        Self::user_path().map(|path| Self::load(&path)).transpose()
    }

    /// Reads a tuning file. One that is absent or blank has no entries; one that is damaged, or of a
    /// newer format, is an [`Error::TuningFile`].
    pub fn load(path: &Path) -> Result<Self> {
        use io::ErrorKind::{NotADirectory, NotFound};
        match fs::read_to_string(path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Self::default()),
            Err(error) => Err(unusable(path, error)),
            Ok(text) if text.trim().is_empty() => Ok(Self::default()),
            Ok(text) => file::parse_versioned(&text, FORMAT).map_err(|cause| unusable(path, cause)),
        }
    }

    /// Adds an entry, in place of any for the same GPU, kernel and problem.
    pub fn insert(&mut self, entry: Entry) {
        self.entries.retain(|known| known.key() != entry.key());
        self.entries.push(entry);
    }

    /// [Inserts](Self::insert) these entries into a tuning file, which is made if it is absent.
    ///
    /// Processes take turns through a lock on `FILE.lock`, and the file is replaced in one step, so
    /// none loses another's entries. A file that cannot be [loaded](Self::load) is left as it is.
    pub fn merge_into(&self, path: &Path) -> Result {
        let _turn = lock(path).map_err(|error| unusable(path, error))?;
        let mut merged = Self::load(path)?;
        self.entries.iter().for_each(|entry| merged.insert(entry.clone()));
        merged.entries.sort_by(|first, second| first.key().cmp(&second.key()));
        file::write_whole(path, merged.text().as_bytes()).map_err(|error| unusable(path, error))
    }

    /// An entry to a line, so that a change reads well as a diff.
    fn text(&self) -> String {
        let lines = self.entries.iter().map(|entry| format!("\n    {}", serde_json::json!(entry)));
        let entries = lines.collect::<Vec<_>>().join(",");
        format!("{{\n  \"format\": {FORMAT},\n  \"entries\": [{entries}\n  ]\n}}\n")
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

/// The file itself cannot carry the lock, as it is replaced.
fn lock(path: &Path) -> io::Result<fs::File> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let lock =
        fs::File::options().create(true).append(true).open(path.with_added_extension("lock"))?;
    lock.lock().map(|()| lock)
}

fn unusable(path: &Path, cause: impl ToString) -> Error {
    Error::TuningFile { path: path.into(), cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release wrote it. Later ones must go on reading it.
    const FORMAT_1: &str = r#"{"format": 1, "entries": [{"gpu": "G", "architecture": "sm_90",
        "kernel": "scan", "types": ["u32"], "size_class": 10, "config": {"threads_per_block": 64}}]}"#;

    fn one_entry(size_class: u32, time_us: f64) -> Table {
        let mut table: Table = file::parse_versioned(FORMAT_1, FORMAT).unwrap();
        (table.entries[0].size_class, table.entries[0].time_us) = (size_class, Some(time_us));
        table
    }

    #[test]
    fn the_shipped_table_has_known_types_and_no_entry_twice() {
        let (shipped, mut distinct) = (Table::shipped(), Table::default());
        shipped.entries.iter().for_each(|entry| distinct.insert(entry.clone()));
        assert_eq!(&distinct, shipped);
        let mut types = shipped.entries.iter().flat_map(|entry| &entry.types);
        assert!(types.all(|name| name.parse::<ElementType>().is_ok()));
    }

    #[test]
    fn concurrent_merges_lose_nothing_and_a_later_one_replaces_its_entry() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("new/tuning.json");
        std::thread::scope(|scope| {
            for size_class in 0..16 {
                scope.spawn(move || one_entry(size_class, 9.0).merge_into(path).unwrap());
            }
        });
        one_entry(3, 1.0).merge_into(path).unwrap();
        let entries = Table::load(path).unwrap().entries;
        assert!(entries.iter().map(|entry| entry.size_class).eq(0..16));
        assert_eq!(entries[3].time_us, Some(1.0));
    }

    #[test]
    fn a_damaged_or_newer_file_is_named_and_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("mine.json");
        for (text, cause) in [
            (&FORMAT_1[..40], "damaged"),
            (r#"{"format": 1, "rows": []}"#, "missing field `entries`"),
            (r#"{"format": 2, "entries": 0}"#, "has format 2"),
        ] {
            fs::write(&path, text).unwrap();
            let error = one_entry(10, 1.0).merge_into(&path).unwrap_err().to_string();
            assert!(error.contains("mine.json") && error.contains(cause), "{error}");
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }
}
