//! The disk cache of compiled kernels, for the CPU and for GPUs.
//!
//! An entry's file name is a hash of everything that determines its code. The file holds a checksum of
//! that name and the code, and is published by an atomic rename. So a damaged or half-written entry
//! is just a cache miss.
//!
//! An entry is code that will run, so a file that another user could have written is never read.

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::SystemTime;

use raddle_core::{During, Result, error};
use sha2::{Digest, Sha256};

/// The default size limit, which holds thousands of kernels.
const DEFAULT_LIMIT: usize = 256 << 20;
/// The length of an entry's file name: a SHA-256 hash in hexadecimal.
const NAME_LENGTH: usize = 64;

/// What an entry's code runs on. Each target has its own folder, and all share one size limit.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// The host's processor.
    Cpu,
    /// A CUDA or OpenCL device.
    Gpu,
}

impl Target {
    const ALL: [Self; 2] = [Self::Cpu, Self::Gpu];

    fn folder(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        }
    }
}

/// Fails if `RADDLE_CACHE_BYTES` is not a number.
pub fn check_environment() -> Result<()> {
    size_limit().map(drop)
}

/// The most bytes that the entries may take together.
fn size_limit() -> Result<usize> {
    const VARIABLE: &str = "RADDLE_CACHE_BYTES";
    match std::env::var(VARIABLE).unwrap_or_default().trim() {
        "" => Ok(DEFAULT_LIMIT),
        text => (text.parse())
            .map_err(|_| error!(Value, "{text:?} is not a number of bytes").during(VARIABLE)),
    }
}

/// The location of one compiled kernel in the cache, whether or not the file exists.
pub struct CacheEntry {
    root: PathBuf,
    folder: PathBuf,
    name: String,
}

impl CacheEntry {
    /// Locates the entry for `key`, which must hold everything that determines the code. Returns
    /// `None` if the user has no cache folder.
    pub fn new(target: Target, key: &[&str]) -> Option<Self> {
        let chosen = std::env::var_os("RADDLE_CACHE_DIR").filter(|folder| !folder.is_empty());
        let root = chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("raddle")))?;
        let name =
            format!("{:x}", Sha256::digest(format!("{} {key:?}", env!("CARGO_PKG_VERSION"))));
        Some(Self { folder: root.join(target.folder()), root, name })
    }

    fn checksum(&self, binary: &[u8]) -> [u8; 32] {
        Sha256::new().chain_update(&self.name).chain_update(binary).finalize().into()
    }

    /// Returns the stored code, if the entry exists, is intact, and no other user could have
    /// changed it.
    pub fn read(&self) -> Option<Vec<u8>> {
        check_folder(&self.root).and_then(|()| check_folder(&self.folder)).ok()?;
        // Check the open file and not its path, which another process could redirect in between.
        let mut file = (File::options().read(true))
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(self.folder.join(&self.name))
            .ok()?;
        file.metadata().ok().filter(|metadata| metadata.is_file() && is_private(metadata))?;
        let mut stored = Vec::new();
        file.read_to_end(&mut stored).ok()?;
        // Eviction uses the modification time as the time of last use. The update may fail, because
        // a read-only cache is still usable.
        let _ = file.set_modified(SystemTime::now());
        let (checksum, binary) = stored.split_first_chunk()?;
        (*checksum == self.checksum(binary)).then(|| binary.to_vec())
    }

    /// Stores `binary` atomically. If the cache is full, the least recently used entries are
    /// evicted.
    pub fn write(&self, binary: &[u8]) -> io::Result<()> {
        let stored = [&self.checksum(binary), binary].concat();
        let limit = size_limit().map_err(io::Error::other)?;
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

    /// Makes room for `bytes`. Listing a large cache is slow, so each eviction frees at least an
    /// eighth of the limit, and `ROOM` tracks how much of that this process has left.
    fn make_room(&self, bytes: usize, limit: usize) {
        static ROOM: AtomicUsize = AtomicUsize::new(0);
        if ROOM.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)).is_err() {
            let room = bytes.max(limit / 8);
            evict(&self.root, (limit - room) as u64);
            ROOM.store(room - bytes, Relaxed);
        }
    }
}

/// Whether only this user and root can write the file or folder.
fn is_private(metadata: &Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions and cannot fail.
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
    let mut entries: Vec<_> =
        (Target::ALL.iter().flat_map(|target| root.join(target.folder()).read_dir()))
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
            // Another process may have removed the file already.
            let _ = std::fs::remove_file(path);
        }
    }
}
