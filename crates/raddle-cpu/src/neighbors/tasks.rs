//! Divides the work of a search into tasks that own their inputs and results.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::Result;

use crate::runtime::pool;

/// Runs `body` on each item as a task of its own, and returns the results in order. Once a task
/// fails, the remaining ones are skipped.
pub fn map_in_parallel<A: Send, B: Send>(
    items: impl IntoIterator<Item = A>,
    body: impl Fn(A) -> Result<B> + Sync,
) -> Result<Vec<B>> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    let has_failed = AtomicBool::new(false);
    pool::run(slots.len(), &|task| {
        if !has_failed.load(Relaxed) {
            let mut slot = slots[task].lock().expect("only this task uses the slot");
            slot.1 = slot.0.take().map(&body);
            has_failed.fetch_or(matches!(slot.1, Some(Err(_))), Relaxed);
        }
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().expect("no task panicked").1).collect()
}

/// Cuts `items` into runs, each of which ends once its total `weight` reaches `enough`.
pub fn runs<T>(items: &[T], enough: usize, weight: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut total = 0;
    let is_last = |item: &T| {
        total += weight(item);
        let is_full = total >= enough;
        total *= usize::from(!is_full);
        is_full
    };
    items.split_inclusive(is_last).collect()
}
