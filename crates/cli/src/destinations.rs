//! Output files that appear whole and together, or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use warpsmith::{Error, Result, require};

/// Paths that were found to be writable and distinct.
pub struct Destinations(Vec<PathBuf>);

impl Destinations {
    /// Checks the paths before any work is done for them. Links are followed, not replaced.
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let mut targets = Vec::new();
        for path in paths {
            let target = resolve(path).map_err(|error| unwritable(path, error))?;
            let is_new = is_stream(&target) || !targets.contains(&target);
            require!(is_new, "{} is named as two outputs", path.display());
            targets.push(target);
        }
        Ok(Self(targets))
    }

    /// Has `fill` write each file by its number, beside its place, then moves them all there.
    pub fn write(&self, fill: impl Fn(usize, &File) -> io::Result<()>) -> Result {
        let mut staged = Vec::new();
        for (number, target) in self.0.iter().enumerate() {
            let written = Staged::write(target, |file| fill(number, file));
            staged.extend(written.map_err(|error| unwritable(target, error))?);
        }
        for (done, file) in staged.iter().enumerate() {
            if let Err(error) = file.commit() {
                staged[..done].iter().for_each(Staged::undo);
                return Err(unwritable(file.target, error));
            }
        }
        Ok(())
    }
}

/// A finished file in a hidden folder beside its place.
struct Staged<'a> {
    target: &'a Path,
    folder: TempDir,
    replaces: bool,
}

impl<'a> Staged<'a> {
    /// A device or pipe cannot be replaced, so it is written at once and gives `None`.
    fn write(target: &'a Path, fill: impl Fn(&File) -> io::Result<()>) -> io::Result<Option<Self>> {
        if is_stream(target) {
            return fill(&File::options().write(true).open(target)?).map(|()| None);
        }
        let folder = folder_beside(target)?;
        let file = File::create(folder.path().join("new"))?;
        fill(&file)?;
        let old = fs::metadata(target).ok();
        if let Some(old) = &old {
            file.set_permissions(old.permissions())?;
            // A crash must not take the old contents before the new ones are on the disk.
            file.sync_data()?;
        }
        Ok(Some(Self { target, folder, replaces: old.is_some() }))
    }

    fn commit(&self) -> io::Result<()> {
        // Where the file system has no links, the old file cannot be brought back.
        let _ = fs::hard_link(self.target, self.folder.path().join("old"));
        fs::rename(self.folder.path().join("new"), self.target)
    }

    fn undo(&self) {
        let _ = match self.replaces {
            true => fs::rename(self.folder.path().join("old"), self.target),
            false => fs::remove_file(self.target),
        };
    }
}

fn resolve(path: &Path) -> io::Result<PathBuf> {
    if is_stream(path) {
        return Ok(path.into());
    }
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(ErrorKind::IsADirectory.into());
    }
    let target = if path.exists() {
        File::options().write(true).open(path)?;
        path.canonicalize()?
    } else {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::NotFound)?;
        folder.canonicalize()?.join(name)
    };
    folder_beside(&target).map(|_| target)
}

fn is_stream(path: &Path) -> bool {
    path.exists() && !path.is_file() && !path.is_dir()
}

fn folder_beside(target: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(".warpsmith").tempdir_in(target.parent().unwrap_or(target))
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    let message = format!("cannot write {}: {error}", path.display());
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::Unavailable(message),
        _ => Error::InvalidArgument(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_failure_at_either_stage_leaves_every_file_as_it_was() {
        for fails_when_moved in [false, true] {
            let folder = tempfile::tempdir().unwrap();
            let paths = ["old", "new", "last"].map(|name| folder.path().join(name));
            fs::write(&paths[0], "before").unwrap();
            let written =
                Destinations::new(&paths).unwrap().write(|number, mut file| match number {
                    2 if fails_when_moved => fs::create_dir(&paths[2]),
                    2 => Err(ErrorKind::StorageFull.into()),
                    _ => file.write_all(b"after"),
                });
            assert!(written.unwrap_err().to_string().contains("last"));
            assert_eq!(fs::read(&paths[0]).unwrap(), b"before");
            let left = fs::read_dir(&folder).unwrap().count();
            assert_eq!(left, 1 + usize::from(fails_when_moved));
        }
    }
}
