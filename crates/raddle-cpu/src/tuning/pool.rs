//! When work goes to the thread pool, and how it is divided.

use std::ops::Range;
use std::time::Duration;

/// Work that moves fewer bytes than this runs on one thread, because it would finish before a
/// second thread could help.
pub const PARALLEL_BYTES: usize = 512 << 10;
/// The minimum and maximum bytes that one task moves. Smaller tasks cost too much to claim, and
/// larger tasks balance poorly.
pub const TASK_BYTES: Range<usize> = 128 << 10..4 << 20;
/// The number of tasks that each thread gets, so that a thread that falls behind can be helped.
pub const TASKS_PER_THREAD: usize = 16;
/// How long an idle worker spins before it parks. Calls often come in bursts, and waking a parked
/// thread takes about this long.
pub const SPIN: Duration = Duration::from_micros(100);
/// The number of parked workers that one thread wakes. Each wake is a system call, so a tree of
/// wakes reaches many workers sooner than the caller could alone.
pub const WAKE_FAN_OUT: usize = 4;
/// How long a caller yields its core while it waits for workers, before it starts to sleep.
pub const CALLER_SPIN: Duration = Duration::from_millis(5);
/// How long a waiting caller sleeps at a time.
pub const CALLER_NAP: Duration = Duration::from_micros(100);
/// A worker that has been parked for this long frees its scratch memory.
pub const IDLE_BEFORE_FREEING: Duration = Duration::from_secs(3);
