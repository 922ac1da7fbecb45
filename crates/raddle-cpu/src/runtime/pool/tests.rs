use std::sync::{PoisonError, mpsc};
use std::time::Duration;

use super::*;

/// Runs `test` with exclusive use of a two-thread pool, and fails if the test hangs or leaves the
/// pool unusable.
fn alone_on_two_threads(test: fn()) {
    static EXCLUSIVE: Mutex<()> = Mutex::new(());
    let _exclusive = EXCLUSIVE.lock().unwrap_or_else(PoisonError::into_inner);
    crate::set_num_threads(2).unwrap();
    let (finish, finished) = mpsc::channel();
    thread::spawn(move || {
        test();
        two_tasks_run_at_once();
        finish.send(())
    });
    finished.recv_timeout(Duration::from_secs(60)).expect("the test hung or failed");
}

/// A barrier: returns once both tasks of a two-task job have started.
fn meet(started: &AtomicUsize) {
    started.fetch_add(1, SeqCst);
    while started.load(SeqCst) < 2 {
        thread::yield_now();
    }
}

fn two_tasks_run_at_once() {
    let started = AtomicUsize::new(0);
    run(2, &|_| meet(&started));
}

#[test]
fn a_panic_while_the_caller_waits_leaves_the_job_alive_until_its_tasks_end() {
    alone_on_two_threads(|| {
        let (caller, started) = (thread::current().id(), AtomicUsize::new(0));
        let (has_panicked, has_ended) = (AtomicBool::new(false), AtomicBool::new(false));
        let body = |_| {
            meet(&started);
            if thread::current().id() != caller {
                wait_until(|| has_panicked.load(SeqCst), &|| {});
                thread::sleep(Duration::from_millis(300));
                has_ended.store(true, SeqCst);
            }
        };
        let poll = || {
            has_panicked.store(true, SeqCst);
            panic!("the poll fails")
        };
        assert!(catch_unwind(|| run_polling(2, &body, &poll)).is_err());
        assert!(has_ended.load(SeqCst));
    });
}

#[test]
fn a_panic_in_a_task_releases_the_task_that_waits_for_it() {
    fn fail_in(failing: usize) {
        let started = AtomicUsize::new(0);
        let body = |task| {
            meet(&started);
            assert_ne!(task, failing, "the task fails");
            wait_for_task(|| false);
        };
        assert!(catch_unwind(|| run(2, &body)).is_err());
    }
    alone_on_two_threads(|| (0..2).for_each(fail_in));
}

#[test]
fn an_interruption_stops_the_tasks_of_every_thread() {
    alone_on_two_threads(|| {
        let endless = || run(usize::MAX / 4, &|_| wait_for_task(|| false));
        let error = crate::interruptible(&|| true, endless).unwrap_err();
        assert_eq!(error.kind(), raddle_core::ErrorKind::Interrupted);
    });
}

#[test]
fn uninterrupted_work_finishes() {
    alone_on_two_threads(|| {
        let slow = || run(40, &|_| thread::sleep(Duration::from_millis(15)));
        assert!(crate::interruptible(&|| true, || crate::uninterrupted(slow)).is_ok());
    });
}
