//! Waits for a queue when a thread that launched kernels on it ends.
//!
//! PoCL compiles each launch on a thread of its own, which crashes if `exit` destroys the compiler
//! meanwhile. An `atexit` handler would run too late, because the compiler registers its destructors
//! later and so they run first. Thread-local destructors run before all of those.

use std::cell::RefCell;

use cl3::command_queue as queue;

/// Waits for a queue when dropped.
struct QueueFinisher {
    queue: usize,
    /// The process that owns the queue. A forked child must not wait, because it lacks the threads
    /// that run the queue's work.
    process: u32,
}

thread_local! {
    static FINISHERS: RefCell<Vec<QueueFinisher>> = const { RefCell::new(Vec::new()) };
}

/// Makes the calling thread wait for `queue` when the thread ends.
pub fn finish_with_this_thread(queue: usize) {
    // `try_with` fails only on a thread that is already ending.
    let _ = FINISHERS.try_with(|finishers| {
        let mut finishers = finishers.borrow_mut();
        if finishers.iter().all(|finisher| finisher.queue != queue) {
            finishers.push(QueueFinisher { queue, process: std::process::id() });
        }
    });
}

impl Drop for QueueFinisher {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // raddle never releases a queue, so the handle is still valid.
            let _ = queue::finish(self.queue as _);
        }
    }
}
