//! The files that users keep: written whole or not at all, and read by their format number.

use serde::de::DeserializeOwned;
use std::io::{self, Write};
use std::path::Path;

/// Replaces the file at `path`, or behind a link there, in one step: readers see the old contents
/// or the new ones, and a failure leaves the old.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mut draft = draft_of(&path)?;
    draft.write_all(bytes)?;
    // A crash must not take the old contents before the new ones are on the disk.
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}

/// Fails as [`write_whole`] would, but changes nothing.
pub fn check_writable(path: &Path) -> io::Result<()> {
    draft_of(&path.canonicalize().unwrap_or_else(|_| path.into())).map(drop)
}

fn draft_of(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    // Temporary files are private by default; this one becomes an ordinary file.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    if let Ok(existing) = path.metadata() {
        if !existing.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        builder.permissions(existing.permissions());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    // The cause alone: the temporary name would only puzzle.
    builder.tempfile_in(folder.unwrap_or(Path::new("."))).map_err(|error| error.kind().into())
}

/// Reads JSON that has a `"format"` number, refusing any above `newest`.
pub fn parse_versioned<T: DeserializeOwned>(text: &str, newest: u64) -> Result<T, String> {
    #[derive(serde::Deserialize)]
    struct Header {
        format: u64,
    }
    // Some editors start a file with a byte order mark.
    let text = text.trim_start_matches('\u{feff}');
    let damaged = |error| format!("it is damaged or of another kind: {error}");
    match serde_json::from_str::<Header>(text).map_err(damaged)?.format {
        format if format > newest => {
            Err(format!("it has format {format}, and this release reads up to {newest}; upgrade"))
        }
        _ => serde_json::from_str(text).map_err(damaged),
    }
}
