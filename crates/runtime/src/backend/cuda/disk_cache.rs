//! Compiled kernels on disk.
//!
//! An entry is a checksum followed by its payload, and appears by an atomic rename. So concurrent
//! processes need no lock, and a damaged entry reads as absent and is rebuilt.

use blake3::Hash;
use std::io::Write;
use std::path::PathBuf;

/// Where warpsmith keeps what it can rebuild: `WARPSMITH_CACHE`, else the user's cache folder.
///
/// ```
/// println!("{:?}", warpsmith_runtime::cache_directory());
/// ```
pub fn cache_directory() -> Option<PathBuf> {
    let named = std::env::var_os("WARPSMITH_CACHE").filter(|path| !path.is_empty());
    named.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("warpsmith")))
}

pub(super) struct DiskCache {
    folder: PathBuf,
}

impl DiskCache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn get(&self, key: &Hash) -> Option<Vec<u8>> {
        let entry = std::fs::read(self.folder.join(key.to_hex())).ok()?;
        let (stored, payload) = entry.split_first_chunk::<{ blake3::OUT_LEN }>()?;
        (checksum(key, payload) == *stored).then(|| payload.to_vec())
    }

    /// A cache that cannot be written costs time and nothing else, so failures pass.
    pub fn put(&self, key: &Hash, payload: &[u8]) {
        let _ = self.try_put(key, payload);
    }

    fn try_put(&self, key: &Hash, payload: &[u8]) -> std::io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(checksum(key, payload).as_bytes())?;
        file.write_all(payload)?;
        file.persist(self.folder.join(key.to_hex()))?;
        Ok(())
    }
}

/// Covers the key too, so that an entry under the wrong name is refused.
fn checksum(key: &Hash, payload: &[u8]) -> Hash {
    blake3::keyed_hash(key.as_bytes(), payload)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_entries_read_as_absent_and_can_be_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (DiskCache::new(folder.path().into()), blake3::hash(b"key"));
        let path = folder.path().join(key.to_hex());
        cache.put(&key, b"a kernel");
        let whole = std::fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[35] ^= 1;
        for damaged in [&whole[..0], &whole[..20], &whole[..whole.len() - 1], &flipped] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get(&key), None);
            cache.put(&key, b"a kernel");
            assert_eq!(cache.get(&key).unwrap(), b"a kernel");
        }
    }

    #[test]
    fn readers_never_see_half_of_a_concurrent_write() {
        let folder = tempfile::tempdir().unwrap();
        let key = blake3::hash(b"key");
        std::thread::scope(|scope| {
            for writer in 0..4u8 {
                let cache = DiskCache::new(folder.path().into());
                scope.spawn(move || {
                    for _ in 0..50 {
                        cache.put(&key, &[writer; 50_000]);
                        assert_eq!(cache.get(&key).unwrap().len(), 50_000);
                    }
                });
            }
        });
    }
}
