//! Compiled kernels on disk. An entry is named by a hash of all that shaped it, holds a hash of
//! its name and contents, and appears by a rename. So whatever goes wrong is only a miss.
//!
//! An entry is code that will run, so one that another user could have written is never read.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::settings::cache_bytes;

/// The folders of the cache, which share one limit.
const KINDS: [&str; 2] = ["cpu", "gpu"];
const NAME_LENGTH: usize = 64;

/// The place of one compiled kernel in the cache.
pub struct CacheEntry {
    root: PathBuf,
    folder: PathBuf,
    name: String,
}

impl CacheEntry {
    /// `kind` is `"cpu"` or `"gpu"`. `None` if the user has no cache folder.
    pub fn new(kind: &str, key: &[&str]) -> Option<Self> {
        assert!(KINDS.contains(&kind));
        let chosen = std::env::var_os("RADDLE_CACHE_DIR").filter(|folder| !folder.is_empty());
        let root = chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("raddle")))?;
        let name =
            format!("{:x}", Sha256::digest(format!("{} {key:?}", env!("CARGO_PKG_VERSION"))));
        Some(Self { folder: root.join(kind), root, name })
    }

    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.name).chain_update(binary).finalize().into()
    }

    /// What was written, if it is there and whole, and no other user could have changed it.
    pub fn read(&self) -> Option<Vec<u8>> {
        check_folder(&self.root).and_then(|()| check_folder(&self.folder)).ok()?;
        // The open file is what gets checked, as its path could be swapped meanwhile.
        let mut file = (File::options().read(true))
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(self.folder.join(&self.name))
            .ok()?;
        file.metadata().ok().filter(|metadata| metadata.is_file() && is_private(metadata))?;
        let mut stored = Vec::new();
        file.read_to_end(&mut stored).ok()?;
        // Eviction goes by this time. A cache that is read-only still serves.
        let _ = file.set_modified(SystemTime::now());
        let (checksum, binary) = stored.split_first_chunk()?;
        (*checksum == self.checksum(binary)).then(|| binary.to_vec())
    }

    /// Stores it in one step, and evicts the least recently used entries of a full cache.
    pub fn write(&self, binary: &[u8]) -> io::Result<()> {
        let stored = [&self.checksum(binary), binary].concat();
        let limit = cache_bytes().map_err(io::Error::other)?;
        if stored.len() > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        for folder in [&self.root, &self.folder] {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            check_folder(folder)?;
        }
        self.make_room(stored.len(), limit);
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&stored)?;
        file.persist(self.folder.join(&self.name))?;
        Ok(())
    }

    /// Listing a large cache is slow, so each listing makes room for an eighth of the limit.
    fn make_room(&self, bytes: usize, limit: usize) {
        static ROOM: AtomicUsize = AtomicUsize::new(0);
        if ROOM.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).is_err() {
            let room = bytes.max(limit / 8);
            evict(&self.root, (limit - room) as u64);
            ROOM.store(room - bytes, Relaxed);
        }
    }
}

/// Whether only this user and the administrator can write it.
fn is_private(metadata: &Metadata) -> bool {
    // SAFETY: it takes no arguments, and cannot fail.
    let user = unsafe { libc::geteuid() };
    [user, 0].contains(&metadata.uid()) && metadata.mode() & 0o022 == 0
}

fn check_folder(folder: &Path) -> io::Result<()> {
    if is_private(&folder.metadata()?) {
        Ok(())
    } else {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

/// Keeps the most recently used entries that fit in `limit` bytes. Other files are left alone.
fn evict(root: &Path, limit: u64) {
    let is_entry =
        |name: &[u8]| name.len() == NAME_LENGTH && name.iter().all(u8::is_ascii_hexdigit);
    let mut entries: Vec<_> = (KINDS.iter().flat_map(|kind| root.join(kind).read_dir()))
        .flatten()
        .flatten()
        .filter(|file| is_entry(file.file_name().as_encoded_bytes()))
        .filter_map(|file| {
            let metadata = file.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), file.path()))
        })
        .collect();
    entries.sort_unstable();
    let mut total = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        total += bytes;
        if total > limit {
            // Another process may have removed it already.
            let _ = std::fs::remove_file(path);
        }
    }
}
