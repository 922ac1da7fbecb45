//! Records how long each task takes, for the model of many cores in the benchmarks.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::job::Job;

/// For one parallel call, this thread's CPU time in seconds at the start and after each task. Unlike
/// the time of day, that clock stops while another process has the core.
type Region = Vec<f64>;

/// The number of threads that are recording, so that other calls skip the thread-local lookup.
static RECORDERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static REGIONS: RefCell<Option<Vec<Region>>> = const { RefCell::new(None) };
}

/// Runs `work`, with the tasks of each parallel call divided as usual but run in order on this
/// thread. Returns the result, and for each of those calls this thread's CPU time at its start and
/// after each task.
pub fn record_tasks<T>(work: impl FnOnce() -> T) -> (T, Vec<Region>) {
    struct Recording(Option<Vec<Region>>);
    impl Drop for Recording {
        fn drop(&mut self) {
            REGIONS.set(self.0.take());
            RECORDERS.fetch_sub(1, Relaxed);
        }
    }
    RECORDERS.fetch_add(1, Relaxed);
    let _recording = Recording(REGIONS.replace(Some(Vec::new())));
    (work(), REGIONS.take().unwrap_or_default())
}

#[inline]
pub fn is_recording() -> bool {
    RECORDERS.load(Relaxed) > 0 && REGIONS.with_borrow(Option::is_some)
}

#[cold]
pub fn run(tasks: usize, body: &(dyn Fn(usize) + Sync)) {
    let (job, mut times) = (Job::new(tasks, 1, body), Vec::with_capacity(tasks + 1));
    times.push(cpu_seconds());
    job.run_tasks(0, || {
        times.push(cpu_seconds());
        false
    });
    job.finish();
    REGIONS.with_borrow_mut(|regions| regions.as_mut().map(|regions| regions.push(times)));
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
