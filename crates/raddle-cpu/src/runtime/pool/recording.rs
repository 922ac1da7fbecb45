//! Records how long each task takes, for the model of many cores in the benchmarks.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use super::job::Job;

/// The number of threads that are recording, so that other calls skip the thread-local lookup.
static RECORDERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static REGIONS: RefCell<Option<Vec<Vec<f64>>>> = const { RefCell::new(None) };
}

/// Runs `work`, with the tasks of each parallel call divided as usual but run in order on this
/// thread. Returns the result, and for each of those calls the seconds that each task took.
pub fn record_tasks<T>(work: impl FnOnce() -> T) -> (T, Vec<Vec<f64>>) {
    struct Recording(Option<Vec<Vec<f64>>>);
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
    let (mut seconds, mut start) = (Vec::with_capacity(tasks), Instant::now());
    let job = Job::new(tasks, 1, body);
    job.run_tasks(0, || {
        let end = Instant::now();
        seconds.push((end - std::mem::replace(&mut start, end)).as_secs_f64());
        false
    });
    job.finish();
    REGIONS.with_borrow_mut(|regions| regions.as_mut().map(|regions| regions.push(seconds)));
}
