use std::collections::HashSet;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use super::workers::wait_until;
use super::*;

/// Runs `test` on a two-thread pool, and fails if the test hangs or leaves the pool unusable.
/// `.cargo/config.toml` keeps other tests from running at the same time.
fn alone_on_two_threads(test: fn()) {
    crate::set_num_threads(2).unwrap();
    let (finish, finished) = mpsc::channel();
    thread::spawn(move || {
        test();
        two_tasks_run_at_once();
        finish.send(())
    });
    finished.recv_timeout(Duration::from_secs(60)).expect("the test hung or failed");
}

/// A barrier: returns once `tasks` tasks have called it.
fn meet_all(started: &AtomicUsize, tasks: usize) {
    started.fetch_add(1, SeqCst);
    wait_until(|| started.load(SeqCst) >= tasks, &|| {});
}

fn meet(started: &AtomicUsize) {
    meet_all(started, 2);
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
            wait_until(|| false, &checkpoint);
        };
        assert!(catch_unwind(|| run(2, &body)).is_err());
    }
    alone_on_two_threads(|| (0..2).for_each(fail_in));
}

#[test]
fn an_interruption_stops_the_tasks_of_every_thread() {
    alone_on_two_threads(|| {
        let endless = || run(usize::MAX / 4, &|_| wait_until(|| false, &checkpoint));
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

#[test]
fn the_tree_wakes_every_parked_worker() {
    alone_on_two_threads(|| {
        crate::set_num_threads(64).unwrap();
        for tasks in [64, 7, 64] {
            thread::sleep(Duration::from_millis(20));
            let started = AtomicUsize::new(0);
            run(tasks, &|_| meet_all(&started, tasks));
        }
    });
}

#[test]
fn a_job_gets_workers_while_another_job_holds_their_parents_in_the_tree() {
    alone_on_two_threads(|| {
        crate::set_num_threads(32).unwrap();
        let started = AtomicUsize::new(0);
        thread::scope(|scope| {
            scope.spawn(|| run(5, &|_| meet_all(&started, 5 + 20)));
            wait_until(|| started.load(SeqCst) == 5, &|| {});
            thread::sleep(Duration::from_millis(20));
            run(20, &|_| meet_all(&started, 5 + 20));
        });
    });
}

#[test]
fn more_callers_than_slots_run_each_task_once() {
    alone_on_two_threads(|| {
        crate::set_num_threads(5).unwrap();
        let (callers, started) = (70, AtomicUsize::new(0));
        let call = || {
            run(2, &|task| _ = (task == 0).then(|| meet_all(&started, callers)));
            for tasks in 0..40 {
                let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
                run(tasks, &|task| _ = runs[task].fetch_add(1, SeqCst));
                assert!(runs.iter().all(|count| count.load(SeqCst) == 1));
            }
        };
        thread::scope(|scope| (0..callers).for_each(|_| _ = scope.spawn(call)));
    });
}

#[test]
fn a_recording_has_a_time_for_each_task_of_each_outermost_call() {
    alone_on_two_threads(|| {
        let threads = Mutex::new(HashSet::new());
        let ((), regions) = record_tasks(|| {
            run(3, &|_| run(9, &|_| _ = threads.lock().unwrap().insert(thread::current().id())));
            run(5, &|_| {});
        });
        assert_eq!(regions.iter().map(Vec::len).collect::<Vec<_>>(), [1 + 3, 1 + 5]);
        assert_eq!(threads.into_inner().unwrap(), HashSet::from([thread::current().id()]));
    });
}
