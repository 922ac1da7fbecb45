//! Detects a forked child, which inherits the drivers' state but not their threads, and so must
//! never call them.

use std::sync::OnceLock;

use raddle_core::{Error, error};

/// The id of the process that first started a driver.
static OWNER: OnceLock<u32> = OnceLock::new();

/// Records that this process is about to start a driver.
pub fn note_driver_start() {
    OWNER.get_or_init(std::process::id);
}

/// Whether this process, and not an ancestor, has started a driver.
pub fn owns_drivers() -> bool {
    OWNER.get().is_some_and(|&owner| owner == std::process::id())
}

/// Whether an ancestor of this process had started a driver before the fork.
pub fn is_forked() -> bool {
    OWNER.get().is_some_and(|&owner| owner != std::process::id())
}

/// The error for any use of a GPU in a forked child.
pub fn forked_error() -> Error {
    error!(
        Device,
        "GPU drivers do not survive fork, and the parent process had started one; \
         start workers with multiprocessing's \"spawn\" or \"forkserver\" method"
    )
}
