//! Compiled kernels on disk. An entry is named by a hash of all that shaped it, holds a hash of
//! its name and contents, and appears by a rename. So whatever goes wrong is only a miss.

use std::io::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

/// The place of one compiled kernel in the cache.
pub struct CacheEntry {
    folder: PathBuf,
    name: String,
}

impl CacheEntry {
    /// `None` if the user has no cache folder.
    pub fn new(kind: &str, key: &[&str]) -> Option<Self> {
        let chosen = std::env::var_os("RADDLE_CACHE_DIR").filter(|folder| !folder.is_empty());
        let folder =
            chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("raddle")))?;
        let name =
            format!("{:x}", Sha256::digest(format!("{} {key:?}", env!("CARGO_PKG_VERSION"))));
        Some(Self { folder: folder.join(kind), name })
    }

    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.name).chain_update(binary).finalize().into()
    }

    /// What was written, if it is there and whole.
    pub fn read(&self) -> Option<Vec<u8>> {
        let stored = std::fs::read(self.folder.join(&self.name)).ok()?;
        let (checksum, binary) = stored.split_first_chunk()?;
        (*checksum == self.checksum(binary)).then(|| binary.to_vec())
    }

    /// Stores it in one step.
    pub fn write(&self, binary: &[u8]) -> std::io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[&self.checksum(binary), binary].concat())?;
        file.persist(self.folder.join(&self.name))?;
        Ok(())
    }
}
