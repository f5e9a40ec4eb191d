//! Results as data: what `--json-out` writes, and what printers and comparisons read.
//!
//! Within a format, fields are only ever added. Readers ignore those that they do not know.

mod context;
mod row;
mod summary;

pub use context::{Context, Limit};
pub use row::{ConfigUsed, PeerResult, Row, Sensors, Status, Timing};
pub use summary::{GroupMean, Summary};

use serde::{Deserialize, Serialize};
use std::path::Path;
use warpsmith_runtime::{Error, Result};

/// The format that this release writes, and the newest that it reads.
pub const FORMAT: u64 = 1;

/// One run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// See [`FORMAT`].
    pub format: u64,
    /// Where and how it ran.
    pub context: Context,
    /// In the order in which they finished.
    pub rows: Vec<Row>,
}

impl Results {
    /// A run with no rows yet.
    pub fn new(context: Context) -> Self {
        Self { format: FORMAT, context, rows: Vec::new() }
    }

    /// Reads a result file. The error names the file and the cause.
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
        text.and_then(|text| warpsmith_runtime::file::parse_versioned(&text, FORMAT)).map_err(
            |cause| Error::InvalidArgument(format!("result file {}: {cause}", path.display())),
        )
    }
}
